// Soak runs random operations on caches for a long time, checking every value.
//
//	go run ./soak -ops 1000000000
//
// It goes through GOMAXPROCS of 1, 2 and 16 with 1 to 10,000 goroutines, forcing
// collections as it goes. Resets and a few large values keep the Caches' indexes growing
// and shrinking. It fails on a wrong value, a stall, or RSS that grows.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/pprof"
	"sync"
	"sync/atomic"
	"time"

	"github.com/offheap/offheap/cache"
	"github.com/offheap/offheap/verify/internal/subject"
)

func main() {
	ops := flag.Int64("ops", 100_000_000, "operations in all")
	seed := flag.Uint64("seed", rand.Uint64(), "seed of the operations, though not of their interleaving")
	flag.Parse()
	if err := soak(os.Stdout, *ops, *seed); err != nil {
		fmt.Fprintln(os.Stderr, "soak:", err)
		os.Exit(1)
	}
}

var (
	processors = []int{1, 2, 16}
	goroutines = []int{1, 2, 16, 500, 10_000}
)

const (
	laps         = 3 // over every pair of the above
	stallAfter   = time.Minute
	maxRSSGrowth = 8 << 20 // from the end of the first lap to the end of the last
)

func soak(w io.Writer, ops int64, seed uint64) error {
	if ops < 1 {
		return errors.New("-ops must be positive")
	}
	targets, err := openTargets()
	if err != nil {
		return err
	}
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	fmt.Fprintf(w, "seed %d\n", seed)
	phases := int64(laps * len(processors) * len(goroutines))
	var total, settled, rss int64
	for lap := range laps {
		for _, procs := range processors {
			runtime.GOMAXPROCS(procs)
			for _, n := range goroutines {
				seed++
				done, err := phase(targets, n, (ops+phases-1)/phases, seed)
				if err != nil {
					return err
				}
				total, rss = total+done, residentBytes()
				fmt.Fprintf(w, "GOMAXPROCS %2d, %5d goroutines: %13d operations, RSS %.1f MiB\n", procs, n, total, float64(rss)/(1<<20))
			}
		}
		for _, t := range targets { // or RSS would depend on the last Resize and Reset
			if err := errors.Join(t.Reset(), t.Rescale(100)); err != nil {
				return err
			}
		}
		if rss = residentBytes(); lap == 0 {
			settled = rss
		}
	}
	if rss > settled+maxRSSGrowth {
		return fmt.Errorf("RSS grew from %d to %d bytes", settled, rss)
	}
	for _, t := range targets {
		s := t.Stats()
		fmt.Fprintf(w, "%-22s %d hits, %d misses, %d evictions, %d expirations\n", t.name, s.Hits, s.Misses, s.Evictions, s.Expirations)
		err = errors.Join(err, t.Close())
	}
	fmt.Fprintf(w, "%d operations, no wrong value\n", total)
	return err
}

type target struct {
	subject.Subject
	name string
	keys uint64
}

func openTargets() (targets []target, err error) {
	add := func(name string, keys uint64) func(subject.Subject, error) {
		return func(s subject.Subject, e error) {
			targets, err = append(targets, target{s, name, keys}), errors.Join(err, e)
		}
	}
	// Most values are small, and one in 4,096 has any size that is allowed.
	sizes := func(budget uint64) func(uint64) int {
		return func(r uint64) int {
			switch {
			case r%4096 == 0:
				return int(r >> 12 % (budget/8 - 40))
			case r%64 == 0:
				return int(r >> 12 % 4000)
			}
			return int(r >> 12 % 150)
		}
	}
	type options = cache.TableOptions[subject.Key, subject.Value]
	add("Table, 20,000", 50_000)(subject.NewTable(options{MaxEntries: 20_000}, false))
	add("Table, 5, Popular", 16)(subject.NewTable(options{MaxEntries: 5, Policy: cache.Popular}, true))
	add("Table, NoEvict, lists", 2000)(subject.NewTable(options{MaxEntries: 1500, NoEvict: true, Hash: cache.PrefixHash}, true))
	add("Cache, 4 MiB", 40_000)(subject.NewCache(cache.Options{MaxBytes: 4 << 20}, sizes(4<<20), false))
	add("Cache, 64 KiB, FIFO", 400)(subject.NewCache(cache.Options{MaxBytes: 64 << 10, Policy: cache.FIFO}, sizes(64<<10), false))
	add("Cache, 1 MiB, lists", 8000)(subject.NewCache(cache.Options{MaxBytes: 1 << 20, Hash: cache.PrefixHash}, sizes(1<<20), true))
	return targets, err
}

// phase shares at least ops operations among n goroutines, and watches them.
func phase(targets []target, n int, ops int64, seed uint64) (int64, error) {
	const batch = 256
	var begun, done atomic.Int64
	var wg sync.WaitGroup
	failed, start, finished := make(chan error, n), make(chan struct{}), make(chan struct{})
	for id := range n {
		wg.Add(1)
		go func() {
			defer wg.Done()
			r := rand.New(rand.NewPCG(seed, uint64(id)))
			for <-start; begun.Add(batch)-batch < ops; done.Add(batch) {
				t := &targets[r.IntN(len(targets))]
				for range batch {
					if err := operate(t, r); err != nil && !errors.Is(err, cache.ErrFull) {
						failed <- fmt.Errorf("%s: %w", t.name, err)
						return
					}
				}
				if r.IntN(4) == 0 { // or most of 10,000 goroutines would find the work done
					runtime.Gosched()
				}
			}
		}()
	}
	close(start)
	go func() { wg.Wait(); close(finished) }()

	tick := time.NewTicker(250 * time.Millisecond)
	defer tick.Stop()
	for last, since := int64(0), time.Now(); ; {
		select {
		case err := <-failed:
			return 0, err
		case <-finished:
			if len(failed) > 0 {
				return 0, <-failed
			}
			return done.Load(), nil
		case <-tick.C:
			if now := done.Load(); now != last {
				last, since = now, time.Now()
			} else if time.Since(since) > stallAfter {
				pprof.Lookup("goroutine").WriteTo(os.Stderr, 1)
				return 0, fmt.Errorf("no progress for %v", stallAfter)
			}
			runtime.GC()
		}
	}
}

// operate makes one call. The subject panics if it reads a wrong value.
func operate(t *target, r *rand.Rand) (err error) {
	x := r.Uint64()
	key, value := (x&0xffff)*(x>>16&0xffff)*t.keys>>32, x|1<<63 // low keys are the hottest
	ttl := time.Duration(1 + x>>40)
	switch op := x >> 32 % 256; {
	case op < 138:
		t.Get(key)
	case op < 141:
		t.Has(key)
	case op < 145:
		t.Stream(key)
	case op < 148:
		t.GetAndTouch(key, ttl)
	case op < 149:
		err = t.Refresh(key, value)
	case op < 150:
		_, err = t.LoadBatch([]uint64{key, key + 1, key / 2}, func(uint64) uint64 { return value })
	case op < 195:
		err = t.SetTTL(key, value, cache.Forever)
	case op < 215:
		err = t.SetTTL(key, value, ttl)
	case op < 225:
		t.Delete(key)
	case op < 233:
		_, err = t.Swap(key, value)
	case op < 241:
		_, err = t.SetIfAbsent(key, value)
	case op < 247:
		t.Touch(key, ttl)
	case op < 253:
		t.GetBatch(&[4]uint64{key, key + 1, key / 2, key / 3})
	case op < 255:
		_, err = t.GetOrLoad(context.Background(), key, value)
	case r.IntN(1000) == 0:
		t.DeleteExpired()
	case r.IntN(1000) == 0:
		t.Purge(key)
	case r.IntN(500) == 0: // never below the first size, which the values may need
		err = t.Rescale(100 + r.IntN(100))
	case r.IntN(5000) == 0:
		err = t.Reset()
	case r.IntN(10) == 0:
		t.Scan(50)
	default:
		t.Peek(key)
	}
	return err
}

// residentBytes returns the RSS once the Go heap has given back what it can, or
// zero where /proc does not tell.
func residentBytes() int64 {
	runtime.GC() // the subjects' pooled buffers outlive one collection
	debug.FreeOSMemory()
	statm, _ := os.ReadFile("/proc/self/statm")
	var size, resident int64
	fmt.Sscan(string(statm), &size, &resident)
	return resident * int64(os.Getpagesize())
}
