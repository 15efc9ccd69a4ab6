package log

import (
	"github.com/offheap/offheap/cache/internal/engine"
	"github.com/offheap/offheap/cache/internal/policy"
)

// A reclaimer makes room for a writer that has a lane and no latch. This file decides when
// it works and how much, compact.go finds garbage, and evict.go chooses victims.
//
// Freeing a segment takes thousands of steps, which no one write should wait for. So the last few
// free segments are slack. A write that takes of them leaves its lane in debt, and each write
// pays off what its allowance covers.
type reclaimer struct{ *writer }

// An allowance is in records that a cursor passes. One that it moves costs another for each
// bytesPerStep.
const bytesPerStep = 128

// allowanceFor returns what a write of so many bytes may spend on its lane's debt. Compacting can
// pass eleven bytes for each that it frees, and few records have under nine.
func allowanceFor(payloadBytes int) int { return max(160, min(payloadBytes, 1<<28)*5>>2) }

// nearlyFull reports whether free segments are about as few as they get.
func (l *Log) nearlyFull() bool { return l.space.Free() <= l.lowWater+l.plan.Lanes }

// pressed reports whether half of the slack has gone.
func (l *Log) pressed() bool { return l.space.Free() <= l.halfWater }

// A need is what a writer is short of.
type need bool

const (
	needBytes   need = false
	needEntries need = true
)

// pay does a write's share of resizing the index, and then pays the lane's debt with an
// allowance. After errBusy, the writer lets go of its lane and waits.
func (r reclaimer) pay(payloadBytes, allowance int, restoring bool) (err error) {
	if r.lane.indexDue(r.log) {
		err = resizer{r.writer, restoring}.work(payloadBytes)
	}
	if err == nil && !restoring {
		r.payDebt(allowance)
	}
	return err
}

// payDebt makes room for the lane's earlier writes, as far as an allowance will go. What is
// left waits for the next write.
func (r reclaimer) payDebt(allowance int) {
	l, ln := r.log, r.lane
	if l.state.Load() != open {
		return
	}
	if !l.nearlyFull() { // something has been deleted since
		ln.reclaimDebt = 0
	}
	entries := ln.entries.Load()
	for r.allowance = allowance; r.allowance > 0; {
		need := needBytes
		if ln.reclaimDebt <= l.credit {
			if !ln.crowded(l) || ln.entries.Load() <= entries-2 {
				return
			}
			need = needEntries
		}
		did := r.step(need)
		if did == blocked || did == paused || did == nothing && !r.flushIdle() {
			return
		}
	}
}

// makeRoom works until more than floor segments are free. It returns errBusy if the
// writer should let go of its lane and wait.
func (r reclaimer) makeRoom(floor int64) error {
	enough := func() bool { return r.log.space.Free() > floor }
	steps := r.log.plan.SegmentBytes + 4*r.log.plan.Segments
	for ; steps > 0 && !enough(); steps-- {
		r.allowance = int(r.log.plan.SegmentBytes)
		switch r.step(needBytes) {
		case blocked:
			r.stepAround()
			return errBusy
		case nothing:
			if !r.flushIdle() {
				steps = 0
			}
		}
	}
	err := r.noteShortage(steps == 0)
	if err == nil && !enough() {
		return errBusy
	}
	return err
}

// step takes one towards room. It evicts only if there is too little garbage to collect.
func (r reclaimer) step(need need) outcome {
	did := r.collect(need)
	if did != nothing {
		return did
	}
	did = r.evict()
	if did == evicted && need == needEntries {
		r.log.env.Counters.Add(engine.IndexEvictions, 1)
	}
	return did
}

// flushIdle puts the tails of this and every free lane in their queues, which have run
// out. It reports whether they now have anything for the hand.
func (r reclaimer) flushIdle() bool {
	l, q := r.log, r.lockQueues()
	defer q.Unlock()
	r.allowance -= len(l.lanes)
	for i := range l.lanes {
		l.lanes[i].tryFlush(l, q)
	}
	debt := r.lane.reclaimDebt
	r.lane.flush(l, q)
	r.lane.reclaimDebt = debt
	return q.Oldest(policy.Window) != 0 || q.Oldest(policy.Main) != 0
}

// stepAround sends the segments of a blocked lane's cursors to the ends of their
// queues, so that it need not wait for a stalled writer. What they have moved has
// used free segments, so it waits after all when few of those are left.
func (r reclaimer) stepAround() {
	l, q := r.log, r.lockQueues()
	defer q.Unlock()
	for i := range r.lane.cursors {
		c := &r.lane.cursors[i]
		if id := c.segment; id != 0 && l.index.Find(c.hash()) == r.blocker.bucket && (c.passed == 0 || l.space.Free() > l.plan.Lanes) {
			c.setAside(q, r.lane)
			q.SendBack(id)
		}
	}
}
