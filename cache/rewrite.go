package cache

import (
	"github.com/offheap/offheap/cache/internal/index"
	"github.com/offheap/offheap/internal/atomics"
)

// rewrite gives a short record a new value of the same size where it lies, and
// reports whether it could. Appending would leave a dead record behind, and in a
// nearly full cache each of those costs several moves to compact.
func (c *Cache) rewrite(w *write, e *change, old *sighting) bool {
	if e.touch || e.version != 0 || e.valueBytes > maxShortValue || old.shape != shortShape(len(e.key), int(e.valueBytes), e.due) {
		return false
	}
	// The segment's lane keeps the hand away from the record.
	l := &c.logs[segmentMarkOf(old.state).lane()]
	if !c.lanes.tryLock(c.mode, l.lane) {
		return false
	}
	done := c.rewriteInLane(w, e, l, old)
	c.unlockLog(l)
	return done
}

// rewriteInLane first points the slot to a copy of the new record, past the end
// of an open segment. So readers never see the old one half written, and never
// wait for it.
func (c *Cache) rewriteInLane(w *write, e *change, l *log, old *sighting) bool {
	size, at := old.shape.shortBytes(), old.slot.Location()
	home, q := c.segments.holding(at), &l.window
	if c.rest(q) < size {
		q = &l.main
	}
	// An entry that a cursor is about to reach is better off at the end of its queue.
	if c.rest(q) < size || !c.stillThere(old) || c.segments.mark(home).stage() == stageTaken {
		return false
	}
	payload, _ := c.keepsake(old)
	w.note(payload, old, Replaced)
	if e.due != never {
		c.segments.info[home].latest = max(c.segments.info[home].latest, e.due)
	}

	h := header{shape: old.shape, due: e.due}
	fill := func(at index.Location) {
		inline := e.inline
		payload := h.encode(c.segments.data[at:][:size])
		atomics.Yield()
		inline.read(payload)
	}
	slot := old.slot.WithHits(min(old.slot.Hits()+1, c.maxHits))
	if c.mode.IsOwned() {
		fill(at)
		old.ref.Store(c.mode, slot)
		return true
	}
	spare := c.segments.start(q.open.index()) + index.Location(q.fill)
	fill(spare)
	old.ref.Store(c.mode, index.NewSlot(e.hash, spare))
	c.segments.renew(home)
	fill(at)
	old.ref.Store(c.mode, slot)
	c.segments.renew(q.open.index())
	return true
}
