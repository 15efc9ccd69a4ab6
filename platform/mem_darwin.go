package platform

import (
	"errors"
	"unsafe"

	"golang.org/x/sys/unix"
)

func sysMap(size int, _ MapOptions) ([]byte, error) { return mmap(size, 0) }

// sysRelease maps fresh pages over b, which also unlocks it. No advice will do:
// MADV_FREE leaves the pages in the process's footprint, and MADV_FREE_REUSABLE
// needs another call before they are written again.
func sysRelease(b []byte) error {
	_, err := unix.MmapPtr(-1, 0, unsafe.Pointer(&b[0]), uintptr(len(b)),
		unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON|unix.MAP_FIXED)
	return err
}

// sysResident cannot ask: package unix has no mincore on macOS.
func sysResident([]byte) (int, error) { return 0, errors.ErrUnsupported }
