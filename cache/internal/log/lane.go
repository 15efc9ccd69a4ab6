package log

import (
	"runtime"
	"slices"

	"github.com/offheap/offheap/cache/internal/engine"
	"github.com/offheap/offheap/cache/internal/expiry"
	"github.com/offheap/offheap/cache/internal/policy"
	"github.com/offheap/offheap/cache/internal/skiplist"
	"github.com/offheap/offheap/internal/atomics"
	"github.com/offheap/offheap/internal/stripe"
)

// A lane is what one writer at a time needs. Writers prefer their processor's, so
// it stays in that processor's cache. It decides nothing by itself: the queues, the
// garbage and the policy are the whole engine's.
type lane struct {
	// flag is zero, or the holder's token.
	//
	//	free -> held  any writer  CAS    the winner owns the rest of the lane
	//	held -> free  the holder  Store
	//	held -> held  any writer  CAS    only from a dead member; the winner repairs
	flag atomics.Uint64

	// These say what the holder is doing, for repair.
	bucket uint64        // the one whose latch it may have
	home   location      // of the record that it rewrote last
	cell   skiplist.Cell // on its way into or out of that bucket's list
	_      uint32

	// owed is the bytes that the lane has appended and not yet made room for.
	owed int64
	// entries and bytes count what the lane has added less what it has removed, and
	// earliest is the first deadline that it has written. Anyone may read them.
	entries, bytes, earliest atomics.Int64
	// Changes to the engine's own counts wait here until they are large enough to
	// matter.
	newEntries, newGarbage int64
	lastUsed               uint64 // the queues' serial when it last took a segment

	open    [2]openSegment // by queue
	tally   policy.Tally
	cursors [3]cursor // by queue, and then the compactor
	_       [120]byte
}

// A writer is the state of one call that changes the engine.
type writer struct {
	lane   *lane
	id     uint8   // the lane's number plus one, which names it in a flag
	bucket *bucket // set while the writer holds its latch
	// now is the time, plus one, if the writer has read the clock.
	now     expiry.Deadline
	removed []removal

	wait    atomics.Backoff
	waits   int
	blocker uint64 // the bucket, plus one, whose latch it last failed to get
	stalls  int    // the times that it found no room to make
	excuses int    // the times that it put that down to another writer
	patrol  bool   // it should look for dead members when it is done
	tidying bool   // it only gives something back, and may do so until the handle has gone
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
func (l *Log) lockLane(w *writer) bool {
	l.env.Announce()
	first := 0
	if len(l.lanes) > 1 {
		first = stripe.Pin() + l.laneOffset
		stripe.Unpin()
	}
	for i := first; l.state.Load() != retired || w.tidying && !l.gone(); i++ {
		if l.tryLane(w, i&(len(l.lanes)-1)) {
			return true
		}
		if i-first == len(l.lanes)-1 {
			l.pause(w)
			i = first - 1
		}
	}
	return false
}

func (l *Log) tryLane(w *writer, i int) bool {
	if !l.takeLane(&l.lanes[i]) {
		return false
	}
	w.lane, w.id = &l.lanes[i], uint8(i+1)
	return true
}

func (l *Log) takeLane(ln *lane) bool {
	if ln.flag.Load() != 0 || !l.env.Mode.CompareAndSwap(&ln.flag, 0, l.token) {
		return false
	}
	if l.gone() {
		// Retire may have missed this, and then the lane may be another member's.
		ln.flag.CompareAndSwap(l.token, 0)
		return false
	}
	return true
}

// tryLatch takes the latch of bucket i, unless its holder is slow to let go.
func (l *Log) tryLatch(w *writer, i uint64) bool {
	const spins = 256
	b := l.bucketAt(i)
	w.lane.bucket = i
	for n := 0; !b.latch.TryLock(l.env.Mode, w.id); n++ {
		if n == spins || atomics.Explored {
			w.blocker = i + 1
			return false
		}
	}
	w.bucket = b
	return true
}

func (w *writer) unlatch() {
	w.bucket.latch.Unlock()
	w.bucket = nil
}

// unlock lets go of whatever the writer holds.
func (l *Log) unlock(w *writer) {
	if w.bucket != nil {
		w.unlatch()
	}
	if w.lane != nil {
		l.shareCount(w.lane)
		atomics.StoreRelease(&w.lane.flag, 0)
		w.lane = nil
	}
	l.env.Observe()
	runtime.KeepAlive(l)
}

// lock takes a lane and the latch of a hash's bucket, in an engine that is in the
// given state. Otherwise it takes nothing.
func (l *Log) lock(w *writer, hash uint64, state uint32) bool {
	for l.lockLane(w) {
		if l.tryLatch(w, l.bucketOf(hash)) {
			if l.state.Load() == state {
				return true
			}
			break
		}
		l.retry(w)
	}
	l.unlock(w)
	return false
}

// retry lets go of everything, and waits a little.
func (l *Log) retry(w *writer) {
	l.unlock(w)
	l.pause(w)
}

// pause is one step of a wait for another writer. The caller holds nothing.
func (l *Log) pause(w *writer) {
	if w.waits++; l.member == nil || w.waits <= patientWaits || !l.rescue(w.blocker) {
		w.wait.Wait()
	}
	w.now = 0
}

// finish ends a call that holds nothing any more. It is deferred, so that removals
// are reported even if the user's clock or reader panics.
func (l *Log) finish(w *writer) {
	if w.patrol {
		w.patrol = false
		l.patrol()
	}
	if removed := w.removed; len(removed) > 0 {
		w.removed = nil
		engine.Report(removed, func(r removal) {
			l.env.OnRemove(text(r.payload[:r.keyBytes]), slices.Clip(r.payload[r.keyBytes:]), r.cause)
		})
	}
}

// time returns a time from during the call, and reads the clock at most once.
func (l *Log) time(w *writer) expiry.Deadline {
	if w.now == 0 {
		l.readClock(w)
	}
	return w.now - 1
}

// readClock may be called wherever the writer could let go of everything, since
// that is what it does if the user's clock panics.
func (l *Log) readClock(w *writer) {
	if w.now = 0; l.env.Clock.MayPanic() {
		defer func() {
			if w.now == 0 {
				l.unlock(w)
			}
		}()
	}
	w.now = min(l.env.Clock.Now(), expiry.Never-1) + 1
}

// expired reports whether a deadline had passed at some time during the call.
func (l *Log) expired(w *writer, d expiry.Deadline) bool { return d != expiry.Never && d <= l.time(w) }

// count records that so many entries and bytes of payload have come or gone.
func (l *Log) count(ln *lane, entries, bytes int64) {
	atomics.Owned.Add(&ln.entries, entries)
	atomics.Owned.Add(&ln.bytes, bytes)
	ln.newEntries += entries
}

// shareCount brings the engine's count of entries up to date with a lane's, if that
// has run ahead or fallen behind by more than a little.
func (l *Log) shareCount(ln *lane) {
	if slack := l.plan.MaxEntries>>14 + 2; uint64(ln.newEntries+slack) > uint64(2*slack) {
		l.env.Mode.Add(&l.shared.entries, ln.newEntries)
		ln.newEntries = 0
	}
}
