package table

import (
	"math/bits"
	_ "sync/atomic" // lets the seam's operations inline

	"github.com/offheap/offheap/cache/internal/latch"
	"github.com/offheap/offheap/internal/atomics"
)

const (
	bucketSlots = 8
	headerBytes = 64
	// farthest is how many buckets past its home an entry may lie.
	farthest = 2
)

// A bucket is the header of eight slots, which follow it in memory.
//
//	0       8      16     24     28       64
//	| latch | tags | hits | away | ghosts | slot 0 | ... | slot 7 |
//
// The tags and hits are of this bucket's slots. The rest is of the keys whose home
// it is.
type bucket struct {
	latch latch.Latch
	tags  atomics.Int64 // a tag in each byte
	hits  [bucketSlots]hits
	// away has the bit of each tag that this home's entries have in the next
	// buckets. It is set before such an entry can be read, and cleared afterwards.
	away   atomics.Uint32
	ghosts ghosts
}

// A slot is numbered by its bucket and its place there.
type slot uint32

// noSlot is beyond the slots of any engine.
const noSlot = ^slot(0)

func slotOf(bucket, i uint) slot { return slot(bucket*bucketSlots + i) }
func (s slot) bucket() uint      { return uint(s / bucketSlots) }
func (s slot) index() uint       { return uint(s % bucketSlots) }

// A tag is the state of a slot.
//
//	free, vacated -> claimed  any writer         CAS  the winner owns the slot
//	claimed -> live           that writer        Add  publishes the entry
//	live -> claimed           the home's holder  Add  removes the entry
//	claimed -> free, vacated  that holder        Add  once readers have been warned
//	vacated -> free           a hand             CAS  as it drops the slot from a queue
//
// A live tag says how far the entry is from home, so a reader never looks at an
// entry whose latch it is not watching.
//
//	1hhhhhhh  at home, with seven bits of the hash
//	00ddhhhh  d buckets away
//	00001000  in the annex
type tag uint8

const (
	free    tag = 0
	vacated tag = 1 // empty, but still in a queue
	claimed tag = 2
	listed  tag = 8
)

func homeTag(hash uint64) tag                { return tag(hash) | 0x80 }
func awayTag(hash uint64, distance uint) tag { return tag(distance<<4) | tag(hash&15) }

func (t tag) live() bool   { return t >= listed }
func (t tag) atHome() bool { return t >= 0x80 }

// distance is for a live tag outside the annex.
func (t tag) distance() uint {
	if t.atHome() {
		return 0
	}
	return uint(t >> 4)
}

// awayBit returns the bit of an away tag in its home's filter.
func (t tag) awayBit() uint32 { return 1 << ((t - 16) & 31) }

// mayBeAway reports whether a key of the hash may lie in the next buckets.
func (b *bucket) mayBeAway(hash uint64) bool { return b.away.Load()>>(hash&15)&(1<<16|1) != 0 }

// A matches is a set of a bucket's slots.
type matches uint64

const ones, highs = 0x0101010101010101, 0x8080808080808080

func (m matches) first() uint   { return uint(bits.TrailingZeros64(uint64(m))) / 8 % bucketSlots }
func (m matches) rest() matches { return m & (m - 1) }

// match returns the slots that have the tag. After the first, it may also return
// some whose tag differs in the lowest bit, which for a live tag is of the hash.
func (b *bucket) match(t tag) matches { return zeros(uint64(b.tags.Load()) ^ uint64(t)*ones) }

func zeros(x uint64) matches { return matches((x - ones) &^ x & highs) }

// ofHome returns the slots whose entries are so many buckets from home.
func (b *bucket) ofHome(distance uint) matches {
	tags := uint64(b.tags.Load())
	if distance == 0 {
		return matches(tags & highs)
	}
	return matches(tags << (4 - distance) &^ tags & highs)
}

func (b *bucket) tag(i uint) tag { return tag(b.tags.Load() >> (i % bucketSlots * 8)) }

// retag changes the tag of a slot that the caller owns.
func (b *bucket) retag(m atomics.Mode, i uint, from, to tag) {
	m.Add(&b.tags, (int64(to)-int64(from))<<(i%bucketSlots*8))
}

// swapTag changes the tag of a slot that nobody owns, if it is still from.
func (b *bucket) swapTag(m atomics.Mode, i uint, from, to tag) bool {
	for shift := i % bucketSlots * 8; ; {
		tags := b.tags.Load()
		if tag(tags>>shift) != from {
			return false
		}
		if m.CompareAndSwap(unsigned(&b.tags), uint64(tags), uint64(tags)^uint64(from^to)<<shift) {
			return true
		}
	}
}

// claim takes an empty slot, and returns the tag that it had. It prefers one that
// is in no queue, which can join one in its proper turn.
func (b *bucket) claim(m atomics.Mode) (i uint, was tag, ok bool) {
	for {
		tags := uint64(b.tags.Load())
		was = free
		empty := zeros(tags)
		if empty == 0 {
			was, empty = vacated, zeros(tags^ones*uint64(vacated))
			if empty == 0 {
				return 0, 0, false
			}
		}
		i = empty.first()
		if m.CompareAndSwap(unsigned(&b.tags), tags, tags+uint64(claimed-was)<<(8*i)) { //guard:slot-claim
			return i, was, true
		}
	}
}

// hits is a slot's byte for the policy: | note:4 | count:4 |. It is read and written
// with no synchronization, and a lost update can only misplace an entry.
//
// In an open engine the note has the locks below. For a sealed one, see rank.
type hits uint8

const (
	// misplaced marks an entry that took a vacated slot, and with it a place in a queue
	// that is ahead of its turn.
	misplaced hits = 1 << 4
	// proven marks one that has given up hits to the hand.
	proven hits = 1 << 5
)

func (h hits) count() uint8 { return uint8(h & 15) }

// raise counts a hit, unless the count is full: readers of a hot entry write nothing.
func (h *hits) raise(most uint8) {
	if now := *h; now.count() < most {
		*h = now + 1
	}
}
