package filesys

import (
	"os"

	"golang.org/x/sys/unix"
)

func inMemory(*os.File) bool { return false }

func isRemote(f *os.File) bool {
	var system unix.Statfs_t
	return unix.Fstatfs(int(f.Fd()), &system) == nil && system.Flags&unix.MNT_LOCAL == 0
}

func identify(f *os.File) (Identity, error) {
	var s unix.Stat_t
	err := unix.Fstat(int(f.Fd()), &s)
	return Identity{uint64(s.Dev), s.Ino}, err
}
