//go:build go1.25 && !sched

package cache_test

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// crowd sends a caller with a deadline of 100 ms every 10 ms for 3 s, and returns
// when the first was served. The nth load, from 0, is source(n).
func crowd(t *testing.T, s store, batches bool, source func(n int64) loadFunc) time.Duration {
	var loads, first atomic.Int64
	load := func(ctx context.Context) (uint64, time.Duration, error) { return source(loads.Add(1) - 1)(ctx) }
	start := time.Now()
	for range 300 {
		ctx := within(t, 100*time.Millisecond)
		go func() {
			var err error
			if batches {
				_, err = s.loadBatch(ctx, []uint64{1}, func(ctx context.Context, _ []uint64, found foundFunc) error {
					value, ttl, err := load(ctx)
					if err == nil {
						found(1, value, ttl)
					}
					return err
				})
			} else {
				_, err = s.GetOrLoad(ctx, 1, load)
			}
			if err == nil {
				first.CompareAndSwap(0, int64(time.Since(start)))
			}
		}()
		pass(10*time.Millisecond + 1)
	}
	return time.Duration(first.Load())
}

func TestAKeyRecoversFromStalledLoads(t *testing.T) {
	for _, batches := range []bool{false, true} {
		for stalls, by := range map[int64]time.Duration{1: 111 * time.Millisecond, 2: 311 * time.Millisecond, 3: 711 * time.Millisecond} {
			inBubble(t, config{}, func(t *testing.T, s store) {
				served := crowd(t, s, batches, func(n int64) loadFunc {
					if n < stalls {
						return stall
					}
					return loadOf(7)
				})
				if served == 0 || served > by {
					t.Errorf("after %d stalls, the first caller was served at %v", stalls, served)
				}
				wantStored(t, s, 1, 7)
				wantLoads(t, s, stalls+1, stalls) // so the stalled ones were cancelled
			})
		}
	}
}

func TestASlowLoadFinishesWithFewBesideIt(t *testing.T) {
	slow := loadAfter(2*time.Second, 7, time.Hour, nil)
	for _, others := range []loadFunc{slow, loadAfter(0, 0, 0, errSource)} {
		inBubble(t, config{}, func(t *testing.T, s store) {
			served := crowd(t, s, false, func(n int64) loadFunc {
				if n == 0 {
					return slow
				}
				return others
			})
			if served != 2*time.Second {
				t.Errorf("the first caller was served at %v", served)
			}
			wantStored(t, s, 1, 7)
			wantLoads(t, s, 5, 4)
		})
	}
}

func TestACallerThatGivesUpEarlyStartsNoSecondLoad(t *testing.T) {
	inBubble(t, config{}, func(t *testing.T, s store) {
		ctx, cancel := context.WithCancel(within(t, time.Minute))
		goLoad(ctx, s, 1, loadAfter(time.Second, 1, time.Hour, nil))
		pass(1)
		patient := goLoad(t.Context(), s, 1, loadOf(2))
		pass(1)
		cancel()
		pass(time.Second / 2)
		wantLoaded(t, goLoad(t.Context(), s, 1, loadOf(3)), 1, nil)
		wantLoaded(t, patient, 1, nil)
	})
}

func TestTheFirstLoadToSucceedServesEveryCaller(t *testing.T) {
	inBubble(t, config{}, func(t *testing.T, s store) {
		goLoad(within(t, time.Second), s, 1, loadAfter(3*time.Second, 1, time.Hour, nil))
		pass(1)
		patient := goLoad(context.Background(), s, 1, loadOf(2))
		pass(time.Second)
		deaf := holdLoad(context.Background(), s)
		wantLoaded(t, deaf.result, 1, nil)
		wantLoaded(t, patient, 1, nil)
		s.Delete(1)
		deaf.finish <- loadOf(3)
		pass(1)
		wantStored(t, s, 1, 0)
	})
}

func TestAnyWaitersDeadlineShowsAStall(t *testing.T) {
	for _, batches := range []bool{false, true} {
		for stalls, by := range map[int64]time.Duration{0: 111 * time.Millisecond, 1: 321 * time.Millisecond, 2: 721 * time.Millisecond} {
			inBubble(t, config{}, func(t *testing.T, s store) {
				starter := goLoad(context.Background(), s, 1, stall)
				pass(0)
				served := crowd(t, s, batches, func(n int64) loadFunc {
					if n < stalls {
						return stall
					}
					return loadOf(7)
				})
				if served == 0 || served > by {
					t.Fatalf("after %d more stalls, the first caller was served at %v", stalls, served)
				}
				wantLoaded(t, starter, 7, nil)
			})
		}
	}
}

func TestWaitersWithNoDeadlineLoadBesideAStall(t *testing.T) {
	for _, batches := range []bool{false, true} {
		inBubble(t, config{}, func(t *testing.T, s store) {
			start := time.Now()
			var mu sync.Mutex
			var began []time.Duration
			// Two batches that lose patience together may take a key each.
			load := func(ctx context.Context, first uint64) (uint64, time.Duration, error) {
				if mu.Lock(); first == 1 {
					began = append(began, time.Since(start))
				}
				mu.Unlock()
				if time.Since(start) < 90*time.Second {
					return stall(ctx)
				}
				return 7, time.Hour, nil
			}
			var served atomic.Int64
			for range 20 {
				go func() {
					got := nums{0}
					if batches {
						got, _ = s.loadBatch(context.Background(), nums{1, 2}, func(ctx context.Context, missing nums, found foundFunc) error {
							value, ttl, err := load(ctx, missing[0])
							for _, key := range missing {
								found(key, value, ttl)
							}
							return err
						})
					} else {
						got[0], _ = s.GetOrLoad(context.Background(), 1, func(ctx context.Context) (uint64, time.Duration, error) { return load(ctx, 1) })
					}
					if slices.Min(got) == 7 {
						served.Add(1)
					}
				}()
				pass(time.Millisecond)
			}
			pass(time.Hour)
			mu.Lock()
			defer mu.Unlock()
			want := []time.Duration{0, 10 * time.Second, 30 * time.Second, time.Minute, 90 * time.Second}
			if !slices.Equal(began, want) || served.Load() != 20 {
				t.Errorf("loads began at %v, and served %d callers", began, served.Load())
			}
		})
	}
}

func TestAHitReloadsBesideAStalledReload(t *testing.T) {
	inBubble(t, ahead, func(t *testing.T, s store) {
		must(t, s.SetTTL(1, 1, 50*time.Second))
		for range 300 {
			wantHit(t, s, stall, 1)
			pass(100 * time.Millisecond)
		}
		wantLoads(t, s, 2, 0)
		s.GetOrLoad(t.Context(), 1, loadOf(2))
		pass(0)
		wantStored(t, s, 1, 2)
		wantLoads(t, s, 3, 2)
	})
}

// Another caller's loader may read a replica, so it cannot stand in for a Refresh's.
func TestASlowRefreshHoldsUpNoMissAndStillWins(t *testing.T) {
	inBubble(t, config{}, func(t *testing.T, s store) {
		refreshed, start := make(chan error, 1), time.Now()
		go func() { refreshed <- s.refresh(t.Context(), 1, loadAfter(time.Minute, 1, time.Hour, nil)) }()
		pass(0)
		waiters := []chan loaded{goLoad(t.Context(), s, 1, loadOf(2)), goLoad(t.Context(), s, 1, loadOf(2))}
		for _, w := range waiters {
			if wantLoaded(t, w, 2, nil); time.Since(start) > 11*time.Second {
				t.Errorf("served after %v", time.Since(start))
			}
		}
		must(t, <-refreshed)
		wantStored(t, s, 1, 1)
	})
}

// It is cancelled then, which is no error of its caller's.
func TestAStarterIsServedByTheLoadBesideItsOwn(t *testing.T) {
	slow := loadAfter(time.Minute, 1, time.Hour, nil)
	inBubble(t, config{}, func(t *testing.T, s store) {
		go wantBatch(t, context.Background(), s, nums{1}, func(ctx context.Context, _ nums, _ foundFunc) error {
			_, _, err := slow(ctx)
			return err
		}, nums{2}, nil)
		pass(0)
		wantLoaded(t, goLoad(t.Context(), s, 1, loadOf(2)), 2, nil)

		starter := goLoad(context.Background(), s, 2, slow)
		pass(0)
		time.AfterFunc(time.Second, func() { s.Set(2, 9) })
		wantLoaded(t, goLoad(t.Context(), s, 2, slow), 9, nil)
		wantLoaded(t, starter, 9, nil)

		starter = goLoad(context.Background(), s, 3, slow)
		pass(0)
		wantBatch(t, t.Context(), s, nums{3}, reporting(t, nums{3}, nil), nums{0}, nil)
		wantLoaded(t, starter, 1, nil)
	})
}

func TestLoadTimeout(t *testing.T) {
	inBubble(t, config{loadTimeout: time.Second}, func(t *testing.T, s store) {
		start := time.Now()
		h := holdLoad(context.Background(), s)
		waiter := goLoad(context.Background(), s, 1, loadOf(2))
		wantLoaded(t, h.result, 0, context.DeadlineExceeded)
		wantLoaded(t, waiter, 0, context.DeadlineExceeded)
		if took := time.Since(start); took != time.Second || h.ctx.Err() != context.DeadlineExceeded {
			t.Errorf("after %v, the loader's context has %v", took, h.ctx.Err())
		}
		h.finish <- loadOf(1)
		pass(1)
		wantLoaded(t, goLoad(context.Background(), s, 1, loadAfter(time.Second-1, 3, time.Hour, nil)), 3, nil)
		wantLoads(t, s, 2, 1)
	})
	for _, singleOwner := range []bool{false, true} {
		inBubble(t, config{loadTimeout: time.Second, singleOwner: singleOwner}, func(t *testing.T, s store) {
			_, err := s.GetOrLoad(context.Background(), 1, stall)
			_, batchErr := s.loadBatch(context.Background(), []uint64{1}, func(ctx context.Context, _ []uint64, _ foundFunc) error {
				_, _, err := stall(ctx)
				return err
			})
			for _, err := range []error{err, batchErr, s.refresh(context.Background(), 1, stall)} {
				if !errors.Is(err, context.DeadlineExceeded) {
					t.Errorf("got %v", err)
				}
			}
			wantLoads(t, s, 3, 3)
		})
	}
}
