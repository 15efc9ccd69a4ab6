package cache_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/offheap/offheap/cache"
)

// bytesAllocated returns what f allocates, with whatever other goroutines do.
func bytesAllocated(f func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	f()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

func TestHasKeysAndDeletePrefixCopyNoValue(t *testing.T) {
	const n, size = 5000, 400
	c := newCache(t, cache.Options{MaxBytes: 8 << 20})
	for key := range uint64(n) {
		must(t, c.Set([]string{"a/", "b/"}[key%2]+decimal(key), noiseOf(key, size)))
	}
	must(t, c.Set("large", noiseOf(0, 500_000)))
	if allocs := testing.AllocsPerRun(10, func() { c.Has("large"); c.Has("a/0"); c.Has("absent") }); allocs != 0 {
		t.Errorf("Has allocates %v times", allocs)
	}
	var keys, deleted int
	if got := bytesAllocated(func() {
		for range c.Keys() {
			keys++
		}
	}); keys != n+1 || got > n*size/10 {
		t.Errorf("Keys yields %d keys, and allocates %d bytes", keys, got)
	}
	if allocs := testing.AllocsPerRun(1, func() { deleted += c.DeletePrefix([]string{"none/", "b/"}[min(1, keys-n-1)]); keys++ }); deleted != n/2 || allocs > 30 {
		t.Errorf("DeletePrefix deletes %d keys, and allocates %v times", deleted, allocs)
	}
	if s := c.Stats(); s.Hits+s.Misses != 0 || s.Entries != n/2+1 || !c.Has("a/0") || c.Has("b/1") {
		t.Errorf("%+v", s)
	}
}

func TestAPurgeKeepsOutOnlyItsOwnLoads(t *testing.T) {
	forBoth(t, func(t *testing.T, open opener) {
		s := open(t, config{entries: 10}).(fullStore)
		for purged, want := range map[uint64]uint64{1: 0, 2: 7} {
			s.Clear()
			h := holdLoad(t.Context(), s)
			if n := s.purge(purged); n != 0 {
				t.Errorf("%d keys were deleted", n)
			}
			h.finish <- loadOf(7)
			wantLoaded(t, h.result, 7, nil)
			wantStored(t, s, 1, want)
		}
	})
}

func TestGetAndTouchNeedsRoomOnlyForAFirstTTL(t *testing.T) {
	clock := new(fakeClock)
	s := openCache(t, config{entries: 2000, mixed: true, clock: clock}).(*cacheStore)
	fill(t, s, 0, 2000, 10)
	before := s.Stats()
	for range 3 {
		clock.advance(9)
		for key := range uint64(2000) {
			s.getAndTouch(key, 10)
		}
	}
	if got := s.Stats(); got.Hits != 3*before.Entries || got.Evictions != before.Evictions || got.Sets != before.Sets {
		t.Errorf("%+v became %+v", before, got)
	}
	if clock.advance(10); present(s, 0, 2000) != 0 {
		t.Error("an entry outlived its TTL")
	}
}

// If it did, a key that is read all the time could never be refreshed.
func TestATouchDoesNotKeepOutARefresh(t *testing.T) {
	forBoth(t, func(t *testing.T, open opener) {
		s := open(t, config{entries: 10}).(fullStore)
		must(t, s.Set(1, 1))
		must(t, s.refresh(t.Context(), 1, func(context.Context) (uint64, time.Duration, error) {
			s.getAndTouch(1, time.Hour)
			s.Touch(1, 2*time.Hour)
			return 2, time.Hour, nil
		}))
		wantStored(t, s, 1, 2)
	})
}

func TestASnapshotDoesNotKeepOutARefresh(t *testing.T) {
	forBoth(t, func(t *testing.T, open opener) {
		s := open(t, config{entries: 1000}).(fullStore)
		var saved bytes.Buffer
		noError(t, s.Set(1, 1), s.Save(&saved))
		s.Delete(1)
		must(t, s.Set(2, 2)) // which opens a segment, for the short path
		must(t, s.refresh(t.Context(), 1, func(context.Context) (uint64, time.Duration, error) { return 2, time.Hour, s.Load(&saved) }))
		wantStored(t, s, 1, 2)
	})
}

func TestAnIdleDeleteExpiredLooksAtNoEntry(t *testing.T) {
	clock := new(fakeClock)
	s := openCache(t, config{entries: 1000, clock: clock}).(*cacheStore)
	for round, due := range []int{0, 100, 0, 100, 100, 0} {
		if round < 3 {
			fill(t, s, uint64(100*round), uint64(100*round+100), []time.Duration{15, 25, 25}[round])
		}
		if round == 2 {
			must(t, s.resize(2000))
		}
		clock.advance(10)
		if n := s.DeleteExpired(); n != due {
			t.Errorf("round %d: %d had expired, want %d", round, n, due)
		}
		// A scan needs a buffer for its keys.
		if allocs := testing.AllocsPerRun(1, func() { s.DeleteExpired() }); allocs != 0 {
			t.Errorf("round %d: it scans again", round)
		}
	}
}

func TestEveryRemovalIsReportedDespiteAPanic(t *testing.T) {
	for name, call := range map[string]func(*cache.Cache){
		"Set":     func(c *cache.Cache) { c.Set("large", noiseOf(0, 100_000)) },
		"SetFrom": func(c *cache.Cache) { c.SetFrom("large", bytes.NewReader(noise()), 100_000, time.Hour) },
		"Resize":  func(c *cache.Cache) { c.Resize(64 << 10) },
	} {
		reported, armed := map[string]int{}, false
		c := newCache(t, cache.Options{MaxBytes: 1 << 20, OnRemove: func(key string, _ []byte, _ cache.Cause) {
			if reported[key]++; armed {
				armed = false
				panic(errPanic)
			}
		}})
		pour(t, c, 1<<20, noise(), fixed(124))
		clear(reported)
		before := c.Stats().Evictions
		armed = true
		wantPanic(t, func() { call(c) })
		if evicted := c.Stats().Evictions - before; evicted < 500 || int64(len(reported)) != evicted {
			t.Errorf("%s: %d of %d were reported", name, len(reported), evicted)
		}
		must(t, c.Audit())
	}
}

func TestCacheHoldsNothingWhenTheClockPanics(t *testing.T) {
	var now time.Duration
	var c *cache.Cache
	readsLeft, armed := -1, false
	c = newCache(t, cache.Options{MaxBytes: 128 << 10, Clock: func() time.Duration {
		if readsLeft--; readsLeft == -1 {
			panic(errPanic)
		}
		return now
	}, OnRemove: func(string, []byte, cache.Cause) {
		if armed && readsLeft < 0 { // this would wait for ever if anything were held
			armed = false
			must(t, c.Resize(128<<10))
		}
	}})
	small, large := noiseOf(0, 100), noiseOf(0, 7000)
	for name, call := range map[string]func(){
		"Set":         func() { c.Set("small", small) },
		"a large Set": func() { c.SetTTL("new", large, 5) },
		"SetFrom":     func() { c.SetFrom("large", bytes.NewReader(large), len(large), 5) },
		"SetIfAbsent": func() { c.SetIfAbsent("large", large, 5) },
		"Update": func() {
			c.Update(nil, "small", 5, func([]byte, bool) ([]byte, cache.Action) { return large, cache.Renew })
		},
		"Delete":        func() { c.Delete("large") },
		"GetAndTouch":   func() { c.GetAndTouch(nil, "small", 5) },
		"DeletePrefix":  func() { c.DeletePrefix("") },
		"DeleteExpired": func() { c.DeleteExpired() },
		"Resize":        func() { c.Resize(64 << 10) },
		"NewReader": func() {
			if r, ok := c.NewReader("large"); ok {
				r.Close()
			}
		},
	} {
		reads := 0
		for panicked := true; panicked; reads += 1 + reads/4 {
			must(t, errors.Join(c.Reset(), c.Resize(128<<10)))
			for key := range uint64(130) {
				must(t, c.SetTTL(decimal(key), noiseOf(key, int(key%13*130)), []time.Duration{time.Duration(1 + key%9), cache.Forever}[key%4/3]))
			}
			must(t, errors.Join(c.SetTTL("small", small, 9), c.SetTTL("large", large, 9)))
			func() {
				defer func() { readsLeft, armed, panicked = -1, false, recover() != nil }()
				now, readsLeft, armed = now+1, reads, true
				call()
			}()
			if err := c.Audit(); err != nil {
				t.Fatalf("%s, after %d reads: %v", name, reads, err)
			}
		}
		if reads < 2 {
			t.Errorf("%s does not read the clock", name)
		}
	}
}

func TestReadsMissWhileCloseScribbles(t *testing.T) {
	rounds := 40
	if testing.Short() {
		rounds = 6
	}
	for round := range rounds {
		s := openCache(t, config{entries: 1000, mixed: true, collide: round%3 == 0, memory: scribbled}).(*cacheStore)
		fill(t, s, 0, 100, time.Hour)
		var started, ended sync.WaitGroup
		for _, read := range []func(key uint64){
			func(key uint64) { s.Get(key); s.stream(key); s.GetBatch([]uint64{key}, []uint64{0}, []bool{false}) },
			func(uint64) { s.All()(func(_, _ uint64) bool { return true }) },
		} {
			started.Add(1)
			ended.Add(1)
			go func() {
				defer ended.Done()
				started.Done()
				for key := uint64(0); s.Stats().BytesMapped > 0; key++ {
					read(key % 100)
				}
			}()
		}
		started.Wait()
		must(t, s.Close())
		ended.Wait()
		wantClosed(t, s)
	}
}

func TestAStalledSetFromOutlivesItsEngine(t *testing.T) {
	want := noiseOf(1, 100_000)
	for name, event := range map[string]struct {
		do   func(*cache.Cache) error
		want error
	}{
		"Close":  {(*cache.Cache).Close, cache.ErrClosed},
		"Reset":  {(*cache.Cache).Reset, nil},
		"grow":   {func(c *cache.Cache) error { return c.Resize(8 << 20) }, nil},
		"shrink": {func(c *cache.Cache) error { return c.Resize(256 << 10) }, cache.ErrTooLarge},
	} {
		for _, stallAt := range []int{10, len(want) / 2, len(want) - 1} {
			c := newCache(t, cache.Options{MaxBytes: 1 << 20, Memory: scribbled})
			var other *cache.Cache
			err := c.SetFrom("key", io.MultiReader(bytes.NewReader(want[:stallAt]), readerFunc(func([]byte) (int, error) {
				must(t, event.do(c))
				runtime.GC() // which must not unmap what the upload goes on to fill
				other = newCache(t, cache.Options{MaxBytes: 1 << 20})
				must(t, other.Set("key", noiseOf(2, len(want))))
				return 0, io.EOF
			}), bytes.NewReader(want[stallAt:])), len(want), time.Hour)
			if !errors.Is(err, event.want) {
				t.Errorf("%s after %d bytes: %v", name, stallAt, err)
			}
			wantValue(t, other, "key", noiseOf(2, len(want)))
			if name == "grow" {
				wantValue(t, c, "key", want)
			} else if c.Has("key") {
				t.Errorf("%s after %d bytes: the value was stored", name, stallAt)
			}
			if err == nil {
				must(t, c.Audit())
			}
		}
	}
}

func TestSetsCountsEveryValueStored(t *testing.T) {
	c, value := newCache(t, cache.Options{MaxBytes: 1 << 20}), noiseOf(0, 50_000)
	c.Set("a", nil)
	c.Set("a", nil)
	c.SetTTL("b", value, time.Hour)
	c.SetFrom("c", bytes.NewReader(value), len(value), time.Hour)
	c.SetIfAbsent("d", value, time.Hour)
	// None of these stores one.
	c.SetIfAbsent("d", value, time.Hour)
	c.Set(strings.Repeat("e", 1<<16), nil)
	c.Touch("a", time.Hour)
	if must(t, c.Resize(2<<20)); c.Stats().Sets != 5 {
		t.Errorf("%+v", c.Stats())
	}
}
