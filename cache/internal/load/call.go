package load

import (
	"cmp"
	"context"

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
		case f.outcome == loaded:
			return f.value, nil
		case f.outcome == failed && !f.batch:
			return zero, g.unlessClosed(f.err)
		case err != nil:
			return zero, err
		case f.outcome != needless:
			purpose = fillAlone
		}
		if value, seen, _ := s.Look(key); seen != (engine.Stamp{}) {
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
			if value, seen, _ := s.Look(keys[i]); seen != (engine.Stamp{}) {
				got(i, value)
			} else {
				again, places = append(again, keys[i]), append(places, i)
			}
		}
	})
	if err = cmp.Or(err, shared); err != nil || len(again) == 0 {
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
	for later := f.overtaker.Load(); later != nil; later = later.overtaker.Load() {
		if err := g.await(ctx, later.done); err != nil {
			return err
		}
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
	seats := make([]seat[K, V], len(keys))
	for i, key := range keys {
		if seats[i] = g.board(r, key, r.store.Hash(key)); seats[i].own != nil {
			r.attempts = append(r.attempts, seats[i].own)
		}
	}
	defer func() {
		for _, s := range seats {
			s.leave(ctx)
		}
		r.orphan()
	}()
	r.start(ctx)
	err := g.await(ctx, r.ctx.Done())
	err = cmp.Or(r.result(), err)
	for i, s := range seats {
		if s.own != nil {
			if own := s.own.droppedOut(); own != nil {
				err = cmp.Or(err, own)
				continue
			}
		}
		if gone := g.await(ctx, s.flight.done); gone != nil {
			err = cmp.Or(err, gone)
		} else {
			landed(i, s.flight)
		}
	}
	return g.unlessClosed(err)
}

// await returns nil if done is closed, and otherwise why the caller must go.
func (g *Group[K, V]) await(ctx context.Context, done <-chan struct{}) error {
	// The explorer's threads must not block.
	for pause := (atomics.Backoff{}); atomics.Explored && !isDone(done) && !isDone(ctx.Done()) && !isDone(g.done); {
		pause.Wait()
	}
	select {
	case <-done:
	case <-ctx.Done():
	case <-g.done:
	}
	if isDone(done) {
		return nil
	}
	return cmp.Or(ctx.Err(), engine.ErrClosed)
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
