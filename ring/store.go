package ring

import (
	"fmt"
	"runtime"
	_ "sync/atomic" // lets the seam's operations inline

	"github.com/offheap/offheap/arena"
	"github.com/offheap/offheap/internal/atomics"
	"github.com/offheap/offheap/internal/stripe"
)

// A store is the life of a table, which a ring shares with its subsets.
//
//	open     -> retired   the last ring to close      Add  rings reaches 0, for good
//	retired  -> released  whoever then finds no pins  CAS  the pages go back to the OS
//	any      -> unmapped  the collector               -    no one can reach the store
//
// Released pages stay readable, so a Get needs no pin: it only has to find out
// afterwards whether its ring was closed. A reader that cannot start again raises
// a pin and then looks at its ring's closed flag. Close raises that flag and then
// looks at the pins. So one of the two sees the other, and neither waits.
type store struct {
	table table
	shape shape
	arena *arena.Arena

	rings    atomics.Int64
	released atomics.Bool
	pins     []pinCount
}

// A pinCount is one stripe of the count of readers.
type pinCount struct {
	atomics.Int64
	_ [stripe.Bytes - 8]byte
}

// newStore returns a store that one ring holds.
func newStore(a *arena.Arena, t table, s shape) *store {
	st := &store{table: t, shape: s, arena: a, pins: make([]pinCount, stripe.Count())}
	st.rings.Store(1)
	runtime.AddCleanup(st, func(a *arena.Arena) { a.Close() }, a)
	return st
}

// hold counts one more ring, unless the store is retired.
func (s *store) hold() bool {
	for {
		n := s.rings.Load()
		if n == 0 {
			return false
		}
		if s.rings.CompareAndSwap(n, n+1) {
			return true
		}
	}
}

// drop counts one ring fewer.
func (s *store) drop() error {
	if s.rings.Add(-1) > 0 {
		return nil
	}
	return s.releaseIfIdle()
}

func (s *store) pin(hint uint32) { s.pins[hint&uint32(len(s.pins)-1)].Add(1) }

func (s *store) unpin(hint uint32) {
	if s.pins[hint&uint32(len(s.pins)-1)].Add(-1) == 0 && s.rings.Load() == 0 {
		// A reader has no one to tell of a failure; the pages go with the mapping.
		_ = s.releaseIfIdle()
	}
}

// releaseIfIdle releases a retired store, unless a pin remains. The reader that
// empties that pin's stripe will come here in its turn.
func (s *store) releaseIfIdle() error {
	for i := range s.pins {
		if s.pins[i].Load() != 0 { //guard:ring-pins
			return nil
		}
	}
	if !s.released.CompareAndSwap(false, true) {
		return nil
	}
	err := s.arena.Release(0, s.arena.Size())
	runtime.KeepAlive(s)
	if err != nil {
		return fmt.Errorf("ring: %w", err)
	}
	return nil
}
