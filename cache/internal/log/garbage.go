package log

import (
	"math/bits"

	"github.com/offheap/offheap/cache/internal/expiry"
)

// Nothing live is evicted until the engine knows that garbage is scarce:
//
//   - Dead bytes are counted, and must be under an eighth of the log.
//   - Each segment is due when it could hold more than 5/32 in expired bytes, or
//     1/32 more by deadlines that were brought forward. None must be due.
//
// The lanes hide about 5% more, and moves waste up to 8% at the ends of segments.
// So over 75% of what fits is live at an eviction, or 60% if entries expire.
const (
	deadShare = 4 // all in thirty-seconds
	dueShare  = 5
	ripeShare = 3 // less than dueShare, so that few surveys are in vain
	tinyShare = 1
)

// part returns so many thirty-seconds of a segment.
func (l *Log) part(share int64) int64 { return l.plan.SegmentBytes / 32 * share }

// addDead counts bytes of a segment as dead.
func (l *Log) addDead(ln *lane, id segmentID, bytes int64) {
	l.env.Mode.Add(&l.segment(id).dead, bytes)
	if ln.newGarbage += bytes; ln.newGarbage > l.plan.SegmentBytes/4 {
		l.env.Mode.Add(&l.shared.garbage, ln.newGarbage)
		ln.newGarbage = 0
	}
}

// bury gives up the memory of an entry that no slot leads to.
func (l *Log) bury(w *writer, at location, h *header) {
	if h.shape.isShort() {
		l.buryRecord(w.lane, at)
		return
	}
	if l.buryPieces(w.lane, at, h.inLog); h.chain != 0 {
		l.unqueueChain(w, h.chain)
	}
}

func (l *Log) buryPieces(ln *lane, head location, inLog int) {
	for p, more := l.firstPiece(head), true; more; {
		at := p.at
		more = l.nextPiece(&p, inLog)
		l.buryRecord(ln, at)
	}
}

// buryRecord is its caller's last use of the segment: a cursor that sees the mark
// does not wait for the latch, and may free the segment at once.
func (l *Log) buryRecord(ln *lane, at location) {
	s := l.shapeAt(at)
	l.addDead(ln, l.segmentOf(at), int64(s.recordBytes()))
	l.markDead(at, s)
}

// weight returns what a record takes of the scarcer of two things, in bytes: the
// log, or the index.
func (l *Log) weight(recordBytes int) int64 {
	return max(int64(recordBytes), l.plan.Segments*l.plan.SegmentBytes/l.plan.MaxEntries)
}

// noteNewDeadline comes before an entry's deadline is changed where it lies.
func (l *Log) noteNewDeadline(w *writer, e *entry, d expiry.Deadline) {
	if d >= e.deadline { // its segment may come due early, and be surveyed in vain
		return
	}
	w.lane.noteDeadline(d)
	s := l.segment(l.segmentOf(e.slot.location()))
	if int64(d) < s.due.Load() && l.env.Mode.Add(&s.shortened, l.weight(e.inLog)) > l.part(tinyShare) {
		l.lockQueues(w)
		l.lowerDue(s, 0)
		l.unlockQueues()
	}
	if e.chain != 0 {
		l.lockQueues(w)
		l.lowerDue(l.segment(e.chain.first()), d)
		l.unlockQueues()
	}
}

// muchDead reports whether dead bytes are too many to evict beside. The chains that
// Sets are filling count too, since they will leave as much garbage. But one such chain
// can be over the limit by itself, and each of its many evictions would then look through
// every segment. So they count only if the garbage has changed since a search found none.
func (l *Log) muchDead(ln *lane) bool {
	dead := l.shared.garbage.Load() + ln.newGarbage
	return dead+l.copies.used.Load() >= l.deadLimit &&
		(dead >= l.deadLimit || abs(dead-l.searchedInVain.Load()) >= l.plan.SegmentBytes)
}

func abs(n int64) int64 { return max(n, -n) }

// mayHaveGarbage is the quick test that comes before each eviction.
func (l *Log) mayHaveGarbage(w *writer, need need) bool {
	due := l.shared.nextDue.Load()
	return need == needBytes && l.muchDead(w.lane) || due <= l.shared.latest.Load() || l.expired(w, expiry.Deadline(due))
}

// noteTime returns the latest time that any writer has brought to the queues. One that
// was descheduled after reading the clock must not evict beside what has since expired.
// The caller holds the queues' flag.
func (l *Log) noteTime(w *writer) expiry.Deadline {
	if now := int64(w.now - 1); now > l.shared.latest.Load() {
		l.shared.latest.Store(now)
	}
	return expiry.Deadline(l.shared.latest.Load())
}

// findGarbage starts the lane's compactor on something worth compacting, if there
// is anything.
func (l *Log) findGarbage(w *writer, need need) bool {
	c := &w.lane.cursors[compactor]
	if l.shared.nextDue.Load() != int64(expiry.Never) {
		l.time(w)
	}
	for range l.plan.Segments {
		l.lockQueues(w)
		now := l.noteTime(w)
		deadWillDo := need == needBytes && l.muchDead(w.lane)
		id, due := l.choose(now, deadWillDo)
		if id == 0 && deadWillDo {
			l.searchedInVain.Store(l.shared.garbage.Load() + w.lane.newGarbage)
		}
		s := l.segment(id)
		if id != 0 {
			l.begin(w, c, id)
			w.lane.lastUsed = l.shared.serial
		}
		if due = due && c.chain == 0; due {
			s.due.Store(int64(expiry.Never))
			s.shortened.Store(0)
		}
		if l.unlockQueues(); id != 0 && now > max(0, w.now-1) {
			l.readClock(w)
		}
		if !due {
			return id != 0
		}
		next := l.survey(c, now)
		l.lockQueues(w)
		if next > now {
			l.setAside(w.lane, c)
			l.lowerDue(s, next)
		} else {
			s.due.Store(0) // in case it is set aside
		}
		l.unlockQueues()
		if next <= now {
			return true
		}
	}
	return false
}

// choose goes round the segments until it has seen a fair sample, and among them
// one that is due or, if dead ones will do, worth compacting. After a whole lap it
// knows when the next is due. The caller holds the queues' flag.
func (l *Log) choose(now expiry.Deadline, deadWillDo bool) (id segmentID, due bool) {
	const sample = 64
	sh, used := l.shared, min(l.shared.used, segmentID(l.plan.Segments))
	var deadest, soonest segmentID
	mostDead, firstDue := int64(0), int64(expiry.Never)
	seen := segmentID(0)
	for ; seen < used && (seen < sample || firstDue > int64(now) && mostDead < l.part(deadShare)); seen++ {
		if sh.scanned++; sh.scanned > used || sh.scanned == 0 {
			sh.scanned = 1
		}
		if s := l.segment(sh.scanned); s.lane == 0 && (s.kind == closed || s.kind == queued) {
			if d := s.due.Load(); d < firstDue {
				soonest, firstDue = sh.scanned, d
			}
			if dead := s.dead.Load(); deadWillDo && dead > mostDead && s.kind == closed {
				deadest, mostDead = sh.scanned, dead
			}
		}
	}
	if seen == used && firstDue != sh.nextDue.Load() {
		sh.nextDue.Store(firstDue)
	}
	switch {
	case firstDue <= int64(now) && mostDead < l.plan.SegmentBytes/2:
		return soonest, true
	case mostDead >= l.part(tinyShare):
		return deadest, false
	}
	return 0, false
}

// survey returns when the segment of a cursor is next due, and now if it is worth
// compacting. It sorts the time that records have left into powers of two.
func (l *Log) survey(c *cursor, now expiry.Deadline) expiry.Deadline {
	var weights [64]int64
	var earliest [64]expiry.Deadline
	for at := c.at; at < c.end; {
		s := l.shapeAt(at)
		d, size := expiry.Never, s.recordBytes()
		weight := size
		if s&dead == 0 && l.isShort(s) {
			d = l.recordAt(at).deadline(s)
		} else if s&dead == 0 && s.isHead() { // its fragments count with it
			d, weight = expiry.Deadline(l.headAt(at).deadline.Load()), max(size, int(l.headAt(at).inLog))
		}
		if at += location(size); d != expiry.Never {
			class := bits.Len64(uint64(max(now, d)-now)) & 63
			if weights[class] == 0 || d < earliest[class] {
				earliest[class] = d
			}
			weights[class] += l.weight(weight)
		}
	}
	if weights[0] >= l.part(ripeShare) {
		return now
	}
	sum := int64(0)
	for class, weight := range weights {
		if sum += weight; sum >= l.part(dueShare) {
			return earliest[class]
		}
	}
	return expiry.Never
}
