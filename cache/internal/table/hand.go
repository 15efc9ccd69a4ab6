package table

import (
	"math"

	"github.com/offheap/offheap/cache/internal/engine"
	"github.com/offheap/offheap/cache/internal/expiry"
	"github.com/offheap/offheap/cache/internal/policy"
	"github.com/offheap/offheap/internal/atomics"
	"github.com/offheap/offheap/internal/prefetch"
	"github.com/offheap/offheap/internal/work"
)

// A hand evicts from an engine. It follows the rules of package policy, under a lane's lock
// and the latch of the new key's home.
//
// A Delete needs no lane, so it leaves its slot in a queue, as vacated. The hand drops
// such a slot. If a new entry has taken it first, the hand sends that to the back.
type hand[K comparable, V any] struct{ *Engine[K, V] }

// A source says where a victim comes from, and so which ghost it leaves.
type source uint8

const (
	fromWindow  = source(policy.Window)
	fromMain    = source(policy.Main)
	noGhost     = source(2) // from Main, under a policy that has no ghosts
	onlyExpired = source(3) // from the deadlines, and so it is still in its queue
	nearby      = source(4) // from the buckets, likewise
)

func (s source) queue() policy.Queue { return policy.Queue(s) }

// admit is insert for a table that evicts.
func (e hand[K, V]) admit(w *write[K, V]) outcome {
	// The new entry's place is on its way while a victim is found.
	if !e.Env.Mode.IsOwned() {
		if empty := w.home.match(free); empty != 0 {
			prefetch.ToWrite(e.endOf(w.home, empty.first()), 1)
		} else {
			e.prefetchForWrite(e.bucket(w.n + 1))
		}
	} else if e.large && w.home.match(free) == 0 {
		e.prefetchForWrite(e.bucket(w.n + 1))
	}
	expired := noSlot
	if e.due.inUse() && (w.now == unread || e.due.root.load() <= w.now) {
		expired = e.expiredVictim(w)
	}
	l := e.lanes.of(w.seat)
	if !l.tryLock(e.Env.Mode) {
		l = e.lanes.take(e.Env.Mode, w.seat)
		if l == nil {
			return busy
		}
	}
	to := policy.Window
	if l.inWindow() < l.windowTarget || expired != noSlot || w.home.ghosts.of(w.hash).has(w.hash) || !e.evictUnread(w, l) {
		var ok bool
		to, ok = e.makeRoom(w, l, expired)
		if !ok {
			l.pass(w.seat)
			return busy
		}
	}
	s, unqueued := e.place(w, 0)
	if unqueued && to == policy.Window {
		e.enterWindow(l, s)
	} else if unqueued {
		l.toMain(&e.blocks, main, s)
	}
	if e.Env.Rules.Kind == policy.Adaptive {
		if l.tally.Due(e.capacity) {
			e.lanes.settle(l, e.balance)
		}
		if e.large { // after the last locked instruction, to overlap the next call's miss
			e.prefetchVictim(e.blocks.ahead(l.queues[window].head), e.blocks.ahead(l.burst))
		}
	}
	w.seat.newKeys++
	if w.seat.newKeys >= l.turnKeys {
		e.lanes.pace(l, w.seat, w.cause == engine.Evicted)
	}
	l.unlock()
	return done
}

// expiredVictim returns the slot of an expired entry if the table is full, or else noSlot.
func (e hand[K, V]) expiredVictim(w *write[K, V]) slot {
	if e.occupancy.allTaken(e.capacity) && e.due.earliest() != expiry.Never {
		s, ok := e.due.find(e.now(w), w.hash)
		if ok {
			return s
		}
	}
	return noSlot
}

// makeRoom finds room for the write's key, and returns the queue that it should enter.
func (e hand[K, V]) makeRoom(w *write[K, V], l *lane, expired slot) (to policy.Queue, ok bool) {
	to = policy.Main
	if e.Env.Rules.Kind == policy.Adaptive {
		to = policy.Window
	}
	w.grant = e.occupancy.take(w.seat, e.capacity)
	if w.grant >= mustGather {
		return to, false
	}
	ghosts := w.home.ghosts.of(w.hash)
	returning := ghosts.has(w.hash) && ghosts.take(w.hash, e.balance)
	switch {
	case w.grant != noRoom || expired != noSlot && e.evict(w, expired, onlyExpired):
		e.tidy(l)
		return to, true
	case returning && e.sweep(w, l, false):
		return policy.Main, true
	case l.inWindow() >= l.windowTarget && e.leaveWindow(w, l):
		return to, true
	}
	return to, e.force(w, l)
}

// force makes room in any way that it can. It fails if the lane has no entry whose
// home's latch is free.
func (e hand[K, V]) force(w *write[K, V], l *lane) bool {
	return e.sweep(w, l, true) || e.leaveWindow(w, l) || w.dropped == mostDropped && e.evictNearby(w)
}

// evictNearby is for a write that has met a long run of vacated slots, such as a purge leaves. It
// evicts an entry that has the fewest hits of its bucket, which is the write's home or one soon after.
func (e hand[K, V]) evictNearby(w *write[K, V]) bool {
	for n := w.n; n < w.n+4; n++ {
		b, victim, fewest := e.bucket(n%uint(e.homes)), noSlot, uint8(math.MaxUint8)
		for i := range uint(bucketSlots) {
			if b.tag(i).live() && b.hits[i].count() < fewest {
				victim, fewest = slotOf(n%uint(e.homes), i), b.hits[i].count()
			}
		}
		work.Add(work.Records, bucketSlots)
		if victim != noSlot && e.evict(w, victim, nearby) {
			return true
		}
	}
	return false
}

// popMain takes the oldest slot from Main, which is not empty.
func (e hand[K, V]) popMain(l *lane) slot {
	q := l.mainHead()
	l.inMain--
	if e.large {
		s := e.blocks.ahead(q.head)
		e.prefetchVictim(s, s)
	}
	return e.blocks.pop(q)
}

// drop frees a slot that has been popped, if it is vacated.
func (e hand[K, V]) drop(b *bucket, s slot) bool {
	return b.swapTag(e.Env.Mode, s.index(), vacated, free)
}

// sendBack gives a misplaced entry the place of a new one.
func (e hand[K, V]) sendBack(l *lane, b *bucket, s slot) {
	b.hits[s.index()] &^= misplaced
	if e.Env.Rules.Kind == policy.Adaptive {
		e.blocks.push(&l.queues[window], s)
		l.inBurst++
	} else {
		l.toMain(&e.blocks, main, s)
	}
}

// These bound the work of one write. Past the first, misplaced entries get no favour.
const mostSentBack, mostDropped = 64, 64

// passOver drops a popped slot that is vacated, or sends back one that is misplaced, and
// reports whether it did.
func (e hand[K, V]) passOver(w *write[K, V], l *lane, b *bucket, s slot) bool {
	if b.tag(s.index()) == vacated && e.drop(b, s) {
		w.dropped++
		return true
	}
	if b.hits[s.index()]&misplaced == 0 || w.sentBack == mostSentBack {
		return false
	}
	w.sentBack++
	e.sendBack(l, b, s)
	return true
}

// sweep evicts an entry of Main that has too few hits to stay, and takes hits from
// those that it passes. If forced, it settles for any once it has gone far enough.
func (e hand[K, V]) sweep(w *write[K, V], l *lane, forced bool) bool {
	const mostBusy = 32 // victims that a forced sweep tries after that
	rules, from := e.Env.Rules, noGhost
	if rules.Kind == policy.Adaptive {
		from = fromMain
	}
	for steps := policy.SweepSteps; l.inMain > 0 && w.dropped < mostDropped && (steps > 0 || forced && steps > -min(mostBusy, l.inMain)); {
		s := e.popMain(l)
		b := e.bucket(s.bucket())
		h := &b.hits[s.index()]
		if (b.tag(s.index()) == vacated || *h&misplaced != 0) && e.passOver(w, l, b, s) {
			continue
		}
		steps--
		l.tally.Passed++
		left, spared := rules.Pass(h.count())
		if spared {
			*h = proven | hits(left)
			l.tally.Spared++
		}
		if (!spared || forced && steps <= 0) && e.evict(w, s, from) {
			l.tally.Evicted[policy.Main]++
			return true
		}
		l.toMain(&e.blocks, main, s)
	}
	return false
}

// evictUnread is a short cut for the commonest way to make room: a full table has nothing
// expired, and the Window's oldest entry has had no hit and is not listed. It does what
// leaveWindow, evict and unlink would, or else nothing.
func (e hand[K, V]) evictUnread(w *write[K, V], l *lane) bool {
	if !e.occupancy.allTaken(e.capacity) {
		return false
	}
	s := e.blocks.first(&l.queues[window])
	b, i := e.bucket(s.bucket()), s.index()
	if b.hits[i] != 0 {
		return false
	}
	t, home := b.tag(i), b
	if !t.atHome() {
		if t <= listed {
			return false
		}
		home = e.bucket(s.bucket() - t.distance())
	}
	if !e.Env.Mode.IsOwned() { // for a single owner, Unlock only advances the version
		if !home.latch.TryLock(atomics.Shared, writing) {
			return false
		} else if b.tag(i) != t { //guard:unread-recheck
			home.latch.Unlock()
			return false
		}
	}
	if e.due.inUse() { // as one condition, these compile to more instructions
		if e.due.leaves[s].load() <= w.now {
			home.latch.Unlock()
			return false
		}
	}
	p := e.entry(b, i)
	var hash uint64
	if isWordy(&p.key) && e.byWords {
		hash = e.Env.Hasher.Few(wordsOf(&p.key))
	} else {
		hash = e.Hash(&p.key)
	}
	now := e.balance.Now()
	home.ghosts.of(hash).add(ghostOf(hash, now, policy.Window), now)
	w.cause = engine.Evicted
	if e.OnRemove != nil {
		w.removed = *p
	}
	if !e.inline() {
		w.node = *b.node(i) + 1
	}
	b.retag(e.Env.Mode, i, t, claimed)
	home.latch.Invalidate() //guard:unread-warning
	if e.due.inUse() {
		atomics.StoreRelease(&e.due.leaves[s].word, 0) //guard:unread-deadline
	}
	b.retag(e.Env.Mode, i, claimed, free)
	if b != home && b.match(t) == 0 {
		e.Env.Mode.Store32(&home.away, home.away.Load()&^t.awayBit())
	}
	home.latch.Unlock()
	w.seat.count(engine.Evictions)
	l.tally.Evicted[policy.Window]++
	e.blocks.shift(&l.queues[window])
	return true
}

// leaveWindow makes room by ending the probation of the Window's oldest entry.
func (e hand[K, V]) leaveWindow(w *write[K, V], l *lane) bool {
	for l.inWindow() > 0 && w.dropped < mostDropped {
		s := e.blocks.pop(&l.queues[window])
		b := e.bucket(s.bucket())
		h := &b.hits[s.index()]
		if (b.tag(s.index()) == vacated || *h&misplaced != 0) && e.passOver(w, l, b, s) {
			continue
		}
		if h.count() > 0 {
			l.tally.WindowHits++
			if e.sweep(w, l, false) {
				*h = proven
				l.toMain(&e.blocks, main, s)
				return true
			}
		}
		if e.evict(w, s, fromWindow) {
			l.tally.Evicted[policy.Window]++
			return true
		}
		l.toMain(&e.blocks, main, s) // its home's latch is taken
		break
	}
	return false
}

// enterWindow adds a new entry's slot, and spills what no longer fits.
func (e hand[K, V]) enterWindow(l *lane, s slot) {
	q := &l.queues[window]
	if q.tail&blockMask == 0 {
		e.blocks.extend(q)
	}
	e.blocks.append(q, s)
	l.inBurst++
	if l.inBurst >= q.len {
		l.inBurst, l.burst = q.len, q.head
	}
	// Two at most, so that a target which has fallen is reached by and by.
	for excess := min(2, l.inBurst-l.burstTarget, l.burstTarget); excess > 0; excess-- {
		s = e.blocks.places[l.burst]
		if h := &e.bucket(s.bucket()).hits[s.index()]; h.count() != 0 {
			*h &= misplaced
		}
		l.inBurst, l.burst = l.inBurst-1, e.blocks.after(l.burst)
	}
	if l.inWindow() > l.windowTarget {
		l.toMain(&e.blocks, main, e.blocks.pop(&l.queues[window]))
	}
}

// tidy is for a write that needs no victim. It clears the head of Main of what deletes
// have left there, faster than they can leave more, so that few entries are misplaced.
func (e hand[K, V]) tidy(l *lane) {
	for i := 0; i < 4 && l.inMain > 0; i++ {
		s := e.blocks.first(l.mainHead())
		b := e.bucket(s.bucket())
		dropped := b.tag(s.index()) == vacated && e.drop(b, s)
		if !dropped && b.hits[s.index()]&misplaced == 0 {
			return
		}
		e.popMain(l)
		if !dropped {
			e.sendBack(l, b, s)
		}
	}
}
