package cache

import "iter"

// All yields the live entries in no particular order, without counting hits. See
// [Cache.All] for what it sees of concurrent writes.
func (t *Table[K, V]) All() iter.Seq2[K, V] {
	return func(yield func(K, V) bool) {
		for key := range t.current.Load().Keys() {
			if value, ok := t.Peek(*key); ok && !yield(*key, value) {
				return
			}
		}
	}
}

// Keys is like All, but copies no value.
func (t *Table[K, V]) Keys() iter.Seq[K] {
	return func(yield func(K) bool) {
		for key := range t.current.Load().Keys() {
			if t.Has(*key) && !yield(*key) {
				return
			}
		}
	}
}

// DeleteFunc deletes each key for which del returns true, one at a time, and returns
// how many of them a Get would have hit. Keys that are written meanwhile may stay,
// but loads that are under way are kept out. It copies no value, and takes time in
// proportion to MaxEntries.
//
// del runs with nothing held, so it may use the table. It is also asked about keys
// that have expired or are being loaded, and so may see one twice.
func (t *Table[K, V]) DeleteFunc(del func(key K) bool) int {
	n := 0
	consider := func(key K) {
		if del(key) && t.Delete(key) {
			n++
		}
	}
	for key := range t.loads.Keys() {
		consider(key)
	}
	for key := range t.current.Load().Keys() {
		consider(*key)
	}
	return n
}

// Clear deletes every entry, as DeleteFunc would, and keeps the memory. Reset is
// quicker, but does not call OnRemove.
func (t *Table[K, V]) Clear() { t.DeleteFunc(func(K) bool { return true }) }

// DeleteExpired reclaims every expired entry, and returns how many there were. It
// takes time in proportion to that number, and to the deadlines that have been
// changed or deleted since the last call.
func (t *Table[K, V]) DeleteExpired() int { return t.current.Load().DeleteExpired() }
