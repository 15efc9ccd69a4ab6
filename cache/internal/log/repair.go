package log

import (
	"cmp"
	"slices"

	"github.com/offheap/offheap/cache/internal/expiry"
	"github.com/offheap/offheap/internal/atomics"
	"github.com/offheap/offheap/internal/stripe"
)

// A killed process is a writer that is frozen for good. Readers survive those, so
// the index and every record that it leads to are whole at each instant. Only what
// the dead writer held is in doubt: its lane, one latch, and the queues' flag.
//
// Whoever has waited for one of them takes the lane over and repairs all three. It
// may be killed too, so every step is safe to repeat.

// patientWaits is how often a writer waits, for about half a millisecond in all,
// before it asks whether a holder is alive.
var patientWaits = func() int {
	if atomics.Explored { // whose threads wait only until another has run
		return 0
	}
	return 111
}()

// laneNamed returns the number of the lane that a flag's holder has.
func (l *Log) laneNamed(holder uint64) int { return int(holder-1) & (len(l.lanes) - 1) }

func (l *Log) names(holder uint64, w *writer) bool {
	return holder != 0 && l.laneNamed(holder) == int(w.id-1)
}

// rescueLanes repairs the lanes of dead members, and reports whether it found any.
// It waits for nothing but the queues' flag, so the caller may hold a lane and a
// latch.
func (l *Log) rescueLanes() (found bool) {
	for i := range l.lanes {
		flag := &l.lanes[i].flag
		token := flag.Load()
		if token == 0 || token == l.token || l.member.alive(token) || !flag.CompareAndSwap(token, l.token) {
			continue
		}
		if l.gone() { // see takeLane
			flag.CompareAndSwap(l.token, token)
			break
		}
		w := writer{lane: &l.lanes[i], id: uint8(i + 1)}
		l.repair(&w)
		l.unlock(&w)
		found = true
	}
	return found
}

// rescue is for a writer that has waited long, perhaps for the latch of a bucket,
// whose number plus one it gives. It reports whether it has repaired anything.
func (l *Log) rescue(blocker uint64) bool {
	if found := l.rescueLanes(); found || blocker == 0 {
		return found
	}
	// Only damage leaves a latch that names a free lane.
	var w writer
	latch := &l.bucketAt(blocker - 1).latch
	if holder := uint64(latch.Load().Holder()); holder == 0 || !l.tryLane(&w, l.laneNamed(holder)) {
		return false
	}
	defer l.unlock(&w)
	if !l.names(uint64(latch.Load().Holder()), &w) {
		return false
	}
	w.lane.bucket = blocker - 1
	l.repair(&w)
	return true
}

// rescueQueues is rescue for the queues' flag, by a writer that has a lane.
func (l *Log) rescueQueues(w *writer) bool {
	// If damage has made the flag name the writer's lane, a repair would wait for it for good.
	if !l.names(l.shared.flag.Load(), w) && l.rescueLanes() {
		return true
	}
	other := writer{lane: w.lane, id: w.id}
	if holder := l.shared.flag.Load(); !l.names(holder, w) {
		if other = (writer{}); holder == 0 || !l.tryLane(&other, l.laneNamed(holder)) {
			return false
		}
		defer l.unlock(&other)
	}
	if !l.names(l.shared.flag.Load(), &other) {
		return false
	}
	order := make([]segmentID, 0, l.plan.Segments)
	stripe.Pin()
	l.rebuild(order)
	l.unlockQueues()
	return true
}

// repair puts right what the last holder of the writer's lane was doing.
func (l *Log) repair(w *writer) {
	ln, order := w.lane, make([]segmentID, 0, l.plan.Segments)
	if l.names(l.shared.flag.Load(), w) {
		stripe.Pin() // as lockQueues would have
		if l.shared.cells.has(ln.cell) {
			ln.cell = 0
		}
	} else {
		l.lockQueues(w)
	}
	l.takeSegments(w)
	l.rebuild(order)
	l.shared.repairs.Add(1)
	l.unlockQueues()

	i := min(ln.bucket, uint64(len(l.buckets)-1))
	ln.bucket = i
	if b := l.bucketAt(i); l.names(uint64(b.latch.Load().Holder()), w) {
		w.bucket = b
		b.latch.Invalidate()
		l.finishRewrite(w)
		l.pruneList(w)
		l.dropStrayChains(w)
		w.unlatch()
	}
	ln.cell = 0
}

// takeSegments closes the segments that a lane has open, and takes its cursors out
// of theirs. The caller then rebuilds the queues.
func (l *Log) takeSegments(w *writer) {
	ln := w.lane
	for id := range l.eachUsed {
		s := l.segment(id)
		if s.kind == opened && l.names(uint64(s.lane), w) {
			if o := ln.open[s.queue&1]; o.end == l.startOf(id+1) {
				s.size = uint32(min(o.at-l.startOf(id), location(l.plan.SegmentBytes)))
			}
			s.dead.Add(l.plan.SegmentBytes - int64(s.size))
			l.shared.serial++
			s.serial = l.shared.serial
			s.kind = closed
		}
		if s.kind == closed && l.names(uint64(s.lane), w) {
			for i := range ln.cursors {
				if c := &ln.cursors[i]; c.segment == id {
					s.dead.Add(c.passed)
				}
			}
			s.due.Store(0)
			s.lane = 0
		}
	}
	ln.open, ln.cursors, ln.owed = [2]openSegment{}, [3]cursor{}, 0
}

// eachUsed yields the segments that have ever been used.
func (l *Log) eachUsed(yield func(segmentID) bool) {
	for id := segmentID(1); id <= min(l.shared.used, segmentID(l.plan.Segments)) && yield(id); id++ {
	}
}

// rebuild makes every list and count agree with the kinds of the segments. The
// caller holds the queues' flag, and has allocated room for all their ids.
func (l *Log) rebuild(order []segmentID) {
	sh := l.shared
	sh.used, sh.freeHead, sh.pinned = min(sh.used, segmentID(l.plan.Segments)), 0, 0
	isChain := func(s *segment) bool { return s.kind == queued || s.kind == loose && !s.holders.empty() }
	unused, garbage, entries := l.plan.Segments-int64(sh.used), int64(0), int64(0)
	for id := range l.eachUsed {
		s := l.segment(id)
		first := l.segment(chainID(s.chain.Load()).first())
		if s.kind != closed && s.kind != opened && (s.kind != chunk && s != first || !isChain(first) || first.chain.Load() != s.chain.Load()) {
			s.kind, s.lane = free, 0
			s.dead.Store(0)
			s.newer, sh.freeHead, unused = sh.freeHead, id, unused+1
			continue
		}
		if s.kind == closed || s.kind == queued {
			order = append(order, id)
		}
		if s.pinned = s.pinned && isChain(s) && !s.holders.empty(); s.pinned {
			sh.pinned += int64(s.size)
		}
		garbage += s.dead.Load()
	}
	slices.SortFunc(order, func(a, b segmentID) int { return cmp.Compare(l.segment(a).serial, l.segment(b).serial) })
	for q := range sh.queues {
		sh.queues[q].oldest, sh.queues[q].newest = 0, 0
		sh.queues[q].length.Store(0)
	}
	for _, id := range order {
		l.link(id)
		l.lowerDue(l.segment(id), expiry.Never)
	}
	for i := range l.lanes { // their holders may be changing these, so the sums may be a little off
		garbage -= l.lanes[i].newGarbage
		entries += l.lanes[i].entries.Load() - l.lanes[i].newEntries
	}
	sh.free.Store(unused)
	sh.garbage.Store(garbage)
	sh.entries.Store(entries)
	l.rebalance()
}

// finishRewrite brings an entry home if its slot points to the lane's scratch.
func (l *Log) finishRewrite(w *writer) {
	var e entry
	scratch := l.scratchOf(w.id)
	s := l.shapeAt(scratch)
	if !l.isShort(s) {
		return
	}
	key := l.recordAt(scratch).key(s)
	hash := l.env.Hasher.Hash(key)
	if l.bucketOf(hash) == w.lane.bucket && l.find(key, hash, &e) && e.slot.location() == scratch {
		copy(l.bytesAt(w.lane.home, s.shortBytes()), l.bytesAt(scratch, s.shortBytes()))
		l.publish(e.place, e.slot.movedTo(w.lane.home))
	}
}

// dropStrayChains unqueues the chains of the writer's bucket that no slot leads to.
func (l *Log) dropStrayChains(w *writer) {
	for id := range l.eachUsed {
		var e entry
		s := l.segment(id)
		// Others may be changing the header, unless it is such a chain's.
		chain := chainID(s.chain.Load())
		if hash, order := s.hash, s.order; s.kind == queued && l.bucketOf(hash) == w.lane.bucket {
			l.lockQueues(w)
			same := s.kind == queued && chainID(s.chain.Load()) == chain && s.hash == hash && s.order == order
			l.unlockQueues()
			if same && !l.search(hash, order, &e, func() bool { return e.chain == chain }) {
				l.unqueueChain(w, chain)
			}
		}
	}
}
