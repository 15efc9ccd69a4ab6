package load

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/offheap/offheap/cache/internal/engine"
	"github.com/offheap/offheap/internal/atomics"
)

// A flight is the load of one key. Whoever settles it, which happens once, sets
// its result and lands it.
type flight[K comparable, V any] struct {
	group           *Group[K, V]
	key             K
	hash, wholeHash uint64
	began           uint64  // for the registry
	serial          uint64  // see engine.Precondition; zero unless it is a Refresh
	purpose         purpose // of the run that started it
	// outdated is set when the key is written. The value is then not stored, and no
	// new caller joins.
	outdated atomic.Bool

	mu       sync.Mutex
	outcome  outcome
	settled  atomic.Bool      // the outcome is not pending; for those who have no mutex
	attempts []*attempt[K, V] // those under way; replaced, never changed in place
	waiters  int
	detached bool // a reload, which goes on with no waiter
	patience patience
	first    [1]*attempt[K, V] // spares attempts an allocation
	done     chan struct{}     // nil until someone needs it; closed once the rest is set

	value V     // set with a loaded outcome
	err   error // the loader's, or for a loaded flight why the value was not stored
}

type outcome uint8

const (
	pending   outcome = iota
	loaded            // the flight has a value
	failed            // its last attempt ended in an error
	absent            // a batch succeeded without reporting the key
	needless          // no loader ran, and the waiters should look at the cache again
	abandoned         // nobody waits any more
)

// An attempt is a run's part in a flight.
type attempt[K comparable, V any] struct {
	run    *run[K, V]
	flight *flight[K, V]
	tenancy
	round atomic.Int32        // the call of a batch's loader that has been asked for its key
	when  engine.Precondition // here, to spare an allocation
	// These say that the flight went on without it, and why. They are under flight.mu.
	dropped bool
	err     error
}

// A waiter is a caller's place on a flight.
type waiter[K comparable, V any] struct {
	flight  *flight[K, V]
	own     *attempt[K, V] // nil if the caller only waits
	starter bool
	// served is set if the flight had its value when the caller came. It need not wait while
	// that is stored, and must not if it is an OnRemove that the storing has called.
	served bool
}

func newFlight[K comparable, V any](r *run[K, V], key K, hash, wholeHash uint64) waiter[K, V] {
	f := &r.firstFlight
	if f.group != nil {
		f = new(flight[K, V])
	}
	f.group, f.key, f.hash, f.wholeHash, f.purpose = r.group, key, hash, wholeHash, r.purpose
	f.detached = r.purpose == reload
	if !f.detached {
		f.waiters = 1
	}
	f.patience.init(r.began)
	return waiter[K, V]{flight: f, own: f.attach(r), starter: true}
}

func (f *flight[K, V]) attach(r *run[K, V]) *attempt[K, V] {
	a := &r.firstAttempt
	if a.run != nil {
		a = new(attempt[K, V])
	}
	a.run, a.flight = r, f
	if f.attempts == nil {
		f.first[0], f.attempts = a, f.first[:]
	} else {
		f.attempts = append(slices.Clip(f.attempts), a)
	}
	r.count(1)
	return a
}

// attachBeside is attach for a flight that seems to have stalled.
func (f *flight[K, V]) attachBeside(r *run[K, V]) *attempt[K, V] {
	f.patience.tried(r.began)
	r.beside = true
	return f.attach(r)
}

// join adds a caller, with an attempt of its own if the others are overdue. A
// loaded flight can be joined, since its value may not be in the cache yet. An overdue Refresh
// cannot: its caller has asked for its own loader's value, which no other may stand in for.
func (f *flight[K, V]) join(r *run[K, V]) (waiter[K, V], bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.outcome != pending && f.outcome != loaded || f.purpose == fillBatch && r.purpose == fillAlone {
		return waiter[K, V]{}, false
	}
	overdue := f.outcome == pending && f.patience.overdue(r.began)
	if overdue && f.purpose == refresh {
		return waiter[K, V]{}, false
	}
	s := waiter[K, V]{flight: f, served: f.outcome == loaded}
	if r.purpose != reload {
		f.waiters++
	}
	if overdue {
		s.own = f.attachBeside(r)
	}
	return s, true
}

// patienceLeft returns how long a caller that only waits should go on doing so.
func (f *flight[K, V]) patienceLeft() time.Duration {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.patience.left(time.Now())
}

// losePatience gives a caller that only waits an attempt, if its patience has run out or
// nearly so, or moves it from a Refresh to another flight. The slack lets a batch take up
// many stalled keys in one run. It reports whether r has gained an attempt.
func (s *waiter[K, V]) losePatience(r *run[K, V], slack time.Duration) bool {
	f := s.flight
	f.mu.Lock()
	lost := s.own == nil && f.outcome == pending && f.patience.left(r.began) <= slack
	if lost && f.purpose != refresh {
		s.own = f.attachBeside(r)
	}
	f.mu.Unlock()
	if lost && f.purpose == refresh {
		*s = f.group.board(r, f.key)
		f.changeInterest(func() { f.waiters-- })
	}
	return lost && s.own != nil
}

// leave gives up the place of a caller, who came at the given time. The time that it was ready to
// wait bounds the flight's patience, if it started the flight or has waited all that time.
func (s waiter[K, V]) leave(ctx context.Context, came time.Time) {
	f := s.flight
	deadline, bounded := ctx.Deadline()
	late := ctx.Err() == context.DeadlineExceeded
	if late {
		f.hasten(deadline.Sub(came))
	}
	f.changeInterest(func() {
		f.waiters--
		if f.outcome == pending && (s.starter || late) {
			if !bounded {
				deadline = time.Now()
			}
			f.patience.lower(deadline.Sub(came))
		}
	})
}

// dismiss lets a reload end with its last waiter, as other flights do.
func (f *flight[K, V]) dismiss() { f.changeInterest(func() { f.detached = false }) }

// changeInterest calls change under the mutex, and abandons the flight if nobody
// then wants it.
func (f *flight[K, V]) changeInterest(change func()) {
	f.mu.Lock()
	change()
	unwanted := f.outcome == pending && f.waiters == 0 && !f.detached
	if unwanted {
		f.setOutcome(abandoned)
	}
	f.mu.Unlock()
	if unwanted {
		f.land(nil)
	}
}

func (f *flight[K, V]) running() []*attempt[K, V] {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.attempts
}

// isPending reports whether a caller that came now would have to wait.
func (f *flight[K, V]) isPending() bool { return !f.settled.Load() }

func (f *flight[K, V]) setOutcome(o outcome) {
	f.outcome = o
	f.settled.Store(true)
}

// settle reports whether a is the attempt that decides its flight, which the
// caller must then land. The value is nil unless the outcome is loaded.
func (a *attempt[K, V]) settle(o outcome, value *V) bool {
	f := a.flight
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.outcome != pending || a.dropped {
		return false
	}
	f.setOutcome(o)
	if value != nil {
		f.value = *value
		a.delivers.Store(true)
	}
	return true
}

// end is settle for an attempt that has delivered nothing: it failed, or a batch left its key
// out. While other attempts go on, a failed one only drops out, since a source that refuses
// a second request may yet answer the first. And a batch speaks only for other batches.
func (a *attempt[K, V]) end(err error) bool {
	f := a.flight
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.outcome != pending {
		return false
	}
	if len(f.attempts) > 1 && (err != nil || f.purpose != fillBatch) {
		a.dropped, a.err = true, err
		f.attempts = slices.DeleteFunc(slices.Clone(f.attempts), func(b *attempt[K, V]) bool { return b == a })
		return false
	}
	if f.err = err; err != nil {
		f.setOutcome(failed)
	} else {
		f.setOutcome(absent)
	}
	return true
}

// isAbandoned reports whether all the flight's callers left before it had a value.
func (f *flight[K, V]) isAbandoned() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.outcome == abandoned
}

// droppedOut reports whether the flight went on without an attempt, and returns its error.
func (a *attempt[K, V]) droppedOut() (bool, error) {
	a.flight.mu.Lock()
	defer a.flight.mu.Unlock()
	return a.dropped, a.err
}

func (f *flight[K, V]) outdate() {
	atomics.Yield()
	f.outdated.Store(true)
}

func (f *flight[K, V]) isOutdated() bool {
	atomics.Yield()
	return f.outdated.Load()
}

var closedChannel = func() chan struct{} {
	c := make(chan struct{})
	close(c)
	return c
}()

// landed returns a channel that is closed when the flight has.
func (f *flight[K, V]) landed() <-chan struct{} {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.done == nil {
		f.done = make(chan struct{})
	}
	return f.done
}

// fail lands a flight that is pending, whatever its attempts do.
func (f *flight[K, V]) fail(err error) {
	f.mu.Lock()
	wasPending := f.outcome == pending
	if wasPending {
		f.err = err
		f.setOutcome(failed)
	}
	f.mu.Unlock()
	if wasPending {
		f.land(nil)
	}
}

// land wakes the waiters of a flight that by has settled, or nil if it was
// abandoned.
func (f *flight[K, V]) land(by *attempt[K, V]) {
	f.group.flights.remove(f)
	f.mu.Lock()
	if f.done != nil {
		close(f.done)
	}
	f.done = closedChannel
	attempts := f.attempts
	f.mu.Unlock()
	for _, a := range attempts {
		a.run.settled(a == by)
	}
}
