package cache

import (
	"fmt"

	"github.com/offheap/offheap/atomicpool"
	"github.com/offheap/offheap/cache/internal/index"
)

// Comparisons returns how many comparisons a Get of the key makes.
func (t *Table[K, V]) Comparisons(key K) int {
	return t.comparisons(bytesOf(&key), t.hash(&key), func(r index.Ref) bool {
		return t.nodes.At(atomicpool.Index(r.Load().Location())).Value.key == key
	})
}

// Audit checks that each node of a table at rest has exactly one owner.
func (t *Table[K, V]) Audit() error {
	indexed := map[atomicpool.Index]bool{}
	for _, r := range t.index.All(func(index.Location) {}) {
		if slot := r.Load(); slot != 0 {
			i := atomicpool.Index(slot.Location())
			if indexed[i] || int(i) >= t.capacity {
				return fmt.Errorf("node %d is a spare or is in two slots", i)
			}
			indexed[i] = true
		}
	}
	for i := range atomicpool.Index(t.nodes.Cap()) {
		s := t.nodes.At(i).State()
		if markOf(s)&borrowed != 0 || int(i) < t.capacity && s.InUse() != indexed[i] {
			return fmt.Errorf("node %d has state %#x, and indexed is %v", i, s, indexed[i])
		}
	}
	if len(indexed) != t.Len() {
		return fmt.Errorf("%d entries are indexed, but Len is %d", len(indexed), t.Len())
	}
	return t.lanes.audit()
}
