package log

import (
	"github.com/offheap/offheap/cache/internal/engine"
	"github.com/offheap/offheap/cache/internal/expiry"
	"github.com/offheap/offheap/cache/internal/index"
	"github.com/offheap/offheap/cache/internal/policy"
	"github.com/offheap/offheap/cache/internal/record"
	"github.com/offheap/offheap/cache/internal/skiplist"
	"github.com/offheap/offheap/cache/internal/space"
)

// This file has what any writer may do to an entry whose latch it holds.

// find is the Log's, with Get's short cuts. m is the slots that match.
func (w *writer) find(m index.Mask, key string, hash uint64, e *index.Entry) bool {
	l, b := w.log, w.bucket
	for ; m != 0; m = m.Rest() {
		s := b.First(m).Load()
		if !s.MayHold(hash) {
			continue
		}
		r := l.data.At(s.Location())
		r.Warm()
		shape := r.Shape()
		if !shape.IsShortWithKey(len(key)) || !l.data.IsShort(shape) || string(r.Key(shape)) != key {
			return l.find(view(key), hash, e)
		}
		e.Place, e.Slot, e.View = b.First(m), s, b.Latch.View()
		e.SetShort(r, shape)
		return true
	}
	return b.Latch.Load().Filter() != 0 && l.find(view(key), hash, e)
}

// isLive reports whether an entry is live now.
func (w *writer) isLive(e *index.Entry) bool {
	if e.Deadline != expiry.Never {
		w.readClock()
	}
	return !w.expired(e.Deadline)
}

// allows reports whether a precondition holds for a key, whose entry is e if one was found.
func (w *writer) allows(p *engine.Precondition, key string, found bool, e *index.Entry) bool {
	var r engine.Revision
	if found && p.If != engine.Always && w.isLive(e) {
		r.Live = true
		if p.Seen.Live {
			r.Version = w.log.versionOf(e)
		}
	}
	allowed := p.Allows(r) //guard:precondition
	if !allowed && found && p.Retries {
		w.dropIfDamaged(key, e)
	}
	return allowed && (p.Lease == 0 || Leases{w.log}.Stands(key, p.Lease)) //guard:lease-stands
}

// outdate keeps out the loads that a write or a removal has made stale, once it has taken
// effect. Until then it may yet let go of the latch to make room, and a Refresh that was
// kept out so early would return while the old value was still there.
func (w *writer) outdate(key string, hash uint64, p *engine.Precondition) {
	switch l := w.log; {
	case p == nil || p.Outdates():
		if l.env.Loads.Busy(hash) {
			w.unpin()
			l.env.Loads.Outdate(key, hash, l.env.Hasher.WholeOf(key, hash))
		}
	case p.Serial != 0:
		w.unpin()
		l.env.Loads.OutdateBefore(key, hash, l.env.Hasher.WholeOf(key, hash), p.Serial)
	}
	if w.lane.revocation.active != 0 {
		var k leaseKey
		k.set(w.log, key, hash)
		w.revoke(&k)
	}
}

// delete removes a key's entry e, if it was found, and keeps out its loads.
func (w *writer) delete(key string, hash uint64, found bool, e *index.Entry, cause engine.Cause, p *engine.Precondition) {
	if found {
		w.planRevocation(key, hash, e.Slot, p)
		w.remove(e, cause)
	} else {
		w.planRevocation(key, hash, 0, p)
	}
	w.outdate(key, hash, p)
}

// noteRemoval counts an entry that is about to leave, and copies it for OnRemove.
func (w *writer) noteRemoval(e *index.Entry, cause engine.Cause) {
	if cause == engine.None {
		return
	}
	w.log.env.CountRemoval(cause)
	if w.log.env.OnRemove == nil {
		return
	}
	if e.PayloadBytes() > record.VersionedBytes { // so long a copy would hold up the collector
		w.unpin()
	}
	payload, ok := w.log.appendPayload([]byte{}, e, 0, e.PayloadBytes())
	if ok {
		w.removed = append(w.removed, removal{payload, e.KeyBytes, cause})
	}
}

// noteNewDeadline comes before an entry's deadline is changed where it lies.
func (w *writer) noteNewDeadline(e *index.Entry, d expiry.Deadline) {
	if d >= e.Deadline { // its segment may come due early, and be surveyed in vain
		return
	}
	w.lane.noteDeadline(d)
	id := w.log.space.SegmentOf(e.Slot.Location())
	if w.log.space.Shorten(id, d, int64(record.ShortBytes(e.InLog, d))) {
		q := w.lockQueues()
		q.MakeDue(id, 0)
		q.Unlock()
	}
	if e.Chain != 0 {
		q := w.lockQueues()
		q.MakeDue(space.First(e.Chain), d)
		q.Unlock()
	}
}

// queueOf returns the queue in which an entry waits.
func (w *writer) queueOf(e *index.Entry) policy.Queue {
	s := &w.log.space
	if e.Chain != 0 {
		return s.QueueOf(space.First(e.Chain))
	}
	return s.QueueOf(s.SegmentOf(e.Slot.Location()))
}

// remove is unlink and markGarbage.
func (w *writer) remove(e *index.Entry, cause engine.Cause) {
	w.unlink(e, cause, 0)
	w.markGarbage(e)
}

// unlink takes an entry out of the index, and leaves a ghost or an empty slot.
func (w *writer) unlink(e *index.Entry, cause engine.Cause, ghost index.Slot) {
	w.noteRemoval(e, cause)
	w.clearSlot(e, ghost, cause == engine.Evicted)
	w.lane.count(-1, -int64(e.PayloadBytes()))
}

func (w *writer) clearSlot(e *index.Entry, ghost index.Slot, evicted bool) {
	if e.Cell != 0 {
		w.lane.cell = e.Cell
		e.Place.Publish(w.log.env.Mode, 0)
		w.pruneList()
	} else if evicted { // which may take effect as late as it likes
		e.Place.Set(ghost)
	} else {
		e.Place.Publish(w.log.env.Mode, 0)
	}
}

// markGarbage gives up the memory of an entry that its slot no longer leads to.
func (w *writer) markGarbage(e *index.Entry) {
	if e.Shape.IsShort() {
		w.markRecord(e.Slot.Location())
		return
	}
	w.markPieces(e.Slot.Location(), e.InLog)
	if e.Chain != 0 {
		w.unqueueChain(e.Chain)
	}
}

func (w *writer) markPieces(head record.Location, inLog int) {
	for p, more := w.log.data.FirstPiece(head), true; more; {
		at := p.At
		more = w.log.data.NextPiece(&p, inLog)
		w.markRecord(at)
	}
}

// markRecord is its caller's last use of the segment: a cursor that sees the mark
// does not wait for the latch, and may free the segment at once.
func (w *writer) markRecord(at record.Location) {
	l := w.log
	r := l.data.At(at)
	s := r.Shape()
	l.space.AddDead(l.space.SegmentOf(at), int64(s.Bytes()), &w.lane.unreportedDead) //guard:count-then-mark
	r.MarkDead(l.env.Mode, s)
}

func (w *writer) unqueueChain(c record.Chain) {
	q := w.lockQueues()
	q.UnqueueChain(c)
	q.Unlock()
}

// list returns that of the writer's bucket. The lane says which that is, and may be damaged.
func (w *writer) list() skiplist.List {
	return w.log.index.List(w.log.index.Bound(w.lane.bucket))
}

// listVacancy returns an empty slot in the list, or nil if the cells have run out. The
// caller fills it, and then clears the lane's cell.
func (w *writer) listVacancy(order uint32) *index.Place {
	x, list := &w.log.index, w.list()
	c := list.Root()
	if c != 0 && !x.Cell(c).Load().IsLive() {
		list.Admit(order)
		return x.Cell(c)
	}
	if spares := &w.lane.spareCells; !spares.Take(x.Lists(), &w.lane.cell) {
		q := w.lockQueues()
		q.Refill(x.Lists(), spares)
		q.Unlock()
		if !spares.Take(x.Lists(), &w.lane.cell) {
			return nil
		}
	}
	c = w.lane.cell
	x.Cell(c).SetStamped(0)
	list.Admit(order)
	list.Insert(c, order)
	return x.Cell(c)
}

// vacancy returns an empty slot in the writer's bucket or its list, for the caller to fill before it
// clears the lane's cell. If the cells have run out, it evicts from that bucket. The hand's
// victims are seldom in lists, so it could take any number of them to free a cell.
func (w *writer) vacancy(order uint32) (place *index.Place, evicted bool) {
	place = w.bucket.Vacancy(w.log.space.Balance().Now())
	if place == nil {
		place = w.listVacancy(order)
	}
	if place != nil {
		return place, false
	}
	var e index.Entry
	if w.log.index.Coldest(w.bucket, &e) {
		w.evictForIndex(&e)
	} else {
		e.Place.Set(0)
	}
	return e.Place, true
}

func (w *writer) evictForIndex(e *index.Entry) {
	if e.Shape.IsLease() {
		w.dropKey(w.log.data.OwnerAt(e.Slot.Location()), engine.Evicted)
		if e.Place.Load().Same(e.Slot) { // its owner is damaged
			w.clearSlot(e, 0, false)
		}
		return
	}
	cause := engine.Evicted.Unless(w.expired(e.Deadline))
	if cause == engine.Evicted {
		w.log.env.Counters.Add(engine.IndexEvictions, 1)
	}
	w.remove(e, cause)
}

// pruneList frees the lane's cell, unless it holds an entry, and then a root that
// is empty and alone.
func (w *writer) pruneList() {
	x, list := &w.log.index, w.list()
	for range 2 {
		c := w.lane.cell
		if c != 0 && int64(c) <= w.log.plan.Cells && !x.Cell(c).Load().IsLive() && list.Remove(c) {
			w.freeCell()
		}
		w.lane.cell = list.Root()
	}
	w.lane.cell = 0
}

// freeCell is for the lane's cell, once that is in no list.
func (w *writer) freeCell() {
	if s, ln := &w.log.space, w.lane; !s.Put(&ln.spareCells, &ln.cell) {
		q := w.lockQueues()
		q.Spill(w.log.index.Lists(), &ln.spareCells, false)
		q.Unlock()
		s.Put(&ln.spareCells, &ln.cell)
	}
}
