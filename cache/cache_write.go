package cache

import (
	"fmt"
	"slices"

	"github.com/offheap/offheap/cache/internal/index"
	"github.com/offheap/offheap/internal/atomics"
	"github.com/offheap/offheap/internal/gate"
)

// A write is the state of one call that changes a Cache.
//
// A writer takes its bucket's flag and then tries for a lane. It never waits
// while it holds either. The hand needs no flag: it evicts or moves an entry by
// one CAS, so even a flag's holder must expect its bucket's entries to go.
type write struct {
	pass   gate.Pass
	bucket *index.Bucket // set while the writer holds its flag
	earned int           // one more than the lane that has had its credit already

	entries, bytes int64 // changes to the counters, which mostly cancel out
	removed        []removal
}

// A change is what a write is asked to store. It stands apart because what a
// write refers to escapes to the heap, and the caller's key and value must not.
type change struct {
	key  string
	when *terms
	// touch makes it a change of deadline, for whatever entry is there.
	touch bool
	// header describes the new entry, and inline is the part of its payload that
	// is not in chunks.
	header
	inline pieces
}

// A removal is a copy of an entry for OnRemove.
type removal struct {
	payload  []byte
	keyBytes int
	cause    Cause
}

// settle brings the counters up to date and leaves the gate.
func (c *Cache) settle(w *write) {
	if w.entries != 0 {
		c.counters.Add(countEntries, w.entries)
	}
	if w.bytes != 0 {
		c.counters.Add(countBytes, w.bytes)
	}
	w.entries, w.bytes = 0, 0
	c.leave(w.pass)
}

// report tells the user what a finished write removed.
func (c *Cache) report(w *write) {
	for _, r := range w.removed {
		c.onRemove(Key(r.payload[:r.keyBytes]), slices.Clip(r.payload[r.keyBytes:]), r.cause)
	}
}

func (c *Cache) checkSize(key string, valueBytes int) error {
	switch {
	case len(key) > maxKeyBytes:
		return fmt.Errorf("%w: the key has %d bytes, and the limit is %d", ErrTooLarge, len(key), maxKeyBytes)
	case valueBytes > c.maxEntryBytes-len(key):
		return fmt.Errorf("%w: key and value have %d bytes, and the limit is %d", ErrTooLarge, uint64(len(key))+uint64(valueBytes), c.maxEntryBytes)
	}
	return nil
}

// refuse removes the value that a write was meant to replace, and returns why.
func (c *Cache) refuse(key string, when *terms, why error) error {
	if _, _, err := c.remove(key, when); err != nil {
		return err
	}
	return why
}

// put stores an entry if the terms allow it.
func (c *Cache) put(key string, value []byte, due deadline, when *terms) (bool, error) {
	if err := c.checkSize(key, len(value)); err != nil {
		return false, c.refuse(key, when, err)
	}
	var w write
	e := change{key: key, when: when, inline: pieces{view(key), value}}
	e.keyBytes, e.valueBytes, e.due = uint32(len(key)), int64(len(value)), due
	var stored bool
	var err error
	if e.inline.len() <= c.maxInline() {
		stored, err = c.commit(&w, &e)
	} else {
		stored, err = c.commitLarge(&w, &e)
	}
	c.report(&w)
	return stored, err
}

// commit publishes the write's entry if its terms allow it.
func (c *Cache) commit(w *write, e *change) (stored bool, err error) {
	key := view(e.key)
	e.hash = c.hasher.Hash(key)
	e.order = c.hasher.Order(key, e.hash)
	var open bool
	if w.pass, open = c.enter(); !open {
		return false, ErrClosed
	}
	b := c.index.Bucket(e.hash)
	if c.index.Large() {
		b.Prefetch()
		c.history.prefetchArrival(e.hash)
		if e.when.If == always && !e.touch && e.version == 0 && e.valueBytes <= maxShortValue {
			c.makeRoomEarly(w, e.inline.len())
		}
	}
	for wait := (atomics.Backoff{}); ; wait.Wait() {
		b.Lock(c.mode)
		w.bucket = b
		stored, err = c.tryCommit(w, e)
		if stored && e.when.Outdates() {
			c.loads.Outdate(e.key, e.hash)
		}
		w.bucket = nil
		b.Unlock(c.mode)
		if err == errStarved {
			c.mode.Add(&c.room, c.reclaim(w, int64(c.segments.bytes), 0))
		} else if err != errBusy {
			c.settle(w)
			return stored, err
		}
	}
}

// current finds the key's entry for a writer, and returns its stamp if it is
// live. If there is none, s.ref is not Valid.
func (c *Cache) current(w *write, e *change, s *sighting) (live stamp) {
	for c.find(w.bucket, view(e.key), e.hash, s) {
		if c.clock.Passed(s.due) {
			return stamp{}
		}
		if e.when.Seen == (stamp{}) || !s.shape.isShort() { // it has all the stamp that is needed
			return s.stamp()
		}
		if s.version = c.shortVersion(c.head(s)[s.keyBytes:]); c.unmoved(s) {
			return s.stamp()
		}
	}
	s.ref = index.Ref{}
	return stamp{}
}

func (c *Cache) tryCommit(w *write, e *change) (bool, error) {
	var old sighting
	live := c.current(w, e, &old)
	// Close makes every entry look absent.
	if c.gate.Closed() {
		return false, ErrClosed
	}
	if !e.when.Allow(live) || e.touch && live == (stamp{}) {
		return false, nil
	}
	if live != (stamp{}) && c.rewrite(w, e, &old) {
		return true, nil
	}
	lane, ok := c.lanes.lockNext(&c.core, w.pass)
	if !ok {
		return false, errBusy
	}
	l := &c.logs[lane]
	if e.touch {
		stored, err := c.retime(w, e, l, &old)
		c.unlockLog(l)
		return stored, err
	}
	q, ok := c.makeRoomFor(w, e, l, &old)
	if !ok {
		c.unlockLog(l)
		return false, errStarved
	}
	var fresh sighting
	fresh.header = e.header
	c.append(l, q, &fresh, e.inline)
	// The lane is kept until the slot is set, or its hand would pass the record
	// as dead.
	stored := c.publish(w, e, &fresh, &old, live != stamp{})
	if !stored {
		c.bury(&fresh)
	}
	l.hungry = !old.ref.Valid() && l.slack < int64(e.inline.len())+longHeaderBytes
	c.unlockLog(l)
	if !stored && c.gate.Closed() {
		return false, ErrClosed
	}
	return stored, nil
}

// publish points a slot to a new record. While the flag is held, the old entry
// can only move, which changes nothing, or be evicted, which fails a write that
// depended on it.
func (c *Cache) publish(w *write, e *change, fresh, old *sighting, live bool) bool {
	for old.ref.Valid() {
		slot := fresh.slot.WithHits(min(old.slot.Hits()+1, c.maxHits))
		if c.stillThere(old) && c.unlink(w, old, slot, removalCause(live, Replaced)) {
			break
		}
		if c.current(w, e, old); c.gate.Closed() {
			return false
		}
	}
	if !old.ref.Valid() {
		if e.when.Seen != (stamp{}) {
			return false
		}
		r := c.vacancy(w, e)
		if !r.Valid() {
			return false
		}
		r.Store(c.mode, fresh.slot)
	}
	w.entries++
	w.bytes += int64(fresh.payloadBytes())
	return true
}

// vacancy returns an empty slot in the writer's bucket, evicting within it if
// the index is out of cells. It fails only during Close.
func (c *Cache) vacancy(w *write, e *change) index.Ref {
	for {
		if r := c.index.Vacancy(w.bucket, e.order); r.Valid() || c.gate.Closed() {
			return r
		}
		var s sighting
		r, order := c.index.Victim(w.bucket, e.order)
		if c.sight(r, &s) {
			cause := removalCause(!c.clock.Passed(s.due), Evicted)
			if c.unlink(w, &s, 0, cause) && cause == Evicted {
				c.counters.Add(countIndexEvictions, 1)
			}
		}
		c.vacate(w.bucket, w.bucket, r, order)
	}
}

// unlink replaces an entry's slot, and reports whether it was still there. The
// winner of that CAS accounts for the entry.
func (c *Cache) unlink(w *write, s *sighting, by index.Slot, cause Cause) bool {
	payload, ok := c.keepsake(s) // afterwards, the bytes could be reused at any time
	if !ok || !s.ref.Replace(c.mode, s.slot, by) {
		return false
	}
	c.bury(s)
	if n := s.chunked(); n > 0 {
		c.freeChunks(s.firstChunk, c.segments.roundUp(n))
	}
	w.entries--
	w.bytes -= int64(s.payloadBytes())
	c.countRemoval(cause)
	w.note(payload, s, cause)
	return true
}

// keepsake returns a copy of an entry's payload if OnRemove will want one, and
// reports false if the entry has moved.
func (c *Cache) keepsake(s *sighting) ([]byte, bool) {
	if c.onRemove == nil {
		return nil, true
	}
	return c.appendPayload([]byte{}, s, 0, s.payloadBytes())
}

// note keeps a keepsake for OnRemove.
func (w *write) note(payload []byte, s *sighting, cause Cause) {
	if payload != nil {
		w.removed = append(w.removed, removal{payload, int(s.keyBytes), cause})
	}
}

// bury counts the bytes of an entry's records as dead.
func (c *Cache) bury(s *sighting) {
	if segmentMarkOf(s.state).stage() != stageTaken {
		c.mode.Add(&c.segments.info[c.segments.holding(s.slot.Location())].dead, int64(s.shape.recordBytes()))
	}
	if s.spillBytes > 0 {
		c.mode.Add(&c.segments.info[s.spill].dead, spillHeaderBytes+int64(s.spillBytes))
	}
}

// retime moves a live entry to a record with the write's deadline.
func (c *Cache) retime(w *write, e *change, l *log, old *sighting) (bool, error) {
	q := l.queueOf(old.state)
	inline := old.headBytes() + int(old.spillBytes)
	l.earn(c, int64(inline))
	if !c.makeRoom(w, l, q, inline, 0) {
		return false, errStarved
	}
	old.hash, old.order = e.hash, e.order
	if !c.stillThere(old) || !c.move(l, q, old, e.due, old.slot.Hits()) {
		return false, errBusy
	}
	return true, nil
}

// remove deletes the key if the terms allow it. The cause is unreported if there
// was no entry to delete.
func (c *Cache) remove(key string, when *terms) (allowed bool, cause Cause, err error) {
	var w write
	e := change{key: key, when: when}
	var open bool
	if w.pass, open = c.enter(); !open {
		return false, unreported, ErrClosed
	}
	e.hash = c.hasher.Hash(view(key))
	w.bucket = c.index.Bucket(e.hash)
	w.bucket.Lock(c.mode)
	for {
		var s sighting
		live := c.current(&w, &e, &s)
		if allowed = when.Allow(live); !allowed || !s.ref.Valid() {
			break
		}
		if why := removalCause(live != stamp{}, Deleted); c.unlink(&w, &s, 0, why) {
			cause = why
			c.vacate(w.bucket, w.bucket, s.ref, c.hasher.Order(view(key), e.hash))
			break
		}
	}
	if allowed && when.Outdates() {
		c.loads.Outdate(key, e.hash)
	}
	w.bucket.Unlock(c.mode)
	c.settle(&w)
	c.report(&w)
	return allowed, cause, nil
}
