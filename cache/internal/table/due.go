package table

import (
	_ "sync/atomic" // lets the seam's operations inline

	"github.com/offheap/offheap/arena"
	"github.com/offheap/offheap/cache/internal/expiry"
	"github.com/offheap/offheap/internal/atomics"
)

const dueFanout = 16

// A dueTree holds the deadlines, and finds one that has passed in O(log n)
// amortized steps.
//
// Level 0 has a word for each slot, which is never unless the slot has an entry with
// a TTL. A word of a higher level is a bound: none of its dueFanout children is due
// earlier. Writers only ever tighten bounds, and a search loosens those that mislead it.
type dueTree struct {
	// used is set before the first deadline is. Until then nobody looks at the rest.
	used   atomics.Bool
	mode   atomics.Mode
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
	words := int64(1 + 8) // the root, and alignment
	for n := slots; n > 1; n = parents(n) {
		words += n
	}
	return 8 * words
}

func (t *dueTree) init(a *arena.Arena, slots int64, mode atomics.Mode) error {
	if _, err := a.Alloc(0, 64); err != nil { // a bucket's deadlines are one line
		return err
	}
	for n := slots; ; n = parents(n) {
		level, err := arena.MakeSlice[dueWord](a, int(n))
		if err != nil {
			return err
		}
		t.levels = append(t.levels, level)
		if n == 1 {
			t.mode, t.leaves, t.root = mode, t.levels[0], &level[0]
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
	switch leaf := &t.leaves[s]; {
	case d > leaf.load(): // the bounds hold as they are
		atomics.StoreRelease(&leaf.word, uint64(expiry.Never-d))
	case d < leaf.load():
		t.mode.Store(&leaf.word, uint64(expiry.Never-d))
		t.tighten(1, uint(s/dueFanout), d)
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
func (t *dueTree) find(now expiry.Deadline, hash uint64) (found slot, ok bool) {
	ok = t.each(now, hash, func(s slot) bool {
		found = s
		return true
	})
	return found, ok
}

// each visits the slots whose deadlines have passed, until a visit says to stop, and
// reports whether one did.
func (t *dueTree) each(now expiry.Deadline, hash uint64, visit func(slot) (stop bool)) bool {
	return t.earliest() <= now && t.search(len(t.levels)-1, 0, now, hash, visit)
}

func (t *dueTree) search(level int, i uint, now expiry.Deadline, hash uint64, visit func(slot) bool) bool {
	if level == 0 {
		return visit(slot(i))
	}
	w := &t.levels[level][i]
	bound := w.load()
	children := t.levels[level-1][i*dueFanout:]
	children = children[:min(dueFanout, len(children))]
	for k := range uint(dueFanout) {
		c := (uint(hash) + k) % dueFanout
		if c < uint(len(children)) && children[c].load() <= now && t.search(level-1, i*dueFanout+c, now, hash/dueFanout, visit) {
			return true
		}
	}
	// A writer may have passed the old bound as tight enough, so look again.
	// Meanwhile another search may have trusted the new one, higher up.
	if w.swap(t.mode, bound, earliest(children)) {
		t.tighten(level, i, earliest(children)) //guard:due-recheck
	}
	return false
}

func earliest(words []dueWord) expiry.Deadline {
	d := expiry.Never
	for i := range words {
		d = min(d, words[i].load())
	}
	return d
}
