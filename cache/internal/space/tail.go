package space

import (
	_ "sync/atomic" // lets the seam's operations inline

	"github.com/offheap/offheap/cache/internal/expiry"
	"github.com/offheap/offheap/cache/internal/policy"
	"github.com/offheap/offheap/cache/internal/record"
	"github.com/offheap/offheap/internal/atomics"
)

// A Tail is the open segment in which one lane appends for one queue. It is that lane's, and
// needs no other lock. The zero Tail has no room. Every record before Next is whole.
type Tail struct {
	at, end  record.Location
	earliest expiry.Deadline // of its records
}

// Next returns the location of the next record, and Room the bytes that are left from there.
func (t *Tail) Next() record.Location { return t.at }
func (t *Tail) Room() record.Location { return t.end - t.at }

// Advance comes after a record has been written, and is given its end.
func (t *Tail) Advance(to record.Location) { t.at = to }

// NoteDeadline is given that of each record that has one.
func (t *Tail) NoteDeadline(d expiry.Deadline) { t.earliest = min(t.earliest, d) }

// Rotate closes a lane's tail and opens another, if more than floor segments are free. The
// caller then calls Rebalance.
func (q Queues) Rotate(t *Tail, to policy.Queue, lane uint8, floor int64) bool {
	id := q.allocate(floor)
	if id == 0 {
		return false
	}
	s, seg := q.space, q.space.segment(id)
	q.close(t, to)
	seg.due.Store(int64(expiry.Never))
	seg.shortened.Store(0)
	var youngUntil int64
	if to == policy.Window {
		youngUntil = s.mode.Add(&s.state.opened, 1) + int64(s.Balance().Burst()*float64(s.Queued())+.5)
	}
	seg.youngUntil.Store(youngUntil)
	seg.queue, seg.lane, seg.size = to, lane, 0
	seg.kind = opened
	atomics.Yield()
	*t = Tail{s.StartOf(id), s.StartOf(id + 1), expiry.Never}
	return true
}

// CloseEarly closes a tail that may have much room left, which is then dead, as for AddDead.
func (q Queues) CloseEarly(t *Tail, to policy.Queue, unreported *int64) {
	if t.end != 0 {
		q.space.AddDead(q.space.SegmentOf(t.end-1), int64(t.Room()), unreported)
		q.close(t, to)
	}
}

// close puts a tail's segment in its queue.
func (q Queues) close(t *Tail, to policy.Queue) {
	if t.end == 0 {
		return
	}
	id := q.space.SegmentOf(t.end - 1)
	if seg := q.space.segment(id); seg.kind == opened {
		seg.size = uint32(t.at - q.space.StartOf(id))
		q.MakeDue(id, t.earliest)
		seg.kind, seg.lane = closed, 0
		q.enqueue(id, to)
	}
	*t = Tail{}
}
