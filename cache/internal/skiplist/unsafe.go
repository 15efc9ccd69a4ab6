package skiplist

import (
	"unsafe"

	"github.com/offheap/offheap/internal/atomics"
)

// half returns the i-th 32 bits of words. Indexing checks the bounds, and the
// word in question is never accessed as a whole.
func half(words []atomics.Uint64, i int) *atomics.Uint32 {
	return (*atomics.Uint32)(unsafe.Add(unsafe.Pointer(&words[i/2]), i%2*4))
}
