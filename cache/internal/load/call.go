package load

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/offheap/offheap/cache/internal/engine"
	"github.com/offheap/offheap/internal/atomics"
)

// Load returns the value of a key that has just missed. It keeps the key, and the
// result may be shared with other callers.
func (g *Group[K, V]) Load(ctx context.Context, s Store[K, V], key K, load Func[K, V]) (V, error) {
	var zero V
	for purpose := fill; ; {
		var f *flight[K, V]
		err := g.call(ctx, &run[K, V]{store: s, purpose: purpose, one: load}, []K{key}, func(_ int, landed *flight[K, V]) { f = landed })
		switch {
		case f == nil:
			return zero, err
		case f.outcome == loaded: //guard:has-value
			return f.value, nil
		case f.outcome == failed && f.purpose != fillBatch:
			return zero, g.unlessClosed(f.err)
		case err != nil:
			return zero, err
		case f.outcome != needless:
			purpose = fillAlone
		}
		if value, seen, _ := s.Look(key); seen.Live {
			return value, nil
		}
	}
}

// LoadBatch is Load for distinct keys. It calls got, in the caller's goroutine,
// with the index and value of each key that has one, even if there is an error.
func (g *Group[K, V]) LoadBatch(ctx context.Context, s Store[K, V], keys []K, load BatchFunc[K, V], got func(int, V)) error {
	var again []K
	var places []int
	var shared error
	err := g.call(ctx, &run[K, V]{store: s, purpose: fillBatch, many: load}, keys, func(i int, f *flight[K, V]) {
		switch f.outcome {
		case loaded:
			got(i, f.value)
		case failed:
			shared = cmp.Or(shared, f.err)
		case needless:
			if value, seen, _ := s.Look(keys[i]); seen.Live {
				got(i, value)
			} else {
				again, places = append(again, keys[i]), append(places, i)
			}
		}
	})
	err = cmp.Or(err, shared)
	if err != nil || len(again) == 0 {
		return g.unlessClosed(err)
	}
	return g.LoadBatch(ctx, s, again, load, func(i int, value V) { got(places[i], value) })
}

// Refresh loads the key whatever the cache holds, and returns once the value, or a
// newer one, is stored.
func (g *Group[K, V]) Refresh(ctx context.Context, s Store[K, V], key K, load Func[K, V]) error {
	var f *flight[K, V]
	err := g.call(ctx, &run[K, V]{store: s, purpose: refresh, one: load}, []K{key}, func(_ int, landed *flight[K, V]) { f = landed })
	if f == nil || f.outcome != loaded {
		return g.unlessClosed(cmp.Or(err, error(engine.ErrClosed))) // only Close skips the loader
	}
	return f.err
}

// call boards a flight for each key, runs r's loader for those that nobody else is
// loading, and only then waits for the rest, so that two batches cannot wait for
// each other. It calls landed for each flight that ends in time. The error is the
// caller's own: its loader's, its context's, or ErrClosed.
func (g *Group[K, V]) call(ctx context.Context, r *run[K, V], keys []K, landed func(int, *flight[K, V])) error {
	if g.isClosed() {
		return engine.ErrClosed
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	r.group = g
	r.prepare(ctx)
	waiters := slices.Grow(make([]waiter[K, V], 0, 1), len(keys))[:len(keys)]
	for i, key := range keys {
		waiters[i] = g.board(r, key)
		if waiters[i].own != nil {
			r.add(waiters[i].own)
		}
	}
	runs := []*run[K, V]{r}
	defer func() {
		for _, s := range waiters {
			s.leave(ctx, r.began)
		}
		for _, r := range runs {
			r.orphan()
		}
	}()
	if g.isClosed() { // and so Close may have missed these flights
		r.finish(engine.ErrClosed, nil)
		return engine.ErrClosed
	}
	if loader, ok := ctx.Value(scopeKey{}).(*scope); ok && ctx.Done() != nil {
		defer announce(loader, waiters)()
		if err := g.findCycle(loader, keys); err != nil {
			r.finish(err, nil)
			return err
		}
	}
	err := r.startAndWait(ctx) //guard:load-first
	for i := 0; i < len(waiters); {
		switch arrived, why := waiters[i].await(ctx); {
		case why == errOverdue:
			next := r.again(ctx, waiters[i:])
			runs = append(runs, next)
			err = cmp.Or(err, next.startAndWait(ctx))
			continue
		case arrived:
			landed(i, waiters[i].flight)
		default:
			err = cmp.Or(err, why)
		}
		i++
	}
	return g.unlessClosed(err)
}

// startAndWait returns how the loader ended, or why its caller must go before that.
func (r *run[K, V]) startAndWait(ctx context.Context) error {
	r.start(ctx)
	var closed <-chan struct{}
	if r.purpose == fillBatch { // whose loader can outlast all its flights, by which Close finds it
		closed = r.group.done
	}
	err := await(ctx, r.ctx.Done(), closed, nil)
	return cmp.Or(r.result(), err)
}

// again returns another run of r's loader, for the waiters whose flights have stalled. It may
// have no attempts, if other callers came first.
func (r *run[K, V]) again(ctx context.Context, waiters []waiter[K, V]) *run[K, V] {
	next := &run[K, V]{group: r.group, store: r.store, purpose: r.purpose, one: r.one, many: r.many}
	next.prepare(ctx)
	for i := range waiters {
		if waiters[i].losePatience(next, time.Duration(min(i, 1))*engine.OwnPatience/10) {
			next.add(waiters[i].own)
		}
	}
	return next
}

// errOverdue tells a waiter to stop waiting, and load the key itself.
var errOverdue = errors.New("the load has stalled")

// await reports whether the waiter's flight has its result, and if not, why the caller goes
// without it. The caller's own run has ended, unless its context has.
func (s *waiter[K, V]) await(ctx context.Context) (arrived bool, err error) {
	f := s.flight
	if s.own != nil {
		if dropped, err := s.own.droppedOut(); dropped {
			return false, err
		}
	}
	if s.served {
		return true, nil
	}
	var overdue <-chan time.Time
	if s.own == nil && f.isPending() && ctx.Err() == nil {
		timer := time.NewTimer(f.patienceLeft())
		defer timer.Stop()
		overdue = timer.C
	}
	err = await(ctx, f.landed(), nil, overdue)
	return err == nil, err
}

// await returns nil if done is closed, and otherwise why the caller must stop waiting.
func await(ctx context.Context, done, closed <-chan struct{}, overdue <-chan time.Time) error {
	if isDone(done) {
		return nil
	}
	// The explorer's threads must not block.
	for pause := (atomics.Backoff{}); atomics.Explored && !isDone(done) && !isDone(ctx.Done()) && !isDone(closed); {
		pause.Wait()
	}
	select {
	case <-done:
	case <-ctx.Done():
	case <-closed:
	case <-overdue:
	}
	switch {
	case isDone(done):
		return nil
	case ctx.Err() != nil:
		return ctx.Err()
	case isDone(closed):
		return engine.ErrClosed
	}
	return errOverdue
}

func isDone(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// unlessClosed replaces an error that Close may have caused.
func (g *Group[K, V]) unlessClosed(err error) error {
	if err != nil && g.isClosed() {
		return engine.ErrClosed
	}
	return err
}
