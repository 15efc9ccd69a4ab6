package cache_test

import (
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/offheap/offheap/cache"
)

// Each of two goroutines writes its own key and then reads the other's. If a write could
// return while it was still in the processor's store buffer, both might read old values.
// No schedule test can show that, and nor can a history whose clock is an atomic counter.
func TestTableWritesAreVisibleWhenTheyReturn(t *testing.T) {
	if min(runtime.NumCPU(), runtime.GOMAXPROCS(0)) < 2 {
		t.Skip("calls cannot overlap on one CPU")
	}
	t.Run("word", testWritesAreVisible[[1]uint64])
	t.Run("wide", testWritesAreVisible[[2]uint64])
}

// Every round is checked, but only those in which both goroutines ran at once count.
func testWritesAreVisible[V [1]uint64 | [2]uint64](t *testing.T) {
	// Goroutines that share a CPU overtake each other only when it switches between them.
	const leastInARound = 200
	// A missing fence can take some 200,000 of them to show.
	leastInAll := unlessShort(500_000, 20_000)
	table := newTable(t, cache.TableOptions[int, V]{MaxEntries: 1000})
	overtakings := 0
	for giveUp := time.Now().Add(2 * time.Minute); overtakings < leastInAll; {
		if time.Now().After(giveUp) {
			t.Fatalf("the calls overlapped only %d times, and not in the last two minutes", overtakings)
		}
		saw, changes := writeAndReadAcross(t, table, 50_000), 0
		for i, seen := range saw[0] {
			if j := seen + 1; j < uint64(len(saw[1])) && saw[1][j] < uint64(i) {
				t.Fatalf("one wrote %d and read %d; the other wrote %d and read %d", i, seen, j, saw[1][j])
			}
			if i > 0 && seen != saw[0][i-1] {
				changes++
			}
		}
		if changes >= leastInARound {
			overtakings, giveUp = overtakings+changes, time.Now().Add(2*time.Minute)
		}
	}
}

// writeAndReadAcross has two goroutines each count to n under its own key. saw[g][i] is what
// g read of the other's count after it had written i.
func writeAndReadAcross[V [1]uint64 | [2]uint64](t *testing.T, table *cache.Table[int, V], n int) (saw [2][]uint64) {
	for g := range saw {
		saw[g] = make([]uint64, n)
		must(t, table.Set(g, *new(V)))
	}
	var arrived atomic.Int32
	var wg sync.WaitGroup
	for g, log := range saw {
		wg.Add(1)
		go func() {
			defer wg.Done()
			spread(g)
			for arrived.Add(1); arrived.Load() < 2; { // spins, so as to be running when the other starts
			}
			for i := range log {
				var v V
				v[0] = uint64(i)
				table.Set(g, v)
				v, _ = table.Get(1 - g)
				log[i] = v[0]
			}
		}()
	}
	wg.Wait()
	return saw
}
