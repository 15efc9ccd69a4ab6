package cache

import (
	"errors"
	"fmt"
	"iter"
	"math"
	"runtime"
	"time"

	"github.com/offheap/offheap/atomicpool"
	"github.com/offheap/offheap/cache/internal/engine"
	"github.com/offheap/offheap/cache/internal/expiry"
	"github.com/offheap/offheap/cache/internal/index"
	"github.com/offheap/offheap/cache/internal/load"
	"github.com/offheap/offheap/internal/atomics"
	"github.com/offheap/offheap/internal/layout"
	"github.com/offheap/offheap/lockfree"
)

// A Table maps fixed-size, pointer-free keys to such values. Keys are equal when
// == says so. Its methods are safe for concurrent use, unless SingleOwner is set.
// The zero Table behaves as a closed one.
type Table[K comparable, V any] struct {
	core
	nodes     *atomicpool.Nodes[pair[K, V]] // the entries' nodes, then the spares
	plainKeys bool                          // a key is equal to another if its bytes are
	noEvict   bool
	capacity  int
	spares    int
	due       dueTree
	lanes     lanes
	hands     []hand
	loads     *load.Group[K, V]
	onRemove  func(K, V, Cause)

	_ [64]byte
	// entries rises after an entry is published and falls before one is unlinked,
	// so it reaches capacity only while that many are there to be read.
	entries atomics.Int64
	_       [64]byte
}

type pair[K comparable, V any] struct {
	value V // first, since a last field of size zero would be padded
	key   K
}

// NewTable returns an empty table. It maps memory for all the entries at once,
// and pages become resident as they are used.
func NewTable[K comparable, V any](o TableOptions[K, V]) (*Table[K, V], error) {
	s := o.settings()
	if err := s.check(); err != nil {
		return nil, err
	}
	if o.MaxEntries < 1 || int64(o.MaxEntries) > math.MaxInt32 {
		return nil, fmt.Errorf("cache: MaxEntries is %d, outside 1 to %d", o.MaxEntries, math.MaxInt32)
	}
	if err := layout.Check[K](); err != nil {
		return nil, fmt.Errorf("cache: key type: %w", err)
	}
	if err := layout.Check[V](); err != nil {
		return nil, fmt.Errorf("cache: value type: %w", err)
	}
	t := &Table[K, V]{plainKeys: layout.Plain[K](), noEvict: o.NoEvict, capacity: o.MaxEntries, onRemove: o.OnRemove}
	if t.noEvict {
		s.policy = FIFO // which counts no hits and keeps no history
	}
	if !t.plainKeys {
		s.hash = FullHash
	}
	t.init(s)
	t.loads = load.NewGroup[K, V](&t.loadEnv, s.loads, nil)
	if err := t.open(t.allocate(s)); err != nil {
		return nil, err
	}
	return t, nil
}

// allocate maps two arenas: one for what every entry uses, and one for cells and
// deadlines, most of which are never touched.
func (t *Table[K, V]) allocate(s settings) error {
	if t.capacity > math.MaxInt/64 {
		return fmt.Errorf("cache: %d entries are beyond the address space", t.capacity)
	}
	if !s.singleOwner {
		t.spares = max(4, min(2*runtime.GOMAXPROCS(0), t.capacity))
	}
	nodes := t.capacity + t.spares*spareGap[K, V]()
	buckets := (t.capacity + index.EntriesPerBucket - 1) / index.EntriesPerBucket
	lanes := laneCount(t.capacity/minLaneNodes, s.singleOwner)
	counters := counterOptions(s, 0)

	dense, err := t.mapArena(int64(lockfree.CountersBytes(counters))+index.BucketsBytes(buckets)+
		historyBytes(s.policy, t.capacity)+windowsBytes(s.policy, t.capacity, lanes)+
		int64(atomicpool.NodesBytes[pair[K, V]](nodes)), s.memory, true)
	if err != nil {
		return err
	}
	sparse, err := t.mapArena(index.CellsBytes(t.capacity+buckets)+dueTreeBytes(nodes), s.memory, false)
	if err != nil {
		return err
	}
	if t.counters, err = lockfree.NewCounters(dense, counters); err != nil {
		return err
	}
	if err := t.index.Init(dense, sparse, buckets, t.capacity+buckets, t.mode); err != nil {
		return err
	}
	t.lanes = newLanes(lanes, t.capacity/lanes)
	if t.hands, err = t.newHands(dense, &t.lanes, t.capacity); err != nil {
		return err
	}
	t.nodes, err = atomicpool.NewNodes[pair[K, V]](dense, atomicpool.NodeOptions{Count: nodes, SingleOwner: s.singleOwner})
	if err != nil {
		return err
	}
	for i := t.capacity; i < nodes; i++ {
		t.nodes.TryAcquire(atomicpool.Index(i)) // for good, so that no entry settles there
	}
	return t.due.init(sparse, t.capacity, nodes, t.mode)
}

// Get returns the key's value, if it has one that has not expired. It is
// lock-free.
func (t *Table[K, V]) Get(key K) (value V, ok bool) {
	var hash uint64
	if t.plainKeys { // t.hash, which is too large to inline
		hash = t.hasher.Hash(bytesOf(&key))
	} else {
		hash = t.hash(&key)
	}
	ok = t.request(&key, hash, &value)
	return value, ok
}

// Peek is like Get, but neither the policy nor the statistics count it.
func (t *Table[K, V]) Peek(key K) (value V, ok bool) {
	_, _, ok = t.get(&key, t.hash(&key), &value, look)
	return value, ok
}

// GetTTL is like Get, and also returns the time that the value has left, which
// is positive, or Forever.
func (t *Table[K, V]) GetTTL(key K) (value V, ttl time.Duration, ok bool) {
	_, ttl, ok = t.get(&key, t.hash(&key), &value, request)
	return value, ttl, ok
}

// GetBatch is a Get of each key, into values[i] and found[i], that overlaps
// their cache misses. The batch is not one atomic read. It panics if values or
// found is shorter than keys.
func (t *Table[K, V]) GetBatch(keys []K, values []V, found []bool) {
	if len(values) < len(keys) || len(found) < len(keys) {
		panic("cache: GetBatch has more keys than places for results")
	}
	t.batch(len(keys), func(i int) uint64 { return t.hash(&keys[i]) }, t.prefetchNode, func(i int, hash uint64) {
		found[i] = t.request(&keys[i], hash, &values[i])
	})
}

var errUnequalKey = errors.New("cache: the key holds a NaN, so no Get could find it")

// Set stores the value with no expiry, replacing any other and its TTL. Like all
// writes, it can wait for another that has the same bucket of the index.
func (t *Table[K, V]) Set(key K, value V) error {
	_, err := t.put(&key, &value, never, &terms{}, Replaced)
	return err
}

// SetTTL is like Set for a value that expires after ttl. A ttl of zero or less
// returns ErrExpired and removes the key's old value, which would be stale.
func (t *Table[K, V]) SetTTL(key K, value V, ttl time.Duration) error {
	if ttl <= 0 {
		return t.refuse(&key, errTTL(ttl))
	}
	_, err := t.put(&key, &value, t.clock.After(ttl), &terms{}, Replaced)
	return err
}

func (t *Table[K, V]) refuse(key *K, why error) error {
	if _, _, err := t.remove(key, &terms{}); err != nil {
		return err
	}
	return why
}

// SetIfAbsent is like SetTTL, but never disturbs a live value. It reports whether
// it stored this one.
func (t *Table[K, V]) SetIfAbsent(key K, value V, ttl time.Duration) (stored bool, err error) {
	if ttl <= 0 {
		return false, errTTL(ttl)
	}
	return t.put(&key, &value, t.clock.After(ttl), &ifAbsent, Replaced)
}

// Update changes one key atomically, and returns the value that it then has. See
// [Cache.Update] for the rules.
func (t *Table[K, V]) Update(key K, ttl time.Duration, f func(old V, found bool) (V, Action)) (V, error) {
	return update(&t.core, updater[V]{
		read: func() (value V, seen stamp, due deadline) {
			seen, due = t.peek(&key, &value)
			return value, seen, due
		},
		put: func(value V, due deadline, when terms) (bool, error) {
			return t.put(&key, &value, due, &when, Replaced)
		},
		remove: func(when terms) (bool, error) {
			allowed, _, err := t.remove(&key, &when)
			return allowed, err
		},
	}, ttl, f)
}

// Touch makes a live entry expire after ttl, or never for Forever, and reports
// whether there was one. With a ttl of zero or less, it is Delete. See
// [Cache.Touch] for a deadline that passes during the call.
func (t *Table[K, V]) Touch(key K, ttl time.Duration) bool {
	if ttl <= 0 {
		return t.Delete(key)
	}
	for {
		var value V
		seen, _ := t.peek(&key, &value)
		if seen == (stamp{}) {
			return false
		}
		if ok, _ := t.put(&key, &value, t.clock.After(ttl), &terms{If: ifUnchanged, Seen: seen}, unreported); ok {
			return true
		}
	}
}

// Delete removes the key, and reports whether a Get would have hit.
func (t *Table[K, V]) Delete(key K) bool {
	_, cause, _ := t.remove(&key, &terms{})
	return cause == Deleted
}

// DeleteExpired reclaims every expired entry, and returns how many there were.
// It takes time in proportion to MaxEntries.
func (t *Table[K, V]) DeleteExpired() int {
	n := 0
	for p, due := range t.scan() {
		if t.clock.Passed(due) {
			if _, cause, _ := t.remove(&p.key, &terms{If: ifExpired}); cause == Expired {
				n++
			}
		}
	}
	return n
}

// Clear deletes every entry, one at a time: those written meanwhile may stay.
// It takes time in proportion to MaxEntries.
func (t *Table[K, V]) Clear() {
	for key := range t.loads.Keys() {
		t.remove(&key, &terms{})
	}
	for p := range t.scan() {
		t.remove(&p.key, &terms{})
	}
}

// All yields the live entries in no particular order, without counting hits. See
// [Cache.All] for what it sees of concurrent writes.
func (t *Table[K, V]) All() iter.Seq2[K, V] {
	return func(yield func(K, V) bool) {
		for p, due := range t.scan() {
			if !t.clock.Passed(due) && !yield(p.key, p.value) {
				return
			}
		}
	}
}

// Len returns the number of entries. It counts expired ones until they are
// reclaimed.
func (t *Table[K, V]) Len() int {
	if t.observe(); t.closed() {
		return 0
	}
	return int(t.entries.Load())
}

// Stats returns the table's statistics.
func (t *Table[K, V]) Stats() Stats {
	s := t.stats()
	s.Entries = int64(t.Len())
	s.BytesUsed = s.Entries * (sizeOf[K]() + sizeOf[V]())
	return s
}

// Close gives the table's memory back to the OS. See [Cache.Close].
func (t *Table[K, V]) Close() error {
	defer t.loads.Close()
	return t.close()
}

// keyHash, lookAt and putIf are what loads need of a Table.
func (t *Table[K, V]) keyHash(key K) uint64 { return t.hash(&key) }

// lookAt returns the key's live value, or the zero Stamp. It counts no hit.
func (t *Table[K, V]) lookAt(key K) (value V, seen engine.Stamp, due expiry.Deadline) {
	seen, due = t.peek(&key, &value)
	return value, seen, due
}

func (t *Table[K, V]) putIf(key K, value V, due expiry.Deadline, when *engine.Terms) (stored bool, err error) {
	return t.put(&key, &value, due, when, Replaced)
}

func (t *Table[K, V]) removeIf(key K, when *engine.Terms) error {
	_, _, err := t.remove(&key, when)
	return err
}
