package skiplist

import (
	"fmt"
	"unsafe"

	"github.com/offheap/offheap/arena"
	"github.com/offheap/offheap/cache/internal/latch"
	"github.com/offheap/offheap/internal/atomics"
	"github.com/offheap/offheap/platform"
)

// A key is all that the lists know of an entry. Its id is its slot, and is not zero.
type key struct {
	bucket int
	order  uint32
	id     uint64
}

// A set is two lists, with the few lines that an engine adds to them.
type set struct {
	Lists
	arena   *arena.Arena
	latches [2]latch.Latch
	free    []Cell // the explorer runs one thread at a time
}

// newSet returns a set whose latches are about to wrap their versions.
func newSet(system platform.System, cells, levels int) *set {
	a, err := arena.New(int(Bytes(2, int64(cells), levels)), arena.Options{System: system})
	if err != nil {
		panic(err)
	}
	s := &set{arena: a}
	if err := s.Init(a, 2, cells, levels, atomics.Shared); err != nil {
		panic(err)
	}
	for c := cells; c > 0; c-- {
		s.free = append(s.free, Cell(c))
	}
	for i := range s.latches {
		*(*uint64)(unsafe.Pointer(&s.latches[i])) = (1<<48 - latch.Reach) << 16
	}
	return s
}

func (s *set) list(bucket int) List { return s.Of(bucket, &s.latches[bucket]) }

func (s *set) lock(bucket int) List {
	for wait := (atomics.Backoff{}); !s.latches[bucket].TryLock(atomics.Shared, 1); {
		wait.Wait()
	}
	return s.list(bucket)
}

// find returns the key's cell, or none, and the steps that it took.
func (s *set) find(k key) (Cell, int) {
	for l := s.list(k.bucket); ; {
		p := Probe{View: l.latch.View()}
		if !MayHold(p.View.State(), k.order) {
			return 0, 0
		}
		c := l.Next(&p, k.order)
		for c != 0 && !p.Lost && l.Slot(c).Load() != k.id {
			c = l.Next(&p, k.order)
		}
		if !p.Lost && (c == 0 || p.View.Keep()) {
			return c, p.Steps
		}
	}
}

func (s *set) has(k key) bool {
	c, _ := s.find(k)
	return c != 0
}

func (s *set) add(keys ...key) {
	for _, k := range keys {
		l := s.lock(k.bucket)
		l.Admit(k.order)
		c := l.Root()
		if c == 0 || l.Slot(c).Load() != 0 {
			c, s.free = s.free[len(s.free)-1], s.free[:len(s.free)-1]
			l.Insert(c, k.order)
		}
		l.Slot(c).Store(k.id)
		l.latch.Unlock()
	}
}

func (s *set) remove(k key) {
	l := s.lock(k.bucket)
	c, _ := s.find(k)
	l.Slot(c).Store(0)
	for ; c != 0 && l.Slot(c).Load() == 0 && l.Remove(c); c = l.Root() {
		s.free = append(s.free, c)
	}
	l.latch.Unlock()
}

// count returns how often a walk of a list visits each id.
func (s *set) count(bucket int) map[uint64]int {
	seen, l := map[uint64]int{}, s.list(bucket)
	var run []uint64
	l.Walk(func(c Cell, p *Probe) bool {
		run = append(run, l.Slot(c).Load())
		return p.View.Keep()
	}, func(stands bool) {
		for i := 0; stands && i < len(run); i++ {
			seen[run[i]]++
		}
		run = nil
	})
	delete(seen, 0)
	return seen
}

// sound checks what must hold after any single store: each level is sorted, and has
// only cells of the level below. It returns the cells of each level.
func (s *set) sound(bucket int) (levels [MaxLevels]map[Cell]bool, err error) {
	l := s.list(bucket)
	for level := 0; level < s.levels && l.Root() != 0; level++ {
		levels[level] = map[Cell]bool{}
		var order uint32
		for c := l.follow(l.link(l.Root(), level)); c != 0; c = l.follow(l.link(c, level)) {
			if levels[level][c] || l.order(c).Load() < order || level > 0 && !levels[level-1][c] {
				return levels, fmt.Errorf("level %d has cell %d twice, out of order, or alone", level, c)
			}
			levels[level][c], order = true, l.order(c).Load()
		}
	}
	return levels, nil
}

// audit checks a set at rest. Each cell is free, or in one list at its full height.
func (s *set) audit() error {
	cells := len(s.free)
	for bucket := range s.latches {
		levels, err := s.sound(bucket)
		if err != nil {
			return err
		}
		state, root := s.latches[bucket].Load(), s.list(bucket).Root()
		if state.Holder() != 0 || (state.Filter() == 0) != (root == 0) {
			return fmt.Errorf("bucket %d has the state %#x, and the root %d", bucket, state, root)
		}
		for c := range levels[0] {
			if top := s.height(s.order(c).Load()) - 1; !levels[top][c] || s.Slot(c).Load() == 0 {
				return fmt.Errorf("cell %d is empty, or is not on level %d", c, top)
			}
		}
		cells += len(levels[0]) + min(1, int(root))
	}
	if cells != s.Cells() {
		return fmt.Errorf("%d of %d cells are free or listed", cells, s.Cells())
	}
	return nil
}
