package cache_test

import (
	"context"
	"errors"
	"io"
	"iter"
	"sync/atomic"
	"testing"
	"time"

	"github.com/offheap/offheap/arena"
	"github.com/offheap/offheap/cache"
)

// A numberMap is what a Cache and a Table of either layout have in common.
type numberMap interface {
	Get(key uint64) (uint64, bool)
	Peek(key uint64) (uint64, bool)
	GetTTL(key uint64) (uint64, time.Duration, bool)
	Set(key, value uint64) error
	SetTTL(key, value uint64, ttl time.Duration) error
	Update(key uint64, ttl time.Duration, f func(uint64, bool) (uint64, cache.Action)) (uint64, error)
	Delete(key uint64) bool
	Reset() error
	Len() int
	Stats() cache.Stats
	Audit() error
	Close() error
}

// A store is a Cache or a Table that maps numbers to numbers, so that one test
// serves both. Each value is spread over bytes that vouch for it and for its key,
// and a store panics if it reads any others.
type store interface {
	numberMap
	GetBatch(keys, values []uint64, found []bool)
	SetIfAbsent(key, value uint64, ttl time.Duration) (bool, error)
	Touch(key uint64, ttl time.Duration) bool
	All() iter.Seq2[uint64, uint64]
	DeleteExpired() int
	Clear()
	Save(io.Writer) error
	Load(io.Reader) error
	SaveFile(string) error
	LoadFile(string) error

	GetOrLoad(ctx context.Context, key uint64, load loadFunc) (uint64, error)
	refresh(ctx context.Context, key uint64, load loadFunc) error
	// loadBatch returns 0 for a key with no value.
	loadBatch(ctx context.Context, keys []uint64, load batchFunc) ([]uint64, error)
	Waiters() int64

	has(key uint64) bool
	keys() iter.Seq[uint64]
	getAndTouch(key uint64, ttl time.Duration) (uint64, bool)
	// stream is a Get, through a Reader if the store has them.
	stream(key uint64) (uint64, bool)
	// purge deletes the keys that are in the family of one.
	purge(key uint64) int
	inFamily(key, of uint64) bool
	// resize takes what config.entries does. The values of a mixed Cache depend on its
	// size, so it keeps that, and only has its index planned afresh.
	resize(entries int) error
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

var errSource = errors.New("the source is down")

type (
	foundFunc = func(key, value uint64, ttl time.Duration)
	batchFunc = func(ctx context.Context, missing []uint64, found foundFunc) error
)

func convert[A, B any](from []A, f func(A) B) (to []B) {
	for _, a := range from {
		to = append(to, f(a))
	}
	return to
}

var errPanic = errors.New("the test's own panic")

// panics reports whether f panics with errPanic. Any other panic goes on.
func panics(f func()) (did bool) {
	defer func() {
		got := recover()
		if did = got == errPanic; !did && got != nil {
			panic(got)
		}
	}()
	f()
	return false
}

func wantPanic(t *testing.T, f func()) {
	t.Helper()
	if !panics(f) {
		t.Error("the call did not panic")
	}
}
