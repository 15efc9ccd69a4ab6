package table

import (
	"iter"
	"math"
	"runtime"

	"github.com/offheap/offheap/cache/internal/engine"
	"github.com/offheap/offheap/cache/internal/skiplist"
	"github.com/offheap/offheap/internal/atomics"
)

// A sighting is a key that a scan has seen.
type sighting[K comparable] struct {
	key  K
	hash uint64
}

// Keys yields the keys that have entries, expired or not: once each that is there
// throughout, whatever replaces the engine meanwhile. A key may have left by the time
// it is yielded. The key is a copy, which is reused. It is lock-free.
//
// It goes through the hashes in order, one home's range at a time, and takes the keys
// of that range from each engine in the order in which entries move.
func (e *Engine[K, V]) Keys() iter.Seq[*K] {
	return func(yield func(*K) bool) {
		var seen []sighting[K]
		var yielded map[K]bool // only if a key may have been seen in two engines
		for first, from := e, uint64(0); ; {
			for first != nil && first.phase.retired() {
				first = first.successor.Load()
			}
			if first == nil {
				return
			}
			to, engines := uint64(math.MaxUint64), 0
			seen = seen[:0]
			for e := first; e != nil; e = e.Successor() {
				n := e.home(from)
				to, engines = min(to, e.lastHash(n)), engines+1
				seen = e.sight(seen, n)
			}
			clear(yielded)
			if engines > 1 && yielded == nil {
				yielded = map[K]bool{}
			}
			for i := range seen {
				s := &seen[i]
				if s.hash < from || s.hash > to || engines > 1 && yielded[s.key] { //guard:table-yield-once
					continue
				}
				if engines > 1 {
					yielded[s.key] = true
				}
				if !yield(&s.key) {
					return
				}
			}
			from = to + 1
			if from == 0 {
				return
			}
		}
	}
}

// sight appends the keys whose home is bucket n, or none if the phase has passed it.
func (e *Engine[K, V]) sight(seen []sighting[K], n uint) []sighting[K] {
	if !e.phase.covers(n) {
		return seen
	}
	home, before := e.bucket(n), len(seen)
	add := func(s slot) {
		atomics.Yield()
		seen = append(seen, sighting[K]{key: e.entry(e.bucket(s.bucket()), s.index()).key})
	}
	for view := home.latch.View(); ; view = home.latch.View() {
		e.eachNear(n, add)
		if view.Keep() {
			break
		}
		seen = seen[:before]
	}
	if home.latch.Load().Filter() != 0 {
		list, kept := e.lists.Of(int(n), &home.latch), len(seen)
		list.Walk(func(c skiplist.Cell, p *skiplist.Probe) bool {
			if list.Slot(c).Load() != 0 {
				add(e.annex + slot(c))
			}
			return p.View.Keep()
		}, func(stands bool) {
			if stands {
				kept = len(seen)
			}
			seen = seen[:kept]
		})
	}
	e.Env.Observe()
	if !e.phase.covers(n) {
		return seen[:before]
	}
	for i := before; i < len(seen); i++ {
		seen[i].hash = e.Hash(&seen[i].key)
	}
	return seen
}

// eachNear visits the slots of the entries of home n that are not listed.
func (e *Engine[K, V]) eachNear(n uint, visit func(slot)) {
	for distance := range uint(farthest + 1) {
		if distance == 1 && e.bucket(n).away.Load() == 0 {
			return
		}
		for m := e.bucket(n + distance).ofHome(distance); m != 0; m = m.rest() {
			visit(slotOf(n+distance, m.first()))
		}
	}
}

// DeleteExpired removes the entries whose time is up, and returns how many there were.
// It looks only where the tree of deadlines leads it.
func (e *Engine[K, V]) DeleteExpired() (n int) {
	for ; e != nil; e = e.Successor() {
		if e.phase.retired() || !e.due.inUse() {
			continue
		}
		e.due.each(e.Env.Clock.Now(), 0, math.MaxInt, func(s slot) bool {
			// The key may be torn, or another's by now. Then the entry has gone anyway.
			key := e.entry(e.bucket(s.bucket()), s.index()).key
			_, cause, _ := e.Remove(&key, &engine.IfNotLive)
			if cause == engine.Expired {
				n++
			}
			return e.phase.retired()
		})
		runtime.KeepAlive(e)
	}
	return n
}
