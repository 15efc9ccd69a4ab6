package testenv

import (
	"runtime"
	"time"
)

// CollectUntil collects garbage until done returns true, and reports whether it did.
// Cleanups run some time after a collection, so it gives up only after many of them
// and a long time.
func CollectUntil(done func() bool) bool {
	const leastCollections, leastTime = 100, 30 * time.Second
	for i, start := 0, time.Now(); !done(); i++ {
		if i >= leastCollections && time.Since(start) >= leastTime {
			return false
		}
		runtime.GC()
		time.Sleep(time.Millisecond)
	}
	return true
}
