// Package load shares the loads of one Cache or Table among its callers, and
// keeps a loaded value from overwriting a newer write.
// ../README.md has its words.
//
// No mutex here is held with another, or across an operation of package atomics,
// so the schedule explorer never stops a thread that holds one. The exception is a
// single owner's batch.
package load

import (
	"cmp"
	"iter"
	"math"
	"slices"
	_ "sync/atomic" // lets the seam's operations inline
	"time"

	"github.com/offheap/offheap/cache/internal/engine"
	"github.com/offheap/offheap/cache/internal/expiry"
	"github.com/offheap/offheap/internal/atomics"
)

// Options are the user's settings. Zero turns each of the first two off.
type Options struct {
	Timeout      time.Duration
	RefreshAhead time.Duration
	MaxReloads   int
}

// A Store is the cache that a Group fills.
type Store[K comparable, V any] interface {
	Hash(key K) uint64
	// WholeHash differs between keys even where Hash gives many one value.
	WholeHash(key K) uint64
	// Keep returns a loader's value as one that waiters can read after the loader has returned.
	Keep(value V) V
	// Look returns a copy of the live value, or the zero Revision, and counts no hit.
	Look(key K) (V, engine.Revision, expiry.Deadline)
	Put(key K, value V, due expiry.Deadline, when *engine.Precondition) (stored bool, err error)
	Remove(key K, when *engine.Precondition) error
}

// A Group is the loads under way, which live on the Go heap. A nil Group is closed.
type Group[K comparable, V any] struct {
	flights registry[K, V]
	env     engine.Env
	options Options
	leases  Leases[K] // nil unless other processes write too
	closed  atomics.Bool
	done    chan struct{} // closed by Close; only batches wait for it, since a select locks it
	delays  delays
	reloads atomics.Int64 // how many loaders RefreshAhead is running
}

// NewGroup returns a group that uses env's clock, counters and mode. leases may
// be nil.
func NewGroup[K comparable, V any](env *engine.Env, o Options, leases Leases[K]) *Group[K, V] {
	o.MaxReloads = cmp.Or(o.MaxReloads, defaultMaxReloads)
	g := &Group[K, V]{env: *env, options: o, leases: leases, done: make(chan struct{})}
	g.flights.gone = new(flight[K, V])
	return g
}

// Busy is false if a key of the hash surely has no load or upload under way. It is wait-free,
// unlike Outdate.
func (g *Group[K, V]) Busy(hash uint64) bool { return g.flights.busy(hash) }

// Outdate marks the loads of a key that has just been written or deleted. The
// caller holds the bucket's latch, under which a load checks the mark.
func (g *Group[K, V]) Outdate(key K, hash, wholeHash uint64) {
	g.OutdateBefore(key, hash, wholeHash, math.MaxUint64)
}

// OutdateBefore is Outdate for those that began before a serial.
func (g *Group[K, V]) OutdateBefore(key K, hash, wholeHash, serial uint64) {
	if !g.Busy(hash) {
		return
	}
	var few [4]*flight[K, V]
	for _, f := range g.flights.appendOf(few[:0], key, hash, wholeHash) {
		if f.serial < serial { //guard:mark-loads
			f.outdate()
		}
	}
	if text, ok := any(key).(string); ok {
		g.outdateUploads(text, wholeHash, serial)
	}
}

// Keys yields the keys that are being loaded or uploaded, some perhaps twice. To keep
// them out, delete them: a mark set without the bucket's latch could come just
// after a load had checked it.
func (g *Group[K, V]) Keys() iter.Seq[K] {
	return func(yield func(K) bool) {
		if g == nil {
			return
		}
		for _, f := range g.flights.all() {
			if !yield(f.key) {
				return
			}
		}
		for u := range g.flights.uploads {
			if key, ok := u.keyNow(); ok && !yield(any(key).(K)) {
				return
			}
		}
	}
}

// OutdateAll marks every load and upload. Reset calls it before it publishes the new
// engine, so one that misses the mark writes to the old one.
func (g *Group[K, V]) OutdateAll() {
	for _, f := range g.flights.all() {
		f.outdate()
	}
	for u := range g.flights.uploads {
		u.outdateIf(func([]byte, uint64) bool { return true }) //guard:reset-uploads
	}
}

// Close cancels the loads and fails their callers, and all later ones, with
// ErrClosed.
func (g *Group[K, V]) Close() {
	if g == nil || !g.closed.CompareAndSwap(false, true) {
		return
	}
	close(g.done)
	for _, f := range g.flights.all() {
		for _, a := range f.running() {
			a.run.cancel()
		}
		f.fail(engine.ErrClosed)
	}
}

// Waiters returns how many callers are waiting for loads.
func (g *Group[K, V]) Waiters() (n int64) {
	for _, f := range g.flights.all() {
		f.mu.Lock()
		n += int64(f.waiters)
		f.mu.Unlock()
	}
	return n
}

func (g *Group[K, V]) isClosed() bool { return g == nil || g.closed.Load() }

// board puts a caller on the newest flight of key that it may join, or else on a
// new one. A single owner joins nothing: it could only be waiting for itself. A reload
// gets a place only if it has an attempt to make.
func (g *Group[K, V]) board(r *run[K, V], key K) waiter[K, V] {
	hash, wholeHash := r.store.Hash(key), r.store.WholeHash(key)
	for {
		var few [4]*flight[K, V]
		old := g.flights.appendOf(few[:0], key, hash, wholeHash)
		if r.purpose != refresh && !g.env.Mode.IsOwned() { //guard:join
			for _, f := range slices.Backward(old) {
				if f.isOutdated() || !g.stands(f) { //guard:join-outdated
					continue
				}
				if s, ok := f.join(r); ok {
					return s
				}
			}
		}
		s := newFlight(r, key, hash, wholeHash)
		if g.flights.add(s.flight, old) {
			for _, f := range old {
				if f.purpose == reload && f.isOutdated() {
					f.dismiss() // or each write could leave another stalled reload behind
				}
			}
			return s
		}
		r.count(-1) // nobody saw that flight
	}
}
