package cache_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/offheap/offheap/cache"
)

// anyCall makes a random call. The store checks whatever it reads.
func anyCall(ctx context.Context, s fullStore, r *rand.Rand, keys uint64) (err error) {
	key, value, ttl := r.Uint64N(keys), r.Uint64(), time.Duration(1+r.IntN(5e6))
	switch op := r.IntN(4000); {
	case op < 1200:
		s.Get(key)
	case op < 1250:
		s.has(key)
	case op < 1350:
		s.stream(key)
	case op < 1420:
		s.getAndTouch(key, ttl)
	case op < 1450:
		err = s.refresh(ctx, key, loadOf(value))
	case op < 1496:
		_, err = s.loadBatch(ctx, []uint64{key, key + 1, key / 2}, func(_ context.Context, missing []uint64, found foundFunc) error {
			found(missing[0], value, ttl)
			return nil
		})
	case op < 1498:
		err = s.resize(1 + r.IntN(int(keys)))
	case op < 1499:
		s.purge(key)
	case op < 1500:
		err = s.Reset()
	case op < 2500:
		err = s.Set(key, value)
	case op < 3000:
		err = s.SetTTL(key, value, ttl)
	case op < 3200:
		_, err = s.SetIfAbsent(key, value, ttl)
	case op < 3400:
		_, err = s.Update(key, ttl, func(old uint64, _ bool) (uint64, cache.Action) { return old + 1, cache.Action(op % 3) })
	case op < 3550:
		s.Touch(key, ttl)
	case op < 3750:
		s.Delete(key)
	case op < 3850:
		_, err = s.GetOrLoad(ctx, key, loadOf(value))
	case op < 3995:
		s.GetBatch([]uint64{key, key + 1, key / 2}, make([]uint64, 3), make([]bool, 3))
	case op < 3997:
		for range s.All() {
		}
	case op < 3998:
		s.DeleteExpired()
	case op < 3999:
		err = s.Save(io.Discard)
	default:
		s.Clear()
	}
	return err
}

// hammer makes random calls from several goroutines, and calls midway once they
// have made half of them.
func hammer(t *testing.T, s store, keys uint64, calls int, midway func()) {
	const workers = 6
	var wg sync.WaitGroup
	for w := range uint64(workers) {
		wg.Add(1)
		go func() {
			defer wg.Done()
			r := rand.New(rand.NewPCG(w, keys))
			for i := range calls / workers {
				if w == 0 && i == calls/workers/2 {
					midway()
				}
				if err := anyCall(t.Context(), s.(fullStore), r, keys); err != nil && err != cache.ErrClosed && !errors.Is(err, cache.ErrFull) {
					t.Error(err)
				}
			}
		}()
	}
	wg.Wait()
}

func TestConcurrentCallsReadOnlyWhatWasStored(t *testing.T) {
	calls, stride := 12_000, 3
	if testing.Short() {
		calls, stride = 3000, 11
	}
	for b := 0; b < 256; b += stride {
		open, c := configOf(uint8(b))
		c.singleOwner = false
		var removed atomic.Int64
		if b%2 == 0 {
			c.onRemove = func(uint64, uint64, cache.Cause) { removed.Add(1) }
		}
		s := open(t, c)
		hammer(t, s, uint64(2*c.entries+50), calls, func() {})
		if audit(t, s); b%2 == 0 && removed.Load() == 0 {
			t.Errorf("config %d removed nothing", b)
		}
		must(t, s.Close())
	}
}

func TestCallsDuringAndAfterClose(t *testing.T) {
	goroutines := runtime.NumGoroutine()
	for b := 0; b < 256; b += 5 {
		open, c := configOf(uint8(b))
		c.singleOwner = false
		s := open(t, c)
		hammer(t, s, 200, 1500, func() {
			if err := s.Close(); err != nil {
				t.Error(err)
			}
		})
		wantClosed(t, s)
	}
	for runtime.NumGoroutine() > goroutines { // a loader may still be on its way out
		time.Sleep(time.Millisecond)
	}
}

func TestZeroValuesAreClosed(t *testing.T) {
	wantClosed(t, tableStore{new(cache.Table[tableKey, tableValue])})
	wantClosed(t, &cacheStore{Cache: new(cache.Cache)})
	if _, ok := new(cache.Cache).Get(nil, strings.Repeat("a long key", 10)); ok {
		t.Error("a long key hit")
	}
}

func wantClosed(t *testing.T, s store) {
	t.Helper()
	if found, _ := readPaths(s, 1); found != 0 || s.Delete(1) || s.Touch(1, 1) || s.DeleteExpired() != 0 || s.Len() != 0 || s.Stats().BytesMapped != 0 {
		t.Errorf("%d reads hit, with %+v", found, s.Stats())
	}
	s.Clear()
	_, absent := s.SetIfAbsent(1, 1, 1)
	_, update := s.Update(1, 1, func(uint64, bool) (uint64, cache.Action) { return 1, cache.Store })
	_, load := s.GetOrLoad(t.Context(), 1, loadOf(1))
	full := s.(fullStore)
	_, slid := full.getAndTouch(1, 1)
	if _, opened := full.stream(1); slid || opened || full.has(1) || full.purge(1) != 0 || len(slices.Collect(full.keys())) != 0 {
		t.Error("a call found something")
	}
	for i, err := range []error{full.resize(1000), full.Reset(), s.Set(1, 1), s.SetTTL(1, 1, 1), s.SetTTL(1, 1, 0), absent, update, load, s.Save(io.Discard), s.Load(new(bytes.Buffer)), s.Close()} {
		if !errors.Is(err, cache.ErrClosed) {
			t.Errorf("call %d: got %v, want ErrClosed", i, err)
		}
	}
}

func TestUserCodeMayCallBackOrPanic(t *testing.T) {
	forBoth(t, func(t *testing.T, open opener) {
		for _, singleOwner := range []bool{false, true} {
			var s store
			var body func()
			run := func() {
				if f := body; f != nil {
					body = nil
					f()
				}
			}
			s = open(t, config{entries: 1, collide: true, singleOwner: singleOwner, onRemove: func(uint64, uint64, cache.Cause) { run() }})
			for name, call := range map[string]func(){
				"OnRemove, replaced": func() { s.Set(1, 2) },
				"OnRemove, evicted":  func() { fill(t, s, 10, 3000, cache.Forever) },
				"OnRemove, cleared":  s.Clear,
				"OnRemove, purged":   func() { s.(fullStore).purge(1) },
				"Update": func() {
					s.Update(1, 1, func(uint64, bool) (uint64, cache.Action) { run(); return 3, cache.Store })
				},
				"GetOrLoad": func() {
					s.GetOrLoad(t.Context(), 2, func(context.Context) (uint64, time.Duration, error) { run(); return 0, 0, nil })
				},
				"All": func() {
					for range s.All() {
						run()
					}
				},
			} {
				must(t, s.Set(1, 1))
				body = func() { s.Set(1, 4); s.Delete(1); s.Clear(); s.(fullStore).resize(1); s.(fullStore).Reset() }
				if call(); body != nil {
					t.Errorf("%s ran no user code", name)
				}
				must(t, s.Set(1, 1))
				body = func() { panic(errPanic) }
				wantPanic(t, call)
				audit(t, s)
			}
			must(t, s.Set(1, 1))
			body = func() { must(t, s.Close()) }
			s.Delete(1)
			wantClosed(t, s)
		}
	})
}

func TestAllYieldsEachSteadyKeyOnceUnderWrites(t *testing.T) {
	forBoth(t, func(t *testing.T, open opener) {
		for _, collide := range []bool{false, true} {
			const steady = 500
			s := open(t, config{entries: 4 * steady, collide: collide})
			fill(t, s, 0, steady, cache.Forever)
			r, seen := rand.New(rand.NewPCG(1, 2)), make([]int, 2*steady)
			for key := range s.All() {
				seen[key]++
				for range 10 {
					must(t, s.Set(r.Uint64N(2*steady), 0))
					s.Delete(steady + r.Uint64N(steady))
				}
			}
			for key, n := range seen[:steady] {
				if n != 1 {
					t.Fatalf("key %d was yielded %d times", key, n)
				}
			}
		}
	})
}

// Under -race, this fails unless the cache tells the detector of its ordering.
func TestHandingOverHeapDataIsNoRace(t *testing.T) {
	forBoth(t, func(t *testing.T, open opener) {
		s, shared := open(t, config{entries: 10}), new(int)
		go func() {
			*shared = 7
			s.Set(1, 1)
		}()
		for present(s, 1, 2) == 0 {
			runtime.Gosched()
		}
		if *shared != 7 {
			t.Error("the write was not seen")
		}
	})
}
