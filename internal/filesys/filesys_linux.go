package filesys

import (
	"os"

	"golang.org/x/sys/unix"
)

// Magic returns the number of f's file system, or 0 if it is unknown.
func Magic(f *os.File) uint32 {
	var system unix.Statfs_t
	_ = unix.Fstatfs(int(f.Fd()), &system)
	return uint32(system.Type)
}

func inMemory(f *os.File) bool { return Magic(f) == unix.TMPFS_MAGIC }

func isRemote(f *os.File) bool { return isRemoteMagic(Magic(f)) }

// isRemoteMagic leaves out 9P and FUSE, by which sandboxes and virtual machines see local files too.
func isRemoteMagic(magic uint32) bool {
	switch magic {
	case unix.NFS_SUPER_MAGIC, unix.SMB_SUPER_MAGIC, unix.SMB2_SUPER_MAGIC, unix.CIFS_SUPER_MAGIC,
		unix.CEPH_SUPER_MAGIC, unix.AFS_SUPER_MAGIC, unix.AFS_FS_MAGIC, unix.CODA_SUPER_MAGIC:
		return true
	}
	return false
}

func identify(f *os.File) (Identity, error) {
	var s unix.Stat_t
	err := unix.Fstat(int(f.Fd()), &s)
	return Identity{uint64(s.Dev), s.Ino ^ birth(f)}, err
}

func birth(f *os.File) uint64 {
	var s unix.Statx_t
	if unix.Statx(int(f.Fd()), "", unix.AT_EMPTY_PATH, unix.STATX_BTIME, &s) != nil || s.Mask&unix.STATX_BTIME == 0 {
		return 0
	}
	return uint64(s.Btime.Sec)*1e9 + uint64(s.Btime.Nsec)
}
