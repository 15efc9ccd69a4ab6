package index

import (
	_ "sync/atomic" // lets the seam's operations inline

	"github.com/offheap/offheap/cache/internal/latch"
	"github.com/offheap/offheap/cache/internal/policy"
	"github.com/offheap/offheap/internal/atomics"
)

// A Bucket fills one cache line, so a probe touches one line.
type Bucket struct {
	slots [7]atomics.Uint64
	Latch latch.Latch
}

// A Mask is a set of a bucket's slots. As a byte, it takes each comparison's result as that is.
type Mask uint8

// Rest returns m without its first.
func (m Mask) Rest() Mask { return m & (m - 1) }

// Match returns the slots whose tags begin as a hash's does. Which slot matches is a coin toss,
// and a wrong guess would be found out only after the bucket's cache miss. So it has no branches.
func (b *Bucket) Match(hash uint64) Mask {
	atomics.Yield()
	return b.Tags().Front(uint8(hash)) + b.Tags().Back(uint8(hash))<<FrontSlots
}

// Tags are the bytes of a bucket's slots. A plain load of one is only ever a hint of
// which slot to load.
type Tags [7][8]byte

// FrontSlots is how many slots Front covers.
const FrontSlots = 3

// Front and Back are the parts of Match, which is too large to inline.
func (t *Tags) Front(tag uint8) Mask {
	return bit(t[0][low] == tag) + 2*(bit(t[1][low] == tag)+2*bit(t[2][low] == tag))
}

func (t *Tags) Back(tag uint8) Mask {
	return bit(t[3][low] == tag) + 2*(bit(t[4][low] == tag)+2*(bit(t[5][low] == tag)+2*bit(t[6][low] == tag)))
}

func bit(set bool) Mask {
	if set {
		return 1
	}
	return 0
}

// GhostOf returns the place of a key's ghost among the slots that match, or nil.
func (b *Bucket) GhostOf(m Mask, hash uint64) (*Place, Slot) {
	for ; m != 0; m = m.Rest() {
		if s := b.First(m).Load(); s.isGhostOf(hash) {
			return b.First(m), s
		}
	}
	return nil, 0
}

// Vacancy returns an empty slot, or else the ghost that the policy gives up first, or
// nil. With the ghosts kept complemented, that is the least of seven sums.
func (b *Bucket) Vacancy(now policy.Time) *Place {
	const kept = uint64(live | ghostMark | ghostMask)
	horizon := uint64(now.Horizon()) << restShift
	key := func(i uint64) uint64 { return (b.slots[i].Load()&kept+horizon)&kept | i }
	least := min(key(0), key(1), key(2), key(3), key(4), key(5), key(6))
	if Slot(least).IsLive() {
		return nil
	}
	return (*Place)(&b.slots[least&7])
}
