package cache_test

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/offheap/offheap/arena"
	"github.com/offheap/offheap/cache"
	"github.com/offheap/offheap/internal/testenv"
)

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

func TestAFailedResizeOfATableChangesNothing(t *testing.T) {
	const mappings = 3 // of one engine
	clock, system := new(fakeClock), &rationed{mappingsLeft: mappings}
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
		for left := range mappings {
			system.mappingsLeft = left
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

func TestTableShrinksToItsNewest(t *testing.T) {
	forLayouts(t, func(t *testing.T, open func(config) resizer) {
		for _, p := range policies {
			s := open(config{entries: 1000, policy: p})
			pourKeys(t, s, 0, 1000)
			must(t, s.Resize(100))
			if kept := keysHeld(s, 900, 1000); kept != 100 {
				t.Errorf("%v keeps %d of the newest 100", p, kept)
			}
		}
	})
}
