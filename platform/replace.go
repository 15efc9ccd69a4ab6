package platform

import (
	"io/fs"
	"os"
)

// Open is os.Open, except that [Rename] can replace the file while it is open.
// The reader then keeps the old contents. Only Windows needs the difference.
func Open(path string) (*os.File, error) { return sysOpen(path) }

// Rename is os.Rename, except that it can replace a file that [Open] has open.
// That takes one step, except on Windows before version 10 or without NTFS, where
// newPath names no file for a moment.
func Rename(oldPath, newPath string) error { return sysRename(oldPath, newPath) }

// CopyAccess gives f the permissions of the file that it is to replace. On Unix it also gives it
// that file's group and owner, as far as this user may.
func CopyAccess(f *os.File, old fs.FileInfo) error {
	sysCopyOwner(f, old)
	return f.Chmod(old.Mode().Perm())
}
