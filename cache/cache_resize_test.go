package cache_test

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/offheap/offheap/arena"
	"github.com/offheap/offheap/cache"
	"github.com/offheap/offheap/internal/testenv"
)

func TestCacheShrinksToItsHotSet(t *testing.T) {
	budget := int64(2 << 20)
	if long() {
		budget = 64 << 20
	}
	for name, size := range map[string]struct{ hot, cold func(uint64) int }{
		"small":           {fixed(100), fixed(100)},
		"mixed":           {sizesUpTo(4000), sizesUpTo(4000)},
		"smallAmongLarge": {fixed(100), fixed(20_000)},
		"largeAmongSmall": {fixed(10_000), fixed(100)},
	} {
		// Popular forgets an entry's hits as the hand spares it, and so loses more.
		for p, percent := range map[cache.Policy]int{cache.Adaptive: 97, cache.Popular: 80} {
			clock, evicted := new(fakeClock), map[string]int{}
			c := newCache(t, cache.Options{MaxBytes: budget, Policy: p, Clock: clock.option(), OnRemove: func(key string, _ []byte, cause cache.Cause) {
				if cause == cache.Evicted {
					evicted[key]++
				}
			}})
			var hot uint64 // they take 60% of the new budget, with their headers and slots
			for total := int64(0); total < budget/4*6/10; hot++ {
				total += int64(size.hot(hot) + 48)
			}
			// Each is read about eight times while the other keys fill the cache once.
			r, cold, written := rand.New(rand.NewPCG(1, uint64(p))), hot, int64(0)
			var buf []byte
			for i := int64(0); written < 2*budget; i++ {
				key, ok := r.Uint64N(hot), false
				if buf, ok = c.Get(buf[:0], decimal(key)); !ok {
					must(t, c.SetTTL(decimal(key), noiseOf(key, size.hot(key)), time.Duration(1+key)*time.Second))
				}
				for ; written < i*budget/int64(8*hot); cold++ {
					must(t, c.Set(decimal(cold), noiseOf(cold, size.cold(cold))))
					written += int64(size.cold(cold) + 32)
				}
			}
			clear(evicted)
			before := c.Stats()
			must(t, c.Resize(budget/4))
			kept, s := countWhole(t, c, 0, hot, size.hot), c.Stats()
			if t.Logf("%s, %v: %d of %d hot keys", name, p, kept, hot); kept < int(hot)*percent/100 {
				t.Errorf("want %d%%", percent)
			}
			for key := range hot {
				if _, ttl, ok := c.GetTTL(buf[:0], decimal(key)); ok && (ttl != time.Duration(1+key)*time.Second || evicted[decimal(key)] > 0) {
					t.Fatalf("key %d has %v left, and was evicted %d times", key, ttl, evicted[decimal(key)])
				}
			}
			if lost := before.Entries - s.Entries; int64(len(evicted)) != lost || s.Evictions-before.Evictions != lost || s.Sets != before.Sets ||
				s.BytesMapped > budget/4 || c.MaxEntryBytes() != int(budget/32) {
				t.Errorf("%d were reported, and %+v became %+v", len(evicted), before, s)
			}
			must(t, errors.Join(c.Audit(), c.Close()))
		}
	}
}

// Growing, or keeping the size, loses nothing. Shrinking reports what it loses, and
// leaves the cache nearly as full as writes would.
func TestCacheResizesBetweenAnySizes(t *testing.T) {
	seeds := uint64(60)
	if long() {
		seeds = 2000
	} else if testing.Short() {
		seeds = 8
	}
	for seed := range seeds {
		r, reported := rand.New(rand.NewPCG(seed, 5)), 0
		anyBudget := func() int64 { return 64<<10 + r.Int64N(64<<10<<r.IntN(6)) }
		budget := anyBudget()
		c := newCache(t, cache.Options{
			MaxBytes: budget, EntryBytes: []int{0, 0, 0, 40, 1000}[r.IntN(5)], Policy: policies[seed%3], Hash: cache.Hash(r.IntN(2)),
			SingleOwner: seed%5 == 0, Memory: scribbled, OnRemove: func(string, []byte, cache.Cause) { reported++ },
		})
		var sizes []int
		for range 5 {
			size := []func(uint64) int{fixed(30 + r.IntN(300)), fixed(r.IntN(8000)), sizesUpTo(c.MaxEntryBytes() - 10)}[r.IntN(3)]
			for left := r.Int64N(2 * budget); left > 0; {
				key := uint64(len(sizes))
				sizes, left = append(sizes, size(key)), left-int64(size(key)+30)
				must(t, c.SetTTL(decimal(key), noiseOf(key, size(key)), []time.Duration{time.Hour, cache.Forever}[key%2]))
			}
			had, from := c.Len(), budget
			budget = []int64{budget, budget + r.Int64N(budget/16), anyBudget(), anyBudget()}[r.IntN(4)]
			must(t, c.Resize(budget))
			held := countWhole(t, c, 0, uint64(len(sizes)), func(key uint64) int { return sizes[key] })
			if s := c.Stats(); budget >= from && held != had || c.Len() != held || held+reported != len(sizes) || s.BytesMapped > budget {
				t.Errorf("seed %d: from %d bytes to %d, %d entries became %d; %d of %d were reported, and %+v", seed, from, budget, had, held, reported, len(sizes), s)
			}
			must(t, c.Audit())
		}
		must(t, c.Close())
	}
}

func TestEntriesFillTheBudgetAfterAResize(t *testing.T) {
	if testing.Short() {
		t.Skip("fills 64 MiB four times")
	}
	const budget = 64 << 20
	for _, want := range []struct{ size, percent int }{{4096, 95}, {32, 45}} {
		c, value := newCache(t, cache.Options{MaxBytes: budget}), make([]byte, want.size)
		pour(t, c, budget/16, value, fixed(want.size))
		must(t, c.Resize(budget))
		pour(t, c, budget*int64(want.percent)/75, value, fixed(want.size))
		got := 100 * float64(c.Stats().BytesUsed) / budget
		if t.Logf("%d bytes: %.1f%%", want.size, got); got < float64(want.percent) {
			t.Errorf("want %d%%", want.percent)
		}
		must(t, c.Close())
	}
}

func TestOneLargeEntryDoesNotStarveTheResizedIndex(t *testing.T) {
	c := newCache(t, cache.Options{MaxBytes: 1 << 20})
	must(t, errors.Join(c.Set("large", noiseOf(0, 100_000)), c.Resize(2<<20)))
	if pour(t, c, 1<<20, noise(), fixed(124)); c.Stats().Evictions > 0 {
		t.Errorf("half full: %+v", c.Stats())
	}
}

func TestAFailedResizeOfACacheChangesNothing(t *testing.T) {
	system := &rationed{mappingsLeft: 1}
	s := openCache(t, config{entries: 1000, memory: arena.Options{System: system}}).(*cacheStore)
	fill(t, s, 0, 2000, time.Hour)
	before, limit := s.Stats(), s.MaxEntryBytes()
	for _, size := range []int64{-1, 0, 64<<10 - 1, math.MaxInt64} {
		wantIs(t, s.Resize(size), cache.ErrInvalid)
	}
	for _, err := range []error{s.Resize(64 << 10), s.Resize(1 << 20), s.Reset()} {
		wantIs(t, err, testenv.ErrInjected)
	}
	if after := s.Stats(); fmt.Sprint(after) != fmt.Sprint(before) || s.MaxEntryBytes() != limit || int64(present(s, 0, 2000)) != before.Entries {
		t.Errorf("%+v became %+v", before, after)
	}
	system.mappingsLeft = 1
	must(t, errors.Join(s.Set(1, 1), s.Resize(1<<20), s.Audit()))
}

// OnRemove runs in the middle of a Resize, so what it calls meets both engines.
func TestCallsInTheMiddleOfAResize(t *testing.T) {
	const n, hot = 4000, 300
	var s *cacheStore
	var midway func()
	s = openCache(t, config{entries: 2 * n, policy: cache.Popular, memory: scribbled, onRemove: func(key, _ uint64, _ cache.Cause) {
		if f := midway; f != nil && key > n/2 {
			midway = nil
			f()
		}
	}}).(*cacheStore)
	fill(t, s, 0, n, time.Hour)
	for i := range uint64(hot) {
		s.Get(i * (n / hot))
	}
	midway = func() {
		seen := map[uint64]int{}
		for key := range s.keys() {
			seen[key]++
		}
		for i := range uint64(hot) {
			if key := i * (n / hot); seen[key] != 1 || !s.Touch(key, time.Minute) {
				t.Fatalf("key %d came %d times, or is missing", key, seen[key])
			}
		}
		if limit := s.MaxEntryBytes(); limit != n/4*170/8 {
			t.Errorf("the limit is %d, and not the new one", limit)
		}
		wantIs(t, s.Cache.Set("large", make([]byte, s.MaxEntryBytes())), cache.ErrTooLarge)
	}
	if must(t, s.resize(n/4)); midway != nil {
		t.Error("nothing was evicted")
	}
	must(t, s.Audit())
}

// millions returns a cache that has 3,000,000 entries of 124 bytes.
func millions(b *testing.B, ttl time.Duration) (c *cache.Cache, refill func()) {
	c = newCache(b, cache.Options{MaxBytes: 512 << 20})
	refill = func() {
		var key [24]byte
		for i := range uint64(3_000_000) {
			binary.LittleEndian.PutUint64(key[:], i)
			must(b, c.SetTTL(cache.Key(key[:]), noiseOf(i, 100), ttl))
		}
	}
	refill()
	return c, refill
}

func BenchmarkCacheResize(b *testing.B) {
	b.Run("grow", func(b *testing.B) {
		c, _ := millions(b, time.Hour)
		for i := int64(1); b.Loop(); i++ {
			must(b, c.Resize((512+i)<<20))
		}
		b.ReportMetric(float64(c.Len()*b.N)/b.Elapsed().Seconds(), "entries/s")
	})
	b.Run("quarter", func(b *testing.B) { // of which most are evicted
		c, refill := millions(b, time.Hour)
		for b.Loop() {
			must(b, c.Resize(128<<20))
			b.StopTimer()
			must(b, errors.Join(c.Reset(), c.Resize(512<<20)))
			refill()
			b.StartTimer()
		}
		b.ReportMetric(float64(c.Len()*b.N)/b.Elapsed().Seconds(), "entries/s")
	})
}

// BenchmarkCacheReset refills the cache each time, so run it with -benchtime 5x.
func BenchmarkCacheReset(b *testing.B) {
	c, refill := millions(b, cache.Forever)
	for b.Loop() {
		must(b, c.Reset())
		b.StopTimer()
		refill()
		b.StartTimer()
	}
}
