package index

import (
	"math/bits"

	"github.com/offheap/offheap/internal/atomics"
)

const (
	bucketSlots = 7
	bucketBytes = 64
)

// A Bucket fills one cache line, so a probe touches one line.
//
//	0        8              48       56        64
//	| slot 0 |     ...      | slot 6 | control |
type Bucket struct {
	slots   [bucketSlots]atomics.Uint64
	control atomics.Uint64
}

// control is a bucket's last word: | version:23 | filter:8 | flag:1 | root:32 |.
//
//	clear -> flagged  any writer  CAS    the winner may change the bucket
//	flagged -> any    the holder  Store
//
// The version advances between unlinking a cell and reusing it. A reader that
// sleeps in a list through an exact multiple of 2^23 of those could miss an
// entry; it could not return a wrong one, since callers compare keys.
//
// The filter has a bit set for the order of each entry that the list has held
// since it was last empty. It spares most new keys the cache miss on a cell.
type control uint64

const (
	flag       control = 1 << 32
	filterMask control = 0xff << 33
	oneVersion control = 1 << 41
)

func filterBit(order uint32) control { return 1 << 33 << (order >> 4 & 7) }

func (c control) root() link                 { return link(c) }
func (c control) withRoot(root link) control { return c>>32<<32 | control(root) }
func (c control) sameVersion(d control) bool { return c^d < oneVersion }

func (b *Bucket) load() control { return control(b.control.Load()) }

// TryLock takes the bucket's flag if it is free.
func (b *Bucket) TryLock(m atomics.Mode) bool {
	c := b.load()
	return c&flag == 0 && m.CompareAndSwap(&b.control, uint64(c), uint64(c|flag))
}

// Lock waits for the bucket's flag. The caller must hold nothing else.
func (b *Bucket) Lock(m atomics.Mode) {
	for wait := (atomics.Backoff{}); !b.TryLock(m); {
		wait.Wait()
	}
}

// Unlock gives the flag back.
func (b *Bucket) Unlock(m atomics.Mode) { m.Store(&b.control, uint64(b.load()&^flag)) }

// HasList reports whether any of the bucket's entries may be in cells.
func (b *Bucket) HasList() bool { return b.load().root() != 0 }

// MayList reports whether an entry of the given order may be in a cell.
func (b *Bucket) MayList(order uint32) bool { return b.load()&filterBit(order) != 0 }

// A Mask is a set of a bucket's slots.
type Mask uint32

// Match returns the slots whose tag fits hash.
func (b *Bucket) Match(hash uint64) Mask { return b.tagged(tagOf(hash)) }

// tagged has no branches: which slot matches is a coin toss, and a wrong guess
// would be found out only after the bucket's cache miss.
func (b *Bucket) tagged(tag uint16) Mask {
	m := bit(uint16(b.slots[6].Load()) == tag)
	m = 2*m + bit(uint16(b.slots[5].Load()) == tag)
	m = 2*m + bit(uint16(b.slots[4].Load()) == tag)
	m = 2*m + bit(uint16(b.slots[3].Load()) == tag)
	m = 2*m + bit(uint16(b.slots[2].Load()) == tag)
	m = 2*m + bit(uint16(b.slots[1].Load()) == tag)
	return 2*m + bit(uint16(b.slots[0].Load()) == tag)
}

func (b *Bucket) filled() Mask { return b.tagged(0) ^ (1<<bucketSlots - 1) }

func bit(set bool) Mask {
	if set {
		return 1
	}
	return 0
}

// First returns the first slot of m, which must not be empty.
func (b *Bucket) First(m Mask) Ref { return Ref{word: &b.slots[bits.TrailingZeros32(uint32(m))]} }

// Rest returns m without its first slot.
func (m Mask) Rest() Mask { return m & (m - 1) }
