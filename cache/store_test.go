package cache_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"iter"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/offheap/offheap/arena"
	"github.com/offheap/offheap/cache"
)

// A store is a Cache or a Table that maps numbers to numbers, so that one test
// serves both. Each value is spread over bytes that vouch for it and for its key,
// and a store panics if it reads any others.
type store interface {
	Get(key uint64) (uint64, bool)
	Peek(key uint64) (uint64, bool)
	GetTTL(key uint64) (uint64, time.Duration, bool)
	GetBatch(keys, values []uint64, found []bool)
	GetOrLoad(ctx context.Context, key uint64, load loadFunc) (uint64, error)
	Set(key, value uint64) error
	SetTTL(key, value uint64, ttl time.Duration) error
	SetIfAbsent(key, value uint64, ttl time.Duration) (bool, error)
	Update(key uint64, ttl time.Duration, f func(uint64, bool) (uint64, cache.Action)) (uint64, error)
	Touch(key uint64, ttl time.Duration) bool
	Delete(key uint64) bool
	All() iter.Seq2[uint64, uint64]

	DeleteExpired() int
	Clear()
	Len() int
	Stats() cache.Stats
	Save(io.Writer) error
	Load(io.Reader) error
	SaveFile(string) error
	LoadFile(string) error
	Close() error
}

type loadFunc = func(context.Context) (uint64, time.Duration, error)

// A config describes a store.
type config struct {
	entries     int // about how many fit in a Cache, and exactly how many in a Table
	policy      cache.Policy
	uselessness int
	collide     bool // every key has the same hash
	singleOwner bool
	noEvict     bool
	mixed       bool // a Cache's keys and values come in every size
	onRemove    func(key, value uint64, cause cache.Cause)
	clock       *fakeClock
	memory      arena.Options

	loadTimeout, refreshAhead time.Duration
	maxReloads                int
}

type fakeClock struct{ now atomic.Int64 }

func (c *fakeClock) advance(d time.Duration) { c.now.Add(int64(d)) }

func (c *fakeClock) option() func() time.Duration {
	if c == nil {
		return nil
	}
	return func() time.Duration { return time.Duration(c.now.Load()) }
}

func (c config) hash() cache.Hash {
	if c.collide {
		return cache.PrefixHash
	}
	return cache.FullHash
}

var policies = []cache.Policy{cache.Adaptive, cache.FIFO, cache.Popular}

type opener func(testing.TB, config) store

// forBoth runs a test on a Cache and on a Table.
func forBoth(t *testing.T, test func(*testing.T, opener)) {
	t.Run("Cache", func(t *testing.T) { test(t, openCache) })
	t.Run("Table", func(t *testing.T) { test(t, openTable) })
}

// forPolicies runs a test on both, under each policy.
func forPolicies(t *testing.T, test func(*testing.T, opener, cache.Policy)) {
	forBoth(t, func(t *testing.T, open opener) {
		for _, p := range policies {
			t.Run(p.String(), func(t *testing.T) { test(t, open, p) })
		}
	})
}

func must(t testing.TB, err error) {
	if err != nil {
		t.Helper()
		t.Fatal(err)
	}
}

func newCache(t testing.TB, o cache.Options) *cache.Cache {
	t.Helper()
	c, err := cache.New(o)
	must(t, err)
	t.Cleanup(func() { c.Close() })
	return c
}

func newTable[K comparable, V any](t testing.TB, o cache.TableOptions[K, V]) *cache.Table[K, V] {
	t.Helper()
	table, err := cache.NewTable(o)
	must(t, err)
	t.Cleanup(func() { table.Close() })
	return table
}

func scramble(x uint64) uint64 {
	x = (x + 1) * 0x9e3779b97f4a7c15
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	return x ^ x>>29
}

// The keys of both stores differ only past their first 24 bytes, so PrefixHash
// gives them all one hash.
type (
	tableKey   [4]uint64
	tableValue struct{ value, key, check uint64 }
)

type tableStore struct {
	*cache.Table[tableKey, tableValue]
}

func openTable(t testing.TB, c config) store {
	o := cache.TableOptions[tableKey, tableValue]{
		MaxEntries: c.entries, NoEvict: c.noEvict, Policy: c.policy, Uselessness: c.uselessness, Hash: c.hash(),
		SingleOwner: c.singleOwner, Clock: c.clock.option(), Memory: c.memory,
		LoadTimeout: c.loadTimeout, RefreshAhead: c.refreshAhead, MaxReloads: c.maxReloads,
	}
	if c.onRemove != nil {
		o.OnRemove = func(k tableKey, v tableValue, cause cache.Cause) { c.onRemove(k[3], v.of(k[3], true), cause) }
	}
	return tableStore{newTable(t, o)}
}

func wide(key uint64) tableKey           { return tableKey{3: key} }
func vouch(key, value uint64) tableValue { return tableValue{value, key, scramble(key ^ value)} }

func (v tableValue) of(key uint64, found bool) uint64 {
	if found && v != vouch(key, v.value) || !found && v != (tableValue{}) {
		panic(fmt.Sprintf("key %d, found %v: wrong value %v", key, found, v))
	}
	return v.value
}

func (s tableStore) Get(key uint64) (uint64, bool) {
	v, ok := s.Table.Get(wide(key))
	return v.of(key, ok), ok
}

func (s tableStore) Peek(key uint64) (uint64, bool) {
	v, ok := s.Table.Peek(wide(key))
	return v.of(key, ok), ok
}

func (s tableStore) GetTTL(key uint64) (uint64, time.Duration, bool) {
	v, ttl, ok := s.Table.GetTTL(wide(key))
	return v.of(key, ok), ttl, ok
}

func (s tableStore) GetBatch(keys, values []uint64, found []bool) {
	wideKeys, vs := make([]tableKey, len(keys)), make([]tableValue, len(keys))
	for i, key := range keys {
		wideKeys[i], vs[i].check = wide(key), 1
	}
	s.Table.GetBatch(wideKeys, vs, found)
	for i, key := range keys {
		values[i] = vs[i].of(key, found[i])
	}
}

func (s tableStore) GetOrLoad(ctx context.Context, key uint64, load loadFunc) (uint64, error) {
	v, err := s.Table.GetOrLoad(ctx, wide(key), func(ctx context.Context, k tableKey) (tableValue, time.Duration, error) {
		value, ttl, err := load(ctx)
		return vouch(k[3], value), ttl, err
	})
	return v.of(key, err == nil), err
}

func (s tableStore) Set(key, value uint64) error { return s.Table.Set(wide(key), vouch(key, value)) }

func (s tableStore) SetTTL(key, value uint64, ttl time.Duration) error {
	return s.Table.SetTTL(wide(key), vouch(key, value), ttl)
}

func (s tableStore) SetIfAbsent(key, value uint64, ttl time.Duration) (bool, error) {
	return s.Table.SetIfAbsent(wide(key), vouch(key, value), ttl)
}

func (s tableStore) Update(key uint64, ttl time.Duration, f func(uint64, bool) (uint64, cache.Action)) (uint64, error) {
	v, err := s.Table.Update(wide(key), ttl, func(old tableValue, found bool) (tableValue, cache.Action) {
		value, action := f(old.of(key, found), found)
		return vouch(key, value), action
	})
	return v.of(key, v != tableValue{}), err
}

func (s tableStore) Touch(key uint64, ttl time.Duration) bool { return s.Table.Touch(wide(key), ttl) }
func (s tableStore) Delete(key uint64) bool                   { return s.Table.Delete(wide(key)) }

func (s tableStore) All() iter.Seq2[uint64, uint64] {
	return func(yield func(uint64, uint64) bool) {
		for k, v := range s.Table.All() {
			if !yield(k[3], v.of(k[3], true)) {
				return
			}
		}
	}
}

type cacheStore struct {
	*cache.Cache
	mixed bool
}

const keyPrefix = "twenty-four common bytes"

func openCache(t testing.TB, c config) store {
	s := &cacheStore{mixed: c.mixed}
	o := cache.Options{
		MaxBytes: max(64<<10, int64(c.entries)*170), Policy: c.policy, Uselessness: c.uselessness, Hash: c.hash(),
		SingleOwner: c.singleOwner, Clock: c.clock.option(), Memory: c.memory,
		LoadTimeout: c.loadTimeout, RefreshAhead: c.refreshAhead, MaxReloads: c.maxReloads,
	}
	if c.onRemove != nil {
		o.OnRemove = func(k string, v []byte, cause cache.Cause) {
			c.onRemove(s.number(k), s.decode(s.number(k), v, true), cause)
		}
	}
	s.Cache = newCache(t, o)
	return s
}

func (s *cacheStore) key(key uint64) string {
	padding := 0
	if r := scramble(key); s.mixed && r%16 == 0 {
		padding = int(r >> 8 % 3000)
	}
	return keyPrefix + strings.Repeat("0", padding) + strconv.FormatUint(key, 10)
}

func (s *cacheStore) number(key string) uint64 {
	n, err := strconv.ParseUint(strings.TrimPrefix(key, keyPrefix), 10, 64)
	if err != nil || s.key(n) != key {
		panic(fmt.Sprintf("wrong key %q", key))
	}
	return n
}

func (s *cacheStore) encode(key, value uint64) []byte {
	r := scramble(key<<32 ^ value)
	size := 96
	if s.mixed {
		limit := []int{64, 200, 200, 200, 200, 1000, 3000, s.MaxEntryBytes() - 3100}[r%8]
		if r%64 > 8 {
			limit = min(limit, 20000)
		}
		size = 8 + int(r>>8%uint64(limit))
	}
	b := make([]byte, 0, size+8)
	for word := value; len(b) < size; word = r + uint64(len(b)) {
		b = binary.LittleEndian.AppendUint64(b, word)
	}
	return b[:size]
}

func (s *cacheStore) decode(key uint64, b []byte, found bool) uint64 {
	if !found && len(b) == 0 {
		return 0
	}
	if !found || len(b) < 8 || !bytes.Equal(b, s.encode(key, binary.LittleEndian.Uint64(b))) {
		panic(fmt.Sprintf("key %d, found %v: wrong value of %d bytes", key, found, len(b)))
	}
	return binary.LittleEndian.Uint64(b)
}

// after checks that a read kept what was in dst, and returns what it appended.
func after(b []byte) []byte {
	rest, ok := bytes.CutPrefix(b, []byte("dst"))
	if !ok {
		panic("dst was overwritten")
	}
	return rest
}

func (s *cacheStore) Get(key uint64) (uint64, bool) {
	b, ok := s.Cache.Get([]byte("dst"), s.key(key))
	return s.decode(key, after(b), ok), ok
}

func (s *cacheStore) Peek(key uint64) (uint64, bool) {
	b, ok := s.Cache.Peek([]byte("dst"), s.key(key))
	return s.decode(key, after(b), ok), ok
}

func (s *cacheStore) GetTTL(key uint64) (uint64, time.Duration, bool) {
	b, ttl, ok := s.Cache.GetTTL([]byte("dst"), s.key(key))
	return s.decode(key, after(b), ok), ttl, ok
}

func (s *cacheStore) GetBatch(keys, values []uint64, found []bool) {
	names, vs := make([]string, len(keys)), make([][]byte, len(keys))
	for i, key := range keys {
		names[i], vs[i] = s.key(key), []byte("stale")
	}
	if all := after(s.Cache.GetBatch([]byte("dst"), names, vs)); !bytes.Equal(all, bytes.Join(vs, nil)) {
		panic("a batch's result is not its values")
	}
	for i, key := range keys {
		values[i], found[i] = s.decode(key, vs[i], vs[i] != nil), vs[i] != nil
	}
}

func (s *cacheStore) GetOrLoad(ctx context.Context, key uint64, load loadFunc) (uint64, error) {
	b, err := s.Cache.GetOrLoad(ctx, []byte("dst"), s.key(key), func(ctx context.Context, k string) ([]byte, time.Duration, error) {
		value, ttl, err := load(ctx)
		return s.encode(s.number(k), value), ttl, err
	})
	return s.decode(key, after(b), err == nil), err
}

func (s *cacheStore) Set(key, value uint64) error {
	return s.Cache.Set(s.key(key), s.encode(key, value))
}

func (s *cacheStore) SetTTL(key, value uint64, ttl time.Duration) error {
	b := s.encode(key, value)
	if s.mixed && value%2 == 0 {
		return s.SetFrom(s.key(key), bytes.NewReader(b), len(b), ttl)
	}
	return s.Cache.SetTTL(s.key(key), b, ttl)
}

func (s *cacheStore) SetIfAbsent(key, value uint64, ttl time.Duration) (bool, error) {
	return s.Cache.SetIfAbsent(s.key(key), s.encode(key, value), ttl)
}

func (s *cacheStore) Update(key uint64, ttl time.Duration, f func(uint64, bool) (uint64, cache.Action)) (uint64, error) {
	b, err := s.Cache.Update([]byte("dst"), s.key(key), ttl, func(old []byte, found bool) ([]byte, cache.Action) {
		value, action := f(s.decode(key, old, found), found)
		return s.encode(key, value), action
	})
	return s.decode(key, after(b), len(after(b)) > 0), err
}

func (s *cacheStore) Touch(key uint64, ttl time.Duration) bool { return s.Cache.Touch(s.key(key), ttl) }
func (s *cacheStore) Delete(key uint64) bool                   { return s.Cache.Delete(s.key(key)) }

func (s *cacheStore) All() iter.Seq2[uint64, uint64] {
	return func(yield func(uint64, uint64) bool) {
		for k, v := range s.Cache.All() {
			if key := s.number(k); !yield(key, s.decode(key, v, true)) {
				return
			}
		}
	}
}

// audit checks the internal accounts of a store that is at rest.
func audit(t testing.TB, s store) {
	t.Helper()
	must(t, s.(interface{ Audit() error }).Audit())
}
