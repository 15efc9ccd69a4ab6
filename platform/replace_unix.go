//go:build linux || darwin

package platform

import "os"

func sysOpen(path string) (*os.File, error) { return os.Open(path) }

func sysRename(oldPath, newPath string) error { return os.Rename(oldPath, newPath) }
