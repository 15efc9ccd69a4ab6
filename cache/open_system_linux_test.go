package cache_test

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/offheap/offheap/arena"
	"github.com/offheap/offheap/cache"
	"github.com/offheap/offheap/internal/testenv"
)

// withMount calls f on a thread that alone sees one more mount, and ends with f.
func withMount(t *testing.T, source, target, kind string, flags uintptr, options string, f func()) {
	t.Helper()
	done := make(chan error)
	go func() {
		runtime.LockOSThread()
		err := unix.Unshare(unix.CLONE_NEWNS)
		if err == nil {
			err = unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, "")
		}
		if err == nil {
			err = unix.Mount(source, target, kind, flags, options)
		}
		if err == nil {
			f()
			_ = unix.Unmount(target, unix.MNT_DETACH) // the main thread would not end
		}
		done <- err
	}()
	if err := <-done; err != nil {
		t.Skipf("cannot mount %s: %v", target, err)
	}
}

func TestOpenWithTheBootHidden(t *testing.T) {
	const bootID = "/proc/sys/kernel/random/boot_id"
	for name, hide := range map[string]func(*testing.T, func()){
		"subset": func(t *testing.T, f func()) { withMount(t, "proc", "/proc", "proc", 0, "subset=pid", f) },
		"masked": func(t *testing.T, f func()) { withMount(t, os.DevNull, bootID, "", unix.MS_BIND, "", f) },
	} {
		t.Run(name, func(t *testing.T) {
			live, missing := cachePath(t), cachePath(t)
			noError(t, openFile(t, live, smallFile).Set("key", nil))
			unclean := fileWith(t, fileBytes(t, live))
			before := fileBytes(t, unclean)
			hide(t, func() {
				for _, path := range []string{unclean, missing} {
					_, err := cache.Open(path, smallFile)
					if err == nil || errors.Is(err, fs.ErrNotExist) || !strings.Contains(err.Error(), "ProcSubset") {
						t.Errorf("Open = %v", err)
					}
				}
				if c, err := cache.Open(live, smallFile); err != nil || !c.Has("key") || c.Close() != nil {
					t.Errorf("a cache in use was not joined: %v", err)
				}
			})
			if _, err := os.Stat(missing); err == nil || !bytes.Equal(fileBytes(t, unclean), before) {
				t.Error("a file was made or changed")
			}
		})
	}
}

func TestHugetlbfsIsRefusedByName(t *testing.T) {
	dir := t.TempDir()
	path, private := filepath.Join(dir, "cache"), openFile(t, cachePath(t), smallFile)
	withMount(t, "none", dir, "hugetlbfs", 0, "", func() {
		_, err := cache.Open(path, cache.Options{MaxBytes: 4 << 20})
		for _, err := range []error{err, private.SaveFile(path)} {
			if !errors.Is(err, errors.ErrUnsupported) || !strings.Contains(err.Error(), "on hugetlbfs") {
				t.Errorf("got %v", err)
			}
		}
		if left, err := os.ReadDir(dir); err != nil || len(left) > 0 {
			t.Errorf("the directory has %v (%v)", left, err)
		}
	})
}

func TestHugeAutoIsForFilesInMemory(t *testing.T) {
	if _, err := os.Stat("/sys/kernel/mm/transparent_hugepage"); err != nil || os.Getpagesize() != 4096 {
		t.Skip("the kernel takes no advice on huge pages")
	}
	for _, parent := range []string{"/dev/shm", "/var/tmp"} {
		for _, huge := range []arena.HugePages{arena.HugeAuto, arena.HugeAlways} {
			t.Run(fmt.Sprint(parent, huge), func(t *testing.T) {
				dir, err := os.MkdirTemp(parent, "offheap")
				if err != nil {
					t.Skip(err)
				}
				defer os.RemoveAll(dir)
				var system unix.Statfs_t
				noError(t, unix.Statfs(dir, &system))
				openFile(t, dir+"/cache", cache.Options{MaxBytes: 8 << 20, Memory: arena.Options{HugePages: huge}})
				_, mapping, _ := strings.Cut(string(fileBytes(t, "/proc/self/smaps")), filepath.Base(dir))
				_, flags, _ := strings.Cut(mapping, "VmFlags:")
				flags, _, _ = strings.Cut(flags, "\n")
				if !strings.Contains(flags, " hg") && !strings.Contains(flags, " nh") {
					if testenv.Emulated() {
						t.Skip("the emulator drops the advice")
					}
					t.Fatalf("the mapping's flags are%s; want advice for or against huge pages", flags)
				}
				if want := huge == arena.HugeAlways || system.Type == unix.TMPFS_MAGIC; strings.Contains(flags, " hg") != want {
					t.Errorf("the mapping's flags are%s; want huge pages: %v", flags, want)
				}
			})
		}
	}
}
