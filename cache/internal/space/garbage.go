package space

import (
	_ "sync/atomic" // lets the seam's operations inline

	"github.com/offheap/offheap/cache/internal/expiry"
)

// A cache must not evict live entries while much of it is garbage, and cannot afford to look
// through its records to know. So the segments' headers keep count, in thirty-seconds:
//
//   - Dead bytes are counted exactly, and must be under DeadShare of the log.
//   - Each segment is due when it could hold more than DueShare in expired bytes, or
//     TinyShare more by deadlines that were brought forward. None must be due.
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
	s.mode.Add(&s.state.garbage, *unreported)
	*unreported = 0
}

// NextDue returns a time before which no segment is due.
func (s *Space) NextDue() expiry.Deadline { return expiry.Deadline(s.state.nextDue.Load()) }

// Latest returns the latest time that any writer has brought to NoteTime.
func (s *Space) Latest() expiry.Deadline { return expiry.Deadline(s.state.latest.Load()) }

// NoteTime takes a time that has passed, and returns Latest. A writer that was descheduled after
// reading the clock goes by that, or it would evict beside what has since expired.
func (q Queues) NoteTime(now expiry.Deadline) expiry.Deadline {
	if now > q.space.Latest() {
		q.space.state.latest.Store(int64(now))
	}
	return q.space.Latest()
}

// Shorten counts bytes of a segment whose deadline is brought forward to d, and reports whether
// there are now so many that the caller must make it due.
func (s *Space) Shorten(id ID, d expiry.Deadline, bytes int64) bool {
	seg := s.segment(id)
	return int64(d) < seg.due.Load() && s.mode.Add(&seg.shortened, bytes) > s.plan.Part(TinyShare)
}

// MakeDue makes a segment or a chain due no later than d.
func (q Queues) MakeDue(id ID, d expiry.Deadline) {
	seg, st := q.space.segment(id), q.space.state
	if int64(d) < seg.due.Load() {
		seg.due.Store(int64(d))
	}
	if due := seg.due.Load(); due < st.nextDue.Load() {
		st.nextDue.Store(due)
	}
}

// BeginSurvey is for a claimed segment whose cursor will work out afresh when it is due. The
// survey ends with MakeDue, or with MarkRipe.
func (q Queues) BeginSurvey(id ID) {
	seg := q.space.segment(id)
	seg.due.Store(int64(expiry.Never))
	seg.shortened.Store(0)
}

// MarkRipe makes a claimed segment due at once, should its cursor give it up.
func (q Queues) MarkRipe(id ID) { q.space.segment(id).due.Store(0) }

// FindGarbage goes round the segments until it has seen a fair sample, and among them one that
// is due or, if dead ones will do, worth compacting. After a whole lap it knows when the next
// is due. It returns zero if there is none.
func (q Queues) FindGarbage(now expiry.Deadline, deadWillDo bool) (id ID, due bool) {
	const sample = 64
	s, st := q.space, q.space.state
	used := min(st.used, ID(s.plan.Segments))
	var deadest, soonest, seen ID
	mostDead, firstDue := int64(0), int64(expiry.Never)
	for ; seen < used && (seen < sample || firstDue > int64(now) && mostDead < s.plan.Part(DeadShare)); seen++ {
		st.scanned++
		if st.scanned > used || st.scanned == 0 {
			st.scanned = 1
		}
		if seg := s.segment(st.scanned); seg.lane == 0 && (seg.kind == closed || seg.kind == queued) {
			if d := seg.due.Load(); d < firstDue {
				soonest, firstDue = st.scanned, d
			}
			if dead := seg.dead.Load(); deadWillDo && dead > mostDead && seg.kind == closed {
				deadest, mostDead = st.scanned, dead
			}
		}
	}
	if seen == used && firstDue != st.nextDue.Load() {
		st.nextDue.Store(firstDue)
	}
	switch {
	case firstDue <= int64(now) && mostDead < s.plan.SegmentBytes/2:
		return soonest, true
	case mostDead >= s.plan.Part(TinyShare):
		return deadest, false
	}
	return 0, false
}
