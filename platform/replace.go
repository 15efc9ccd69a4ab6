package platform

import "os"

// Open is os.Open, except that [Rename] can replace the file while it is open.
// The reader then keeps the old contents. Only Windows needs the difference.
func Open(path string) (*os.File, error) { return sysOpen(path) }

// Rename is os.Rename, except that it can replace a file that [Open] has open.
// That takes one step, except on Windows before version 10 or without NTFS, where
// newPath names no file for a moment.
func Rename(oldPath, newPath string) error { return sysRename(oldPath, newPath) }
