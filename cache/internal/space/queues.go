package space

import (
	_ "sync/atomic" // lets the seam's operations inline

	"github.com/offheap/offheap/asm"
	"github.com/offheap/offheap/cache/internal/policy"
	"github.com/offheap/offheap/cache/internal/record"
	"github.com/offheap/offheap/internal/atomics"
	"github.com/offheap/offheap/internal/stripe"
	"github.com/offheap/offheap/internal/work"
)

// Queues is a Space whose lock is held, until Unlock.
//
// Every writer needs the lock about once a segment, so a holder that was descheduled would stop
// them all. It is therefore pinned to its processor, and must wait for nothing.
type Queues struct{ space *Space }

// TryLock takes the lock, if it is free, in the name of a lane. Lanes count from 1.
func (s *Space) TryLock(lane uint8) (Queues, bool) {
	stripe.Pin()
	if s.state.lock.Load() == 0 && s.mode.CompareAndSwap(&s.state.lock, 0, uint64(lane)) { //guard:queues-lock
		work.Add(work.LockTakes, 1)
		return Queues{s}, true
	}
	stripe.Unpin()
	return Queues{}, false
}

// Holder returns the lane that has the lock, or zero. In a damaged file it is any number.
func (s *Space) Holder() uint64 { return s.state.lock.Load() }

// Inherit is TryLock for one who has taken over the lane of a dead Holder, and must Rebuild.
func (s *Space) Inherit() Queues {
	stripe.Pin()
	return Queues{s}
}

func (q Queues) Unlock() {
	atomics.StoreRelease(&q.space.state.lock, 0)
	stripe.Unpin()
}

// Serial returns a number that grows with each segment that joins a queue.
func (q Queues) Serial() uint64 { return q.space.state.serial }

// NextSerial advances it, and returns it.
func (q Queues) NextSerial() uint64 {
	q.space.state.serial++
	return q.space.state.serial
}

// allocate takes a free segment, if more than floor are left. The caller gives it its kind.
func (q Queues) allocate(floor int64) ID {
	s, st := q.space, q.space.state
	if st.free.Load() <= floor {
		return 0
	}
	id := st.freeHead
	switch {
	case id != 0 && int64(id) <= s.plan.Segments:
		st.freeHead = s.segment(id).newer
	case int64(st.used) < s.plan.Segments:
		st.used++
		id = st.used
	default:
		st.free.Store(0)
		return 0
	}
	s.mode.Add(&st.free, -1)
	if seg := s.segment(id); seg.chain.Load() != 0 {
		seg.chain.Store(0) // which warns the chunk's last readers
		asm.StoreFence()
	}
	return id
}

// free is for a segment that is in no queue.
func (q Queues) free(id ID) {
	s, seg := q.space, q.space.segment(id)
	if dead := seg.dead.Load(); dead != 0 {
		seg.dead.Store(0)
		s.mode.Add(&s.state.garbage, -dead)
	}
	seg.kind, seg.lane = free, 0
	atomics.Yield()
	seg.newer, s.state.freeHead = s.state.freeHead, id
	s.mode.Add(&s.state.free, 1)
	work.Add(work.Headers, 1)
	work.Add(work.LockedReads, 1)
}

// Abandon takes a free segment that has been used out of service for good, so that its pages
// can be given back. It returns zero if there is none.
func (q Queues) Abandon() ID {
	if q.space.state.freeHead == 0 {
		return 0
	}
	id := q.allocate(0)
	q.space.segment(id).kind = released
	return id
}

// length returns how many segments an element of a queue stands for.
func (seg *segment) length() int64 {
	if seg.kind == closed {
		return 1
	}
	return int64(seg.size)
}

// enqueue puts a closed segment or a queued chain at the new end of a queue.
func (q Queues) enqueue(id ID, to policy.Queue) {
	seg := q.space.segment(id)
	seg.queue, seg.serial = to, q.NextSerial()
	if to == policy.Main && seg.youngUntil.Load() != 0 {
		seg.youngUntil.Store(0)
	}
	q.link(id)
	q.refile(id, false)
}

func (q Queues) link(id ID) {
	s, seg := q.space, q.space.segment(id)
	list := &s.state.queues[seg.queue&1]
	seg.older, seg.newer = list.newest, 0
	if list.newest == 0 {
		list.oldest = id
	} else {
		s.segment(list.newest).newer = id
	}
	atomics.Yield()
	list.newest = id
	atomics.Owned.Add(&list.length, seg.length())
}

func (q Queues) dequeue(id ID) {
	seg := q.space.segment(id)
	q.unlink(id)
	atomics.Owned.Add(&q.space.state.queues[seg.queue&1].length, -seg.length())
}

// unlink takes an element out of its queue's list, though not out of its length. It is then
// its own elder. So a segment that a cursor has claimed is in nobody's way.
func (q Queues) unlink(id ID) {
	s, seg := q.space, q.space.segment(id)
	list := &s.state.queues[seg.queue&1]
	if seg.older == id {
		return
	} else if seg.older == 0 {
		list.oldest = seg.newer
	} else {
		s.segment(seg.older).newer = seg.newer
	}
	atomics.Yield()
	if seg.newer == 0 {
		list.newest = seg.older
	} else {
		s.segment(seg.newer).older = seg.older
	}
	seg.older = id
}

// relink puts an element that Oldest has unlinked back at the old end of its queue.
func (q Queues) relink(id ID) {
	s, seg := q.space, q.space.segment(id)
	list := &s.state.queues[seg.queue&1]
	seg.older, seg.newer = 0, list.oldest
	if list.oldest == 0 {
		list.newest = id
	} else {
		s.segment(list.oldest).older = id
	}
	list.oldest = id
}

func (q Queues) requeue(id ID, to policy.Queue) {
	q.dequeue(id)
	q.enqueue(id, to)
}

// Oldest returns the oldest element of a queue that no cursor has claimed, or zero.
func (q Queues) Oldest(in policy.Queue) ID {
	s := q.space
	for range 3*s.plan.Lanes + 2 {
		id := s.state.queues[in].oldest
		work.Add(work.Headers, 1)
		work.Add(work.LockedReads, 1)
		if id == 0 || s.segment(id).lane == 0 {
			return id
		}
		q.unlink(id)
	}
	return 0
}

// Rebalance compares the window with its target, and lets an excess spill into main.
func (q Queues) Rebalance() {
	s := q.space
	if !s.adaptive {
		return
	}
	target := int64(s.Balance().Target()*float64(s.Queued()) + .5)
	// Each lane can close a segment before its cursor has finished one.
	most := target + s.plan.Lanes
	const mostSpills = 4 // a target that has fallen is reached by and by
	for range mostSpills {
		if s.Length(policy.Window) <= most {
			break
		}
		id := q.Oldest(policy.Window)
		if id == 0 || s.Length(policy.Window)-s.segment(id).length() < most {
			break
		}
		q.requeue(id, policy.Main)
	}
	if short := s.Length(policy.Window) < target; short != s.WindowShort() {
		s.state.windowShort.Store(short)
	}
}

// A Claim is what a cursor is to empty: the records of a segment, or else a chain.
type Claim struct {
	Segment    ID
	Start, End record.Location
	Chain      record.Chain
	Owner      record.Owner // of the chain
}

// Claim gives an element of a queue to a lane's cursor, which later calls Unclaim or Emptied.
//
// A chain can be deleted at any time, so it stays unclaimed. It goes to the end of
// its queue, where no other cursor will meet it and where it belongs if it stays.
func (q Queues) Claim(id ID, lane uint8) Claim {
	s, seg := q.space, q.space.segment(id)
	if seg.kind != closed {
		c := seg.chainClaim()
		q.requeue(id, seg.queue&1)
		return c
	}
	seg.lane = lane //guard:segment-claim
	q.refile(id, false)
	start := s.StartOf(id)
	return Claim{Segment: id, Start: start, End: start + record.Location(min(int64(seg.size), s.plan.SegmentBytes))}
}

// Unclaim leaves a segment for another cursor to begin again. The bytes that this one has
// passed are dead, as for AddDead.
func (q Queues) Unclaim(id ID, passed int64, unreported *int64) {
	if seg := q.space.segment(id); id != 0 && seg.kind == closed {
		q.space.AddDead(id, passed, unreported)
		seg.lane = 0
		if seg.older == id { //guard:relink
			q.relink(id)
		}
		q.refile(id, false)
	}
}

// SendBack moves an unclaimed segment to the new end of its queue.
func (q Queues) SendBack(id ID) {
	if seg := q.space.segment(id); seg.kind == closed {
		q.requeue(id, seg.queue&1)
	}
}

// Emptied frees a segment whose cursor has passed all its records.
func (q Queues) Emptied(id ID) {
	if q.space.segment(id).kind == closed {
		q.dequeue(id)
		q.free(id)
		q.Rebalance()
	}
}
