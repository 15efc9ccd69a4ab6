package log

import (
	"math"
	"slices"

	"github.com/offheap/offheap/cache/internal/engine"
	"github.com/offheap/offheap/cache/internal/policy"
)

// A migration empties a sealed engine into its successor, oldest segment first, and
// gives back each one's pages. If the entries do not all fit, it drops those of a
// rank below the cutoff, and the oldest of that rank until the excess has gone.
type migration struct {
	cursor  cursor
	flushed bool
	cutoff  int
	excess  footprint
	// removed is what a step had evicted when the clock panicked. The next reports it.
	removed []removal
}

// A footprint is what entries take in an engine.
type footprint struct{ bytes, entries int64 }

func (f footprint) plus(g footprint) footprint {
	return footprint{f.bytes + g.bytes, f.entries + g.entries}
}

func (f footprint) minus(g footprint) footprint {
	return footprint{f.bytes - g.bytes, f.entries - g.entries}
}

func (f footprint) anyLeft() bool { return f.bytes > 0 || f.entries > 0 }

// footprint returns what an entry takes, with its part of what is wasted at the
// ends of segments.
func (p *Plan) footprint(h *header) footprint {
	if int64(h.payloadBytes()) > p.MaxEntryBytes {
		return footprint{}
	}
	bytes := int64(shortBytes(h.payloadBytes(), h.deadline))
	waste := min(bytes, max(p.SegmentBytes/64, 256))
	if bytes > p.ShortBytes {
		inLog := int64(p.inLog(h.payloadBytes()))
		bytes = headBytes + inLog + (inLog+headBytes)/(p.PieceBytes-pieceHeaderBytes)*pieceHeaderBytes + 4
		waste = headBytes
	}
	bytes += (bytes*waste + p.SegmentBytes/2) / p.SegmentBytes
	return footprint{bytes + int64(p.chunks(h.payloadBytes()))*p.SegmentBytes, 1}
}

// capacity returns what fits while so many segments stay free.
func (p *Plan) capacity(free int64) footprint {
	return footprint{(p.Segments - free) * p.SegmentBytes, p.MaxEntries}
}

// A census is the footprints that an engine's entries would have, by rank.
type census [2*15 + 1]footprint

// rank orders entries by their hits. A young one's have not been counted, so it
// comes after those with one.
func (l *Log) rank(e *entry) int {
	if e.slot.hits() < 2 && e.chain == 0 && l.isYoung(e.slot.location()) {
		return 3
	}
	return 2 * int(e.slot.hits())
}

// census counts the live entries, as they would lie under a plan.
func (l *Log) census(p *Plan) *census {
	var c census
	var e entry
	now := l.env.Clock.Now()
	visit := func(e *entry) bool {
		if e.deadline > now {
			rank := l.rank(e)
			c[rank] = c[rank].plus(p.footprint(&e.header))
		}
		return true
	}
	for i := range uint64(len(l.buckets)) {
		l.walk(i, visit, &e, func(bool) {})
	}
	return &c
}

// best returns the footprint of the highest ranks, as far as they fit in so many bytes.
func (c *census) best(bytes int64) (sum footprint) {
	for _, f := range slices.Backward(c[:]) {
		if room := bytes - sum.bytes; f.bytes > room {
			return sum.plus(footprint{room, int64(float64(f.entries) * float64(room) / float64(f.bytes))})
		}
		sum = sum.plus(f)
	}
	return sum
}

// Seal gives the Log a successor of another budget, or else changes nothing. With
// no EntryBytes, the index is planned for the entries that there are.
func (l *Log) Seal(b Budget) error {
	const fairSample = 100
	tune := b.EntryBytes == 0
	if u := l.usage(); tune && (u.Entries >= fairSample || u.Bytes > l.plan.MappedBytes/2) {
		b.EntryBytes = int(max(1, u.Bytes/max(1, u.Entries)))
	} else if tune {
		b.EntryBytes = int(l.plan.EntryBytes)
	}
	p, err := NewPlan(b)
	if err != nil {
		return err
	}
	ranks := l.census(&p)
	// Those that stay may be far smaller than the mean, and each needs a slot.
	if kept := ranks.best(p.capacity(0).bytes); tune && kept.entries > p.MaxEntries {
		segmentBytes := p.SegmentBytes
		b.EntryBytes = int(max(1, kept.bytes/kept.entries-shapeBytes))
		if p, err = NewPlan(b); err != nil {
			return err
		}
		if p.SegmentBytes != segmentBytes {
			ranks = l.census(&p)
		}
	}
	return l.seal(p, ranks)
}

// SealFor is Seal with a plan.
func (l *Log) SealFor(p Plan) error { return l.seal(p, l.census(&p)) }

func (l *Log) seal(p Plan, ranks *census) error {
	total := ranks.best(math.MaxInt64)
	m := new(migration)
	switch {
	case !total.minus(p.capacity(p.LowWater() + p.Lanes)).anyLeft():
	case p.MappedBytes >= l.plan.MappedBytes: // what holds them now will still do so
		grown := l.plan
		grown.MappedBytes, grown.MaxEntryBytes = p.MappedBytes, max(p.MaxEntryBytes, l.plan.MaxEntryBytes)
		grown.fit(p.MappedBytes)
		p = grown
	default:
		m.excess = total.minus(p.capacity(p.Reserve() + 2))
		for m.cutoff < len(ranks)-1 && m.excess.minus(ranks[m.cutoff]).anyLeft() {
			m.excess = m.excess.minus(ranks[m.cutoff])
			m.cutoff++
		}
	}
	next, err := New(l.env, p)
	if err != nil {
		return err
	}
	l.migration = m
	l.advance(sealed, next)
	return nil
}

// keeps reports whether an entry is among those that fit.
func (m *migration) keeps(l *Log, e *entry) bool {
	if rank := l.rank(e); rank != m.cutoff || !m.excess.anyLeft() {
		return rank >= m.cutoff
	}
	m.excess = m.excess.minus(l.Successor().plan.footprint(&e.header))
	return false
}

// Drain moves the entries of one segment to the successor; see engine.Replaceable.
// It holds a lane and a latch for one entry at a time.
func (l *Log) Drain() (done bool, report func()) {
	var w writer
	m := l.migration
	for i := 0; !m.flushed; i++ { // which also waits for writers from before the seal
		for !l.tryLane(&w, i) {
			l.pause(&w)
		}
		l.lockQueues(&w)
		l.flush(w.lane)
		l.unlockQueues()
		l.unlock(&w)
		m.flushed = i == len(l.lanes)-1
	}
	w.removed = m.removed
	defer func() { m.removed = w.removed }()
	done = !m.cursor.busy() && !l.beginDraining(&w)
	for m.cursor.busy() && l.lockLane(&w) {
		if l.pass(&w, &m.cursor, export) == blocked {
			l.retry(&w)
		}
		l.unlock(&w)
	}
	if removed := w.removed; removed != nil {
		w.removed = nil
		report = func() { l.finish(&writer{removed: removed}) }
	}
	return done, report
}

// beginDraining gives back the pages of free segments, and starts the migration's
// cursor on the oldest thing that is left, if there is any.
func (l *Log) beginDraining(w *writer) bool {
	for l.lockLane(w) {
		l.lockQueues(w)
		var freed, oldest segmentID
		if l.shared.freeHead != 0 {
			freed = l.allocate(0)
			l.segment(freed).kind = released
		} else if oldest = l.oldestIn(policy.Main); oldest == 0 {
			oldest = l.oldestIn(policy.Window)
		}
		if oldest != 0 {
			l.begin(w, &l.migration.cursor, oldest)
		}
		l.unlockQueues()
		if l.unlock(w); freed == 0 {
			return oldest != 0
		}
		_ = l.releasePages(freed, freed+1) // Retire tries again, and reports a failure
	}
	return false
}

// follow returns the successor of an engine that is not open, once a key's entry
// has gone there.
func (l *Log) follow(w *writer, key string, hash uint64) (*Log, error) {
	if l.lock(w, hash, sealed) {
		var e entry
		if l.findHeld(w, w.bucket.match(hash), key, hash, &e) {
			cause := engine.Expired
			if !l.expired(w, e.deadline) {
				cause = l.export(w, &e, hash, true)
			}
			l.remove(w, &e, cause, 0)
		}
		l.unlock(w)
	}
	if next := l.Successor(); next != nil {
		return next, nil
	}
	return nil, engine.ErrClosed
}

// export copies an entry to the successor, if it is wanted there and fits, and
// returns the cause with which it leaves this engine. The successor's writers never
// wait for this one's, so holding the latch meanwhile is safe.
func (l *Log) export(w *writer, e *entry, hash uint64, wanted bool) engine.Cause {
	next := l.Successor()
	if !wanted || e.payloadBytes() > next.MaxEntryBytes() {
		return engine.Evicted
	}
	inner, returned := writer{now: w.now}, false
	defer func() {
		if w.removed = append(w.removed, inner.removed...); !returned { // the clock has panicked
			l.unlock(w)
		}
	}()
	c := change{hash: hash, valueBytes: e.valueBytes, deadline: e.deadline, version: e.version, restoring: true, moving: true, hits: e.slot.hits()}
	start := l.bytesAt(e.slot.location()+shapeBytes, e.inLog)
	if !e.shape.isShort() {
		buffer := borrow(max(e.keyBytes, next.plan.inLog(e.payloadBytes())))
		defer buffers.Put(buffer)
		start = *buffer
		l.copyPayload(start, e, 0)
	}
	c.key, c.inLog = text(start[:e.keyBytes]), source{start[:e.keyBytes], start[e.keyBytes:]}
	// These fail only if the cache is being closed.
	if e.payloadBytes() <= next.maxInLog {
		_, _ = next.store(&inner, &c)
	} else {
		_, _ = next.storeCopy(&inner, &c, func(dst []byte, offset int) error {
			l.copyPayload(dst, e, offset)
			return nil
		})
	}
	returned = true
	return engine.None
}
