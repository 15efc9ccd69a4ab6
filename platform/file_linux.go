package platform

import (
	"errors"
	"fmt"
	"math"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

const setOpenFileLock = unix.F_OFD_SETLK

func sysReserve(fd uintptr, length, size int64, huge HugePages) error {
	var file unix.Stat_t
	var fs unix.Statfs_t
	if err := errors.Join(unix.Fstat(int(fd), &file), unix.Fstatfs(int(fd), &fs)); err != nil {
		return err
	}
	// tmpfs would visit every page to find that none is missing. Elsewhere the
	// count of blocks includes the file system's own, and can hide a hole.
	if fs.Type == unix.TMPFS_MAGIC && length >= size && file.Blocks*512 >= length {
		return nil
	}
	// Do not fill the file system, even for a moment, to learn that it is too small.
	missing, free := size-file.Blocks*512, fs.Bfree*uint64(fs.Bsize)
	if fs.Blocks > 0 && missing > 0 && uint64(missing) > free {
		return fmt.Errorf("%w: %d bytes are free", unix.ENOSPC, free)
	}
	if fs.Type == unix.TMPFS_MAGIC && huge == HugeAlways && size > length && size <= math.MaxInt/2 {
		reserveHugePages(fd, size)
	}
	// A signal makes tmpfs undo the call that it interrupts, so each is short.
	const stepBytes = 8 << 20
	for done := int64(0); done < size; {
		switch err := unix.Fallocate(int(fd), 0, done, min(size-done, stepBytes)); err {
		case nil:
			done += stepBytes
		case unix.EINTR:
		case unix.EOPNOTSUPP:
			return appendZeros(fd, length, size)
		default:
			return err
		}
	}
	return nil
}

// reserveHugePages grows a tmpfs file, and fills what it can with huge pages. By
// default tmpfs makes none, but Linux 6.1 and later do on request, wherever there is a
// small one already. Filling the file with small ones first would take ten times as long.
func reserveHugePages(fd uintptr, size int64) {
	if unix.Ftruncate(int(fd), size) != nil {
		return
	}
	for offset := int64(0); offset < size; offset += int64(hugePageBytes()) {
		_ = unix.Fallocate(int(fd), 0, offset, 1)
	}
	if b, err := sysMapFile(fd, int(size), HugeAlways); err == nil {
		_ = unix.Madvise(b, unix.MADV_COLLAPSE)
		_ = sysUnmapFile(b)
	}
}

func sysMapFile(fd uintptr, size int, huge HugePages) ([]byte, error) {
	b, err := mmapFileAligned(fd, size)
	if err == nil {
		adviseHugePages(b, huge)
	}
	return b, err
}

// hugePageBytes returns what one page of 8-byte table entries covers.
func hugePageBytes() int { return os.Getpagesize() / 8 * os.Getpagesize() }

// mmapFileAligned maps a file at a multiple of the size of a huge page. At any
// other address, the file's huge pages would be mapped as small ones.
func mmapFileAligned(fd uintptr, size int) ([]byte, error) {
	page, huge := os.Getpagesize(), hugePageBytes()
	if size < huge || size > math.MaxInt-2*huge {
		return mmapFile(fd, nil, size, 0)
	}
	roomBytes := roundUp(size, page) + huge
	p, err := unix.MmapPtr(-1, 0, nil, uintptr(roomBytes), unix.PROT_NONE, unix.MAP_PRIVATE|unix.MAP_ANON)
	if err != nil {
		return nil, err
	}
	room := unsafe.Slice((*byte)(p), roomBytes) // outside the Go heap, and that long
	skip := int(-address(room) % uintptr(huge))
	b, err := mmapFile(fd, unsafe.Pointer(&room[skip]), size, unix.MAP_FIXED)
	if err != nil {
		_ = sysUnmapFile(room)
		return nil, err
	}
	// If these fail, they leave only addresses behind.
	if skip > 0 {
		_ = sysUnmapFile(room[:skip])
	}
	_ = sysUnmapFile(room[skip+len(b):])
	return b, nil
}

// sysDetach moves the zeros into place once it has them. Mapping them there at once
// could fail after the old pages had gone.
func sysDetach(b []byte) error {
	size := uintptr(len(b))
	zeros, err := unix.MmapPtr(-1, 0, nil, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON|unix.MAP_NORESERVE)
	if err != nil {
		return err
	}
	if _, err = unix.MremapPtr(zeros, size, unsafe.Pointer(&b[0]), size, unix.MREMAP_MAYMOVE|unix.MREMAP_FIXED); err != nil {
		_ = unix.MunmapPtr(zeros, size)
	}
	return err
}
