package log

import (
	"errors"
	"fmt"
	"math/rand/v2"

	"github.com/offheap/offheap/cache/internal/engine"
	"github.com/offheap/offheap/cache/internal/expiry"
	"github.com/offheap/offheap/cache/internal/policy"
)

// A change is what a write is asked to store. It stands apart from the writer,
// whose contents escape to the heap, as the caller's key and value must not.
type change struct {
	key        string
	hash       uint64
	valueBytes int
	deadline   expiry.Deadline
	terms      *engine.Terms // nil for none

	// inLog begins with the payload that is not in the chain. For a value of under
	// hashedBytes, it is the whole key and the whole value.
	inLog   source
	chain   chainID
	version uint64 // zero until it is needed

	// restoring is for an entry from a snapshot or an earlier engine. It evicts only
	// when it must, so that what fitted before fits again.
	restoring bool
	// moving is for one that the user has written already. It keeps its hits, and
	// outdates no load.
	moving bool
	hits   uint8
	// queue is where a new key goes, once placed is set.
	queue  policy.Queue
	placed bool
	paid   bool // the writer has paid for earlier ones
}

func (l *Log) versionFor(c *change) uint64 {
	switch {
	case c.version != 0:
	case c.valueBytes < hashedBytes:
		c.version = l.env.Hasher.Whole(c.inLog.second)
	default:
		c.version = rand.Uint64() | 1
	}
	return c.version
}

// These tell a writer what it needs before it tries again.
var (
	errBusy   = errors.New("another writer has the latch")
	errNoRoom = errors.New("no segment is free")
	errNoCell = errors.New("no cell is free")
	errInDebt = errors.New("earlier writes have not been paid for")
	errAgain  = errors.New("the latch was let go")
)

// Put stores an entry until a deadline, if the terms allow it.
func (l *Log) Put(key string, value []byte, deadline expiry.Deadline, terms *engine.Terms) (stored bool, err error) {
	if l == nil {
		return false, engine.ErrClosed
	}
	return l.put(key, value, deadline, unread, terms, false)
}

// Restore is Put for an entry of a snapshot, which replaces no live one and keeps out no
// load.
func (l *Log) Restore(key string, value []byte, deadline expiry.Deadline) error {
	// The short path pays as a Set does, so it is only for a cache with room to spare.
	if len(key)+len(value) <= l.maxQuickBytes && !l.nearlyFull() && l.shared.entries.Load() < l.plan.MaxEntries/16*15 &&
		l.setShort(&quickSet{key: key, value: value, hash: l.Hash(key), deadline: deadline, now: unread, restoring: true}) {
		return nil
	}
	_, err := l.put(key, value, deadline, unread, &engine.IfNotLive, true)
	return err
}

func (l *Log) put(key string, value []byte, deadline, now expiry.Deadline, terms *engine.Terms, restoring bool) (bool, error) {
	var w writer
	var c change
	w.now = now + 1
	c.key, c.hash, c.valueBytes, c.deadline = key, l.Hash(key), len(value), deadline
	c.inLog.first, c.inLog.second, c.terms, c.restoring = view(key), value, terms, restoring
	defer l.finish(&w)
	return l.deliver(&w, &c)
}

// deliver stores a change, whose payload is all in memory, in whichever engine is
// open.
func (l *Log) deliver(w *writer, c *change) (stored bool, err error) {
	for {
		if len(c.key)+c.valueBytes <= l.maxInLog && len(c.key) <= MaxKeyBytes {
			stored, err = l.store(w, c)
		} else {
			stored, err = l.storeLarge(w, c)
		}
		if err != errSealed {
			return stored, err
		}
		if l, err = l.follow(w, c.key, c.hash); err != nil {
			return false, err
		}
	}
}

// A LimitError is an engine.ErrTooLarge that comes from the entry's own size.
type LimitError struct{ error }

func (e LimitError) Unwrap() error { return e.error }

// checkSize refuses an entry that is over a limit.
func (l *Log) checkSize(key string, valueBytes int) error {
	switch {
	case len(key) > MaxKeyBytes:
		return LimitError{fmt.Errorf("%w: the key has %d bytes, and the limit is %d", engine.ErrTooLarge, len(key), MaxKeyBytes)}
	case valueBytes > l.MaxEntryBytes()-len(key):
		return LimitError{fmt.Errorf("%w: key and value have %d bytes, and the limit is %d", engine.ErrTooLarge, uint64(len(key))+uint64(valueBytes), l.plan.MaxEntryBytes)}
	}
	return nil
}

// store publishes a change, whose chain is full if it has one, if its terms allow.
func (l *Log) store(w *writer, c *change) (stored bool, err error) {
	i := l.bucketOf(c.hash)
	for l.lockLane(w) {
		// A write with terms pays only once it knows that it needs room, so that one which
		// is refused evicts nothing.
		if c.terms == nil && l.inDebt(w.lane, c) {
			l.bucketAt(i).prefetch()
			l.pay(w)
			c.paid = true
		}
		if stored, err = false, errBusy; l.tryLatch(w, i) {
			stored, err = l.tryStore(w, c)
		}
		if err == nil {
			l.unlock(w)
			if stored && !c.moving {
				l.env.Counters.Add(engine.Sets, 1)
			}
			return stored, nil
		}
		if err = l.prepareRetry(w, c, err); err != nil {
			return false, err
		}
	}
	return false, errSealed
}

// prepareRetry gets what a writer lacked, and lets go of everything. It returns an
// error if another try is of no use.
func (l *Log) prepareRetry(w *writer, c *change, lack error) error {
	if w.bucket != nil {
		w.unlatch()
	}
	switch {
	case lack == errSealed || l.state.Load() != open:
		lack = errSealed
	case lack == errNoRoom:
		lack = l.makeRoom(w, l.reserve)
	case lack == errNoCell:
		lack = l.makeCell(w)
	case lack == errInDebt:
		l.pay(w)
		c.paid, lack = true, nil
	case lack == errAgain:
		lack = nil
	}
	if l.unlock(w); lack == errBusy {
		l.pause(w)
		return nil
	}
	return lack
}

// tryStore is store under the latch.
func (l *Log) tryStore(w *writer, c *change) (bool, error) {
	// A Resize relies on this: whoever sees the seal and takes the latch comes after.
	if l.state.Load() != open {
		return false, errSealed
	}
	var old entry
	m := w.bucket.match(c.hash)
	found := l.findHeld(w, m, c.key, c.hash, &old)
	if c.terms != nil && !l.allow(w, c.terms, found, &old) {
		return false, nil
	}
	var err error
	if found {
		if c.terms != nil && c.terms.KeepsDeadline {
			c.deadline = old.deadline
		}
		err = l.replace(w, c, &old, engine.Replaced.Unless(l.expired(w, old.deadline)))
	} else {
		err = l.insert(w, c, m)
	}
	if err != nil {
		return false, err
	}
	if !c.moving {
		l.outdate(c.key, c.hash, c.terms)
	}
	return true, nil
}

// findHeld is find for the latch's holder, with Get's short cuts. m is the slots
// that match.
func (l *Log) findHeld(w *writer, m mask, key string, hash uint64, e *entry) bool {
	b := w.bucket
	for ; m != 0; m = m.rest() {
		s := slot(b.first(m).Load())
		if !s.mayHold(hash) {
			continue
		}
		r := l.recordAt(s.location())
		r.touch()
		shape := r.shape()
		if !shape.isShortWithKey(len(key)) || !l.isShort(shape) || string(r.key(shape)) != key {
			return l.find(view(key), hash, e)
		}
		e.place, e.slot, e.view = b.first(m), s, b.latch.View()
		e.setShort(r, shape)
		return true
	}
	return b.latch.Load().Filter() != 0 && l.find(view(key), hash, e)
}

// isLive reports whether an entry is live now, while the writer holds its latch.
func (l *Log) isLive(w *writer, e *entry) bool {
	if e.deadline != expiry.Never {
		l.readClock(w)
	}
	return !l.expired(w, e.deadline)
}

// allow reports whether terms hold for a key's entry, if one was found.
func (l *Log) allow(w *writer, t *engine.Terms, found bool, e *entry) bool {
	var stamp engine.Stamp
	if found && t.If != engine.Always && l.isLive(w, e) {
		if stamp.Live = true; t.Seen.Live {
			stamp.Version = l.versionOf(e)
		}
	}
	return t.Allow(stamp) && (t.Lease == 0 || t.Unplaced || l.Stands(t.Lease))
}

// outdate keeps out the loads that a write or a removal has made stale, once it has taken
// effect. Until then it may yet let go of the latch to make room, and a Refresh that was
// kept out so early would return while the old value was still there.
func (l *Log) outdate(key string, hash uint64, t *engine.Terms) {
	switch {
	case t == nil || t.Outdates():
		l.env.Loads.Outdate(key, hash)
		if l.member != nil {
			l.revokeLeases(key, hash)
		}
	case t.Serial != 0:
		l.env.Loads.OutdateBefore(key, hash, t.Serial)
		if t.Lease != 0 {
			l.revokeEarlier(t.Lease)
		}
	}
}

// insert stores a key that has no entry.
func (l *Log) insert(w *writer, c *change, m mask) error {
	place, ghost := w.bucket.ghostOf(m, c.hash)
	if !c.placed {
		if c.placed, c.queue = true, l.firstQueue; c.moving {
			c.queue = policy.Main
		} else if place != nil {
			if err := l.readmit(w, c, ghost.ghost()); err != nil {
				return err
			}
		}
	}
	if l.inDebt(w.lane, c) {
		return errInDebt
	}
	if place == nil {
		place = w.bucket.vacancy(l.shared.balance.Now())
	}
	if place == nil {
		if place = l.listVacancy(w, l.env.Hasher.Order(view(c.key), c.hash)); place == nil {
			return errNoCell
		}
	}
	at, ok := l.lay(w, c, c.queue)
	if !ok {
		l.pruneList(w)
		return errNoRoom
	}
	l.publish(place, liveSlot(c.hash, at, c.hits))
	w.lane.cell = 0
	l.count(w.lane, 1, int64(len(c.key)+c.valueBytes))
	return nil
}

// lay queues a change's chain and then appends its records, so that the hand
// comes to them in that order.
func (l *Log) lay(w *writer, c *change, q policy.Queue) (location, bool) {
	if c.chain != 0 {
		l.queueChain(w, c, q)
	}
	at, ok := l.append(w, c, q)
	if !ok {
		if c.chain != 0 {
			l.unqueueChain(w, c.chain)
		}
		return 0, false
	}
	w.lane.noteDeadline(c.deadline)
	return at, true
}

func (ln *lane) noteDeadline(d expiry.Deadline) {
	if d != expiry.Never && int64(d) < ln.earliest.Load() {
		ln.earliest.Store(int64(d))
	}
}

// replace stores a key that has an entry. The new one stays in its queue, and has
// one more hit unless it only has a new deadline.
func (l *Log) replace(w *writer, c *change, old *entry, cause engine.Cause) error {
	if old.valueBytes == c.valueBytes && old.shape.isShort() && c.chain == 0 && (old.shape&timed != 0 || c.deadline == expiry.Never) {
		l.noteRemoval(w, old, cause)
		l.noteNewDeadline(w, old, c.deadline)
		l.rewrite(&quickSet{key: c.key, value: c.inLog.second, deadline: c.deadline, id: w.id}, w.lane, old.place, old.slot, old.shape)
		return nil
	}
	hits := old.slot.hits()
	if cause != engine.None {
		hits = l.env.Rules.Hit(hits)
	}
	if l.inDebt(w.lane, c) {
		return errInDebt
	}
	at, ok := l.lay(w, c, l.queueOf(old))
	if !ok {
		return errNoRoom
	}
	l.noteRemoval(w, old, cause)
	l.publish(old.place, liveSlot(c.hash, at, hits))
	l.bury(w, old.slot.location(), &old.header)
	l.count(w.lane, 0, int64(c.valueBytes-old.valueBytes))
	return nil
}

func (l *Log) queueOf(e *entry) policy.Queue {
	if e.chain != 0 {
		return l.segment(e.chain.first()).queue & 1
	}
	return l.segment(l.segmentOf(e.slot.location())).queue & 1
}

func (l *Log) scratchOf(id uint8) location {
	return location(l.plan.Segments*l.plan.SegmentBytes + int64(id-1)*l.plan.ShortBytes)
}

// noteRemoval counts an entry that is about to leave, and copies it for OnRemove.
func (l *Log) noteRemoval(w *writer, e *entry, cause engine.Cause) {
	if cause == engine.None {
		return
	}
	if l.env.CountRemoval(cause); l.env.OnRemove != nil {
		if payload, ok := l.appendPayload([]byte{}, e, 0, e.payloadBytes()); ok {
			w.removed = append(w.removed, removal{payload, e.keyBytes, cause})
		}
	}
}

// unlink takes an entry out of the index, and leaves a ghost or an empty slot. The
// caller buries its records.
func (l *Log) unlink(w *writer, e *entry, cause engine.Cause, ghost slot) {
	l.noteRemoval(w, e, cause)
	if e.cell != 0 {
		w.lane.cell = e.cell
		l.publish(e.place, 0)
		l.pruneList(w)
	} else if cause == engine.Evicted { // which may take effect as late as it likes
		setSlot(e.place, ghost)
	} else {
		l.publish(e.place, 0)
	}
	l.count(w.lane, -1, -int64(e.payloadBytes()))
}

// remove is unlink and bury.
func (l *Log) remove(w *writer, e *entry, cause engine.Cause, ghost slot) {
	l.unlink(w, e, cause, ghost)
	l.bury(w, e.slot.location(), &e.header)
}
