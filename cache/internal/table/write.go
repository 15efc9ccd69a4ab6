package table

import (
	"errors"
	"runtime"
	"time"

	"github.com/offheap/offheap/cache/internal/engine"
	"github.com/offheap/offheap/cache/internal/expiry"
	"github.com/offheap/offheap/cache/internal/skiplist"
	"github.com/offheap/offheap/internal/atomics"
	"github.com/offheap/offheap/internal/stripe"
)

var errUnequalKey = errors.New("cache: the key holds a NaN, so no Get could find it")

// A verb is what a write does to its key.
type verb uint8

const (
	put verb = iota
	remove
	touch // gives a live entry the deadline, and copies its value out if one is wanted
)

// An outcome is how one attempt at a write ended.
type outcome uint8

const (
	done    outcome = iota
	refused         // by its precondition, or for want of an entry to touch
	full
	unequal  // its key is not equal to itself
	busy     // it needs something that another writer has
	sealed   // it belongs in the successor
	leftOver // the predecessor has an expired entry, whose key is in removed
)

// unread is the time of a write that has not read the clock.
const unread expiry.Deadline = -1

// A write is the state of one call, which removes at most one entry.
type write[K comparable, V any] struct {
	key   *K
	value *V
	when  *engine.Precondition // nil if there are none
	due   expiry.Deadline
	now   expiry.Deadline
	hash  uint64
	verb  verb

	seat *seat
	home *bucket // whose latch it holds
	n    uint    // that bucket's number
	// node is one more than the number of a node that it has taken from an entry.
	node              uint32
	grant             grant // the occupancy's last answer
	pinned            bool
	dropped, sentBack uint8 // slots that the hand has passed over

	cause   engine.Cause
	removed entry[K, V] // is set only for OnRemove
}

// Set stores an entry. Its TTL is positive. Like Get, it loads the engine itself.
func Set[K comparable, V any](current *atomics.Pointer[Engine[K, V]], key *K, value *V, ttl time.Duration) error {
	e := current.Load()
	if e == nil {
		return engine.ErrClosed
	}
	w := write[K, V]{key: key, value: value, due: expiry.Never, now: unread}
	if ttl != expiry.Forever {
		// The time serves the write too. Were it late, that would only call an expired
		// entry replaced or evicted.
		w.now = e.Env.Clock.Now()
		w.due = w.now.Plus(ttl)
	}
	o := e.attempt(&w)
	if o != done || e.OnRemove != nil {
		return e.finish(&w, o)
	}
	return nil
}

// Put stores an entry if the precondition allows it.
func (e *Engine[K, V]) Put(key *K, value *V, due expiry.Deadline, when *engine.Precondition) (stored bool, err error) {
	w := write[K, V]{key: key, value: value, when: when, due: due, now: unread}
	return allowed(e.run(&w))
}

// Remove deletes the key if the precondition, which may be nil, allows it. The cause is None
// if there was no entry.
func (e *Engine[K, V]) Remove(key *K, when *engine.Precondition) (ok bool, cause engine.Cause, err error) {
	w := write[K, V]{verb: remove, key: key, when: when, now: unread}
	ok, err = allowed(e.run(&w))
	return ok, w.cause, err
}

// Touch gives a live entry a positive TTL, and reports whether there was one. Unless
// value is nil, it is a request for the value too.
func (e *Engine[K, V]) Touch(key *K, value *V, ttl time.Duration) bool {
	if e == nil {
		return false
	}
	w := write[K, V]{verb: touch, key: key, value: value, due: e.Env.Clock.After(ttl), now: unread}
	return e.run(&w) == nil
}

// Take is Remove that is also a request for the value. It reports whether there was one.
func (e *Engine[K, V]) Take(key *K, value *V) bool {
	w := write[K, V]{verb: remove, key: key, value: value, now: unread}
	return e.run(&w) == nil && w.cause == engine.Deleted
}

var errRefused = errors.New("the precondition does not hold")

func allowed(err error) (bool, error) {
	if err == errRefused {
		return false, nil
	}
	return err == nil, err
}

// run makes a write, in whichever engine is open.
func (e *Engine[K, V]) run(w *write[K, V]) error {
	if e == nil {
		return engine.ErrClosed
	}
	return e.finish(w, e.attempt(w))
}

func equalsItself[K comparable](key K) bool {
	other := key
	return key == other
}

// finish ends a write whose first attempt has been made, and tells the user what it removed.
func (e *Engine[K, V]) finish(w *write[K, V], o outcome) error {
	if o != done {
		return e.persist(w, o)
	}
	if e.OnRemove != nil && w.cause != engine.None {
		e.OnRemove(w.removed.key, w.removed.value, w.cause)
	}
	return nil
}

func (e *Engine[K, V]) persist(w *write[K, V], o outcome) error {
	// Moves can evict. Their removals are told after the write, even if the clock panics.
	var removed []removal[K, V]
	if e.OnRemove != nil {
		defer func() { e.report(removed) }()
	}
	for wait := (atomics.Backoff{}); ; o = e.attempt(w) {
		w.now = unread
		switch o {
		case done:
			removed = e.note(removed, w)
			return nil
		case refused:
			return errRefused
		case full:
			return engine.ErrFull
		case unequal:
			return errUnequalKey
		case busy:
			if w.grant == mustGather {
				e.occupancy.gather(e.seats, 0)
			}
			w.grant, w.dropped, w.sentBack = noRoom, 0, 0
			wait.Wait()
		case leftOver:
			if old := e.predecessor.Load(); old != nil {
				removed = migration[K, V]{old}.forward(removed, &w.removed.key, e.Hash(&w.removed.key))
			}
			wait.Wait()
		case sealed:
			removed = migration[K, V]{e}.forward(removed, w.key, w.hash) //guard:table-forward
			next := e.successor.Load()
			if next == nil {
				return engine.ErrClosed
			}
			e = next
		}
	}
}

// attempt makes the write, or else changes nothing that a reader can see.
func (e *Engine[K, V]) attempt(w *write[K, V]) (o outcome) {
	e.Env.Announce()
	if isWordy(w.key) && e.byWords {
		w.hash = e.Env.Hasher.Few(wordsOf(w.key))
	} else {
		w.hash = e.Hash(w.key)
		if !e.plain && w.verb == put && !equalsItself(*w.key) {
			return unequal
		}
	}
	w.n = e.home(w.hash)
	home := e.bucket(w.n)
	w.home = home
	if e.Env.Mode.IsOwned() { // so there is nobody to keep out
		if e.large {
			e.prefetchForWrite(home)
		}
		w.seat, o = &e.seats[0], sealed
		if e.phase.open() {
			o = e.apply(w)
		}
		runtime.KeepAlive(e)
		return o
	}
	// The home is on its way while the seat is taken. The processor's own seat is most
	// likely to be free, and in its cache.
	e.prefetchForWrite(home)
	mine := stripe.Pin()
	w.pinned = true
	if !e.pins {
		w.unpin()
	}
	if all := e.seats; uint(mine) < uint(len(all)) && all[mine].tryTake(atomics.Shared) {
		w.seat = &all[mine]
	} else {
		w.unpin()
		w.seat = all.take(atomics.Shared, mine)
	}
	o = sealed
	if e.phase.open() {
		o = busy
		if home.latch.TryLock(atomics.Shared, writing) {
			// A writer that came later may have gone by to the successor.
			o = sealed
			if e.phase.open() { //guard:table-seal
				o = e.apply(w)
			}
			home.latch.Unlock()
		}
	}
	e.Env.Observe()
	w.seat.leave()
	w.unpin()
	runtime.KeepAlive(e)
	return o
}

func (w *write[K, V]) unpin() {
	if w.pinned {
		w.pinned = false
		stripe.Unpin()
	}
}

// apply makes the write, under the home's latch.
func (e *Engine[K, V]) apply(w *write[K, V]) outcome {
	var b *bucket
	var s slot
	if home, m := w.home, w.home.match(homeTag(w.hash)); m != 0 {
		b, s = home, slotOf(w.n, m.first())
		if *w.key != e.entry(b, m.first()).key {
			b, s = e.find(w)
		}
	} else if home.mayBeAway(w.hash) || home.latch.Load().Filter() != 0 {
		b, s = e.find(w)
	}
	o := done
	if b == nil && w.verb == put {
		if w.when != nil && !w.when.Allows(engine.Revision{}) {
			return refused
		}
		if e.NoEvict {
			o = e.insert(w)
		} else {
			o = hand[K, V]{e}.admit(w)
		}
		if o != done && o != full { // a value that has no room is still newer than any load's
			return o
		}
	} else {
		live, due := b != nil, expiry.Never
		if live && e.due.inUse() {
			due = e.due.at(s)
			live = due == expiry.Never || due > e.now(w)
		}
		switch {
		case w.when != nil && !e.allows(w, b, s, live):
			return refused
		case w.verb != put:
			if !e.alter(w, b, s, live) {
				return refused
			}
		default:
			if !live || e.OnRemove != nil {
				e.noteRemoval(w, e.entry(b, s.index()), engine.Replaced.Unless(!live))
			}
			if isWord(w.value) && w.due == due {
				b.hits[s.index()].raise(e.Env.Rules.MaxHits)
				storeWord(e.Env.Mode, &e.entry(b, s.index()).value, w.value)
			} else {
				e.rewrite(w, b, s, w.value)
			}
		}
	}
	if o == done && w.verb == put {
		w.seat.count(engine.Sets)
	}
	if !e.Loads.Busy(w.hash) {
		return o
	}
	w.unpin()
	if w.verb != touch && (w.when == nil || w.when.Outdates()) {
		e.Loads.Outdate(*w.key, w.hash, e.WholeHash(w.key)) //guard:table-outdate
	} else if w.when != nil && w.when.Serial != 0 {
		e.Loads.OutdateBefore(*w.key, w.hash, e.WholeHash(w.key), w.when.Serial)
	}
	return o
}

// alter removes or touches the entry of a slot, if b is not nil. It reports false for a
// touch that finds nothing live.
func (e *Engine[K, V]) alter(w *write[K, V], b *bucket, s slot, live bool) bool {
	if w.value != nil && live {
		*w.value = e.entry(b, s.index()).value
		w.seat.count(engine.Hits)
	} else if w.value != nil {
		e.miss(w.home, w.hash)
	}
	if w.verb == touch && live {
		e.rewrite(w, b, s, &e.entry(b, s.index()).value)
	} else if w.verb == remove && b != nil {
		e.noteRemoval(w, e.entry(b, s.index()), engine.Deleted.Unless(!live))
		e.discard(w, b, s)
	}
	return live || w.verb == remove
}

// allows reports whether a write's precondition holds, and gives it the deadline that it asks for.
func (e *Engine[K, V]) allows(w *write[K, V], b *bucket, s slot, live bool) bool {
	var revision engine.Revision
	if live {
		revision = e.revision(&e.entry(b, s.index()).value)
		if w.when.KeepsDeadline {
			w.due = e.due.at(s)
		}
	}
	return w.when.Allows(revision)
}

// find returns the slot of the write's key, and that slot's bucket, or nil.
func (e *Engine[K, V]) find(w *write[K, V]) (*bucket, slot) {
	b, s := e.findNear(w.home, w.n, w.key, w.hash)
	if b == nil && w.home.latch.Load().Filter() != 0 {
		return e.findListed(w.home, w.n, w.key, w.hash, &skiplist.Probe{View: w.home.latch.View()})
	}
	return b, s
}

// now returns the write's time. The first call must come while the write holds only
// its seat and its home, which it lets go of if the clock panics.
func (e *Engine[K, V]) now(w *write[K, V]) expiry.Deadline {
	if w.now != unread {
		return w.now
	}
	if e.Env.Clock.MayPanic() && !e.Env.Mode.IsOwned() {
		defer func() {
			if w.now == unread {
				w.home.latch.Unlock()
				w.seat.leave()
			}
		}()
	}
	w.now = e.Env.Clock.Now()
	return w.now
}

// noteRemoval counts the removal of an entry, and keeps a copy for OnRemove.
func (e *Engine[K, V]) noteRemoval(w *write[K, V], p *entry[K, V], cause engine.Cause) {
	w.cause = cause
	if cause == engine.Evicted {
		w.seat.count(engine.Evictions)
	} else if cause == engine.Expired {
		w.seat.count(engine.Expirations)
	}
	if e.OnRemove != nil {
		w.removed = *p
	}
}

// rewrite gives an entry a value and the write's deadline without moving it, so that
// it keeps its place in the policy. Meanwhile readers find both in the seat's spare:
// they never see a half-written slot, and never wait for one.
func (e *Engine[K, V]) rewrite(w *write[K, V], b *bucket, s slot, value *V) {
	if !e.Env.Mode.IsOwned() {
		spare := &e.spares[w.seat.number]
		spare.key, spare.due = *w.key, w.due
		atomics.Yield()
		spare.value = *value
		w.home.latch.Publish(firstSpare + w.seat.number)
	}
	atomics.Yield()
	e.entry(b, s.index()).value = *value
	b.hits[s.index()].raise(e.Env.Rules.MaxHits)
	if w.due != expiry.Never || e.due.inUse() {
		e.due.set(s, w.due)
	}
	if !e.Env.Mode.IsOwned() {
		w.home.latch.Signal(writing) //guard:spare-reuse
	}
}

// A removal is an entry that OnRemove has yet to hear of.
type removal[K comparable, V any] struct {
	entry[K, V]
	cause engine.Cause
}

// note appends what a write has removed, if anyone is to be told.
func (e *Engine[K, V]) note(removed []removal[K, V], w *write[K, V]) []removal[K, V] {
	if e.OnRemove == nil || w.cause == engine.None {
		return removed
	}
	return append(removed, removal[K, V]{w.removed, w.cause})
}

func (e *Engine[K, V]) report(removed []removal[K, V]) {
	engine.Report(removed, func(r removal[K, V]) { e.OnRemove(r.key, r.value, r.cause) })
}
