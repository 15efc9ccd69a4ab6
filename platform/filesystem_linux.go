package platform

import (
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// fileSystem returns the magic number of f's file system, or 0 if it is unknown.
func fileSystem(f *os.File) uint32 {
	var system unix.Statfs_t
	if conn, err := f.SyscallConn(); err == nil {
		_ = conn.Control(func(fd uintptr) { _ = unix.Fstatfs(int(fd), &system) })
	}
	return uint32(system.Type)
}

func sysInMemory(f *os.File) bool { return fileSystem(f) == unix.TMPFS_MAGIC }

func sysCheckWritable(f *os.File) error {
	if fileSystem(f) == unix.HUGETLBFS_MAGIC {
		return fmt.Errorf("%w: a file on hugetlbfs cannot be written to; use a tmpfs, which has huge pages too", errors.ErrUnsupported)
	}
	return nil
}
