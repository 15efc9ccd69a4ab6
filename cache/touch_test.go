package cache_test

import (
	"context"
	"testing"
	"time"
)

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
		s := open(t, config{entries: 10})
		must(t, s.Set(1, 1))
		must(t, s.refresh(t.Context(), 1, func(context.Context) (uint64, time.Duration, error) {
			s.getAndTouch(1, time.Hour)
			s.Touch(1, 2*time.Hour)
			return 2, time.Hour, nil
		}))
		wantStored(t, s, 1, 2)
	})
}

func TestTableHasAndGetAndTouch(t *testing.T) {
	clock := new(fakeClock)
	s := openNumbers(t, config{entries: 1, noEvict: true, clock: clock})
	must(t, s.SetTTL(1, 7, 2))
	for range 5 {
		clock.advance(1)
		if value, ok := s.GetAndTouch(1, 2); value != 7 || !ok || !s.Has(1) || s.Has(2) {
			t.Fatalf("got %d, %v", value, ok)
		}
	}
	clock.advance(2)
	if value, ok := s.GetAndTouch(1, 2); value != 0 || ok || s.Has(1) {
		t.Errorf("after the deadline: %d, %v", value, ok)
	}
	must(t, s.Set(2, 8))
	if value, ok := s.GetAndTouch(2, 0); value != 8 || !ok || s.Has(2) {
		t.Errorf("with no time left: %d, %v", value, ok)
	}
	if stats := s.Stats(); stats.Hits != 6 || stats.Misses != 1 || stats.Sets != 2 {
		t.Errorf("%+v", stats)
	}
}

func TestTouchingAFullCacheEvictsNothing(t *testing.T) {
	for _, size := range []int{100, 3000, 100_000} {
		c, divisor := scaled(t, nil)
		keys := fillUp(t, c, make([]byte, size), time.Hour)
		before := c.Len()
		for i := range uint64(500_000 / divisor) {
			c.Touch(numbered(scramble(i)%keys), time.Duration(1+i%3)*time.Hour)
		}
		if c.Len() != before {
			t.Errorf("%d entries of %d bytes became %d", before, size, c.Len())
		}
	}
}
