package cache_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"
	"testing"
	"time"
	"unsafe"

	"github.com/offheap/offheap/cache"
)

func TestTableHoldsExactlyItsCapacity(t *testing.T) {
	capacities := []int{1023, 1024, 2047, 2048, 2049, 4099, 9001}
	for n := 1; n <= 40; n++ {
		capacities = append(capacities, n)
	}
	for i, n := range capacities {
		s := openTable(t, config{entries: n, policy: policies[i%3], collide: i%2 == 0})
		for key := range uint64(3 * n) {
			must(t, s.Set(key, key))
			if key+1 != uint64(n) && key+1 != uint64(3*n) {
				continue
			}
			held := 0
			for k := range key + 1 {
				if _, ok := s.Peek(k); ok {
					held++
				}
			}
			if held != n || s.Len() != n {
				t.Fatalf("a table of %d holds %d after %d keys, and Len is %d", n, held, key+1, s.Len())
			}
		}
		audit(t, s)
	}
}

// collidingKeys returns how many keys to put in one bucket.
func collidingKeys() int {
	if testing.Short() {
		return 10_000
	}
	return 100_000
}

func TestTableWithConstantHash(t *testing.T) {
	n := collidingKeys()
	s := openTable(t, config{entries: n, collide: true}).(tableStore)
	for key := range uint64(n) {
		must(t, s.Set(key, ^key))
	}
	comparisons := 0
	for key := range uint64(n) {
		if value, ok := s.Get(key); !ok || value != ^key {
			t.Fatalf("key %d: got %d, %v", key, value, ok)
		}
		comparisons += s.Comparisons(wide(key))
	}
	const near, list = 24, 56 // the slots of three buckets come before the skip list
	if t.Logf("%.1f comparisons a Get", float64(comparisons)/float64(n)); comparisons > (near+list)*n || comparisons < (near+10)*n {
		t.Errorf("want at most %d, and enough to show that the keys collide", near+list)
	}
}

func TestTableKeysAreEqualAsGoSays(t *testing.T) {
	type padded struct {
		a uint8
		b uint64
	}
	for _, hash := range []cache.Hash{cache.FullHash, cache.PrefixHash} {
		table := newTable(t, cache.TableOptions[padded, int]{MaxEntries: 4, Hash: hash})
		dirty := new(padded)
		*(*[4]byte)(unsafe.Pointer(dirty)) = [4]byte{1, 2, 3, 4}
		must(t, table.Set(*dirty, 7))
		if got, _ := table.Get(padded{a: 1}); got != 7 {
			t.Errorf("%v: padding made a difference", hash)
		}
	}
	floats := newTable(t, cache.TableOptions[float64, int]{MaxEntries: 1})
	must(t, floats.Set(0, 7))
	wantError(t, floats.Set(math.NaN(), 8), "NaN")
	if got, _ := floats.Get(math.Copysign(0, -1)); got != 7 {
		t.Error("-0 is not 0")
	}
}

func TestTableOfEmptyTypes(t *testing.T) {
	table := newTable(t, cache.TableOptions[struct{}, struct{}]{MaxEntries: 3})
	_, before := table.Get(struct{}{})
	must(t, table.Set(struct{}{}, struct{}{}))
	must(t, table.Set(struct{}{}, struct{}{}))
	if _, after := table.Get(struct{}{}); before || !after || table.Len() != 1 {
		t.Errorf("found %v and then %v, with Len %d", before, after, table.Len())
	}
}

func TestNoEvictReusesExactlyTheExpired(t *testing.T) {
	const n = 5000
	clock := new(fakeClock)
	s := openTable(t, config{entries: n, noEvict: true, clock: clock})
	for key := range uint64(n) {
		must(t, s.SetTTL(key, key, time.Duration(1+scramble(key)%n)*time.Second))
	}
	next := uint64(n)
	for range 50 {
		wantIs(t, s.Set(next, 0), cache.ErrFull)
		clock.advance(n / 50 * time.Second)
		live := 0
		for range s.All() {
			live++
		}
		for range n - live {
			must(t, s.Set(next, 0))
			next++
		}
	}
	must(t, s.Set(next-1, 1))
	if stats := s.Stats(); stats.Expirations != n || stats.Evictions != 0 {
		t.Errorf("%+v", stats)
	}
}

func TestTableAllocatesNothing(t *testing.T) {
	for _, o := range []cache.TableOptions[[3]uint64, uint64]{{}, {Policy: cache.FIFO, Hash: cache.PrefixHash}, {SingleOwner: true}} {
		o.MaxEntries = 100
		table := newTable(t, o)
		var i uint64
		if n := testing.AllocsPerRun(1000, func() {
			i++
			key := [3]uint64{i}
			table.Set(key, i)
			table.SetTTL(key, i, time.Hour)
			table.SetIfAbsent([3]uint64{i, 1}, i, time.Hour)
			table.Get(key)
			table.Touch(key, time.Minute)
			table.Update(key, time.Hour, func(old uint64, _ bool) (uint64, cache.Action) { return old + i, cache.Store })
			table.GetBatch([][3]uint64{key, {i - 1}}, make([]uint64, 2), make([]bool, 2))
			table.Delete([3]uint64{i - 3})
		}); n != 0 {
			t.Errorf("%+v: %v allocations", o, n)
		}
	}
}

func TestBatchNeedsRoomForResults(t *testing.T) {
	forBoth(t, func(t *testing.T, open opener) {
		defer func() { wantError(t, fmt.Errorf("%v", recover()), "GetBatch") }()
		switch s := open(t, config{entries: 1}).(type) {
		case tableStore:
			s.Table.GetBatch(make([]tableKey, 2), make([]tableValue, 2), make([]bool, 1))
		case *cacheStore:
			s.Cache.GetBatch(nil, make([]string, 2), make([][]byte, 1))
		}
	})
}

// A Delete leaves its slot in a queue, which only evictions would shorten.
func TestTableQueuesStayBoundedUnderDeletes(t *testing.T) {
	for i, p := range policies {
		const n = 3000
		s, r := openNumbers(t, config{entries: n, policy: p}), rand.New(rand.NewPCG(1, uint64(i)))
		keys := make([]uint64, n-i*n/3)
		for next := range uint64(60 * n) {
			key := &keys[r.IntN(1+int(next)%len(keys))]
			s.Delete(*key)
			if next%3 > 0 {
				*key = next
			}
			must(t, s.Set(*key, ^*key))
			if next%(20*n) == 0 {
				must(t, s.Audit()) // no slot is queued twice, and no block is lost
			}
		}
		if must(t, s.Audit()); s.Stats().Evictions != 0 {
			t.Errorf("%v: %+v", p, s.Stats())
		}
		pourKeys(t, s, 100*n, 104*n)
		if must(t, s.Audit()); s.Len() != n || p == cache.FIFO && keysHeld(s, 103*n+n/8, 104*n) != n-n/8 {
			t.Errorf("%v: %d of the newest keys are among %d", p, keysHeld(s, 103*n, 104*n), s.Len())
		}
	}
}

// The Window grows from the misses of the first few capacities of keys. The writers go one
// at a time, since the other lanes evict early while the OS has stopped one in its lane.
func TestTableHitsKeysThatAreReadOnce(t *testing.T) {
	for _, c := range []struct {
		n, distance uint64
		writers     int
		deletes     bool
	}{
		{10_000, 200, 2, false}, {10_000, 1250, 1, true}, {10_000, 5000, 1, false}, {10_000, 5000, 2, true},
		{5000, 2500, 4, false}, {1000, 500, 1, false},
	} {
		s := openNumbers(t, config{entries: int(c.n)})
		var next, misses uint64
		var turn sync.Mutex
		var wg sync.WaitGroup
		for range c.writers {
			wg.Add(1)
			go func() {
				defer wg.Done()
				for turn.Lock(); next < 12*c.n; turn.Lock() {
					for range 50 {
						next++
						s.Set(next, 0)
						if _, ok := s.Get(next - c.distance); !ok && next > 6*c.n {
							misses++
						}
						if c.deletes && next%3 == 0 {
							s.Delete(next - c.distance)
						}
					}
					turn.Unlock()
					runtime.Gosched()
				}
				turn.Unlock()
			}()
		}
		wg.Wait()
		if t.Logf("%+v: %d of %d reads missed", c, misses, 6*c.n); misses > 6*c.n/200 {
			t.Error("want at most one in 200")
		}
	}
}

// A call that removes many entries tells of each as it goes, so a panic loses none.
func TestTableReportsEveryRemovalDespiteAPanic(t *testing.T) {
	type numbers = cache.Table[int, int]
	for name, call := range map[string]func(*numbers){
		"Set":           func(s *numbers) { s.Set(0, 0); s.Set(-1, 0); s.Set(-2, 0) },
		"Clear":         (*numbers).Clear,
		"DeleteExpired": func(s *numbers) { s.DeleteExpired() },
		"DeleteFunc":    func(s *numbers) { s.DeleteFunc(func(int) bool { return true }) },
	} {
		const n = 759
		now, reported := time.Duration(0), 0
		s := newTable(t, cache.TableOptions[int, int]{
			MaxEntries: n, Clock: func() time.Duration { return now },
			OnRemove: func(int, int, cache.Cause) {
				if reported++; reported == 3 {
					panic("OnRemove")
				}
			},
		})
		for key := range n {
			must(t, s.SetTTL(key, key, 1))
		}
		now++
		func() {
			defer func() {
				if r := recover(); r != "OnRemove" {
					t.Errorf("%s: recovered %v", name, r)
				}
			}()
			call(s)
		}()
		if must(t, s.Audit()); reported != int(s.Stats().Sets)-s.Len() {
			t.Errorf("%s: %d removals are reported, with %+v", name, reported, s.Stats())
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

func TestTableHoldsNothingWhenTheClockPanics(t *testing.T) {
	for _, noEvict := range []bool{false, true} {
		readsLeft, panics := -1, 0
		s := newTable(t, cache.TableOptions[uint64, uint64]{MaxEntries: 2, NoEvict: noEvict, Clock: func() time.Duration {
			if readsLeft--; readsLeft == -1 {
				panic("clock")
			}
			return 0
		}})
		for _, call := range []func(){
			func() { s.Set(0, 1) }, func() { s.Set(9, 1) }, func() { s.SetTTL(9, 1, 5) }, func() { s.SetIfAbsent(0, 1, 5) },
			func() { s.Delete(0) }, func() { s.GetAndTouch(0, 5) }, func() { s.DeleteExpired() }, func() { s.Resize(1) }, s.Clear,
		} {
			for reads := range 3 {
				must(t, errors.Join(s.Reset(), s.Resize(2), s.SetTTL(0, 0, 5), s.SetTTL(1, 0, 5)))
				func() {
					defer func() {
						if readsLeft = -1; recover() != nil {
							panics++
						}
					}()
					readsLeft = reads
					call()
				}()
				must(t, s.Audit())
			}
		}
		if panics < 9 {
			t.Errorf("only %d calls read the clock", panics)
		}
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

func TestTableHasAndGetAndTouch(t *testing.T) {
	clock := new(fakeClock)
	s := openNumbers(t, config{entries: 1, noEvict: true, clock: clock})
	must(t, s.SetTTL(1, 7, 2))
	for range 5 {
		clock.advance(1)
		if value, ok := s.GetAndTouch(1, 2); value != 7 || !ok || !s.Has(1) || s.Has(2) {
			t.Fatalf("got %d, %v", value, ok)
		}
	}
	clock.advance(2)
	if value, ok := s.GetAndTouch(1, 2); value != 0 || ok || s.Has(1) {
		t.Errorf("after the deadline: %d, %v", value, ok)
	}
	must(t, s.Set(2, 8))
	if value, ok := s.GetAndTouch(2, 0); value != 8 || !ok || s.Has(2) {
		t.Errorf("with no time left: %d, %v", value, ok)
	}
	if stats := s.Stats(); stats.Hits != 6 || stats.Misses != 1 || stats.Sets != 2 {
		t.Errorf("%+v", stats)
	}
}

func TestTableDeleteFunc(t *testing.T) {
	const n = 3000
	s, odd := openNumbers(t, config{entries: n + 1}), func(key uint64) bool { return key%2 == 1 }
	pourKeys(t, s, 0, n)
	if allocs := testing.AllocsPerRun(1, func() { s.DeleteFunc(func(uint64) bool { return false }) }); allocs > 20 {
		t.Errorf("passing %d keys takes %v allocations", n, allocs)
	}
	deleted := 0
	_, err := s.GetOrLoad(context.Background(), n+1, func(context.Context, uint64) (uint64, time.Duration, error) {
		deleted = s.DeleteFunc(odd)
		return 7, cache.Forever, nil
	})
	keys := slices.Collect(s.Keys())
	if must(t, err); deleted != n/2 || len(keys) != n/2 || slices.ContainsFunc(keys, odd) {
		t.Errorf("%d keys were deleted, and %d are left", deleted, len(keys))
	}
}

// BenchmarkTableDeleteExpired has a million entries, none of which is due.
func BenchmarkTableDeleteExpired(b *testing.B) {
	const n = 1_000_000
	s := openNumbers(b, config{entries: n})
	for key := range uint64(n) {
		must(b, s.SetTTL(key, key, time.Hour))
	}
	for b.Loop() {
		s.DeleteExpired()
	}
}
