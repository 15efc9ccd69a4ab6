package cache_test

import (
	"errors"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/offheap/offheap/cache"
)

// uses counts this process's descriptors and mappings of a file.
func uses(t *testing.T, path string) int {
	n := strings.Count(string(fileBytes(t, "/proc/self/maps")), path)
	descriptors, err := filepath.Glob("/proc/self/fd/*")
	noError(t, err)
	for _, d := range descriptors {
		if target, _ := os.Readlink(d); strings.HasPrefix(target, path) {
			n++
		}
	}
	return n
}

func TestHandlesLeaveNoDescriptorOrMapping(t *testing.T) {
	path := cachePath(t)
	c := openFile(t, path, smallFile)
	if n := uses(t, path); n != 2 {
		t.Fatalf("an open handle has %d uses of its file", n)
	}
	noError(t, c.Set("key", nil), c.Close())
	for _, call := range []string{"Share", "TryLock", "Reserve", "Map", "BootID"} {
		host := newHost(1)
		host.before = failing(call)
		if _, err := cache.Open(path, host.on(smallFile)); err == nil {
			t.Fatalf("Open did without %s", call)
		}
	}
	if n := uses(t, path); n != 0 {
		t.Fatalf("%d uses are left", n)
	}

	if _, err := cache.Open(path, smallFile); err != nil { // and it is never closed
		t.Fatal(err)
	}
	for tries := 0; uses(t, path) > 0; tries++ {
		if runtime.GC(); tries == 1000 {
			t.Fatal("a dropped handle keeps its file")
		}
		time.Sleep(time.Millisecond)
	}
	if noError(t, os.Truncate(path, 0)); c.Has("key") { // which must not fault
		t.Error("a closed handle has a key")
	}
}

func TestOpenNeedsRoomInTheFileSystem(t *testing.T) {
	path := cachePath(t)
	var s unix.Statfs_t
	noError(t, unix.Statfs(filepath.Dir(path), &s))
	size := 2 * int64(s.Blocks) * int64(s.Bsize)
	if s.Blocks == 0 || size > min(1<<44, math.MaxInt) {
		t.Skip("the file system has room for any cache")
	}
	if _, err := cache.Open(path, cache.Options{MaxBytes: size}); !errors.Is(err, unix.ENOSPC) {
		t.Errorf("Open = %v", err)
	}
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("afterwards, Stat = %v", err)
	}
}
