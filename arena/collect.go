package arena

import (
	"errors"
	"math"
	"reflect"
	"runtime"
	"runtime/metrics"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/offheap/offheap/platform"
)

// A closed cache, ring, pool or queue releases every page of its arenas, and has
// them unmapped once the collector finds it unreachable: until then a stalled call
// may still use them. Such an arena is spent. It takes addresses, and on Windows
// commit charge, but brings no collection nearer. So this file forces one.

// maxSpentArenas is well below Linux's limit on mappings, vm.max_map_count,
// which is 65,530 by default.
const maxSpentArenas = 4096

// minSpentBytes are never worth a collection.
const minSpentBytes = min(1<<30, math.MaxInt/8)

// maxSpentBytes returns how many bytes may be spent between collections. It grows
// with the cost of one, as the collector's own goal does.
func maxSpentBytes() int64 {
	scanned := []metrics.Sample{{Name: "/gc/scan/heap:bytes"}}
	metrics.Read(scanned)
	return min(minSpentBytes+16*int64(scanned[0].Value.Uint64()), math.MaxInt/8)
}

// mapMakingRoom is source.Map, with a collection first if spent arenas have piled
// up, and afterwards if that may cure a failure.
func mapMakingRoom(source source, size int, o platform.MapOptions) ([]byte, error) {
	if n, bytes := ledger.newlySpent(); n >= maxSpentArenas || bytes >= minSpentBytes && bytes >= maxSpentBytes() {
		collect()
	}
	mem, err := source.Map(size, o)
	// A ring that was dropped without Close takes two collections.
	for tries := 0; err != nil && tries < 2 && collectingMayCure(source, err); tries++ {
		collect()
		mem, err = source.Map(size, o)
	}
	return mem, err
}

// collectingMayCure reports whether any arena competes with a mapping that failed.
// All do for what the OS refused. A System's own refusal, such as a quota's, is
// final unless it has a spent arena.
func collectingMayCure(source source, err error) bool {
	byOS := errors.As(err, new(syscall.Errno))
	canCompare := reflect.ValueOf(source).Comparable()
	for _, c := range ledger.list() {
		if byOS || c.bytes == 0 && canCompare && c.source == source {
			return true
		}
	}
	return false
}

// collect runs a collection, and waits for the cleanups that unmap. The runtime
// does not say when they are done, so it waits for one of its own, and then for as
// long as arenas keep going. It polls, and gives up, because the caller may itself
// be a cleanup, or be inside a testing/synctest bubble.
func collect() {
	const patience, lull = 100, 10 // polls
	ledger.forgetSpent()
	var cleaned atomic.Bool
	runtime.AddCleanup(new(*byte), func(b *atomic.Bool) { b.Store(true) }, &cleaned)
	runtime.GC()
	for polls, quiet := 0, 0; polls < patience && quiet < lull; polls++ {
		before := ledger.unmapped.Load()
		time.Sleep(time.Millisecond)
		runtime.Gosched() // a bubble's sleep takes no time
		if quiet++; !cleaned.Load() || ledger.unmapped.Load() != before {
			quiet = 0
		}
	}
}
