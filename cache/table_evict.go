package cache

import (
	"github.com/offheap/offheap/atomicpool"
	"github.com/offheap/offheap/cache/internal/index"
)

const (
	// sweepSteps bounds the hand's search for a node with no hits, under Adaptive.
	sweepSteps = 16
	// forcedSteps is when a sweep that must succeed stops sparing window nodes.
	forcedSteps = 256
)

// A victim is a node that the policy has chosen, and its state then.
type victim struct {
	node  atomicpool.Index
	state atomicpool.State
}

// claim returns a node for a new entry, renewed and marked. It takes a free one,
// or else an expired entry's, or else the policy's victim.
func (t *Table[K, V]) claim(w *tableWrite[K, V], due deadline) (atomicpool.Index, error) {
	if t.noEvict {
		i, err := t.unused(w)
		if err == nil {
			t.renew(i, mark(0).withTTL(due))
		}
		return i, err
	}
	lane, ok := t.lanes.lockNext(&t.core, w.pass)
	if !ok {
		return 0, errBusy
	}
	i, ok := t.claimInLane(w, &t.hands[lane], mark(0).withTTL(due))
	var note handNote
	if w.cause == Evicted { // so the next writer will probably evict too
		note = t.hands[lane].note()
	}
	t.lanes.unlock(t.mode, lane, uint64(note))
	if !ok {
		t.gate.Skip(w.pass, 1<<t.lanes.turnShift)
		w.pass.Turn += 1 << t.lanes.turnShift
		return 0, errBusy
	}
	return i, nil
}

// unused returns a node that holds no live entry. It fails with ErrFull if there
// was an instant when all did, and with errBusy if it cannot tell.
func (t *Table[K, V]) unused(w *tableWrite[K, V]) (atomicpool.Index, error) {
	full := t.entries.Load() == int64(t.capacity)
	if !full {
		if i, ok := t.nodes.Acquire(); ok {
			return i, nil
		}
	}
	if i, ok := t.due.find(&t.clock, w.hash); ok {
		if t.evict(w, victim{i, t.nodes.At(i).State()}, false) {
			return i, nil
		}
		return 0, errBusy
	}
	if full && t.entries.Load() == int64(t.capacity) { // or an expired entry has just left
		return 0, ErrFull
	}
	return 0, errBusy
}

func (t *Table[K, V]) claimInLane(w *tableWrite[K, V], h *hand, m mark) (atomicpool.Index, bool) {
	i, err := t.unused(w)
	if t.policy != Adaptive {
		if err != nil {
			v, ok := t.sweep(h, true)
			if !ok || !t.evict(w, v, true) {
				return 0, false
			}
			i = v.node
		}
		t.renew(i, m)
		return i, true
	}

	t.history.arrive(w.hash, 1)
	target := t.history.laneTarget()
	if err != nil {
		v, from, toMain := t.choose(h, w.hash, target)
		if !t.evict(w, v, true) {
			if from == fromWindow {
				t.leaveWindow(v, 0)
			}
			return 0, false
		}
		if from == fromWindow {
			t.history.evictedFromWindow(w.lead.hash)
		} else {
			t.history.evictedFromMain(w.lead.hash)
		}
		if i = v.node; toMain {
			t.renew(i, m)
			return i, true
		}
	}
	t.renew(i, m|windowMark(h.tail))
	t.push(h, i, target)
	return i, true
}

type source bool

const (
	fromWindow source = true
	fromMain   source = false
)

// choose picks Adaptive's victim, and says whether the new entry may skip the
// window. If it finds none, the victim is one that evict refuses.
func (t *Table[K, V]) choose(h *hand, hash uint64, target int64) (v victim, from source, toMain bool) {
	if t.history.returning(hash) {
		if v, ok := t.sweep(h, false); ok {
			return v, fromMain, true
		}
	}
	if h.windowLen() >= target {
		if oldest, ok := t.pop(h); ok {
			if markOf(oldest.state).hits() > 0 {
				if v, ok := t.sweep(h, false); ok {
					t.leaveWindow(oldest, 0)
					return v, fromMain, false
				}
			}
			return oldest, fromWindow, false
		}
	}
	v, _ = t.sweep(h, true)
	return v, fromMain, false
}

// sweep moves the hand to a node of main that has too few hits to stay, and takes
// hits from those that it passes. A forced sweep settles for less when it has
// gone far enough; it fails only if the lane has no entry.
func (t *Table[K, V]) sweep(h *hand, force bool) (victim, bool) {
	patience, limit := int64(sweepSteps), int64(sweepSteps)
	if t.policy == Popular {
		patience = h.lap + int64(h.block) + 1
	}
	if force {
		limit = patience + forcedSteps + h.lap + int64(h.block)
	}
	for step := int64(1); step <= limit; step++ {
		i := h.step()
		n := &t.nodes.At(i).Header
		state := n.State()
		m := markOf(state)
		if t.policy == Adaptive {
			t.history.travel(&h.odometer, 1, h.lap)
		}
		if !state.InUse() || m&inWindow != 0 && step < forcedSteps {
			continue
		}
		left, spared := t.afterLap(m.hits())
		if !spared || force && step >= patience {
			return victim{i, state}, true
		}
		t.nodes.SetMark(n, state, uint16(m.withHits(left)))
	}
	return victim{}, false
}

// pop takes the oldest place from the window, and reports whether its node is
// still the one that was put there.
func (t *Table[K, V]) pop(h *hand) (victim, bool) {
	place := h.head
	h.head++
	if h.windowLen() > 8 && t.index.Large() {
		t.prefetchNode(index.Location(*h.place(place + 8)))
	}
	i := *h.place(place)
	state := t.nodes.At(i).State()
	return victim{i, state}, markOf(state).at(place)
}

// leaveWindow makes a popped node part of main, with at most so many hits.
func (t *Table[K, V]) leaveWindow(v victim, hits uint8) {
	n := &t.nodes.At(v.node).Header
	for s := n.State(); markOf(s)>>ticketShift == markOf(v.state)>>ticketShift && markOf(s)&inWindow != 0; s = n.State() {
		m := markOf(s)
		if t.nodes.SetMark(n, s, uint16(m.withHits(min(hits, m.hits()))&^inWindow)) {
			return
		}
	}
}

// push adds a node to the window.
func (t *Table[K, V]) push(h *hand, i atomicpool.Index, target int64) {
	*h.place(h.tail) = i
	h.tail++
	if h.windowLen() > target {
		if oldest, ok := t.pop(h); ok {
			t.leaveWindow(oldest, t.maxHits)
		}
	}
	// A burst of hits right after a miss says little of an entry's future, so
	// those of the window's youngest quarter do not count.
	if depth := target / 4; depth > 0 && depth < h.windowLen() && h.aged < h.tail-uint64(depth) {
		h.aged = h.tail - uint64(depth)
		n := &t.nodes.At(*h.place(h.aged - 1)).Header
		if s := n.State(); markOf(s).hits() > 0 && markOf(s).at(h.aged-1) {
			t.nodes.SetMark(n, s, uint16(markOf(s).withHits(0)))
		}
	}
}

// A lead is a victim's place in the index, as found with no flag held.
type lead struct {
	victim
	hash   uint64
	order  uint32
	bucket *index.Bucket
	ref    index.Ref // not Valid if the node was in no slot
}

func (t *Table[K, V]) locate(v victim, l *lead) {
	key := &t.nodes.At(v.node).Value.key // may be torn, and then leads to no slot
	l.victim, l.hash = v, t.hash(key)
	l.bucket, l.order = t.index.Bucket(l.hash), t.order(key, l.hash)
	l.ref, _ = t.index.Locate(l.bucket, l.hash, l.order, index.Location(v.node))
}

// evict unlinks a victim, whose node the caller then owns, and leaves its place
// in w.lead. It fails if the node has changed, is in no slot yet, or has a bucket
// whose flag is taken; and if its entry is live, unless evenLive is set.
func (t *Table[K, V]) evict(w *tableWrite[K, V], v victim, evenLive bool) (ok bool) {
	l, n := &w.lead, t.nodes.At(v.node)
	if !l.ref.Valid() || l.node != v.node || l.state.Generation() != v.state.Generation() {
		t.locate(v, l)
	}
	if !v.state.InUse() || !l.ref.Valid() || l.bucket != w.bucket && !l.bucket.TryLock(t.mode) {
		return false
	}
	if l.ref.Load() == index.NewSlot(l.hash, index.Location(v.node)) && n.Unchanged(v.state) {
		live := markOf(v.state)&hasTTL == 0 || !t.clock.Passed(t.due.at(v.node))
		if ok = evenLive || !live; ok {
			if t.noEvict { // the table is not full until the new entry can be read
				t.mode.Add(&t.entries, -1)
			}
			l.ref.Store(t.mode, 0)
			if l.ref.InList {
				t.index.Prune(l.bucket, l.order)
			}
			if w.cause = removalCause(live, Evicted); t.onRemove != nil {
				w.removed = n.Value
			}
		}
	}
	if l.bucket != w.bucket {
		l.bucket.Unlock(t.mode)
	}
	return ok
}

// renew readies a node that the caller owns for a new entry.
func (t *Table[K, V]) renew(i atomicpool.Index, m mark) {
	for h := &t.nodes.At(i).Header; !t.nodes.Renew(h, h.State(), uint16(m)); {
	}
}

// lookAhead locates a lane's likely victim, and starts to load what the one after
// it will need. A writer does so while its own bucket is on the way from memory,
// when it costs nothing.
func (t *Table[K, V]) lookAhead(w *tableWrite[K, V]) {
	note := handNote(t.lanes.note(t.lanes.turn(w.pass)))
	if note == 0 {
		return
	}
	later := t.hash(&t.nodes.At(note.later()).Value.key)
	t.index.Bucket(later).Prefetch()
	t.history.prefetch(later)
	t.locate(victim{note.sooner(), t.nodes.At(note.sooner()).State()}, &w.lead)
}
