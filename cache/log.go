package cache

import (
	"github.com/offheap/offheap/atomicpool"
	"github.com/offheap/offheap/cache/internal/index"
	"github.com/offheap/offheap/internal/atomics"
)

// A log is one lane of a Cache: two queues of segments, of which FIFO and Popular
// use only main.
//
// Every byte is paid for before it is appended. A log gets its slack from the
// cache's room while there is any, and then from the records that its cursors
// pass. So the segments never run out, and no lane needs a fixed share.
type log struct {
	window, main queue
	lane         int
	slack        int64 // paid for and not used; at least minus two segments
	credit       int64 // what the cursors may still pass before they stop sparing entries
	odometer     odometer

	// dirtiest is the segment to compact next, as of the last survey.
	dirtiest segmentRef
	surveyed bool
	sample   uint32 // where the next survey begins
	starved  bool   // the lane holds much less than the others
	hungry   bool   // its last write was of a new key, and left no slack for another

	_ [128]byte // keeps lanes off each other's cache lines
}

// A queue is a list of segments. Records go in at the newest, which is open, and
// a cursor takes them from the oldest.
type queue struct {
	mark           segmentMark // of its segments, but for the stage
	oldest, newest segmentRef
	open           segmentRef // newest, unless a cursor has taken the open segment
	fill           int        // of the open segment
	young          segmentRef // the oldest segment that is marked young
	// weight is the size of the records not yet passed, with their chunks.
	weight   int64
	appended int64 // the weight ever added
	cursor   cursor
}

// A cursor reads a segment that it has taken out of its queue. Main's is the hand.
type cursor struct {
	segment    segmentRef
	from       *queue // the hand also compacts the window's segments
	at, end    index.Location
	ahead      index.Location // the first record whose bucket was not prefetched
	unusedEnd  int64          // what was paid for past end
	compacting bool
}

func (l *log) init(lane int) {
	l.lane, l.sample = lane, uint32(lane)
	l.main.mark = segmentMark(lane) << laneShift
	l.window.mark = l.main.mark | windowSegment
}

func (l *log) weight() int64 { return l.window.weight + l.main.weight }

// queueOf returns this log's queue of the same kind as a segment's.
func (l *log) queueOf(s atomicpool.State) *queue {
	if segmentMarkOf(s)&windowSegment != 0 {
		return &l.window
	}
	return &l.main
}

// unlockLog gives up a lane, and any slack that it has no near use for.
func (c *Cache) unlockLog(l *log) {
	if surplus := l.slack - int64(c.segments.bytes); surplus > 0 {
		l.slack -= surplus
		c.mode.Add(&c.room, surplus)
	}
	note := logNote(l.weight()) << 1
	if l.hungry {
		note |= 1
	}
	c.lanes.unlock(c.mode, l.lane, uint64(note))
}

// A logNote is what a log shows to those who do not hold it: | weight | hungry:1 |.
type logNote uint64

func (n logNote) weight() int64 { return int64(n >> 1) }
func (n logNote) hungry() bool  { return n&1 != 0 }

// meanWeight returns what the logs hold on average.
func (c *Cache) meanWeight() int64 {
	var sum int64
	for i := range c.logs {
		sum += logNote(c.lanes.note(i)).weight()
	}
	return sum / int64(len(c.logs))
}

// draw takes up to n bytes of the cache's room.
func (c *Cache) draw(n int64) int64 {
	if n = min(n, c.room.Load()); n <= 0 {
		return 0
	}
	if short := min(n, -c.mode.Add(&c.room, -n)); short > 0 { // another was faster
		c.mode.Add(&c.room, short)
		n -= short
	}
	return n
}

// rest returns the unused bytes of a queue's open segment.
func (c *Cache) rest(q *queue) int {
	if q.open == 0 {
		return 0
	}
	return c.segments.bytes - q.fill
}

// worthSplitting reports whether the rest of a segment is too much to waste.
func (c *Cache) worthSplitting(rest int) bool {
	return rest >= max(c.segments.bytes/64, 2*longHeaderBytes)
}

// footprint returns the most that appending a payload to q can cost.
func (c *Cache) footprint(q *queue, inline int) int64 {
	n := longHeaderBytes + inline
	if rest := c.rest(q); n > rest {
		if c.worthSplitting(rest) {
			return int64(n + spillHeaderBytes)
		}
		n += rest
	}
	return int64(n)
}

// append writes an entry's records at the end of a queue, and pays for them. On
// entry s has the sizes, deadline, hash and order, and the version if the record
// must be long. On return it is a sighting of the records, in no slot yet.
func (c *Cache) append(l *log, q *queue, s *sighting, inline pieces) {
	n := inline.len()
	s.spillBytes, s.shape = 0, sizedShape(longRecord, longHeaderBytes+n)
	if s.version == 0 && s.valueBytes <= maxShortValue {
		s.shape = shortShape(int(s.keyBytes), int(s.valueBytes), s.due)
	}
	if rest := c.rest(q); s.shape.recordBytes() > rest {
		if c.worthSplitting(rest) {
			s.shape = sizedShape(longRecord, rest)
			s.spillBytes = uint32(n - s.headBytes())
		} else {
			c.openSegment(l, q)
		}
	}
	at := c.place(l, q, s.shape.recordBytes(), s.due)
	s.slot, s.state = index.NewSlot(s.hash, at), c.segments.header(at).State()
	if s.shape.isShort() {
		inline.read(s.encode(c.segments.data[at:])[:n])
		return
	}

	if s.version == 0 {
		s.version = c.shortVersion(inline.second) // the same as before it was split
		if s.valueBytes > maxShortValue {
			s.version = c.newVersion()
		}
	}
	s.tenant = c.segments.tenant(q.open.index())
	q.grow(int64(c.segments.roundUp(s.chunked())))
	inline.read(c.head(s))
	atomics.Yield()
	if s.spillBytes > 0 {
		c.openSegment(l, q)
		s.spill = q.open.index()
		s.spillTenant = c.segments.tenant(s.spill)
		size := spillHeaderBytes + int(s.spillBytes)
		h := spillHeader{shape: sizedShape(spillRecord, size), head: at, headTenant: s.tenant}
		copy(c.segments.data[c.place(l, q, size, s.due):], bytesOf(&h))
		inline.read(c.spill(s))
	}
	s.encode(c.segments.data[at:])
}

func (q *queue) grow(n int64) { q.weight, q.appended = q.weight+n, q.appended+n }

// place claims the next bytes of the open segment.
func (c *Cache) place(l *log, q *queue, size int, due deadline) index.Location {
	at := c.segments.start(q.open.index()) + index.Location(q.fill)
	q.fill += size
	q.grow(int64(size))
	l.slack -= int64(size)
	if due != never {
		info := &c.segments.info[q.open.index()]
		info.latest, info.timedBytes = max(info.latest, due), info.timedBytes+int32(size)
	}
	return at
}

// openSegment closes a queue's open segment, paying for what is left of it, and
// opens another.
func (c *Cache) openSegment(l *log, q *queue) {
	if q.open != 0 {
		i := q.open.index()
		c.segments.info[i].fill = int32(q.fill)
		c.segments.setMark(i, c.segments.mark(i).withStage(stageClosed))
		q.grow(int64(c.rest(q)))
		l.slack -= int64(c.rest(q))
	}
	i := c.segments.acquire(c.mode, c.newVersion())
	ref, info := segmentRef(i+1), &c.segments.info[i]
	c.mode.Add(&info.dead, -info.dead.Load())
	info.latest, info.timedBytes, info.born, info.older, info.newer = 0, 0, q.appended, q.newest, 0
	if q.newest == 0 {
		q.oldest = ref
	} else {
		c.segments.info[q.newest.index()].newer = ref
	}
	q.newest, q.open, q.fill = ref, ref, 0

	m := q.mark | stageOpen
	if q == &l.window {
		if m |= youngSegment; q.young == 0 {
			q.young = ref
		}
	}
	c.segments.setMark(i, m)
}

// age lets hits count again in the segments that have left the window's youngest
// quarter. A burst of hits right after a miss says little of an entry's future.
func (c *Cache) age(q *queue, target int64) {
	for q.young != 0 {
		i := q.young.index()
		if q.appended-c.segments.info[i].born < target/4+int64(c.segments.bytes)/2 {
			return
		}
		c.segments.setMark(i, c.segments.mark(i)&^youngSegment)
		q.young = c.segments.info[i].newer
	}
}

// take removes a segment from its queue, for a cursor to read.
func (c *Cache) take(l *log, cur *cursor, ref segmentRef) {
	i := ref.index()
	info, q := &c.segments.info[i], l.queueOf(c.segments.pool.At(i).State())
	if info.older == 0 {
		q.oldest = info.newer
	} else {
		c.segments.info[info.older.index()].newer = info.newer
	}
	if info.newer == 0 {
		q.newest = info.older
	} else {
		c.segments.info[info.newer.index()].older = info.older
	}
	if q.young == ref {
		q.young = info.newer
	}
	start := c.segments.start(i)
	*cur = cursor{segment: ref, from: q, at: start, ahead: start}
	if q.open == ref {
		q.open, info.fill = 0, int32(q.fill)
	} else {
		cur.unusedEnd = int64(c.segments.bytes) - int64(info.fill)
	}
	cur.end = start + index.Location(info.fill)
	if l.dirtiest == ref {
		l.dirtiest = 0
	}
	c.segments.setMark(i, q.mark|stageTaken)
}

// advance moves a cursor past a record of the given weight, which it has dealt
// with, and frees its segment after the last.
func (c *Cache) advance(l *log, cur *cursor, size int, weight int64) {
	cur.at += index.Location(size)
	cur.from.weight -= weight
	if cur.at == cur.end {
		cur.from.weight -= cur.unusedEnd
		l.slack += cur.unusedEnd
		c.mode.Store(&c.segments.pool.At(cur.segment.index()).Value.tenant, c.newVersion())
		c.segments.release(cur.segment.index())
		*cur, l.surveyed = cursor{}, false
	}
}
