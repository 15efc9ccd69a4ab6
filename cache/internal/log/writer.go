package log

import (
	"runtime"
	"slices"

	"github.com/offheap/offheap/cache/internal/engine"
	"github.com/offheap/offheap/cache/internal/expiry"
	"github.com/offheap/offheap/cache/internal/index"
	"github.com/offheap/offheap/cache/internal/policy"
	"github.com/offheap/offheap/cache/internal/space"
	"github.com/offheap/offheap/internal/atomics"
	"github.com/offheap/offheap/internal/stripe"
)

// A writer is one call that changes the engine. It has the call's locks, its time, and
// the removals that it must report.
type writer struct {
	log    *Log // the engine that it has come to
	lane   *lane
	id     uint8         // the lane's number plus one, which names it in a lock
	bucket *index.Bucket // set while the writer holds its latch
	// now is the time, plus one, if the writer has read the clock.
	now     expiry.Deadline
	removed []removal

	allowance  int   // see reclaimer
	rehashed   int   // what it has spent on resizing the index
	leaseBytes int64 // of all lanes, once it has needed to know
	surveyed   bool  // it has done a slice of a survey
	// A holder that Go descheduled would keep the others waiting for as long as the run queue is.
	// So it is pinned to its processor, until it has let go or must do something that can block.
	pinned bool

	backoff   atomics.Backoff
	waits     uint64
	blocker   blocker
	shortages int  // see noteShortage
	reap      bool // it should look for dead members when it is done
	releasing bool // it only gives something back, and may do so while the handle lingers
}

// A blocker is the bucket whose latch a writer last failed to get. It is a bucket still if the shape is the same.
type blocker struct {
	bucket index.Address
	shape  index.Shape
	met    bool // there has been one; in a damaged file, both the others can be zero
}

// unread stands for the time, if the clock has not been read.
const unread expiry.Deadline = -1

// A removal is a copy of an entry for OnRemove.
type removal struct {
	payload  []byte
	keyBytes int
	cause    engine.Cause
}

// lockLane waits for any lane. It reports false if the Log has retired, so a lane
// is also what Retire waits for.
func (w *writer) lockLane() bool {
	l, first := w.log, 0
	l.env.Announce()
	if l.roster.Deposed() && !l.memory.hasLeft() {
		l.deposed.Store(true)
		_ = l.Retire(nil) // the write has a better error to return
		return false
	}
	if len(l.lanes) > 1 {
		first = stripe.Pin() + l.laneOffset
		stripe.Unpin()
	}
	for i := first; l.state.Load() != retired || w.releasing && l.memory.lingers(); i++ {
		if w.tryLane(i & (len(l.lanes) - 1)) {
			return true
		}
		if i-first == len(l.lanes)-1 {
			if !w.backoff.Spinning() {
				return w.sleepForLane()
			}
			w.pause()
			i = first - 1
		}
	}
	return false
}

// sleepForLane is the rest of lockLane. Those who have come so far are woken in turn.
func (w *writer) sleepForLane() bool {
	l := w.log
	l.laneLine <- struct{}{}
	for w.lane == nil && (l.state.Load() != retired || w.releasing && l.memory.lingers()) {
		for i := 0; i < len(l.lanes) && !w.tryLane(i); i++ {
		}
		if w.lane == nil {
			w.pause()
		}
	}
	w.unpin()
	<-l.laneLine
	return w.lane != nil
}

func (w *writer) tryLane(i int) bool {
	ln := &w.log.lanes[i]
	if w.log.pins {
		stripe.Pin()
		w.pinned = true
	}
	if !ln.tryLock(w.log) {
		w.unpin()
		return false
	}
	w.lane, w.id = ln, uint8(i+1)
	return true
}

func (w *writer) unpin() {
	if w.pinned {
		w.pinned = false
		stripe.Unpin()
	}
}

// latchSpins is how often a writer tries a latch before it lets go of its lane.
const latchSpins = 256

// tryLatch takes the latch of a hash's bucket, unless its holder is slow to let go.
func (w *writer) tryLatch(hash uint64) bool {
	for x := &w.log.index; ; w.unlatch() {
		route := x.Route(hash)
		w.lane.bucket = x.Address(route, hash)
		if !w.tryLatchAt(w.lane.bucket, latchSpins) {
			return false
		}
		if x.Route(hash) == route { //guard:latch-route
			return true
		}
	}
}

// tryLatchAt is for a bucket that the lane names.
func (w *writer) tryLatchAt(a index.Address, spins int) bool {
	b := w.log.index.At(a)
	for n := 0; !b.Latch.TryLock(w.log.env.Mode, w.id); n++ {
		if n == spins || atomics.Explored {
			w.blocker = blocker{a, w.log.index.Shape(), true}
			return false
		}
	}
	w.bucket = b
	return true
}

func (w *writer) unlatch() {
	w.lane.revocation.active = 0
	w.bucket.Latch.Unlock()
	w.bucket = nil
}

// lockQueues waits for the queues' lock. The writer has a lane.
func (w *writer) lockQueues() space.Queues {
	var backoff atomics.Backoff
	for waits := uint64(0); ; waits++ {
		q, locked := w.log.space.TryLock(w.id)
		if locked {
			return q
		}
		if !backoff.Spinning() {
			w.unpin()
		}
		if waits < w.log.patience || !(recovery{w.log}).rescueQueues(w) {
			backoff.Wait()
		}
	}
}

// unlock lets go of the writer's latch and lane, if it has them.
func (w *writer) unlock() {
	if w.bucket != nil {
		w.unlatch()
	}
	if w.lane != nil {
		w.lane.reportEntries(w.log)
		atomics.StoreRelease(&w.lane.lock, 0)
		w.lane = nil
	}
	w.unpin()
	w.log.env.Observe()
	runtime.KeepAlive(w.log)
}

// lock takes a lane and the latch of a hash's bucket, in an engine that is in the
// given state. Otherwise it takes nothing.
func (w *writer) lock(hash uint64, state uint32) bool {
	for w.lockLane() {
		if w.tryLatch(hash) {
			if w.log.state.Load() == state {
				return true
			}
			break
		}
		w.unlock()
		w.pause()
	}
	w.unlock()
	return false
}

// lockKey is lock in whichever engine is open, and reports whether the key has an entry there.
func (w *writer) lockKey(key string, hash uint64, e *index.Entry) (found bool, err error) {
	if w.log == nil {
		return false, engine.ErrClosed
	}
	for !w.lock(hash, open) {
		err := w.follow(key, hash)
		if err != nil {
			return false, err
		}
	}
	*e = index.Entry{}
	return w.find(w.bucket.Match(hash), key, hash, e), nil
}

// pause is one step of a wait for another writer. This one holds nothing.
func (w *writer) pause() {
	w.waits++
	if w.waits <= w.log.patience || !(recovery{w.log}).rescue(w.blocker) {
		w.backoff.Wait()
	}
	w.now = 0
}

// finish ends a call that holds nothing any more. It is deferred, so that removals
// are reported even if the user's clock or reader panics.
func (w *writer) finish() {
	l := w.log
	if w.reap {
		w.reap = false
		recovery{l}.reapDeadMembers()
	}
	if removed := w.removed; len(removed) > 0 {
		w.removed = nil
		engine.Report(removed, func(r removal) {
			l.env.OnRemove(text(r.payload[:r.keyBytes]), slices.Clip(r.payload[r.keyBytes:]), r.cause)
		})
	}
}

// time returns a time from during the call, and reads the clock at most once.
func (w *writer) time() expiry.Deadline {
	if w.now == 0 {
		w.readClock()
	}
	return w.now - 1
}

// readClock may be called wherever the writer could let go of everything, since
// that is what it does if the user's clock panics.
func (w *writer) readClock() {
	w.now = 0
	if w.log.env.Clock.MayPanic() {
		defer func() {
			if w.now == 0 {
				w.unlock()
			}
		}()
	}
	w.now = min(w.log.env.Clock.Now(), expiry.Never-1) + 1
}

// expired reports whether a deadline had passed at some time during the call.
func (w *writer) expired(d expiry.Deadline) bool { return d != expiry.Never && d <= w.time() }

// rotateSegment closes the lane's tail of a queue and opens another, if more than
// floor segments are free.
func (w *writer) rotateSegment(to policy.Queue, floor int64) bool {
	l, ln, q := w.log, w.lane, w.lockQueues()
	if !q.Rotate(&ln.tails[to], to, w.id, floor) {
		q.Unlock()
		return false
	}
	ln.lastUsed, ln.reclaimDebt = q.Serial(), max(0, ln.reclaimDebt)

	// An idle lane must not keep its segments for good, so each rotation looks at one.
	if other := &l.lanes[int(q.Serial())&(len(l.lanes)-1)]; q.Serial()-other.lastUsed > l.plan.IdleSegments() {
		other.tryFlush(l, q)
	}
	q.NoteTime(w.now - 1)
	q.Rebalance()
	q.Unlock()
	w.tookSegment()
	return true
}

// tookSegment does what is due about once a segment.
func (w *writer) tookSegment() {
	w.reap = w.log.roster.CountSegment() || w.reap
	w.lane.vainSamples = 0
	resizer{writer: w}.lookForExcess()
	w.log.memory.ahead.Note(int64(w.log.space.Touched()))
}
