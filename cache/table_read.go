package cache

import (
	"hash/maphash"
	"iter"
	"runtime"
	"time"

	"github.com/offheap/offheap/atomicpool"
	"github.com/offheap/offheap/cache/internal/index"
	"github.com/offheap/offheap/internal/atomics"
)

func (t *Table[K, V]) hash(key *K) uint64 {
	if t.plainKeys || !(t.seed != maphash.Seed{}) {
		return t.hasher.Hash(bytesOf(key))
	}
	return maphash.Comparable(t.seed, *key)
}

func (t *Table[K, V]) order(key *K, hash uint64) uint32 { return t.hasher.Order(bytesOf(key), hash) }

// A nodeSighting is an entry as a reader found it. The zero value is no entry.
type nodeSighting struct {
	ref   index.Ref
	slot  index.Slot
	state atomicpool.State
	due   deadline
}

func (s *nodeSighting) node() atomicpool.Index { return atomicpool.Index(s.slot.Location()) }
func (s *nodeSighting) stamp() stamp           { return stamp{What: uint64(s.slot), When: s.state.Generation()} }

// sight begins a read of the entry at r, and returns its node, or nil if there
// is none. What the caller reads from the node is good if it is then Unchanged.
//
// The second look at the slot shows that the state is this entry's, and not
// that of a later one which is still being written.
func (t *Table[K, V]) sight(r index.Ref, s *nodeSighting) *atomicpool.Node[pair[K, V]] {
	for {
		slot := r.Load()
		if slot == 0 || uint64(slot.Location()) >= uint64(t.nodes.Cap()) {
			return nil
		}
		i := atomicpool.Index(slot.Location())
		n := t.nodes.At(i)
		state := n.State()
		if r.Load() != slot {
			continue
		}
		*s = nodeSighting{r, slot, state, never}
		if markOf(state)&hasTTL != 0 {
			s.due = t.due.at(i)
		}
		return n
	}
}

// find looks for the key's entry, expired or not, and copies its value unless
// value is nil. If there is none, *value may be left with garbage.
func (t *Table[K, V]) find(b *index.Bucket, key *K, hash uint64, value *V, s *nodeSighting) bool {
	for c := (candidates{slots: b.Match(hash)}); ; {
		r := c.next(&t.core, b, bytesOf(key), hash)
		if !r.Valid() {
			return false
		}
		for n := t.sight(r, s); n != nil; n = t.sight(r, s) {
			equal := n.Value.key == *key
			atomics.Yield()
			if equal && value != nil {
				*value = n.Value.value
			}
			if n.Unchanged(s.state) {
				if equal {
					return true
				}
				break
			}
		}
	}
}

// get reads a live entry. On a miss, every result and *value are zero.
func (t *Table[K, V]) get(key *K, hash uint64, value *V, a access) (s nodeSighting, ttl time.Duration, ok bool) {
	if t.counters != nil {
		for t.find(t.index.Bucket(hash), key, hash, value, &s) {
			// The entry may have been renewed before the clock was read.
			if ttl = t.clock.Left(s.due); ttl > 0 || s.ref.Load() == s.slot && t.nodes.At(s.node()).Unchanged(s.state) {
				break
			}
		}
		if m := markOf(s.state); ttl > 0 && a == request && m.hits() < t.maxHits {
			t.nodes.SetMark(&t.nodes.At(s.node()).Header, s.state, uint16(m+1))
		}
		if t.finishRead(ttl > 0, a) {
			return s, ttl, true
		}
	}
	*value = *new(V)
	return nodeSighting{}, 0, false
}

// request is get for Get, with a short cut for what nearly every lookup meets: a
// first candidate that is the key's entry and has no TTL. The fewer instructions
// a Get has, the more of its cache misses overlap with those of the next.
func (t *Table[K, V]) request(key *K, hash uint64, value *V) bool {
	if t.counters != nil {
		b := t.index.Bucket(hash)
		if m := b.Match(hash); m != 0 {
			r := b.First(m)
			if slot := r.Load(); slot != 0 && uint64(slot.Location()) < uint64(t.nodes.Cap()) {
				n := t.nodes.At(atomicpool.Index(slot.Location()))
				if state := n.State(); markOf(state)&hasTTL == 0 && r.Load() == slot && n.Value.key == *key {
					atomics.Yield()
					if *value = n.Value.value; n.Unchanged(state) && !t.gate.Closed() {
						if markOf(state).hits() < t.maxHits {
							t.nodes.SetMark(&n.Header, state, state.Mark()+1)
						}
						t.counters.Add(countHits, 1)
						t.observe()
						runtime.KeepAlive(t)
						return true
					}
				}
			}
		}
	}
	_, _, ok := t.get(key, hash, value, request)
	return ok
}

// peek reads a live entry for a write that depends on it.
func (t *Table[K, V]) peek(key *K, value *V) (stamp, deadline) {
	s, _, _ := t.get(key, t.hash(key), value, look)
	return s.stamp(), s.due
}

func (t *Table[K, V]) prefetchNode(at index.Location) {
	if uint64(at) < uint64(t.nodes.Cap()) {
		node := bytesOf(t.nodes.At(atomicpool.Index(at)))
		prefetch(&node[0])
		prefetch(&node[min(len(node)-1, 64)])
	}
}

// scan yields a copy of each entry, expired or not, with its deadline. The copy
// is reused.
func (t *Table[K, V]) scan() iter.Seq2[*pair[K, V], deadline] {
	return func(yield func(*pair[K, V], deadline) bool) {
		var p pair[K, V]
		var s nodeSighting
		for b, r := range t.index.All(t.prefetchNode) {
			n := t.sight(r, &s)
			for ; n != nil; n = t.sight(r, &s) {
				if p = n.Value; n.Unchanged(s.state) {
					break
				}
			}
			if !t.finishRead(true, look) {
				return
			}
			// A cell may have gone to another bucket since it was listed.
			if n == nil || r.InList && t.index.Bucket(t.hash(&p.key)) != b {
				continue
			}
			if !yield(&p, s.due) {
				return
			}
		}
		t.finishRead(true, look)
	}
}
