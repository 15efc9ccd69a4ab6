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
	next *Upload        // in the row
	hash atomics.Uint64 // of the whole key, with the low bit set; zero while it is free
	// When is the precondition of storing the value.
	When     engine.Precondition
	outdated atomic.Bool
	count    *atomics.Int64 // of the row that has it

	mu     sync.Mutex
	key    []byte
	serial uint64    // zero while it has no key
	short  [128]byte // has the key, unless that is longer
}

// BeginUpload does not keep the key. Unless it fails, the caller must call EndUpload.
func (g *Group[K, V]) BeginUpload(key string, hash uint64) (*Upload, error) {
	if g.isClosed() {
		return nil, engine.ErrClosed
	}
	row, whole := g.flights.makeRow(hash), g.env.Hasher.WholeOf(key, hash)
	row.count.Add(1)
	u := g.flights.makeRow(whole).takeUpload(whole)
	u.outdated.Store(false)
	u.count, u.When = &row.count, engine.Precondition{Outdated: &u.outdated, Serial: row.serial.Add(1)}
	u.mu.Lock()
	u.key, u.serial = append(u.short[:0], key...), u.When.Serial
	u.mu.Unlock()
	return u, nil
}

// EndUpload ends an upload, however it went.
func (g *Group[K, V]) EndUpload(u *Upload) {
	u.mu.Lock()
	u.key, u.serial = nil, 0
	u.mu.Unlock()
	u.count.Add(-1)
	u.hash.Store(0)
}

func (g *Group[K, V]) outdateUploads(key string, whole, before uint64) {
	for u := g.flights.makeRow(whole).uploads.Load(); u != nil; u = u.next {
		if u.hash.Load() == whole|1 { //guard:mark-uploads
			u.outdateIf(func(other []byte, serial uint64) bool { return serial < before && string(other) == key }) //guard:upload-order
		}
	}
}

// keyNow returns a copy of the key, unless the upload is free.
func (u *Upload) keyNow() (string, bool) {
	u.mu.Lock()
	defer u.mu.Unlock()
	return string(u.key), u.serial != 0 //guard:purge-uploads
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

func (r *row[K, V]) takeUpload(hash uint64) *Upload {
	for u := r.uploads.Load(); u != nil; u = u.next {
		if u.hash.Load() == 0 && u.hash.CompareAndSwap(0, hash|1) {
			return u
		}
	}
	u := new(Upload)
	u.hash.Store(hash | 1)
	for {
		u.next = r.uploads.Load()
		if r.uploads.CompareAndSwap(u.next, u) {
			return u
		}
	}
}
