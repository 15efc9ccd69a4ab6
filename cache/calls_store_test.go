package cache_test

import (
	"bytes"
	"fmt"
	"io"
	"iter"
	"strconv"
	"strings"
	"time"

	"github.com/offheap/offheap/cache"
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
