package cache_test

import (
	"context"
	"errors"
	"sync"
	"testing"
	"time"

	"github.com/offheap/offheap/cache"
)

func TestUpdateRunsOnceIfOnlyItsNeighboursChange(t *testing.T) {
	forBoth(t, func(t *testing.T, open opener) {
		s, calls := open(t, config{entries: 10, collide: true}), 0
		fill(t, s, 0, 2, cache.Forever)
		s.Update(0, time.Hour, func(uint64, bool) (uint64, cache.Action) {
			if calls++; calls == 1 {
				must(t, s.Set(1, 9))
			}
			return 9, cache.Store
		})
		if calls != 1 {
			t.Errorf("the function ran %d times", calls)
		}
	})
}

func TestANewDeadlineIsNoConflictForUpdate(t *testing.T) {
	forBoth(t, func(t *testing.T, open opener) {
		for value := range uint64(64) { // of every size, in a Cache
			for action, want := range map[cache.Action]time.Duration{cache.Store: 2 * time.Minute, cache.Renew: time.Hour, cache.Remove: 0} {
				s, calls := open(t, config{entries: 1000, mixed: true, clock: new(fakeClock)}), 0
				must(t, s.Set(1, value))
				_, err := s.Update(1, time.Hour, func(n uint64, _ bool) (uint64, cache.Action) {
					if calls++; calls == 1 {
						s.Touch(1, time.Minute)
						s.getAndTouch(1, 2*time.Minute)
					}
					return n + 1, action
				})
				if _, left, _ := s.GetTTL(1); calls != 1 || left != want || err != nil {
					t.Fatalf("action %d: the function ran %d times, and left %v and %v", action, calls, left, err)
				}
				noError(t, s.Close())
			}
		}
	})
}

func TestARefusedUpdateAlwaysRemovesAndKeepsOutLoads(t *testing.T) {
	for name, meanwhile := range map[string]func(*cache.Cache, *fakeClock){
		"nothing": func(*cache.Cache, *fakeClock) {},
		"expiry":  func(_ *cache.Cache, clock *fakeClock) { clock.advance(time.Minute) },
		"Touch":   func(c *cache.Cache, _ *fakeClock) { c.Touch("k", time.Hour) },
		"Set":     func(c *cache.Cache, _ *fakeClock) { c.Set("k", []byte("other")) },
	} {
		clock := new(fakeClock)
		c := newCache(t, cache.Options{MaxBytes: 64 << 10, Clock: clock.option()})
		must(t, c.SetTTL("k", []byte("old"), time.Minute))
		must(t, c.Refresh(t.Context(), "k", func(context.Context, string) ([]byte, time.Duration, error) {
			_, err := c.Update(nil, "k", time.Hour, func([]byte, bool) ([]byte, cache.Action) {
				meanwhile(c, clock)
				return make([]byte, 64<<10), cache.Store
			})
			if !errors.Is(err, cache.ErrTooLarge) {
				t.Errorf("%s: Update returned %v", name, err)
			}
			return []byte("loaded earlier"), time.Hour, nil
		}))
		if value, ok := c.Get(nil, "k"); ok {
			t.Errorf("%s: the key has %q", name, value)
		}
	}
}

func TestUpdateLosesNoIncrement(t *testing.T) {
	forBoth(t, func(t *testing.T, open opener) {
		const workers, each = 8, 2000
		s := open(t, config{entries: 10_000})
		var wg sync.WaitGroup
		for range workers {
			wg.Add(1)
			go func() {
				defer wg.Done()
				for range each {
					s.Update(1, time.Hour, func(n uint64, _ bool) (uint64, cache.Action) { return n + 1, cache.Store })
					s.Touch(1, time.Hour)
				}
			}()
		}
		wg.Wait()
		if n, _ := s.Get(1); n != workers*each {
			t.Errorf("counted %d of %d", n, workers*each)
		}
		_, err := s.Update(1, time.Hour, func(uint64, bool) (uint64, cache.Action) { return 0, 9 })
		wantError(t, err, "unknown action")
	})
}
