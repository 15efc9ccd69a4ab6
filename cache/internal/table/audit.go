//go:build audit || sched

package table

import (
	"fmt"
	"runtime"

	"github.com/offheap/offheap/cache/internal/expiry"
	"github.com/offheap/offheap/cache/internal/skiplist"
)

// An audit is for the tests of package cache.
type audit[K comparable, V any] struct{ *Engine[K, V] }

// Audit walks an open engine that is at rest, and returns the first invariant that it
// finds broken.
func (e *Engine[K, V]) Audit() error {
	defer runtime.KeepAlive(e)
	if !e.phase.open() || e.predecessor.Load() != nil {
		return fmt.Errorf("the engine is in phase %d, or has a predecessor", e.phase.word.Load())
	}
	for i := range e.seats {
		if e.seats[i].visits.Load()&1 != 0 {
			return fmt.Errorf("seat %d is still taken", i)
		}
	}
	queued, err := audit[K, V]{e}.auditQueues()
	if err != nil {
		return err
	}
	entries, inAnnex, nodes := 0, 0, map[uint32]bool{}
	for s := range e.annex + slot(e.cellPool.Touched()) + 1 {
		b := e.bucket(s.bucket())
		t := b.tag(s.index())
		if t == blocked {
			continue
		}
		if t == claimed || queued[s] != (t != free && !e.NoEvict) || t == vacated && e.NoEvict {
			return fmt.Errorf("slot %d has the tag %#x, and queued is %v", s, t, queued[s])
		}
		if !t.live() {
			if e.due.at(s) != expiry.Never {
				return fmt.Errorf("slot %d is empty, but has a deadline", s)
			}
			continue
		}
		entries++
		if t == listed {
			inAnnex++
		}
		if !e.inline() {
			nodes[*b.node(s.index())] = true
		}
		if err := (audit[K, V]{e}).auditEntry(b, s); err != nil {
			return err
		}
	}
	if n, _ := e.Size(); n != entries || e.occupancy.entries() != entries || e.occupancy.word.Load()&closed != 0 || entries > e.capacity {
		return fmt.Errorf("%d entries are counted as %d, with %d taken of %d", entries, n, e.occupancy.word.Load()&countMask, e.capacity)
	}
	if !e.inline() && (len(nodes) != entries || e.nodePool.Len() != entries) {
		return fmt.Errorf("%d entries have %d nodes, and %d are lent", entries, len(nodes), e.nodePool.Len())
	}
	return audit[K, V]{e}.auditHomes(inAnnex)
}

// auditEntry checks that a lookup of a slot's key leads to it, and so does its deadline.
func (e audit[K, V]) auditEntry(b *bucket, s slot) error {
	w := write[K, V]{key: &e.entry(b, s.index()).key}
	w.hash = e.Hash(w.key)
	w.n = e.home(w.hash)
	w.home = e.bucket(w.n)
	if n, _ := e.homeOf(b.tag(s.index()), s); n != w.n {
		return fmt.Errorf("slot %d names home %d, but its key's is %d", s, n, w.n)
	}
	if in, found := e.find(&w); in == nil || found != s {
		return fmt.Errorf("a lookup of slot %d's key does not find it there", s)
	}
	for i, level := uint(s), 0; level < len(e.due.levels) && e.due.inUse(); i, level = i/dueFanout, level+1 {
		if e.due.levels[level][i].load() > e.due.at(s) {
			return fmt.Errorf("slot %d is due before its bound of level %d", s, level)
		}
	}
	return nil
}

// auditHomes checks the latches, the filters, and that the lists hold each lent cell.
func (e audit[K, V]) auditHomes(inAnnex int) error {
	cells := 0
	for n := range uint(e.homes) {
		home := e.bucket(n)
		var away uint32
		for distance := uint(1); distance <= farthest; distance++ {
			b := e.bucket(n + distance)
			for m := b.ofHome(distance); m != 0; m = m.rest() {
				away |= b.tag(m.first()).awayBit()
			}
		}
		if home.latch.Load().Holder() != 0 || home.away.Load() != away {
			return fmt.Errorf("home %d has the latch %#x, and the filter %#x for %#x", n, home.latch.Load(), home.away.Load(), away)
		}
		list, entries := e.lists.Of(int(n), &home.latch), 0
		list.Walk(func(c skiplist.Cell, _ *skiplist.Probe) bool {
			cells++
			if list.Slot(c).Load() != 0 {
				entries++
			}
			return true
		}, func(bool) {})
		inAnnex -= entries
		if (entries == 0) != (list.Root() == 0) {
			return fmt.Errorf("home %d keeps a list with no entry", n)
		}
	}
	if inAnnex != 0 || cells != e.cellPool.Len() {
		return fmt.Errorf("%d entries of the annex are in no list; %d cells are listed, and %d lent", inAnnex, cells, e.cellPool.Len())
	}
	return nil
}

// auditQueues returns the slots that are in queues, none of which may be there twice.
func (e audit[K, V]) auditQueues() (queued map[slot]bool, err error) {
	queued = map[slot]bool{}
	for i := range e.lanes.all {
		l, inMain := &e.lanes.all[i], 0
		for q := range l.queues {
			if q >= l.oldest && q <= main {
				inMain += l.queues[q].len
			}
			e.blocks.each(&l.queues[q], func(s slot) {
				if queued[s] {
					err = fmt.Errorf("slot %d is queued twice", s)
				}
				queued[s] = true
			})
		}
		if l.lock.Load() != 0 || inMain != l.inMain {
			return nil, fmt.Errorf("lane %d has the lock %d, and counts %d of %d in Main", i, l.lock.Load(), l.inMain, inMain)
		}
	}
	if most := blocksFor(int64(len(queued)), int64(len(e.lanes.all))*numQueues); int64(e.blocks.pool.Len()) > most {
		return nil, fmt.Errorf("%d slots are queued in %d blocks", len(queued), e.blocks.pool.Len())
	}
	return queued, err
}

// Comparisons returns how many keys and orders a lookup of the key compares, at most.
func (e *Engine[K, V]) Comparisons(key *K) int {
	hash := e.Hash(key)
	n := e.home(hash)
	probe, near := skiplist.Probe{View: e.bucket(n).latch.View()}, 0
	e.eachNear(n, func(slot) { near++ })
	e.findListed(e.bucket(n), n, key, hash, &probe)
	return near + probe.Steps + 2 // the root's key, and its own
}

// Stall takes the latch of the key's home, as a stalled writer would.
func (e *Engine[K, V]) Stall(key *K) (release func()) {
	l := &e.bucket(e.home(e.Hash(key))).latch
	l.TryLock(e.Env.Mode, writing)
	return l.Unlock
}
