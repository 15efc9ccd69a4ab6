package lockfree

import (
	"errors"
	"math"
	_ "sync/atomic" // lets the seam's operations inline
	"time"

	"github.com/offheap/offheap/arena"
	"github.com/offheap/offheap/internal/atomics"
)

// Forever is the timeout of a call that waits until it succeeds or the queue is
// closed. With a timeout of zero or less, a call does not wait at all.
const Forever time.Duration = math.MaxInt64

// ErrTimeout reports that a queue stayed full or empty until the timeout.
var ErrTimeout = errors.New("lockfree: timed out")

// A waitable is a queue's region, and a room for each side to wait in.
type waitable struct {
	region
	_         pad
	producers room
	_         pad
	consumers room
}

func (w *waitable) start(a *arena.Arena, capacity int) {
	w.producers.init(capacity)
	w.consumers.init(capacity)
	w.region.start(a)
}

func (w *waitable) close() error {
	err := w.region.close()
	for _, r := range [...]*room{&w.producers, &w.consumers} {
		r.wakeSleepers(r.inLine.Load())
	}
	return err
}

// await calls try until it succeeds, the timeout passes or the queue is closed.
// The caller has tried once. stuck reports whether the queue's positions show
// that try must fail until the other side moves.
func (w *waitable) await(r *room, timeout time.Duration, try, stuck func() bool) error {
	if !w.mayWait(timeout) {
		return w.failure()
	}
	s := r.borrow()
	defer r.giveBack(s)
	return w.awaitAs(s, r, timeout, try, stuck)
}

func (w *waitable) mayWait(timeout time.Duration) bool { return timeout > 0 && w.open.Load() }

// failure says why a call gave up.
func (w *waitable) failure() error {
	if w.open.Load() {
		return ErrTimeout
	}
	return ErrClosed
}

// awaitAs is await for a caller that may wait, and has borrowed s.
func (w *waitable) awaitAs(s *sleeper, r *room, timeout time.Duration, try, stuck func() bool) error {
	d := newDeadline(timeout)
	// With others asleep on this side, there are more waiters than work.
	if r.inLine.Load() == 0 && r.spin(&w.open, try) {
		return nil
	}
	done := w.sleep(s, r, d, try, stuck)
	// This call may have used up the wake-up for a slot that a stalled call hid.
	if !stuck() {
		r.wake()
	}
	if done {
		return nil
	}
	return w.failure()
}

// sleep reports whether the call succeeded before the deadline and Close.
func (w *waitable) sleep(s *sleeper, r *room, d deadline, try, stuck func() bool) bool {
	var backoff atomics.Backoff
	for left := d.timeout; w.mayWait(left); left = d.left() {
		r.join(s)
		// A call that is half-way may not have seen s join, so s must not sleep.
		mustPoll := !stuck() || !w.open.Load() //guard:sleeper-looks
		if mustPoll {
			left = 0
		}
		if r.wait(s, left) || try() {
			return true
		}
		if mustPoll {
			backoff.Wait()
		}
	}
	return false
}

// A deadline is a timeout that has begun. Forever never reads the clock.
type deadline struct {
	start   time.Time
	timeout time.Duration
}

func newDeadline(timeout time.Duration) deadline {
	if timeout == Forever || timeout <= 0 {
		return deadline{timeout: timeout}
	}
	return deadline{time.Now(), timeout}
}

func (d deadline) left() time.Duration {
	if d.start.IsZero() {
		return d.timeout
	}
	if atomics.Explored {
		return 0 // the explorer's timeouts pass at once
	}
	return d.timeout - time.Since(d.start)
}
