package log

import (
	"github.com/offheap/offheap/cache/internal/index"
	"github.com/offheap/offheap/cache/internal/keyhash"
	"github.com/offheap/offheap/cache/internal/policy"
	"github.com/offheap/offheap/cache/internal/record"
	"github.com/offheap/offheap/cache/internal/space"
	"github.com/offheap/offheap/internal/work"
)

// A cursor empties a closed segment, one record at a time, or deals with one
// chain. It hashes each record a little before it gets there, and starts to load
// its bucket.
type cursor struct {
	segment       space.ID
	order         uint32       // of the chain's key
	chain         record.Chain // set in place of a segment
	at, look, end record.Location
	passed        int64 // bytes that it has moved or evicted, which are not counted as dead
	in, out       uint32
	hashes        [lookahead]uint64 // of the records from at to look, as a ring
}

const lookahead = 8

func (c *cursor) busy() bool   { return uint64(c.segment)|uint64(c.chain) != 0 }
func (c *cursor) hash() uint64 { return c.hashes[c.out%lookahead] }

// begin claims an element of a queue for the writer's lane.
func (c *cursor) begin(w *writer, q space.Queues, id space.ID) {
	claim := q.Claim(id, w.id)
	*c = cursor{
		segment: claim.Segment, at: claim.Start, look: claim.Start, end: claim.End,
		chain: claim.Chain, order: claim.Owner.Order, hashes: [lookahead]uint64{claim.Owner.Hash},
	}
	w.lane.lastUsed = q.Serial()
}

// setAside leaves the segment for another cursor to begin again.
func (c *cursor) setAside(q space.Queues, ln *lane) {
	if c == &ln.cursors[compactor] && c.segment != 0 {
		q.MakeDue(c.segment, 0) //guard:survey-left
		ln.survey.active = false
	}
	c.unclaim(q, ln)
}

func (c *cursor) unclaim(q space.Queues, ln *lane) {
	q.Unclaim(c.segment, c.passed, &ln.unreportedDead)
	*c = cursor{}
}

// lookAhead fills the ring.
func (c *cursor) lookAhead(l *Log) {
	for ; c.look < c.end && c.in-c.out < lookahead; c.in++ {
		r := l.data.At(c.look)
		s, hash := r.Shape(), uint64(0)
		if size := s.ShortBytes(); !s.IsLiveShort() || size > l.data.ShortBytes() {
			hash, c.look = l.data.OwnerAt(c.look).Hash, c.look+record.Location(s.Bytes())
			if s.IsDead() {
				continue
			}
		} else {
			c.look += record.Location(size)
			if h := &l.env.Hasher; keyhash.Fits(s.KeyBytes()) && !h.Prefix {
				key := text(r.Key(s))
				hash = keyhash.Join(h.Front(keyhash.Front(key)), h.Back(keyhash.Back(key)), len(key))
			} else {
				hash = h.Hash(r.Key(s))
			}
		}
		c.hashes[c.in%lookahead] = hash
		l.index.At(l.index.Address(l.index.Route(hash), hash)).Prefetch()
	}
	l.data.PrefetchRun(c.look, 7) // each record's miss would otherwise wait for the one before
}

// pass deals with the next record of a busy cursor.
func (c *cursor) pass(w *writer, v verdict) outcome {
	if c.chain != 0 {
		return c.passChain(w, v)
	}
	l := w.log
	if c.in-c.out <= lookahead/2 {
		in := c.in
		c.lookAhead(l)
		for ; v == export && in != c.in; in++ {
			l.Successor().index.For(c.hashes[in%lookahead]).Prefetch()
		}
	}
	r := gone
	w.allowance--
	work.Add(work.Records, 1)
	if c.at < c.end {
		s := l.data.ShapeAt(c.at)
		size := s.Bytes()
		if !s.IsDead() {
			if !w.tryLatch(c.hash()) { //guard:cursor-latch
				return blocked
			}
			r = c.passRecord(w, s, v)
			w.unlatch() //guard:cursor-unlatch
			if r == hit {
				return hit
			}
		}
		if r == gone || r == evicted {
			w.lane.reclaimDebt -= int64(size)
		}
		c.at += record.Location(size)
		c.out++
	}
	if c.at >= c.end || c.end-c.at > record.Location(l.plan.SegmentBytes) {
		c.finish(w)
	}
	return r
}

// finish frees the segment. A lane's cursor goes on to the next while it has the lock.
func (c *cursor) finish(w *writer) {
	q := w.lockQueues()
	defer q.Unlock()
	q.Emptied(c.segment)
	c.segment = 0
	if c == &w.lane.cursors[compactor] {
		reclaimer{w}.surveyNext(q)
	}
	for in := range policy.Queue(2) {
		if c == &w.lane.cursors[in] && (in == policy.Main) == (w.log.firstQueue == policy.Main || w.log.space.WindowShort()) {
			c.beginOldest(w, q, in)
		}
	}
}

// beginOldest reports whether a queue had anything to begin.
func (c *cursor) beginOldest(w *writer, q space.Queues, in policy.Queue) bool {
	id := q.Oldest(in)
	if id != 0 {
		c.begin(w, q, id)
	}
	return id != 0
}

// passRecord is pass under the latch.
func (c *cursor) passRecord(w *writer, s record.Shape, v verdict) outcome {
	var e index.Entry
	var p record.Walk
	if !c.findOwner(w, s, &e, &p) {
		return gone
	} else if s.IsLease() {
		return c.passLease(w, &e, v)
	}
	if v != drop && v != export && (s.IsFragment() || e.Chain != 0) && !w.expired(e.Deadline) {
		if c.move(w, &e, &p, v, e.Slot.Hits()) {
			return moved
		}
		v = drop
	}
	from := w.log.space.QueueOf(c.segment)
	hits, r := v.judge(w, &e, from)
	if r == hit || (r == spared || r == moved) && c.move(w, &e, &p, v, hits) {
		return r
	}
	// If it was spared, there is nowhere to move it. The reserve makes that rare.
	r = v.expel(w, &e, c.hash(), r, from)
	if s.IsShort() {
		c.passed += int64(s.ShortBytes())
	} else {
		w.markGarbage(&e)
	}
	return r
}

// passChain is pass for a chain, which never moves.
func (c *cursor) passChain(w *writer, v verdict) outcome {
	const cost = 16 // for the lock
	w.allowance -= cost
	work.Add(work.Records, 1)
	chain := c.chain
	c.chain = 0
	if !w.tryLatch(c.hash()) {
		return blocked
	}
	var e index.Entry
	if !w.log.index.Search(record.Owner{Hash: c.hash(), Order: c.order}, &e, func() bool { return e.Chain == chain }) {
		w.unqueueChain(chain) // it has just left, unless its slot is damaged
		w.unlatch()
		return gone
	}
	hits, r := v.judge(w, &e, w.queueOf(&e))
	switch r {
	case hit:
		c.chain = chain
	case spared, moved:
		e.Place.Set(index.LiveSlot(c.hash(), e.Slot.Location(), hits))
		renewChain(w, &e, v == promote) //guard:renew-chain
	default:
		r = v.expel(w, &e, c.hash(), r, w.queueOf(&e))
		w.markGarbage(&e)
		w.lane.reclaimDebt = min(0, w.lane.reclaimDebt)
	}
	w.unlatch()
	return r
}

func renewChain(w *writer, e *index.Entry, promoted bool) {
	q := w.lockQueues()
	q.RenewChain(e.Chain, e.Deadline, promoted)
	q.Unlock()
}

// findOwner finds the entry that has the record at the cursor, and for a fragment
// also what links to it.
func (c *cursor) findOwner(w *writer, s record.Shape, e *index.Entry, p *record.Walk) bool {
	l, b, owner := w.log, w.bucket, record.Owner{Hash: c.hash()}
	if r := l.data.At(c.at); l.data.IsShort(s) {
		for m := b.Match(owner.Hash); m != 0; m = m.Rest() {
			if found := b.First(m).Load(); found.LeadsTo(owner.Hash, c.at) {
				e.Place, e.Slot, e.View = b.First(m), found, b.Latch.View()
				e.SetShort(r, s)
				return true
			}
		}
		owner.Order = l.env.Hasher.Order(r.Key(s), owner.Hash)
	} else {
		owner.Order = l.data.OwnerAt(c.at).Order
	}
	return l.index.Search(owner, e, func() bool {
		if !s.IsFragment() || !e.Shape.IsHead() {
			return e.Slot.Location() == c.at
		}
		for *p = l.data.FirstPiece(e.Slot.Location()); l.data.NextPiece(p, e.InLog); {
			if p.At == c.at {
				return true
			}
		}
		return false
	})
}

// move copies the record at the cursor to the end of a queue, and makes its entry use the
// copy. It may take the reserved segments, and reports false if even those are gone.
func (c *cursor) move(w *writer, e *index.Entry, p *record.Walk, v verdict, hits uint8) bool {
	l, to := w.log, policy.Main
	if v == keep {
		to = l.space.QueueOf(c.segment)
	}
	t, size := &w.lane.tails[to], l.data.ShapeAt(c.at).Bytes()
	if record.Location(size) > t.Room() && !w.rotateSegment(to, 0) {
		return false
	}
	at := t.Next()
	l.data.Copy(at, c.at, size)
	l.data.PrefetchRun(at+record.Location(size)+2*record.LineBytes, 3) // or a later latch waits for a later copy's misses
	w.allowance -= size / bytesPerStep
	work.Add(work.BytesMoved, size)
	t.Advance(at + record.Location(size))
	t.NoteDeadline(e.Deadline)
	if p.AtFragment() {
		p.Relink(at)
		// The slot's new stamp warns those who are reading the old fragment.
		e.Place.Set(index.LiveSlot(c.hash(), e.Slot.Location(), hits)) //guard:fragment-moved
	} else {
		e.Place.Set(index.LiveSlot(c.hash(), at, hits))
	}
	c.passed += int64(size)
	return true
}
