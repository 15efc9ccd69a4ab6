package cache

import (
	"bytes"
	"fmt"
	"io"
	"iter"
	"time"

	"github.com/offheap/offheap/cache/internal/engine"
	"github.com/offheap/offheap/cache/internal/expiry"
	"github.com/offheap/offheap/cache/internal/load"
	"github.com/offheap/offheap/internal/atomics"
	"github.com/offheap/offheap/lockfree"
)

// A Cache maps strings to bytes within one byte budget. It keeps no argument and
// lends no memory. Its methods are safe for concurrent use, unless SingleOwner is
// set. The zero Cache behaves as a closed one.
type Cache struct {
	core
	segments      segments
	maxEntryBytes int
	lanes         lanes
	logs          []log
	loads         *load.Group[string, []byte]
	onRemove      func(string, []byte, Cause)
	quotaBytes    int64 // the most that each of the two counts of bytes in flight may reach

	_ [64]byte
	// room is the bytes that no lane or chunk has a claim on.
	room atomics.Int64
	_    [64]byte
	// copying and streaming are the bytes that unfinished writes of large entries
	// have reserved. They are apart so that a slow reader cannot hold up a Set.
	copying, streaming atomics.Int64
	versions           atomics.Int64
	_                  [64]byte
}

// New returns an empty cache. It maps the whole budget at once, and pages become
// resident as they are used.
func New(o Options) (*Cache, error) {
	s := o.settings()
	if err := s.check(); err != nil {
		return nil, err
	}
	b, err := newBudget(o, s)
	if err != nil {
		return nil, err
	}
	return newCache(&b, s, o.OnRemove)
}

func newCache(b *budget, s settings, onRemove func(string, []byte, Cause)) (*Cache, error) {
	c := &Cache{maxEntryBytes: b.maxEntryBytes, onRemove: onRemove}
	c.init(s)
	c.loads = load.NewGroup[string, []byte](&c.loadEnv, s.loads, nil)
	if err := c.open(c.allocate(b, s)); err != nil {
		return nil, err
	}
	return c, nil
}

func (c *Cache) allocate(b *budget, s settings) error {
	a, err := c.mapArena(b.mappedBytes, s.memory, true)
	if err != nil {
		return err
	}
	if c.counters, err = lockfree.NewCounters(a, b.counters); err != nil {
		return err
	}
	if err := c.index.Init(a, a, b.buckets, b.cells, c.mode); err != nil {
		return err
	}
	if c.policy == Adaptive {
		if err := c.history.init(a, b.entries, b.roomBytes(), b.lanes, c.mode); err != nil {
			return err
		}
	}
	if err := c.segments.init(a, b, s.singleOwner); err != nil {
		return err
	}
	c.lanes, c.logs = newLanes(b.lanes, b.entries/b.lanes), make([]log, b.lanes)
	for i := range c.logs {
		c.logs[i].init(i)
	}
	c.room.Store(b.roomBytes())
	c.quotaBytes = max(b.roomBytes()/4, int64(c.segments.roundUp(c.maxEntryBytes)))
	return nil
}

// MaxEntryBytes returns the limit on a key plus its value, an eighth of MaxBytes.
// A key also has a limit of its own, 65,535 bytes.
func (c *Cache) MaxEntryBytes() int { return c.maxEntryBytes }

// Get appends the key's value to dst, if it has one that has not expired. A miss
// returns dst, though its spare capacity may have been written to.
//
// Get is lock-free. If a value that spans segments is replaced, and its memory
// reused, during each of eight attempts to copy it, Get reports a miss.
func (c *Cache) Get(dst []byte, key string) ([]byte, bool) {
	dst, ttl := c.get(dst, view(key), c.hasher.Hash(view(key)), request)
	return dst, ttl > 0
}

// Peek is like Get, but neither the policy nor the statistics count it.
func (c *Cache) Peek(dst []byte, key string) ([]byte, bool) {
	dst, ttl := c.get(dst, view(key), c.hasher.Hash(view(key)), look)
	return dst, ttl > 0
}

// GetTTL is like Get, and also returns the time that the value has left, which
// is positive, or Forever.
func (c *Cache) GetTTL(dst []byte, key string) ([]byte, time.Duration, bool) {
	dst, ttl := c.get(dst, view(key), c.hasher.Hash(view(key)), request)
	return dst, ttl, ttl > 0
}

// GetBatch is a Get of each key that overlaps their cache misses. It appends the
// values to dst and returns it. It sets values[i] to the bytes of keys[i], or to
// nil on a miss; an empty value is not nil. The batch is not one atomic read. It
// panics if values is shorter than keys.
func (c *Cache) GetBatch(dst []byte, keys []string, values [][]byte) []byte {
	if len(values) < len(keys) {
		panic("cache: GetBatch has more keys than places for results")
	}
	c.batch(len(keys), func(i int) uint64 { return c.hasher.Hash(view(keys[i])) }, c.prefetchRecord, func(i int, hash uint64) {
		longer, ttl := c.get(dst, view(keys[i]), hash, request)
		switch {
		case ttl <= 0:
			values[i] = nil
		case longer == nil:
			values[i] = []byte{}
		default:
			values[i] = longer[len(dst):len(longer):len(longer)]
		}
		dst = longer
	})
	return dst
}

// ValueInfo describes the value that a range came from.
type ValueInfo struct {
	// Size is the length of the whole value.
	Size int
	// Version is equal in two ranges of one key if the value was not replaced
	// between them, and differs if it was replaced by other bytes (but for a
	// chance of 2^-64). It means nothing outside this Cache.
	Version uint64

	_ [0]func()
}

// GetRange is like Get for up to length bytes of the value, from offset on. The
// range is cut to the part that lies in the value, which may be none.
func (c *Cache) GetRange(dst []byte, key string, offset, length int) ([]byte, ValueInfo, bool) {
	var s sighting
	want := span{offset, length, true}
	dst, ttl := c.read(dst, view(key), c.hasher.Hash(view(key)), want, request, &s)
	if ttl <= 0 {
		return dst, ValueInfo{}, false
	}
	return dst, ValueInfo{Size: int(s.valueBytes), Version: s.version}, true
}

// Set stores the value with no expiry, replacing any other and its TTL. Like all
// writes, it can wait for another that has the same bucket of the index, or when
// every lane of the policy is in use.
//
// An entry or key over its limit returns ErrTooLarge and removes the key's old
// value, which would be stale.
func (c *Cache) Set(key string, value []byte) error {
	_, err := c.put(key, value, never, &terms{})
	return err
}

// SetTTL is like Set for a value that expires after ttl. A ttl of zero or less
// returns ErrExpired and removes the key's old value.
func (c *Cache) SetTTL(key string, value []byte, ttl time.Duration) error {
	if ttl <= 0 {
		return c.refuse(key, &terms{}, errTTL(ttl))
	}
	_, err := c.put(key, value, c.clock.After(ttl), &terms{})
	return err
}

// SetIfAbsent is like SetTTL, but never disturbs a live value. It reports whether
// it stored this one.
func (c *Cache) SetIfAbsent(key string, value []byte, ttl time.Duration) (stored bool, err error) {
	if ttl <= 0 {
		return false, errTTL(ttl)
	}
	return c.put(key, value, c.clock.After(ttl), &ifAbsent)
}

// SetFrom is like SetTTL for a value that is the next size bytes of r, which it
// reads straight into the cache. If r fails or ends early, SetFrom returns that
// error and the key keeps its old value, unless that was evicted to make room.
//
// Calls in progress can reserve about a quarter of MaxBytes between them, and
// further ones wait. So r must not depend on another SetFrom of this cache.
func (c *Cache) SetFrom(key string, r io.Reader, size int, ttl time.Duration) error {
	if size < 0 {
		return fmt.Errorf("cache: the value's size is %d, below zero", size)
	}
	if ttl <= 0 {
		return c.refuse(key, &terms{}, errTTL(ttl))
	}
	if err := c.checkSize(key, size); err != nil {
		return c.refuse(key, &terms{}, err)
	}
	_, err := c.putFrom(key, r, size, func() deadline { return c.clock.After(ttl) }, &terms{})
	return err
}

// Update changes one key atomically. It calls f with a copy of the value, or with
// found false, and does what f returns if the entry is still the same. If not,
// it calls f again. So f must have no lasting effects, though it may use the
// cache. It may change old only in order to return it with Store.
//
// An entry keeps its deadline; ttl is for one that Update creates, and for Renew.
// The result is dst with the key's value after the update appended.
func (c *Cache) Update(dst []byte, key string, ttl time.Duration, f func(old []byte, found bool) ([]byte, Action)) ([]byte, error) {
	buf := dst
	value, err := update(&c.clock, updater[[]byte]{
		closed: c.closed,
		read: func() ([]byte, stamp, deadline) {
			var s sighting
			var left time.Duration
			if buf, left = c.read(buf[:len(dst)], view(key), c.hasher.Hash(view(key)), wholeVersioned, look, &s); left <= 0 {
				return buf[len(dst):], stamp{}, never
			}
			return buf[len(dst):], s.stamp(), s.due
		},
		put: func(value []byte, due deadline, when terms) (bool, error) { return c.put(key, value, due, &when) },
		remove: func(when terms) (bool, error) {
			allowed, _, err := c.remove(key, &when)
			return allowed, err
		},
	}, ttl, f)
	return append(buf[:len(dst)], value...), err
}

// Touch makes a live entry expire after ttl, or never for Forever, and reports
// whether there was one. With a ttl of zero or less, it is Delete.
//
// If the old deadline passes during the call, a read may miss the entry before
// Touch renews it.
func (c *Cache) Touch(key string, ttl time.Duration) bool {
	if ttl <= 0 {
		return c.Delete(key)
	}
	var w write
	e := change{key: key, when: &terms{}, touch: true}
	e.due = c.clock.After(ttl)
	stored, _ := c.commit(&w, &e)
	c.report(&w)
	return stored
}

// Delete removes the key, and reports whether a Get would have hit.
func (c *Cache) Delete(key string) bool {
	_, cause, _ := c.remove(key, &terms{})
	return cause == Deleted
}

// DeleteExpired reclaims every expired entry, and returns how many there were.
// It takes time in proportion to MaxBytes.
func (c *Cache) DeleteExpired() int {
	n := 0
	for key, s := range c.scan(0) {
		if c.clock.Passed(s.due) {
			if _, cause, _ := c.remove(Key(key), &terms{If: ifExpired}); cause == Expired {
				n++
			}
		}
	}
	return n
}

// Clear deletes every entry, one at a time: those written meanwhile may stay.
// It takes time in proportion to MaxBytes.
func (c *Cache) Clear() {
	for key := range c.loads.Keys() {
		c.remove(key, &terms{})
	}
	for key := range c.scan(0) {
		c.remove(Key(key), &terms{})
	}
}

// All yields copies of the live entries, in no particular order and without
// counting hits. It holds nothing, so the loop's body may use the cache.
//
// A key that is there throughout is yielded once, with a value that it had
// meanwhile. One that is added or removed meanwhile may be yielded or not, and
// one that is added may be yielded more than once.
func (c *Cache) All() iter.Seq2[string, []byte] {
	return func(yield func(string, []byte) bool) {
		for payload, s := range c.scan(c.maxEntryBytes) {
			if !c.clock.Passed(s.due) && !yield(string(payload[:s.keyBytes]), bytes.Clone(payload[s.keyBytes:])) {
				return
			}
		}
	}
}

// Len returns the number of entries. It counts expired ones until they are
// reclaimed.
func (c *Cache) Len() int {
	if c.closed() {
		return 0
	}
	if n := c.counters.Sum(countEntries); c.finishRead(n > 0, look) {
		return int(n)
	}
	return 0
}

// Stats returns the cache's statistics.
func (c *Cache) Stats() Stats { return c.stats() }

// Close waits for the writes in progress and gives the cache's memory back to
// the OS, without calling OnRemove. Other calls may overlap or follow it: reads
// miss, and writes, loads and a second Close return ErrClosed.
//
// The address space is freed when the Cache is collected. So is the memory of
// one that was never closed, but mapped memory does nothing to bring that about.
func (c *Cache) Close() error {
	defer c.loads.Close()
	return c.close()
}

// keyHash, lookAt and putIf are what loads need of a Cache.
func (c *Cache) keyHash(key string) uint64 { return c.hasher.Hash(view(key)) }

// lookAt appends the key's live value to dst, or returns the zero Stamp. It counts
// no hit.
func (c *Cache) lookAt(dst []byte, key string) ([]byte, engine.Stamp, expiry.Deadline) {
	var s sighting
	dst, left := c.read(dst, view(key), c.keyHash(key), wholeVersioned, look, &s)
	if left <= 0 {
		return dst, stamp{}, never
	}
	return dst, s.stamp(), s.due
}

func (c *Cache) putIf(key string, value []byte, due expiry.Deadline, when *engine.Terms) (stored bool, err error) {
	return c.put(key, value, due, when)
}

func (c *Cache) removeIf(key string, when *engine.Terms) error {
	_, _, err := c.remove(key, when)
	return err
}
