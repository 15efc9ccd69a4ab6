package cache_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"strconv"
	"strings"
	"time"

	"github.com/offheap/offheap/cache"
)

var errSource = errors.New("the source is down")

// A loadingStore is a store with the rest of the calls that load.
type loadingStore interface {
	store
	refresh(ctx context.Context, key uint64, load loadFunc) error
	// loadBatch returns 0 for a key with no value.
	loadBatch(ctx context.Context, keys []uint64, load batchFunc) ([]uint64, error)
}

type (
	foundFunc = func(key, value uint64, ttl time.Duration)
	batchFunc = func(ctx context.Context, missing []uint64, found foundFunc) error
)

// A fullStore is a store with every call that a Cache and a Table have in common.
type fullStore interface {
	loadingStore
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
	Reset() error
}

func (s tableStore) has(key uint64) bool      { return s.Has(wide(key)) }
func (s tableStore) resize(entries int) error { return s.Resize(entries) }

func (s tableStore) stream(key uint64) (uint64, bool) { return s.Get(key) }

func (s tableStore) keys() iter.Seq[uint64] {
	return func(yield func(uint64) bool) { s.Keys()(func(k tableKey) bool { return yield(k[3]) }) }
}

func (s tableStore) getAndTouch(key uint64, ttl time.Duration) (uint64, bool) {
	v, ok := s.GetAndTouch(wide(key), ttl)
	return v.of(key, ok), ok
}

func (s tableStore) inFamily(key, of uint64) bool {
	return strings.HasPrefix(strconv.FormatUint(key, 10), strconv.FormatUint(of, 10))
}

func (s tableStore) purge(key uint64) int {
	return s.DeleteFunc(func(k tableKey) bool { return s.inFamily(k[3], key) })
}

func (s *cacheStore) has(key uint64) bool  { return s.Has(s.key(key)) }
func (s *cacheStore) purge(key uint64) int { return s.DeletePrefix(s.key(key)) }

func (s *cacheStore) inFamily(key, of uint64) bool { return strings.HasPrefix(s.key(key), s.key(of)) }

func (s *cacheStore) resize(entries int) error {
	if s.mixed {
		return s.Resize(8 * int64(s.MaxEntryBytes()))
	}
	return s.Resize(max(64<<10, int64(entries)*170))
}

func (s *cacheStore) keys() iter.Seq[uint64] {
	return func(yield func(uint64) bool) { s.Keys()(func(k string) bool { return yield(s.number(k)) }) }
}

func (s *cacheStore) getAndTouch(key uint64, ttl time.Duration) (uint64, bool) {
	b, ok := s.GetAndTouch([]byte("dst"), s.key(key), ttl)
	return s.decode(key, after(b), ok), ok
}

func (s *cacheStore) stream(key uint64) (uint64, bool) {
	r, ok := s.NewReader(s.key(key))
	if !ok {
		return 0, false
	}
	return s.drain(key, r)
}

// drain reads a Reader to its end and closes it. It misses if the cache is closed.
func (s *cacheStore) drain(key uint64, r *cache.Reader) (uint64, bool) {
	defer r.Close()
	var b bytes.Buffer
	if n, err := io.Copy(&b, r); err == cache.ErrClosed {
		return 0, false
	} else if err != nil || n != r.Size() {
		panic(fmt.Sprintf("key %d: read %d of %d bytes: %v", key, n, r.Size(), err))
	}
	return s.decode(key, b.Bytes(), true), true
}

func (s tableStore) refresh(ctx context.Context, key uint64, load loadFunc) error {
	return s.Refresh(ctx, wide(key), func(ctx context.Context, k tableKey) (tableValue, time.Duration, error) {
		value, ttl, err := load(ctx)
		return vouch(k[3], value), ttl, err
	})
}

func (s *cacheStore) refresh(ctx context.Context, key uint64, load loadFunc) error {
	return s.Refresh(ctx, s.key(key), func(ctx context.Context, k string) ([]byte, time.Duration, error) {
		value, ttl, err := load(ctx)
		return s.encode(s.number(k), value), ttl, err
	})
}

func convert[A, B any](from []A, f func(A) B) (to []B) {
	for _, a := range from {
		to = append(to, f(a))
	}
	return to
}

func (s tableStore) loadBatch(ctx context.Context, keys []uint64, load batchFunc) (got []uint64, err error) {
	values, found := make([]tableValue, len(keys)), make([]bool, len(keys))
	err = s.GetOrLoadBatch(ctx, convert(keys, wide), values, found, func(ctx context.Context, missing []tableKey, found func(tableKey, tableValue, time.Duration)) error {
		return load(ctx, convert(missing, func(k tableKey) uint64 { return k[3] }), func(key, value uint64, ttl time.Duration) {
			found(wide(key), vouch(key, value), ttl)
		})
	})
	for i, key := range keys {
		got = append(got, values[i].of(key, found[i]))
	}
	return got, err
}

func (s *cacheStore) loadBatch(ctx context.Context, keys []uint64, load batchFunc) (got []uint64, err error) {
	values := make([][]byte, len(keys))
	dst, err := s.GetOrLoadBatch(ctx, []byte("dst"), convert(keys, s.key), values, func(ctx context.Context, missing []string, found func(string, []byte, time.Duration)) error {
		return load(ctx, convert(missing, s.number), func(key, value uint64, ttl time.Duration) {
			b := s.encode(key, value)
			found(s.key(key), b, ttl)
			clear(b) // found must have copied it
		})
	})
	after(dst)
	for i, key := range keys {
		got = append(got, s.decode(key, values[i], values[i] != nil))
	}
	return got, err
}
