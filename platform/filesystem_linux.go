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
	_ = control(f, func(fd uintptr) error { return unix.Fstatfs(int(fd), &system) })
	return uint32(system.Type)
}

func sysInMemory(f *os.File) bool { return fileSystem(f) == unix.TMPFS_MAGIC }

func sysCheckWritable(f *os.File) error {
	if fileSystem(f) == unix.HUGETLBFS_MAGIC {
		return fmt.Errorf("%w: a file on hugetlbfs cannot be written to; use a tmpfs, which has huge pages too", errors.ErrUnsupported)
	}
	return nil
}

func sysBirth(fd uintptr) uint64 {
	var s unix.Statx_t
	if unix.Statx(int(fd), "", unix.AT_EMPTY_PATH, unix.STATX_BTIME, &s) != nil || s.Mask&unix.STATX_BTIME == 0 {
		return 0
	}
	return uint64(s.Btime.Sec)*1e9 + uint64(s.Btime.Nsec)
}

func sysIsRemote(fd uintptr) bool {
	var system unix.Statfs_t
	return unix.Fstatfs(int(fd), &system) == nil && isRemote(uint32(system.Type))
}

// isRemote leaves out 9P and FUSE, by which sandboxes and virtual machines see local files too.
func isRemote(fileSystem uint32) bool {
	switch fileSystem {
	case unix.NFS_SUPER_MAGIC, unix.SMB_SUPER_MAGIC, unix.SMB2_SUPER_MAGIC, unix.CIFS_SUPER_MAGIC,
		unix.CEPH_SUPER_MAGIC, unix.AFS_SUPER_MAGIC, unix.AFS_FS_MAGIC, unix.CODA_SUPER_MAGIC:
		return true
	}
	return false
}
