package interop

// The recipes of docs/production.md.

import (
	"fmt"
	"net/http/httptest"
	"runtime/debug"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/offheap/offheap/arena"
	"github.com/offheap/offheap/cache"
	"github.com/offheap/offheap/internal/testenv"
)

func cacheCollector(name string, stats func() cache.Stats) prometheus.Collector {
	return prometheus.CollectorFunc(func(ch chan<- prometheus.Metric) {
		send := func(metric, help string, kind prometheus.ValueType, v int64) {
			desc := prometheus.NewDesc("offheap_cache_"+metric, help, nil, prometheus.Labels{"cache": name})
			ch <- prometheus.MustNewConstMetric(desc, kind, float64(v))
		}
		s := stats()
		send("hits_total", "Reads that found their key.", prometheus.CounterValue, s.Hits)
		send("misses_total", "Reads that did not.", prometheus.CounterValue, s.Misses)
		send("sets_total", "Values stored.", prometheus.CounterValue, s.Sets)
		send("evictions_total", "Entries removed to make room.", prometheus.CounterValue, s.Evictions)
		send("expirations_total", "Expired entries reclaimed.", prometheus.CounterValue, s.Expirations)
		send("loads_total", "Calls of a loader.", prometheus.CounterValue, s.Loads)
		send("load_errors_total", "Those that failed.", prometheus.CounterValue, s.LoadErrors)
		send("loads_dropped_total", "Loaded values that were not stored.", prometheus.CounterValue, s.LoadsDropped)
		send("recoveries_total", "Writes whose process died.", prometheus.CounterValue, s.Recoveries)
		send("entries", "Entries held.", prometheus.GaugeValue, s.Entries)
		send("used_bytes", "Bytes that entries take.", prometheus.GaugeValue, s.BytesUsed)
		send("mapped_bytes", "Bytes mapped.", prometheus.GaugeValue, s.BytesMapped)
	})
}

func TestPrometheusRecipe(t *testing.T) {
	c, err := cache.New(cache.Options{MaxBytes: 1 << 20})
	check(t, err)
	defer c.Close()
	table, err := cache.NewTable(cache.TableOptions[int, int]{MaxEntries: 10})
	check(t, err)
	defer table.Close()

	registry := prometheus.NewPedanticRegistry()
	registry.MustRegister(
		cacheCollector("responses", c.HandleStats),
		cacheCollector("limits", table.Stats),
		prometheus.NewGaugeFunc(
			prometheus.GaugeOpts{Name: "offheap_mapped_bytes", Help: "All memory mapped off the heap."},
			func() float64 { return float64(arena.Mapped()) }),
	)

	check(t, c.Set("a", []byte("1")))
	for _, key := range []string{"a", "a", "b"} {
		c.Get(nil, key)
	}
	for i := range 13 {
		check(t, table.Set(i, i))
	}

	server := httptest.NewServer(promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	defer server.Close()
	page, _ := fetch(t, "GET", server.URL)
	for _, want := range []string{
		"# TYPE offheap_cache_hits_total counter",
		`offheap_cache_hits_total{cache="responses"} 2`,
		`offheap_cache_misses_total{cache="responses"} 1`,
		`offheap_cache_sets_total{cache="limits"} 13`,
		`offheap_cache_load_errors_total{cache="responses"} 0`,
		`offheap_cache_entries{cache="responses"} 1`,
		`offheap_cache_entries{cache="limits"} 10`,
		`offheap_cache_evictions_total{cache="limits"} 3`,
		fmt.Sprint(`offheap_cache_mapped_bytes{cache="responses"} `, float64(c.Stats().BytesMapped)),
		fmt.Sprint("offheap_mapped_bytes ", float64(arena.Mapped())),
	} {
		if !strings.Contains(page, "\n"+want+"\n") {
			t.Errorf("no line %s in:\n%s", want, page)
		}
	}
}

// limitHeap gives the Go runtime what the off-heap memory leaves of 90% of limit.
func limitHeap(limit int64) error {
	rest := limit/10*9 - arena.Mapped()
	if rest <= 0 {
		return fmt.Errorf("%d bytes off the heap leave no room in %d", arena.Mapped(), limit)
	}
	debug.SetMemoryLimit(rest)
	return nil
}

func TestMemoryLimitRecipe(t *testing.T) {
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(-1))
	c, err := cache.New(cache.Options{MaxBytes: 500 << 20})
	check(t, err)
	defer c.Close()

	check(t, limitHeap(1000<<20))
	if got := debug.SetMemoryLimit(-1) >> 20; got < 399 || got > 410 {
		t.Errorf("the heap may take %d MiB, want about 400", got)
	}
	if limitHeap(500<<20) == nil {
		t.Error("a limit that the cache alone fills was accepted")
	}
}

func TestPrefaultRecipe(t *testing.T) {
	debug.FreeOSMemory() // so that the heap does not shrink meanwhile
	before := testenv.RSS(t)
	c, err := cache.New(cache.Options{
		MaxBytes: 64 << 20,
		Memory:   arena.Options{Prefault: true},
	})
	check(t, err)
	defer c.Close()
	if grown := testenv.RSS(t) - before; grown < 32<<20 {
		t.Errorf("only %d bytes became resident", grown)
	}
}
