package index

import (
	"fmt"

	"github.com/offheap/offheap/arena"
	"github.com/offheap/offheap/atomicpool"
	"github.com/offheap/offheap/internal/atomics"
	"github.com/offheap/offheap/platform"
)

// A key is all that an index knows of an entry. No two share a location.
type key struct {
	hash  uint64
	order uint32
	at    Location
}

// A set is an index with the few lines that a caller adds to it.
type set struct {
	Index
	arena *arena.Arena
}

func newSet(system platform.System, buckets, cells int, mode atomics.Mode) *set {
	a, err := arena.New(int(BucketsBytes(buckets)+CellsBytes(cells)), arena.Options{System: system})
	if err != nil {
		panic(err)
	}
	s := &set{arena: a}
	if err := s.Init(a, a, buckets, cells, mode); err != nil {
		panic(err)
	}
	return s
}

func (s *set) locate(k key) (Ref, Slot) { return s.Locate(s.Bucket(k.hash), k.hash, k.order, k.at) }

func (s *set) has(k key) bool {
	r, _ := s.locate(k)
	return r.Valid()
}

// add reports whether there was room for a key that is absent.
func (s *set) add(k key) bool {
	b := s.Bucket(k.hash)
	b.Lock(s.mode)
	defer b.Unlock(s.mode)
	r := s.Vacancy(b, k.order)
	if r.Valid() {
		r.Store(s.mode, NewSlot(k.hash, k.at))
	}
	return r.Valid()
}

// empty takes a key out without the flag, and leaves any cell as a tombstone.
func (s *set) empty(k key) bool {
	r, slot := s.locate(k)
	return r.Valid() && r.Replace(s.mode, slot, 0)
}

func (s *set) prune(k key) {
	b := s.Bucket(k.hash)
	b.Lock(s.mode)
	s.Prune(b, k.order)
	b.Unlock(s.mode)
}

func (s *set) remove(k key) bool {
	defer s.prune(k)
	return s.empty(k)
}

// count returns how often All yields each location.
func (s *set) count() map[Location]int {
	seen := map[Location]int{}
	for _, r := range s.All(func(Location) {}) {
		if slot := r.Load(); slot != 0 {
			seen[slot.Location()]++
		}
	}
	return seen
}

// audit checks the lists of an index at rest, and returns how many cells they
// hold. Each level must be the sorted cells of the one below that reach it, and
// each cell must be either free or in one list.
func (s *set) audit() (cells int, err error) {
	listed := map[link]bool{}
	for i := range s.buckets {
		control := s.buckets[i].load()
		if control&flag != 0 {
			return 0, fmt.Errorf("bucket %d is still flagged", i)
		}
		var before path
		var order uint32
		for l := control.root(); l != 0; l = s.cell(l).link(0) {
			if listed[l] {
				return 0, fmt.Errorf("cell %d is listed twice", l)
			}
			listed[l] = true
			c, h := s.cell(l), levels
			if l != control.root() {
				if c.order.Load() < order {
					return 0, fmt.Errorf("order %d follows %d", c.order.Load(), order)
				}
				order, h = c.order.Load(), height(c.order.Load())
			}
			for level := range h {
				if b := before[level]; b != nil && b.link(level) != l {
					return 0, fmt.Errorf("level %d passes over cell %d", level, l)
				}
				before[level] = c
			}
		}
		for level, c := range before {
			if c != nil && c.link(level) != 0 {
				return 0, fmt.Errorf("level %d of bucket %d goes past the end", level, i)
			}
		}
	}
	for i := range atomicpool.Index(s.cells.Cap()) {
		if inUse := s.cells.At(i).State().InUse(); inUse != listed[link(i+1)] {
			return 0, fmt.Errorf("cell %d: in use is %v, and listed is not", i+1, inUse)
		}
	}
	return len(listed), nil
}
