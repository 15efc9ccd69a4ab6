package platform

import (
	"errors"
	"os"

	"golang.org/x/sys/windows"
)

func sysKeepFromChildren(fd uintptr) error {
	return windows.SetHandleInformation(windows.Handle(fd), windows.HANDLE_FLAG_INHERIT, 0)
}

// sysReserve only sets the length: NTFS then allocates every cluster, unless the
// file is sparse or compressed.
func sysReserve(fd uintptr, length, size int64, _ HugePages) error {
	if length >= size {
		return nil
	}
	return windows.Ftruncate(windows.Handle(fd), size)
}

func sysMapFile(fd uintptr, size int, _ HugePages) ([]byte, error) {
	section, err := windows.CreateFileMapping(windows.Handle(fd), nil, windows.PAGE_READWRITE, 0, 0, nil)
	if err != nil {
		return nil, err
	}
	defer windows.CloseHandle(section) // the view keeps it
	addr, err := windows.MapViewOfFile(section, windows.FILE_MAP_WRITE, 0, 0, uintptr(size))
	if err != nil {
		return nil, err
	}
	return mappedBytes(addr, roundUp(size, os.Getpagesize())), nil
}

// sysReleaseFile unlocks the pages, and then drops them from the working set.
// See sysRelease.
func sysReleaseFile(b []byte) error {
	for range 2 {
		_ = windows.VirtualUnlock(address(b), uintptr(len(b)))
	}
	return nil
}

func sysDetach([]byte) error { return errors.ErrUnsupported }

func sysUnmapFile(b []byte) error { return windows.UnmapViewOfFile(address(b)) }

func sysFlush(b []byte) error { return windows.FlushViewOfFile(address(b), uintptr(len(b))) }

func overlappedAt(offset int64) *windows.Overlapped {
	return &windows.Overlapped{Offset: uint32(offset), OffsetHigh: uint32(offset >> 32)}
}

func sysTryLockByte(fd uintptr, offset int64) (bool, error) {
	const flags = windows.LOCKFILE_EXCLUSIVE_LOCK | windows.LOCKFILE_FAIL_IMMEDIATELY
	err := windows.LockFileEx(windows.Handle(fd), flags, 0, 1, 0, overlappedAt(offset))
	if err == windows.ERROR_LOCK_VIOLATION {
		return false, nil
	}
	return err == nil, err
}

func sysUnlockByte(fd uintptr, offset int64) error {
	return windows.UnlockFileEx(windows.Handle(fd), 0, 1, 0, overlappedAt(offset))
}
