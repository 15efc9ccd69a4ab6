package log

import (
	"errors"
	"fmt"

	"github.com/offheap/offheap/cache/internal/engine"
	"github.com/offheap/offheap/cache/internal/expiry"
	"github.com/offheap/offheap/cache/internal/index"
	"github.com/offheap/offheap/cache/internal/policy"
	"github.com/offheap/offheap/cache/internal/record"
)

// A change is what a write is asked to store. It stands apart from the writer,
// whose contents escape to the heap, as the caller's key and value must not.
type change struct {
	key        string
	hash       uint64
	valueBytes int
	deadline   expiry.Deadline
	when       *engine.Precondition // nil for none

	// inLog begins with the payload that is not in the chain. For a value of under
	// record.VersionedBytes, it is the whole key and the whole value.
	inLog   record.Source
	chain   record.Chain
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
	paid   bool // the writer has paid its lane's debt
}

// These tell a writer what it needs before it tries again.
var (
	errBusy   = errors.New("another writer has the latch")
	errNoRoom = errors.New("no segment is free")
	errInDebt = errors.New("no room has been made for earlier writes")
	errAgain  = errors.New("the latch was let go")
)

func (c *change) payloadBytes() int { return len(c.key) + c.valueBytes }

func (c *change) owner(l *Log) record.Owner {
	return record.Owner{Hash: c.hash, Order: l.env.Hasher.Order(view(c.key), c.hash)}
}

// checkSize refuses an entry that is over a limit.
func (c *change) checkSize(l *Log) error {
	switch keyBytes := len(c.key); {
	case keyBytes > record.MaxKeyBytes:
		return LimitError{fmt.Errorf("%w: the key has %d bytes, and the limit is %d", engine.ErrTooLarge, keyBytes, record.MaxKeyBytes)}
	case c.valueBytes > l.MaxEntryBytes()-keyBytes:
		return LimitError{fmt.Errorf("%w: key and value have %d bytes, and the limit is %d", engine.ErrTooLarge, uint64(keyBytes)+uint64(c.valueBytes), l.plan.MaxEntryBytes)}
	}
	return nil
}

// deliver stores a change, whose payload is all in memory, in whichever engine is open.
func (c *change) deliver(w *writer) (stored bool, err error) {
	for {
		if c.payloadBytes() <= w.log.maxInLog && len(c.key) <= record.MaxKeyBytes {
			stored, err = c.store(w)
		} else {
			stored, err = c.storeLarge(w)
		}
		if err != errSealed {
			return stored, err
		}
		err = w.follow(c.key, c.hash)
		if err != nil {
			return false, err
		}
	}
}

// inDebt reports whether the change should wait for its writer to make room.
func (c *change) inDebt(w *writer) bool {
	return !c.paid && (!c.restoring && w.lane.reclaimDebt > w.log.credit || w.lane.indexDue(w.log))
}

func (c *change) pay(w *writer) error {
	err := reclaimer{w}.pay(c.payloadBytes(), allowanceFor(c.payloadBytes()), c.restoring)
	c.paid = err == nil
	return err
}

// store publishes a change, whose chain is full if it has one, if its precondition allows.
func (c *change) store(w *writer) (stored bool, err error) {
	for w.lockLane() {
		// A write with a precondition pays only once it knows that it needs room, so that one
		// which is refused evicts nothing.
		stored, err = false, nil
		if c.when == nil && c.inDebt(w) {
			w.log.index.For(c.hash).Prefetch()
			err = c.pay(w)
		}
		if err == nil && w.tryLatch(c.hash) {
			stored, err = c.tryStore(w)
		} else if err == nil {
			err = errBusy
		}
		if err == nil {
			w.unlock()
			if stored && !c.moving {
				w.log.env.Counters.Add(engine.Sets, 1)
			}
			return stored, nil
		}
		err = c.prepareRetry(w, err)
		if err != nil {
			return false, err
		}
	}
	return false, errSealed
}

// prepareRetry gets what a writer lacked, and lets go of everything. It returns an
// error if another try is of no use.
func (c *change) prepareRetry(w *writer, lack error) error {
	if w.bucket != nil {
		w.unlatch()
	}
	switch {
	case lack == errSealed || w.log.state.Load() != open:
		lack = errSealed
	case lack == errNoRoom:
		lack = reclaimer{w}.makeRoom(w.log.reserve)
	case lack == errInDebt:
		lack = c.pay(w)
	case lack == errAgain:
		lack = nil
	}
	w.unlock()
	if lack == errBusy {
		w.pause()
		return nil
	}
	return lack
}

// tryStore is store under the latch.
func (c *change) tryStore(w *writer) (bool, error) {
	// A Resize relies on this: whoever sees the seal and takes the latch comes after.
	if w.log.state.Load() != open {
		return false, errSealed
	}
	var old index.Entry
	m := w.bucket.Match(c.hash)
	found := w.find(m, c.key, c.hash, &old)
	if c.when != nil && !w.allows(c.when, c.key, found, &old) {
		return false, nil
	}
	if !found {
		old.Slot = 0
	}
	w.planRevocation(c.key, c.hash, old.Slot, c.when)
	var err error
	if found { //guard:write-begins
		if c.when != nil && c.when.KeepsDeadline {
			c.deadline = old.Deadline
		}
		err = c.replace(w, &old, engine.Replaced.Unless(w.expired(old.Deadline)))
	} else {
		err = c.insert(w, m)
	}
	if err != nil {
		return false, err
	}
	if !c.moving {
		w.outdate(c.key, c.hash, c.when)
	}
	return true, nil
}

// insert stores a key that has no entry. m is the slots that match.
func (c *change) insert(w *writer, m index.Mask) error {
	l := w.log
	place, ghost := w.bucket.GhostOf(m, c.hash)
	if !c.placed {
		c.placed, c.queue = true, l.firstQueue
		var err error
		if c.moving {
			c.queue = policy.Main
		} else if place != nil {
			c.queue, err = reclaimer{w}.readmit(ghost.Ghost(), allowanceFor(c.payloadBytes())/5, c.restoring)
		}
		if err != nil {
			return err
		}
	}
	if c.inDebt(w) {
		return errInDebt
	}
	if place == nil {
		place, _ = w.vacancy(c.owner(l).Order)
	}
	at, ok := c.lay(w, c.queue&1)
	if !ok {
		w.pruneList()
		return errNoRoom
	}
	place.Publish(l.env.Mode, index.LiveSlot(c.hash, at, c.hits))
	w.lane.cell = 0
	w.lane.count(1, int64(c.payloadBytes()))
	return nil
}

// replace stores a key that has an entry. The new one stays in its queue, and has
// one more hit unless it only has a new deadline.
func (c *change) replace(w *writer, old *index.Entry, cause engine.Cause) error {
	if old.ValueBytes == c.valueBytes && old.Shape.IsShort() && c.chain == 0 && (old.Shape.IsTimed() || c.deadline == expiry.Never) {
		w.noteRemoval(old, cause)
		w.noteNewDeadline(old, c.deadline)
		q := quickSet{key: c.key, value: c.inLog.Second, deadline: c.deadline, id: w.id}
		q.rewrite(w.log, w.lane, old.Place, old.Slot, old.Shape)
		return nil
	}
	hits := old.Slot.Hits()
	if cause != engine.None {
		hits = w.log.env.Rules.Hit(hits)
	}
	if c.inDebt(w) {
		return errInDebt
	}
	at, ok := c.lay(w, w.queueOf(old))
	if !ok {
		return errNoRoom
	}
	w.noteRemoval(old, cause)
	old.Place.Publish(w.log.env.Mode, index.LiveSlot(c.hash, at, hits))
	w.markGarbage(old)
	w.lane.count(0, int64(c.valueBytes-old.ValueBytes))
	return nil
}

// renew gives an entry a new deadline, where it lies if it has room for one. It works on a
// copy of the change, so that the entry's bytes do not outlast the latch.
func (c change) renew(w *writer, key string, e *index.Entry, deadline expiry.Deadline) error {
	switch l, at := w.log, e.Slot.Location(); {
	case deadline == e.Deadline:
	case e.Shape.IsShort() && !e.Shape.IsTimed():
		c.key, c.valueBytes, c.deadline = key, e.ValueBytes, deadline
		c.inLog = record.Source{First: view(key), Second: l.data.At(at).Value(e.Shape)}
		return c.replace(w, e, engine.None)
	default:
		w.noteNewDeadline(e, deadline)
		l.data.Renew(at, e.Shape, deadline)
		e.Place.Publish(l.env.Mode, e.Slot) // for a reader that is about to find the old one past
	}
	return nil
}
