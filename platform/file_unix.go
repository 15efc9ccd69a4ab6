//go:build linux || darwin

package platform

import (
	"io"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

func sysKeepFromChildren(fd uintptr) error {
	_, err := unix.FcntlInt(fd, unix.F_SETFD, unix.FD_CLOEXEC)
	return err
}

// mmapFile maps a file at addr if flags has MAP_FIXED, and else anywhere.
func mmapFile(fd uintptr, addr unsafe.Pointer, size, flags int) ([]byte, error) {
	size = roundUp(size, os.Getpagesize())
	p, err := unix.MmapPtr(int(fd), 0, addr, uintptr(size), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED|flags)
	if err != nil {
		return nil, err
	}
	return unsafe.Slice((*byte)(p), size), nil // outside the Go heap, and that long
}

// sysReleaseFile loses no store: a shared page belongs to the file.
func sysReleaseFile(b []byte) error { return dropPages(b) }

func sysUnmapFile(b []byte) error { return unix.MunmapPtr(unsafe.Pointer(&b[0]), uintptr(len(b))) }

func sysFlush(b []byte) error { return unix.Msync(b, unix.MS_SYNC) }

// appendZeros reserves room in a way that every file system has.
func appendZeros(fd uintptr, length, size int64) error {
	zeros := make([]byte, 1<<20)
	for length < size {
		n, err := unix.Pwrite(int(fd), zeros[:min(size-length, int64(len(zeros)))], length)
		if err == nil {
			length += int64(n)
		} else if err != unix.EINTR {
			return err
		}
	}
	return nil
}

// lockByte sets a lock that belongs to the open file. One that belonged to the
// process would be lost when any of its descriptors of the file was closed.
func lockByte(fd uintptr, offset int64, kind int16) error {
	for {
		lock := unix.Flock_t{Type: kind, Whence: io.SeekStart, Start: offset, Len: 1}
		if err := unix.FcntlFlock(fd, setOpenFileLock, &lock); err != unix.EINTR {
			return err
		}
	}
}

func sysTryLockByte(fd uintptr, offset int64) (bool, error) {
	err := lockByte(fd, offset, unix.F_WRLCK)
	if err == unix.EAGAIN || err == unix.EACCES {
		return false, nil
	}
	return err == nil, err
}

func sysUnlockByte(fd uintptr, offset int64) error { return lockByte(fd, offset, unix.F_UNLCK) }
