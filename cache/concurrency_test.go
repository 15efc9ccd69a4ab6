package cache_test

import (
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/offheap/offheap/cache"
)

// anyCall makes a random call. The store checks whatever it reads.
func anyCall(ctx context.Context, s store, r *rand.Rand, keys uint64) (err error) {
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
				if err := anyCall(t.Context(), s, r, keys); err != nil && err != cache.ErrClosed && !errors.Is(err, cache.ErrFull) {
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
		if must(t, s.Audit()); b%2 == 0 && removed.Load() == 0 {
			t.Errorf("config %d removed nothing", b)
		}
		must(t, s.Close())
	}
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
