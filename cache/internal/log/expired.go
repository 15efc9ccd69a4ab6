package log

import (
	"github.com/offheap/offheap/cache/internal/engine"
	"github.com/offheap/offheap/cache/internal/expiry"
)

// DeleteExpired removes every expired entry, and returns how many there were.
func (l *Log) DeleteExpired() (n int) {
	earliest := earliestDeadline(l)
	if earliest == expiry.Never {
		return 0
	}
	now := l.env.Clock.Now()
	if earliest > now {
		return 0
	}
	purge, rest := beginPurge(l), expiry.Never
	for key := range l.Keys(func(_ []byte, d expiry.Deadline) bool {
		if d > now {
			rest = min(rest, d)
		}
		return d <= now
	}) {
		allowed, cause, _ := l.Delete(text(key), &engine.IfNotLive)
		if cause == engine.Expired {
			n++
		} else if !allowed { // it has been renewed, until who knows when
			rest = now
		}
	}
	w := writer{log: l}
	if w.lockLane() {
		q := w.lockQueues()
		if h := l.space.History(); h.Purges.Load() == purge {
			h.Earliest.Store(int64(rest))
		}
		q.Unlock()
		w.unlock()
	}
	return n
}

// earliestDeadline returns a time before which no entry expires.
func earliestDeadline(l *Log) expiry.Deadline {
	earliest := int64(expiry.Never)
	for ; l != nil; l = l.Successor() {
		own := earliest
		for i := range l.lanes {
			own = min(own, l.lanes[i].earliest.Load())
		}
		own = min(own, l.space.History().Earliest.Load())
		if l.state.Load() != retired {
			earliest = own
		}
	}
	return expiry.Deadline(earliest)
}

// beginPurge takes the free lanes' earliest deadlines into the engine's, which a
// scan that starts now may then raise. It returns the number of this purge.
func beginPurge(l *Log) uint64 {
	w := writer{log: l}
	if !w.lockLane() {
		return 0
	}
	defer w.unlock()
	q := w.lockQueues()
	defer q.Unlock()
	h := l.space.History()
	purge := h.Purges.Add(1)
	for i := range l.lanes {
		ln, other := &l.lanes[i], writer{log: l}
		if ln == w.lane || other.tryLane(i) {
			h.Earliest.Store(min(h.Earliest.Load(), ln.earliest.Load()))
			ln.earliest.Store(int64(expiry.Never))
			other.unlock()
		}
	}
	return purge
}
