package cache

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/offheap/offheap/internal/atomics"
)

// flights are the loads under way. They live on the Go heap, in short lists
// that are replaced whole, so that a writer can look through one without a
// lock. A cache that never loads has no lists.
type flights[K comparable, V any] struct {
	lists atomics.Pointer[[flightLists]atomics.Pointer[[]*flight[K, V]]]
}

const flightLists = 1024

// A flight is one call of a loader.
type flight[K comparable, V any] struct {
	key K
	// outdated is set when the key is written or nobody waits any more. The
	// value is then not stored, and no new caller joins.
	outdated atomics.Bool
	waiters  atomics.Int64 // stays at zero once it gets there
	cancel   context.CancelFunc

	done chan struct{} // closed once the rest is set
	// loaded is false if the key turned up in the cache and no loader ran.
	loaded   bool
	value    V
	err      error
	panicked any // the loader's, for the caller that started it
}

// A loader is the part of GetOrLoad that differs between Cache and Table.
type loader[K comparable, V any] struct {
	key  K
	hash uint64
	load func(context.Context, K) (V, time.Duration, error)
	peek func() (V, bool)
	put  func(V, deadline, terms) (bool, error)
}

// outdate marks the loads of a key that has just been written or deleted. The
// caller holds the bucket's flag, under which a load checks the mark.
func (fs *flights[K, V]) outdate(key K, hash uint64) {
	if lists := fs.lists.Load(); lists != nil {
		for _, f := range items(lists[hash%flightLists].Load()) {
			if f.key == key {
				f.outdated.Store(true)
			}
		}
	}
}

// each visits the loads under way. Clear deletes their keys, since a mark set
// without the bucket's flag could come just after a load had checked it.
func (fs *flights[K, V]) each(visit func(*flight[K, V])) {
	if lists := fs.lists.Load(); lists != nil {
		for i := range lists {
			for _, f := range items(lists[i].Load()) {
				visit(f)
			}
		}
	}
}

func (fs *flights[K, V]) cancelAll() { fs.each(func(f *flight[K, V]) { f.cancel() }) }

func items[T any](list *[]T) []T {
	if list == nil {
		return nil
	}
	return *list
}

func (fs *flights[K, V]) list(hash uint64) *atomics.Pointer[[]*flight[K, V]] {
	if fs.lists.Load() == nil {
		fs.lists.CompareAndSwap(nil, new([flightLists]atomics.Pointer[[]*flight[K, V]]))
	}
	return &fs.lists.Load()[hash%flightLists]
}

// board returns a flight of mine's key that can be joined, or else lists mine.
// A single owner joins nothing: it could only be waiting for itself.
func (fs *flights[K, V]) board(c *core, hash uint64, mine *flight[K, V]) *flight[K, V] {
	for list := fs.list(hash); ; {
		old := list.Load()
		for _, f := range items(old) {
			if f.key == mine.key && !c.mode.IsOwned() && f.join() {
				return f
			}
		}
		if longer := append(slices.Clip(items(old)), mine); list.CompareAndSwap(old, &longer) {
			return mine
		}
	}
}

func (f *flight[K, V]) join() bool {
	for {
		n := f.waiters.Load()
		if n == 0 || f.outdated.Load() {
			return false
		}
		if f.waiters.CompareAndSwap(n, n+1) {
			return true
		}
	}
}

func (fs *flights[K, V]) land(hash uint64, f *flight[K, V]) {
	for list := fs.list(hash); ; {
		old := list.Load()
		shorter := slices.DeleteFunc(slices.Clone(items(old)), func(g *flight[K, V]) bool { return g == f })
		if list.CompareAndSwap(old, &shorter) {
			return
		}
	}
}

// load returns the value of a key that has just missed. The result may be
// shared with other callers.
func (fs *flights[K, V]) load(ctx context.Context, c *core, l loader[K, V]) (V, error) {
	var zero V
	for {
		if c.closed() {
			return zero, ErrClosed
		}
		if err := ctx.Err(); err != nil {
			return zero, err
		}
		f, started := fs.start(ctx, c, l)
		if err := f.wait(ctx, c); err != nil {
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
func (fs *flights[K, V]) start(ctx context.Context, c *core, l loader[K, V]) (f *flight[K, V], started bool) {
	inline, parent := ctx.Done() == nil || c.mode.IsOwned(), ctx
	if !inline {
		parent = context.WithoutCancel(ctx)
	}
	loadCtx, cancel := context.WithCancel(parent)
	mine := &flight[K, V]{key: l.key, cancel: cancel, done: make(chan struct{})}
	mine.waiters.Store(1)
	switch f = fs.board(c, l.hash, mine); {
	case f != mine:
		cancel()
	case inline:
		fs.fly(loadCtx, c, f, l, true)
	default:
		go fs.fly(loadCtx, c, f, l, false)
	}
	return f, f == mine
}

func (f *flight[K, V]) wait(ctx context.Context, c *core) error {
	var err error
	select {
	case <-f.done:
	case <-ctx.Done():
		err = ctx.Err()
	case <-c.done:
		err = ErrClosed
	}
	select {
	case <-f.done:
		if f.err == nil || err == nil && !c.closed() {
			return nil
		}
	default:
	}
	if f.waiters.Add(-1) == 0 {
		f.outdated.Store(true)
		f.cancel()
	}
	if c.closed() {
		return ErrClosed
	}
	return err
}

var errLoaderDied = errors.New("cache: the loader panicked or exited")

// fly runs the loader and stores its value. A panic on the caller's own stack is
// left to unwind it.
func (fs *flights[K, V]) fly(ctx context.Context, c *core, f *flight[K, V], l loader[K, V], inline bool) {
	f.loaded, f.err = true, errLoaderDied
	defer func() {
		if !inline {
			if f.panicked = recover(); f.panicked != nil {
				f.err = fmt.Errorf("%w: %v", errLoaderDied, f.panicked)
			}
		}
		fs.land(l.hash, f)
		close(f.done)
		f.cancel()
	}()
	// A write from now on outdates the flight. This finds one that came since
	// the caller's miss.
	if _, ok := l.peek(); ok || c.closed() {
		f.loaded, f.err = false, nil
		return
	}
	c.counters.Add(countLoads, 1)
	value, ttl, err := l.load(ctx, l.key)
	if f.err = err; err != nil {
		return
	}
	if f.value = value; ttl > 0 {
		// The callers get the value whether or not there is room for it.
		l.put(value, c.clock.After(ttl), terms{If: ifUnchanged, Outdated: &f.outdated})
	}
}
