package arena_test

import (
	"errors"
	"runtime"
	"runtime/debug"
	"sync/atomic"
	"testing"

	"github.com/offheap/offheap/arena"
	"github.com/offheap/offheap/internal/testenv"
	"github.com/offheap/offheap/platform"
)

// An owner treats its arena as a cache does.
type owner struct{ arena *arena.Arena }

// closedOwner returns an owner that has given back its pages, and whose arena is
// unmapped once it is collected.
func closedOwner(size int, system platform.System) (*owner, error) {
	a, err := arena.New(size, arena.Options{System: system})
	if err != nil {
		return nil, err
	}
	o := &owner{a}
	runtime.AddCleanup(o, func(a *arena.Arena) { a.Close() }, a)
	return o, a.Release(0, size)
}

// onlyForcedCollections stops the collector, as a large idle heap does, and
// returns a function that counts the collections since.
func onlyForcedCollections(t *testing.T) func() int64 {
	old := debug.SetGCPercent(-1)
	t.Cleanup(func() { debug.SetGCPercent(old) })
	count := func() int64 {
		var stats debug.GCStats
		debug.ReadGCStats(&stats)
		return stats.NumGC
	}
	start := count()
	return func() int64 { return count() - start }
}

func TestClosedMappingsDoNotPileUp(t *testing.T) {
	for _, c := range []struct{ size, rounds, mostLive int }{
		{size: page, rounds: 13_000, mostLive: 2 * 4096},
		{size: 16 << 20, rounds: 400, mostLive: 3 * 64},
	} {
		collections, system := onlyForcedCollections(t), new(testenv.System)
		for range c.rounds {
			if _, err := closedOwner(c.size, system); err != nil {
				t.Fatal(err)
			}
			if system.Live() > c.mostLive {
				t.Fatalf("%d arenas of %d bytes are still mapped", system.Live(), c.size)
			}
		}
		if n := collections(); n > int64(c.rounds/10) {
			t.Errorf("%d collections for %d arenas of %d bytes", n, c.rounds, c.size)
		}
	}
}

func TestReachableOwnersKeepTheirMappings(t *testing.T) {
	collections, system := onlyForcedCollections(t), new(testenv.System)
	owners := make([]*owner, 5000)
	for i := range owners {
		var err error
		if owners[i], err = closedOwner(page, system); err != nil {
			t.Fatal(err)
		}
	}
	if n := collections(); n > 2 || system.Live() != len(owners) {
		t.Errorf("%d collections left %d of %d arenas", n, system.Live(), len(owners))
	}
	runtime.KeepAlive(owners)
}

// A quota allows three mappings at a time.
type quota struct {
	platform.System
	live atomic.Int32
}

var errQuota = errors.New("over the quota")

func (q *quota) Map(size int, o platform.MapOptions) ([]byte, error) {
	if q.live.Load() == 3 {
		return nil, errQuota
	}
	q.live.Add(1)
	return q.System.Map(size, o)
}

func (q *quota) Unmap(b []byte) error {
	defer q.live.Add(-1)
	return q.System.Unmap(b)
}

func TestClosedMappingsMakeRoomInAQuota(t *testing.T) {
	collections, system := onlyForcedCollections(t), &quota{System: platform.Default()}
	for range 10 {
		if _, err := closedOwner(page, system); err != nil {
			t.Fatal(err)
		}
	}
	for range 3 {
		a, err := arena.New(page, arena.Options{System: system})
		if err != nil {
			t.Fatal(err)
		}
		defer a.Close()
	}
	before := collections()
	if _, err := arena.New(page, arena.Options{System: system}); !errors.Is(err, errQuota) || collections() != before {
		t.Errorf("with nothing to collect: %v after %d collections", err, collections()-before)
	}
}
