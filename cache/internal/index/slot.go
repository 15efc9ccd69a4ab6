package index

import (
	_ "sync/atomic" // lets the seam's operations inline

	"github.com/offheap/offheap/internal/atomics"
)

// A Location says where an entry is. Its meaning is the caller's.
type Location uint64

// MaxLocation is the largest Location that a Slot holds.
const MaxLocation Location = 1<<44 - 1

// A Slot names one entry, or none if it is zero.
//
//	| location:44 | hits:4 | tag:16 |
//
// The tag is the low bits of the hash, made odd so that it is never zero.
//
//	empty  -> filled  the flag's holder  Store  publishes the entry
//	filled -> filled  anyone             CAS    counts a hit, or repoints
//	filled -> empty   anyone             CAS    the winner owns the entry
type Slot uint64

const hitsMask Slot = 15 << 16

func tagOf(hash uint64) uint16 { return uint16(hash) | 1 }

// NewSlot returns the slot of an entry that has had no hits.
func NewSlot(hash uint64, at Location) Slot { return Slot(at)<<20 | Slot(tagOf(hash)) }

// Location returns where the entry is.
func (s Slot) Location() Location { return Location(s >> 20) }

// Hits returns the entry's count of hits.
func (s Slot) Hits() uint8 { return uint8(s & hitsMask >> 16) }

// WithHits returns s with its count set to n, at most 15.
func (s Slot) WithHits(n uint8) Slot { return s&^hitsMask | Slot(n)<<16 }

// Matches reports whether s may hold a key with the given hash.
func (s Slot) Matches(hash uint64) bool { return uint16(s) == tagOf(hash) }

// Same reports whether s and t differ at most in their hits.
func (s Slot) Same(t Slot) bool { return (s^t)&^hitsMask == 0 }

// A Ref is the place of a slot, in a bucket or in a cell. It may be read at any
// time, but a cell can be reused for another key, and then holds any word.
type Ref struct {
	word *atomics.Uint64
	// InList is set for a cell. Whoever empties one calls Prune.
	InList bool
}

// Valid reports whether r is a place at all.
func (r Ref) Valid() bool { return r.word != nil }

// Load returns the slot.
func (r Ref) Load() Slot { return Slot(r.word.Load()) }

// Store sets the slot. The caller holds the bucket's flag, and knows that nobody
// else is changing more than the hits.
func (r Ref) Store(m atomics.Mode, s Slot) { m.Store(r.word, uint64(s)) }

// CompareAndSwap sets the slot to s if it is exactly old.
func (r Ref) CompareAndSwap(m atomics.Mode, old, s Slot) bool {
	return m.CompareAndSwap(r.word, uint64(old), uint64(s))
}

// Replace sets the slot to s if it is the Same as old.
func (r Ref) Replace(m atomics.Mode, old, s Slot) bool {
	for now := old; now.Same(old); now = r.Load() {
		if r.CompareAndSwap(m, now, s) {
			return true
		}
	}
	return false
}
