//go:build go1.25 && !sched

package cache_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/offheap/offheap/cache"
)

var ahead = config{refreshAhead: time.Minute}

// wantHit checks that a GetOrLoad of key 1 returns value at once. Its context ends
// as soon as it has.
func wantHit(t *testing.T, s store, load loadFunc, value uint64) {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	start := time.Now()
	if got, err := s.GetOrLoad(ctx, 1, load); got != value || err != nil || time.Since(start) != 0 {
		t.Errorf("got %d, %v after %v, want %d", got, err, time.Since(start), value)
	}
	cancel()
	pass(0)
}

func TestRefreshAheadReloadsOnce(t *testing.T) {
	inBubble(t, ahead, func(t *testing.T, s store) {
		load := loadAfter(time.Second, 2, time.Hour, nil)
		must(t, s.SetTTL(1, 1, time.Minute))
		wantHit(t, s, load, 1)
		wantLoads(t, s, 0, 0)
		for range 100 {
			pass(time.Millisecond)
			wantHit(t, s, load, 1)
		}
		pass(time.Second)
		wantHit(t, s, load, 2)
		wantLoads(t, s, 1, 0)
		if _, left, _ := s.GetTTL(1); left < 59*time.Minute {
			t.Errorf("%v is left", left)
		}
	})
}

func TestAMissJoinsAReloadUnlessItHasStalled(t *testing.T) {
	inBubble(t, ahead, func(t *testing.T, s store) {
		must(t, s.SetTTL(1, 1, time.Second))
		wantHit(t, s, loadAfter(3*time.Second, 2, time.Second, nil), 1)
		pass(2 * time.Second)
		wantLoaded(t, goLoad(t.Context(), s, 1, loadOf(9)), 2, nil)
		pass(time.Second - 1)
		wantHit(t, s, stall, 2)
		pass(time.Second)
		wantLoaded(t, goLoad(within(t, time.Second), s, 1, loadOf(9)), 0, context.DeadlineExceeded)
		wantLoaded(t, goLoad(within(t, time.Second), s, 1, loadOf(3)), 3, nil)
		pass(0)
		wantLoads(t, s, 3, 1)
	})
}

func TestAFailedReloadKeepsTheValueAndWaits(t *testing.T) {
	for _, load := range []loadFunc{
		loadAfter(0, 0, 0, errSource),
		func(context.Context) (uint64, time.Duration, error) { panic(errPanic) },
		stall,
	} {
		inBubble(t, config{refreshAhead: time.Minute, loadTimeout: time.Millisecond}, func(t *testing.T, s store) {
			must(t, s.SetTTL(1, 1, 10*time.Second))
			for range 100 {
				wantHit(t, s, load, 1)
				pass(100 * time.Millisecond)
			}
			wantStored(t, s, 1, 0)
			wantLoads(t, s, 10, 10)
		})
	}
}

func TestAShortTTLIsNotReloadedOnEveryRead(t *testing.T) {
	for _, collide := range []bool{false, true} {
		inBubble(t, config{refreshAhead: time.Minute, collide: collide}, func(t *testing.T, s store) {
			load := loadAfter(0, 1, 10*time.Second, nil)
			for range 200 {
				wantHit(t, s, load, 1)
				pass(100 * time.Millisecond)
			}
			wantLoads(t, s, 4, 0)
			must(t, s.SetTTL(2, 1, 30*time.Second))
			wantHit(t, s, load, 1)
			s.GetOrLoad(t.Context(), 2, loadOf(2)) // which key 1 must not hold up
			pass(0)
			wantStored(t, s, 2, 2)
			if misses := s.Stats().Misses; misses != 1 {
				t.Errorf("%d misses", misses)
			}
		})
	}
}

func TestAWriteWinsOverAReload(t *testing.T) {
	for name, w := range map[string]struct {
		write func(store)
		want  uint64
	}{
		"Set":     {func(s store) { s.Set(1, 9) }, 9},
		"Delete":  {func(s store) { s.Delete(1) }, 0},
		"Clear":   {func(s store) { s.Clear() }, 0},
		"refused": {func(s store) { s.SetTTL(1, 9, 0) }, 0},
	} {
		t.Run(name, func(t *testing.T) {
			inBubble(t, ahead, func(t *testing.T, s store) {
				for _, ttl := range []time.Duration{time.Hour, 0} {
					load := loadAfter(time.Second, 2, ttl, nil)
					must(t, s.SetTTL(1, 1, 30*time.Second))
					wantHit(t, s, load, 1)
					w.write(s)
					pass(time.Second)
					wantStored(t, s, 1, w.want)

					must(t, s.Set(1, 1))
					time.AfterFunc(1, func() { w.write(s) })
					must(t, s.refresh(t.Context(), 1, load))
					wantStored(t, s, 1, w.want)
				}
				wantLoads(t, s, 4, 0)
			})
		})
	}
}

func TestStalledReloadsDoNotPileUpAndCloseEndsThem(t *testing.T) {
	inBubble(t, ahead, func(t *testing.T, s store) {
		var last context.Context
		for range 10 {
			must(t, s.SetTTL(1, 1, time.Second))
			wantHit(t, s, func(ctx context.Context) (uint64, time.Duration, error) {
				last = ctx
				return stall(ctx)
			}, 1)
		}
		wantLoads(t, s, 10, 9)
		must(t, last.Err())
		must(t, s.Close())
		if err := s.refresh(t.Context(), 1, stall); last.Err() == nil || err != cache.ErrClosed {
			t.Errorf("after Close, the reload has %v and Refresh returns %v", last.Err(), err)
		}
	})
}

func TestMaxReloads(t *testing.T) {
	const keys = 1000
	for option, most := range map[int]int64{0: 256, 7: 7} {
		inBubble(t, config{entries: 2 * keys, refreshAhead: time.Hour, maxReloads: option}, func(t *testing.T, s store) {
			fill(t, s, 0, keys, time.Minute)
			for reloaded := int64(0); reloaded < keys; pass(350 * time.Millisecond) { // a store may back off a little
				for key := range uint64(keys) {
					if _, err := s.GetOrLoad(t.Context(), key, loadAfter(300*time.Millisecond, 9, 2*time.Hour, nil)); err != nil {
						t.Fatal(err)
					}
				}
				pass(0)
				if reloaded = min(keys, reloaded+most); s.Stats().Loads != reloaded || s.Stats().Misses != 0 {
					t.Fatalf("want %d loads, and got %+v", reloaded, s.Stats())
				}
			}
		})
	}
}

func TestAStalledReloadGivesUpItsPlaceOnceItsValueHasGone(t *testing.T) {
	inBubble(t, config{refreshAhead: time.Hour, maxReloads: 1}, func(t *testing.T, s store) {
		noError(t, s.SetTTL(1, 1, time.Minute), s.SetTTL(2, 1, 2*time.Minute))
		wantHit(t, s, stall, 1)
		pass(time.Minute)
		s.GetOrLoad(t.Context(), 2, loadOf(2))
		pass(0)
		wantStored(t, s, 2, 2)
	})
}

func TestAReloadThatIgnoresLoadTimeoutGivesUpItsPlace(t *testing.T) {
	inBubble(t, config{refreshAhead: time.Hour, maxReloads: 1, loadTimeout: time.Second}, func(t *testing.T, s store) {
		noError(t, s.SetTTL(1, 1, time.Minute), s.SetTTL(2, 1, time.Minute))
		wantHit(t, s, func(context.Context) (uint64, time.Duration, error) { return stall(t.Context()) }, 1)
		pass(time.Second)
		s.GetOrLoad(t.Context(), 2, loadOf(2))
		pass(0)
		wantStored(t, s, 2, 2)
	})
}

func TestRefresh(t *testing.T) {
	for _, singleOwner := range []bool{false, true} {
		inBubble(t, config{singleOwner: singleOwner}, func(t *testing.T, s store) {
			must(t, s.refresh(t.Context(), 1, loadOf(1)))
			must(t, s.refresh(t.Context(), 1, func(context.Context) (uint64, time.Duration, error) {
				wantHit(t, s, stall, 1)
				time.Sleep(2 * time.Hour) // so the old value expires
				return 2, cache.Forever, nil
			}))
			if err := s.refresh(t.Context(), 1, loadAfter(0, 3, time.Hour, errSource)); err != errSource {
				t.Errorf("got %v", err)
			}
			if err := s.refresh(within(t, 1), 1, stall); !errors.Is(err, context.DeadlineExceeded) {
				t.Errorf("got %v", err)
			}
			wantPanic(t, func() {
				s.refresh(t.Context(), 1, func(context.Context) (uint64, time.Duration, error) { panic(errPanic) })
			})
			wantStored(t, s, 1, 2)
			must(t, s.refresh(t.Context(), 1, loadAfter(0, 4, 0, nil)))
			wantStored(t, s, 1, 0)
		})
	}
}

// An engine fails this if it outdates loads where Precondition.Outdates says not to.
func TestRefreshBeatsAnEarlierLoadWhicheverEndsFirst(t *testing.T) {
	for _, takes := range []time.Duration{time.Second, 3 * time.Second} {
		inBubble(t, config{}, func(t *testing.T, s store) {
			earlier := loadAfter(takes, 1, time.Hour, nil)
			goLoad(t.Context(), s, 1, earlier)
			pass(1)
			go s.refresh(t.Context(), 1, earlier)
			pass(1)
			must(t, s.refresh(t.Context(), 1, loadAfter(2*time.Second, 2, time.Hour, nil)))
			wantStored(t, s, 1, 2)
			pass(time.Minute)
			wantStored(t, s, 1, 2)
			wantLoads(t, s, 3, 0)
		})
	}
}

func TestRefreshReportsAValueThatDoesNotFit(t *testing.T) {
	c := newCache(t, cache.Options{MaxBytes: 1 << 20})
	must(t, c.Set("k", nil))
	err := c.Refresh(t.Context(), "k", func(context.Context, string) ([]byte, time.Duration, error) {
		return make([]byte, 1<<20), time.Hour, nil
	})
	if !errors.Is(err, cache.ErrTooLarge) || c.Len() != 0 {
		t.Errorf("got %v, and Len is %d", err, c.Len())
	}
}
