package log

import (
	"github.com/offheap/offheap/cache/internal/engine"
	"github.com/offheap/offheap/cache/internal/index"
	"github.com/offheap/offheap/cache/internal/policy"
)

// A verdict says what a cursor does with a live entry.
type verdict uint8

const (
	keep             verdict = iota // move it within its queue
	promote                         // move it to main, and clear its hits
	dropUnlessHit                   // evict it, or stop short of it
	dropUnlessSpared                // ask the policy
	drop
	export // give it to the successor
)

// An outcome is what one step of a cursor did.
type outcome uint8

const (
	gone    outcome = iota // it passed garbage
	evicted                // it evicted an entry
	spared                 // it moved an entry
	moved                  // it moved a piece or a small entry, on which no verdict is given
	hit                    // it stopped short of an entry
	blocked                // it stopped short of an entry whose latch is held
	looked                 // it looked for garbage
	paused                 // the writer has done enough for one call
	nothing                // it has nowhere to go
)

// judge returns what should become of an entry of a queue, and its hits if it stays.
func (v verdict) judge(w *writer, e *index.Entry, from policy.Queue) (uint8, outcome) {
	hits := e.Slot.Hits()
	switch {
	case w.expired(e.Deadline):
		return 0, gone
	case v == keep:
		return hits, spared
	case v == promote:
		return 0, spared
	case v == dropUnlessHit && hits > 0:
		return hits, hit
	case v == dropUnlessSpared && w.log.space.Sizes().LetsOff(int64(e.PayloadBytes()+entryOverhead), uint64(e.Slot)):
		w.lane.tally.Passed++
		return hits, moved
	case v == export || from == policy.Window:
		return 0, evicted
	}
	left, stays := w.log.env.Rules.Pass(hits)
	w.lane.tally.Passed++
	if stays {
		w.lane.tally.Spared++
		if v == dropUnlessSpared {
			return left, spared
		}
	}
	return 0, evicted
}

// expel unlinks an entry that was judged gone, because it has expired, or that
// leaves a queue alive. The caller accounts for its records.
func (v verdict) expel(w *writer, e *index.Entry, hash uint64, judged outcome, from policy.Queue) outcome {
	switch {
	case judged == gone:
		w.unlink(e, engine.Expired, 0)
		return gone
	case v == export:
		w.unlink(e, w.log.migration.exportIfKept(w, e, hash), 0)
	default:
		w.lane.tally.Evicted[from&1]++
		w.lane.victimBytes += int64(e.PayloadBytes())
		w.unlink(e, engine.Evicted, ghostOf(w.log, from).WithTag(hash))
	}
	return evicted
}

// ghostOf returns what a victim from a queue leaves in its slot, but for its tag.
func ghostOf(l *Log, from policy.Queue) index.Slot {
	if l.firstQueue == policy.Main { // only Adaptive has a window, and ghosts
		return 0
	}
	return index.GhostSlot(l.space.Balance().Now().Ghost(from))
}
