//go:build !previous

package contender

import (
	"os"
	"path/filepath"

	"github.com/offheap/offheap/cache"
)

// The default Cache in a file, which is in RAM where the system has /dev/shm.
func init() {
	register(Contender{Name: "offheap-shared", Role: Variant, Batches: true, Fleet: openFleet, Cache: func(s Spec) (Cache, error) {
		return makeOurCache(s, cache.Options{}, cache.Forever, openNameless)
	}})
}

// openNameless makes a cache in a file that goes with its handle, except on Windows.
func openNameless(o cache.Options) (*cache.Cache, error) {
	dir, err := makeDir()
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	// A file also has its header and members, and is cut to a multiple of 64 KiB.
	const header, unit = 48 << 10, 64 << 10
	o.MaxBytes += header + unit/2
	return cache.Open(filepath.Join(dir, "cache"), o)
}

// openFleet opens handles on one such file. They share nothing else, and so act as processes do.
func openFleet(s Spec, processes int) ([]Loader, error) {
	dir, err := makeDir()
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	return makeFleet(s, processes, func(o cache.Options) (*cache.Cache, error) { return cache.Open(filepath.Join(dir, "cache"), o) })
}

func makeDir() (string, error) {
	dir, err := os.MkdirTemp("/dev/shm", "offheap-bench")
	if err != nil {
		return os.MkdirTemp("", "offheap-bench")
	}
	return dir, nil
}
