package table

import (
	"errors"
	"fmt"
	"runtime"

	"github.com/offheap/offheap/arena"
	"github.com/offheap/offheap/cache/internal/engine"
	"github.com/offheap/offheap/cache/internal/skiplist"
	"github.com/offheap/offheap/internal/atomics"
	"github.com/offheap/offheap/internal/stripe"
)

// A migration moves the entries of a sealed engine to its successor.
//
// An entry moves under its old home's latch. It is published there before it is removed
// here, and readers look here first, so they cannot miss it.
type migration[K comparable, V any] struct{ *Engine[K, V] }

// Fresh returns an empty engine that can take this one's place.
func (e *Engine[K, V]) Fresh() (*Engine[K, V], error) { return e.newEngine(e.capacity) }

// Retire makes the engine miss, waits for the writers, and gives the pages back. They
// stay readable, so readers need not announce themselves.
func (e *Engine[K, V]) Retire(successor *Engine[K, V]) error {
	e.Env.Announce()
	if successor != nil {
		e.successor.Store(successor)
	}
	e.phase.retire()
	e.seats.wait() //guard:table-retire
	if next := e.successor.Load(); next != nil {
		next.predecessor.Store(nil)
		next.occupancy.reopen()
	}
	err := errors.Join(e.drain.err, e.memory.release())
	runtime.KeepAlive(e)
	return err
}

// Seal gives an open engine a successor of the given capacity, or else changes nothing.
func (e *Engine[K, V]) Seal(capacity int) error {
	e.Env.Announce()
	if capacity == e.capacity {
		return nil
	}
	next, err := e.newEngine(capacity)
	if err != nil {
		return err
	}
	e.occupancy.close(e.seats)
	next.occupancy.word.Store(next.occupancy.word.Load() | closed)
	if e.NoEvict && capacity < e.capacity && !e.occupancy.setLimit(capacity) {
		e.occupancy.reopen()
		return errors.Join(TooMany(e.occupancy.entries(), capacity), next.memory.release())
	}
	next.balance = e.balance
	if e.NoEvict {
		next.occupancy = e.occupancy
	}
	for i := range next.lanes.all {
		next.lanes.aim(&next.lanes.all[i], next.balance)
	}
	next.predecessor.Store(e)
	e.successor.Store(next)
	e.phase.pass(0)
	if e.NoEvict && capacity > e.capacity {
		e.occupancy.setLimit(capacity)
	}
	return nil
}

// TooMany is the error of a NoEvict table whose entries would not fit a capacity.
func TooMany(entries, capacity int) error {
	return fmt.Errorf("%w: it has %d entries, too many for %d", engine.ErrFull, entries, capacity)
}

// drain is the state of the one caller that empties a sealed engine.
type drain struct {
	begun bool
	order ordering

	nodes, homes uint         // how many have been emptied
	released     arena.Offset // of the dense memory
	err          error        // of releasing it
}

// Drain moves a few entries of a sealed engine to its successor, and gives back the
// memory that they leave. Only one call runs at a time.
func (e *Engine[K, V]) Drain() (done bool, report func()) {
	const stepSize = 64
	d, next := &e.drain, e.successor.Load()
	if !d.begun {
		e.seats.wait() // for those who came before the seal, and may be in the lanes
		d.order = migration[K, V]{e}.rank(next.capacity)
		d.begun = true
	}
	var removed []removal[K, V]
	// Nodes go first, in their own order, so that their memory can go as they do.
	if used := uint(e.nodePool.Touched()); d.nodes < used {
		for end := min(d.nodes+stepSize, used); d.nodes < end; d.nodes++ {
			if ahead := d.nodes + 8; ahead < used {
				e.Prefetch(&e.nodes[ahead].key)
				next.Prefetch(&e.nodes[ahead].key)
			}
			key := e.nodes[d.nodes].key // that of a free node is absent, or has another node
			removed, _ = migration[K, V]{e}.evacuate(removed, &key, e.Hash(&key), d)
		}
		migration[K, V]{e}.releaseBefore(arena.Offset(int64(d.nodes) * sizeOf[entry[K, V]]()))
	} else {
		for end := min(d.homes+stepSize, uint(e.homes)); d.homes < end && len(removed) < stepSize; {
			var more bool
			removed, more = migration[K, V]{e}.evacuate(removed, nil, e.lastHash(d.homes), d)
			if !more {
				d.homes++
			}
		}
		e.phase.pass(d.homes)
		migration[K, V]{e}.releaseBefore(e.memory.buckets + arena.Offset(d.homes)*arena.Offset(e.bucketBytes()))
	}
	if len(removed) > 0 {
		report = func() { e.report(removed) }
	}
	done = uint64(d.homes) == e.homes
	if done {
		migration[K, V]{next}.sortAges(d.order)
		d.order = ordering{}
	}
	return done, report
}

// releaseBefore gives back the dense memory up to an offset, in whole huge pages.
func (e migration[K, V]) releaseBefore(end arena.Offset) {
	step := arena.Offset(2 << 20)
	if atomics.Explored {
		step = 1
	}
	if d := &e.drain; end/step*step > d.released {
		e.seats.wait() // for those who saw the phase before it passed
		end = end / step * step
		d.err = errors.Join(d.err, e.memory.dense.Release(d.released, int(end-d.released)))
		d.released = end
	}
}

// forward moves a key's entry to the successor, if it is still here.
func (e migration[K, V]) forward(removed []removal[K, V], key *K, hash uint64) []removal[K, V] {
	if e.phase.covers(e.home(hash)) {
		removed, _ = e.evacuate(removed, key, hash, nil)
	}
	return removed
}

// evacuate moves a key's entry. With no key, it moves a bucketful from the home of the
// hash, and reports whether there are more. If d is not nil, it evicts those
// that are unwanted. It does not read the clock, so expired entries move too.
func (e migration[K, V]) evacuate(removed []removal[K, V], key *K, hash uint64, d *drain) (_ []removal[K, V], more bool) {
	const mostMoves = (farthest + 1) * bucketSlots
	n := e.home(hash)
	w := &write[K, V]{key: key, hash: hash, now: unread, n: n, home: e.bucket(n)}
	for wait := (atomics.Backoff{}); ; wait.Wait() {
		e.Env.Announce()
		w.seat = e.seats.take(e.Env.Mode, int(stripe.Hint()))
		o := busy
		if !e.phase.covers(w.n) {
			o = done
		} else if w.home.latch.TryLock(e.Env.Mode, writing) {
			o = done
			for moves := 0; o == done; moves++ {
				b, s := e.nextToMove(w)
				more = b != nil && moves == mostMoves
				if more || b == nil {
					break
				}
				w.cause = engine.None
				o = e.move(w, b, s, d)
				removed = e.note(removed, w)
			}
			w.home.latch.Unlock()
		}
		e.Env.Observe()
		w.seat.leave()
		if o != busy {
			runtime.KeepAlive(e)
			return removed, more
		}
	}
}

// nextToMove returns the slot of w's key, or if it has none of any entry of w's home.
func (e migration[K, V]) nextToMove(w *write[K, V]) (*bucket, slot) {
	if w.key != nil {
		return e.find(w)
	}
	for distance := range uint(farthest + 1) {
		b := e.bucket(w.n + distance)
		if m := b.ofHome(distance); m != 0 {
			return b, slotOf(w.n+distance, m.first())
		}
	}
	if w.home.latch.Load().Filter() == 0 {
		return nil, 0
	}
	list, probe := e.lists.Of(int(w.n), &w.home.latch), skiplist.Probe{View: w.home.latch.View()}
	c := list.Next(&probe, 0)
	if list.Slot(c).Load() == 0 { // only a root can be empty, and then it is not alone
		c, _ = list.From(&probe, 0)
	}
	s := e.annex + slot(c)
	return e.bucket(s.bucket()), s
}

// move takes one entry out of a sealed engine. It returns sealed if the table is closed.
func (e migration[K, V]) move(w *write[K, V], b *bucket, s slot, d *drain) outcome {
	next, p, h := e.successor.Load(), e.entry(b, s.index()), b.hits[s.index()]
	if !next.phase.open() {
		return sealed
	}
	if d == nil { // its key is being written
		h = h.withNote(rankedAges)
	}
	if d != nil && h.note() == unwanted {
		e.noteRemoval(w, p, engine.Evicted)
	} else {
		to := write[K, V]{key: &p.key, value: &p.value, due: e.due.at(s), now: unread, hash: e.Hash(&p.key), seat: w.seat}
		to.n = next.home(to.hash)
		to.home = next.bucket(to.n)
		if !to.home.latch.TryLock(e.Env.Mode, writing) {
			return busy
		}
		// The new home's latch keeps the entry from being evicted while it is in both.
		defer to.home.latch.Unlock()
		adopted, ok := migration[K, V]{next}.adopt(&to, h)
		if !ok {
			return busy
		}
		if d != nil {
			d.order.moved(s, adopted)
		}
		w.cause = to.cause
		if e.OnRemove != nil {
			w.removed = to.removed
		}
	}
	e.unlink(w, w.home, w.n, b, s, free)
	if !e.NoEvict {
		e.occupancy.giveBack(w.seat, counted)
	}
	return done
}

// adopt stores an entry of the predecessor, which keeps its hits and its age.
func (e migration[K, V]) adopt(w *write[K, V], h hits) (s slot, ok bool) {
	if e.NoEvict { // the occupancy counts it already
		s, _ = e.place(w, 0)
		return s, true
	}
	l := e.lanes.take(e.Env.Mode, w.seat)
	if l == nil {
		return 0, false
	}
	if e.occupancy.take(w.seat, e.capacity) == noRoom && !hand[K, V](e).force(w, l) {
		l.pass(w.seat)
		return 0, false
	}
	s, unqueued := e.place(w, hits(h.count()))
	if unqueued {
		l.toMain(&e.blocks, h.note(), s)
	}
	w.seat.newKeys++
	if w.seat.newKeys >= l.turnKeys {
		e.lanes.endTurn(w.seat)
	}
	l.unlock()
	return s, true
}
