package load

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/offheap/offheap/cache/internal/engine"
	"github.com/offheap/offheap/internal/atomics"
)

// A Func is the user's loader of one key.
type Func[K comparable, V any] func(context.Context, K) (V, time.Duration, error)

// A BatchFunc is the user's loader of many keys.
type BatchFunc[K comparable, V any] func(ctx context.Context, missing []K, found func(K, V, time.Duration)) error

// A purpose is why a loader runs.
type purpose uint8

const (
	fill      purpose = iota // a key has missed
	fillAlone                // again, after a batch left it out, so it joins no other
	fillBatch                // keys have missed
	reload                   // a value is about to expire
	refresh                  // the user asked
)

// A run is one call of a loader.
type run[K comparable, V any] struct {
	group   *Group[K, V]
	store   Store[K, V]
	purpose purpose
	one     Func[K, V]
	many    BatchFunc[K, V] // instead of one, for fillBatch

	// These are fixed before the loader is called.
	began    time.Time
	attempts []*attempt[K, V]
	byKey    map[K]*attempt[K, V] // for a batch
	beside   bool                 // one of them is not its flight's first

	// ctx is the loader's. Its end also wakes the run's starter.
	ctx    context.Context
	scope  scope
	cancel context.CancelFunc
	// open counts the flights that have yet to land, and one more until it starts.
	open     atomic.Int64
	loading  atomic.Bool // its loader is running, or has failed
	orphaned atomic.Bool // its starter has gone

	mu       sync.Mutex
	finished bool
	err      error
	panicked any // for its starter

	owner sync.Mutex // makes the goroutines of a single owner's batch take turns

	// Most runs have one key, and with these they are one allocation.
	firstFlight   flight[K, V]
	firstAttempt  attempt[K, V]
	firstAttempts [1]*attempt[K, V]
}

func (r *run[K, V]) add(a *attempt[K, V]) {
	if r.attempts == nil {
		r.attempts = r.firstAttempts[:0]
	}
	r.attempts = append(r.attempts, a)
}

// prepare readies r for a caller that is about to board its flights.
func (r *run[K, V]) prepare(ctx context.Context) {
	r.began, r.scope.values, r.scope.Context, r.scope.run = time.Now(), ctx, context.Background(), r
	if r.group.env.Mode.IsOwned() {
		r.scope.Context = ctx
	}
	r.ctx, r.cancel = context.WithCancel(&r.scope)
	r.count(1)
}

// attemptAt returns the run's attempt at a key, or nil. Its loader has been called.
func (r *run[K, V]) attemptAt(key K) *attempt[K, V] {
	if r.purpose != fillBatch && r.attempts[0].flight.key == key {
		return r.attempts[0]
	}
	return r.byKey[key]
}

func (r *run[K, V]) count(flights int64) { r.open.Add(flights) }

// settled notes that one of the run's flights has landed. After the last, the
// loader is cancelled, unless it brought that about and its starter is waiting to
// hear how it ends.
func (r *run[K, V]) settled(byItself bool) {
	if r.open.Add(-1) == 0 && (!byItself || r.orphaned.Load()) {
		r.cancel()
	}
}

func (r *run[K, V]) orphan() {
	r.orphaned.Store(true)
	if r.open.Load() == 0 {
		r.cancel()
	}
}

// start runs the loader, if the run has attempts. It gets a goroutine only if its
// caller may have to leave before it returns.
func (r *run[K, V]) start(ctx context.Context) {
	g := r.group
	switch r.settled(false); {
	case len(r.attempts) == 0:
	case g.env.Mode.IsOwned(), ctx.Done() == nil && g.options.Timeout == 0 && r.purpose != reload && !r.beside:
		r.execute(true)
	default:
		launch(r)
	}
}

var errLoaderDied = errors.New("cache: the loader panicked or exited")

// execute runs the loader and ends the attempts. A panic on the caller's own stack
// is left to unwind it.
func (r *run[K, V]) execute(inline bool) {
	g := r.group
	err := errLoaderDied
	defer func() {
		var panicked any
		if !inline {
			panicked = recover()
			if panicked != nil {
				err = fmt.Errorf("%w: %v", errLoaderDied, panicked)
			}
		}
		r.finish(err, panicked)
	}()
	ctx := r.ctx
	if g.leases != nil && !inline && !atomics.Explored {
		// Other processes should not wait for a loader that has been cancelled and pays no heed.
		defer context.AfterFunc(ctx, r.releaseIdle)()
	}
	if g.options.Timeout > 0 {
		bounded, cancel := context.WithTimeout(ctx, g.options.Timeout)
		defer cancel()
		ctx = bounded
		if !inline {
			defer context.AfterFunc(bounded, func() { r.timeOut(bounded) })()
		}
	}
	err = r.serve(ctx)
}

// serve loads the keys that no other process is loading, and then waits for the rest. It calls
// the loader again for any whose load there brings nothing.
func (r *run[K, V]) serve(ctx context.Context) error {
	if r.purpose == fillBatch {
		r.byKey = make(map[K]*attempt[K, V], len(r.attempts))
		for _, a := range r.attempts {
			r.byKey[a.flight.key] = a
		}
	}
	var awaited []*attempt[K, V]
	for round, next := int32(1), r.attempts; ; round++ {
		wanted, more, err := r.claim(make([]*attempt[K, V], 0, 1), next)
		awaited = append(awaited, more...)
		if len(wanted) > 0 {
			err = r.load(ctx, wanted, round)
		}
		if err != nil || len(awaited) == 0 {
			return err
		}
		endAll(wanted, nil)
		next, awaited, err = r.awaitOthers(ctx, awaited)
		if err != nil {
			return err
		}
	}
}

// load calls the loader.
func (r *run[K, V]) load(ctx context.Context, wanted []*attempt[K, V], round int32) error {
	r.loading.Store(true)
	r.group.env.Counters.Add(engine.Loads, 1)
	var err error
	if r.purpose == fillBatch {
		err = r.loadMany(ctx, wanted, round)
	} else if value, ttl, loadErr := r.one(ctx, wanted[0].flight.key); loadErr == nil {
		wanted[0].deliver(r.store.Keep(value), ttl)
	} else {
		err = loadErr
	}
	r.loading.Store(err != nil)
	return err
}

// timeOut frees the callers of a loader that has outlasted its time, whether or
// not it heeds its context.
func (r *run[K, V]) timeOut(ctx context.Context) {
	defer func() { _ = recover() }() // a clock that panics has nobody to tell here
	if ctx.Err() == context.DeadlineExceeded {
		r.hastenIfLate(ctx)
		r.finish(r.whyEnded(ctx), nil)
	}
}

// whyEnded returns the error of a run whose context has ended.
func (r *run[K, V]) whyEnded(ctx context.Context) error {
	if ctx.Err() == context.DeadlineExceeded {
		return fmt.Errorf("cache: the loader took over %v: %w", r.group.options.Timeout, ctx.Err())
	}
	return ctx.Err()
}

// needs reports whether a flight's key has still to be loaded. A write from now
// on outdates the flight; this finds one that came since the caller's own look.
func (r *run[K, V]) needs(f *flight[K, V]) bool {
	g := r.group
	if g.isClosed() || r.purpose == refresh {
		return !g.isClosed()
	}
	_, seen, due := r.store.Look(f.key)
	if r.purpose != reload || !seen.Live {
		return r.purpose != reload && !seen.Live //guard:second-look
	}
	left := g.env.Clock.Left(due)
	return left < g.options.RefreshAhead && !f.isOutdated() && !g.delayed(f.wholeHash, left) //guard:still-due
}

func (r *run[K, V]) loadMany(ctx context.Context, wanted []*attempt[K, V], round int32) error {
	missing := make([]K, len(wanted))
	for i, a := range wanted {
		missing[i] = a.flight.key
		a.round.Store(round)
	}
	owned := r.group.env.Mode.IsOwned()
	return r.many(ctx, missing, func(key K, value V, ttl time.Duration) {
		if owned {
			r.owner.Lock()
			defer r.owner.Unlock()
		}
		if a := r.byKey[key]; a != nil && a.round.Load() == round {
			a.deliver(r.store.Keep(value), ttl)
		}
	})
}

// deliver stores a value and hands it to the flight's callers, who get it whether
// or not there is room. It does nothing if the attempt or the flight is over.
func (a *attempt[K, V]) deliver(value V, ttl time.Duration) {
	r, f, g := a.run, a.flight, a.run.group
	if !a.settle(loaded, &value) {
		if f.isAbandoned() && !f.isOutdated() {
			g.env.Counters.Add(engine.LoadsDropped, 1)
		}
		return
	}
	defer f.land(a) // even if the clock or OnRemove panics
	defer a.release()
	if f.isOutdated() {
		return
	}
	// Whatever value the key has by now is older: it came from a snapshot, or is the one to replace.
	when := &a.when
	*when = engine.Precondition{Outdated: &f.outdated, Lease: engine.Lease(a.lease.Load())}
	replaces := r.purpose == refresh || r.purpose == reload || f.purpose == reload
	if replaces {
		when.Serial = f.serial //guard:refresh-order
	}
	var stored bool
	if ttl > 0 {
		g.delayIfShort(f.wholeHash, ttl)
		stored, f.err = r.store.Put(f.key, value, g.env.Clock.After(ttl), when)
	} else if replaces {
		f.err = r.store.Remove(f.key, when) // the old value is known to be stale
	}
	if stored && g.leases != nil {
		a.held.Store(false)
	} else if !stored && (ttl <= 0 || f.err != nil) {
		g.env.Counters.Add(engine.LoadsDropped, 1)
	}
}

// finish ends the attempts that have delivered nothing. Only its first call counts.
func (r *run[K, V]) finish(err error, panicked any) {
	g := r.group
	if g.env.Mode.IsOwned() {
		r.owner.Lock()
		defer r.owner.Unlock()
	}
	r.mu.Lock()
	late := r.finished
	if !late {
		r.finished, r.panicked = true, panicked
		// A loader that was cancelled because others had done its work has nothing to report.
		if r.ctx.Err() == nil || r.open.Load() != 0 {
			r.err = err
		}
	}
	r.mu.Unlock()
	if late { // but the loader's goroutine may have taken leases since
		r.releaseIdle()
		return
	}
	defer func() { // even if the clock panics
		if r.purpose == reload {
			g.reloads.Add(-1)
		}
		endAll(r.attempts, err)
		r.cancel()
	}()
	if err != nil && r.loading.Load() {
		g.env.Counters.Add(engine.LoadErrors, 1)
		if f := r.attempts[0].flight; r.purpose == reload && !f.isOutdated() {
			g.delayAfterFailure(f.wholeHash)
		}
	}
}

// endAll ends those of the attempts that have delivered nothing.
func endAll[K comparable, V any](attempts []*attempt[K, V], err error) {
	for _, a := range attempts {
		ended := a.end(err)
		a.releaseIdle()
		if ended {
			a.flight.land(a)
		}
	}
}

// result returns how the loader ended, or nil if it has not. If it panicked, so
// does result.
func (r *run[K, V]) result() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.panicked != nil {
		panic(r.panicked)
	}
	return r.err
}
