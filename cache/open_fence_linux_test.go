package cache_test

import (
	"os"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/offheap/offheap/platform"
)

const fenceBytes = 1 << 20

// A fencedHost maps files between pages that fault when they are touched.
type fencedHost struct{ *mockHost }

func (h fencedHost) Share(f *os.File) (platform.File, error) {
	file, err := h.mockHost.Share(f)
	return fencedFile{file, h.mockHost}, err
}

type fencedFile struct {
	platform.File
	host *mockHost
}

func (f fencedFile) Map(size int, o platform.MapOptions) ([]byte, error) {
	b, err := f.File.Map(size, o)
	if err != nil {
		return nil, err
	}
	room, err := unix.MmapPtr(-1, 0, nil, uintptr(size+2*fenceBytes), unix.PROT_NONE, unix.MAP_PRIVATE|unix.MAP_ANON)
	if err != nil {
		return nil, err
	}
	p, err := unix.MremapPtr(unsafe.Pointer(&b[0]), uintptr(size), unsafe.Add(room, fenceBytes), uintptr(size), unix.MREMAP_MAYMOVE|unix.MREMAP_FIXED)
	if err != nil {
		return nil, err
	}
	f.host.mapping = unsafe.Slice((*byte)(p), size) // outside the Go heap, and that long
	return f.host.mapping, nil
}

func (f fencedFile) Unmap(b []byte) error {
	return unix.MunmapPtr(unsafe.Add(unsafe.Pointer(&b[0]), -fenceBytes), uintptr(len(b)+2*fenceBytes))
}
