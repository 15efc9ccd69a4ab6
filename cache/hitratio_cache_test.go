package cache_test

import (
	"strconv"
	"strings"
	"testing"

	"github.com/offheap/offheap/cache"
)

// A peerResult is a peer's RSS and hit ratio on a trace, when it is given 64 MiB.
type peerResult struct{ mib, percent float64 }

// peerResults are those of fastcache and freecache in the stand's cases cache/trace-*.
// Where a trace has no sizes, so many entries make up 64 MiB.
var peerResults = []struct {
	trace   string
	entries int
	peers   [2]peerResult
}{
	{"adaptsize", 8048, [2]peerResult{{64.9, 31.98}, {68.3, 34.81}}},
	{"corda", 4523, [2]peerResult{{60.9, 33.33}, {67.5, 33.33}}},
	{"corda", 18093, [2]peerResult{{65.6, 33.33}, {68.8, 33.33}}},
	{"oltp", 9344, [2]peerResult{{65.6, 56.29}, {68.5, 59.49}}},
	{"oltp", 37376, [2]peerResult{{66.6, 68.94}, {71.6, 71.47}}},
	{"orm-busy", 14371, [2]peerResult{{61.5, 89.99}, {68.2, 91.46}}},
	{"p12", 14312, [2]peerResult{{61.6, 6.44}, {70.6, 6.51}}},
	{"p12", 71564, [2]peerResult{{68.3, 16.29}, {73.3, 16.66}}},
	{"p12", 286259, [2]peerResult{{83.0, 45.19}, {80.5, 47.13}}},
	{"p3", 7625, [2]peerResult{{65.9, 1.54}, {68.4, 1.57}}},
	{"p3", 38127, [2]peerResult{{67.1, 4.44}, {72.1, 4.20}}},
	{"p3", 152508, [2]peerResult{{71.8, 42.73}, {80.6, 44.61}}},
	{"scarab-recs", 12918, [2]peerResult{{65.2, 47.56}, {68.8, 51.17}}},
	{"scarab-recs", 51673, [2]peerResult{{67.1, 65.66}, {72.5, 68.50}}},
	{"w106", 13690, [2]peerResult{{65.7, 83.68}, {63.6, 84.36}}},
	{"w106", 54760, [2]peerResult{{67.2, 91.32}, {72.0, 91.52}}},
	{"web07", 4096, [2]peerResult{{52.7, 56.26}, {66.8, 60.04}}},
}

// A request is a key of a trace, and its value's size if the trace has one.
type request struct{ key, size uint32 }

func readRequests(t *testing.T, name string) (requests []request) {
	lines := sharedLines(t, name+".txt.gz")
	for lines.Scan() {
		var numbers [2]uint64
		for i, word := range strings.Fields(lines.Text()) {
			var err error
			numbers[i], err = strconv.ParseUint(word, 10, 32)
			must(t, err)
		}
		requests = append(requests, request{uint32(numbers[0]), uint32(numbers[1])})
	}
	must(t, lines.Err())
	return requests
}

// cacheHitPercent replays a trace: get, and set on a miss.
func cacheHitPercent(t *testing.T, requests []request, budget int64, defaultSize int) float64 {
	c := newCache(t, cache.Options{MaxBytes: budget})
	defer c.Close()
	value := make([]byte, 8<<20)
	for _, r := range requests {
		key, size := [24]byte{byte(r.key), byte(r.key >> 8), byte(r.key >> 16), byte(r.key >> 24)}, int(r.size)
		if size == 0 {
			size = defaultSize
		}
		if _, ok := c.Get(value[:0], cache.Key(key[:])); !ok {
			must(t, c.Set(cache.Key(key[:]), value[:size]))
		}
	}
	return 100 * float64(c.Stats().Hits) / float64(len(requests))
}

func TestACacheHitsAsOftenAsItsPeersInTheirRSS(t *testing.T) {
	t.Parallel()
	if testing.Short() {
		t.Skip("replays 17 traces twice")
	}
	var requests []request
	var means [2]float64
	for i, row := range peerResults {
		if i == 0 || row.trace != peerResults[i-1].trace {
			requests = readRequests(t, "traces/"+row.trace)
		}
		for p, peer := range row.peers {
			// Half a MiB is left for what the cache keeps on the heap.
			got := cacheHitPercent(t, requests, int64((peer.mib-0.5)*(1<<20)), 64<<20/row.entries)
			if t.Logf("%-12s %7d in %.1f MiB: %5.2f%%, peer %5.2f%%", row.trace, row.entries, peer.mib, got, peer.percent); got < peer.percent-0.01 {
				t.Error("want at least the peer's")
			}
			means[p] += got / float64(len(peerResults))
		}
	}
	if t.Logf("means: %.2f%% and %.2f%%", means[0], means[1]); means[0] < 49.4 || means[1] < 50.1 {
		t.Error("want at least 49.4% and 50.1%")
	}
}

// sizedHitPercents replays a trace whose sizes include an 8-byte key, in 1%, 5% and 20% of its
// distinct bytes. It returns the mean hit ratios by objects and by bytes.
func sizedHitPercents(t *testing.T, name string) (objects, bytes float64) {
	requests := readRequests(t, "sized-traces/"+name)
	var distinct, total int64
	var largest, next uint32 // keys are numbered by first appearance
	for _, r := range requests {
		if total, largest = total+int64(r.size), max(largest, r.size); r.key >= next {
			distinct, next = distinct+int64(r.size), r.key+1
		}
	}
	value := make([]byte, largest)
	for _, percent := range []int64{1, 5, 20} {
		c := newCache(t, cache.Options{MaxBytes: max(128<<10, distinct*percent/100)})
		var hitBytes int64
		for _, r := range requests {
			key := numbered(uint64(r.key))
			if _, _, ok := c.GetRange(nil, key, 0, 0); ok {
				hitBytes += int64(r.size)
			} else if int(r.size) <= c.MaxEntryBytes() {
				must(t, c.Set(key, value[:max(8, r.size)-8]))
			}
		}
		objects += 100 * float64(c.Stats().Hits) / float64(len(requests)) / 3
		bytes += 100 * float64(hitBytes) / float64(total) / 3
		must(t, c.Close())
	}
	t.Logf("%-12s %5.2f%% of objects, %5.2f%% of bytes", name, objects, bytes)
	return objects, bytes
}

func TestAdaptiveHeedsSizes(t *testing.T) {
	t.Parallel()
	if testing.Short() {
		t.Skip("replays 11 traces three times")
	}
	var objects, bytes float64
	names := strings.Fields("adaptsize nasa-aug p3 p12 m-meta-kv m-meta-fbobj m-meta-cdn m-akamai-web")
	for _, name := range names {
		o, b := sizedHitPercents(t, name)
		objects, bytes = objects+o/float64(len(names)), bytes+b/float64(len(names))
	}
	// They are 45.05% and 35.05%, and a hash seed moves each by up to 0.07.
	if t.Logf("means: %.2f%% and %.2f%%", objects, bytes); objects < 44.9 || bytes < 34.9 {
		t.Error("want at least 44.9% and 34.9%")
	}
	// These are made to mislead a policy that favours small entries. One that ignores size has so many hits.
	for name, blind := range map[string]float64{"x-junk-loop": 5.14, "x-junk-scan": 17.42, "x-junk-zipf": 31.27} {
		if got, _ := sizedHitPercents(t, name); got < blind-1 {
			t.Errorf("want at least %.2f%%", blind-1)
		}
	}
}
