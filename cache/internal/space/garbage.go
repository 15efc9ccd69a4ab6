package space

import (
	"math/bits"
	_ "sync/atomic" // lets the seam's operations inline

	"github.com/offheap/offheap/internal/work"
)

// A cache must not evict live entries while much of it is garbage, and cannot afford to look
// through its records to know. So the segments' headers keep count, in thirty-seconds:
//
//   - Dead bytes are counted exactly, and must be under DeadShare of the log.
//   - Each segment is due when it could hold more than DueShare in expired bytes, or
//     TinyShare more by deadlines that were brought forward. None must be due, unless DueInVain.
//
// The lanes hide about 5% more, and moves waste up to 8% at the ends of segments.
// So over 75% of what fits is live at an eviction, or 60% if entries expire.
const (
	DeadShare = 4
	DueShare  = 5
	RipeShare = 3 // worth compacting; less than DueShare, so that few surveys are in vain
	TinyShare = 1
)

// Garbage returns the dead bytes, less those that lanes have yet to report.
func (s *Space) Garbage() int64 { return s.state.garbage.Load() }

// DeadLimit returns the dead bytes that are DeadShare of the log.
func (s *Space) DeadLimit() int64 { return s.state.deadLimit.Load() }

// AddDead counts bytes of a segment as dead. Every writer reads the total, so they wait in the
// caller's own count until that is large enough to matter.
func (s *Space) AddDead(id ID, bytes int64, unreported *int64) {
	s.mode.Add(&s.segment(id).dead, bytes)
	*unreported += bytes
	if *unreported > s.plan.SegmentBytes/4 {
		s.ReportDead(unreported)
	}
}

// ReportDead moves a lane's count of dead bytes into the total.
func (s *Space) ReportDead(unreported *int64) {
	work.Add(work.SharedWrites, 1)
	s.mode.Add(&s.state.garbage, *unreported)
	*unreported = 0
}

const (
	// Sample is the most headers at which Deadest looks.
	Sample = 64
	// Stride is 2^64 over the golden ratio. Any run of its multiples is spread evenly.
	Stride = 0x9e3779b97f4a7c15
)

// Deadest returns the segment with the most dead bytes among a sample, which it draws by advancing
// the dice, and reports whether that was all of them. It takes no lock, so only Claimable can confirm it.
func (s *Space) Deadest(dice *uint64) (deadest ID, most int64, all bool) {
	used := min(s.state.used, ID(s.plan.Segments))
	all = used <= Sample
	for id := range min(used, Sample) {
		if !all {
			*dice += Stride
			scaled, _ := bits.Mul64(*dice, uint64(used))
			id = ID(scaled)
		}
		work.Add(work.Headers, 1)
		if seg := s.segment(id + 1); seg.kind == closed && seg.lane == 0 && seg.dead.Load() > most {
			deadest, most = id+1, seg.dead.Load()
		}
	}
	return deadest, most, all
}

// Claimable reports whether a segment is closed, and no cursor has it.
func (q Queues) Claimable(id ID) bool {
	seg := q.space.segment(id)
	return seg.kind == closed && seg.isClaimable()
}

func (seg *segment) isClaimable() bool {
	return seg.lane == 0 && (seg.kind == closed || seg.kind == queued)
}
