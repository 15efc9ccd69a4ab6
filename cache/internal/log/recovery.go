package log

import (
	"runtime"

	"github.com/offheap/offheap/cache/internal/index"
	"github.com/offheap/offheap/cache/internal/record"
	"github.com/offheap/offheap/cache/internal/space"
	"github.com/offheap/offheap/internal/atomics"
)

// A recovery undoes what the dead members of a shared Log have left.
//
// A killed process is a writer that is frozen for good. Readers survive those, so
// the index and every record that it leads to are whole at each instant. Only what
// the dead writer held is in doubt: its lane, its latches, and the queues' lock.
//
// Whoever has waited for one of them takes the lane over and repairs all three. It
// may be killed too, so every step is safe to repeat.
type recovery struct{ log *Log }

// sharedPatience returns the patience of a shared Log, which lasts about half a millisecond.
func sharedPatience() uint64 {
	if atomics.Explored { // whose threads wait only until another has run
		return 0
	}
	return 107
}

// laneNamed returns the number of the lane that a lock's holder has.
func (r recovery) laneNamed(holder uint64) int { return int(holder-1) & (len(r.log.lanes) - 1) }

// names reports whether a lock's holder is the writer's lane.
func (r recovery) names(holder uint64, w *writer) bool {
	return holder != 0 && r.laneNamed(holder) == int(w.id-1)
}

// reapDeadMembers undoes whatever dead members have left, and reports whether it found any.
// The caller holds nothing.
func (r recovery) reapDeadMembers() bool {
	defer runtime.KeepAlive(r.log)
	rescued := r.rescueLanes()
	return r.log.roster.ReapDead(func(member int) bool { return r.forget(member, false) }) || rescued
}

// forget ends the references and reservations of a member whose lock the caller has.
// If the mapping has no other member, it ends everyone's, and rebuilds the queues in
// case of damage. It reports false if the Log has retired.
func (r recovery) forget(member int, alone bool) bool {
	l, w := r.log, writer{log: r.log}
	var sorter space.Sorter
	if alone {
		sorter = l.space.NewSorter()
	}
	if !w.lockLane() {
		return false
	}
	defer w.unlock()
	isDead := func(other int) bool { return alone || other == member }
	q := w.lockQueues()
	defer q.Unlock()
	l.roster.CancelReservations(isDead)
	if alone {
		q.ForgetMembers()
		r.rebuild(q, sorter)
	} else {
		q.ForgetMember(member)
	}
	return true
}

// rescueLanes repairs the lanes of dead members, and reports whether it found any.
// It waits for nothing but the queues' lock, so the caller may hold a lane and a
// latch.
func (r recovery) rescueLanes() (found bool) {
	l, own := r.log, r.log.roster.Token()
	for i := range l.lanes {
		lock := &l.lanes[i].lock
		token := lock.Load()
		if token == 0 || token == own {
			continue
		}
		if l.roster.Alive(token) { //guard:holder-alive
			continue
		}
		if !lock.CompareAndSwap(token, own) { //guard:take-over
			continue
		}
		if l.memory.hasLeft() { // see lane.tryLock
			lock.CompareAndSwap(own, token)
			break
		}
		w := writer{log: l, lane: &l.lanes[i], id: uint8(i + 1)}
		r.repair(&w)
		w.unlock()
		found = true
	}
	return found
}

// rescue is for a writer that has waited long, perhaps for the latch of a bucket. It reports
// whether it has repaired anything.
func (r recovery) rescue(b blocker) bool {
	found := r.rescueLanes()
	if found || !b.met {
		return found
	}
	// Only damage leaves a latch that names a free lane.
	w, latch := writer{log: r.log}, &r.log.index.At(b.bucket).Latch
	holder := uint64(latch.Load().Holder())
	if holder == 0 || !w.tryLane(r.laneNamed(holder)) {
		return false
	}
	defer w.unlock()
	if r.log.index.Shape() != b.shape || !r.names(uint64(latch.Load().Holder()), &w) {
		return false
	}
	w.lane.bucket = b.bucket
	r.repair(&w)
	if r.names(uint64(latch.Load().Holder()), &w) { // a damaged table has led to a line that is no bucket
		latch.Unlock()
	}
	return true
}

// rescueQueues is rescue for the queues' lock, by a writer that has a lane.
func (r recovery) rescueQueues(w *writer) bool {
	s := &r.log.space
	// If damage has made the lock name the writer's lane, a repair would wait for it for good.
	if !r.names(s.Holder(), w) && r.rescueLanes() {
		return true
	}
	other := writer{log: r.log, lane: w.lane, id: w.id}
	if holder := s.Holder(); !r.names(holder, w) {
		other.lane = nil
		if holder == 0 || !other.tryLane(r.laneNamed(holder)) {
			return false
		}
		defer other.unlock()
	}
	if !r.names(s.Holder(), &other) {
		return false
	}
	sorter := s.NewSorter()
	q := s.Inherit()
	r.rebuild(q, sorter)
	q.Unlock()
	return true
}

// repair puts right what the last holder of the writer's lane was doing.
func (r recovery) repair(w *writer) {
	l, ln, sorter := r.log, w.lane, r.log.space.NewSorter()
	var q space.Queues
	if r.names(l.space.Holder(), w) {
		q = l.space.Inherit()
	} else {
		q = w.lockQueues()
	}
	q.SettleCells(&ln.spareCells, &ln.cell)
	r.confiscate(q, w)
	r.rebuild(q, sorter) //guard:rebuild
	l.space.History().Repairs.Add(1)
	q.Unlock()

	ln.bucket = l.index.Bound(ln.bucket)
	b := l.index.At(ln.bucket)
	if r.names(uint64(b.Latch.Load().Holder()), w) {
		b.Latch.Invalidate()
		r.finishRewrite(w)    //guard:finish-rewrite
		w.pruneList()         //guard:prune-list
		r.dropStrayChains(w)  //guard:stray-chains
		r.finishRevocation(w) //guard:finish-revocation
	}
	ln.cell, ln.revocation.active = 0, 0
	if len(ln.targets.All()) > 0 {
		for a := range w.stepLatches {
			l.index.At(a).Latch.Invalidate()
			w.dropStrays(a) //guard:repair-step
		}
		w.endStep()
	}
	if r.names(uint64(b.Latch.Load().Holder()), w) {
		b.Latch.Unlock()
	}
}

// startAfresh is for a writer that can make no room. It forgets whatever could be the cause, if damaged.
func (r recovery) startAfresh(w *writer) {
	sorter := r.log.space.NewSorter()
	q := w.lockQueues()
	defer q.Unlock()
	q.ForgetTime()
	r.confiscate(q, w)
	r.rebuild(q, sorter)
}

// confiscate takes its segments from the writer's lane. The caller then rebuilds the queues.
func (r recovery) confiscate(q space.Queues, w *writer) {
	ln := w.lane
	q.Confiscate(func(id uint8) bool { return r.names(uint64(id), w) }, &ln.tails, func(id space.ID) (passed int64) {
		for i := range ln.cursors {
			if c := &ln.cursors[i]; c.segment == id {
				passed += c.passed
			}
		}
		return passed
	})
	ln.cursors, ln.survey.active, ln.reclaimDebt = [3]cursor{}, false, 0
}

func (r recovery) rebuild(q space.Queues, sorter space.Sorter) {
	r.log.index.SetDue(0)
	q.Rebuild(sorter, r.sumLanes)
}

// sumLanes may be a little off, since the lanes' holders may be changing their counts.
func (r recovery) sumLanes() (reportedEntries, unreportedDead int64) {
	for i := range r.log.lanes {
		ln := &r.log.lanes[i]
		reportedEntries += ln.entries.Load() + ln.leases.Load() - ln.unreportedEntries
		unreportedDead += ln.unreportedDead
	}
	return reportedEntries, unreportedDead
}

// finishRewrite brings an entry back to its record if its slot points to the lane's scratch.
func (r recovery) finishRewrite(w *writer) {
	var e index.Entry
	l, scratch := r.log, r.log.data.Scratch(w.id)
	s := l.data.ShapeAt(scratch)
	if !l.data.IsShort(s) {
		return
	}
	key := l.data.At(scratch).Key(s)
	hash := l.env.Hasher.Hash(key)
	if l.index.Find(hash) == w.lane.bucket && l.find(key, hash, &e) && e.Slot.Location() == scratch {
		l.data.Copy(w.lane.rewritten, scratch, s.ShortBytes()) //guard:copy-home
		e.Place.Publish(l.env.Mode, e.Slot.MovedTo(w.lane.rewritten))
	}
}

// finishRevocation revokes what the lane's write would have, if that has taken effect.
func (r recovery) finishRevocation(w *writer) {
	var e index.Entry
	planned := &w.lane.revocation
	if planned.active == 0 || r.log.index.Find(planned.hash) != w.lane.bucket {
		return
	}
	if !w.findOwned(record.Owner{Hash: planned.hash, Order: planned.order}, &e) {
		e.Slot = 0
	}
	if !e.Slot.Same(planned.before) || e.Slot == 0 { //guard:write-took-effect
		w.revoke(nil)
	}
}

// dropStrayChains unqueues the chains of the writer's bucket that no slot leads to.
func (r recovery) dropStrayChains(w *writer) {
	for c := range r.log.space.QueuedChains {
		if r.log.index.Find(c.Owner.Hash) != w.lane.bucket {
			continue
		}
		q := w.lockQueues()
		queued := q.IsQueued(c)
		q.Unlock()
		var e index.Entry
		if queued && !r.log.index.Search(c.Owner, &e, func() bool { return e.Chain == c.Chain }) {
			w.unqueueChain(c.Chain)
		}
	}
}
