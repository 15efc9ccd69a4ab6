package load

import (
	"cmp"
	"math/bits"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/offheap/offheap/internal/atomics"
)

// A registry finds the flights and uploads of a key, in the same time however many keys have
// any. Every write to the cache asks it, so a look takes no lock, and most need only a counter.
type registry[K comparable, V any] struct {
	rows atomics.Pointer[[numRows]row[K, V]] // by hash; nil until the first load
	gone *flight[K, V]                       // stands in the slot of one that has left
}

const numRows = 1024

// A row is for the keys whose hashes end alike.
type row[K comparable, V any] struct {
	count  atomics.Int64  // of their flights and uploads
	serial atomics.Uint64 // of the last of those that began
	// uploads are by the hash of the whole key, which PrefixHash does not crowd into one row.
	uploads atomics.Pointer[Upload]

	// slots has the flights, by linear probing. At least one is nil.
	slots atomic.Pointer[[]atomic.Pointer[flight[K, V]]]
	// mu is for those who add or remove a flight.
	mu            sync.Mutex
	flights, used int32 // slots that have one, and that are not nil
}

const fewestSlots = 4

func (r *registry[K, V]) makeRow(hash uint64) *row[K, V] {
	if r.rows.Load() == nil {
		r.rows.CompareAndSwap(nil, new([numRows]row[K, V]))
	}
	return &r.rows.Load()[hash%numRows]
}

// busy reports whether the row of a hash has anything under way.
func (r *registry[K, V]) busy(hash uint64) bool {
	rows := r.rows.Load()
	return rows != nil && rows[hash%numRows].count.Load() != 0
}

// appendOf appends a key's flights, oldest first. It does not keep the key.
func (r *registry[K, V]) appendOf(dst []*flight[K, V], key K, hash, wholeHash uint64) []*flight[K, V] {
	if !r.busy(hash) {
		return dst
	}
	atomics.Yield()
	dst = r.probe(dst, r.makeRow(hash), key, wholeHash)
	slices.SortFunc(dst, func(a, b *flight[K, V]) int { return cmp.Compare(a.began, b.began) })
	return dst
}

func (r *registry[K, V]) probe(dst []*flight[K, V], in *row[K, V], key K, wholeHash uint64) []*flight[K, V] {
	slots, start := items(in.slots.Load()), wholeHash/numRows
	for i := range uint64(len(slots)) {
		f := slots[(start+i)&uint64(len(slots)-1)].Load()
		if f == nil {
			break
		} else if f != r.gone && f.key == key {
			dst = append(dst, f)
		}
	}
	return dst
}

// add registers f, unless its key has a flight that is newer than those that the caller has seen.
func (r *registry[K, V]) add(f *flight[K, V], seen []*flight[K, V]) (added bool) {
	in := r.makeRow(f.hash)
	in.count.Add(1)
	f.began = in.serial.Add(1)
	if f.purpose == refresh {
		f.serial = f.began
	}
	atomics.Yield()
	var few [4]*flight[K, V]
	in.mu.Lock()
	added = !slices.ContainsFunc(r.probe(few[:0], in, f.key, f.wholeHash), func(other *flight[K, V]) bool { return !slices.Contains(seen, other) })
	if added {
		if int(in.used)*4/3+1 >= len(items(in.slots.Load())) {
			r.rehash(in)
		}
		slotFor(*in.slots.Load(), f, nil).Store(f)
		in.flights, in.used = in.flights+1, in.used+1
	}
	in.mu.Unlock()
	if !added {
		in.count.Add(-1)
	}
	return added
}

// slotFor returns the first slot of f's probe that has the wanted value.
func slotFor[K comparable, V any](slots []atomic.Pointer[flight[K, V]], f, wanted *flight[K, V]) *atomic.Pointer[flight[K, V]] {
	for i := f.wholeHash / numRows; ; i++ {
		if slot := &slots[i&uint64(len(slots)-1)]; slot.Load() == wanted {
			return slot
		}
	}
}

// rehash gives a row new slots. Those who are looking through the old ones miss only later flights.
func (r *registry[K, V]) rehash(in *row[K, V]) {
	old, slots := items(in.slots.Load()), make([]atomic.Pointer[flight[K, V]], fewestSlots<<bits.Len32(uint32(in.flights)))
	for i := range old {
		if f := old[i].Load(); f != nil && f != r.gone {
			slotFor(slots, f, nil).Store(f)
		}
	}
	in.slots.Store(&slots)
	in.used = in.flights
}

func (r *registry[K, V]) remove(f *flight[K, V]) {
	in := r.makeRow(f.hash)
	atomics.Yield()
	in.mu.Lock()
	slots := *in.slots.Load()
	slotFor(slots, f, f).Store(r.gone)
	in.flights--
	if in.flights == 0 && len(slots) > 4*fewestSlots {
		r.rehash(in)
	} else if in.flights == 0 {
		for i := range slots {
			slots[i].Store(nil)
		}
		in.used = 0
	}
	in.mu.Unlock()
	in.count.Add(-1)
}

// all returns the flights that are there throughout the call, and perhaps others.
func (r *registry[K, V]) all() (all []*flight[K, V]) {
	rows := r.rows.Load()
	for i := 0; rows != nil && i < numRows; i++ {
		slots := items(rows[i].slots.Load())
		for j := range slots {
			if f := slots[j].Load(); f != nil && f != r.gone {
				all = append(all, f)
			}
		}
	}
	if atomics.Explored { // whose runs must repeat
		slices.SortFunc(all, func(a, b *flight[K, V]) int {
			return cmp.Or(cmp.Compare(a.hash, b.hash), cmp.Compare(a.began, b.began))
		})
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
