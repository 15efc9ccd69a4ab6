// Package subject puts a Cache or a Table behind one interface that maps numbers
// to numbers. Each value is spread over bytes that vouch for it and for its key,
// and a subject panics if it reads any others.
package subject

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/offheap/offheap/cache"
)

// A Subject is a cache under test. A value of zero stands for none.
type Subject interface {
	Get(key uint64) uint64
	Peek(key uint64) uint64
	Has(key uint64) bool
	// Stream is a Get, through a Reader if the subject has them.
	Stream(key uint64) uint64
	GetAndTouch(key uint64, ttl time.Duration) uint64
	GetBatch(keys *[4]uint64)
	// LoadBatch is GetOrLoadBatch, with a loader that asks load for each missing key.
	LoadBatch(keys []uint64, load func(key uint64) uint64) ([]uint64, error)
	Refresh(key, value uint64) error
	GetOrLoad(ctx context.Context, key, value uint64) (uint64, error)
	SetTTL(key, value uint64, ttl time.Duration) error
	// Uploads reports whether SetTTL stores a value by SetFrom.
	Uploads(value uint64) bool
	SetIfAbsent(key, value uint64) (bool, error)
	// Swap is an Update that returns the value that it replaced.
	Swap(key, value uint64) (uint64, error)
	Touch(key uint64, ttl time.Duration) bool
	Delete(key uint64) bool
	// Purge is a DeletePrefix or a DeleteFunc that matches one key.
	Purge(key uint64) int
	// Rescale is a Resize to a percentage of the first size.
	Rescale(percent int) error
	Reset() error
	// Scan reads up to n entries by iteration.
	Scan(n int)
	DeleteExpired() int
	// OnEvict makes a subject that checks removals call f for each eviction.
	// Call it before any other method.
	OnEvict(f func(key, value uint64))
	Stats() cache.Stats
	Close() error
}

type watcher struct{ evicted func(key, value uint64) }

func (w *watcher) OnEvict(f func(key, value uint64)) { w.evicted = f }

func (w *watcher) removed(key, value uint64, cause cache.Cause) {
	if cause == cache.Evicted && w.evicted != nil {
		w.evicted(key, value)
	}
}

func mix(x uint64) uint64 {
	x = (x + 1) * 0x9e3779b97f4a7c15
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	return x ^ x>>29
}

// A Key's first three words take 64 values, so that PrefixHash makes long lists.
type Key [4]uint64

func keyOf(key uint64) Key { return Key{0: key % 64, 3: key} }

// A Value spans more than a cache line, so that a copy can tear.
type Value [10]uint64

func valueOf(key, value uint64) (v Value) {
	for i := range v {
		v[i] = value + uint64(i)*mix(key)
	}
	return v
}

func (v Value) check(key uint64, found bool) uint64 {
	if found && v != valueOf(key, v[0]) || !found && v != (Value{}) {
		panic(fmt.Sprintf("wrong value for key %d, found %v: %x", key, found, v))
	}
	return v[0]
}

type table struct {
	*cache.Table[Key, Value]
	*watcher
	entries int
}

// NewTable returns a Table as a Subject.
func NewTable(o cache.TableOptions[Key, Value], checkRemovals bool) (Subject, error) {
	w := new(watcher)
	if checkRemovals {
		o.OnRemove = func(k Key, v Value, cause cache.Cause) { w.removed(k[3], v.check(k[3], true), cause) }
	}
	t, err := cache.NewTable(o)
	return table{t, w, o.MaxEntries}, err
}

func (t table) Get(key uint64) uint64 {
	v, ok := t.Table.Get(keyOf(key))
	return v.check(key, ok)
}

func (t table) Peek(key uint64) uint64 {
	v, ok := t.Table.Peek(keyOf(key))
	return v.check(key, ok)
}

func (t table) GetBatch(keys *[4]uint64) {
	var wide [len(keys)]Key
	var values [len(keys)]Value
	var found [len(keys)]bool
	for i, key := range keys {
		wide[i] = keyOf(key)
	}
	t.Table.GetBatch(wide[:], values[:], found[:])
	for i, key := range keys {
		values[i].check(key, found[i])
	}
}

func (t table) GetOrLoad(ctx context.Context, key, value uint64) (uint64, error) {
	v, err := t.Table.GetOrLoad(ctx, keyOf(key), func(context.Context, Key) (Value, time.Duration, error) {
		return valueOf(key, value), cache.Forever, nil
	})
	return v.check(key, err == nil), err
}

func (table) Uploads(uint64) bool { return false }

func (t table) SetTTL(key, value uint64, ttl time.Duration) error {
	return t.Table.SetTTL(keyOf(key), valueOf(key, value), ttl)
}

func (t table) SetIfAbsent(key, value uint64) (bool, error) {
	return t.Table.SetIfAbsent(keyOf(key), valueOf(key, value), cache.Forever)
}

func (t table) Swap(key, value uint64) (old uint64, err error) {
	_, err = t.Update(keyOf(key), cache.Forever, func(v Value, found bool) (Value, cache.Action) {
		old = v.check(key, found)
		return valueOf(key, value), cache.Store
	})
	return old, err
}

func (t table) Touch(key uint64, ttl time.Duration) bool { return t.Table.Touch(keyOf(key), ttl) }
func (t table) Delete(key uint64) bool                   { return t.Table.Delete(keyOf(key)) }

func (t table) Has(key uint64) bool       { return t.Table.Has(keyOf(key)) }
func (t table) Stream(key uint64) uint64  { return t.Get(key) }
func (t table) Rescale(percent int) error { return t.Resize(t.entries * percent / 100) }

func (t table) Purge(key uint64) int { return t.DeleteFunc(func(k Key) bool { return k[3] == key }) }

func (t table) GetAndTouch(key uint64, ttl time.Duration) uint64 {
	v, ok := t.Table.GetAndTouch(keyOf(key), ttl)
	return v.check(key, ok)
}

func (t table) Refresh(key, value uint64) error {
	return t.Table.Refresh(context.Background(), keyOf(key), func(context.Context, Key) (Value, time.Duration, error) {
		return valueOf(key, value), cache.Forever, nil
	})
}

func (t table) LoadBatch(keys []uint64, load func(uint64) uint64) (got []uint64, err error) {
	wide, values, found := make([]Key, len(keys)), make([]Value, len(keys)), make([]bool, len(keys))
	for i, key := range keys {
		wide[i] = keyOf(key)
	}
	err = t.GetOrLoadBatch(context.Background(), wide, values, found, func(_ context.Context, missing []Key, found func(Key, Value, time.Duration)) error {
		for _, k := range missing {
			found(k, valueOf(k[3], load(k[3])), cache.Forever)
		}
		return nil
	})
	for i, key := range keys {
		got = append(got, values[i].check(key, found[i]))
	}
	return got, err
}

func (t table) Scan(n int) {
	for k, v := range t.All() {
		if v.check(k[3], true); n == 0 {
			return
		}
		n--
	}
}

type byteCache struct {
	*cache.Cache
	watcher
	size   func(random uint64) int
	budget int64
}

// NewCache returns a Cache as a Subject. Its values have 8 bytes more than size
// says.
func NewCache(o cache.Options, size func(random uint64) int, checkRemovals bool) (Subject, error) {
	c := &byteCache{size: size, budget: o.MaxBytes}
	if checkRemovals {
		o.OnRemove = func(k string, v []byte, cause cache.Cause) {
			c.removed(numberOf(k), c.check(numberOf(k), v, true), cause)
		}
	}
	var err error
	c.Cache, err = cache.New(o)
	return c, err
}

// CacheOf returns the Cache of a subject from NewCache.
func CacheOf(s Subject) *cache.Cache { return s.(*byteCache).Cache }

// A name is a Key as bytes.
type name [32]byte

func nameOf(key uint64) (n name) {
	n[0] = byte(keyOf(key)[0])
	binary.LittleEndian.PutUint64(n[24:], key)
	return n
}

func (n *name) key() string { return cache.Key(n[:]) }

func numberOf(key string) uint64 { return binary.LittleEndian.Uint64([]byte(key[24:])) }

var buffers = sync.Pool{New: func() any { return new([]byte) }}

func borrow() *[]byte {
	b := buffers.Get().(*[]byte)
	*b = (*b)[:0]
	return b
}

// encode appends the value, and then words that depend on it, on the key and on
// their own place.
func (c *byteCache) encode(b []byte, key, value uint64) []byte {
	seed := mix(mix(key) ^ value)
	end := len(b) + 8 + c.size(seed)
	for word := value; len(b) < end; word, seed = seed, seed+0x9e3779b97f4a7c15 {
		b = binary.LittleEndian.AppendUint64(b, word)
	}
	return b[:end]
}

func (c *byteCache) check(key uint64, b []byte, found bool) uint64 {
	if !found && len(b) == 0 {
		return 0
	}
	if found && len(b) >= 8 {
		value, want := binary.LittleEndian.Uint64(b), borrow()
		defer buffers.Put(want)
		if *want = c.encode(*want, key, value); bytes.Equal(b, *want) {
			return value
		}
	}
	panic(fmt.Sprintf("wrong value for key %d, found %v: %d bytes, %.64x", key, found, len(b), b))
}

func (c *byteCache) Get(key uint64) uint64 {
	n, b, ok := nameOf(key), borrow(), false
	defer buffers.Put(b)
	*b, ok = c.Cache.Get(*b, n.key())
	return c.check(key, *b, ok)
}

func (c *byteCache) Peek(key uint64) uint64 {
	n, b, ok := nameOf(key), borrow(), false
	defer buffers.Put(b)
	*b, ok = c.Cache.Peek(*b, n.key())
	return c.check(key, *b, ok)
}

func (c *byteCache) GetBatch(keys *[4]uint64) {
	var names [len(keys)]name
	var texts [len(keys)]string
	var values [len(keys)][]byte
	for i, key := range keys {
		names[i] = nameOf(key)
		texts[i] = names[i].key()
	}
	b := borrow()
	defer buffers.Put(b)
	*b = c.Cache.GetBatch(*b, texts[:], values[:])
	for i, key := range keys {
		c.check(key, values[i], values[i] != nil)
	}
}

func (c *byteCache) GetOrLoad(ctx context.Context, key, value uint64) (uint64, error) {
	n := nameOf(key)
	b, err := c.Cache.GetOrLoad(ctx, nil, n.key(), func(context.Context, string) ([]byte, time.Duration, error) {
		return c.encode(nil, key, value), cache.Forever, nil
	})
	return c.check(key, b, err == nil), err
}

func (c *byteCache) Uploads(value uint64) bool { return value%16 == 0 }

func (c *byteCache) SetTTL(key, value uint64, ttl time.Duration) error {
	n, b := nameOf(key), borrow()
	defer buffers.Put(b)
	if *b = c.encode(*b, key, value); c.Uploads(value) {
		return c.SetFrom(n.key(), bytes.NewReader(*b), len(*b), ttl)
	}
	return c.Cache.SetTTL(n.key(), *b, ttl)
}

func (c *byteCache) SetIfAbsent(key, value uint64) (bool, error) {
	n, b := nameOf(key), borrow()
	defer buffers.Put(b)
	*b = c.encode(*b, key, value)
	return c.Cache.SetIfAbsent(n.key(), *b, cache.Forever)
}

func (c *byteCache) Swap(key, value uint64) (old uint64, err error) {
	n, b := nameOf(key), borrow()
	defer buffers.Put(b)
	*b, err = c.Update(*b, n.key(), cache.Forever, func(v []byte, found bool) ([]byte, cache.Action) {
		old = c.check(key, v, found)
		return c.encode(v[:0], key, value), cache.Store
	})
	return old, err
}

func (c *byteCache) Touch(key uint64, ttl time.Duration) bool {
	n := nameOf(key)
	return c.Cache.Touch(n.key(), ttl)
}

func (c *byteCache) Delete(key uint64) bool {
	n := nameOf(key)
	return c.Cache.Delete(n.key())
}

func (c *byteCache) Rescale(percent int) error { return c.Resize(c.budget * int64(percent) / 100) }

func (c *byteCache) Has(key uint64) bool {
	n := nameOf(key)
	return c.Cache.Has(n.key())
}

func (c *byteCache) Purge(key uint64) int {
	n := nameOf(key)
	return c.DeletePrefix(n.key())
}

func (c *byteCache) Stream(key uint64) uint64 {
	n, b := nameOf(key), borrow()
	defer buffers.Put(b)
	r, ok := c.NewReader(n.key())
	if !ok {
		return 0
	}
	defer r.Close()
	*b = slices.Grow(*b, int(r.Size()))[:r.Size()]
	if _, err := io.ReadFull(r, *b); err != nil {
		panic(fmt.Sprintf("reading key %d: %v", key, err))
	}
	return c.check(key, *b, true)
}

func (c *byteCache) GetAndTouch(key uint64, ttl time.Duration) uint64 {
	n, b, ok := nameOf(key), borrow(), false
	defer buffers.Put(b)
	*b, ok = c.Cache.GetAndTouch(*b, n.key(), ttl)
	return c.check(key, *b, ok)
}

func (c *byteCache) Refresh(key, value uint64) error {
	n := nameOf(key)
	return c.Cache.Refresh(context.Background(), n.key(), func(context.Context, string) ([]byte, time.Duration, error) {
		return c.encode(nil, key, value), cache.Forever, nil
	})
}

func (c *byteCache) LoadBatch(keys []uint64, load func(uint64) uint64) (got []uint64, err error) {
	texts, values := make([]string, len(keys)), make([][]byte, len(keys))
	for i, key := range keys {
		n := nameOf(key)
		texts[i] = string(n[:])
	}
	_, err = c.GetOrLoadBatch(context.Background(), nil, texts, values, func(_ context.Context, missing []string, found func(string, []byte, time.Duration)) error {
		for _, k := range missing {
			found(k, c.encode(nil, numberOf(k), load(numberOf(k))), cache.Forever)
		}
		return nil
	})
	for i, key := range keys {
		got = append(got, c.check(key, values[i], values[i] != nil))
	}
	return got, err
}

func (c *byteCache) Scan(n int) {
	for k, v := range c.All() {
		if c.check(numberOf(k), v, true); n == 0 {
			return
		}
		n--
	}
}
