package platform

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

func sysMap(size int, o MapOptions) ([]byte, error) {
	// MAP_NORESERVE lets a sparse region be larger than RAM. A region that is
	// about to be made resident goes without it, so that the kernel refuses an
	// impossible size rather than kill the process halfway through.
	flags := unix.MAP_NORESERVE
	if o.Prefault || o.Lock {
		flags = 0
	}
	b, err := mmap(size, flags)
	if err != nil {
		return nil, err
	}
	adviseHugePages(b, o.HugePages)
	return b, nil
}

// adviseHugePages drops errors, because a kernel without transparent huge pages
// rejects both kinds of advice.
func adviseHugePages(b []byte, huge HugePages) {
	switch huge {
	case HugeAlways:
		_ = unix.Madvise(b, unix.MADV_HUGEPAGE)
	case HugeNever:
		_ = unix.Madvise(b, unix.MADV_NOHUGEPAGE)
	}
}

// sysRelease lowers the resident size at once, which MADV_FREE would not.
func sysRelease(b []byte) error { return dropPages(b) }

func sysResidentPages(b []byte, pages int) (n int, err error) {
	// qemu-user answers for the host's pages, which may be smaller than ours.
	const smallestPage = 4096
	states := make([]byte, len(b)/smallestPage)
	if _, _, errno := unix.Syscall(unix.SYS_MINCORE, address(b), uintptr(len(b)), uintptr(unsafe.Pointer(&states[0]))); errno != 0 {
		return 0, errno
	}
	for _, state := range states[:pages] {
		n += int(state & 1)
	}
	return n, nil
}
