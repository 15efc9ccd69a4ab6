package log

import (
	"github.com/offheap/offheap/cache/internal/engine"
	"github.com/offheap/offheap/cache/internal/expiry"
	"github.com/offheap/offheap/cache/internal/keyhash"
	"github.com/offheap/offheap/cache/internal/policy"
)

// A cursor empties a closed segment, one record at a time, or deals with one
// chain. It hashes each record a little before it gets there, and starts to load
// its bucket.
type cursor struct {
	segment       segmentID
	order         uint32  // of the chain's key
	chain         chainID // set in place of a segment
	at, look, end location
	passed        int64 // bytes that it has moved or evicted, which are not counted as dead
	in, out       uint32
	hashes        [lookahead]uint64 // of the records from at to look, as a ring
}

const (
	lookahead = 8
	compactor = 2 // the cursor of a lane that is not a queue's
)

func (c *cursor) busy() bool   { return uint64(c.segment)|uint64(c.chain) != 0 }
func (c *cursor) hash() uint64 { return c.hashes[c.out%lookahead] }

// claim starts a queue's cursor on the oldest thing there, if there is any.
func (l *Log) claim(w *writer, q policy.Queue) bool {
	l.lockQueues(w)
	defer l.unlockQueues()
	id := l.oldestIn(q)
	if id != 0 {
		l.begin(w, &w.lane.cursors[q], id)
		w.lane.lastUsed = l.shared.serial
	}
	return id != 0
}

// begin starts a cursor. The caller holds the queues' flag.
//
// A chain can be deleted at any time, so it is not claimed. It goes to the end of
// its queue, where no other cursor will meet it and where it belongs if it stays.
func (l *Log) begin(w *writer, c *cursor, id segmentID) {
	s := l.segment(id)
	if s.kind != closed {
		*c = cursor{chain: chainID(s.chain.Load()), order: s.order, hashes: [lookahead]uint64{s.hash}}
		l.requeue(id, s.queue&1)
		return
	}
	s.lane = w.id
	start := l.startOf(id)
	*c = cursor{segment: id, at: start, look: start, end: start + location(min(int64(s.size), l.plan.SegmentBytes))}
}

// setAside leaves a cursor's segment for another to begin again. The caller holds
// the queues' flag.
func (l *Log) setAside(ln *lane, c *cursor) {
	if s := l.segment(c.segment); c.segment != 0 && s.kind == closed {
		l.addDead(ln, c.segment, c.passed)
		l.lowerDue(s, expiry.Never)
		s.lane = 0
	}
	*c = cursor{}
}

// end frees the segment that a cursor has emptied.
func (l *Log) end(w *writer, c *cursor) {
	l.lockQueues(w)
	defer l.unlockQueues()
	if l.segment(c.segment).kind == closed {
		l.dequeue(c.segment)
		l.release(c.segment)
		l.rebalance()
	}
	c.segment = 0
}

// A verdict says what a cursor does with a live entry.
type verdict uint8

const (
	keep             verdict = iota // move it within its queue
	promote                         // move it to main, and clear its hits
	dropUnlessHit                   // evict it, or stop short of it
	dropUnlessSpared                // ask the policy
	drop
	export // give it to the successor
)

// An outcome is what one step of a cursor did.
type outcome uint8

const (
	gone    outcome = iota // it passed garbage
	evicted                // it evicted an entry
	spared                 // it moved an entry
	moved                  // it moved a piece, on which no verdict is given
	hit                    // it stopped short of an entry
	blocked                // it stopped short of an entry whose latch is held
	nothing                // it has nowhere to go
)

// lookAhead fills a cursor's ring.
func (l *Log) lookAhead(c *cursor) {
	for ; c.look < c.end && c.in-c.out < lookahead; c.in++ {
		r := l.recordAt(c.look)
		s, hash := r.shape(), uint64(0)
		if size := s.shortBytes(); s >= dead || size > l.shortBytes {
			if hash, c.look = l.headAt(c.look).hash, c.look+location(s.recordBytes()); s&dead != 0 {
				continue
			}
		} else if c.look += location(size); keyhash.Fits(s.keyBytes()) && !l.env.Hasher.Prefix {
			h, key := &l.env.Hasher, text(r.key(s))
			hash = keyhash.Join(h.Front(keyhash.Front(key)), h.Back(keyhash.Back(key)), len(key))
		} else {
			hash = l.env.Hasher.Hash(r.key(s))
		}
		c.hashes[c.in%lookahead] = hash
		l.bucketAt(l.bucketOf(hash)).prefetch()
	}
}

// pass deals with the next record of a busy cursor.
func (l *Log) pass(w *writer, c *cursor, v verdict) outcome {
	if c.chain != 0 {
		return l.passChain(w, c, v)
	}
	if c.in-c.out <= lookahead/2 {
		in := c.in
		for l.lookAhead(c); v == export && in != c.in; in++ {
			l.Successor().prefetch(c.hashes[in%lookahead])
		}
	}
	r := gone
	if c.at < c.end {
		s := l.shapeAt(c.at)
		size := s.recordBytes()
		if s&dead == 0 {
			if !l.tryLatch(w, l.bucketOf(c.hash())) {
				return blocked
			}
			r = l.passRecord(w, c, s, v)
			if w.unlatch(); r == hit {
				return hit
			}
		}
		if r == gone || r == evicted {
			w.lane.owed -= int64(size)
		}
		c.at += location(size)
		c.out++
	}
	if c.at >= c.end || c.end-c.at > location(l.plan.SegmentBytes) {
		l.end(w, c)
	}
	return r
}

// passRecord is pass under the latch.
func (l *Log) passRecord(w *writer, c *cursor, s shape, v verdict) outcome {
	var e entry
	var p pieceWalk
	if !l.findOwner(w, c, s, &e, &p) {
		return gone
	}
	if v != drop && v != export && (s.isFragment() || e.chain != 0) && !l.expired(w, e.deadline) {
		if l.movePiece(w, c, &e, &p, v, e.slot.hits()) {
			return moved
		}
		v = drop
	}
	hits, r := l.judge(w, &e, v, l.segment(c.segment).queue&1)
	if r == hit || r == spared && l.movePiece(w, c, &e, &p, v, hits) {
		return r
	}
	// If it was spared, there is nowhere to move it. The reserve makes that rare.
	r = l.expel(w, &e, c.hash(), v, r, l.segment(c.segment).queue&1)
	if s.isShort() {
		c.passed += int64(s.shortBytes())
	} else {
		l.bury(w, e.slot.location(), &e.header)
	}
	return r
}

// passChain is pass for a chain, which never moves.
func (l *Log) passChain(w *writer, c *cursor, v verdict) outcome {
	chain := c.chain
	if c.chain = 0; !l.tryLatch(w, l.bucketOf(c.hash())) {
		return blocked
	}
	var e entry
	r := moved
	if l.search(c.hash(), c.order, &e, func() bool { return e.chain == chain }) {
		var hits uint8
		switch hits, r = l.judge(w, &e, v, l.queueOf(&e)); r {
		case hit:
			c.chain = chain
		case spared:
			setSlot(e.place, liveSlot(c.hash(), e.slot.location(), hits))
			l.renewChain(w, &e, v == promote)
		default:
			r = l.expel(w, &e, c.hash(), v, r, l.queueOf(&e))
			l.bury(w, e.slot.location(), &e.header)
			w.lane.owed = min(0, w.lane.owed)
		}
	} else if l.member != nil { // it has just left, unless its slot is damaged
		l.unqueueChain(w, chain)
		r = gone
	}
	w.unlatch()
	return r
}

// judge returns what should become of an entry of a queue, and its hits if it stays.
func (l *Log) judge(w *writer, e *entry, v verdict, q policy.Queue) (uint8, outcome) {
	hits := e.slot.hits()
	switch {
	case l.expired(w, e.deadline):
		return 0, gone
	case v == keep:
		return hits, spared
	case v == promote:
		return 0, spared
	case v == dropUnlessHit && hits > 0:
		return hits, hit
	case v == export || q == policy.Window:
		return 0, evicted
	}
	left, stays := l.env.Rules.Pass(hits)
	if w.lane.tally.Passed++; stays {
		if w.lane.tally.Spared++; v == dropUnlessSpared {
			return left, spared
		}
	}
	return 0, evicted
}

// expel unlinks an entry that was judged gone, because it has expired, or that
// leaves a queue alive. The caller buries it.
func (l *Log) expel(w *writer, e *entry, hash uint64, v verdict, judged outcome, q policy.Queue) outcome {
	switch {
	case judged == gone:
		l.unlink(w, e, engine.Expired, 0)
		return gone
	case v == export:
		l.unlink(w, e, l.export(w, e, hash, l.migration.keeps(l, e)), 0)
	default:
		w.lane.tally.Evicted[q&1]++
		l.unlink(w, e, engine.Evicted, l.ghost(q)|slot(hash)&tagMask)
	}
	return evicted
}

// ghost returns what a victim from a queue leaves in its slot, but for its tag.
func (l *Log) ghost(q policy.Queue) slot {
	if l.firstQueue == policy.Main { // only Adaptive has a window, and ghosts
		return 0
	}
	return ghostSlot(l.shared.balance.Now().Ghost(q))
}

// findOwner finds the entry that has the record at a cursor, and for a fragment
// also what links to it.
func (l *Log) findOwner(w *writer, c *cursor, s shape, e *entry, p *pieceWalk) bool {
	b, hash := w.bucket, c.hash()
	var order uint32
	if r := l.recordAt(c.at); l.isShort(s) {
		for m, want := b.match(hash), liveSlot(hash, c.at, 0); m != 0; m = m.rest() {
			if found := slot(b.first(m).Load()); found&^(hitsMask|stampMask) == want {
				e.place, e.slot, e.view = b.first(m), found, b.latch.View()
				e.setShort(r, s)
				return true
			}
		}
		order = l.env.Hasher.Order(r.key(s), hash)
	} else {
		order = l.headAt(c.at).order
	}
	return l.search(hash, order, e, func() bool {
		if !s.isFragment() || e.shape.isShort() {
			return e.slot.location() == c.at
		}
		for *p = l.firstPiece(e.slot.location()); l.nextPiece(p, e.inLog); {
			if p.at == c.at {
				return true
			}
		}
		return false
	})
}

// movePiece moves the record at a cursor, and reports whether there was room.
func (l *Log) movePiece(w *writer, c *cursor, e *entry, p *pieceWalk, v verdict, hits uint8) bool {
	q, size, head := policy.Main, l.shapeAt(c.at).recordBytes(), e.slot.location()
	if v == keep {
		q = l.segment(c.segment).queue
	}
	at, ok := l.move(w, c.at, size, e.deadline, q)
	if !ok {
		return false
	}
	if p.link == nil {
		head = at
	} else {
		p.link.Store(uint64(at))
	}
	setSlot(e.place, liveSlot(c.hash(), head, hits))
	c.passed += int64(size)
	return true
}
