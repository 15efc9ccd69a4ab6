package log

import (
	"github.com/offheap/offheap/cache/internal/engine"
	"github.com/offheap/offheap/cache/internal/policy"
)

// This file decides when room is made, and which queue gives it. The numbered
// rules are those of package policy.

// crowded reports whether the index holds as many entries as it should.
func (l *Log) crowded(ln *lane) bool {
	return l.shared.entries.Load()+ln.newEntries >= l.plan.MaxEntries
}

// nearlyFull reports whether free segments are about as few as they get.
func (l *Log) nearlyFull() bool { return l.shared.free.Load() <= l.lowWater+l.plan.Lanes }

// inDebt reports whether a change should wait for its writer to pay.
func (l *Log) inDebt(ln *lane, c *change) bool {
	return !c.paid && !c.restoring && (ln.owed > l.credit || l.crowded(ln))
}

// pay makes room for the lane's earlier writes, as far as a bounded amount of work
// will go. What is left waits for the next write.
func (l *Log) pay(w *writer) {
	ln := w.lane
	if l.state.Load() != open {
		return
	}
	if !l.nearlyFull() { // something has been deleted since
		ln.owed = 0
	}
	entries := ln.entries.Load()
	for steps := 16 + min(ln.owed, l.plan.SegmentBytes)/32; steps > 0; steps-- {
		need := needBytes
		if ln.owed <= l.credit {
			if need = needEntries; !l.crowded(ln) || ln.entries.Load() <= entries-2 {
				return
			}
		}
		if r := l.reclaim(w, need); r == blocked || r == nothing && !l.flushIdle(w) {
			return
		}
	}
}

// A need is what a writer is short of.
type need bool

const (
	needBytes   need = false
	needEntries need = true
)

// makeRoom works until more than floor segments are free. It returns errBusy if the
// caller should let go of its lane and wait.
func (l *Log) makeRoom(w *writer, floor int64) error {
	return l.reclaimUntil(w, needBytes, func() bool { return l.shared.free.Load() > floor })
}

// makeCell works until a cell is free.
func (l *Log) makeCell(w *writer) error {
	return l.reclaimUntil(w, needEntries, func() bool { return l.shared.cells.head != 0 })
}

func (l *Log) reclaimUntil(w *writer, need need, enough func() bool) error {
	steps := l.plan.SegmentBytes
	for ; steps > 0 && !enough(); steps-- {
		switch l.reclaim(w, need) {
		case blocked:
			l.stepAround(w)
			return errBusy
		case nothing:
			if !l.flushIdle(w) {
				steps = 0
			}
		}
	}
	if l.member != nil {
		if err := l.noteShortage(w, steps == 0); err != nil {
			return err
		}
	}
	if !enough() {
		return errBusy
	}
	return nil
}

// flushIdle puts the open segments of this and every free lane in their queues,
// which have run out. It reports whether they now have anything for the hand.
func (l *Log) flushIdle(w *writer) bool {
	l.lockQueues(w)
	defer l.unlockQueues()
	for i := range l.lanes {
		l.tryFlush(i)
	}
	owed := w.lane.owed
	l.flush(w.lane)
	w.lane.owed = owed
	return l.oldestIn(policy.Window) != 0 || l.oldestIn(policy.Main) != 0
}

// stepAround sends the segments of a blocked lane's cursors to the ends of their
// queues, so that it need not wait for a stalled writer. What they have moved has
// used free segments, so it waits after all when few of those are left.
func (l *Log) stepAround(w *writer) {
	l.lockQueues(w)
	defer l.unlockQueues()
	for i := range w.lane.cursors {
		c := &w.lane.cursors[i]
		if id := c.segment; id != 0 && l.bucketOf(c.hash())+1 == w.blocker && (c.passed == 0 || l.shared.free.Load() > l.plan.Lanes) {
			if l.setAside(w.lane, c); l.segment(id).kind == closed {
				l.requeue(id, l.segment(id).queue&1)
			}
		}
	}
}

// reclaim takes one step towards room. It evicts only if there is too little
// garbage to collect.
func (l *Log) reclaim(w *writer, need need) outcome {
	ln := w.lane
	if c := &ln.cursors[compactor]; c.busy() || l.mayHaveGarbage(w, need) && l.findGarbage(w, need) {
		return l.pass(w, c, keep)
	}
	r := l.evict(w)
	if r == evicted && need == needEntries {
		l.env.Counters.Add(engine.IndexEvictions, 1)
	}
	return r
}

// evict follows rule 5.
func (l *Log) evict(w *writer) outcome {
	if l.env.Rules.Kind != policy.Adaptive {
		return l.sweep(w, true)
	}
	c := &w.lane.cursors[policy.Window]
	if l.shared.windowShort.Load() || !c.busy() && !l.claim(w, policy.Window) {
		if r := l.sweep(w, true); r != nothing || !c.busy() && !l.claim(w, policy.Window) {
			return r
		}
	}
	r := l.pass(w, c, dropUnlessHit)
	if r == hit {
		w.lane.tally.WindowHits++
		if r = l.sweep(w, false); r == spared || r == blocked {
			r = l.pass(w, c, drop)
		} else {
			l.pass(w, c, promote)
		}
	}
	if w.lane.tally.Due(int(l.shared.entries.Load())) {
		l.settle(w.lane)
	}
	return r
}

// sweep follows rule 3, until something has left main. If it gives up, the outcome
// is spared.
func (l *Log) sweep(w *writer, force bool) (r outcome) {
	// Pieces move with their entries, but should there be nothing else, even they go.
	const mostPieces = 1024
	ln, entries := w.lane, int(l.shared.entries.Load()+w.lane.newEntries)
	c, steps, pieces := &ln.cursors[policy.Main], l.env.Rules.SweepSteps(min(entries, int(l.plan.MaxEntries))), mostPieces
	for r = spared; (r == spared || r == moved) && steps > 0 && pieces > 0; {
		if !c.busy() && !l.claim(w, policy.Main) {
			return nothing
		}
		verdict := dropUnlessSpared
		if force && (steps == 1 || pieces == 1) {
			verdict = drop
		}
		if r = l.pass(w, c, verdict); r == spared {
			steps, pieces = steps-1, mostPieces
		} else if r == moved {
			pieces--
		}
	}
	if r == moved {
		r = spared
	}
	if ln.tally.Due(entries) {
		l.settle(ln)
	}
	return r
}

// settle hands a lane's tally to the policy. Main's share of the entries is taken
// to be its share of the segments.
func (l *Log) settle(ln *lane) {
	entries := l.shared.entries.Load() + ln.newEntries
	inMain := entries * l.shared.queues[policy.Main].length.Load() / max(1, l.queuedSegments())
	l.shared.balance.Settle(&ln.tally, int(entries), int(inMain))
}

// readmit follows rule 4 for a new key that has a ghost. It returns errAgain if it
// had to let go of the latch, to sweep.
func (l *Log) readmit(w *writer, c *change, g policy.Ghost) error {
	if g&policy.Counted == 0 {
		l.shared.balance.Returned(g)
	}
	if !l.shared.balance.Now().Admits(g) {
		return nil
	}
	need := need(!l.nearlyFull())
	if c.restoring || need == needEntries && !l.crowded(w.lane) && l.shared.entries.Load() < l.plan.MaxEntries-l.plan.MaxEntries/256 ||
		w.lane.cursors[compactor].busy() || l.mayHaveGarbage(w, need) {
		c.queue = policy.Main // there is room without evicting
		return nil
	}
	w.unlatch()
	r := l.sweep(w, false)
	if r == evicted && need == needEntries {
		l.env.Counters.Add(engine.IndexEvictions, 1)
	}
	if r == evicted || r == gone {
		c.queue = policy.Main
	}
	return errAgain
}
