package load

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/offheap/offheap/internal/atomics"
)

// A flight is the load of one key. Whoever settles it, which happens once, sets
// its result and lands it.
type flight[K comparable, V any] struct {
	group *Group[K, V]
	key   K
	hash  uint64
	batch bool // a batch started it
	// outdated is set when the key is written. The value is then not stored, and no
	// new caller joins.
	outdated  atomics.Bool
	overtaker atomics.Pointer[flight[K, V]] // a later flight that stores in its stead

	mu       sync.Mutex
	outcome  outcome
	attempts []*attempt[K, V] // those under way; replaced, never changed in place
	waiters  int
	detached bool // a reload, which goes on with no waiter
	// A caller that comes patience or more after lastStart makes another attempt.
	// patience is zero, and none does, until the flight's starter has left.
	lastStart time.Time
	patience  time.Duration

	done  chan struct{} // closed once the rest is set
	value V
	err   error // the loader's, or for a loaded flight why the value was not stored
}

// The bounds of a flight's patience. The lower keeps callers that give up at once
// from flooding the source, and the upper ends the wait after a long outage.
const (
	minPatience = 50 * time.Millisecond
	maxPatience = 30 * time.Second
)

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
	run     *run[K, V]
	flight  *flight[K, V]
	lease   atomics.Uint64
	refusal error // why its value cannot be stored, if it got no lease
	err     error // why it dropped out, under flight.mu
}

// A seat is a caller's place on a flight.
type seat[K comparable, V any] struct {
	flight *flight[K, V]
	own    *attempt[K, V] // nil if the caller only waits
}

func newFlight[K comparable, V any](r *run[K, V], key K, hash uint64) seat[K, V] {
	f := &flight[K, V]{group: r.group, key: key, hash: hash, batch: r.purpose == fillBatch, done: make(chan struct{})}
	if f.detached = r.purpose == reload; !f.detached {
		f.waiters = 1
	}
	return seat[K, V]{f, f.attach(r)}
}

func (f *flight[K, V]) attach(r *run[K, V]) *attempt[K, V] {
	a := &attempt[K, V]{run: r, flight: f}
	f.attempts, f.lastStart = append(slices.Clip(f.attempts), a), time.Now()
	r.count(1)
	return a
}

// join adds a waiter, with an attempt of its own if the others are overdue. A
// loaded flight can be joined, since its value may not be in the cache yet.
func (f *flight[K, V]) join(r *run[K, V]) (seat[K, V], bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.outcome != pending && f.outcome != loaded || f.batch && r.purpose == fillAlone {
		return seat[K, V]{}, false
	}
	s := seat[K, V]{flight: f}
	f.waiters++
	if f.outcome == pending && f.patience > 0 && time.Since(f.lastStart) >= f.patience {
		s.own, f.patience = f.attach(r), min(2*f.patience, maxPatience)
		r.beside = true
	}
	return s, true
}

// leave gives up the seat of a caller with the given context. The time that the
// flight's starter was ready to wait becomes the flight's patience. A reload has no
// starter, so there it is the first to leave.
func (s seat[K, V]) leave(ctx context.Context) {
	f := s.flight
	deadline, bounded := ctx.Deadline()
	f.changeInterest(func() {
		f.waiters--
		if f.outcome == pending && f.patience == 0 && (s.own != nil || f.detached) {
			if !bounded {
				deadline = time.Now()
			}
			f.patience = min(max(deadline.Sub(f.lastStart), minPatience), maxPatience)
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
		f.outcome = abandoned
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

// settle reports whether a is the attempt that decides its flight, which the
// caller must then land.
func (a *attempt[K, V]) settle(o outcome) bool {
	f := a.flight
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.outcome != pending || a.err != nil {
		return false
	}
	f.outcome = o
	return true
}

// fail is settle for an error. While other attempts go on, a only drops out: a
// source that refuses a second request may yet answer the first.
func (a *attempt[K, V]) fail(err error) bool {
	f := a.flight
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.outcome != pending {
		return false
	}
	if len(f.attempts) > 1 {
		a.err = err
		f.attempts = slices.DeleteFunc(slices.Clone(f.attempts), func(b *attempt[K, V]) bool { return b == a })
		return false
	}
	f.outcome, f.err = failed, err
	return true
}

// droppedOut returns the error of an attempt that the flight went on without.
func (a *attempt[K, V]) droppedOut() error {
	a.flight.mu.Lock()
	defer a.flight.mu.Unlock()
	return a.err
}

// land wakes the waiters of a flight that by has settled, or nil if it was
// abandoned.
func (f *flight[K, V]) land(by *attempt[K, V]) {
	f.group.unlist(f)
	close(f.done)
	for _, a := range f.running() {
		a.run.settled(a == by)
	}
}
