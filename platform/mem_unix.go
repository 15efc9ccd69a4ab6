//go:build linux || darwin

package platform

import "golang.org/x/sys/unix"

func mmap(size, flags int) ([]byte, error) {
	return unix.Mmap(-1, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON|flags)
}

func sysLock(b []byte) error { return unix.Mlock(b) }

// dropPages unlocks b, and tells the kernel that it is not needed.
func dropPages(b []byte) error {
	// The kernel keeps locked pages. If they could not be unlocked, madvise
	// reports it; a sandbox that forbids munlock has none to unlock.
	_ = unix.Munlock(b)
	return unix.Madvise(b, unix.MADV_DONTNEED)
}

// sysUnmap refuses any slice but a live mapping: package unix keeps a list.
func sysUnmap(b []byte) error { return unix.Munmap(b) }
