package cache_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/offheap/offheap/arena"
	"github.com/offheap/offheap/cache"
)

// This file has what Resize and Reset promise of both a Cache and a Table.

// forEngines runs a test on a Cache, and on Tables of both layouts.
func forEngines(t *testing.T, test func(*testing.T, func(config) sized)) {
	t.Run("Cache", func(t *testing.T) {
		test(t, func(c config) sized {
			s := openCache(t, c)
			return sized{s, s.resize}
		})
	})
	forLayouts(t, func(t *testing.T, open func(config) resizer) {
		test(t, func(c config) sized {
			s := open(c)
			return sized{s, s.Resize}
		})
	})
}

type sized struct {
	numberMap
	resize func(entries int) error
}

func TestResizeKeepsTheOrder(t *testing.T) {
	forEngines(t, func(t *testing.T, open func(config) sized) {
		for _, singleOwner := range []bool{true, false} {
			const n = 16_000
			s := open(config{entries: n, policy: cache.FIFO, singleOwner: singleOwner})
			pourKeys(t, s, 0, n)
			must(t, s.resize(n/2))
			pourKeys(t, s, n, n+n/4)
			old, young := keysHeld(s, 0, n*5/8), keysHeld(s, n*7/8, n+n/4)
			if singleOwner && old != 0 || old > stragglers(s.numberMap, n) || young != n*3/8 {
				t.Errorf("%d old keys stayed, and %d young ones", old, young)
			}
		}
	})
}

// resizeUnderWrites has writers add one to keys, while resize is called until it reports false.
// That is told how many of its earlier calls overlapped an update, which one at least must. It
// returns how many updates the writers made.
func resizeUnderWrites(t *testing.T, writers uint64, update func(writer, i uint64) error, resize func(i, overlaps int) bool) uint64 {
	var stop atomic.Bool
	var added atomic.Uint64
	var wg sync.WaitGroup
	for w := range writers {
		wg.Add(1)
		go func() {
			defer wg.Done()
			for i := w; !stop.Load(); i++ {
				if err := update(w, i); err != nil {
					t.Error(err)
					return
				}
				added.Add(1)
			}
		}()
	}
	overlaps := 0
	for i, more := 0, true; more; i++ {
		before := added.Load()
		if more = resize(i, overlaps); added.Load() > before {
			overlaps++
		}
	}
	stop.Store(true)
	if wg.Wait(); overlaps == 0 {
		t.Error("no Resize overlapped an update")
	}
	return added.Load()
}

func unsteady(steady, deleted, back bool) error {
	if steady && deleted && !back {
		return nil
	}
	return fmt.Errorf("steady %v, deleted %v, back %v", steady, deleted, back)
}

func TestResizeLosesNoUpdate(t *testing.T) {
	const writers = 3
	forEngines(t, func(t *testing.T, open func(config) sized) {
		// The largest size is past the one at which a Table releases pages as it goes.
		const keys = 2000
		s := open(config{entries: 2 * keys, noEvict: true, memory: scribbled})
		for key := range uint64(keys) {
			must(t, s.Set(key, 0))
		}
		least := keys + writers
		if _, evicts := s.numberMap.(*cacheStore); evicts {
			least *= 2
		}
		sizes := []int{least, 100_000, 3 * keys, 70_000, least}
		added := resizeUnderWrites(t, writers, func(w, i uint64) error {
			_, err := s.Update(scramble(i)%keys, cache.Forever, func(old uint64, _ bool) (uint64, cache.Action) { return old + 1, cache.Store })
			_, steady := s.Get(i % keys)
			err = errors.Join(err, s.Set(keys+w, i))
			deleted := s.Delete(keys + w)
			_, back := s.Get(keys + w)
			return errors.Join(err, unsteady(steady, deleted, back))
		}, func(i, overlaps int) bool {
			must(t, s.resize(sizes[i%len(sizes)]))
			return i+1 < len(sizes) || overlaps == 0 && i < 200
		})
		for key := range uint64(keys) {
			value, _ := s.Get(key)
			added -= value
		}
		if must(t, s.Audit()); added != 0 {
			t.Errorf("%d updates were lost", added)
		}
	})
	t.Run("Cache of every size", func(t *testing.T) {
		const keys = 300
		size := func(key uint64) int { return 8 + sizesUpTo(10_000)(key) }
		c := newCache(t, cache.Options{MaxBytes: 2 << 20, EntryBytes: 128, Memory: scribbled})
		for key := range uint64(keys) {
			must(t, c.Set(decimal(key), make([]byte, size(key))))
		}
		added := resizeUnderWrites(t, writers, func(w, i uint64) error {
			defer runtime.Gosched()
			_, err := c.Update(nil, decimal(scramble(i)%keys), cache.Forever, func(old []byte, found bool) ([]byte, cache.Action) {
				if !found {
					return nil, cache.Keep
				}
				binary.LittleEndian.PutUint64(old, binary.LittleEndian.Uint64(old)+1)
				return old, cache.Store
			})
			_, steady := c.Peek(nil, decimal(i%keys))
			own := decimal(keys + w)
			err = errors.Join(err, c.SetFrom(own, bytes.NewReader(noise()), size(i), time.Hour))
			deleted := c.Delete(own)
			return errors.Join(err, unsteady(steady, deleted, c.Has(own)))
		}, func(i, overlaps int) bool {
			must(t, c.Resize(int64(2+i%3*3)<<20))
			return overlaps < 6 && i < 200
		})
		for _, value := range c.All() {
			added -= binary.LittleEndian.Uint64(value)
		}
		if must(t, c.Audit()); added != 0 || c.Len() != keys {
			t.Errorf("%d updates were lost, in %d keys", added, c.Len())
		}
	})
}

func TestIteratingAcrossResizes(t *testing.T) {
	forBoth(t, func(t *testing.T, open opener) {
		for _, collide := range []bool{false, true} {
			const n = 3000
			s, least := open(t, config{entries: 2 * n, collide: collide, memory: scribbled}), n
			if _, inexact := s.(*cacheStore); inexact {
				least = 2 * n
			}
			pourKeys(t, s, 0, n)
			var wg sync.WaitGroup
			for round := range uint64(4) {
				seen := make([]int, n)
				for key := range s.keys() {
					if seen[key]++; key%1000 == 0 {
						must(t, s.resize(least+int(round*(scramble(key)%(3*n)))))
					} else if key%1000 == 1 { // and one that is under way as the loop goes on
						wg.Add(1)
						go func() {
							defer wg.Done()
							s.resize(2*n + int(key))
						}()
						runtime.Gosched()
					}
				}
				if key := slices.IndexFunc(seen, func(times int) bool { return times != 1 }); key >= 0 {
					t.Errorf("collide %v: key %d came %d times", collide, key, seen[key])
				}
			}
			wg.Wait()
		}
	})
}

func TestMemoryIsGivenBackOnShrinking(t *testing.T) {
	if testing.Short() {
		t.Skip("fills 128 MiB several times")
	}
	const slack = 8 << 20 // huge pages come 2 MiB at a time
	// measure returns what is resident when full, the most above that, and what is left after each call.
	measure := func(t *testing.T, w *ramWatch, toQuarter, reset func() error) (full, rise, shrunk, empty int64) {
		full = w.resident()
		rise = allocated(func() { must(t, toQuarter()) })
		rise += w.peak - w.garbage - full
		shrunk = w.resident()
		must(t, reset())
		empty = w.resident()
		t.Logf("MiB: %d when full, %d more at most, %d at a quarter, %d after Reset", full>>20, rise>>20, shrunk>>20, empty>>20)
		return full, rise, shrunk, empty
	}
	t.Run("Cache", func(t *testing.T) {
		const budget, newIndex = 128 << 20, 128 << 20 / 4 / 5
		for _, size := range []int{124, 300_000} {
			w := newRAMWatch(t)
			c := newCache(t, cache.Options{MaxBytes: budget, Memory: arena.Options{System: w}})
			pour(t, c, budget, noise(), fixed(size))
			_, rise, shrunk, empty := measure(t, w, func() error { return c.Resize(budget / 4) }, c.Reset)
			if rise > newIndex+slack || shrunk > budget/4+slack || empty > slack {
				t.Error("want little more than the new index, a quarter, and nothing")
			}
		}
	})
	forLayouts(t, func(t *testing.T, open func(config) resizer) {
		const n = 1_000_000
		w := newRAMWatch(t)
		s := open(config{entries: n, memory: arena.Options{System: w}})
		pourKeys(t, s, 0, n)
		full, rise, shrunk, empty := measure(t, w, func() error { return s.Resize(n / 4) }, s.Reset)
		if rise > full/16+slack || shrunk > full/4+slack || empty > slack/4 {
			t.Error("want little more than when full, a quarter, and nothing")
		}
	})
}

func TestReset(t *testing.T) {
	forBoth(t, func(t *testing.T, open opener) {
		for _, c := range []config{{entries: 6000, mixed: true}, {entries: 21, noEvict: true}} {
			const n = 20
			c.memory, c.onRemove = scribbled, func(key, _ uint64, cause cache.Cause) { t.Errorf("key %d is reported as %v", key, cause) }
			s := open(t, c)
			fill(t, s, 0, n, time.Hour)
			before := s.Stats()
			value, err := s.GetOrLoad(t.Context(), n, func(context.Context) (uint64, time.Duration, error) { return 7, cache.Forever, s.Reset() })
			if must(t, err); value != 7 || present(s, 0, n+1) != 0 || s.Len() != 0 || s.Stats().BytesUsed != 0 {
				t.Errorf("the load gave %d, with %+v", value, s.Stats())
			}
			fill(t, s, 0, n, time.Hour)
			if must(t, s.Audit()); present(s, 0, n+1) != n || s.Stats().Sets != 2*n || s.Stats().BytesMapped != before.BytesMapped {
				t.Errorf("after refilling: %+v", s.Stats())
			}
		}
	})
}
