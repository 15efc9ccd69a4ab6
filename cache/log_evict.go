package cache

import (
	"errors"

	"github.com/offheap/offheap/atomicpool"
	"github.com/offheap/offheap/cache/internal/index"
)

// errStarved means that a lane should get its room from another.
var errStarved = errors.New("cache: starved lane")

// passRate is how many bytes the cursors may pass for each byte written. It
// bounds what one Set can be made to copy.
const passRate = 16

// earn gives a log the credit for a write. Popular's rule has no exceptions, so
// its hand may go a whole lap.
func (l *log) earn(c *Cache, size int64) {
	l.credit = min(l.credit, 0) + passRate*(size+shapeBytes)
	if c.policy == Popular {
		l.credit = max(l.credit, 2*l.weight())
	}
}

// makeRoomFor chooses a queue for the write's entry, and makes room in it.
func (c *Cache) makeRoomFor(w *write, e *change, l *log, old *sighting) (*queue, bool) {
	size, inline := int64(e.payloadBytes())+shapeBytes, e.inline.len()
	if w.earned != l.lane+1 {
		l.earn(c, size)
	}
	w.earned = 0
	q := &l.main
	if c.policy == Adaptive {
		if old.ref.Valid() {
			q = l.queueOf(old.state)
		} else {
			c.history.arrive(e.hash, size)
			roomy := c.spare(l) >= int64(inline+c.segments.bytes)
			if !roomy && !(c.history.returning(e.hash) && c.admit(w, l, int64(inline))) {
				q = &l.window
			}
		}
	}
	if q == &l.main {
		size = 0
	} else {
		c.age(q, c.history.laneTarget())
	}
	return q, c.makeRoom(w, l, q, inline, size)
}

// makeRoomEarly frees what a write will probably need while its bucket is still on
// the way from memory, which takes about as long. If the key turns out to be
// there already, the room waits for the lane's next write.
func (c *Cache) makeRoomEarly(w *write, inline int) {
	lane := c.lanes.turn(w.pass)
	if !logNote(c.lanes.note(lane)).hungry() || c.room.Load() > 0 || !c.lanes.tryLock(c.mode, lane) {
		return
	}
	l, size := &c.logs[lane], int64(inline)+shapeBytes
	l.earn(c, size)
	for l.slack < size+longHeaderBytes && l.credit > 0 && !l.starved && c.free(w, l, size) {
	}
	l.hungry, w.earned = false, lane+1
	c.unlockLog(l)
}

// spare returns how much main could grow without the window falling short.
func (c *Cache) spare(l *log) int64 {
	spare := l.window.weight + l.slack - c.history.laneTarget()
	if room := c.room.Load(); room > 0 {
		spare += room / int64(len(c.logs))
	}
	return spare
}

// admit moves the hand until main has room for size bytes, and reports whether
// the credit was enough.
func (c *Cache) admit(w *write, l *log, size int64) bool {
	for c.spare(l) < size {
		if l.credit <= 0 || !c.stepHand(w, l, false) {
			return false
		}
	}
	return true
}

// makeRoom frees what a payload needs in q. The window is about to grow by
// incoming. It reports false if the room should come from another lane.
//
// It works an entry at a time, and when the credit is spent it goes into debt
// for later writes to pay. Only a segment's worth of debt makes it drop entries
// that the policy would keep.
func (c *Cache) makeRoom(w *write, l *log, q *queue, inline int, incoming int64) bool {
	for {
		short := c.footprint(q, inline) - l.slack
		if short <= 0 {
			return true
		}
		if n := c.draw(short + int64(c.segments.bytes)/4); n > 0 {
			l.slack, l.surveyed = l.slack+n, false
			continue
		}
		if l.credit <= 0 && short <= int64(c.segments.bytes) {
			return true
		}
		if l.starved || !c.free(w, l, incoming) {
			l.starved = false
			return false
		}
	}
}

// reclaim frees up to n bytes in the heaviest lane, and returns how many are now
// the caller's. The caller holds no lane, and has so many bytes of chunks already.
func (c *Cache) reclaim(w *write, n, chunked int64) int64 {
	lane, ok := c.lanes.lockGreatest(c.mode)
	if !ok {
		return 0
	}
	l := &c.logs[lane]
	l.earn(c, n)
	// A victim's chunks go to the cache's room, and not to the lane's slack.
	for l.slack+c.room.Load() < n && c.free(w, l, chunked/int64(len(c.logs))+n) {
	}
	n = max(0, min(n, l.slack))
	l.slack -= n
	c.unlockLog(l)
	return n
}

// free passes one record, and reports false if the log has none.
func (c *Cache) free(w *write, l *log, incoming int64) bool {
	if !l.surveyed {
		c.survey(l)
	}
	force := l.credit <= 0
	compact := l.dirtiest != 0 || l.main.cursor.compacting
	if l.window.weight > 0 && (force || !compact) && l.window.weight+incoming > c.history.laneTarget() && c.popWindow(w, l, force) {
		return true
	}
	return c.stepHand(w, l, force) || c.popWindow(w, l, force)
}

// A passing is a record under a cursor, and the entry that it is part of.
type passing struct {
	sighting // its ref is Valid if the entry is in the index
	bucket   *index.Bucket
	size     int
	weight   int64
}

// examine finds out about the record under a cursor.
func (c *Cache) examine(cur *cursor, p *passing) {
	if c.index.Large() {
		c.prefetchAhead(cur)
	}
	at, data := cur.at, c.segments.data
	first := shapeAt(data[at:])
	p.size = first.recordBytes()
	p.weight = int64(p.size)
	var spill spillHeader
	if first.kind() == spillRecord {
		copy(bytesOf(&spill), data[at:])
		at = spill.head
	}
	p.state, p.tenant = c.segments.header(at).State(), c.segments.tenant(c.segments.holding(at))
	if first.kind() == spillRecord && p.tenant != spill.headTenant {
		return // the head has been passed
	}
	p.decode(data[at:])
	if first.isShort() {
		key := data[at:][first.headerBytes():][:p.keyBytes]
		p.hash = c.hasher.Hash(key)
		p.order = c.hasher.Order(key, p.hash)
	} else if first.kind() == longRecord {
		p.weight += int64(c.segments.roundUp(p.chunked()))
	}
	p.bucket = c.index.Bucket(p.hash)
	p.ref, p.slot = c.index.Locate(p.bucket, p.hash, p.order, at)
}

// prefetchAhead starts to load the buckets of the records that a cursor will
// reach next.
func (c *Cache) prefetchAhead(cur *cursor) {
	const distance, most = 512, 4
	cur.ahead = max(cur.ahead, cur.at)
	for n := 0; n < most && cur.ahead < min(cur.end, cur.at+distance); n++ {
		record := c.segments.data[cur.ahead:]
		s := shapeAt(record)
		if s.isShort() {
			hash := c.hasher.Hash(record[s.headerBytes():][:s.keyBytes()])
			c.index.Bucket(hash).Prefetch()
			c.history.prefetch(hash)
		}
		cur.ahead += index.Location(s.recordBytes())
	}
	prefetch(&c.segments.data[min(cur.ahead+distance, cur.end)])
}

// pass credits a log with the record under a cursor. Its segment stays until
// advance, so the entry can still be copied.
func (l *log) pass(p *passing) {
	l.slack += int64(p.size)
	l.credit -= int64(p.size)
}

// popWindow ends the probation of the window's oldest entry.
func (c *Cache) popWindow(w *write, l *log, force bool) bool {
	cur := &l.window.cursor
	if cur.segment == 0 {
		if l.window.oldest == 0 {
			return false
		}
		c.take(l, cur, l.window.oldest)
	}
	var p passing
	c.examine(cur, &p)
	promote := p.ref.Valid() && !force && p.slot.Hits() > 0 && !c.clock.Passed(p.due)
	if promote {
		// The hand may meet this entry's other record.
		promote = c.admit(w, l, p.weight)
		p = passing{}
		c.examine(cur, &p)
	}
	l.pass(&p)
	if p.ref.Valid() && !(promote && c.keep(l, &l.main, &p, 0)) && c.evict(w, &p) {
		c.history.evictedFromWindow(p.hash)
	}
	c.advance(l, cur, p.size, p.weight)
	return true
}

// stepHand passes the next record of main, or of a segment that is being
// compacted, and reports false if there is none.
func (c *Cache) stepHand(w *write, l *log, force bool) bool {
	cur := &l.main.cursor
	if cur.segment == 0 {
		if !l.surveyed {
			c.survey(l)
		}
		switch {
		case l.dirtiest != 0:
			c.take(l, cur, l.dirtiest)
			cur.compacting = true
		case l.main.oldest != 0:
			c.take(l, cur, l.main.oldest)
		default:
			return false
		}
	}
	var p passing
	c.examine(cur, &p)
	l.pass(&p)
	compact := cur.compacting || l.dirtiest != 0
	if c.policy == Adaptive && !compact {
		c.history.travel(&l.odometer, p.weight, l.main.weight)
	}
	if p.ref.Valid() {
		hits, spared := p.slot.Hits(), compact
		if !compact {
			hits, spared = c.afterLap(hits)
		}
		spared = spared && !force && !c.clock.Passed(p.due) && c.keep(l, cur.from, &p, hits)
		if !spared && c.evict(w, &p) && c.policy == Adaptive {
			c.history.evictedFromMain(p.hash)
		}
	}
	c.advance(l, cur, p.size, p.weight)
	return true
}

// keep moves an entry to the end of q, unless the log is too deep in debt.
func (c *Cache) keep(l *log, q *queue, p *passing, hits uint8) bool {
	if l.slack-c.footprint(q, p.headBytes()+int(p.spillBytes)) < -2*int64(c.segments.bytes) {
		return false
	}
	c.move(l, q, &p.sighting, p.due, hits) // if it fails, a writer has removed the entry
	return true
}

// move copies an entry's records to the end of q, and repoints its slot. Its
// chunks stay where they are.
func (c *Cache) move(l *log, q *queue, s *sighting, due deadline, hits uint8) bool {
	fresh := sighting{header: s.header}
	fresh.due = due
	inline := pieces{c.head(s), nil}
	if s.shape.isShort() {
		inline = pieces{inline.first[:s.keyBytes], inline.first[s.keyBytes:]}
	} else if s.spillBytes > 0 {
		inline.second = c.spill(s)
	}
	c.append(l, q, &fresh, inline)
	if !c.unmoved(s) || !s.ref.Replace(c.mode, s.slot, fresh.slot.WithHits(hits)) {
		c.bury(&fresh)
		return false
	}
	c.bury(s)
	return true
}

// evict removes an entry that a cursor is passing, and reports whether it was
// there and live.
func (c *Cache) evict(w *write, p *passing) bool {
	cause := removalCause(!c.clock.Passed(p.due), Evicted)
	if !c.unlink(w, &p.sighting, 0, cause) {
		return false
	}
	c.vacate(p.bucket, w.bucket, p.ref, p.order)
	return cause == Evicted
}

// survey looks at a sample of a log's segments. If much of them is dead or
// expired, the hand should compact the worst before it evicts anything: without
// that, overwrites would push out a set of keys that fits.
func (c *Cache) survey(l *log) {
	const samples, stride = 32, 2654435761 // a prime, so the walk meets every segment
	n, size := uint64(c.segments.pool.Cap()), int64(c.segments.bytes)
	var seen, total, most int64
	var worst segmentRef
	now := deadline(-1)
	for range min(n, uint64(samples*len(c.logs))) {
		l.sample = uint32((uint64(l.sample) + stride) % n)
		if m := c.segments.mark(atomicpool.Index(l.sample)); m.stage() != stageClosed || m.lane() != l.lane {
			continue
		}
		info := &c.segments.info[l.sample]
		garbage := info.dead.Load()
		if info.timedBytes > 0 {
			if now < 0 {
				now = c.clock.Now()
			}
			if info.latest <= now {
				garbage = max(garbage, int64(info.timedBytes))
			}
		}
		if seen, total = seen+1, total+garbage; garbage > most {
			most, worst = garbage, segmentRef(l.sample+1)
		}
	}
	if l.surveyed, l.dirtiest = true, 0; most >= size/2 || total >= seen*size/16 {
		l.dirtiest = worst
	}
	if c.policy == Adaptive {
		c.history.fit(c.counters.Sum(countEntries))
	}
	l.starved = len(c.logs) > 1 && l.weight()+2*size < c.meanWeight()/4*3
}
