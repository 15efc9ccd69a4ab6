package cache_test

import (
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"io"
	"math"
	"os"
	"runtime"
	"runtime/debug"
	"testing"
	"time"

	"github.com/offheap/offheap/arena"
	"github.com/offheap/offheap/cache"
	"github.com/offheap/offheap/internal/testenv"
)

// long reports whether the tests that take minutes or gigabytes should run.
func long() bool { return os.Getenv("OFFHEAP_LONG") != "" }

func unlessShort(full, short int) int {
	if testing.Short() {
		return short
	}
	return full
}

func settledRSS(t *testing.T) int64 {
	debug.FreeOSMemory()
	return testenv.RSS(t)
}

func heapBytes() int64 {
	var m runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&m)
	return int64(m.HeapAlloc)
}

// pour writes so many bytes of new entries, whose sizes include an 8-byte key.
func pour(t *testing.T, c *cache.Cache, total int64, value []byte, size func(i uint64) int) {
	var key [8]byte
	for i := uint64(0); total > 0; i++ {
		binary.LittleEndian.PutUint64(key[:], i)
		total -= int64(size(i))
		must(t, c.Set(cache.Key(key[:]), value[:size(i)-len(key)]))
	}
}

func fixed(size int) func(uint64) int { return func(uint64) int { return size } }

func TestTheBudgetBoundsRSS(t *testing.T) {
	budget := int64(4 << 20)
	if long() {
		budget = 64 << 20
	} else if testing.Short() {
		t.Skip("writes 80 budgets")
	}
	value := bytes.Repeat([]byte{1}, int(budget/8))
	for name, size := range map[string]func(uint64) int{
		"16 B": fixed(16), "124 B": fixed(124), "64 KiB": fixed(64 << 10),
		"mixed": func(i uint64) int { return 8 + int(scramble(i)>>8%uint64(len(value)-8))>>(scramble(i)%20) },
	} {
		before := settledRSS(t)
		c := newCache(t, cache.Options{MaxBytes: budget})
		pour(t, c, 20*budget, value, size)
		over := testenv.RSS(t) - before - budget
		if t.Logf("%s: RSS grew by the budget %+d KiB", name, over>>10); over > 4<<20 {
			t.Error("want at most 4 MiB more")
		}
		must(t, c.Close())
	}
}

func TestEntriesFillTheBudget(t *testing.T) {
	if testing.Short() {
		t.Skip("fills 64 MiB six times")
	}
	const budget = 64 << 20
	for _, want := range []struct{ size, percent int }{{32, 49}, {124, 79}, {4096, 95}, {17 << 10, 94}, {65 << 10, 94}, {1 << 20, 90}} {
		c := newCache(t, cache.Options{MaxBytes: budget})
		pour(t, c, budget*int64(want.percent)/40, make([]byte, want.size), fixed(want.size))
		got := 100 * float64(c.Stats().BytesUsed) / budget
		if t.Logf("%d bytes: %.1f%%", want.size, got); got < float64(want.percent) {
			t.Errorf("want %d%%", want.percent)
		}
		must(t, c.Close())
	}
}

func TestTableBytesPerEntry(t *testing.T) {
	if testing.Short() {
		t.Skip("fills a million entries")
	}
	const n = 1_000_000
	rss, heap := settledRSS(t), heapBytes()
	table := newTable(t, cache.TableOptions[[3]uint64, uint64]{MaxEntries: n})
	for i := range uint64(3 * n) {
		must(t, table.Set([3]uint64{i}, i))
		if i == n-1 || i == 3*n-1 {
			each, onHeap := float64(settledRSS(t)-rss)/n, heapBytes()-heap
			if t.Logf("after %d keys: %.1f bytes an entry, and %d on the heap", i+1, each, onHeap); each > 72 || onHeap >= 1<<20 {
				t.Error("want at most 72, and under 1 MiB")
			}
		}
	}
}

func TestAFullCacheKeepsLittleOnTheHeap(t *testing.T) {
	budget := int64(16 << 20)
	if long() {
		budget = 1 << 30
	}
	before := heapBytes()
	c := newCache(t, cache.Options{MaxBytes: budget})
	pour(t, c, budget, make([]byte, 1000), fixed(1000))
	onHeap := heapBytes() - before
	if t.Logf("%d bytes on the heap", onHeap); onHeap >= 1<<20 || c.Stats().Evictions == 0 {
		t.Errorf("want under 1 MiB, when full: %+v", c.Stats())
	}
}

func TestCloseReturnsTheMemoryAtOnce(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(-1))
	value := make([]byte, 10_000)
	before := settledRSS(t)
	for range 100 {
		c := newCache(t, cache.Options{MaxBytes: 1 << 20})
		pour(t, c, 1<<20, value, fixed(len(value)))
		must(t, c.Close())
	}
	if grown := testenv.RSS(t) - before; grown > 8<<20 {
		t.Errorf("100 closed caches of 1 MiB hold %d bytes", grown)
	}
}

func TestADroppedCacheIsProfiledUntilItIsCollected(t *testing.T) {
	profiled := func() bool {
		var b bytes.Buffer
		must(t, arena.WriteProfile(&b))
		z, err := gzip.NewReader(&b)
		must(t, err)
		profile, err := io.ReadAll(z)
		must(t, err)
		return bytes.Contains(profile, []byte(t.Name()))
	}
	system := new(testenv.System)
	c, err := cache.New(cache.Options{MaxBytes: 1 << 20, Memory: arena.Options{System: system}})
	must(t, err)
	table, err := cache.NewTable(cache.TableOptions[int, int]{MaxEntries: 10, Memory: arena.Options{System: system}})
	must(t, err)
	if runtime.GC(); !profiled() {
		t.Error("live caches are not in the profile")
	}
	runtime.KeepAlive(c)
	runtime.KeepAlive(table)
	if !testenv.CollectUntil(func() bool { return system.Live() == 0 && !profiled() }) {
		t.Errorf("dropped caches keep %d mappings, and profiled is %v", system.Live(), profiled())
	}
}

func TestOffsetsBeyond4GiB(t *testing.T) {
	if !long() || math.MaxInt == math.MaxInt32 {
		t.Skip("needs 6 GiB; set OFFHEAP_LONG=1")
	}
	c := newCache(t, cache.Options{MaxBytes: 6 << 30, Policy: cache.FIFO})
	s := &cacheStore{Cache: c}
	data := randomBytes(1, 8<<20)
	value := func(i uint64) []byte {
		size := 20_000
		if i%1000 == 0 {
			size = 3 << 20
		}
		return data[scramble(i)%(1<<20):][:size]
	}
	var n uint64
	for ; c.Stats().Evictions < 50_000; n++ {
		must(t, c.Set(s.key(n), value(n)))
	}
	var read int64
	for key, got := range c.All() {
		if read += int64(len(got)); !bytes.Equal(got, value(s.number(key))) {
			t.Fatalf("key %q has wrong bytes", key)
		}
	}
	if t.Logf("read back %d MiB", read>>20); read < 5<<30 {
		t.Error("want over 5 GiB")
	}
	must(t, c.Audit())
}

func TestABudgetOfHundredsOfGiB(t *testing.T) {
	if !long() || math.MaxInt == math.MaxInt32 {
		t.Skip("needs an OS that overcommits; set OFFHEAP_LONG=1")
	}
	c := newCache(t, cache.Options{MaxBytes: 500 << 30, Memory: arena.Options{HugePages: arena.HugeNever}})
	value := randomBytes(1, 50<<20)
	pour(t, c, 1<<20, value, fixed(124))
	must(t, c.Set("large", value))
	if wantValue(t, c, "large", value); c.Stats().Evictions != 0 {
		t.Errorf("%+v", c.Stats())
	}
}

// quietRSS returns the RSS once earlier tests' caches have been unmapped.
func quietRSS(t *testing.T) int64 {
	rss := settledRSS(t)
	for last := int64(math.MaxInt64); rss < last; last, rss = rss, settledRSS(t) {
		time.Sleep(20 * time.Millisecond)
	}
	return rss
}
