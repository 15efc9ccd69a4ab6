package load

import (
	"sync"
	"sync/atomic"

	"github.com/offheap/offheap/cache/internal/engine"
	"github.com/offheap/offheap/internal/atomics"
)

// An Upload is a write whose value is still arriving, and so may be stale when it is whole.
// It is ordered as a Refresh is, by when it began, but nobody waits for its value. Only a
// Cache has them, so their keys are strings.
//
// Uploads are reused, so that they soon allocate nothing. One stays in its row of the registry
// for good, and a writer that comes to it late checks under the mutex whose it is by then.
type Upload struct {
	row  *row
	next *Upload        // in the row
	hash atomics.Uint64 // of the key, with the low bit set; zero while it is free
	// Terms are those on which to store the value.
	Terms    engine.Terms
	outdated atomic.Bool

	mu     sync.Mutex
	key    []byte
	serial uint64   // zero while it has no key
	short  [48]byte // has the key, until one is longer
}

// BeginUpload does not keep the key. Unless it fails, the caller must call EndUpload.
func (g *Group[K, V]) BeginUpload(key string, hash, wholeHash uint64) (*Upload, error) {
	if g.isClosed() {
		return nil, engine.ErrClosed
	}
	row := g.flights.makeRow(hash)
	row.count.Add(1)
	u := row.takeUpload(hash)
	u.outdated.Store(false)
	u.Terms = engine.Terms{Outdated: &u.outdated, Serial: row.serial.Add(1)}
	u.mu.Lock()
	u.key, u.serial = append(u.key[:0], key...), u.Terms.Serial
	u.mu.Unlock()
	if g.leases != nil {
		if u.Terms.Lease = g.leases.Acquire(wholeHash); u.Terms.Lease == 0 {
			g.EndUpload(u)
			return nil, ErrNoLease
		}
	}
	return u, nil
}

// EndUpload ends an upload, however it went.
func (g *Group[K, V]) EndUpload(u *Upload) {
	if u.Terms.Lease != 0 {
		g.leases.Release(u.Terms.Lease)
	}
	u.mu.Lock()
	u.serial = 0
	u.mu.Unlock()
	u.hash.Store(0)
	u.row.count.Add(-1)
}

// keyNow returns a copy of the key, unless the upload is free.
func (u *Upload) keyNow() (string, bool) {
	u.mu.Lock()
	defer u.mu.Unlock()
	return string(u.key), u.serial != 0
}

// outdateIf marks the upload if it has a key, and match wants it.
func (u *Upload) outdateIf(match func(key []byte, serial uint64) bool) {
	atomics.Yield()
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.serial != 0 && match(u.key, u.serial) {
		u.outdated.Store(true)
	}
}

func (r *row) takeUpload(hash uint64) *Upload {
	for u := r.uploads.Load(); u != nil; u = u.next {
		if u.hash.Load() == 0 && u.hash.CompareAndSwap(0, hash|1) {
			return u
		}
	}
	u := &Upload{row: r}
	u.key = u.short[:0]
	u.hash.Store(hash | 1)
	for {
		if u.next = r.uploads.Load(); r.uploads.CompareAndSwap(u.next, u) {
			return u
		}
	}
}
