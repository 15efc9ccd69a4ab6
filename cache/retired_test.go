package cache_test

import (
	"errors"
	"iter"
	"runtime"
	"testing"

	"github.com/offheap/offheap/arena"
	"github.com/offheap/offheap/cache"
	"github.com/offheap/offheap/internal/testenv"
)

// wantMappings gives the collector time to unmap all but so many of a system's mappings.
func wantMappings(t *testing.T, system *testenv.System, most int) {
	t.Helper()
	if !testenv.CollectUntil(func() bool { return system.Live() <= most }) {
		t.Fatalf("%d mappings are left, want %d", system.Live(), most)
	}
}

func TestAPausedIteratorKeepsOnlyItsOwnEngine(t *testing.T) {
	forBoth(t, func(t *testing.T, open opener) {
		system := new(testenv.System)
		s := open(t, config{entries: 1000, memory: arena.Options{System: system}})
		perEngine := system.Live()
		fill(t, s, 0, 100, cache.Forever)
		next, stop := iter.Pull(s.keys())
		defer stop()
		first, _ := next()
		for i := range 50 {
			must(t, s.resize(1001+i%2))
		}
		wantMappings(t, system, 2*perEngine)
		seen := map[uint64]int{first: 1}
		for key, ok := next(); ok; key, ok = next() {
			seen[key]++
		}
		for key := range uint64(100) {
			if seen[key] != 1 {
				t.Errorf("key %d was yielded %d times", key, seen[key])
			}
		}
	})
}

func TestAReaderKeepsOnlyItsOwnEngine(t *testing.T) {
	const budget, size = 64 << 20, 1_000_000
	system := new(testenv.System)
	c := newCache(t, cache.Options{MaxBytes: budget, Memory: arena.Options{System: system}})
	r, other := setAndOpen(t, c, 1, size), setAndOpen(t, c, 2, size)
	for range 50 {
		must(t, c.Reset())
	}
	wantMappings(t, system, 2)
	wantContent(t, r, noiseOf(1, size))
	for _, r := range []*cache.Reader{other, r} {
		with := arena.Mapped()
		must(t, r.Close())
		if counted := with - arena.Mapped(); counted < size*9/10 {
			t.Errorf("a Reader of %d bytes gave back %d", size, counted)
		}
	}
	wantMappings(t, system, 1)
}

func TestReplacedMappingsDoNotPileUp(t *testing.T) {
	system := new(testenv.System)
	c := newCache(t, cache.Options{MaxBytes: 1 << 20, Memory: arena.Options{System: system}})
	must(t, c.Set("large", noiseOf(0, 100_000)))
	r, _ := c.NewReader("large")
	for range 10 {
		must(t, errors.Join(c.Reset(), c.Resize(1<<20)))
	}
	must(t, r.Close())
	if !testenv.CollectUntil(func() bool { return system.Live() == 1 }) {
		t.Errorf("%d mappings are left of 21, want only the newest", system.Live())
	}
	runtime.KeepAlive(r)
}
