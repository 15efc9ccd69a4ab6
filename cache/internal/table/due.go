package table

import (
	"math"
	_ "sync/atomic" // lets the seam's operations inline

	"github.com/offheap/offheap/arena"
	"github.com/offheap/offheap/cache/internal/expiry"
	"github.com/offheap/offheap/internal/atomics"
	"github.com/offheap/offheap/internal/work"
)

const dueFanout = 16

// A dueTree holds the deadlines, and finds one that has passed in O(log n)
// amortized steps.
//
// Level 0 has a word for each slot, which is never unless the slot has an entry with
// a TTL. A word of a higher level is a bound: none of its dueFanout children is due
// earlier. Writers tighten bounds, and a search loosens those that mislead it.
type dueTree struct {
	// used is set before the first deadline is. Until then nobody looks at the rest.
	used atomics.Bool
	mode atomics.Mode
	// exact is for NoEvict, whose searches may not give up. So writers loosen the bounds too.
	exact  bool
	leaves []dueWord
	root   *dueWord
	levels [][]dueWord
}

// A dueWord stores never minus a deadline, so that memory which was never touched
// means never, and a table with no TTLs keeps none of it resident.
type dueWord struct{ word atomics.Uint64 }

func (w *dueWord) load() expiry.Deadline { return expiry.Never - expiry.Deadline(w.word.Load()) }

func (w *dueWord) swap(m atomics.Mode, old, d expiry.Deadline) bool {
	return m.CompareAndSwap(&w.word, uint64(expiry.Never-old), uint64(expiry.Never-d))
}

func parents(n int64) int64 { return (n + dueFanout - 1) / dueFanout }

func dueTreeBytes(slots int64) int64 {
	words := int64(1) // the root
	for n := slots; n > 1; n = parents(n) {
		words += n
	}
	return 8 * words
}

// init needs an empty arena, so that a bucket's deadlines are one line.
func (t *dueTree) init(a *arena.Arena, slots int64, exact bool, mode atomics.Mode) error {
	for n := slots; ; n = parents(n) {
		level, err := arena.MakeSlice[dueWord](a, int(n))
		if err != nil {
			return err
		}
		t.levels = append(t.levels, level)
		if n == 1 {
			t.mode, t.exact, t.leaves, t.root = mode, exact, t.levels[0], &level[0]
			return nil
		}
	}
}

func (t *dueTree) inUse() bool { return t.used.Load() }

func (t *dueTree) at(s slot) expiry.Deadline {
	if !t.used.Load() {
		return expiry.Never
	}
	return t.leaves[s].load()
}

// earliest returns a time before which nothing is due.
func (t *dueTree) earliest() expiry.Deadline {
	if !t.used.Load() {
		return expiry.Never
	}
	return t.root.load()
}

// set gives a deadline to a slot that the caller owns. Callers leave out Never while the
// tree is not in use.
func (t *dueTree) set(s slot, d expiry.Deadline) {
	if !t.used.Load() {
		t.used.Store(true)
	}
	leaf, parent := &t.leaves[s], uint(s/dueFanout)
	switch old := leaf.load(); {
	case d > old: // the bounds hold as they are
		atomics.StoreRelease(&leaf.word, uint64(expiry.Never-d))
		for level := 1; t.exact && level < len(t.levels) && t.levels[level][parent].load() == old; level++ {
			t.loosen(level, parent, old)
			parent /= dueFanout
		}
	case d < old:
		t.mode.Store(&leaf.word, uint64(expiry.Never-d))
		// Whoever made the parent so early sees to the bounds above it, though perhaps not yet.
		if t.exact || d < t.levels[1][parent].load() {
			t.tighten(1, parent, d)
		}
	}
}

// tighten makes word i of a level, and each word above it, no later than d.
func (t *dueTree) tighten(level int, i uint, d expiry.Deadline) {
	for _, words := range t.levels[level:] {
		for old := words[i].load(); d < old && !words[i].swap(t.mode, old, d); old = words[i].load() {
		}
		i /= dueFanout
	}
}

// find returns a slot whose deadline has passed. Searches with different hashes go
// different ways, so that they seldom find the same.
//
// After renewals every bound may be stale. So unless the tree is exact, a search gives up once
// it has loosened a few, and later ones go on.
func (t *dueTree) find(now expiry.Deadline, hash uint64) (found slot, ok bool) {
	patience := 16
	if t.exact {
		patience = math.MaxInt
	}
	t.each(now, hash, patience, func(s slot) bool {
		found, ok = s, true
		return true
	})
	return found, ok
}

// each visits the slots whose deadlines have passed, until a visit says to stop or so many
// bounds have misled it.
func (t *dueTree) each(now expiry.Deadline, hash uint64, patience int, visit func(slot) (stop bool)) {
	if t.earliest() <= now {
		t.search(len(t.levels)-1, 0, now, hash, &patience, visit)
	}
}

func (t *dueTree) search(level int, i uint, now expiry.Deadline, hash uint64, patience *int, visit func(slot) bool) (stop bool) {
	if level == 0 {
		return visit(slot(i))
	}
	bound, children := t.levels[level][i].load(), t.children(level, i)
	for k := range uint(dueFanout) {
		c := (uint(hash) + k) % dueFanout
		if c < uint(len(children)) && children[c].load() <= now && t.search(level-1, i*dueFanout+c, now, hash/dueFanout, patience, visit) {
			return true
		}
	}
	t.loosen(level, i, bound)
	*patience--
	return *patience <= 0
}

func (t *dueTree) children(level int, i uint) []dueWord {
	work.Add(work.Headers, dueFanout)
	children := t.levels[level-1][i*dueFanout:]
	return children[:min(dueFanout, len(children))]
}

// loosen makes word i of a level as late as its children allow, if it is still the given bound.
func (t *dueTree) loosen(level int, i uint, bound expiry.Deadline) {
	// A writer may have passed the old bound as tight enough, so look again.
	// Meanwhile another search may have trusted the new one, higher up.
	if t.levels[level][i].swap(t.mode, bound, earliest(t.children(level, i))) {
		t.tighten(level, i, earliest(t.children(level, i))) //guard:due-recheck
	}
}

func earliest(words []dueWord) expiry.Deadline {
	d := expiry.Never
	for i := range words {
		d = min(d, words[i].load())
	}
	return d
}
