// Package load shares the loads of one Cache or Table among its callers, and
// keeps a loaded value from overwriting a newer write.
//
//   - A flight is one key's load, which callers wait for and writers outdate.
//   - A run is one call of a loader, for one key or for a batch.
//   - An attempt is a run's part in a flight. A flight that seems to have stalled
//     gets more than one.
//   - A seat is a caller's place on a flight.
//
// No mutex here is held with another, or across an operation of package atomics,
// so the schedule explorer never stops a thread that holds one. The exception is a
// single owner's batch.
package load

import (
	"iter"
	"slices"
	_ "sync/atomic" // lets the seam's operations inline
	"time"

	"github.com/offheap/offheap/cache/internal/engine"
	"github.com/offheap/offheap/cache/internal/expiry"
	"github.com/offheap/offheap/internal/atomics"
)

// Options are the user's settings. Zero turns each off.
type Options struct {
	Timeout      time.Duration
	RefreshAhead time.Duration
}

// Leases keep a load out when another process writes its key.
type Leases[K comparable] interface {
	// Acquire is called before an attempt to load a key looks at the cache again.
	// The lease goes in the terms of the attempt's write, and release is called
	// when the attempt has ended. If ok is false, the value will not be stored.
	Acquire(key K, hash uint64) (lease uint64, release func(), ok bool)
	// Stands reports whether no write has revoked the lease. It may be called after
	// the lease's release.
	Stands(lease uint64) bool
	// Withdrawn returns the lease that stands in place of one that was taken away
	// with no write of its key.
	Withdrawn(lease uint64) uint64
}

// A Store is the cache that a Group fills.
type Store[K comparable, V any] interface {
	Hash(key K) uint64
	// WholeHash differs between keys even where Hash gives many one value.
	WholeHash(key K) uint64
	// Look returns a copy of the live value, or the zero Stamp, and counts no hit.
	Look(key K) (V, engine.Stamp, expiry.Deadline)
	Put(key K, value V, due expiry.Deadline, when *engine.Terms) (stored bool, err error)
	Remove(key K, when *engine.Terms) error
}

// A Group is the loads under way. They live on the Go heap, in short lists that
// are replaced whole, so that a writer can look through one without a lock. A
// cache that never loads has no lists. A nil Group is closed.
type Group[K comparable, V any] struct {
	lists   atomics.Pointer[[numLists]atomics.Pointer[[]*flight[K, V]]]
	env     engine.Env
	options Options
	leases  Leases[K] // nil unless other processes write too
	closed  atomics.Bool
	done    chan struct{} // closed by Close
	holds   holds
}

const numLists = 1024

// NewGroup returns a group that uses env's clock, counters and mode. leases may
// be nil.
func NewGroup[K comparable, V any](env *engine.Env, o Options, leases Leases[K]) *Group[K, V] {
	return &Group[K, V]{env: *env, options: o, leases: leases, done: make(chan struct{})}
}

// Outdate marks the loads of a key that has just been written or deleted. The
// caller holds the bucket's flag, under which a load checks the mark.
func (g *Group[K, V]) Outdate(key K, hash uint64) {
	if g.lists.Load() != nil {
		g.outdate(key, hash)
	}
}

// outdate stays out of line so that Outdate is small enough to inline.
//
//go:noinline
func (g *Group[K, V]) outdate(key K, hash uint64) {
	for _, f := range items(g.lists.Load()[hash%numLists].Load()) {
		if f.key == key {
			f.outdated.Store(true)
		}
	}
}

// Keys yields the keys that are being loaded, some perhaps twice. To keep their
// loads out, delete them: a mark set without the bucket's flag could come just
// after a load had checked it.
func (g *Group[K, V]) Keys() iter.Seq[K] {
	return func(yield func(K) bool) {
		for f := range g.flights {
			if !yield(f.key) {
				return
			}
		}
	}
}

// OutdateAll marks every load. Reset calls it before it publishes the new engine,
// so a load that misses the mark writes to the old one.
func (g *Group[K, V]) OutdateAll() {
	for f := range g.flights {
		f.outdated.Store(true)
	}
}

// Close cancels the loads and fails their callers, and all later ones, with
// ErrClosed.
func (g *Group[K, V]) Close() {
	if g == nil || !g.closed.CompareAndSwap(false, true) {
		return
	}
	close(g.done)
	for f := range g.flights {
		for _, a := range f.running() {
			a.run.cancel()
		}
	}
}

// Waiters returns how many callers are waiting for loads.
func (g *Group[K, V]) Waiters() (n int64) {
	for f := range g.flights {
		f.mu.Lock()
		n += int64(f.waiters)
		f.mu.Unlock()
	}
	return n
}

func (g *Group[K, V]) isClosed() bool { return g == nil || g.closed.Load() }

func (g *Group[K, V]) flights(yield func(*flight[K, V]) bool) {
	if g == nil || g.lists.Load() == nil {
		return
	}
	lists := g.lists.Load()
	for i := range lists {
		for _, f := range items(lists[i].Load()) {
			if !yield(f) {
				return
			}
		}
	}
}

func items[T any](list *[]T) []T {
	if list == nil {
		return nil
	}
	return *list
}

// listOf returns the list for a hash, and makes the lists if there are none.
func listOf[T any](lists *atomics.Pointer[[numLists]atomics.Pointer[[]T]], hash uint64) *atomics.Pointer[[]T] {
	if lists.Load() == nil {
		lists.CompareAndSwap(nil, new([numLists]atomics.Pointer[[]T]))
	}
	return &lists.Load()[hash%numLists]
}

// board seats a caller on the newest flight of key that it may join, or else on a
// new one. A single owner joins nothing: it could only be waiting for itself.
func (g *Group[K, V]) board(r *run[K, V], key K, hash uint64) seat[K, V] {
	for list := listOf(&g.lists, hash); ; {
		old := list.Load()
		if r.purpose != refresh && !g.env.Mode.IsOwned() {
			for _, f := range slices.Backward(items(old)) {
				if f.key != key || f.outdated.Load() || !g.stands(f) {
					continue
				}
				if r.purpose == reload {
					return seat[K, V]{}
				}
				if s, ok := f.join(r); ok {
					return s
				}
			}
		}
		s := newFlight(r, key, hash)
		if longer := append(slices.Clip(items(old)), s.flight); list.CompareAndSwap(old, &longer) {
			for _, f := range items(old) {
				if f.key == key && f.outdated.Load() {
					f.dismiss() // or each write could leave another stalled reload behind
				}
			}
			return s
		}
		r.count(-1) // nobody saw that flight
	}
}

// stands reports whether no other process has outdated f.
func (g *Group[K, V]) stands(f *flight[K, V]) bool {
	return g.leases == nil || !slices.ContainsFunc(f.running(), func(a *attempt[K, V]) bool {
		lease := a.lease.Load()
		return lease != 0 && !g.leases.Stands(lease)
	})
}

// overtake outdates the flights of f's key that began before it. One that has
// already checked its mark holds the bucket's flag, and so writes before f does.
func (g *Group[K, V]) overtake(f *flight[K, V]) {
	for _, earlier := range items(listOf(&g.lists, f.hash).Load()) {
		if earlier == f {
			return
		}
		if earlier.key == f.key {
			earlier.overtaker.Store(f)
			earlier.outdated.Store(true)
		}
	}
}

func (g *Group[K, V]) unlist(f *flight[K, V]) {
	for list := listOf(&g.lists, f.hash); ; {
		old := list.Load()
		shorter := slices.DeleteFunc(slices.Clone(items(old)), func(other *flight[K, V]) bool { return other == f })
		if list.CompareAndSwap(old, &shorter) {
			return
		}
	}
}
