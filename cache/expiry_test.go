package cache_test

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/offheap/offheap/cache"
)

// readPaths returns how many ways of reading find the key.
func readPaths(s store, key uint64) (found, of int) {
	count := func(ok bool) {
		if of++; ok {
			found++
		}
	}
	_, ok := s.Get(key)
	count(ok)
	_, ok = s.Peek(key)
	count(ok)
	_, _, ok = s.GetTTL(key)
	count(ok)
	batch := []bool{true}
	s.GetBatch([]uint64{key}, []uint64{0}, batch)
	count(batch[0])
	ok = false
	for k := range s.All() {
		ok = ok || k == key
	}
	count(ok)
	_, err := s.GetOrLoad(context.Background(), key, func(context.Context) (uint64, time.Duration, error) { return 0, 0, errPanic })
	count(err == nil)
	ok = false
	s.Update(key, time.Hour, func(_ uint64, found bool) (uint64, cache.Action) {
		ok = found
		return 0, cache.Keep
	})
	count(ok)
	if c, isCache := s.(*cacheStore); isCache {
		_, _, ok = c.GetRange(nil, c.key(key), 0, 1)
		count(ok)
	}
	return found, of
}

func TestEntriesExpireAtTheirDeadline(t *testing.T) {
	forBoth(t, func(t *testing.T, open opener) {
		clock := new(fakeClock)
		clock.advance(-time.Hour) // a clock may count from any instant
		s := open(t, config{entries: 10, clock: clock})
		must(t, s.SetTTL(2, 2, cache.Forever))
		clock.advance(time.Minute)
		must(t, s.SetTTL(3, 3, cache.Forever-1))
		for _, ttl := range []time.Duration{1, 250 * time.Millisecond, 100 * 365 * 24 * time.Hour} {
			must(t, s.SetTTL(1, 1, ttl))
			clock.advance(ttl - 1)
			_, left, _ := s.GetTTL(1)
			if found, of := readPaths(s, 1); found != of || left != 1 {
				t.Errorf("%v: %d of %d reads hit just before the deadline, with %v left", ttl, found, of, left)
			}
			clock.advance(1)
			if found, _ := readPaths(s, 1); found != 0 || s.Touch(1, time.Hour) || s.Len() != 3 {
				t.Errorf("%v: %d reads hit at the deadline, and Len is %d", ttl, found, s.Len())
			}
		}
		if present(s, 2, 4) != 2 {
			t.Error("the longest TTLs overflowed")
		}
	})
}

func TestTTLOfZeroOrLessRemovesTheOldValue(t *testing.T) {
	forBoth(t, func(t *testing.T, open opener) {
		s := open(t, config{entries: 10})
		for _, ttl := range []time.Duration{0, -1, -cache.Forever - 1} {
			must(t, s.Set(1, 1))
			if wantIs(t, s.SetTTL(1, 2, ttl), cache.ErrExpired); s.Len() != 0 {
				t.Errorf("%v left the old value", ttl)
			}
		}
	})
}

// Package expiry tests that a step of the wall clock changes nothing.
func TestTheDefaultClockKeepsPaceWithTheMonotonicOne(t *testing.T) {
	forBoth(t, func(t *testing.T, open opener) {
		s := open(t, config{entries: 10})
		beforeSet := time.Now()
		must(t, s.SetTTL(1, 1, time.Hour))
		must(t, s.SetTTL(2, 2, time.Millisecond))
		afterSet := time.Now()
		for time.Since(afterSet) < time.Millisecond {
			time.Sleep(time.Millisecond)
		}
		least := time.Since(afterSet)
		_, left, _ := s.GetTTL(1)
		if passed, most := time.Hour-left, time.Since(beforeSet); passed < least || passed > most {
			t.Errorf("%v of a TTL has passed, not from %v to %v", passed, least, most)
		}
		if present(s, 2, 3) != 0 {
			t.Errorf("a TTL of 1 ms has not ended after %v", least)
		}
	})
}

func TestOverwritingAnExpiredEntryReportsItOnce(t *testing.T) {
	forBoth(t, func(t *testing.T, open opener) {
		var causes []cache.Cause
		clock := new(fakeClock)
		s := open(t, config{entries: 10, clock: clock, onRemove: func(key, value uint64, cause cache.Cause) {
			if value == 7 {
				causes = append(causes, cause)
			}
		}})
		must(t, s.SetTTL(1, 7, 1))
		clock.advance(1)
		must(t, s.Set(1, 8))
		s.DeleteExpired()
		fill(t, s, 100, 2000, cache.Forever)
		if s.Clear(); !slices.Equal(causes, []cache.Cause{cache.Expired}) {
			t.Errorf("got %v", causes)
		}
	})
}
