// Package filesys tells a shared cache what it needs to know of the file system under its file.
// It is the part of package platform that only the library has a use for.
package filesys

import (
	"errors"
	"fmt"
	"os"
	"runtime"
)

// InMemory reports whether f is on tmpfs, whose pages are never written to a disk.
// Only Linux has it.
func InMemory(f *os.File) bool { return inMemory(f) }

// CheckLocal returns errors.ErrUnsupported if f is on a network's file system, such as NFS or
// SMB. Each host has its own copy of such a file's pages, so processes cannot share memory through it.
func CheckLocal(f *os.File) error {
	if isRemote(f) {
		return fmt.Errorf("%w: the file is on a network's file system, such as NFS or SMB, whose pages hosts do not share", errors.ErrUnsupported)
	}
	return nil
}

// An Identity is a file's device and inode, or on Windows its volume and index. It stays the
// same when the file is renamed. A copy has another, and so may one file in two containers.
// On Linux, which soon reuses an inode, that is XORed with the time at which the file was made,
// in nanoseconds, if the file system keeps it.
type Identity [2]uint64

// Identify returns that of an open file.
func Identify(f *os.File) (Identity, error) {
	id, err := identify(f)
	if err != nil {
		return Identity{}, &os.PathError{Op: "identify", Path: f.Name(), Err: err}
	}
	return id, nil
}

// LocksAreHostWide reports whether all who can map a local file see the same locks on it. On
// Linux, sandboxes and overlays can share its pages and have locks of their own.
const LocksAreHostWide = runtime.GOOS == "windows"
