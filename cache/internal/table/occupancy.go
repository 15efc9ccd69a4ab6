package table

import (
	_ "sync/atomic" // lets the seam's operations inline

	"github.com/offheap/offheap/internal/atomics"
)

// An occupancy holds the entries to a limit. At all times
//
//	readable <= entries <= taken <= limit
//
// A new key that evicts another takes over its count, so a full table only reads
// its occupancy. Under NoEvict, an engine shares the occupancy with its successor.
type occupancy struct {
	_ [64]byte
	// word is | limit:32 | taken:32 |. Taken rises before an entry is given a slot,
	// and falls after the slot is empty.
	word atomics.Uint64
	// readable rises after an entry is published, and falls before it is removed.
	// Only NoEvict keeps it, to know that the table was really full.
	readable atomics.Int64
	_        [64]byte
}

func newOccupancy(limit int) *occupancy {
	c := new(occupancy)
	c.word.Store(uint64(limit) << 32)
	return c
}

func (c *occupancy) taken() int { return int(uint32(c.word.Load())) }

// take counts one more entry, if there is room under both the limit and most.
func (c *occupancy) take(m atomics.Mode, most int) bool {
	for {
		w := c.word.Load()
		if uint32(w) >= min(uint32(w>>32), uint32(most)) {
			return false
		}
		if m.CompareAndSwap(&c.word, w, w+1) {
			return true
		}
	}
}

func (c *occupancy) giveBack(m atomics.Mode) {
	for w := c.word.Load(); !m.CompareAndSwap(&c.word, w, w-1); w = c.word.Load() {
	}
}

// full reports whether as many entries can be read as the limit allows.
func (c *occupancy) full() bool {
	limit := c.word.Load() >> 32
	return c.readable.Load() >= int64(limit) && c.word.Load()>>32 == limit
}

// setLimit fails if more are taken.
func (c *occupancy) setLimit(limit int) bool {
	for {
		w := c.word.Load()
		if uint32(w) > uint32(limit) {
			return false
		}
		if c.word.CompareAndSwap(w, uint64(limit)<<32|uint64(uint32(w))) {
			return true
		}
	}
}
