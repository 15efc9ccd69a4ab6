package cache

import (
	"github.com/offheap/offheap/arena"
	"github.com/offheap/offheap/atomicpool"
	"github.com/offheap/offheap/cache/internal/expiry"
	"github.com/offheap/offheap/internal/atomics"
)

const dueFanout = 16

// A dueTree holds a Table's deadlines, and finds one that has passed in
// O(log n) amortized steps.
//
// Level 0 has a word for each node. A word of a higher level is a bound: none of
// its dueFanout children is due earlier. Writers only ever tighten bounds, and
// a search loosens those that mislead it.
type dueTree struct {
	leaves []dueWord   // level 0, and then the spares', which are never searched
	levels [][]dueWord // the last has one word
	used   atomics.Bool
	mode   atomics.Mode
}

// A dueWord stores never minus a deadline, so that memory which was never
// touched means never, and a table with no TTLs keeps none of it resident.
type dueWord struct{ word atomics.Uint64 }

func (w *dueWord) load() deadline { return never - deadline(w.word.Load()) }

func (w *dueWord) swap(m atomics.Mode, old, d deadline) bool {
	return m.CompareAndSwap(&w.word, uint64(never-old), uint64(never-d))
}

// tighten makes the word no later than d.
func (w *dueWord) tighten(m atomics.Mode, d deadline) {
	for old := w.load(); d < old && !w.swap(m, old, d); old = w.load() {
	}
}

func parents(n int) int { return (n + dueFanout - 1) / dueFanout }

func dueTreeBytes(nodes int) int64 {
	words := int64(2) // the root, and alignment
	for n := nodes; n > 1; n = parents(n) {
		words += int64(n)
	}
	return words * sizeOf[dueWord]()
}

func (t *dueTree) init(a *arena.Arena, capacity, nodes int, mode atomics.Mode) (err error) {
	if t.leaves, err = arena.MakeSlice[dueWord](a, nodes); err != nil {
		return err
	}
	t.mode, t.levels = mode, [][]dueWord{t.leaves[:capacity]}
	for n := capacity; n > 1; {
		n = parents(n)
		level, err := arena.MakeSlice[dueWord](a, n)
		if err != nil {
			return err
		}
		t.levels = append(t.levels, level)
	}
	return nil
}

func (t *dueTree) at(i atomicpool.Index) deadline { return t.leaves[i].load() }

// set gives a deadline to a node that the caller owns.
func (t *dueTree) set(node atomicpool.Index, d deadline) {
	if d != never || t.used.Load() {
		t.store(int(node), d)
	}
}

func (t *dueTree) store(i int, d deadline) {
	if !t.used.Load() {
		t.used.Store(true)
	}
	if t.leaves[i].load() == d {
		return
	}
	t.mode.Store(&t.leaves[i].word, uint64(never-d))
	if i < len(t.levels[0]) {
		t.tighten(1, i/dueFanout, d)
	}
}

// tighten makes word i of a level, and each word above it, no later than d.
func (t *dueTree) tighten(level, i int, d deadline) {
	for _, words := range t.levels[level:] {
		words[i].tighten(t.mode, d)
		i /= dueFanout
	}
}

// find returns a node whose deadline has passed. Searches with different hashes
// go different ways, so that they seldom find the same.
func (t *dueTree) find(c *expiry.Clock, hash uint64) (atomicpool.Index, bool) {
	top := len(t.levels) - 1
	if !t.used.Load() || t.levels[top][0].load() == never {
		return 0, false
	}
	return t.search(top, 0, c.Now(), hash)
}

func (t *dueTree) search(level, i int, now deadline, hash uint64) (atomicpool.Index, bool) {
	w := &t.levels[level][i]
	bound := w.load()
	if bound > now {
		return 0, false
	}
	if level == 0 {
		return atomicpool.Index(i), true
	}
	children := t.levels[level-1][i*dueFanout:]
	children = children[:min(dueFanout, len(children))]
	for k := range uint64(dueFanout) {
		if c := int((hash + k) % dueFanout); c < len(children) && children[c].load() <= now {
			if node, ok := t.search(level-1, i*dueFanout+c, now, hash/dueFanout); ok {
				return node, true
			}
		}
	}
	// A writer may have passed the old bound as tight enough, so look again.
	// Meanwhile another search may have trusted the new one, higher up.
	if w.swap(t.mode, bound, earliest(children)) {
		t.tighten(level, i, earliest(children))
	}
	return 0, false
}

func earliest(words []dueWord) deadline {
	d := never
	for i := range words {
		d = min(d, words[i].load())
	}
	return d
}
