package log

import (
	"cmp"

	"github.com/offheap/offheap/cache/internal/engine"
	"github.com/offheap/offheap/cache/internal/index"
	"github.com/offheap/offheap/cache/internal/policy"
	"github.com/offheap/offheap/cache/internal/record"
	"github.com/offheap/offheap/cache/internal/space"
)

// A migration empties a sealed engine into its successor, oldest segment first, and
// gives back each one's pages. If the entries do not all fit, it drops those of a
// rank below the cutoff, and the oldest of that rank until the excess has gone.
type migration struct {
	log     *Log
	cursor  cursor
	flushed int // how many lanes have been
	cutoff  int
	excess  footprint
	// removed is what a step had evicted when the clock panicked. The next reports it.
	removed []removal
}

// Drain moves the entries of one segment to the successor; see engine.Replaceable.
// It holds a lane and a latch for one entry at a time.
func (l *Log) Drain() (done bool, report func()) {
	m := l.migration
	for ; m.flushed < len(l.lanes); m.flushed++ {
		m.flushLane(m.flushed)
	}
	w := writer{log: l, removed: m.removed}
	defer func() { m.removed = w.removed }()
	done = !m.cursor.busy() && !m.beginNext(&w)
	for m.cursor.busy() && w.lockLane() {
		did := m.cursor.pass(&w, export)
		w.unlock()
		if did == blocked {
			w.pause()
		}
	}
	if removed := w.removed; removed != nil {
		w.removed = nil
		report = (&writer{log: l, removed: removed}).finish
	}
	return done, report
}

// flushLane also waits for the lane's writer from before the seal.
func (m *migration) flushLane(i int) {
	w := writer{log: m.log}
	for !w.tryLane(i) {
		w.pause() //guard:await-writer
	}
	q := w.lockQueues()
	w.lane.flush(m.log, q)
	q.Unlock()
	w.unlock()
}

// beginNext gives back the pages of free segments, and starts the cursor on the oldest
// thing that is left, if there is any.
func (m *migration) beginNext(w *writer) bool {
	for w.lockLane() {
		q := w.lockQueues()
		freed, oldest := q.Abandon(), space.ID(0)
		if freed == 0 {
			oldest = cmp.Or(q.Oldest(policy.Main), q.Oldest(policy.Window))
		}
		if oldest != 0 {
			m.cursor.begin(w, q, oldest)
		}
		q.Unlock()
		w.unlock()
		if freed == 0 {
			return oldest != 0
		}
		_ = m.log.memory.releasePages(freed, freed+1) // Retire tries again, and reports a failure
	}
	return false
}

// follow takes the writer from an engine that is not open to its successor, once a key's
// entry has gone there.
func (w *writer) follow(key string, hash uint64) error {
	if w.lock(hash, sealed) { //guard:move-own-key
		var e index.Entry
		if w.find(w.bucket.Match(hash), key, hash, &e) {
			cause := engine.Expired
			if !w.expired(e.Deadline) {
				cause = w.log.migration.export(w, &e, hash)
			}
			w.remove(&e, cause)
		}
		w.unlock()
	}
	next := w.log.Successor()
	if next == nil {
		return w.log.whyClosed()
	}
	w.log = next
	return nil
}

// exportIfKept is export for the cursor, which evicts an entry that is not among those that fit.
func (m *migration) exportIfKept(w *writer, e *index.Entry, hash uint64) engine.Cause {
	switch rank := rank(m.log, e); {
	case rank < m.cutoff:
		return engine.Evicted
	case rank == m.cutoff && m.excess.anyLeft():
		m.excess = m.excess.minus(footprintOf(&m.log.Successor().plan, &e.Header))
		return engine.Evicted
	}
	return m.export(w, e, hash)
}

// export copies an entry to the successor, unless it is too large there, and
// returns the cause with which it leaves this engine. The successor's writers never
// wait for this one's, so holding the latch meanwhile is safe.
func (m *migration) export(w *writer, e *index.Entry, hash uint64) engine.Cause {
	l, next := m.log, m.log.Successor()
	if e.PayloadBytes() > next.MaxEntryBytes() {
		return engine.Evicted
	}
	w.unpin() // since the successor's writer may wait
	inner, returned := writer{log: next, now: w.now}, false
	defer func() {
		w.removed = append(w.removed, inner.removed...)
		if !returned { // the clock has panicked
			w.unlock()
		}
	}()
	c := change{hash: hash, valueBytes: e.ValueBytes, deadline: e.Deadline, version: e.Version, restoring: true, moving: true, hits: e.Slot.Hits()}
	start := l.data.BytesAt(e.Slot.Location()+record.ShapeBytes, e.InLog)
	if !e.Shape.IsShort() {
		buffer := borrow(max(e.KeyBytes, next.plan.InLog(e.PayloadBytes())))
		defer buffers.Put(buffer)
		start = *buffer
		l.copyPayload(start, e, 0)
	}
	c.key, c.inLog = text(start[:e.KeyBytes]), record.Source{First: start[:e.KeyBytes], Second: start[e.KeyBytes:]}
	// These fail only if the cache is being closed.
	if e.PayloadBytes() <= next.maxInLog {
		_, _ = c.store(&inner)
	} else {
		_, _ = c.storeCopy(&inner, func(dst []byte, offset int) error {
			l.copyPayload(dst, e, offset)
			return nil
		})
	}
	returned = true
	return engine.None
}
