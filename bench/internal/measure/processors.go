package measure

import (
	"runtime"

	"github.com/offheap/offheap/bench/internal/contender"
)

// PlannedBytes are the sizes of entry in the Planned group.
var PlannedBytes = []int{128, 3000}

// planned times evicting Sets in a cache that was made for so many processors.
// One goroutine makes them, so the figure is what the cache's plan costs, apart
// from contention, and any machine can measure it.
func planned(processors int) func(*session) error {
	return func(s *session) error {
		defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(processors))
		spec := contender.Spec{Entries: int(s.Budget / int64(s.Size)), KeyBytes: MinKeyBytes, ValueBytes: s.Size - MinKeyBytes, Budget: s.Budget}
		if err := s.open(spec); err != nil {
			return err
		}
		o, err := s.timeEvictions(2 * spec.Entries)
		s.record(SetCPU, float64(o.cpu)/float64(max(o.ops, 1)))
		return err
	}
}
