package policy

import (
	_ "sync/atomic" // lets the seam's operations inline

	"github.com/offheap/offheap/internal/atomics"
)

// Sizes is the state of rule 11. It holds no pointers, and the zero Sizes lets nothing off.
type Sizes struct {
	small  atomics.Int64 // it changes only by a 32nd or more
	victim number        // the mean size
}

// Small returns the size from which no entry is let off.
func (s *Sizes) Small() int64 { return s.small.Load() }

// Known reports whether there is a mean.
func (s *Sizes) Known() bool { return s.victim.get() > 0 }

// Settle takes so many victims, of so many bytes, into a mean of about as many as there are entries.
func (s *Sizes) Settle(victims, bytes, entries int64) {
	mean := s.victim.get()
	mean = clamp(mean+(float64(bytes)-mean*float64(victims))/float64(max(1, entries+victims)), 0, 1<<44)
	s.victim.set(mean)
	if small, old := int64(mean*.75), s.Small(); max(small-old, old-small) > old/32 {
		s.small.Store(small)
	}
}

// LetsOff follows rule 11, for any dice that differ from one lap to the next.
func (s *Sizes) LetsOff(size int64, dice uint64) bool {
	small := s.Small()
	return size < small && max(size, small/32)<<8 < small*int64(dice*0x9e3779b97f4a7c15>>56)
}
