package cache_test

import (
	"sync"
	"testing"

	"github.com/offheap/offheap/cache"
)

// Each of two goroutines writes its own key and then reads the other's. If a write could
// return while it was still in the processor's store buffer, both might read old values.
// No schedule test can show that, and nor can a history whose clock is an atomic counter.
func TestTableWritesAreVisibleWhenTheyReturn(t *testing.T) {
	t.Run("word", testWritesAreVisible[[1]uint64])
	t.Run("wide", testWritesAreVisible[[2]uint64])
}

func testWritesAreVisible[V [1]uint64 | [2]uint64](t *testing.T) {
	const n = 100_000
	table := newTable(t, cache.TableOptions[int, V]{MaxEntries: 1000})
	var saw [2][n + 2]uint64 // saw[g][i] is what g read after it had written i
	var wg sync.WaitGroup
	for g := range saw {
		wg.Add(1)
		go func() {
			defer wg.Done()
			for i := range uint64(n + 1) {
				var v V
				v[0] = i
				table.Set(g, v)
				v, _ = table.Get(1 - g)
				saw[g][i] = v[0]
			}
		}()
	}
	wg.Wait()
	for i, seen := range saw[0][:n+1] {
		if j := seen + 1; j <= n && saw[1][j] < uint64(i) {
			t.Fatalf("one wrote %d and read %d; the other wrote %d and read %d", i, seen, j, saw[1][j])
		}
	}
}
