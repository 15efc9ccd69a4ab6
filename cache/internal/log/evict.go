package log

import (
	"github.com/offheap/offheap/cache/internal/engine"
	"github.com/offheap/offheap/cache/internal/policy"
)

// This file chooses victims. The numbered rules are those of package policy.

// evict follows rule 5.
func (r reclaimer) evict() outcome {
	l := r.log
	if l.env.Rules.Kind != policy.Adaptive {
		return r.sweep(true)
	}
	c := &r.lane.cursors[policy.Window]
	if l.space.WindowShort() || !c.busy() && !r.claim(policy.Window) {
		did := r.sweep(true)
		if did != nothing || !c.busy() && !r.claim(policy.Window) {
			return did
		}
	}
	did := c.pass(r.writer, dropUnlessHit)
	if did == hit {
		did = r.sweep(false)
		if did == paused {
			return paused
		}
		r.lane.tally.WindowHits++
		if did == spared || did == blocked {
			did = c.pass(r.writer, drop)
		} else {
			c.pass(r.writer, promote)
		}
	}
	if r.lane.tally.Due(int(l.space.Entries())) {
		r.lane.settle(l)
	}
	return did
}

// sweep follows rule 3, until something has left main. If it gives up, the outcome is spared.
// If the allowance ends first, the lane's next sweep goes on where this one has paused.
func (r reclaimer) sweep(force bool) (did outcome) {
	l, ln, c := r.log, r.lane, &r.lane.cursors[policy.Main]
	for did = moved; did == moved; {
		if r.allowance <= 0 {
			return paused
		}
		if !c.busy() && !r.claim(policy.Main) {
			return nothing
		}
		// With no slack left, the bound on a call's work comes before the policy.
		last, verdict := uint32(ln.spared) >= policy.SweepSteps-1 || l.space.Free() <= l.reserve, dropUnlessSpared
		if force && last {
			verdict = drop
		}
		did = c.pass(r.writer, verdict)
		if did == spared && !last {
			ln.spared, did = ln.spared+1, moved
		}
	}
	ln.spared = 0
	if ln.tally.Due(int(ln.allEntries(l))) {
		ln.settle(l)
	}
	return did
}

// claim starts a queue's cursor on the oldest thing there, if there is any.
func (r reclaimer) claim(in policy.Queue) bool {
	q := r.lockQueues()
	defer q.Unlock()
	return r.lane.cursors[in].beginOldest(r.writer, q, in)
}

// readmit follows rule 4, and returns the queue for a new key that has a ghost. The writer
// has the key's latch, and gets errAgain if it had to let go of that, to sweep.
func (r reclaimer) readmit(g policy.Ghost, allowance int, restoring bool) (policy.Queue, error) {
	l := r.log
	if g&policy.Counted == 0 {
		l.space.Balance().Returned(g)
	}
	if !l.space.Balance().Now().Admits(g) {
		return l.firstQueue, nil
	}
	need := need(!l.nearlyFull())
	if restoring || need == needEntries && !r.lane.crowded(l) && l.space.Entries() < l.plan.MaxEntries-l.plan.MaxEntries/256 ||
		r.lane.cursors[compactor].busy() && !l.space.DueInVain() || r.mayHaveGarbage(need) {
		return policy.Main, nil // there is room without evicting
	}
	r.unlatch()
	r.allowance = allowance
	did := r.sweep(false)
	if did == evicted && need == needEntries {
		l.env.Counters.Add(engine.IndexEvictions, 1)
	}
	if did == evicted || did == gone {
		return policy.Main, errAgain
	}
	return l.firstQueue, errAgain
}
