package replay

import (
	"fmt"
	"runtime/debug"
	"strings"
	"testing"

	"github.com/offheap/offheap/arena"
	"github.com/offheap/offheap/cache"
	"github.com/offheap/offheap/cmd/offheap/internal/trace"
	"github.com/offheap/offheap/internal/testenv"
)

// Each trace is the longest for which Survey still picks a budget.
func TestFootprintHoldsEveryKey(t *testing.T) {
	const keyBytes = 8
	o := trace.Options{Columns: trace.Columns{Key: "1", Size: "2", TTL: "3", Time: "4"}}
	for _, budget := range []int64{minCacheBytes, 512 << 10} {
		for _, size := range []int{4, 24, 116, 1000, 5000} {
			keys := int(float64(budget-cacheOverhead) / packingSlack / float64(keyBytes+size+entryOverhead))
			var text strings.Builder
			for i := range 2 * keys {
				fmt.Fprintf(&text, "%0*d %d 60 0\n", keyBytes, i%keys, size)
			}
			source, err := trace.Open(strings.NewReader(text.String()), o)
			if err != nil {
				t.Fatal(err)
			}
			f, err := Survey(source, 1, func(int64) {})
			if err != nil || f.Bytes != budget {
				t.Fatalf("%d values of %d bytes: %+v, %v; want %d", keys, size, f, err, budget)
			}
			if r := run(t, text.String(), o, f.Capacity); r.Hits != int64(keys) {
				t.Errorf("%d bytes held %d of %d values of %d bytes", budget, r.Hits, keys, size)
			}
		}
	}
}

func TestMemoryBytesOfATable(t *testing.T) {
	const entries = 1 << 17
	config := Config{Nodes: 1, Capacities: []Capacity{{Entries: entries}}, Policies: []cache.Policy{cache.Adaptive}}
	debug.FreeOSMemory()
	before := testenv.RSS(t)
	table, err := cache.NewTable(cache.TableOptions[digest, uint64]{MaxEntries: entries, Memory: arena.Options{HugePages: arena.HugeNever}})
	if err != nil {
		t.Fatal(err)
	}
	defer table.Close()
	r := &request{Request: trace.Request{TTL: 1 << 50}}
	for r.digest[0] = range 2 * uint64(entries) {
		tableStore{table}.set(r)
	}
	debug.FreeOSMemory()
	if got, want := float64(testenv.RSS(t)-before), config.MemoryBytes(); got > want*1.5 || got < want/2 {
		t.Errorf("an entry takes %.0f bytes, not about %.0f", got/entries, want/entries)
	}
}

// Values of a few KiB pack least well, and a ring's busiest node gets more than its share of them.
func TestFootprintHoldsEveryKeyOfAFleet(t *testing.T) {
	const nodes = 4
	for _, size := range []int{400, 2000} {
		for keys := 1_000_000 / size; keys < 2_000_000/size; keys += keys / 10 {
			var text strings.Builder
			for i := range 2 * keys {
				fmt.Fprintf(&text, "%08d %d\n", i%keys, size)
			}
			open := func() trace.Source {
				source, err := trace.Open(strings.NewReader(text.String()), trace.Options{})
				if err != nil {
					t.Fatal(err)
				}
				return source
			}
			f, err := Survey(open(), nodes, func(int64) {})
			if err != nil {
				t.Fatal(err)
			}
			r, err := Run(open(), Config{Nodes: nodes, Capacities: []Capacity{f.Capacity}, Policies: []cache.Policy{cache.FIFO}}, func(int64) {})
			if err != nil {
				t.Fatal(err)
			}
			if r[0].Hits != int64(keys) {
				t.Errorf("%d bytes a node held %d of %d values of %d bytes", f.Bytes, r[0].Hits, keys, size)
			}
		}
	}
}
