package platform

import (
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

func sysPopulate(b []byte) error {
	// The pointer is only used as a number. The start must be that of a page, which is mapped if b is.
	start := uintptr(unsafe.Pointer(unsafe.SliceData(b)))
	before := start % uintptr(os.Getpagesize())
	if _, _, errno := unix.Syscall(unix.SYS_MADVISE, start-before, uintptr(len(b))+before, unix.MADV_POPULATE_WRITE); errno != 0 && len(b) > 0 {
		return os.NewSyscallError("madvise", errno)
	}
	return nil
}
