package cache_test

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/offheap/offheap/cache"
)

func TestAPurgeKeepsOutOnlyItsOwnLoads(t *testing.T) {
	forBoth(t, func(t *testing.T, open opener) {
		s := open(t, config{entries: 10})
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

func TestTableDeleteFunc(t *testing.T) {
	const n = 3000
	s, odd := openNumbers(t, config{entries: n + 1}), func(key uint64) bool { return key%2 == 1 }
	pourKeys(t, s, 0, n)
	if allocs := testing.AllocsPerRun(1, func() { s.DeleteFunc(func(uint64) bool { return false }) }); allocs > 20 {
		t.Errorf("passing %d keys takes %v allocations", n, allocs)
	}
	deleted := 0
	_, err := s.GetOrLoad(context.Background(), n+1, func(context.Context, uint64) (uint64, time.Duration, error) {
		deleted = s.DeleteFunc(odd)
		return 7, cache.Forever, nil
	})
	keys := slices.Collect(s.Keys())
	if must(t, err); deleted != n/2 || len(keys) != n/2 || slices.ContainsFunc(keys, odd) {
		t.Errorf("%d keys were deleted, and %d are left", deleted, len(keys))
	}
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

// BenchmarkTableDeleteExpired has a million entries, none of which is due.
func BenchmarkTableDeleteExpired(b *testing.B) {
	const n = 1_000_000
	s := openNumbers(b, config{entries: n})
	for key := range uint64(n) {
		must(b, s.SetTTL(key, key, time.Hour))
	}
	for b.Loop() {
		s.DeleteExpired()
	}
}

func BenchmarkCacheIdleDeleteExpired(b *testing.B) {
	c, _ := millions(b, time.Hour)
	for b.Loop() {
		c.DeleteExpired()
	}
}
