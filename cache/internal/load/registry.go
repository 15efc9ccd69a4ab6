package load

import (
	"cmp"
	"slices"
	"sync"
	_ "sync/atomic" // lets the seam's operations inline

	"github.com/offheap/offheap/internal/atomics"
)

// A registry finds the flights and uploads of a key, in the same time however many keys have
// any. Every write to the cache asks it, so a look takes no lock, and most need only a counter.
type registry[K comparable, V any] struct {
	rows  atomics.Pointer[[numRows]row] // by hash; nil until the first load
	byKey sync.Map                      // from K to *flights[K, V]
}

const numRows = 1024

// A row is for the keys whose hashes end alike.
type row struct {
	count  atomics.Int64  // of their flights and uploads
	serial atomics.Uint64 // of the last Refresh or upload that began
	// uploads are by the hash of the whole key, which PrefixHash does not crowd into one row.
	uploads atomics.Pointer[Upload]
}

func (r *registry[K, V]) makeRow(hash uint64) *row {
	if r.rows.Load() == nil {
		r.rows.CompareAndSwap(nil, new([numRows]row))
	}
	return &r.rows.Load()[hash%numRows]
}

// busyRow returns the row of a hash, or nil if it has nothing under way.
func (r *registry[K, V]) busyRow(hash uint64) *row {
	if rows := r.rows.Load(); rows != nil && rows[hash%numRows].count.Load() != 0 {
		return &rows[hash%numRows]
	}
	return nil
}

// flights are those of one key, oldest first. They are replaced whole, and never changed.
type flights[K comparable, V any] = []*flight[K, V]

// of returns a key's flights, or nil. It does not keep the key.
func (r *registry[K, V]) of(key K, hash uint64) *flights[K, V] {
	if r.busyRow(hash) == nil {
		return nil
	}
	atomics.Yield()
	found, _ := r.byKey.Load(key)
	list, _ := found.(*flights[K, V])
	return list
}

// add puts f after the flights of its key, unless those are no longer old.
func (r *registry[K, V]) add(f *flight[K, V], old *flights[K, V]) (added bool) {
	if !f.findable() {
		return true
	}
	row := r.makeRow(f.hash)
	row.count.Add(1)
	if f.purpose == refresh {
		f.serial = row.serial.Add(1)
	}
	atomics.Yield()
	if longer := append(slices.Clip(items(old)), f); old != nil {
		added = r.byKey.CompareAndSwap(f.key, old, &longer)
	} else {
		_, taken := r.byKey.LoadOrStore(f.key, &longer)
		added = !taken
	}
	if !added {
		row.count.Add(-1)
	}
	return added
}

func (r *registry[K, V]) remove(f *flight[K, V]) {
	if !f.findable() {
		return
	}
	for removed := false; !removed; {
		if old := r.of(f.key, f.hash); len(*old) == 1 {
			removed = r.byKey.CompareAndDelete(f.key, old)
		} else {
			shorter := slices.DeleteFunc(slices.Clone(*old), func(other *flight[K, V]) bool { return other == f })
			removed = r.byKey.CompareAndSwap(f.key, old, &shorter)
		}
	}
	r.makeRow(f.hash).count.Add(-1)
}

// findable is false for a key that holds a NaN, which a map would keep for good.
func (f *flight[K, V]) findable() bool {
	key := f.key
	return key == f.key
}

// all returns the flights that are there throughout the call, and perhaps others.
func (r *registry[K, V]) all() (all flights[K, V]) {
	atomics.Yield()
	for _, list := range r.byKey.Range {
		all = append(all, *list.(*flights[K, V])...)
	}
	if atomics.Explored { // whose runs must repeat
		slices.SortStableFunc(all, func(a, b *flight[K, V]) int { return cmp.Compare(a.hash, b.hash) })
	}
	return all
}

// uploads yields those that are under way throughout the call, and perhaps others.
func (r *registry[K, V]) uploads(yield func(*Upload) bool) {
	rows := r.rows.Load()
	for i := 0; rows != nil && i < numRows; i++ {
		for u := rows[i].uploads.Load(); u != nil; u = u.next {
			if !yield(u) {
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
