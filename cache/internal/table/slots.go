package table

import (
	"github.com/offheap/offheap/asm"
	"github.com/offheap/offheap/atomicpool"
	"github.com/offheap/offheap/cache/internal/engine"
	"github.com/offheap/offheap/cache/internal/expiry"
	"github.com/offheap/offheap/cache/internal/skiplist"
	"github.com/offheap/offheap/internal/atomics"
)

// This file gives entries their slots and takes them back, under their homes' latches.

// insert stores the write's key, which is absent, under NoEvict.
func (e *Engine[K, V]) insert(w *write[K, V]) outcome {
	w.grant = e.occupancy.take(w.seat, e.capacity)
	if w.grant >= mustGather {
		return busy
	} else if w.grant == noRoom {
		o := e.reclaim(w)
		if o != done {
			return o
		}
	}
	e.place(w, 0)
	e.occupancy.published(w.grant)
	return done
}

// reclaim takes over the room of an expired entry, under NoEvict. It returns full if
// there was an instant when every entry was live.
func (e *Engine[K, V]) reclaim(w *write[K, V]) outcome {
	wasFull := e.occupancy.full()
	w.now = unread
	// Entries move from the predecessor, so it is searched first.
	if old := e.predecessor.Load(); old != nil && !old.phase.retired() && old.due.earliest() != expiry.Never {
		s, ok := old.due.find(e.now(w), w.hash)
		if ok {
			w.removed.key = old.entry(old.bucket(s.bucket()), s.index()).key
			return leftOver
		}
	}
	if e.due.earliest() != expiry.Never {
		s, ok := e.due.find(e.now(w), w.hash)
		if ok {
			if e.evict(w, s, onlyExpired) {
				return done
			}
			return busy
		}
	}
	// An expired entry may have just left, or gone to a successor.
	if wasFull && e.occupancy.full() && e.phase.open() { //guard:really-full
		return full
	}
	return busy
}

// place publishes the write's entry, for which the occupancy has made room, and reports
// whether its slot has yet to join a queue. It cannot fail.
func (e *Engine[K, V]) place(w *write[K, V], h hits) (s slot, unqueued bool) {
	b, t := w.home, homeTag(w.hash)
	tags, was := uint64(b.tags.Load()), free
	i := zeros(tags).first() // most often the home has a free slot
	if zeros(tags) != 0 && e.Env.Mode.CompareAndSwap(unsigned(&b.tags), tags, tags+uint64(claimed)<<(8*i)) {
		s = slotOf(w.n, i)
	} else {
		s, t, was = e.claimAny(w)
		b, i = e.bucket(s.bucket()), s.index()
	}
	asm.StoreFence()
	if !e.inline() {
		if w.node == 0 {
			w.node = take(e.nodePool, int(w.seat.number)) + 1
			e.memory.ahead.Note(int64(w.node) * sizeOf[entry[K, V]]())
		}
		*b.node(i), w.node = w.node-1, 0
	}
	p := e.entry(b, i)
	p.key = *w.key
	atomics.Yield()
	p.value = *w.value
	if w.due != expiry.Never {
		e.due.set(s, w.due)
	}
	if was == vacated {
		h |= misplaced
	}
	b.hits[i%bucketSlots] = h
	b.retag(e.Env.Mode, i, claimed, t)
	if t == listed {
		e.Env.Mode.Store(e.lists.Slot(skiplist.Cell(s-e.annex)), uint64(w.n)+1)
	}
	return s, was == free
}

// claimAny claims the slot that is nearest to the write's home, and shows readers the
// way to it. It returns the tag that the entry will have, and that the slot had.
func (e *Engine[K, V]) claimAny(w *write[K, V]) (s slot, t, was tag) {
	mode := e.Env.Mode
	i, was, ok := w.home.claim(mode)
	if ok {
		return slotOf(w.n, i), homeTag(w.hash), was
	}
	for distance := uint(1); distance <= farthest; distance++ {
		i, was, ok = e.bucket(w.n + distance).claim(mode)
		if ok {
			t = awayTag(w.hash, distance)
			mode.Store32(&w.home.away, w.home.away.Load()|t.awayBit())
			return slotOf(w.n+distance, i), t, was
		}
	}
	list, order := e.lists.Of(int(w.n), &w.home.latch), e.order(w.key, w.hash)
	list.Admit(order)
	c := list.Root()
	if c == 0 || list.Slot(c).Load() != 0 {
		c = skiplist.Cell(take(e.cellPool, noStripe) + 1)
		list.Insert(c, order)
	}
	s = e.annex + slot(c)
	b := e.bucket(s.bucket())
	if b.swapTag(mode, s.index(), vacated, claimed) {
		return s, listed, vacated
	}
	b.retag(mode, s.index(), free, claimed) // no other writer can come to it
	return s, listed, free
}

// discard removes the entry of the write's key.
func (e *Engine[K, V]) discard(w *write[K, V], b *bucket, s slot) {
	g := e.occupancy.unpublish()
	if e.NoEvict {
		e.unlink(w, w.home, w.n, b, s, free)
	} else {
		e.unlink(w, w.home, w.n, b, s, vacated)
	}
	if !e.inline() {
		e.nodePool.Release(int(w.seat.number), atomicpool.Index(w.node-1))
	}
	e.occupancy.giveBack(w.seat, g)
}

// unlink empties a live slot, whose home is bucket n, and leaves it with the given
// tag. The write gets the entry's node.
func (e *Engine[K, V]) unlink(w *write[K, V], home *bucket, n uint, b *bucket, s slot, after tag) {
	mode, i := e.Env.Mode, s.index()
	t := b.tag(i)
	if !e.inline() {
		w.node = *b.node(i) + 1
	}
	if t == listed {
		mode.Store(e.lists.Slot(skiplist.Cell(s-e.annex)), 0)
	}
	// Writers of other homes can take the slot as soon as it is empty. So it stays
	// claimed until the readers that may have seen its tag have been warned.
	b.retag(mode, i, t, claimed)
	home.latch.Invalidate() //guard:slot-warning
	if e.due.inUse() {
		e.due.set(s, expiry.Never)
	}
	b.retag(mode, i, claimed, after)
	if t == listed {
		e.unlist(home, n, skiplist.Cell(s-e.annex))
	} else if b != home && b.match(t) == 0 { //guard:away-filter
		mode.Store32(&home.away, home.away.Load()&^t.awayBit())
	}
}

// unlist frees an empty cell, and then the list's root if that is empty and alone.
func (e *Engine[K, V]) unlist(home *bucket, n uint, c skiplist.Cell) {
	list := e.lists.Of(int(n), &home.latch)
	for c != 0 && list.Slot(c).Load() == 0 && list.Remove(c) {
		e.cellPool.Release(noStripe, atomicpool.Index(c-1))
		c = list.Root()
	}
}

// homeOf returns the home of the entry of a slot that has the tag. It fails if there is
// no entry.
func (e *Engine[K, V]) homeOf(t tag, s slot) (uint, bool) {
	if t == listed {
		n := e.lists.Slot(skiplist.Cell(s - e.annex)).Load()
		return uint(n - 1), n != 0
	}
	return s.bucket() - t.distance(), t.live()
}

// evict removes the entry of any slot, and leaves its room to the write. It fails if
// there is none, or if its home's latch is taken. The source is the queue that the
// caller has taken the slot from, or onlyExpired.
func (e *Engine[K, V]) evict(w *write[K, V], s slot, from source) (ok bool) {
	b, n := e.bucket(s.bucket()), s.bucket()
	t := b.tag(s.index())
	if !t.atHome() {
		n, ok = e.homeOf(t, s)
		if !ok {
			return false
		}
	}
	home := e.bucket(n)
	if n != w.n && !home.latch.TryLock(e.Env.Mode, writing) { //guard:victim-latch
		return false
	}
	// The slot may have gone to another home before the latch was taken.
	ok = b.tag(s.index()) == t && (t != listed || e.lists.Slot(skiplist.Cell(s-e.annex)).Load() == uint64(n)+1) //guard:victim-recheck
	expired := e.due.at(s) <= w.now
	ok = ok && (expired || from != onlyExpired)
	if ok {
		p, after := e.entry(b, s.index()), free
		e.noteRemoval(w, p, engine.Evicted.Unless(expired))
		switch {
		case e.NoEvict: // the table is not full until the new entry can be read
			e.occupancy.addReadable(-1)
		case from == onlyExpired || from == nearby:
			after = vacated
		case from != noGhost:
			var hash uint64
			if isWordy(&p.key) && e.byWords {
				hash = e.Env.Hasher.Few(wordsOf(&p.key))
			} else {
				hash = e.Hash(&p.key)
			}
			now := e.balance.Now()
			home.ghosts.of(hash).add(ghostOf(hash, now, from.queue()), now)
		}
		e.unlink(w, home, n, b, s, after)
	}
	if n != w.n {
		home.latch.Unlock()
	}
	return ok
}
