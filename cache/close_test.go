package cache_test

import (
	"bytes"
	"errors"
	"io"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/offheap/offheap/cache"
	"github.com/offheap/offheap/internal/testenv"
)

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
	if !testenv.CollectUntil(func() bool { return runtime.NumGoroutine() <= goroutines }) { // a loader may still be on its way out
		t.Errorf("%d goroutines have become %d", goroutines, runtime.NumGoroutine())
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
	_, slid := s.getAndTouch(1, 1)
	if _, opened := s.stream(1); slid || opened || s.has(1) || s.purge(1) != 0 || len(slices.Collect(s.keys())) != 0 {
		t.Error("a call found something")
	}
	for i, err := range []error{s.resize(1000), s.Reset(), s.Set(1, 1), s.SetTTL(1, 1, 1), s.SetTTL(1, 1, 0), absent, update, load, s.Save(io.Discard), s.Load(new(bytes.Buffer)), s.Close()} {
		if !errors.Is(err, cache.ErrClosed) {
			t.Errorf("call %d: got %v, want ErrClosed", i, err)
		}
	}
}

func TestReadsMissWhileCloseScribbles(t *testing.T) {
	rounds := 40
	if testing.Short() {
		rounds = 6
	}
	for round := range rounds {
		s := openCache(t, config{entries: 1000, mixed: true, collide: round%3 == 0, memory: scribbled}).(*cacheStore)
		fill(t, s, 0, 100, time.Hour)
		var started, ended sync.WaitGroup
		for _, read := range []func(key uint64){
			func(key uint64) { s.Get(key); s.stream(key); s.GetBatch([]uint64{key}, []uint64{0}, []bool{false}) },
			func(uint64) { s.All()(func(_, _ uint64) bool { return true }) },
		} {
			started.Add(1)
			ended.Add(1)
			go func() {
				defer ended.Done()
				started.Done()
				for key := uint64(0); s.Stats().BytesMapped > 0; key++ {
					read(key % 100)
				}
			}()
		}
		started.Wait()
		must(t, s.Close())
		ended.Wait()
		wantClosed(t, s)
	}
}

func TestTableMissesOnceItsPagesAreScribbledOn(t *testing.T) {
	s := openTable(t, config{entries: 100, collide: true, memory: scribbled}).(tableStore)
	fill(t, s, 0, 100, time.Hour)
	yielded := 0
	for range s.All() {
		yielded++
		s.Close()
	}
	found := []bool{true}
	s.GetBatch([]uint64{1}, []uint64{0}, found)
	_, hit := s.Get(1)
	if yielded != 1 || hit || found[0] || s.Has(wide(1)) || s.Touch(1, 1) || s.Delete(1) || s.DeleteExpired()+s.Len()+s.Cap() != 0 {
		t.Errorf("a call found something, after %d keys were yielded", yielded)
	}
	wantIs(t, s.Set(1, 1), cache.ErrClosed)
}

func TestStalledReadersHoldUpNeitherSetNorClose(t *testing.T) {
	c := newCache(t, cache.Options{MaxBytes: 64 << 10, EntryBytes: 1})
	value := make([]byte, c.MaxEntryBytes()-1)
	stalled, resume := make(chan bool, 4), make(chan bool)
	var wg sync.WaitGroup
	for range cap(stalled) {
		wg.Add(1)
		go func() {
			defer wg.Done()
			r := io.MultiReader(bytes.NewReader(value[1:]), readerFunc(func([]byte) (int, error) {
				stalled <- true
				<-resume
				return 1, nil
			}))
			wantIs(t, c.SetFrom("r", r, len(value), time.Hour), cache.ErrClosed)
		}()
	}
	<-stalled
	for range 20 {
		must(t, c.Set("k", value))
		wantValue(t, c, "k", value)
	}
	must(t, c.Close())
	close(resume)
	wg.Wait()
}

func TestAStalledSetFromOutlivesItsEngine(t *testing.T) {
	want := noiseOf(1, 100_000)
	for name, event := range map[string]struct {
		do   func(*cache.Cache) error
		want error
	}{
		"Close":  {(*cache.Cache).Close, cache.ErrClosed},
		"Reset":  {(*cache.Cache).Reset, nil},
		"grow":   {func(c *cache.Cache) error { return c.Resize(8 << 20) }, nil},
		"shrink": {func(c *cache.Cache) error { return c.Resize(256 << 10) }, cache.ErrTooLarge},
	} {
		for _, stallAt := range []int{10, len(want) / 2, len(want) - 1} {
			c := newCache(t, cache.Options{MaxBytes: 1 << 20, Memory: scribbled})
			var other *cache.Cache
			err := c.SetFrom("key", io.MultiReader(bytes.NewReader(want[:stallAt]), readerFunc(func([]byte) (int, error) {
				must(t, event.do(c))
				runtime.GC() // which must not unmap what the upload goes on to fill
				other = newCache(t, cache.Options{MaxBytes: 1 << 20})
				must(t, other.Set("key", noiseOf(2, len(want))))
				return 0, io.EOF
			}), bytes.NewReader(want[stallAt:])), len(want), time.Hour)
			if !errors.Is(err, event.want) {
				t.Errorf("%s after %d bytes: %v", name, stallAt, err)
			}
			wantValue(t, other, "key", noiseOf(2, len(want)))
			if name == "grow" {
				wantValue(t, c, "key", want)
			} else if c.Has("key") {
				t.Errorf("%s after %d bytes: the value was stored", name, stallAt)
			}
			if err == nil {
				must(t, c.Audit())
			}
		}
	}
}
