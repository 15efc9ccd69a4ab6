package cache_test

import (
	"bytes"
	"context"
	"errors"
	"testing"
	"time"

	"github.com/offheap/offheap/cache"
)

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
				"OnRemove, purged":   func() { s.purge(1) },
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
				body = func() { s.Set(1, 4); s.Delete(1); s.Clear(); s.resize(1); s.Reset() }
				if call(); body != nil {
					t.Errorf("%s ran no user code", name)
				}
				must(t, s.Set(1, 1))
				body = func() { panic(errPanic) }
				wantPanic(t, call)
				must(t, s.Audit())
			}
			must(t, s.Set(1, 1))
			body = func() { must(t, s.Close()) }
			s.Delete(1)
			wantClosed(t, s)
		}
	})
}

func TestEveryRemovalIsReportedDespiteAPanic(t *testing.T) {
	for name, call := range map[string]func(*cache.Cache){
		"Set":     func(c *cache.Cache) { c.Set("large", noiseOf(0, 100_000)) },
		"SetFrom": func(c *cache.Cache) { c.SetFrom("large", bytes.NewReader(noise()), 100_000, time.Hour) },
		"Resize":  func(c *cache.Cache) { c.Resize(64 << 10) },
	} {
		reported, armed := map[string]int{}, false
		c := newCache(t, cache.Options{MaxBytes: 1 << 20, OnRemove: func(key string, _ []byte, _ cache.Cause) {
			if reported[key]++; armed {
				armed = false
				panic(errPanic)
			}
		}})
		pour(t, c, 1<<20, noise(), fixed(124))
		clear(reported)
		before := c.Stats().Evictions
		armed = true
		wantPanic(t, func() { call(c) })
		if evicted := c.Stats().Evictions - before; evicted < 500 || int64(len(reported)) != evicted {
			t.Errorf("%s: %d of %d were reported", name, len(reported), evicted)
		}
		must(t, c.Audit())
	}
}

// A call that removes many entries tells of each as it goes, so a panic loses none.
func TestTableReportsEveryRemovalDespiteAPanic(t *testing.T) {
	type ints = cache.Table[int, int]
	for name, call := range map[string]func(*ints){
		"Set":           func(s *ints) { s.Set(0, 0); s.Set(-1, 0); s.Set(-2, 0) },
		"Clear":         (*ints).Clear,
		"DeleteExpired": func(s *ints) { s.DeleteExpired() },
		"DeleteFunc":    func(s *ints) { s.DeleteFunc(func(int) bool { return true }) },
	} {
		const n = 759
		now, reported := time.Duration(0), 0
		s := newTable(t, cache.TableOptions[int, int]{
			MaxEntries: n, Clock: func() time.Duration { return now },
			OnRemove: func(int, int, cache.Cause) {
				if reported++; reported == 3 {
					panic(errPanic)
				}
			},
		})
		for key := range n {
			must(t, s.SetTTL(key, key, 1))
		}
		now++
		if !panics(func() { call(s) }) {
			t.Errorf("%s did not panic", name)
		}
		if must(t, s.Audit()); reported != int(s.Stats().Sets)-s.Len() {
			t.Errorf("%s: %d removals are reported, with %+v", name, reported, s.Stats())
		}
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

func TestCacheHoldsNothingWhenTheClockPanics(t *testing.T) {
	var now time.Duration
	var c *cache.Cache
	readsLeft, armed := -1, false
	c = newCache(t, cache.Options{MaxBytes: 128 << 10, Clock: func() time.Duration {
		if readsLeft--; readsLeft == -1 {
			panic(errPanic)
		}
		return now
	}, OnRemove: func(string, []byte, cache.Cause) {
		if armed && readsLeft < 0 { // this would wait for ever if anything were held
			armed = false
			must(t, c.Resize(128<<10))
		}
	}})
	small, large := noiseOf(0, 100), noiseOf(0, 7000)
	for name, call := range map[string]func(){
		"Set":         func() { c.Set("small", small) },
		"a large Set": func() { c.SetTTL("new", large, 5) },
		"SetFrom":     func() { c.SetFrom("large", bytes.NewReader(large), len(large), 5) },
		"SetIfAbsent": func() { c.SetIfAbsent("large", large, 5) },
		"Update": func() {
			c.Update(nil, "small", 5, func([]byte, bool) ([]byte, cache.Action) { return large, cache.Renew })
		},
		"Delete":        func() { c.Delete("large") },
		"GetAndTouch":   func() { c.GetAndTouch(nil, "small", 5) },
		"DeletePrefix":  func() { c.DeletePrefix("") },
		"DeleteExpired": func() { c.DeleteExpired() },
		"Resize":        func() { c.Resize(64 << 10) },
		"NewReader": func() {
			if r, ok := c.NewReader("large"); ok {
				r.Close()
			}
		},
	} {
		reads := 0
		for panicked := true; panicked; reads += 1 + reads/4 {
			must(t, errors.Join(c.Reset(), c.Resize(128<<10)))
			for key := range uint64(130) {
				must(t, c.SetTTL(decimal(key), noiseOf(key, int(key%13*130)), []time.Duration{time.Duration(1 + key%9), cache.Forever}[key%4/3]))
			}
			must(t, errors.Join(c.SetTTL("small", small, 9), c.SetTTL("large", large, 9)))
			now, readsLeft, armed = now+1, reads, true
			panicked = panics(call)
			readsLeft, armed = -1, false
			if err := c.Audit(); err != nil {
				t.Fatalf("%s, after %d reads: %v", name, reads, err)
			}
		}
		if reads < 2 {
			t.Errorf("%s does not read the clock", name)
		}
	}
}

func TestTableHoldsNothingWhenTheClockPanics(t *testing.T) {
	for _, o := range []struct{ noEvict, owned bool }{{false, false}, {true, false}, {false, true}, {true, true}} {
		readsLeft, panicked := -1, 0
		s := newTable(t, cache.TableOptions[uint64, uint64]{MaxEntries: 2, NoEvict: o.noEvict, SingleOwner: o.owned, Clock: func() time.Duration {
			if readsLeft--; readsLeft == -1 {
				panic(errPanic)
			}
			return 0
		}})
		for _, call := range []func(){
			func() { s.Set(0, 1) }, func() { s.Set(9, 1) }, func() { s.SetTTL(9, 1, 5) }, func() { s.SetIfAbsent(0, 1, 5) },
			func() { s.Delete(0) }, func() { s.GetAndTouch(0, 5) }, func() { s.DeleteExpired() }, func() { s.Resize(1) }, s.Clear,
		} {
			for reads := range 3 {
				must(t, errors.Join(s.Reset(), s.Resize(2), s.SetTTL(0, 0, 5), s.SetTTL(1, 0, 5)))
				if readsLeft = reads; panics(call) {
					panicked++
				}
				readsLeft = -1
				must(t, s.Audit())
			}
		}
		if panicked < 9 {
			t.Errorf("only %d calls read the clock", panicked)
		}
	}
}
