package table

import (
	"errors"
	"runtime"
	"time"

	"github.com/offheap/offheap/cache/internal/engine"
	"github.com/offheap/offheap/cache/internal/expiry"
	"github.com/offheap/offheap/cache/internal/skiplist"
	"github.com/offheap/offheap/internal/atomics"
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
	refused         // by its terms, or for want of an entry to touch
	full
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
	terms *engine.Terms // nil if there are none
	due   expiry.Deadline
	now   expiry.Deadline
	hash  uint64
	verb  verb

	seat *seat
	home *bucket // whose latch it holds
	n    uint    // that bucket's number
	// node is one more than the number of a node that it has taken from an entry.
	node uint32

	cause   engine.Cause
	removed entry[K, V] // is set only for OnRemove
}

// Set stores an entry. Its TTL is positive.
func (e *Engine[K, V]) Set(key *K, value *V, ttl time.Duration) error {
	w := write[K, V]{key: key, value: value, due: expiry.Never, now: unread}
	if ttl != expiry.Forever && e != nil {
		// The time serves the write too. Were it late, that would only call an expired
		// entry replaced or evicted.
		w.now = e.Env.Clock.Now()
		w.due = w.now.Plus(ttl)
	}
	return e.run(&w)
}

// Put stores an entry if the terms allow it.
func (e *Engine[K, V]) Put(key *K, value *V, due expiry.Deadline, terms *engine.Terms) (stored bool, err error) {
	w := write[K, V]{key: key, value: value, terms: terms, due: due, now: unread}
	return allowed(e.run(&w))
}

// Remove deletes the key if the terms, which may be nil, allow it. The cause is None
// if there was no entry.
func (e *Engine[K, V]) Remove(key *K, terms *engine.Terms) (ok bool, cause engine.Cause, err error) {
	w := write[K, V]{verb: remove, key: key, terms: terms, now: unread}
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

var errRefused = errors.New("the terms do not hold")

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
	if isWordy(w.key) && e.byWords {
		w.hash = e.Env.Hasher.Few(wordsOf(w.key))
	} else if w.hash = e.Hash(w.key); !e.plain && w.verb == put && !equalsItself(*w.key) {
		return errUnequalKey
	}
	o := e.attempt(w)
	if o != done {
		return e.persist(w, o)
	}
	if e.OnRemove != nil && w.cause != engine.None {
		e.OnRemove(w.removed.key, w.removed.value, w.cause)
	}
	return nil
}

func equalsItself[K comparable](key K) bool {
	other := key
	return key == other
}

// persist finishes a write whose first attempt did not.
func (e *Engine[K, V]) persist(w *write[K, V], o outcome) error {
	// Moves can evict. Their removals are told after the write, even if the clock panics.
	var removed []removal[K, V]
	if e.OnRemove != nil {
		defer func() { e.report(removed) }()
	}
	for wait := (atomics.Backoff{}); ; o = e.attempt(w) {
		switch w.now = unread; o {
		case done:
			removed = e.note(removed, w)
			return nil
		case refused:
			return errRefused
		case full:
			return engine.ErrFull
		case busy:
			wait.Wait()
		case leftOver:
			if old := e.predecessor.Load(); old != nil {
				removed = old.forward(removed, &w.removed.key, e.Hash(&w.removed.key))
			}
			wait.Wait()
		case sealed:
			removed = e.forward(removed, w.key, w.hash)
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
	w.n = e.home(w.hash)
	home := e.bucket(w.n)
	if w.home = home; e.large {
		home.prefetchAll(e.bucketBytes())
	}
	e.Env.Announce()
	w.seat = e.seats.take(e.Env.Mode)
	if !e.phase.open() {
		o = sealed
	} else if !home.latch.TryLock(e.Env.Mode, writing) {
		o = busy
	} else {
		// A writer that came later may have gone by to the successor.
		if o = sealed; e.phase.open() {
			o = e.apply(w)
		}
		home.latch.Unlock()
	}
	e.Env.Observe()
	w.seat.leave()
	runtime.KeepAlive(e)
	return o
}

// apply makes the write, under the home's latch.
func (e *Engine[K, V]) apply(w *write[K, V]) outcome {
	b, s := e.find(w)
	var p *entry[K, V]
	live, due := false, expiry.Never
	if b != nil {
		p, due = e.entry(b, s.index()), e.due.at(s)
		live = due == expiry.Never || due > e.now(w)
	}
	if w.terms != nil && !e.allows(w.terms, p, due, live) {
		return refused
	}
	if w.verb != put && w.value != nil {
		e.serve(w, p, live)
	}
	o := done
	switch {
	case w.verb == put && b == nil:
		if o = e.insert(w); o != done && o != full {
			return o
		}
	case w.verb == put:
		e.record(w, p, engine.Replaced.Unless(!live))
		e.rewrite(w, b, s, w.value)
	case w.verb == touch && !live:
		return refused
	case w.verb == touch:
		e.rewrite(w, b, s, &p.value)
	case b != nil:
		e.record(w, p, engine.Deleted.Unless(!live))
		e.discard(w, b, s)
	}
	if w.verb == put && o == done {
		w.seat.count(engine.Sets)
	}
	// A value that was refused for want of room is newer than any load's, too.
	if w.terms == nil || w.terms.Outdates() {
		e.Loads.Outdate(*w.key, w.hash)
	}
	return o
}

func (e *Engine[K, V]) allows(terms *engine.Terms, p *entry[K, V], due expiry.Deadline, live bool) bool {
	var stamp engine.Stamp
	if live {
		stamp = e.stamp(&p.value, due)
	}
	return terms.Allow(stamp)
}

// serve answers a write that is a request too.
func (e *Engine[K, V]) serve(w *write[K, V], p *entry[K, V], live bool) {
	if live {
		*w.value = p.value
		w.seat.count(engine.Hits)
	} else {
		e.miss(w.home, w.hash)
	}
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
	if e.Env.Clock.MayPanic() {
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

// record counts the removal of an entry, and keeps a copy for OnRemove.
func (e *Engine[K, V]) record(w *write[K, V], p *entry[K, V], cause engine.Cause) {
	if w.cause = cause; cause == engine.Evicted {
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
		w.home.latch.Signal(firstSpare + w.seat.number)
	}
	atomics.Yield()
	e.entry(b, s.index()).value = *value
	e.due.set(s, w.due)
	w.home.latch.Signal(writing)
	b.hits[s.index()].raise(e.Env.Rules.MaxHits)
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
