package cache_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"sync/atomic"
	"testing"
	"time"

	"github.com/offheap/offheap/cache"
)

func loadOf(value uint64) loadFunc {
	return func(context.Context) (uint64, time.Duration, error) { return value, time.Hour, nil }
}

type loaded struct {
	value uint64
	err   error
}

func goLoad(ctx context.Context, s store, key uint64, load loadFunc) chan loaded {
	result := make(chan loaded, 1)
	go func() {
		value, err := s.GetOrLoad(ctx, key, load)
		result <- loaded{value, err}
	}()
	return result
}

// A heldLoad is a load of key 1 that ignores its context and ends when told to.
type heldLoad struct {
	result chan loaded
	ctx    context.Context // the loader's
	finish chan loadFunc
}

func holdLoad(ctx context.Context, s store) *heldLoad {
	h, started := &heldLoad{finish: make(chan loadFunc)}, make(chan context.Context)
	h.result = goLoad(ctx, s, 1, func(ctx context.Context) (uint64, time.Duration, error) {
		started <- ctx
		return (<-h.finish)(ctx)
	})
	h.ctx = <-started
	return h
}

func awaitWaiters(s store, n int64) {
	for spins := 0; s.Waiters() != n; spins++ { // a bubble's clock would stand still
		if spins == 200_000_000 {
			panic(fmt.Sprintf("%d callers wait, want %d", s.Waiters(), n))
		}
		runtime.Gosched()
	}
}

func wantLoaded(t *testing.T, result chan loaded, value uint64, err error) {
	t.Helper()
	if got := <-result; got.value != value || !errors.Is(got.err, err) {
		t.Errorf("got %v, want %d, %v", got, value, err)
	}
}

// wantStored checks a key's value, where 0 stands for none.
func wantStored(t *testing.T, s store, key, value uint64) {
	t.Helper()
	if got, _ := s.Peek(key); got != value {
		t.Errorf("key %d has %d, want %d", key, got, value)
	}
}

func wantLoads(t *testing.T, s store, loads, failures int64) {
	t.Helper()
	if got := s.Stats(); got.Loads != loads || got.LoadErrors != failures {
		t.Errorf("%d loads and %d errors, want %d and %d", got.Loads, got.LoadErrors, loads, failures)
	}
}

func TestOneLoadForManyCallers(t *testing.T) {
	forBoth(t, func(t *testing.T, open opener) {
		s := open(t, config{entries: 1000})
		for key := range uint64(10) {
			var results []chan loaded
			var loads atomic.Int64
			for range 1000 {
				results = append(results, goLoad(t.Context(), s, key, func(context.Context) (uint64, time.Duration, error) {
					if key == 0 {
						awaitWaiters(s, 1000)
					}
					return uint64(loads.Add(1)), time.Minute, nil
				}))
			}
			for _, r := range results {
				wantLoaded(t, r, 1, nil)
			}
			if _, left, _ := s.GetTTL(key); left <= 0 || left > time.Minute || s.Stats().Loads != int64(key+1) {
				t.Errorf("%v is left, after %d loads", left, s.Stats().Loads)
			}
		}
	})
}

func TestOnlyTheCancelledCallerFails(t *testing.T) {
	forBoth(t, func(t *testing.T, open opener) {
		s := open(t, config{entries: 10})
		first, cancelFirst := context.WithCancel(t.Context())
		second, cancelSecond := context.WithCancel(t.Context())
		h := holdLoad(first, s)
		cancelled, patient := goLoad(second, s, 1, loadOf(2)), goLoad(t.Context(), s, 1, loadOf(3))
		awaitWaiters(s, 3)
		cancelSecond()
		wantLoaded(t, cancelled, 0, context.Canceled)
		cancelFirst()
		wantLoaded(t, h.result, 0, context.Canceled)
		must(t, h.ctx.Err())
		h.finish <- loadOf(1)
		wantLoaded(t, patient, 1, nil)
	})
}

func TestAHungLoaderHoldsUpNothing(t *testing.T) {
	forBoth(t, func(t *testing.T, open opener) {
		s := open(t, config{entries: 10})
		ctx, cancel := context.WithCancel(t.Context())
		h := holdLoad(ctx, s)
		wantLoaded(t, goLoad(ctx, s, 2, loadOf(2)), 2, nil)
		cancel()
		wantLoaded(t, h.result, 0, context.Canceled)
		<-h.ctx.Done()
		wantLoaded(t, goLoad(t.Context(), s, 1, loadOf(3)), 3, nil)
		h.finish <- loadOf(1)
	})
}

func TestAWriteOutdatesALoad(t *testing.T) {
	forBoth(t, func(t *testing.T, open opener) {
		for name, write := range map[string]func(store){
			"Delete":              func(s store) { s.Delete(1) },
			"Clear":               func(s store) { s.Clear() },
			"refused":             func(s store) { s.SetTTL(1, 9, 0) },
			"refused SetIfAbsent": func(s store) { s.SetIfAbsent(1, 9, 0) },
			"Set, expired":        func(s store) { s.SetTTL(1, 9, 1) },
		} {
			clock := new(fakeClock)
			s := open(t, config{entries: 10, clock: clock})
			h := holdLoad(context.Background(), s)
			write(s)
			clock.advance(1)
			later := goLoad(t.Context(), s, 1, func(context.Context) (uint64, time.Duration, error) { return 2, 0, nil })
			wantLoaded(t, later, 2, nil)
			h.finish <- loadOf(1)
			wantLoaded(t, h.result, 1, nil)
			if value, ok := s.Get(1); ok {
				t.Errorf("%s: %d was stored", name, value)
			}
		}
	})
}

func TestLoadErrorsAreSharedAndNotCached(t *testing.T) {
	forBoth(t, func(t *testing.T, open opener) {
		s, failure := open(t, config{entries: 10}), errors.New("failure")
		h := holdLoad(t.Context(), s)
		waiter := goLoad(t.Context(), s, 1, loadOf(2))
		awaitWaiters(s, 2)
		h.finish <- func(context.Context) (uint64, time.Duration, error) { return 1, time.Hour, failure }
		wantLoaded(t, h.result, 0, failure)
		wantLoaded(t, waiter, 0, failure)
		wantLoads(t, s, 1, 1)
		wantLoaded(t, goLoad(t.Context(), s, 1, loadOf(3)), 3, nil)
	})
}

func TestALoaderPanics(t *testing.T) {
	forBoth(t, func(t *testing.T, open opener) {
		for _, ctx := range []context.Context{context.Background(), t.Context()} {
			s := open(t, config{entries: 10})
			var waiter chan loaded
			wantPanic(t, func() {
				s.GetOrLoad(ctx, 1, func(context.Context) (uint64, time.Duration, error) {
					waiter = goLoad(ctx, s, 1, loadOf(2))
					awaitWaiters(s, 2)
					panic(errPanic)
				})
			})
			wantError(t, (<-waiter).err, "panicked")
			wantLoads(t, s, 1, 1)
			wantLoaded(t, goLoad(ctx, s, 1, loadOf(3)), 3, nil)
		}
	})
}

func TestCloseEndsLoads(t *testing.T) {
	forBoth(t, func(t *testing.T, open opener) {
		s := open(t, config{entries: 10})
		h := holdLoad(context.Background(), s)
		waiter := goLoad(context.Background(), s, 1, loadOf(2))
		awaitWaiters(s, 2)
		must(t, s.Close())
		wantLoaded(t, waiter, 0, cache.ErrClosed)
		<-h.ctx.Done()
		h.finish <- func(ctx context.Context) (uint64, time.Duration, error) { return 0, 0, ctx.Err() }
		wantLoaded(t, h.result, 0, cache.ErrClosed)
	})
}

func TestASetThatFindsNoRoomOutdatesALoad(t *testing.T) {
	s := openTable(t, config{entries: 1, noEvict: true})
	must(t, s.Set(2, 2))
	h := holdLoad(t.Context(), s)
	if err := s.Set(1, 9); !errors.Is(err, cache.ErrFull) {
		t.Fatalf("Set returned %v", err)
	}
	s.Delete(2)
	h.finish <- loadOf(1)
	wantLoaded(t, h.result, 1, nil)
	wantStored(t, s, 1, 0)
}

func TestBadLoadOptions(t *testing.T) {
	for _, o := range []cache.Options{{LoadTimeout: -1}, {RefreshAhead: -1}, {MaxReloads: -1}, {RefreshAhead: 1, SingleOwner: true}} {
		o.MaxBytes = 1 << 20
		_, err := cache.New(o)
		_, tableErr := cache.NewTable(cache.TableOptions[int, int]{
			MaxEntries: 1, LoadTimeout: o.LoadTimeout, RefreshAhead: o.RefreshAhead, MaxReloads: o.MaxReloads, SingleOwner: o.SingleOwner,
		})
		if !errors.Is(err, cache.ErrInvalid) || !errors.Is(tableErr, cache.ErrInvalid) {
			t.Errorf("%+v: got %v and %v", o, err, tableErr)
		}
	}
}

func TestTableRefusedSetKeepsOutALoad(t *testing.T) {
	s := openNumbers(t, config{entries: 1, noEvict: true})
	must(t, s.Set(1, 1))
	_, err := s.GetOrLoad(context.Background(), 2, func(context.Context, uint64) (uint64, time.Duration, error) {
		wantIs(t, s.Set(2, 8), cache.ErrFull)
		s.Delete(1)
		return 7, cache.Forever, nil
	})
	if must(t, err); s.Has(2) {
		t.Error("the older value was stored")
	}
}
