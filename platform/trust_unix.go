//go:build linux || darwin

package platform

import (
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"syscall"
)

// sysNormalize changes nothing, since what ".." means depends on the links before it.
func sysNormalize(path string) string { return path }

func sysJoin(dir, name string) string {
	if dir == "." {
		return name
	}
	return strings.TrimSuffix(dir, "/") + "/" + name
}

func sysDescribe(f *os.File) (entry, error) {
	info, err := f.Stat()
	if err != nil {
		return entry{}, err
	}
	return describe(f.Name(), info), nil
}

func describe(path string, info fs.FileInfo) entry {
	stat, mode, user := info.Sys().(*syscall.Stat_t), info.Mode(), uint32(os.Geteuid())
	e := entry{
		path: path, info: info, owner: fmt.Sprint("user ", stat.Uid), ours: stat.Uid == user || stat.Uid == 0,
		public: mode&0o002 != 0, loose: mode&fs.ModeSticky == 0,
	}
	e.shared = !e.ours && user != 0 && !e.public && mode&0o070 != 0 && inGroup(int(stat.Gid))
	// Where hard links are protected, a user can link only a regular file that they can write.
	e.linked = !mode.IsDir() && stat.Nlink > 1 && (mode.IsRegular() && mode&0o022 != 0 || !sysHardLinksProtected())
	return e
}

func inGroup(group int) bool {
	groups, _ := os.Getgroups()
	return group == os.Getegid() || slices.Contains(groups, group)
}

func sysOpenEntry(e entry, flag int) (*os.File, error) {
	if !e.opaque {
		flag |= syscall.O_NOFOLLOW
	}
	if flag&os.O_RDWR == 0 && e.info.Mode().IsRegular() {
		flag |= syscall.O_NONBLOCK // in case a FIFO has taken its place
	}
	return os.OpenFile(e.path, flag, 0o600)
}
