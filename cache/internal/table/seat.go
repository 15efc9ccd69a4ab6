package table

import (
	"runtime"
	_ "sync/atomic" // lets the seam's operations inline

	"github.com/offheap/offheap/cache/internal/engine"
	"github.com/offheap/offheap/internal/atomics"
	"github.com/offheap/offheap/internal/stripe"
)

// A seat is held by one writer, from before it looks at an engine's phase until it
// is done with the engine's memory. Whoever releases memory changes the phase and
// then waits for the seats, so one of the two always sees the other.
//
// Seats are on the Go heap, and outlive the engines.
type seat struct {
	// visits is odd while the seat is held.
	//
	//	even -> odd  any writer  CAS    the winner owns the rest
	//	odd -> even  the holder  Store
	visits atomics.Uint64
	counts [engine.NumCounters]atomics.Uint64
	// The seat has a turn at this lane, modulo their number, and has put so many keys there.
	lane, newKeys uint32
	number        uint8
	_             [stripe.Bytes - 8*(1+engine.NumCounters) - 9]byte
}

type seats []seat

// A latch's holder is writing, or else is rewriting an entry that readers must take
// from the spare of seat holder-firstSpare.
const (
	writing    = 1
	firstSpare = 2
)

func newSeats(mode atomics.Mode) seats {
	n := min(max(8, 2*runtime.GOMAXPROCS(0)), 256-firstSpare)
	if mode.IsOwned() {
		n = 1
	} else if atomics.Explored {
		n = 3
	}
	all := make(seats, n)
	for i := range all {
		all[i].number, all[i].lane = uint8(i), uint32(i)
	}
	return all
}

func (s *seat) tryTake(m atomics.Mode) bool {
	v := s.visits.Load()
	return v&1 == 0 && m.CompareAndSwap(&s.visits, v, v+1) //guard:seat-free
}

// take returns any seat. It starts from the end, where they are no processor's own, and
// at a place that depends on the hint.
func (all seats) take(m atomics.Mode, hint int) *seat {
	for wait := (atomics.Backoff{}); ; wait.Wait() {
		for i := range all {
			if s := &all[len(all)-1-(hint+i)%len(all)]; s.tryTake(m) {
				return s
			}
		}
	}
}

func (s *seat) leave() { atomics.StoreRelease(&s.visits, s.visits.Load()+1) }

func (s *seat) count(counter int) {
	atomics.StoreRelease(&s.counts[counter], s.counts[counter].Load()+1)
}

// wait returns once everyone who had a seat has left it.
func (all seats) wait() {
	for i := range all {
		v := all[i].visits.Load()
		for wait := (atomics.Backoff{}); v&1 == 1 && all[i].visits.Load() == v; {
			wait.Wait()
		}
	}
}

func (all seats) sum(counter int) (n int64) {
	for i := range all {
		n += int64(all[i].counts[counter].Load())
	}
	return n
}
