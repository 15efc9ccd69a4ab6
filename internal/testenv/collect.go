package testenv

import (
	"os"
	"path/filepath"
	"runtime"
	"testing"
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

// MappedPath returns a path in a new directory, for a file that will be mapped. Windows lets that
// go only once the mapping has been collected.
func MappedPath(t testing.TB) string {
	dir := t.TempDir()
	t.Cleanup(func() {
		for tries := 0; os.RemoveAll(dir) != nil && tries < 200; tries++ {
			runtime.GC()
			time.Sleep(time.Millisecond)
		}
	})
	return filepath.Join(dir, "cache")
}
