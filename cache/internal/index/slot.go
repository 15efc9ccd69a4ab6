package index

import (
	_ "sync/atomic" // lets the seam's operations inline

	"github.com/offheap/offheap/cache/internal/latch"
	"github.com/offheap/offheap/cache/internal/policy"
	"github.com/offheap/offheap/cache/internal/record"
	"github.com/offheap/offheap/internal/atomics"
)

// A Slot is a word of the index. Its tag is the low bits of the key's hash.
//
//	live   | 1  | location/8:41       | stamp:6 | hits:4 | tag:12 |
//	ghost  | 01 | 0 | ^policy.Ghost:22 | stamp:6 | 0      | tag:12 |
//	empty  | 00 | 0                    | stamp:6 | 0      | any    |
//
//	any   -> any    the latch's holder  Store  advances the stamp
//	live  -> live   any reader          CAS    counts a hit
//	ghost -> ghost  any reader          CAS    marks it as counted
//
// The latch's version alone would make a reader start again for every neighbour's write. The
// stamp changes only with its own slot, but its 6 bits could wrap (ABA). Each holder of the
// latch stores to a slot at most twice, and a reader retries if the latch's version has advanced
// by 30. So at most 62 stores can pass unseen, fewer than the 64 that a wrap needs.
type Slot uint64

const (
	tagMask   Slot = 1<<12 - 1
	hitsShift      = 12
	oneHit    Slot = 1 << hitsShift
	hitsMask  Slot = 15 * oneHit
	oneStamp  Slot = 1 << 16
	stampMask Slot = 63 * oneStamp
	restShift      = 22
	ghostMask Slot = (1<<policy.GhostBits - 1) << restShift
	ghostMark Slot = 1 << 62
	live      Slot = 1 << 63

	_ = uint(stampMask/oneStamp - 2*(latch.Reach+1))
)

// LiveSlot returns the slot of an entry, with no stamp.
func LiveSlot(hash uint64, at record.Location, hits uint8) Slot {
	return live | Slot(at)<<(restShift-3) | Slot(hits)<<hitsShift | Slot(hash)&tagMask
}

// GhostSlot returns the slot of a ghost, with no stamp and no tag.
func GhostSlot(g policy.Ghost) Slot { return ghostMark | (Slot(g)<<restShift ^ ghostMask) }

func (s Slot) IsLive() bool        { return s&live != 0 }
func (s Slot) IsEmpty() bool       { return s&(live|ghostMark) == 0 }
func (s Slot) Hits() uint8         { return uint8(s & hitsMask >> hitsShift) }
func (s Slot) Ghost() policy.Ghost { return policy.Ghost(^s & ghostMask >> restShift) }

func (s Slot) Location() record.Location {
	return record.Location(s>>(restShift-3)) & (record.MaxBytes - 8)
}

// WithHit is for a slot that has fewer than 15.
func (s Slot) WithHit() Slot { return s + oneHit }

// WithTag is for a slot that has none.
func (s Slot) WithTag(hash uint64) Slot { return s | Slot(hash)&tagMask }

func (s Slot) MovedTo(at record.Location) Slot {
	return s&(live|(1<<restShift-1)) | Slot(at)<<(restShift-3)
}

func (s Slot) HasTag(hash uint64) bool { return (s^Slot(hash))&tagMask == 0 }

// MayHold reports whether s is live and has the tag of a hash.
func (s Slot) MayHold(hash uint64) bool { return s&live != 0 && (s^Slot(hash))&tagMask == 0 }

func (s Slot) isGhostOf(hash uint64) bool { return s&(live|ghostMark) == ghostMark && s.HasTag(hash) }

// LeadsTo reports whether s is the slot of the record, of the given hash, at a location.
func (s Slot) LeadsTo(hash uint64, at record.Location) bool {
	return s&^(hitsMask|stampMask) == LiveSlot(hash, at, 0)
}

// LeadsToUnread is LeadsTo for an entry with no hits.
func (s Slot) LeadsToUnread(hash uint64, at record.Location) bool {
	return s&^stampMask == LiveSlot(hash, at, 0)
}

// Same reports whether s and t differ at most in their hits.
func (s Slot) Same(t Slot) bool { return (s^t)&^hitsMask == 0 }

// After returns s with the stamp that follows old's.
func (s Slot) After(old Slot) Slot {
	return s&^stampMask | (old+oneStamp)&stampMask //guard:slot-stamp
}

// InPlaceOf is WithTag and After at once, for the ghost of old's key.
func (s Slot) InPlaceOf(old Slot) Slot { return s | (old+oneStamp)&(stampMask|tagMask) }

// A Place holds a Slot, in a bucket or in a cell of its list.
type Place atomics.Uint64

func (p *Place) Load() Slot { return Slot((*atomics.Uint64)(p).Load()) }

// CountHit is for a reader that has loaded s. The hit is lost if the slot has changed.
func (p *Place) CountHit(m atomics.Mode, s Slot) {
	m.CompareAndSwap((*atomics.Uint64)(p), uint64(s), uint64(s+oneHit))
}

// The rest are for the latch's holder.

// Set changes the slot in a way that no other call needs to see at once.
func (p *Place) Set(s Slot) { p.SetStamped(s.After(p.Load())) }

// Publish is Set for the instant at which a write takes effect. Its store comes before the
// caller's later loads too.
func (p *Place) Publish(m atomics.Mode, s Slot) {
	m.Store((*atomics.Uint64)(p), uint64(s.After(p.Load())))
}

// SetStamped and PublishStamped spare a caller that has the old slot a second load.
func (p *Place) SetStamped(s Slot) { atomics.StoreRelease((*atomics.Uint64)(p), uint64(s)) }

func (p *Place) PublishStamped(m atomics.Mode, s Slot) { m.Store((*atomics.Uint64)(p), uint64(s)) }
