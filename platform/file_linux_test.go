package platform_test

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/offheap/offheap/platform"
)

// memoryPath returns a path for a new file on tmpfs.
func memoryPath(t *testing.T) string {
	dir, err := os.MkdirTemp("/dev/shm", "offheap")
	if err != nil {
		t.Skip(err)
	}
	t.Cleanup(func() { os.RemoveAll(dir) })
	return filepath.Join(dir, "shared")
}

func TestReserveFillsHoles(t *testing.T) {
	const size = 9<<20 + 1
	for _, path := range []string{tempPath(t), memoryPath(t)} {
		f := share(t, path)
		check(t, os.Truncate(path, size/2))
		check(t, f.Reserve(size, platform.HugeAuto))
		var file unix.Stat_t
		check(t, unix.Stat(path, &file))
		if file.Size != size || file.Blocks*512 < size {
			t.Errorf("%s has %d bytes in %d blocks", path, file.Size, file.Blocks)
		}
	}
}

func TestReserveBeyondTheFileSystem(t *testing.T) {
	path := memoryPath(t)
	f := share(t, path)
	var fs unix.Statfs_t
	if check(t, unix.Statfs(path, &fs)); fs.Blocks == 0 {
		t.Skip("the file system has no limit")
	}
	if err := f.Reserve(int64(fs.Blocks+1)*int64(fs.Bsize), platform.HugeAuto); !errors.Is(err, unix.ENOSPC) {
		t.Errorf("got %v, want ENOSPC", err)
	}
	if info, err := os.Stat(path); err != nil || info.Size() != 0 {
		t.Errorf("the file's length changed: %v", err)
	}
}

func TestChildrenInheritNoDescriptor(t *testing.T) {
	fd, err := unix.Open(tempPath(t), unix.O_RDWR|unix.O_CREAT, 0o600)
	check(t, err)
	f, err := sharing.Share(os.NewFile(uintptr(fd), "inheritable"))
	check(t, err)
	defer f.Close()
	if flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0); err != nil || flags&unix.FD_CLOEXEC == 0 {
		t.Errorf("the descriptor's flags are %#x, %v", flags, err)
	}
}

func TestUptimeUndoesATimeNamespace(t *testing.T) {
	shifted := []string{"unshare", "--time", "--monotonic", "86400"}
	if err := exec.Command(shifted[0], append(shifted[1:], "true")...).Run(); err != nil {
		t.Skipf("cannot make a time namespace: %v", err)
	}
	wantSameClockAndBoot(t, shifted...)
}

func TestEveryMappingOfAFileGetsHugePages(t *testing.T) {
	const size = 8 << 20
	path, o := memoryPath(t), platform.MapOptions{HugePages: platform.HugeAlways, Prefault: true}
	first := mapFile(t, share(t, path), size, o)
	second := mapFile(t, share(t, path), size, o)
	got := [2]string{smapsField(t, first, "ShmemPmdMapped")[0], smapsField(t, second, "ShmemPmdMapped")[0]}
	if page == 4096 && reflect.ValueOf(first).Pointer()%(2<<20) != 0 {
		t.Error("the mapping does not start a huge page")
	}
	if err := unix.Madvise(first, unix.MADV_COLLAPSE); err != nil || page != 4096 {
		t.Skipf("the kernel has no huge pages to give: %v", err)
	}
	if got != [2]string{"8192", "8192"} {
		t.Errorf("KiB in huge pages: %v", got)
	}
}
