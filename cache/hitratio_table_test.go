package cache_test

import (
	"bufio"
	"compress/gzip"
	"encoding/csv"
	"math"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/offheap/offheap/cache"
	"github.com/offheap/offheap/internal/testenv"
)

func sharedLines(t *testing.T, name string) *bufio.Scanner {
	f, err := os.Open(testenv.Shared(t, name))
	must(t, err)
	t.Cleanup(func() { f.Close() })
	z, err := gzip.NewReader(f)
	must(t, err)
	return bufio.NewScanner(z)
}

func readTrace(t *testing.T, name string) (keys []uint32) {
	lines := sharedLines(t, "traces/"+name+".txt.gz")
	for lines.Scan() {
		word, _, _ := strings.Cut(lines.Text(), " ")
		key, err := strconv.ParseUint(word, 10, 32)
		must(t, err)
		keys = append(keys, uint32(key))
	}
	must(t, lines.Err())
	return keys
}

// hitPercent replays a trace: get, and set on a miss.
func hitPercent(t *testing.T, keys []uint32, entries int, p cache.Policy) float64 {
	table := newTable(t, cache.TableOptions[uint32, uint32]{MaxEntries: entries, Policy: p})
	defer table.Close()
	for _, key := range keys {
		if value, ok := table.Get(key); !ok {
			must(t, table.Set(key, ^key))
		} else if value != ^key {
			t.Fatalf("key %d has the value %d", key, value)
		}
	}
	return 100 * float64(table.Stats().Hits) / float64(len(keys))
}

func TestPoliciesMatchTheirSimulations(t *testing.T) {
	keys := readTrace(t, "web07")
	for p, want := range map[cache.Policy]float64{cache.FIFO: 47.88, cache.Popular: 51.16, cache.Adaptive: 54.29} {
		got := hitPercent(t, keys, 1024, p)
		if t.Logf("%v: %.2f%%", p, got); math.Abs(got-want) > 0.3 {
			t.Errorf("%v hits %.2f%%, want %.2f%%", p, got, want)
		}
	}
}

func TestAdaptiveBeatsOtterOnTraces(t *testing.T) {
	t.Parallel()
	if testing.Short() {
		t.Skip("replays 56 million requests")
	}
	f, err := os.Open(testenv.Shared(t, "traces/hit-ratios.csv"))
	must(t, err)
	defer f.Close()
	rows, err := csv.NewReader(f).ReadAll()
	must(t, err)
	rows = rows[1:]
	var keys []uint32
	sum, worst := 0.0, math.Inf(1)
	for i, row := range rows {
		if i == 0 || row[0] != rows[i-1][0] {
			keys = readTrace(t, row[0])
		}
		entries, err := strconv.Atoi(row[1])
		must(t, err)
		otter, err := strconv.ParseFloat(row[3], 64)
		must(t, err)
		got := hitPercent(t, keys, entries, cache.Adaptive)
		t.Logf("%-12s %7d: %5.2f%%, otter %5.2f%%, simulated %s%%", row[0], entries, got, otter, row[9])
		sum, worst = sum+got-otter, min(worst, got-otter)
	}
	mean := sum / float64(len(rows))
	if t.Logf("against otter: %+.2f points on average, %+.2f at worst", mean, worst); mean < 1.65 || worst <= -1 {
		t.Error("want at least +1.65, and better than -1")
	}
}
