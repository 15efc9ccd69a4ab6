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
		r.lane.tally.WindowHits++
		did = r.sweep(false)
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

// sweep follows rule 3, until something has left main. If it gives up, the outcome
// is spared.
func (r reclaimer) sweep(force bool) (did outcome) {
	// Pieces move with their entries, but should there be nothing else, even they go.
	const mostPieces = 1024
	l, ln := r.log, r.lane
	entries := int(ln.allEntries(l))
	c, steps, pieces := &ln.cursors[policy.Main], l.env.Rules.SweepSteps(min(entries, int(l.plan.MaxEntries))), mostPieces
	for did = spared; (did == spared || did == moved) && steps > 0 && pieces > 0; {
		if !c.busy() && !r.claim(policy.Main) {
			return nothing
		}
		verdict := dropUnlessSpared
		if force && (steps == 1 || pieces == 1) {
			verdict = drop
		}
		did = c.pass(r.writer, verdict)
		if did == spared {
			steps, pieces = steps-1, mostPieces
		} else if did == moved {
			pieces--
		}
	}
	if did == moved {
		did = spared
	}
	if ln.tally.Due(entries) {
		ln.settle(l)
	}
	return did
}

// claim starts a queue's cursor on the oldest thing there, if there is any.
func (r reclaimer) claim(in policy.Queue) bool {
	q := r.lockQueues()
	defer q.Unlock()
	id := q.Oldest(in)
	if id != 0 {
		r.lane.cursors[in].begin(r.writer, q, id)
	}
	return id != 0
}

// readmit follows rule 4, and returns the queue for a new key that has a ghost. The writer
// has the key's latch, and gets errAgain if it had to let go of that, to sweep.
func (r reclaimer) readmit(g policy.Ghost, restoring bool) (policy.Queue, error) {
	l := r.log
	if g&policy.Counted == 0 {
		l.space.Balance().Returned(g)
	}
	if !l.space.Balance().Now().Admits(g) {
		return l.firstQueue, nil
	}
	need := need(!l.nearlyFull())
	if restoring || need == needEntries && !r.lane.crowded(l) && l.space.Entries() < l.plan.MaxEntries-l.plan.MaxEntries/256 ||
		r.lane.cursors[compactor].busy() || r.mayHaveGarbage(need) {
		return policy.Main, nil // there is room without evicting
	}
	r.unlatch()
	did := r.sweep(false)
	if did == evicted && need == needEntries {
		l.env.Counters.Add(engine.IndexEvictions, 1)
	}
	if did == evicted || did == gone {
		return policy.Main, errAgain
	}
	return l.firstQueue, errAgain
}
