//go:build go1.25 && !sched

package cache_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/offheap/offheap/cache"
)

// reporting returns a loader that expects to be asked for missing. It waits a
// second, reports ten times each of the given keys as its value, and returns err.
func reporting(t *testing.T, missing []uint64, err error, keys ...uint64) batchFunc {
	return func(_ context.Context, got []uint64, found foundFunc) error {
		if !slices.Equal(got, missing) {
			t.Errorf("asked for %v, want %v", got, missing)
		}
		time.Sleep(time.Second)
		for _, key := range keys {
			found(key, 10*key, time.Hour)
		}
		return err
	}
}

func wantBatch(t *testing.T, ctx context.Context, s store, keys []uint64, load batchFunc, want []uint64, wantErr error) {
	t.Helper()
	if got, err := s.loadBatch(ctx, keys, load); !slices.Equal(got, want) || !errors.Is(err, wantErr) {
		t.Errorf("keys %v: got %v, %v, want %v, %v", keys, got, err, want, wantErr)
	}
}

type nums = []uint64

func TestABatchLoadsWhatIsMissingOnce(t *testing.T) {
	for _, singleOwner := range []bool{false, true} {
		inBubble(t, config{singleOwner: singleOwner}, func(t *testing.T, s store) {
			must(t, s.Set(1, 1))
			var late foundFunc
			wantBatch(t, t.Context(), s, nums{2, 1, 3, 2, 4, 5}, func(_ context.Context, missing nums, found foundFunc) error {
				if !slices.Equal(missing, nums{2, 3, 4, 5}) {
					t.Errorf("asked for %v", missing)
				}
				var wg sync.WaitGroup
				for _, key := range (nums{1, 2, 3, 6}) {
					wg.Go(func() { found(key, 10*key, time.Hour) })
				}
				wg.Wait()
				found(2, 99, time.Hour)
				found(5, 50, 0)
				late = found
				return nil
			}, nums{20, 1, 30, 20, 0, 50}, nil)
			late(4, 40, time.Hour)
			for key, value := range (nums{0, 1, 20, 30, 0, 0, 0}) {
				wantStored(t, s, uint64(key), value)
			}
			wantBatch(t, t.Context(), s, nums{3, 2}, nil, nums{30, 20}, nil)
			wantLoads(t, s, 1, 0)
			if got := s.Stats(); got.Hits != 3 || got.Misses != 5 {
				t.Errorf("%+v", got)
			}
		})
	}
}

func TestWhatABatchReportedSurvives(t *testing.T) {
	inBubble(t, config{}, func(t *testing.T, s store) {
		wantBatch(t, t.Context(), s, nums{1, 2}, reporting(t, nums{1, 2}, errSource, 1), nums{10, 0}, errSource)
		wantBatch(t, within(t, time.Minute), s, nums{1, 2, 3}, func(ctx context.Context, _ nums, found foundFunc) error {
			found(2, 20, time.Hour)
			<-ctx.Done()
			return ctx.Err()
		}, nums{10, 20, 0}, context.DeadlineExceeded)
		for i, ctx := range []context.Context{t.Context(), context.Background()} {
			wantPanic(t, func() {
				s.loadBatch(ctx, nums{3 + uint64(i), 5}, func(_ context.Context, missing nums, found foundFunc) error {
					found(missing[0], 10*missing[0], time.Hour)
					panic(errPanic)
				})
			})
		}
		wantBatch(t, t.Context(), s, nums{1, 2, 3, 4, 5}, reporting(t, nums{5}, errSource, 5), nums{10, 20, 30, 40, 50}, errSource)
		wantLoads(t, s, 5, 5)
	})
}

func TestBatchesShareLoads(t *testing.T) {
	for _, err := range []error{nil, errSource} {
		inBubble(t, config{}, func(t *testing.T, s store) {
			single := goLoad(t.Context(), s, 1, loadAfter(5*time.Second, 1, time.Hour, nil))
			pass(0)
			go wantBatch(t, t.Context(), s, nums{1, 2, 3}, reporting(t, nums{2, 3}, err, 2), nums{1, 20, 0}, err)
			pass(0)
			go wantBatch(t, t.Context(), s, nums{4, 3, 2}, reporting(t, nums{4}, nil, 4), nums{40, 0, 20}, err)
			reported, left := goLoad(t.Context(), s, 2, stall), goLoad(t.Context(), s, 3, loadOf(3))
			// The batches have not waited for key 1. They end after a second, but one may sleep
			// a moment more while the other writes.
			pass(2 * time.Second)
			wantLoads(t, s, 4, s.Stats().LoadErrors)
			wantLoaded(t, reported, 20, nil)
			wantLoaded(t, left, 3, nil)
			wantLoaded(t, single, 1, nil)
			pass(0)
		})
	}
}

func TestABatchGoesOnForOthersUntilClose(t *testing.T) {
	inBubble(t, config{}, func(t *testing.T, s store) {
		go wantBatch(t, within(t, time.Second), s, nums{1, 2}, func(ctx context.Context, _ nums, found foundFunc) error {
			loadAfter(time.Minute, 0, 0, nil)(ctx)
			found(1, 10, time.Hour)
			<-ctx.Done()
			return nil
		}, nums{0, 0}, context.DeadlineExceeded)
		pass(0)
		first, second := goLoad(t.Context(), s, 1, stall), goLoad(t.Context(), s, 2, stall)
		start := time.Now()
		if wantLoaded(t, first, 10, nil); time.Since(start) != time.Minute {
			t.Errorf("served after %v", time.Since(start))
		}
		must(t, s.Close())
		wantLoaded(t, second, 0, cache.ErrClosed)
		wantBatch(t, t.Context(), s, nums{1}, nil, nums{0}, cache.ErrClosed)
	})
}

// Time is not asserted in tests, but a list that is copied for each key shows in the bytes.
func TestABatchTakesMemoryInProportionToItsKeys(t *testing.T) {
	forBoth(t, func(t *testing.T, open opener) {
		for collide, many := range map[bool]int{false: unlessShort(200_000, 2000), true: 5000} {
			perKey := func(n int) int64 {
				s, keys := open(t, config{entries: 1000, collide: collide}), make(nums, n)
				for i := range keys {
					keys[i] = uint64(i)
				}
				return allocated(func() {
					_, err := s.loadBatch(t.Context(), keys, func(_ context.Context, missing nums, found foundFunc) error {
						for _, key := range missing {
							found(key, 1, time.Hour)
						}
						return nil
					})
					must(t, err)
				}) / int64(n)
			}
			if few, many := perKey(500), perKey(many); many > few*3/2 {
				t.Errorf("collide %v: %d bytes a key in a small batch, and %d in a large one", collide, few, many)
			}
		}
	})
}

func TestAWriteWinsOverABatch(t *testing.T) {
	inBubble(t, config{}, func(t *testing.T, s store) {
		time.AfterFunc(1, func() { s.Set(1, 9); s.Delete(2) })
		wantBatch(t, t.Context(), s, nums{1, 2, 3}, reporting(t, nums{1, 2, 3}, nil, 1, 2, 3), nums{10, 20, 30}, nil)
		wantStored(t, s, 1, 9)
		wantStored(t, s, 2, 0)
		wantStored(t, s, 3, 30)
	})
}

func TestABatchTellsEmptyFromMissing(t *testing.T) {
	c, values := newCache(t, cache.Options{MaxBytes: 1 << 20}), make([][]byte, 2)
	_, err := c.GetOrLoadBatch(t.Context(), nil, []string{"", "missing"}, values, func(_ context.Context, _ []string, found func(string, []byte, time.Duration)) error {
		found("", nil, time.Hour)
		return nil
	})
	if err != nil || values[0] == nil || values[1] != nil {
		t.Errorf("got %#v, %v", values, err)
	}
}

// Sources count up, and each change is followed by a Delete or a Refresh. No call
// that starts after that may return an older number, and none may hang.
func TestLoadsOfEveryKindReturnNothingStale(t *testing.T) {
	const keys, workers, calls = 4, 8, 500
	inBubble(t, config{refreshAhead: 300 * time.Millisecond, loadTimeout: time.Second}, func(t *testing.T, s store) {
		var source, floor [keys]atomic.Uint64
		read := func(key uint64) loadFunc {
			return func(ctx context.Context) (uint64, time.Duration, error) {
				value := source[key].Load() + 1
				r := scramble(value<<8 ^ uint64(time.Now().UnixNano()))
				return loadAfter(time.Duration(r%4*(r>>8%4))*40*time.Millisecond, value, time.Duration(r>>16%8)*100*time.Millisecond, nil)(ctx)
			}
		}
		readAll := func(ctx context.Context, missing nums, found foundFunc) error {
			for _, key := range missing {
				if value, ttl, err := read(key)(ctx); err == nil && ttl != 100*time.Millisecond {
					found(key, value, ttl)
				}
			}
			return ctx.Err()
		}
		var wg sync.WaitGroup
		for worker := range uint64(workers) {
			wg.Go(func() {
				r := rand.New(rand.NewPCG(worker, 0))
				for range calls {
					time.Sleep(time.Duration(r.IntN(3)) * 20 * time.Millisecond)
					ctx := []context.Context{context.Background(), within(t, 80*time.Millisecond)}[r.IntN(2)]
					asked := nums{r.Uint64N(keys), r.Uint64N(keys), r.Uint64N(keys)}
					least, got := convert(asked, func(key uint64) uint64 { return floor[key].Load() }), nums{0}
					switch key := worker % keys; {
					case worker < keys && r.IntN(4) == 0:
						value := source[key].Add(1) + 1
						if r.IntN(2) == 0 || s.refresh(ctx, key, read(key)) != nil {
							s.Delete(key)
						}
						floor[key].Store(value)
					case r.IntN(2) == 0:
						got[0], _ = s.GetOrLoad(ctx, asked[0], read(asked[0]))
					default:
						got, _ = s.loadBatch(ctx, asked, readAll)
					}
					for i, value := range got {
						if value != 0 && value < least[i] {
							t.Errorf("key %d had %d after its source had %d", asked[i], value, least[i])
						}
					}
				}
			})
		}
		wg.Wait()
	})
}
