package table

import (
	"runtime"
	"time"

	"github.com/offheap/offheap/asm"
	"github.com/offheap/offheap/cache/internal/engine"
	"github.com/offheap/offheap/cache/internal/expiry"
	"github.com/offheap/offheap/cache/internal/skiplist"
	"github.com/offheap/offheap/internal/atomics"
	"github.com/offheap/offheap/internal/stripe"
)

// Get is Read for a request that wants only the value. It is a short cut for what nearly
// every lookup meets: an open engine, no list and no rewrite. The fewer instructions it
// has, the more of its cache misses overlap with those of the next.
//
// It loads the engine itself, which leaves its caller small enough to inline.
func Get[K comparable, V any](current *atomics.Pointer[Engine[K, V]], key *K) (value V, ok bool) {
	e := current.Load()
	if e == nil {
		return value, false
	}
	var hash uint64
	if isWordy(key) && e.byWords {
		hash = e.Env.Hasher.Few(wordsOf(key))
	} else {
		hash = e.Hash(key)
	}
	n := e.home(hash)
	home := e.bucket(n)
	if e.large {
		e.prefetchBucket(home)
		if e.due.inUse() {
			prefetchLine(&e.due.leaves[slotOf(n, 0)])
		}
	}
	seen := home.latch.Load()
	b, s := home, slot(0)
	if m := home.match(homeTag(hash)); m != 0 {
		if !e.inline() && e.large {
			e.prefetchEntry(e.entry(b, m.first()))
		}
		s = slotOf(n, m.first())
		if *key != e.entry(b, m.first()).key {
			b, s = e.findNear(home, n, key, hash)
		}
	} else if home.mayBeAway(hash) {
		b, s = e.findAway(home, n, key, hash)
	} else {
		b = nil
	}
	if b == nil {
		if seen.Filter() != 0 { // as one condition, these compile to more instructions
			if skiplist.MayHold(seen, e.order(key, hash)) {
				return e.request(key)
			}
		}
		asm.LoadFence()      // the keys that did not match may have been in released pages
		if !e.phase.open() { //guard:table-miss
			return e.request(key)
		}
		if ghosts := home.ghosts.of(hash); ghosts.has(hash) {
			ghosts.returned(hash, e.balance)
		}
		e.Env.Observe()
		e.Env.Counters.AddPinned(stripe.Pin(), engine.Misses, 1) // Add, without a call
		stripe.Unpin()
		return value, false
	}
	atomics.Yield()
	if p := &e.entry(b, s.index()).value; isWord(p) {
		value = valueOf(p)
	} else {
		value = *p // valueOf would copy it twice
	}
	if e.due.inUse() && e.Env.Clock.Passed(e.due.at(s)) {
		return e.request(key)
	}
	asm.LoadFence()
	if !home.latch.Load().Near(seen) || seen.Holder() >= firstSpare || !e.phase.open() { //guard:table-get
		return e.request(key)
	}
	b.hits[s.index()].raise(e.Env.Rules.MaxHits)
	e.Env.Observe()
	e.Env.Counters.AddPinned(stripe.Pin(), engine.Hits, 1)
	stripe.Unpin()
	return value, true
}

func (e *Engine[K, V]) request(key *K) (value V, ok bool) {
	ok = e.Read(key, &value, engine.Request, nil).Left > 0
	return value, ok
}

// miss counts a request that found nothing in an open engine.
func (e *Engine[K, V]) miss(home *bucket, hash uint64) {
	home.ghosts.of(hash).returned(hash, e.balance)
	e.Env.Observe()
	e.Env.Counters.Add(engine.Misses, 1) // which keeps e alive
}

// A Life is when an entry expires, and how long that is from now. The time left is
// positive, and zero stands for a miss.
type Life struct {
	Due  expiry.Deadline
	Left time.Duration
}

// Read copies the key's live value, and zeroes *value if it has none. It is lock-free.
// It copies nothing if value is nil, and then revision must be too.
func (e *Engine[K, V]) Read(key *K, value *V, a engine.Access, revision *engine.Revision) Life {
	for hash := e.Hash(key); e != nil; e = e.successor.Load() {
		n := e.home(hash)
		var life Life
		var h *hits
		if e.phase.covers(n) {
			life, h = e.look(n, key, hash, value, revision)
		}
		asm.LoadFence() // as in Get
		e.Env.Observe()
		// Close retires a sealed engine's successor first.
		if life.Left > 0 && e.phase.covers(n) && !e.Closed() { //guard:table-read-phase
			if a == engine.Request {
				h.raise(e.Env.Rules.MaxHits)
				e.Env.Counters.Add(engine.Hits, 1)
			}
			runtime.KeepAlive(e)
			return life
		}
		if e.phase.open() {
			if a == engine.Request {
				e.miss(e.bucket(n), hash)
			}
			break
		}
	}
	if value != nil {
		*value = *new(V)
	}
	if revision != nil {
		*revision = engine.Revision{}
	}
	return Life{}
}

// look reads the key's entry in this engine, expired or not.
func (e *Engine[K, V]) look(n uint, key *K, hash uint64, value *V, revision *engine.Revision) (Life, *hits) {
	home := e.bucket(n)
	if e.large {
		e.prefetchBucket(home)
	}
	for {
		probe := skiplist.Probe{View: home.latch.View()}
		b, s := e.findNear(home, n, key, hash)
		if b == nil {
			b, s = e.findListed(home, n, key, hash, &probe)
		}
		if probe.Lost {
			continue
		} else if b == nil {
			return Life{}, nil
		}
		p, due := e.entry(b, s.index()), e.due.at(s)
		if i := int(probe.View.State().Holder()) - firstSpare; i >= 0 && i < len(e.spares) && e.spares[i].key == *key {
			p, due = &e.spares[i].entry, e.spares[i].due
		}
		atomics.Yield()
		if value != nil {
			*value = valueOf(&p.value)
		}
		if revision != nil && isWord(value) { // it can change with no warning
			*revision = e.revision(value)
		} else if revision != nil {
			*revision = e.revision(&p.value)
		}
		// A hit stands if the copy is good, however slow the clock. A miss stands only
		// if the entry was not renewed before the clock was read.
		if !probe.View.Keep() { //guard:table-read
			continue
		}
		if left := e.Env.Clock.Left(due); left > 0 || probe.View.Keep() { //guard:table-renewed
			return Life{due, left}, &b.hits[s.index()]
		}
	}
}

// findNear looks for the key at home and away, and returns its slot and that slot's
// bucket, or nil. An entry that is there throughout is found. For a reader, what is
// found is the key's only if the home's latch is still Near.
func (e *Engine[K, V]) findNear(home *bucket, n uint, key *K, hash uint64) (*bucket, slot) {
	for m := home.match(homeTag(hash)); m != 0; m = m.rest() {
		if e.entry(home, m.first()).key == *key {
			return home, slotOf(n, m.first())
		}
	}
	if !home.mayBeAway(hash) {
		return nil, 0
	}
	return e.findAway(home, n, key, hash)
}

func (e *Engine[K, V]) findAway(home *bucket, n uint, key *K, hash uint64) (*bucket, slot) {
	for distance := uint(1); distance <= farthest; distance++ {
		t := awayTag(hash, distance)
		if home.away.Load()&t.awayBit() == 0 {
			continue
		}
		b := e.bucket(n + distance)
		if e.large {
			e.prefetchBucket(b)
		}
		for m := b.match(t); m != 0; m = m.rest() {
			if e.entry(b, m.first()).key == *key {
				return b, slotOf(n+distance, m.first())
			}
		}
	}
	return nil, 0
}

// findListed looks for the key in its home's list. A cell's word is its home plus one
// while its slot has an entry, and otherwise zero.
func (e *Engine[K, V]) findListed(home *bucket, n uint, key *K, hash uint64, probe *skiplist.Probe) (*bucket, slot) {
	if probe.View.State().Filter() == 0 {
		return nil, 0
	}
	order := e.order(key, hash)
	if !skiplist.MayHold(probe.View.State(), order) {
		return nil, 0
	}
	list := e.lists.Of(int(n), &home.latch)
	for c := list.Next(probe, order); c != 0 && !probe.Lost; c = list.Next(probe, order) {
		s := e.annex + slot(c)
		if b := e.bucket(s.bucket()); list.Slot(c).Load() != 0 && e.entry(b, s.index()).key == *key {
			return b, s
		}
	}
	return nil, 0
}

// Prefetch starts to load the key's home.
func (e *Engine[K, V]) Prefetch(key *K) {
	if e != nil && e.large {
		e.prefetchBucket(e.bucket(e.home(e.Hash(key))))
	}
}

// GetBatch is a Get of each key, with their cache misses overlapping.
func GetBatch[K comparable, V any](current *atomics.Pointer[Engine[K, V]], keys []K, values []V, found []bool) {
	e := current.Load()
	const lead = 8 // how many keys ahead the homes are loaded
	for i := -lead; i < len(keys); i++ {
		if i+lead < len(keys) {
			e.Prefetch(&keys[i+lead])
		}
		if next := i + lead/2; next >= 0 && next < len(keys) && e != nil && !e.inline() {
			e.prefetchNode(&keys[next])
		}
		if i >= 0 {
			values[i], found[i] = Get(current, &keys[i])
		}
	}
}

func (e *Engine[K, V]) prefetchNode(key *K) {
	hash := e.Hash(key)
	home := e.bucket(e.home(hash))
	if m := home.match(homeTag(hash)); m != 0 {
		p := e.entry(home, m.first())
		prefetchLine(p)
		prefetchLine(&p.key)
	}
	runtime.KeepAlive(e)
}
