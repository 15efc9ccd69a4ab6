package index

import (
	"unsafe"

	"github.com/offheap/offheap/asm"
)

var _ [bucketBytes]byte = [unsafe.Sizeof(Bucket{})]byte{}

// Prefetch starts to load b. It reads nothing that the program can see.
func (b *Bucket) Prefetch() { asm.Prefetch(unsafe.Pointer(b)) }

// PrefetchList starts to load the root of b's list, if it has one.
func (x *Index) PrefetchList(b *Bucket) {
	if root := b.load().root(); root != 0 {
		asm.Prefetch(unsafe.Pointer(x.cell(root)))
	}
}
