package search

import (
	"os"
	"testing"

	"golang.org/x/sys/unix"
)

// guardedPage returns a page that lies between two inaccessible ones.
func guardedPage(t testing.TB) []byte {
	size := os.Getpagesize()
	mem, err := unix.Mmap(-1, 0, 3*size, unix.PROT_NONE, unix.MAP_ANON|unix.MAP_PRIVATE)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { unix.Munmap(mem) })
	page := mem[size : 2*size]
	if err := unix.Mprotect(page, unix.PROT_READ|unix.PROT_WRITE); err != nil {
		t.Fatal(err)
	}
	return page
}

// atEdge returns a function that copies bytes to end at an inaccessible page.
func atEdge(t testing.TB) func([]byte) []byte {
	page := guardedPage(t)
	return func(b []byte) []byte {
		dst := page[len(page)-len(b):]
		return dst[:copy(dst, b)]
	}
}

func TestSearchStaysInside(t *testing.T) {
	page := guardedPage(t)
	atStart := func(b []byte) []byte { return page[:copy(page, b)] }
	for _, place := range []func([]byte) []byte{atEdge(t), atStart} {
		checkEveryLength(t, place)
		checkBuckets(t, place)
	}
}
