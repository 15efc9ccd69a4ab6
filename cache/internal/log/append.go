package log

import (
	"github.com/offheap/offheap/cache/internal/expiry"
	"github.com/offheap/offheap/cache/internal/policy"
	"github.com/offheap/offheap/internal/atomics"
)

// An openSegment is where a lane appends for one queue. The zero one has no room.
// Every record before at is whole.
type openSegment struct {
	at, end  location
	earliest expiry.Deadline // of its records
}

func (o *openSegment) rest() location { return o.end - o.at }

// turn closes the lane's open segment of a queue and opens another, if more than
// floor are free.
func (l *Log) turn(w *writer, q policy.Queue, floor int64) bool {
	l.lockQueues(w)
	defer l.unlockQueues()
	id := l.allocate(floor)
	if id == 0 {
		return false
	}
	ln, sh, s := w.lane, l.shared, l.segment(id)
	l.closeOpen(&ln.open[q], q)
	s.due.Store(int64(expiry.Never))
	s.shortened.Store(0)
	var youngUntil int64
	if q == policy.Window {
		youngUntil = l.env.Mode.Add(&sh.opened, 1) + int64(sh.balance.Burst()*float64(l.queuedSegments())+.5)
	}
	s.youngUntil.Store(youngUntil)
	s.queue, s.lane, s.size = q, w.id, 0
	s.kind = opened
	atomics.Yield()
	ln.open[q] = openSegment{l.startOf(id), l.startOf(id + 1), expiry.Never}
	ln.lastUsed, ln.owed = sh.serial, max(0, ln.owed)

	// Each turn looks at one lane, which must not keep its segments if it is idle.
	if i := int(sh.serial) & (len(l.lanes) - 1); sh.serial-l.lanes[i].lastUsed > l.plan.idleSegments() {
		l.tryFlush(i)
	}
	l.countForPatrol(w)
	l.noteTime(w)
	l.rebalance()
	return true
}

// closeOpen puts an open segment in its queue. The caller holds the queues' flag.
func (l *Log) closeOpen(o *openSegment, q policy.Queue) {
	if o.end == 0 {
		return
	}
	id := l.segmentOf(o.end - 1)
	if s := l.segment(id); s.kind == opened {
		s.size = uint32(o.at - l.startOf(id))
		l.lowerDue(s, o.earliest)
		s.kind, s.lane = closed, 0
		l.enqueue(id, q)
	}
	*o = openSegment{}
}

// flush gives a lane's segments to the queues. The caller holds the lane and the
// queues' flag.
func (l *Log) flush(ln *lane) {
	for q := range ln.open {
		if o := &ln.open[q]; o.end != 0 {
			l.addDead(ln, l.segmentOf(o.end-1), int64(o.rest()))
			l.closeOpen(o, policy.Queue(q))
		}
	}
	for i := range ln.cursors {
		l.setAside(ln, &ln.cursors[i])
	}
	l.env.Mode.Add(&l.shared.garbage, ln.newGarbage)
	ln.newGarbage, ln.owed, ln.lastUsed = 0, 0, l.shared.serial
}

// tryFlush flushes lane i if it is free. The caller holds the queues' flag.
func (l *Log) tryFlush(i int) {
	var other writer
	if l.tryLane(&other, i) {
		l.flush(other.lane)
		l.unlock(&other)
	}
}

// append writes a change's records at the end of a queue, and returns where they
// begin. It reports false if that would take one of the reserved segments.
func (l *Log) append(w *writer, c *change, q policy.Queue) (location, bool) {
	o := &w.lane.open[q&1]
	size := location(shortBytes(len(c.key)+c.valueBytes, c.deadline))
	if size > location(l.plan.ShortBytes) || c.chain != 0 {
		return l.appendLong(w, c, q&1)
	}
	if size > o.rest() {
		if o.rest() >= location(max(l.plan.SegmentBytes/64, 256)) { // too much to waste
			return l.appendLong(w, c, q&1)
		}
		if !l.turn(w, q&1, l.reserve) {
			return 0, false
		}
	}
	at := o.at
	l.recordAt(at).put(shortShape(len(c.key), c.valueBytes, c.deadline), c.key, c.inLog.second, c.deadline)
	o.at, o.earliest = at+size, min(o.earliest, c.deadline)
	if !c.restoring {
		l.owe(w.lane, size)
	}
	return at, true
}

// appendLong is append in pieces, which fill each segment to its end.
func (l *Log) appendLong(w *writer, c *change, q policy.Queue) (first location, ok bool) {
	o := &w.lane.open[q]
	inLog := l.plan.inLog(len(c.key) + c.valueBytes)
	order := l.env.Hasher.Order(view(c.key), c.hash)
	var last *head
	for done := 0; last == nil || done < inLog; {
		kind, header := fragmentShape, pieceHeaderBytes
		if last == nil {
			kind, header = headShape, headBytes
		}
		if o.rest() < location(header+8) && !l.turn(w, q, l.reserve) {
			if last != nil {
				l.buryPieces(w.lane, first, done)
			}
			return 0, false
		}
		at := o.at
		n := min(inLog-done, int(min(o.rest(), location(l.plan.PieceBytes)))-header)
		r := l.headAt(at)
		r.shape, r.order, r.hash = kind|shape(header+n), order, c.hash
		if last == nil {
			r.deadline.Store(int64(c.deadline))
			r.version, r.chain = l.versionFor(c), c.chain
			r.keyBytes, r.valueBytes, r.inLog = uint32(len(c.key)), uint64(c.valueBytes), uint32(inLog)
			first, o.earliest = at, min(o.earliest, c.deadline)
		} else {
			atomics.StoreRelease(&last.next, uint64(at))
		}
		c.inLog.copyTo(l.bytesAt(at+location(header), n), done)
		size := location(align(header + n))
		o.at, last, done = at+size, r, done+n
		if !c.restoring {
			l.owe(w.lane, size)
		}
	}
	return first, true
}

// owe notes that a write has taken room, if that is running short. It counts a
// little more, for the ends of segments, and twice as much near the reserve.
func (l *Log) owe(ln *lane, size location) {
	if free := l.shared.free.Load(); free < l.lowWater {
		if ln.owed += int64(size + size/16); free <= l.reserve+1 {
			ln.owed += int64(size)
		}
	}
}

// move copies a record to the end of a queue, and returns its new location. It may
// take the reserved segments, and reports false if even those are gone.
func (l *Log) move(w *writer, from location, size int, deadline expiry.Deadline, q policy.Queue) (location, bool) {
	o := &w.lane.open[q&1]
	if location(size) > o.rest() && !l.turn(w, q&1, 0) {
		return 0, false
	}
	at := o.at
	copy(l.bytesAt(at, size), l.bytesAt(from, size))
	o.at, o.earliest = at+location(size), min(o.earliest, deadline)
	return at, true
}
