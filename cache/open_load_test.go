//go:build go1.25 && !sched

package cache_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/offheap/offheap/cache"
)

// A fleet is handles on one file, each as if in a process of its own, and their source.
type fleet struct {
	handles []*cache.Cache
	hosts   []*mockHost
	start   time.Time
	keys    atomic.Int64 // that the source has been asked for

	mu    sync.Mutex
	began []time.Duration // each load
}

func withFleet(t *testing.T, n int, o cache.Options, test func(*testing.T, *fleet)) {
	synctest.Test(t, func(t *testing.T) {
		f, path, boot := new(fleet), cachePath(t), time.Now()
		for i := range n {
			f.hosts = append(f.hosts, newHost(1))
			f.hosts[i].uptime = func() time.Duration { return time.Since(boot) }
			f.handles = append(f.handles, openFile(t, path, f.hosts[i].on(o)))
		}
		f.start = time.Now() // Open may have slept for the collector
		test(t, f)
	})
}

// source returns a loader that takes so long, and then gives the key itself or fails.
func (f *fleet) source(takes time.Duration, err error) func(context.Context, string) ([]byte, time.Duration, error) {
	return func(ctx context.Context, key string) ([]byte, time.Duration, error) {
		f.keys.Add(1)
		f.mu.Lock()
		f.began = append(f.began, time.Since(f.start))
		f.mu.Unlock()
		_, _, err := loadAfter(takes, 0, 0, err)(ctx)
		return []byte(key), time.Hour, err
	}
}

// batchSource has no value for keys that begin with "none".
func (f *fleet) batchSource(ctx context.Context, keys []string, found func(string, []byte, time.Duration)) error {
	f.keys.Add(int64(len(keys)))
	time.Sleep(20 * time.Millisecond)
	for _, key := range keys {
		if !strings.HasPrefix(key, "none") {
			found(key, []byte(key), time.Hour)
		}
	}
	return nil
}

// each calls f for so many callers of each handle at once, and returns how long they took.
func each(handles []*cache.Cache, callers int, f func(c *cache.Cache, n int)) time.Duration {
	var group sync.WaitGroup
	start := time.Now()
	for n := range callers * len(handles) {
		group.Go(func() { f(handles[n%len(handles)], n) })
	}
	group.Wait()
	return time.Since(start)
}

func (f *fleet) wantLoaded(t *testing.T, c *cache.Cache, key string, takes time.Duration) {
	if got, err := c.GetOrLoad(t.Context(), nil, key, f.source(takes, nil)); err != nil || string(got) != key {
		t.Errorf("got %.20q, %v", got, err)
	}
}

func (f *fleet) wantKeys(t *testing.T, n int64) {
	t.Helper()
	if got := f.keys.Swap(0); got != n {
		t.Errorf("the source was asked for %d keys, want %d", got, n)
	}
}

func decimals(prefix string, n int) (keys []string) {
	for i := range n {
		keys = append(keys, fmt.Sprint(prefix, i))
	}
	return keys
}

var eightMiB = cache.Options{MaxBytes: 8 << 20}

func TestOneLoadForTheWholeHost(t *testing.T) {
	for _, n := range []int{2, 16, 128} {
		for _, key := range []string{"key", strings.Repeat("long ", 2000)} {
			withFleet(t, n, eightMiB, func(t *testing.T, f *fleet) {
				took := each(f.handles, 800/n, func(c *cache.Cache, _ int) { f.wantLoaded(t, c, key, 100*time.Millisecond) })
				if f.wantKeys(t, 1); took > 102*time.Millisecond {
					t.Errorf("the waiters took %v", took)
				}
				noError(t, f.handles[0].Audit())
			})
		}
	}
}

func TestAColdStartLoadsEachKeyOnce(t *testing.T) {
	for _, hash := range []cache.Hash{cache.FullHash, cache.PrefixHash} {
		withFleet(t, 8, cache.Options{MaxBytes: 8 << 20, Hash: hash}, func(t *testing.T, f *fleet) {
			each(f.handles, 2, func(c *cache.Cache, n int) {
				keys := decimals(keyPrefix, 200)
				keys = slices.Concat(keys[n*7:], keys[:n*7])
				if n%3 == 0 {
					for _, key := range keys {
						f.wantLoaded(t, c, key, time.Millisecond)
					}
					return
				}
				for batch := range slices.Chunk(keys, 10*n) {
					values := make([][]byte, len(batch))
					_, err := c.GetOrLoadBatch(t.Context(), nil, batch, values, f.batchSource)
					if err != nil || !slices.EqualFunc(batch, values, func(k string, v []byte) bool { return k == string(v) }) {
						t.Errorf("got %q, %v", values, err)
					}
				}
			})
			f.wantKeys(t, 200)
			noError(t, f.handles[0].Audit())
		})
	}
}

func TestOneReloadForTheWholeHost(t *testing.T) {
	withFleet(t, 16, cache.Options{MaxBytes: 8 << 20, RefreshAhead: time.Minute}, func(t *testing.T, f *fleet) {
		noError(t, f.handles[0].SetTTL("key", []byte("key"), 30*time.Second))
		each(f.handles, 2, func(c *cache.Cache, _ int) {
			for range 100 {
				f.wantLoaded(t, c, "key", 200*time.Millisecond)
				time.Sleep(5 * time.Millisecond)
			}
		})
		f.wantKeys(t, 1)
	})
}

func TestWaitersDoNotLoadOneAfterAnother(t *testing.T) {
	withFleet(t, 16, eightMiB, func(t *testing.T, f *fleet) {
		took := each(f.handles, 3, func(c *cache.Cache, n int) {
			own := fmt.Errorf("handle %d", n%16)
			if _, err := c.GetOrLoad(t.Context(), nil, "key", f.source(time.Second, own)); err == nil || err.Error() != own.Error() {
				t.Errorf("%v got %v", own, err)
			}
		})
		if f.wantKeys(t, 16); took > 2010*time.Millisecond {
			t.Errorf("failing took %v", took)
		}
		took = each(f.handles, 1, func(c *cache.Cache, _ int) {
			_, err := c.GetOrLoadBatch(t.Context(), nil, decimals("none", 5), make([][]byte, 5), f.batchSource)
			noError(t, err)
		})
		if took > 70*time.Millisecond {
			t.Errorf("finding nothing took %v", took)
		}
	})
}

func TestOneWaiterTakesOverFromALoaderThatHasGone(t *testing.T) {
	for name, end := range map[string]func(*fleet){
		"killed": func(f *fleet) { f.hosts[0].kill() },
		"closed with a Reader open": func(f *fleet) {
			noError(t, f.handles[0].Set("large", make([]byte, 500_000)))
			r, _ := f.handles[0].NewReader("large")
			time.AfterFunc(time.Minute, func() { r.Close() })
			f.handles[0].Close()
		},
	} {
		withFleet(t, 8, eightMiB, func(t *testing.T, f *fleet) {
			go f.handles[0].GetOrLoad(context.Background(), nil, "key", func(context.Context, string) ([]byte, time.Duration, error) {
				time.Sleep(time.Hour)
				return nil, 0, errors.New("late")
			})
			synctest.Wait()
			time.AfterFunc(time.Second, func() { end(f) })
			each(f.handles[1:], 2, func(c *cache.Cache, _ int) { f.wantLoaded(t, c, "key", 100*time.Millisecond) })
			if len(f.began) != 1 || f.began[0] < time.Second || f.began[0] > 1050*time.Millisecond {
				t.Errorf("%s after a second: loads began at %v", name, f.began)
			}
			pass(time.Hour)
		})
	}
}

func TestAStalledLoadInAnotherProcess(t *testing.T) {
	wantBegan := func(t *testing.T, f *fleet, slack time.Duration, want ...time.Duration) {
		t.Helper()
		if !slices.EqualFunc(f.began, want, func(got, want time.Duration) bool { return got >= want && got <= want+slack }) {
			t.Errorf("loads began at %v, want %v", f.began, want)
		}
	}
	stalled := func(t *testing.T, f *fleet) {
		go f.handles[0].GetOrLoad(t.Context(), nil, "key", f.source(1000*time.Hour, nil))
		synctest.Wait()
	}
	t.Run("no deadline", func(t *testing.T) {
		withFleet(t, 4, eightMiB, func(t *testing.T, f *fleet) {
			stalled(t, f)
			each(f.handles[1:], 2, func(c *cache.Cache, _ int) { f.wantLoaded(t, c, "key", time.Second) })
			wantBegan(t, f, 5*time.Millisecond, 0, 10*time.Second)
		})
	})
	const ms = time.Millisecond
	for name, o := range map[string]cache.Options{"deadlines": eightMiB, "LoadTimeout": {MaxBytes: 8 << 20, LoadTimeout: 100 * ms}} {
		t.Run(name, func(t *testing.T) {
			withFleet(t, 4, eightMiB, func(t *testing.T, f *fleet) {
				stalled(t, f)
				c := openFile(t, f.hosts[1].opened, f.hosts[1].on(o))
				for i := range 9 {
					ctx := t.Context()
					if o.LoadTimeout == 0 {
						ctx, c = within(t, 100*ms), f.handles[1+i%3]
					}
					_, err := c.GetOrLoad(ctx, nil, "key", f.source(1000*time.Hour, nil))
					wantIs(t, err, context.DeadlineExceeded)
					pass(3 * ms)
				}
				wantBegan(t, f, 150*ms, 0, 100*ms, 300*ms, 700*ms)
			})
		})
	}
}

func TestACycleBetweenProcessesEnds(t *testing.T) {
	withFleet(t, 2, eightMiB, func(t *testing.T, f *fleet) {
		took := each(f.handles, 1, func(c *cache.Cache, n int) {
			_, err := c.GetOrLoad(t.Context(), nil, fmt.Sprint(n), func(ctx context.Context, key string) ([]byte, time.Duration, error) {
				time.Sleep(time.Millisecond)
				value, err := c.GetOrLoad(ctx, nil, fmt.Sprint(1-n), f.source(0, nil))
				return value, time.Hour, err
			})
			noError(t, err)
		})
		if took > 11*time.Second {
			t.Error(took)
		}
	})
}

func TestALargeBatchIsStoredAndHindersNobody(t *testing.T) {
	for budget, n := range map[int64]int{8 << 20: 1000, int64(unlessShort(256, 32)) << 20: 20_000} {
		withFleet(t, 2, cache.Options{MaxBytes: budget}, func(t *testing.T, f *fleet) {
			c, other := f.handles[0], f.handles[1]
			_, err := c.GetOrLoadBatch(t.Context(), nil, decimals("batch", n), make([][]byte, n), func(ctx context.Context, keys []string, found func(string, []byte, time.Duration)) error {
				if c.Len() != 0 || len(slices.Collect(c.Keys())) != 0 {
					t.Error("loads count as entries")
				}
				for i := range 1000 {
					f.wantLoaded(t, other, fmt.Sprint(i%10), 0)
				}
				f.wantKeys(t, 10)
				noError(t, other.Refresh(t.Context(), "0", f.source(0, nil)))
				return f.batchSource(ctx, keys, found)
			})
			if noError(t, err, c.Audit()); c.Len() != n+10 || c.Stats().LoadsDropped != 0 {
				t.Errorf("%d keys: %+v", n, c.Stats())
			}
		})
	}
}

func TestLoadsOutlastTheHandWithinTheirShare(t *testing.T) {
	for _, policy := range policies {
		for _, n := range []int{1000, 5000} { // of 56 bytes, where the share is 64 KiB
			withFleet(t, 2, cache.Options{MaxBytes: 1 << 20, Policy: policy}, func(t *testing.T, f *fleet) {
				c, keys := f.handles[0], decimals("", n)
				_, err := c.GetOrLoadBatch(t.Context(), nil, keys, make([][]byte, n), func(ctx context.Context, keys []string, found func(string, []byte, time.Duration)) error {
					refill(t, f.handles[1], 3, 100)
					for key := range c.Keys() {
						c.Delete(key)
					}
					return f.batchSource(ctx, keys, found)
				})
				if s := c.Stats(); err != nil || s.Entries+s.LoadsDropped != int64(n) || s.Entries < 1000 {
					t.Errorf("%v, %d keys: %v, with %+v", policy, n, err, s)
				}
				noError(t, c.Audit())
			})
		}
	}
}

func TestARefreshThatLosesItsLeaseLeavesNoOldValue(t *testing.T) {
	withFleet(t, 2, cache.Options{MaxBytes: 1 << 20}, func(t *testing.T, f *fleet) {
		c, other := f.handles[0], f.handles[1]
		noError(t, c.Set("key", []byte("old")))
		noError(t, c.Refresh(t.Context(), "key", func(context.Context, string) ([]byte, time.Duration, error) {
			for round := range 8 {
				other.GetOrLoadBatch(t.Context(), nil, decimals(fmt.Sprint(round, " "), 30_000), make([][]byte, 30_000), f.batchSource)
				c.Get(nil, "key")
			}
			return []byte("new"), time.Hour, nil
		}))
		if got, _ := c.Get(nil, "key"); string(got) == "old" || c.Stats().LoadsDropped == 0 {
			t.Errorf("got %q, with %+v", got, c.Stats())
		}
	})
}

func TestAPurgeKeepsOutOnlyItsOwnKeys(t *testing.T) {
	long := strings.Repeat("x", 300)
	for _, c := range []struct {
		key, prefix string
		stored      bool
	}{
		{"report", "cart:7:", true}, {"cart:7", "cart:7:", true}, {"a" + long, "b" + long, true},
		{"cart:7:1", "cart:7:", false}, {"report", "", false}, {long + "1", long, false},
	} {
		withFleet(t, 2, eightMiB, func(t *testing.T, f *fleet) {
			go func() {
				for range 5 {
					time.Sleep(99 * time.Millisecond)
					f.handles[1].DeletePrefix(c.prefix)
				}
			}()
			f.wantLoaded(t, f.handles[0], c.key, 200*time.Millisecond)
			loaded := f.handles[0].Has(c.key)
			noError(t, f.handles[0].Refresh(t.Context(), c.key, f.source(200*time.Millisecond, nil)))
			if refreshed := f.handles[0].Has(c.key); loaded != c.stored || refreshed != c.stored || f.handles[0].Stats().LoadsDropped != 0 {
				t.Errorf("%.20q, beside a purge of %.20q: loaded %v, and refreshed %v", c.key, c.prefix, loaded, refreshed)
			}
			pass(time.Second)
		})
	}
}

func TestLoadsDroppedCountsWhatNoWriteKeptOut(t *testing.T) {
	inBubble(t, config{}, func(t *testing.T, s store) {
		s.GetOrLoad(t.Context(), 1, loadAfter(0, 1, time.Hour, nil))
		s.GetOrLoad(t.Context(), 2, loadAfter(0, 0, 0, errors.New("failed")))
		s.GetOrLoad(t.Context(), 3, func(context.Context) (uint64, time.Duration, error) { s.Delete(3); return 1, time.Hour, nil })
		before := s.Stats().LoadsDropped
		s.GetOrLoad(t.Context(), 4, loadAfter(0, 1, 0, nil))
		s.GetOrLoad(within(t, time.Second), 5, func(context.Context) (uint64, time.Duration, error) {
			time.Sleep(time.Minute)
			return 1, time.Hour, nil
		})
		if pass(time.Hour); before != 0 || s.Stats().LoadsDropped != 2 {
			t.Errorf("%d, and then %+v", before, s.Stats())
		}
	})
}

func TestHandleStatsAreOfOneHandle(t *testing.T) {
	withFleet(t, 2, cache.Options{MaxBytes: 1 << 20, Policy: cache.FIFO}, func(t *testing.T, f *fleet) {
		f.wantLoaded(t, f.handles[0], "key", 0)
		noError(t, f.handles[0].Close())
		canary, healthy := openFile(t, f.hosts[0].opened, f.hosts[0].on(cache.Options{})), f.handles[1]
		canary.Get(nil, "other")
		healthy.Get(nil, "key")
		_, left, _ := healthy.PeekTTL(nil, "key")
		a, b, all := canary.HandleStats(), healthy.HandleStats(), canary.Stats()
		if got := fmt.Sprint(a.Hits, a.Misses, a.Loads, a.Entries, b.Hits, b.Misses, all.Hits, all.Misses, all.Loads, left); got != "0 1 0 1 1 0 1 2 1 1h0m0s" {
			t.Error(got)
		}
		if o, handles := canary.File(); o.MaxBytes != 1<<20 || o.Policy != cache.FIFO || handles != 2 {
			t.Errorf("%d handles, with %+v", handles, o)
		}
	})
}

func TestNobodyWaitsForALoadWhoseCallersHaveLeft(t *testing.T) {
	withFleet(t, 2, eightMiB, func(t *testing.T, f *fleet) {
		_, err := f.handles[0].GetOrLoad(within(t, 100*time.Millisecond), nil, "key", func(context.Context, string) ([]byte, time.Duration, error) {
			time.Sleep(time.Hour)
			return nil, time.Hour, nil
		})
		wantIs(t, err, context.DeadlineExceeded)
		if f.wantLoaded(t, f.handles[1], "key", 0); f.began[0] > 105*time.Millisecond {
			t.Errorf("the next load began at %v", f.began[0])
		}
		pass(time.Hour)
	})
}

func TestAnOnRemoveThatPanicsLeavesNoLease(t *testing.T) {
	var armed bool
	o := cache.Options{MaxBytes: 1 << 20, OnRemove: func(string, []byte, cache.Cause) {
		if armed {
			panic(errPanic)
		}
	}}
	withFleet(t, 2, o, func(t *testing.T, f *fleet) {
		refill(t, f.handles[0], 3, 100)
		keys, panicked := decimals("key", 2000), 0
		armed = true
		for _, key := range keys {
			if panics(func() { f.handles[0].GetOrLoad(context.Background(), nil, key, f.source(0, nil)) }) {
				panicked++
			}
		}
		armed = false
		for _, key := range keys {
			f.wantLoaded(t, f.handles[1], key, 0)
		}
		if took := time.Since(f.start); panicked == 0 || took != 0 {
			t.Errorf("after %d panics, another handle waited %v", panicked, took)
		}
	})
}

func TestAPurgeRemovesNoValueOfALongKeyThatOnlyBeginsAlike(t *testing.T) {
	long := strings.Repeat("x", 300)
	withFleet(t, 2, eightMiB, func(t *testing.T, f *fleet) {
		c, key := f.handles[0], long+"a"
		noError(t, c.Set(key, []byte("old")))
		noError(t, c.Refresh(t.Context(), key, func(context.Context, string) ([]byte, time.Duration, error) {
			if n := f.handles[1].DeletePrefix(long + "b"); n != 0 {
				t.Errorf("%d were deleted", n)
			}
			return []byte("new"), time.Hour, nil
		}))
		wantValue(t, c, key, []byte("new"))
	})
}

func TestTheCallerJustAfterADeadlineLoadsBesideAnotherProcess(t *testing.T) {
	const limit = 100 * time.Millisecond
	for name, c := range map[string]struct {
		timeout    time.Duration
		late, next int // handles, of which the first is loading
	}{"its own": {0, 1, 1}, "another waiter's": {0, 1, 2}, "the loader's": {0, 0, 1}, "LoadTimeout": {limit, 1, 1}} {
		withFleet(t, 3, eightMiB, func(t *testing.T, f *fleet) {
			go f.handles[0].GetOrLoad(t.Context(), nil, "key", f.source(time.Hour, nil))
			synctest.Wait()
			ctx := within(t, limit)
			if c.timeout != 0 {
				ctx, f.handles[1] = t.Context(), openFile(t, f.hosts[1].opened, f.hosts[1].on(cache.Options{LoadTimeout: c.timeout}))
			}
			start := time.Now()
			_, err := f.handles[c.late].GetOrLoad(ctx, nil, "key", f.source(0, nil))
			wantIs(t, err, context.DeadlineExceeded)
			if f.wantLoaded(t, f.handles[c.next], "key", 0); time.Since(start) > limit+time.Millisecond {
				t.Errorf("after %s, loads began at %v", name, f.began)
			}
		})
	}
}
