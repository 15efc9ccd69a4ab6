package load

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/offheap/offheap/cache/internal/engine"
	"github.com/offheap/offheap/internal/atomics"
)

// A flight is one call of a loader.
type flight[K comparable, V any] struct {
	key K
	// outdated is set when the key is written or nobody waits any more. The
	// value is then not stored, and no new caller joins.
	outdated atomics.Bool
	waiters  atomics.Int64 // stays at zero once it gets there
	lease    atomics.Uint64
	cancel   context.CancelFunc

	done chan struct{} // closed once the rest is set
	// loaded is false if the key turned up in the cache and no loader ran.
	loaded   bool
	value    V
	err      error
	panicked any // the loader's, for the caller that started it
}

// A Func is the user's loader.
type Func[K comparable, V any] func(context.Context, K) (V, time.Duration, error)

type loader[K comparable, V any] struct {
	store Store[K, V]
	key   K
	hash  uint64
	load  Func[K, V]
}

func (l loader[K, V]) peek() (V, bool) {
	value, seen, _ := l.store.Look(l.key)
	return value, seen != engine.Stamp{}
}

// Load returns the value of a key that has just missed. The result may be
// shared with other callers.
func (g *Group[K, V]) Load(ctx context.Context, s Store[K, V], key K, load Func[K, V]) (V, error) {
	var zero V
	if g == nil {
		return zero, engine.ErrClosed
	}
	l := loader[K, V]{s, key, s.Hash(key), load}
	for {
		if g.isClosed() {
			return zero, engine.ErrClosed
		}
		if err := ctx.Err(); err != nil {
			return zero, err
		}
		f, started := g.start(ctx, l)
		if err := f.wait(ctx, g); err != nil {
			return zero, err
		}
		if started && f.panicked != nil {
			panic(f.panicked)
		}
		if f.loaded {
			return f.value, f.err
		}
		if value, ok := l.peek(); ok {
			return value, nil
		}
	}
}

// start joins a flight or starts one. The loader gets a goroutine only if its
// caller can be cancelled, and must then be free to leave.
func (g *Group[K, V]) start(ctx context.Context, l loader[K, V]) (f *flight[K, V], started bool) {
	inline, parent := ctx.Done() == nil || g.env.Mode.IsOwned(), ctx
	if !inline {
		parent = context.WithoutCancel(ctx)
	}
	loadCtx, cancel := context.WithCancel(parent)
	mine := &flight[K, V]{key: l.key, cancel: cancel, done: make(chan struct{})}
	mine.waiters.Store(1)
	switch f = g.board(l.hash, mine); {
	case f != mine:
		cancel()
	case inline:
		g.fly(loadCtx, f, l, true)
	default:
		go g.fly(loadCtx, f, l, false)
	}
	return f, f == mine
}

func (f *flight[K, V]) wait(ctx context.Context, g *Group[K, V]) error {
	var err error
	select {
	case <-f.done:
	case <-ctx.Done():
		err = ctx.Err()
	case <-g.done:
		err = engine.ErrClosed
	}
	select {
	case <-f.done:
		if f.err == nil || err == nil && !g.isClosed() {
			return nil
		}
	default:
	}
	if f.waiters.Add(-1) == 0 {
		f.outdated.Store(true)
		f.cancel()
	}
	if g.isClosed() {
		return engine.ErrClosed
	}
	return err
}

var errLoaderDied = errors.New("cache: the loader panicked or exited")

// fly runs the loader and stores its value. A panic on the caller's own stack is
// left to unwind it.
func (g *Group[K, V]) fly(ctx context.Context, f *flight[K, V], l loader[K, V], inline bool) {
	f.loaded, f.err = true, errLoaderDied
	defer func() {
		if !inline {
			if f.panicked = recover(); f.panicked != nil {
				f.err = fmt.Errorf("%w: %v", errLoaderDied, f.panicked)
			}
		}
		g.land(l.hash, f)
		close(f.done)
		f.cancel()
	}()
	when, leased := engine.Terms{If: engine.Unchanged, Outdated: &f.outdated}, true
	if g.leases != nil {
		var release func()
		if when.Lease, release, leased = g.leases.Acquire(l.key, l.hash); leased {
			defer release()
			f.lease.Store(when.Lease)
		} else {
			f.outdated.Store(true)
		}
	}
	// A write from now on outdates the flight. This finds one that came since
	// the caller's miss.
	if _, ok := l.peek(); ok || g.isClosed() {
		f.loaded, f.err = false, nil
		return
	}
	g.env.Counters.Add(engine.Loads, 1)
	value, ttl, err := l.load(ctx, l.key)
	if f.err = err; err != nil {
		g.env.Counters.Add(engine.LoadErrors, 1)
		return
	}
	if f.value = value; ttl > 0 {
		// The callers get the value whether or not there is room for it.
		l.store.Put(l.key, value, g.env.Clock.After(ttl), &when)
	}
}
