package log

import (
	"slices"

	"github.com/offheap/offheap/cache/internal/index"
	"github.com/offheap/offheap/cache/internal/record"
	"github.com/offheap/offheap/internal/work"
)

// This file moves entries between the buckets of an index that is being resized.
//
// Readers must find an entry at every instant, and a writer may be killed at any. So a step
// latches its source and its targets, copies the slots, moves the frontier, and only then clears
// the old slots. Meanwhile each entry is in two buckets, and the one to which its hash does
// not lead has a stray. Dropping the strays thus ends a step, or undoes it, whichever is right.

// moveBuckets takes steps as far as an allowance goes, and reports whether none is left.
func (r resizer) moveBuckets(allowance int) (done bool, _ error) {
	const cost = 4 // for the latches
	for ; r.rehashed < allowance; r.rehashed += cost {
		step, ok := r.log.index.NextStep()
		if !ok {
			return true, nil
		}
		if !r.moveBucket(&step) {
			return false, errBusy
		}
	}
	return false, nil
}

// moveBucket reports false if it could not take the step.
func (r resizer) moveBucket(step *index.Step) bool {
	x, ln := &r.log.index, r.lane
	ln.bucket, ln.source = step.Source, step.Source
	if !r.tryLatchAt(step.Source, 0) {
		return false
	}
	if next, _ := x.NextStep(); next != *step { //guard:next-step
		r.unlatch()
		return false
	}
	x.PrefetchStep(step)
	ln.targets.Set(x.Prepare(step))
	targets, latched := ln.targets.All(), true
	for i, a := range targets {
		if a == step.Source || slices.Contains(targets[:i], a) { // a damaged table can repeat one
			continue
		}
		latched = latched && r.tryLatchAt(a, latchSpins) //guard:target-latch
	}
	if latched {
		homeless := r.copyEntries(step)
		if homeless.Place != nil {
			r.undoStep(step, &homeless)
			return true
		}
		x.Pass(step) //guard:pass-then-drop
		r.dropStrays(step.Source)
	}
	r.endStep()
	return latched
}

// copyEntries stops at an entry for which there is no cell, and returns it.
func (r resizer) copyEntries(step *index.Step) (homeless index.Entry) {
	l, x := r.log, &r.log.index
	for place, cell := range x.Places(step.Source) {
		s := place.Load()
		if !s.IsLive() {
			continue
		}
		r.rehashed++
		work.Add(work.Records, 1)
		owner := l.ownerAt(s.Location())
		to, ok := x.Target(step, owner.Hash)
		if !ok || to == step.Source {
			continue
		}
		r.lane.bucket = to
		vacancy := x.At(to).Vacancy(l.space.Balance().Now())
		if vacancy == nil {
			vacancy = r.listVacancy(owner.Order)
		}
		if vacancy != nil {
			vacancy.Set(s)
			r.lane.cell = 0
		} else if x.Load(x.At(step.Source), place, cell, &homeless) {
			return homeless
		}
	}
	return index.Entry{}
}

// undoStep evicts an entry, so that the next try gets further.
func (r resizer) undoStep(step *index.Step, homeless *index.Entry) {
	for a := range r.stepLatches {
		if a != step.Source {
			r.dropStrays(a)
			r.log.index.At(a).Latch.Unlock()
		}
	}
	r.lane.targets.Set(index.Targets{})
	r.lane.bucket, r.bucket = step.Source, r.log.index.At(step.Source)
	r.evictForIndex(homeless)
	r.unlatch()
}

// dropStrays is for a bucket that the writer has latched. Its ghosts go too, since they have
// too little of their hashes to say where they belong.
func (w *writer) dropStrays(a index.Address) {
	x := &w.log.index
	w.lane.bucket = a
	for place, cell := range x.Places(a) {
		s := place.Load()
		if s.IsEmpty() || s.IsLive() && x.Find(w.log.ownerAt(s.Location()).Hash) == a {
			continue
		}
		w.lane.cell = cell
		place.Set(0)
		if cell != 0 {
			w.pruneList()
		}
	}
}

// stepLatches yields the buckets of the lane's step that it has latched, with the source last.
func (w *writer) stepLatches(yield func(index.Address) bool) {
	x := &w.log.index
	holds := func(a index.Address) bool { return recovery{w.log}.names(uint64(x.At(a).Latch.Load().Holder()), w) }
	source := x.Bound(w.lane.source)
	for _, a := range w.lane.targets.All() {
		a = x.Bound(a)
		if a != source && holds(a) && !yield(a) {
			return
		}
	}
	if holds(source) {
		yield(source)
	}
}

// endStep lets go of the source last, since whoever has that may clear the targets.
func (w *writer) endStep() {
	for a := range w.stepLatches {
		w.log.index.At(a).Latch.Unlock()
	}
	w.lane.targets.Set(index.Targets{})
	w.bucket = nil
}

// ownerAt returns the hash and order of the entry that has a live record.
func (l *Log) ownerAt(at record.Location) record.Owner {
	r := l.data.At(at)
	if s := r.Shape(); l.data.IsShort(s) {
		hash := l.env.Hasher.Hash(r.Key(s))
		return record.Owner{Hash: hash, Order: l.env.Hasher.Order(r.Key(s), hash)}
	}
	return l.data.OwnerAt(at)
}
