package cache_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/offheap/offheap/arena"
	"github.com/offheap/offheap/cache"
	"github.com/offheap/offheap/internal/testenv"
	"github.com/offheap/offheap/platform"
)

// A numbers is a Table whose entries lie in their slots. Those of a tableStore lie in nodes.
type numbers = cache.Table[uint64, uint64]

// A resizer is what these tests need of both.
type resizer interface {
	Get(uint64) (uint64, bool)
	GetTTL(uint64) (uint64, time.Duration, bool)
	Peek(uint64) (uint64, bool)
	Set(key, value uint64) error
	SetTTL(key, value uint64, ttl time.Duration) error
	Update(key uint64, ttl time.Duration, f func(uint64, bool) (uint64, cache.Action)) (uint64, error)
	Delete(uint64) bool
	Resize(int) error
	Reset() error
	Len() int
	Cap() int
	Stats() cache.Stats
	Audit() error
	Close() error
}

func forLayouts(t *testing.T, test func(t *testing.T, open func(config) resizer)) {
	t.Run("nodes", func(t *testing.T) { test(t, func(c config) resizer { return openTable(t, c).(tableStore) }) })
	t.Run("slots", func(t *testing.T) { test(t, func(c config) resizer { return openNumbers(t, c) }) })
}

func openNumbers(t testing.TB, c config) *numbers {
	return newTable(t, cache.TableOptions[uint64, uint64]{
		MaxEntries: c.entries, NoEvict: c.noEvict, Policy: c.policy, SingleOwner: c.singleOwner,
		OnRemove: c.onRemove, Clock: c.clock.option(), Memory: c.memory,
	})
}

func pourKeys(t testing.TB, s resizer, from, to uint64) {
	for key := from; key < to; key++ {
		must(t, s.Set(key, ^key))
	}
}

func keysHeld(s resizer, from, to uint64) (n uint64) {
	for key := from; key < to; key++ {
		if value, ok := s.Peek(key); ok && value == ^key {
			n++
		}
	}
	return n
}

// scribbling is memory whose released pages are filled with a pattern.
type scribbling struct{ platform.System }

func (scribbling) Release(b []byte) error {
	for i := range b {
		b[i] = 0xDB
	}
	return nil
}

var scribbled = arena.Options{System: scribbling{platform.Default()}}

func TestTableShrinksToItsHotSet(t *testing.T) {
	forLayouts(t, func(t *testing.T, open func(config) resizer) {
		for _, p := range []cache.Policy{cache.Adaptive, cache.Popular} {
			const n, hot = 20_000, 4000
			clock, evicted := new(fakeClock), map[uint64]int{}
			s := open(config{entries: n, policy: p, clock: clock, onRemove: func(key, _ uint64, cause cache.Cause) {
				if cause == cache.Evicted {
					evicted[key]++
				}
			}})
			r := rand.New(rand.NewPCG(1, uint64(p)))
			for i := range uint64(4 * n) {
				key := r.Uint64N(hot)
				if _, ok := s.Get(key); !ok {
					must(t, s.SetTTL(key, ^key, time.Duration(1+key)*time.Second))
				}
				if i%2 == 0 {
					pourKeys(t, s, hot+i, hot+i+1)
				}
			}
			clear(evicted)
			before := s.Stats().Evictions
			must(t, s.Resize(n/4))
			for key := range uint64(hot) {
				if _, ttl, ok := s.GetTTL(key); ok && (ttl != time.Duration(1+key)*time.Second || evicted[key] > 0) {
					t.Fatalf("%v: key %d has %v left, and was evicted %d times", p, key, ttl, evicted[key])
				}
			}
			kept := keysHeld(s, 0, hot)
			if t.Logf("%v keeps %d of %d hot keys", p, kept, hot); kept < hot*97/100 {
				t.Error("want 97%")
			}
			if s.Len() != n/4 || s.Cap() != n/4 || len(evicted) != n-n/4 || s.Stats().Evictions-before != n-n/4 {
				t.Errorf("%v: Cap is %d, %d were reported, and %+v", p, s.Cap(), len(evicted), s.Stats())
			}
			must(t, s.Audit())
		}
	})
}

func TestTableKeepsItsOrderAcrossAResize(t *testing.T) {
	forLayouts(t, func(t *testing.T, open func(config) resizer) {
		const n = 16_000
		s := open(config{entries: n, policy: cache.FIFO})
		pourKeys(t, s, 0, n)
		must(t, s.Resize(n/2))
		pourKeys(t, s, n, n+n/4)
		if old, young := keysHeld(s, 0, n*5/8), keysHeld(s, n*7/8, n+n/4); old != 0 || young != n*3/8 {
			t.Errorf("%d old keys stayed, and %d young ones", old, young)
		}
	})
}

func TestTableResizesBetweenAnySizes(t *testing.T) {
	forLayouts(t, func(t *testing.T, open func(config) resizer) {
		for seed := range uint64(24) {
			r, reported := rand.New(rand.NewPCG(seed, 3)), 0
			size := func() int { return 1 + r.IntN(1<<r.IntN(13)) }
			s := open(config{entries: size(), policy: policies[seed%3], collide: seed%4 == 0, singleOwner: seed%5 == 0,
				memory: scribbled, onRemove: func(_, _ uint64, _ cache.Cause) { reported++ }})
			for next := uint64(0); next < 4000; {
				more := uint64(size())
				pourKeys(t, s, next, next+more)
				next += more
				s.Delete(r.Uint64N(next))
				had, to := s.Len(), size()
				must(t, s.Resize(to))
				if held := int(keysHeld(s, 0, next)); held != min(had, to) || s.Len() != held || held+reported != int(next) {
					t.Fatalf("seed %d: %d entries became %d in %d; Len is %d, and %d of %d were reported", seed, had, held, to, s.Len(), reported, next)
				}
				must(t, s.Audit())
			}
			must(t, s.Close())
		}
	})
}

// rationed is memory that refuses all but so many mappings.
type rationed struct {
	testenv.System
	mappingsLeft int
}

func (r *rationed) Map(size int, o platform.MapOptions) ([]byte, error) {
	if r.mappingsLeft--; r.mappingsLeft < 0 {
		return nil, testenv.ErrInjected
	}
	return r.System.Map(size, o)
}

func TestAFailedResizeOfATableChangesNothing(t *testing.T) {
	clock, system := new(fakeClock), &rationed{mappingsLeft: 2}
	s := openNumbers(t, config{entries: 100, noEvict: true, clock: clock, memory: arena.Options{System: system}})
	pourKeys(t, s, 0, 60)
	for key := range uint64(40) {
		must(t, s.SetTTL(100+key, 0, time.Second))
	}
	clock.advance(time.Second)
	before, live := s.Stats(), system.Live()
	wantIs(t, s.Resize(0), cache.ErrInvalid)
	wantIs(t, s.Resize(59), cache.ErrFull)
	for _, replace := range []func() error{s.Reset, func() error { return s.Resize(200) }} {
		for mapping := 1; mapping <= 2; mapping++ {
			system.mappingsLeft = mapping - 1
			wantIs(t, replace(), testenv.ErrInjected)
		}
	}
	system.mappingsLeft = 100
	if after := s.Stats(); fmt.Sprint(after) != fmt.Sprint(before) || s.Cap() != 100 || system.Live() != live {
		t.Errorf("%+v became %+v", before, after)
	}
	must(t, s.Resize(60))
	wantIs(t, s.Set(60, 0), cache.ErrFull)
	must(t, s.Resize(61))
	pourKeys(t, s, 60, 61)
	wantIs(t, s.Set(61, 0), cache.ErrFull)
	if n := keysHeld(s, 0, 61); n != 61 {
		t.Errorf("%d of 61 keys are left", n)
	}
	must(t, s.Close())
	wantIs(t, s.Resize(5), cache.ErrClosed)
	wantIs(t, s.Reset(), cache.ErrClosed)
}

func TestTableResizeLosesNoUpdate(t *testing.T) {
	forLayouts(t, func(t *testing.T, open func(config) resizer) {
		// The largest size is past the one at which a drain releases pages as it goes.
		const keys, writers = 2000, 3
		s := open(config{entries: 2 * keys, noEvict: true, memory: scribbled})
		for key := range uint64(keys) {
			must(t, s.Set(key, 0))
		}
		var stop atomic.Bool
		var added atomic.Uint64
		var wg sync.WaitGroup
		for w := range uint64(writers) {
			wg.Add(1)
			go func() {
				defer wg.Done()
				for i := w; !stop.Load(); i++ {
					_, err := s.Update(scramble(i)%keys, cache.Forever, func(old uint64, _ bool) (uint64, cache.Action) { return old + 1, cache.Store })
					added.Add(1)
					_, steady := s.Get(i % keys)
					err = errors.Join(err, s.Set(keys+w, i))
					deleted := s.Delete(keys + w)
					if _, back := s.Get(keys + w); err != nil || !steady || !deleted || back {
						t.Errorf("error %v, steady %v, deleted %v, back %v", err, steady, deleted, back)
						return
					}
				}
			}()
		}
		for _, size := range []int{keys + writers, 100_000, 3 * keys, 70_000, keys + writers} {
			must(t, s.Resize(size))
		}
		stop.Store(true)
		wg.Wait()
		var sum uint64
		for key := range uint64(keys) {
			value, _ := s.Get(key)
			sum += value
		}
		if must(t, s.Audit()); sum != added.Load() {
			t.Errorf("%d updates add up to %d", added.Load(), sum)
		}
	})
}

func TestTableIteratesAcrossResizes(t *testing.T) {
	for _, collide := range []bool{false, true} {
		const n = 3000
		s := openTable(t, config{entries: n, collide: collide, memory: scribbled}).(tableStore)
		pourKeys(t, s, 0, n)
		var wg sync.WaitGroup
		for round := range 4 {
			seen := make([]int, n)
			for key := range s.Keys() {
				if seen[key[3]]++; key[3]%1000 == 0 {
					must(t, s.Resize(n+round*int(key[3])))
				} else if key[3]%1000 == 1 { // and one that is under way as the loop goes on
					wg.Add(1)
					go func() {
						defer wg.Done()
						s.Resize(2*n + int(key[3]))
					}()
					runtime.Gosched()
				}
			}
			for key, times := range seen {
				if times != 1 {
					t.Errorf("collide %v: key %d came %d times", collide, key, times)
					break
				}
			}
		}
		wg.Wait()
	}
}

func TestTableResizeReportsEveryRemovalDespiteAPanic(t *testing.T) {
	const n = 3000
	reported := 0
	var s *numbers
	s = openNumbers(t, config{entries: n, onRemove: func(key, _ uint64, _ cache.Cause) {
		if reported++; s.Has(key) {
			t.Errorf("key %d is reported, but is there", key)
		}
		if reported%500 == 3 {
			panic(reported)
		}
	}})
	pourKeys(t, s, 0, n)
	defer func() {
		if p := recover(); p != 3 || reported != n-100 || s.Len() != 100 {
			t.Errorf("the panic was %v, with %d reported and %d left", p, reported, s.Len())
		}
		must(t, s.Audit())
	}()
	s.Resize(100)
}

// A ramWatch is memory that knows how much of it is resident, and notes that at its
// highest, which is just before each release. The process's RSS would also count what
// earlier tests have left to the runtime. It never unmaps, so it can always look.
type ramWatch struct {
	platform.System
	t        *testing.T
	mappings [][]byte
	peak     int64
	garbage  int64 // that the watching has made
}

func newRAMWatch(t *testing.T) *ramWatch { return &ramWatch{System: platform.Default(), t: t} }

func (w *ramWatch) Map(size int, o platform.MapOptions) ([]byte, error) {
	b, err := w.System.Map(size, o)
	w.mappings = append(w.mappings, b)
	return b, err
}

func (w *ramWatch) Unmap([]byte) error { return nil }

func (w *ramWatch) Release(b []byte) error {
	w.garbage += allocated(func() { w.peak = max(w.peak, w.resident()) })
	return w.System.Release(b)
}

func (w *ramWatch) resident() (sum int64) {
	for _, b := range w.mappings {
		n, err := platform.Resident(b)
		if errors.Is(err, errors.ErrUnsupported) {
			w.t.Skip(err)
		}
		must(w.t, err)
		sum += int64(n)
	}
	return sum
}

// allocated returns the bytes that f allocates on the heap.
func allocated(f func()) int64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	f()
	runtime.ReadMemStats(&after)
	return int64(after.TotalAlloc - before.TotalAlloc)
}

func TestTableGivesMemoryBackAsItShrinks(t *testing.T) {
	if testing.Short() {
		t.Skip("fills a million entries")
	}
	forLayouts(t, func(t *testing.T, open func(config) resizer) {
		const n, slack = 1_000_000, 8 << 20 // huge pages come 2 MiB at a time
		w := newRAMWatch(t)
		s := open(config{entries: n, memory: arena.Options{System: w}})
		pourKeys(t, s, 0, n)
		full := w.resident()
		peak := allocated(func() { must(t, s.Resize(n/4)) })
		peak += w.peak - w.garbage
		shrunk := w.resident()
		must(t, s.Reset())
		reset := w.resident()
		if t.Logf("MiB: %d when full, %d at most, %d at a quarter, %d after Reset", full>>20, peak>>20, shrunk>>20, reset>>20); peak > full+full/16+slack || shrunk > full/4+slack || reset > slack/4 {
			t.Error("want little more than when full, a quarter, and nothing")
		}
	})
}

func TestTableReset(t *testing.T) {
	for _, noEvict := range []bool{false, true} {
		const n = 500
		s := openNumbers(t, config{entries: n, noEvict: noEvict, memory: scribbled, onRemove: func(key, _ uint64, _ cache.Cause) {
			t.Errorf("key %d is reported", key)
		}})
		pourKeys(t, s, 0, n-1)
		value, err := s.GetOrLoad(context.Background(), n, func(context.Context, uint64) (uint64, time.Duration, error) {
			return 7, cache.Forever, s.Reset()
		})
		if must(t, err); value != 7 || s.Has(n) || s.Len() != 0 || keysHeld(s, 0, n) != 0 {
			t.Errorf("the load gave %d, and %d entries are left", value, s.Len())
		}
		pourKeys(t, s, n, 2*n)
		if must(t, s.Audit()); keysHeld(s, n, 2*n) != n || s.Cap() != n || s.Stats().Sets != 2*n-1 {
			t.Errorf("after refilling: %+v", s.Stats())
		}
	}
}

func BenchmarkTableResize(b *testing.B) {
	b.Run("32B", benchmarkResize[[3]uint64, uint64](func(i uint64) [3]uint64 { return [3]uint64{i} }))
	b.Run("272B", benchmarkResize[[2]uint64, [256]byte](func(i uint64) [2]uint64 { return [2]uint64{i} }))
}

// benchmarkResize moves a million entries to a slightly larger table, and back.
func benchmarkResize[K comparable, V any](key func(uint64) K) func(*testing.B) {
	return func(b *testing.B) {
		const n = 1_000_000
		table := newTable(b, cache.TableOptions[K, V]{MaxEntries: n})
		for i := range uint64(n) {
			must(b, table.Set(key(i), *new(V)))
		}
		for i := 1; b.Loop(); i++ {
			must(b, table.Resize(n+i%2*n/10))
		}
		b.ReportMetric(n*float64(b.N)/b.Elapsed().Seconds(), "entries/s")
	}
}
