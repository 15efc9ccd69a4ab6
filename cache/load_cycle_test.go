//go:build go1.25 && !sched

package cache_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/offheap/offheap/cache"
)

// needing returns the loader of a key in a graph: it takes a moment, and then loads the next.
func needing(next map[uint64]uint64, key uint64, how func(context.Context, uint64, loadFunc) error) loadFunc {
	depth := 0
	var loader func(uint64) loadFunc
	loader = func(key uint64) loadFunc {
		return func(ctx context.Context) (uint64, time.Duration, error) {
			time.Sleep(time.Millisecond)
			other, needed := next[key]
			if depth++; !needed || depth > 100 {
				return 1, time.Hour, nil
			}
			return 1, time.Hour, how(ctx, other, loader(other))
		}
	}
	return loader(key)
}

func waysToLoad(s store) map[string]func(context.Context, uint64, loadFunc) error {
	return map[string]func(context.Context, uint64, loadFunc) error{
		"GetOrLoad": func(ctx context.Context, key uint64, load loadFunc) error {
			_, err := s.GetOrLoad(ctx, key, load)
			return err
		},
		"Refresh": s.refresh,
		"batch": func(ctx context.Context, key uint64, load loadFunc) error {
			_, err := s.loadBatch(ctx, nums{key}, func(ctx context.Context, _ nums, found foundFunc) error {
				value, ttl, err := load(ctx)
				if err == nil {
					found(key, value, ttl)
				}
				return err
			})
			return err
		},
	}
}

func TestALoaderThatNeedsItselfGetsAnError(t *testing.T) {
	for _, c := range []config{{}, {singleOwner: true}} {
		inBubble(t, c, func(t *testing.T, s store) {
			for way, how := range waysToLoad(s) {
				for _, next := range []map[uint64]uint64{{1: 1}, {1: 2, 2: 1}, {1: 2, 2: 3, 3: 4, 4: 2}} {
					s.Clear()
					err := how(within(t, time.Second), 1, needing(next, 1, how))
					if steps := min(3, len(next)); err == nil || !strings.Contains(err.Error(), "cycle") || strings.Count(err.Error(), " -> ") != steps {
						t.Errorf("%s of %v: got %v", way, next, err)
					}
				}
				s.Clear()
				must(t, how(within(t, time.Second), 1, needing(map[uint64]uint64{1: 2, 2: 3}, 1, how)))
			}
		})
	}
}

func TestCallersThatEnterACycleApartGetAnError(t *testing.T) {
	inBubble(t, config{}, func(t *testing.T, s store) {
		for _, way := range []string{"GetOrLoad", "batch"} {
			how, errs := waysToLoad(s)[way], make(chan error)
			next := map[uint64]uint64{1: 2, 2: 3, 3: 1}
			for key := range next {
				go func() { errs <- how(within(t, time.Second), key, needing(next, key, how)) }()
			}
			for range next {
				wantError(t, <-errs, "cycle")
			}
			pass(time.Minute)
		}
	})
}

func TestLoadersThatNeedOneKeyAreNoCycle(t *testing.T) {
	inBubble(t, config{}, func(t *testing.T, s store) {
		next := map[uint64]uint64{1: 3, 2: 3, 3: 4, 5: 1}
		var results []chan loaded
		for key := range next {
			results = append(results, goLoad(t.Context(), s, key, needing(next, key, waysToLoad(s)["GetOrLoad"])))
		}
		for _, r := range results {
			wantLoaded(t, r, 1, nil)
		}
		wantLoads(t, s, 5, 0)
	})
}

func TestAPrefetchThatALoaderDoesNotWaitForIsNoCycle(t *testing.T) {
	inBubble(t, config{}, func(t *testing.T, s store) {
		var prefetch chan loaded
		wantLoaded(t, goLoad(t.Context(), s, 1, func(ctx context.Context) (uint64, time.Duration, error) {
			prefetch = goLoad(context.WithoutCancel(ctx), s, 2, needing(map[uint64]uint64{2: 1}, 2, waysToLoad(s)["GetOrLoad"]))
			return loadAfter(time.Second, 1, time.Hour, nil)(ctx)
		}), 1, nil)
		wantLoaded(t, prefetch, 1, nil)
	})
}

func TestACycleIsNamedAcrossCaches(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, other := newCache(t, cache.Options{MaxBytes: 1 << 20}), newCache(t, cache.Options{MaxBytes: 1 << 20})
		table := newTable(t, cache.TableOptions[int, int]{MaxEntries: 10})
		_, err := c.GetOrLoad(within(t, time.Second), nil, "user", func(ctx context.Context, key string) ([]byte, time.Duration, error) {
			// The same key of another cache is another load.
			_, err := other.GetOrLoad(ctx, nil, key, func(context.Context, string) ([]byte, time.Duration, error) { return nil, time.Hour, nil })
			_, cycle := table.GetOrLoad(ctx, 7, func(ctx context.Context, _ int) (int, time.Duration, error) {
				_, err := c.GetOrLoad(ctx, nil, key, nil)
				return 0, time.Hour, err
			})
			return nil, time.Hour, errors.Join(err, cycle)
		})
		if wantError(t, err, `"user" -> 7 -> "user"`); !other.Has("user") {
			t.Error("the other cache's load failed")
		}
	})
}

func TestOnRemoveMayLoadTheKeyWhoseRefreshCalledIt(t *testing.T) {
	var s store
	var got loaded
	inBubble(t, config{onRemove: func(key, _ uint64, _ cache.Cause) {
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		got.value, got.err = s.GetOrLoad(ctx, key, stall)
	}}, func(t *testing.T, opened store) {
		s, got = opened, loaded{}
		noError(t, s.Set(1, 1), s.refresh(t.Context(), 1, loadAfter(0, 2, 0, nil)))
		if got != (loaded{2, nil}) {
			t.Errorf("OnRemove got %v", got)
		}
	})
}
