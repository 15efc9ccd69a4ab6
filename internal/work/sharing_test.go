//go:build work

package work_test

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"path/filepath"
	"runtime"
	"testing"
	"time"

	"github.com/offheap/offheap/cache"
	"github.com/offheap/offheap/internal/work"
)

const processors = 64

// perCall makes n calls to warm up and n more, each on the next processor, and returns the mean work of those.
func perCall(n uint64, call func(i uint64)) (mean [work.Kinds]float64) {
	for i := range 2 * n {
		if work.Processor = int(i % processors); i == n {
			work.Counts = counts{}
		}
		call(i)
	}
	for kind, count := range work.Counts {
		mean[kind] = float64(count) / float64(n)
	}
	return mean
}

func wantAtMost(t *testing.T, what string, got, most float64) {
	t.Helper()
	if t.Logf("%s: %.4f", what, got); got > most {
		t.Errorf("want at most %v", most)
	}
}

func (s subject) mustSet(t *testing.T, key uint64, size int, ttl time.Duration) {
	if err := s.set(key, size, ttl); err != nil {
		t.Fatal(err)
	}
}

// The other tests have only upper bounds, which an engine that counted nothing would meet.
func TestEachKindOfWorkIsCounted(t *testing.T) {
	const room, size = 10_000, 100
	var now time.Duration
	clock := func() time.Duration { return now }
	wantCounted := func(name string, s subject, kinds ...work.Kind) {
		defer s.close()
		mean := perCall(2*room, func(i uint64) {
			now += time.Hour / room
			s.mustSet(t, i, size, []time.Duration{time.Minute, cache.Forever}[i%2])
			s.get(i - min(i, room/10))
		})
		for _, kind := range kinds {
			if mean[kind] == 0 {
				t.Errorf("a %s counts no work of kind %d: %v", name, kind, mean)
			}
		}
	}
	wantCounted("Cache", cacheSubject(must(cache.New(cache.Options{MaxBytes: room * size, Clock: clock}))),
		work.Records, work.BytesMoved, work.Headers, work.LockedReads, work.LockTakes, work.SharedWrites)
	wantCounted("Table", tableSubject(cache.TableOptions[uint64, uint64]{MaxEntries: room, Clock: clock}),
		work.Records, work.Headers, work.SharedWrites)
}

func TestSetsSeldomTakeTheQueuesLock(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(processors))
	const budget = 256 << 20
	for _, c := range []struct {
		size      int
		timed     bool
		mostTakes float64
	}{{128, false, 0.005}, {128, true, 0.025}, {4096, false, 0.1}, {32 << 10, false, 1}} {
		var now time.Duration
		s := cacheSubject(must(cache.New(cache.Options{MaxBytes: budget, Clock: func() time.Duration { return now }})))
		r, n := rand.New(rand.NewPCG(1, 2)), uint64(budget/c.size)
		mean := perCall(n, func(i uint64) {
			ttl := cache.Forever
			if now += time.Hour / time.Duration(n); c.timed {
				ttl = time.Duration(float64(time.Minute) * math.Pow(1000, r.Float64()))
			}
			s.mustSet(t, i, c.size, ttl)
		})
		name := fmt.Sprintf("%d bytes, timed %v", c.size, c.timed)
		wantAtMost(t, name+": takes", mean[work.LockTakes], c.mostTakes)
		wantAtMost(t, name+": reads under the lock", mean[work.LockedReads], 1)
		wantAtMost(t, name+": other shared writes", mean[work.SharedWrites], max(0.05, float64(c.size)/(16<<10)))
		s.close()
	}
}

func TestCallsSeldomWriteASharedLine(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(processors))
	const n, most = 1 << 20, 0.05
	for _, noEvict := range []bool{false, true} {
		s := tableSubject(cache.TableOptions[uint64, [8]uint64]{MaxEntries: n, NoEvict: noEvict})
		wantAtMost(t, "a Table's insert", perCall(n/4, func(i uint64) { s.mustSet(t, i, 0, cache.Forever) })[work.SharedWrites], most)
		wantAtMost(t, "a Table's Delete", perCall(n/4, s.del)[work.SharedWrites], most)
		s.close()
	}
	shared := cacheSubject(must(cache.Open(filepath.Join(t.TempDir(), "cache"), cache.Options{MaxBytes: 64 << 20})))
	defer shared.close()
	wantAtMost(t, "a Get in a file", perCall(1000, shared.get)[work.SharedWrites], most)
}

func TestAMissAllocatesLittle(t *testing.T) {
	c := must(cache.New(cache.Options{MaxBytes: 1 << 20}))
	defer c.Close()
	dst, value := make([]byte, 0, 100), make([]byte, 100)
	load := func(context.Context, string) ([]byte, time.Duration, error) { return value, time.Hour, nil }
	for ctx, most := range map[context.Context]float64{context.Background(): 5, t.Context(): 6} {
		wantAtMost(t, fmt.Sprint("with ", ctx), testing.AllocsPerRun(1000, func() {
			c.GetOrLoad(ctx, dst, "key", load)
			c.Delete("key")
		}), most)
	}
}
