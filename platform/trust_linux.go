package platform

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/offheap/offheap/internal/filesys"
)

// sysLook works on a descriptor, so that a link's owner and target are those of one link.
func sysLook(path string, isLast bool) (entry, error) {
	f, err := os.OpenFile(path, unix.O_PATH|unix.O_NOFOLLOW, 0)
	if err != nil {
		return entry{}, err
	}
	defer f.Close()
	e, err := sysDescribe(f)
	if err != nil || e.info.Mode()&os.ModeSymlink == 0 {
		return e, err
	}
	target := make([]byte, unix.PathMax)
	n, err := unix.Readlinkat(int(f.Fd()), "", target)
	if err != nil {
		return entry{}, err
	}
	if e.target = string(target[:n]); filesys.Magic(f) != unix.PROC_SUPER_MAGIC {
		return e, nil
	}
	// A link in /proc can lead to a pipe, to a file with no name, or into another
	// process's mounts. Its text is then only a description.
	end, err := os.Stat(path)
	if err != nil {
		return entry{}, err
	}
	if named, err := os.Stat(e.target); err != nil || !isLast || !os.SameFile(end, named) {
		e = describe(path, end)
		e.opaque = true
	}
	return e, nil
}

func sysHardLinksProtected() bool {
	setting, _ := os.ReadFile("/proc/sys/fs/protected_hardlinks")
	return strings.TrimSpace(string(setting)) == "1"
}

func sysCheckWritable(f *os.File) error {
	if filesys.Magic(f) == unix.HUGETLBFS_MAGIC {
		return fmt.Errorf("%w: a file on hugetlbfs cannot be written to; use a tmpfs, which has huge pages too", errors.ErrUnsupported)
	}
	return nil
}
