package cache

import (
	"errors"

	"github.com/offheap/offheap/atomicpool"
	"github.com/offheap/offheap/cache/internal/index"
	"github.com/offheap/offheap/internal/atomics"
	"github.com/offheap/offheap/internal/gate"
)

// A Table's slots change only under their bucket's flag, the victim's included.
// Its writers never wait while they hold anything: one that finds a spare, a
// lane or a victim's flag taken lets go of its own flag and starts again.
var errBusy = errors.New("cache: busy")

// unreported is the Cause for a replacement that OnRemove does not hear of.
const unreported Cause = 0

// A tableWrite is the state of one write, which removes at most one entry.
type tableWrite[K comparable, V any] struct {
	pass    gate.Pass
	bucket  *index.Bucket // the writer holds its flag
	hash    uint64
	removed pair[K, V] // its value is copied only for OnRemove
	cause   Cause
	lead    lead
}

// finish ends a write, and then tells the user what it removed.
func (t *Table[K, V]) finish(w *tableWrite[K, V]) {
	t.countRemoval(w.cause)
	t.leave(w.pass)
	if t.onRemove != nil && w.cause != unreported {
		t.onRemove(w.removed.key, w.removed.value, w.cause)
	}
}

// put stores an entry if the terms allow it. A live entry that it replaces leaves
// with the given cause.
func (t *Table[K, V]) put(key *K, value *V, due deadline, when *terms, cause Cause) (stored bool, err error) {
	if !t.plainKeys && !equalsItself(*key) {
		return false, errUnequalKey
	}
	var w tableWrite[K, V]
	w.hash = t.hash(key)
	var open bool
	if w.pass, open = t.enter(); !open {
		return false, ErrClosed
	}
	w.bucket = t.index.Bucket(w.hash)
	if t.index.Large() {
		w.bucket.Prefetch()
		t.history.prefetchArrival(w.hash)
		t.lookAhead(&w)
	}
	for wait := (atomics.Backoff{}); ; wait.Wait() {
		w.bucket.Lock(t.mode)
		if stored, err = t.tryPut(&w, key, value, due, when, cause); (stored || err == ErrFull) && when.Outdates() {
			t.loads.Outdate(*key, w.hash)
		}
		w.bucket.Unlock(t.mode)
		if err != errBusy {
			t.finish(&w)
			return stored, err
		}
	}
}

func equalsItself[K comparable](key K) bool {
	other := key
	return key == other
}

// current finds the key's entry for a writer, and returns its stamp if it is live.
func (t *Table[K, V]) current(w *tableWrite[K, V], key *K, s *nodeSighting) (live stamp, found bool) {
	var value *V
	if t.onRemove != nil {
		value = &w.removed.value
	}
	if !t.find(w.bucket, key, w.hash, value, s) {
		return stamp{}, false
	}
	w.removed.key = *key
	if t.clock.Passed(s.due) {
		return stamp{}, true
	}
	return s.stamp(), true
}

func (t *Table[K, V]) tryPut(w *tableWrite[K, V], key *K, value *V, due deadline, when *terms, cause Cause) (bool, error) {
	var s nodeSighting
	live, found := t.current(w, key, &s)
	if !when.Allow(live) {
		return false, nil
	}
	if found {
		if !t.overwrite(w, &s, value, due) {
			return false, errBusy
		}
		w.cause = removalCause(live != stamp{}, cause)
		return true, nil
	}
	i, err := t.claim(w, due)
	if err != nil {
		return false, err
	}
	t.fill(i, key, value, due)
	t.index.Vacancy(w.bucket, t.order(key, w.hash)).Store(t.mode, index.NewSlot(w.hash, index.Location(i)))
	if w.cause == unreported || t.noEvict { // otherwise it takes over its victim's count
		t.mode.Add(&t.entries, 1)
	}
	return true, nil
}

// fill writes an entry into a node that no slot points to, and whose generation
// has advanced since one did.
func (t *Table[K, V]) fill(i atomicpool.Index, key *K, value *V, due deadline) {
	p := &t.nodes.At(i).Value
	p.key = *key
	atomics.Yield()
	p.value = *value
	t.due.set(i, due)
}

// overwrite gives an entry a new value without moving it, so that it keeps its
// place in the policy. While its node is rewritten, readers find the new value
// in a spare: they never see a half-written node, and never wait for one.
func (t *Table[K, V]) overwrite(w *tableWrite[K, V], s *nodeSighting, value *V, due deadline) bool {
	n := t.nodes.At(s.node())
	key := &w.removed.key
	var spare *atomicpool.Header
	if !t.mode.IsOwned() {
		i, ok := t.borrowSpare(w.pass, due)
		if !ok {
			return false
		}
		spare = &t.nodes.At(i).Header
		t.fill(i, key, value, due)
		s.ref.Store(t.mode, index.NewSlot(w.hash, index.Location(i)))
	}
	for {
		state := n.State()
		m := markOf(state)
		if t.nodes.Renew(&n.Header, state, uint16(m.withHits(min(m.hits()+1, t.maxHits)).withTTL(due))) {
			break
		}
	}
	t.fill(s.node(), key, value, due)
	if spare != nil {
		s.ref.Store(t.mode, s.slot)
		for !t.nodes.SetMark(spare, spare.State(), 0) {
		}
	}
	return true
}

// spareGap returns how many nodes apart the spares lie, to keep each on cache
// lines of its own.
func spareGap[K comparable, V any]() int { return 1 + int(128/sizeOf[atomicpool.Node[pair[K, V]]]()) }

func (t *Table[K, V]) borrowSpare(p gate.Pass, due deadline) (atomicpool.Index, bool) {
	for tried := range uint32(t.spares) {
		i := atomicpool.Index(t.capacity + int((p.Stripe+tried)%uint32(t.spares))*spareGap[K, V]())
		h := &t.nodes.At(i).Header
		if s := h.State(); markOf(s)&borrowed == 0 && t.nodes.Renew(h, s, uint16(borrowed.withTTL(due))) {
			return i, true
		}
	}
	return 0, false
}

// release frees the node of an entry that is in no slot any more.
func (t *Table[K, V]) release(s *nodeSighting) {
	if s.due != never {
		t.renew(s.node(), 0) // or a reader could pair the value with no deadline
		t.due.set(s.node(), never)
	}
	t.nodes.Release(s.node(), t.nodes.At(s.node()).State().Generation())
}

// remove deletes the key if the terms allow it. The cause is unreported if there
// was no entry to delete.
func (t *Table[K, V]) remove(key *K, when *terms) (allowed bool, cause Cause, err error) {
	var w tableWrite[K, V]
	w.hash = t.hash(key)
	var open bool
	if w.pass, open = t.enter(); !open {
		return false, unreported, ErrClosed
	}
	w.bucket = t.index.Bucket(w.hash)
	w.bucket.Lock(t.mode)
	var s nodeSighting
	live, found := t.current(&w, key, &s)
	allowed = when.Allow(live)
	if allowed && found {
		w.cause = removalCause(live != stamp{}, Deleted)
		t.mode.Add(&t.entries, -1)
		s.ref.Store(t.mode, 0)
		t.vacate(w.bucket, w.bucket, s.ref, t.order(key, w.hash))
		t.release(&s)
	}
	if allowed && when.Outdates() {
		t.loads.Outdate(*key, w.hash)
	}
	w.bucket.Unlock(t.mode)
	t.finish(&w)
	return allowed, w.cause, nil
}
