//go:build linux || darwin

package platform

import (
	"io/fs"
	"os"
	"syscall"
)

func sysOpen(path string) (*os.File, error) { return os.Open(path) }

func sysRename(oldPath, newPath string) error { return os.Rename(oldPath, newPath) }

func sysCopyOwner(f *os.File, old fs.FileInfo) {
	if s, ok := old.Sys().(*syscall.Stat_t); ok {
		_ = f.Chown(-1, int(s.Gid))
		_ = f.Chown(int(s.Uid), -1)
	}
}
