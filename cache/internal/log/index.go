package log

import (
	"math/bits"

	"github.com/offheap/offheap/asm"
	"github.com/offheap/offheap/cache/internal/latch"
	"github.com/offheap/offheap/cache/internal/policy"
	"github.com/offheap/offheap/cache/internal/skiplist"
	"github.com/offheap/offheap/internal/atomics"
)

// A slot is a word of the index. Its tag is the low bits of the key's hash.
//
//	live   | 1  | location/8:41       | stamp:6 | hits:4 | tag:12 |
//	ghost  | 01 | 0 | ^policy.Ghost:22 | stamp:6 | 0      | tag:12 |
//	empty  | 00 | 0                    | stamp:6 | 0      | any    |
//
//	any   -> any    the latch's holder  Store  advances the stamp
//	live  -> live   any reader          CAS    counts a hit
//	ghost -> ghost  any reader          CAS    marks it as counted
//
// A holder stores to one slot at most twice. So while the latch stays Near, the
// stamp cannot come round, and a slot that looks the same has not changed. A
// reader thus starts again for its own key's writers, and not for its neighbours'.
type slot uint64

const (
	locationBits = 41

	tagMask   slot = 1<<12 - 1
	hitsShift      = 12
	oneHit    slot = 1 << hitsShift
	hitsMask  slot = 15 * oneHit
	oneStamp  slot = 1 << 16
	stampMask slot = 63 * oneStamp
	restShift      = 22
	ghostMask slot = (1<<policy.GhostBits - 1) << restShift
	ghostMark slot = 1 << 62
	live      slot = 1 << 63

	_ = uint(stampMask/oneStamp - 2*(latch.Reach+1))
)

func liveSlot(hash uint64, at location, hits uint8) slot {
	return live | slot(at)<<(restShift-3) | slot(hits)<<hitsShift | slot(hash)&tagMask
}

func ghostSlot(g policy.Ghost) slot { return ghostMark | (slot(g)<<restShift ^ ghostMask) }

func (s slot) location() location  { return location(s>>(restShift-3)) & (MaxBytes - 8) }
func (s slot) hits() uint8         { return uint8(s & hitsMask >> hitsShift) }
func (s slot) ghost() policy.Ghost { return policy.Ghost(^s & ghostMask >> restShift) }

func (s slot) movedTo(at location) slot { return s&(live|(1<<restShift-1)) | slot(at)<<(restShift-3) }

// mayHold reports whether s is live and has the tag of a hash.
func (s slot) mayHold(hash uint64) bool { return s&live != 0 && (s^slot(hash))&tagMask == 0 }

func (s slot) isGhostOf(hash uint64) bool {
	return s&(live|ghostMark) == ghostMark && (s^slot(hash))&tagMask == 0
}

// same reports whether s and t differ at most in their hits.
func (s slot) same(t slot) bool { return (s^t)&^hitsMask == 0 }

// after returns s with the stamp that follows old's.
func (s slot) after(old slot) slot { return s&^stampMask | (old+oneStamp)&stampMask }

// A bucket fills one cache line, so a probe touches one line.
type bucket struct {
	slots [7]atomics.Uint64
	latch latch.Latch
}

// bucketOf returns the number of the bucket that a hash's high bits choose.
func (l *Log) bucketOf(hash uint64) uint64 {
	i, _ := bits.Mul64(hash, uint64(len(l.buckets)))
	return i
}

func (l *Log) listOf(i uint64) skiplist.List { return l.lists.Of(int(i), &l.bucketAt(i).latch) }

// A mask is a set of a bucket's slots.
type mask uint32

func (m mask) rest() mask { return m & (m - 1) }

// match returns the slots whose tags begin as a hash's does. It has no branches:
// which slot matches is a coin toss, and a wrong guess would be found out only
// after the bucket's cache miss.
func (b *bucket) match(hash uint64) mask {
	atomics.Yield()
	return b.tags().front(uint8(hash)) + 8*b.tags().back(uint8(hash))
}

// tags are the bytes of a bucket's slots. A plain load of one is only ever a hint of
// which slot to load.
type tags [7][8]byte

// front and back are the parts of match, which are small enough to inline.
func (t *tags) front(tag uint8) mask {
	return bit(t[0][low] == tag) + 2*(bit(t[1][low] == tag)+2*bit(t[2][low] == tag))
}

func (t *tags) back(tag uint8) mask {
	return bit(t[3][low] == tag) + 2*(bit(t[4][low] == tag)+2*(bit(t[5][low] == tag)+2*bit(t[6][low] == tag)))
}

func bit(set bool) mask {
	if set {
		return 1
	}
	return 0
}

// ghostOf returns the place of a key's ghost, or nil.
func (b *bucket) ghostOf(m mask, hash uint64) (*atomics.Uint64, slot) {
	for ; m != 0; m = m.rest() {
		if s := slot(b.first(m).Load()); s.isGhostOf(hash) {
			return b.first(m), s
		}
	}
	return nil, 0
}

// vacancy returns an empty slot, or else the ghost that the policy gives up first, or
// nil. With the ghosts kept complemented, that is the least of seven sums.
func (b *bucket) vacancy(now policy.Time) *atomics.Uint64 {
	const kept = uint64(live | ghostMark | ghostMask)
	horizon := uint64(now.Horizon()) << restShift
	key := func(i uint64) uint64 { return (b.slots[i].Load()&kept+horizon)&kept | i }
	least := min(key(0), key(1), key(2), key(3), key(4), key(5), key(6))
	if slot(least)&live != 0 {
		return nil
	}
	return &b.slots[least&7]
}

// An entry is a slot and its record's header, as they were found. Unless the
// finder holds the latch, the record's bytes may be reused at any time.
type entry struct {
	place *atomics.Uint64
	slot  slot
	cell  skiplist.Cell // zero for one of the bucket's own slots
	view  latch.View
	header
}

// current reports whether the slot has stayed the same since it was found. If so,
// what has been read of the entry's records was theirs.
func (e *entry) current() bool {
	asm.LoadFence()
	return slot(e.place.Load()).same(e.slot) && e.view.Keep()
}

// load fills e from a slot, and reports whether it holds an entry. If not, e may
// or may not be current.
func (l *Log) load(place *atomics.Uint64, s slot, cell skiplist.Cell, e *entry) bool {
	e.place, e.slot, e.cell = place, s, cell
	ok := l.decode(s.location(), &e.header)
	atomics.Yield()
	return ok && e.current()
}

// search looks among the entries of a hash and an order for one that is wanted. It
// is lock-free: a refusal counts only if the entry is still current.
func (l *Log) search(hash uint64, order uint32, e *entry, wanted func() bool) bool {
	i := l.bucketOf(hash)
	b := l.bucketAt(i)
again:
	e.view = b.latch.View()
	for m := b.match(hash); m != 0; m = m.rest() {
		if s := slot(b.first(m).Load()); s.mayHold(hash) {
			if l.load(b.first(m), s, 0, e) && wanted() {
				return true
			} else if !e.current() {
				goto again
			}
		}
	}
	// The tags were plain loads, and may have missed because the entry had gone to a successor.
	// The caller's look at the engine's state must not come before them.
	asm.LoadFence()
	if !skiplist.MayHold(e.view.State(), order) {
		return false
	}
	list, p := l.listOf(i), skiplist.Probe{View: e.view}
	for c := list.Next(&p, order); c != 0 && !p.Lost && p.Steps <= l.maxListSteps; c = list.Next(&p, order) {
		if s := slot(list.Slot(c).Load()); s.mayHold(hash) {
			if e.view = p.View; l.load(list.Slot(c), s, c, e) && wanted() {
				return true
			} else if !e.current() {
				goto again
			}
		}
	}
	if p.Lost {
		goto again
	}
	return false
}

// find looks for a key's entry, expired or not.
func (l *Log) find(key []byte, hash uint64, e *entry) bool {
	return l.search(hash, l.env.Hasher.Order(key, hash), e, func() bool {
		equal := e.keyBytes == len(key)
		return equal && l.visit(e, 0, len(key), func(part []byte, offset int) {
			equal = equal && string(part) == string(key[offset:][:len(part)])
		}) && equal
	})
}

// setSlot changes a slot whose latch the caller holds, in a way that no other call
// needs to see at once.
func setSlot(place *atomics.Uint64, s slot) {
	atomics.StoreRelease(place, uint64(s.after(slot(place.Load()))))
}

// publish is setSlot for the instant at which a write takes effect. Its store comes
// before the caller's later loads too.
func (l *Log) publish(place *atomics.Uint64, s slot) {
	l.env.Mode.Store(place, uint64(s.after(slot(place.Load()))))
}
