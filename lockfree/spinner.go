package lockfree

import (
	_ "sync/atomic" // lets the seam's operations inline

	"github.com/offheap/offheap/internal/atomics"
	"github.com/offheap/offheap/internal/race"
)

// A spinner spares a call its sleep when the other side is running. It learns
// whether that is so. Its counts are hints, and may lose updates.
type spinner struct {
	firstPause int           // in loads
	skips      atomics.Int32 // waits that are to go without spinning
	penalty    atomics.Int32 // how many will, after the next spin that fails
}

// init makes the pauses shorter for a small queue, which fills or drains sooner.
func (s *spinner) init(capacity int) { s.firstPause = 16 * min(capacity, 32) }

// spin tries after pauses that grow, for a few microseconds in all. Each try takes
// cache lines from the other side, so trying at once and often would slow the
// goroutine that is awaited.
func (s *spinner) spin(open *atomics.Bool, try func() bool) bool {
	const longestPause, mostSkips = 4096, 255
	if atomics.Explored || race.Enabled { // under the detector, each load is a slow call
		return false
	}
	if s.skips.Load() > 0 {
		s.skips.Add(-1)
		return false
	}
	penalty := s.penalty.Load()
	for pause := s.firstPause; pause <= longestPause; pause *= 2 {
		for n := pause; n > 0 && open.Load(); n-- {
		}
		if try() {
			if penalty > 0 {
				s.penalty.Store(penalty / 2)
			}
			return true
		}
	}
	s.skips.Store(penalty)
	s.penalty.Store(min(2*penalty+1, mostSkips))
	return false
}
