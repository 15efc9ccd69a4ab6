package cache_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"iter"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/offheap/offheap/cache"
)

type cacheStore struct {
	*cache.Cache
	mixed    bool
	swinging bool // keys with bit 32 set have large values, and the rest tiny ones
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
	} else if s.swinging {
		size = 8 + int(key>>32&1)*2000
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

func (s *cacheStore) Delete(key uint64) bool { return s.Cache.Delete(s.key(key)) }

func (s *cacheStore) All() iter.Seq2[uint64, uint64] {
	return func(yield func(uint64, uint64) bool) {
		for k, v := range s.Cache.All() {
			if key := s.number(k); !yield(key, s.decode(key, v, true)) {
				return
			}
		}
	}
}

func (s *cacheStore) has(key uint64) bool { return s.Has(s.key(key)) }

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

func (s *cacheStore) refresh(ctx context.Context, key uint64, load loadFunc) error {
	return s.Refresh(ctx, s.key(key), func(ctx context.Context, k string) ([]byte, time.Duration, error) {
		value, ttl, err := load(ctx)
		return s.encode(s.number(k), value), ttl, err
	})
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

// after checks that a read kept what was in dst, and returns what it appended.
func after(b []byte) []byte {
	rest, ok := bytes.CutPrefix(b, []byte("dst"))
	if !ok {
		panic("dst was overwritten")
	}
	return rest
}

// noise has the values of these tests. Each starts at a place that depends on its key.
var noise = sync.OnceValue(func() []byte { return randomBytes(7, 1<<20+4096) })

func noiseOf(key uint64, size int) []byte { return noise()[scramble(key)%4096:][:size] }

func decimal(key uint64) string { return strconv.FormatUint(key, 10) }

// sizesUpTo returns sizes that are spread evenly over the powers of two.
func sizesUpTo(most int) func(uint64) int {
	return func(key uint64) int { return int(scramble(key)>>8%uint64(most)) >> (scramble(key) % 12) }
}

// countWhole returns how many of the keys are there, and fails if one has wrong bytes.
func countWhole(t *testing.T, c *cache.Cache, from, to uint64, size func(uint64) int) (n int) {
	t.Helper()
	var buf []byte
	for key := from; key < to; key++ {
		var ok bool
		if buf, ok = c.Peek(buf[:0], decimal(key)); !ok {
			continue
		}
		if n++; !bytes.Equal(buf, noiseOf(key, size(key))) {
			t.Fatalf("key %d has wrong bytes", key)
		}
	}
	return n
}

func randomBytes(seed uint64, n int) []byte {
	b := make([]byte, n)
	rand.NewChaCha8([32]byte{byte(seed), byte(seed >> 8), byte(seed >> 16)}).Read(b)
	return b
}

func wantValue(t *testing.T, c *cache.Cache, key string, want []byte) {
	t.Helper()
	if got, ok := c.Get(nil, key); !ok || !bytes.Equal(got, want) {
		t.Fatalf("key %.20q of %d bytes: got %d bytes, %v; want %d", key, len(key), len(got), ok, len(want))
	}
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(b []byte) (int, error) { return f(b) }
