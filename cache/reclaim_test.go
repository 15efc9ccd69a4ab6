package cache_test

import (
	"math/rand/v2"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/offheap/offheap/cache"
)

// An entry that fills whole segments leaves only a short record in the log. The
// room that it frees is in its chunks, and a writer must notice that.
func TestLargeSetEvictsOnlyWhatItNeeds(t *testing.T) {
	const budget, size = 16 << 20, 64 << 10
	for _, policy := range policies {
		c := newCache(t, cache.Options{MaxBytes: budget, Policy: policy})
		value := make([]byte, size)
		for i := range 3 * budget / size {
			before := c.Len()
			must(t, c.Set(strconv.Itoa(i), value))
			if lost := before + 1 - c.Len(); lost > 3 {
				t.Fatalf("%v: Set %d evicted %d of %d entries of its own size", policy, i, lost, before)
			}
		}
		must(t, c.Audit())
	}
}

// scaled returns a default cache, and what to divide a workload that is meant for
// 64 MiB by.
func scaled(t *testing.T, clock func() time.Duration) (c *cache.Cache, divisor int) {
	divisor = 8
	if long() {
		divisor = 1
	} else if testing.Short() {
		divisor = 32
	}
	return newCache(t, cache.Options{MaxBytes: int64(64 << 20 / divisor), Clock: clock}), divisor
}

func wantNoEviction(t *testing.T, c *cache.Cache) {
	t.Helper()
	if s := c.Stats(); s.Evictions > 0 {
		t.Errorf("%d evictions, with %d bytes in use", s.Evictions, s.BytesUsed)
	}
	must(t, c.Audit())
}

func TestRewritingHalfTheKeysKeepsTheOthers(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	value := make([]byte, 16_000)
	for _, w := range []struct {
		keys, laps int
		size       func() int
	}{
		{2000, 25, func() int { return 16_000 }},
		{26_000, 100, func() int { return r.IntN(2001) }},
	} {
		c, divisor := scaled(t, nil)
		for lap := range w.laps + 1 {
			for key := 0; key < w.keys/divisor; key += 1 + min(lap, 1) {
				must(t, c.Set(strconv.Itoa(key), value[:w.size()]))
			}
		}
		wantNoEviction(t, c)
	}
}

// Each second brings 100 lasting entries, and 1.2 MB of entries that last a second.
func TestBriefEntriesLeaveLastingOnes(t *testing.T) {
	for _, size := range []int{20, 120, 1 << 20} {
		var now time.Duration
		c, divisor := scaled(t, func() time.Duration { return now })
		if size == 1<<20 {
			size /= divisor
		}
		value, key := make([]byte, max(size, 120)), uint64(0)
		for bytes := 0; now < 300*time.Second; now += time.Duration(divisor) * 10 * time.Millisecond {
			for bytes += 12_000; bytes >= size+16; bytes -= size + 16 {
				key++
				must(t, c.SetTTL(numbered(key), value[:size], time.Second))
			}
			key++
			must(t, c.SetTTL(numbered(key), value[:120], time.Hour))
		}
		wantNoEviction(t, c)
	}
}

// A writer can be descheduled for any time after it has read the clock. What has
// expired since must still go before what is live.
func TestAWriterWithAnOldTimeEvictsNothing(t *testing.T) {
	var now atomic.Int64
	parked := make(chan chan struct{}, 1)
	stopped := make(chan struct{})
	c := newCache(t, cache.Options{MaxBytes: 1 << 20, Clock: func() time.Duration {
		read := time.Duration(now.Load())
		select {
		case resume := <-parked:
			stopped <- struct{}{}
			<-resume
		default:
		}
		return read
	}})
	value := make([]byte, 150)
	resume, done := make(chan struct{}), make(chan error)
	const writers = 100
	for i := range writers {
		parked <- resume
		go func() { done <- c.SetTTL(strconv.Itoa(i), value, time.Hour) }()
		<-stopped
	}
	for i := range uint64(20_000) {
		now.Add(1)
		must(t, c.SetTTL(numbered(i), value, 100))
		if i >= 20_000-50*writers && i%50 == 0 {
			resume <- struct{}{}
			must(t, <-done)
		}
	}
	wantNoEviction(t, c)
}

// fillUp sets numbered keys until the first eviction, and returns how many.
func fillUp(t *testing.T, c *cache.Cache, value []byte, ttl time.Duration) (keys uint64) {
	for ; keys%16 != 0 || c.Stats().Evictions == 0; keys++ {
		must(t, c.SetTTL(numbered(keys), value, ttl))
	}
	return keys
}
