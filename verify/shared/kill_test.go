package shared

import (
	"bytes"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/offheap/offheap/cache"
)

var kills = flag.Int("kills", 120, "processes that TestKills kills")

func TestKills(t *testing.T) {
	t.Run("roomy", func(t *testing.T) { killWorkers(t, newSite(t, 8<<20, cache.Adaptive), false, *kills/2) })
	t.Run("evicting", func(t *testing.T) { killWorkers(t, newSite(t, 768<<10, cache.Adaptive), true, *kills/4) })
	t.Run("evictingFIFO", func(t *testing.T) { killWorkers(t, newSite(t, 768<<10, cache.FIFO), true, *kills-*kills/2-*kills/4) })
}

// killWorkers kills n processes in turn, while others and this one work.
func killWorkers(t *testing.T, s *site, evicts bool, n int) {
	s.evicts.Store(evicts)
	c := s.open(0, cache.Options{})
	defer c.Close()
	var stop atomic.Bool
	var wg sync.WaitGroup
	var survivors [perProcess]worker
	for i := range survivors {
		w := &survivors[i]
		*w = worker{site: s, c: c, number: mortals*perProcess + i}
		wg.Add(1)
		go func() {
			defer wg.Done()
			for ; !stop.Load(); time.Sleep(50 * time.Microsecond) { // which lets the killer run
				for range 20 {
					w.step()
				}
			}
		}()
	}

	var children [mortals]*child
	var during [activities]int
	kill := func(i int) {
		if children[i] == nil {
			return
		}
		children[i].end()
		children[i] = nil
		for j := range perProcess {
			during[s.doing[i*perProcess+j].Swap(resting)]++
		}
	}
	for i := 0; i < n && !t.Failed() && !s.failed.Load(); i++ {
		kill(i % mortals)
		children[i%mortals] = s.start(t, "work", i%mortals)
		if children[i%mortals].line(); rand.IntN(8) == 0 {
			spin(rand.N(300 * time.Microsecond))
			kill(i % mortals)
		} else {
			children[i%mortals].line()
		}
	}
	for i := range children {
		kill(i)
	}
	stop.Store(true)
	wg.Wait()

	w := &survivors[0]
	for key := range keys {
		w.read(key, false)
	}
	w.increment()
	if s.failed.Load() {
		t.Fatal("a worker failed")
	}
	stats := c.Stats()
	var where []string
	for a, count := range during[opening:] {
		where = append(where, fmt.Sprintf("%d in %s", count, activityNames[opening+a]))
	}
	t.Logf("%d kills, %d calls, %d recoveries; workers died %s", n, s.calls.Load(), stats.Recoveries, strings.Join(where, ", "))
	t.Logf("the survivors' longest write took %v", max(survivors[0].longest, survivors[1].longest))
	if evicts != (stats.Evictions > 0) {
		t.Errorf("%d evictions", stats.Evictions)
	}
	if stats.Recoveries == 0 && n >= 30 {
		t.Error("no process was killed in a write")
	}
	checkNoLeak(t, s, c)
}

// spin waits for less time than a sleep can.
func spin(d time.Duration) {
	for start := time.Now(); time.Since(start) < d; {
	}
}

// checkNoLeak requires a cache to hold about as much as a new one, and to count it rightly.
func checkNoLeak(t *testing.T, s *site, c *cache.Cache) {
	fresh := s.open(1, cache.Options{})
	defer fresh.Close()
	// Under Adaptive, new keys leave the main queue alone, and with it what garbage the
	// engine tolerates there.
	percent := 90
	if cache.Policy(s.policy.Load()) == cache.Adaptive {
		percent = 75
	}
	for _, size := range []int{8, 500} { // which fill the index, and the log
		fill := func(c *cache.Cache) int {
			c.Clear()
			for key := range 3 * int(s.maxBytes.Load()) / max(size, 64) {
				check(c.Set(name(key), noise[:size]))
			}
			return len(slices.Collect(c.Keys()))
		}
		has, want := fill(c), fill(fresh)
		drift, recoveries := int64(c.Len()-has), c.Stats().Recoveries
		t.Logf("it holds %d values of %d bytes, and a new cache %d; Len is off by %d", has, size, want, drift)
		if has < want*percent/100 || max(drift, -drift) > recoveries {
			t.Error("the kills have left their mark")
		}
	}
}

// create is the role of a process that makes a cache, and puts a value in it.
func create(s *site, number int) {
	fmt.Println("opening")
	c := s.open(number, cache.Options{})
	s.arrived.Add(1)
	check(c.Set("first", noise[:100]))
	fmt.Println("open")
	awaitParent()
}

func TestKillsDuringCreation(t *testing.T) {
	s, n := newSite(t, 1<<20, cache.Adaptive), max(20, *kills/10)
	limit := time.Millisecond // which settles where half the kills come too late
	for i := range n {
		before, creator := s.arrived.Load(), s.start(t, "create", i)
		creator.line()
		spin(rand.N(limit))
		if creator.end(); s.arrived.Load() == before {
			limit = min(limit*5/4, time.Second)
		} else {
			limit = max(limit*4/5, time.Microsecond)
		}
		c := s.open(i, cache.Options{})
		if value, ok := c.Get(nil, "first"); ok && !bytes.Equal(value, noise[:100]) {
			t.Fatalf("the creator's value is %x", value)
		}
		check(c.Set("second", noise[:100<<10]))
		if value, _ := c.Get(nil, "second"); !bytes.Equal(value, noise[:100<<10]) || c.Stats().Discarded {
			t.Fatalf("got %d bytes, and %+v", len(value), c.Stats())
		}
		check(c.Close())
		os.Remove(s.path(i)) // or else it goes with the site
	}
	t.Logf("%d kills, %d of them before Open had returned", n, int64(n)-s.arrived.Load())
}

// hammer is the role of a process that has the whole cache resident, and writes one key.
func hammer(s *site, _ int) {
	var o cache.Options
	o.Memory.Prefault = true
	c := s.open(0, o)
	go func() {
		for {
			check(c.Set("hot", noise[:200]))
		}
	}()
	fmt.Println("open")
	awaitParent()
}

// BenchmarkStall measures the time from the kill of a process until another has written
// the key that it was writing, in a full cache. It counts only kills that needed a recovery.
func BenchmarkStall(b *testing.B) {
	for _, mib := range []int64{16, 1024} {
		b.Run(fmt.Sprint(mib, "MiB"), func(b *testing.B) {
			s := newSite(b, mib<<20, cache.Adaptive)
			c := s.open(0, cache.Options{})
			defer c.Close()
			for key := range int(mib << 10) {
				check(c.Set(name(key), noise[:1000]))
			}
			var stalls []time.Duration
			for b.Loop() {
				for before := c.Stats().Recoveries; c.Stats().Recoveries == before && !b.Failed(); {
					victim := s.start(b, "hammer", 0)
					victim.line()
					time.Sleep(time.Millisecond)
					start := time.Now()
					victim.cmd.Process.Kill()
					spin(100 * time.Microsecond) // for the signal to arrive
					check(c.Set("hot", noise[:200]))
					if took := time.Since(start); c.Stats().Recoveries > before {
						stalls = append(stalls, took)
					}
					victim.end()
				}
			}
			slices.Sort(stalls)
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(stalls[len(stalls)/2].Seconds()*1000, "median-ms")
			b.ReportMetric(stalls[len(stalls)-1].Seconds()*1000, "longest-ms")
		})
	}
}
