package cache

import (
	"unsafe"
)

// Key returns b as a key, without copying it:
//
//	value, ok := c.Get(buf, cache.Key(b))
//
// The string shares b's memory. Pass it straight to a method of Cache, which
// keeps no argument, and until that call returns neither change b nor use it
// as dst.
func Key(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }

// bytesOf returns the bytes of *p. It is used only on types that hold no
// pointers, so any pattern in them is safe for the collector.
func bytesOf[T any](p *T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(p)), unsafe.Sizeof(*p))
}

func sizeOf[T any]() int64 {
	var p *T
	return int64(unsafe.Sizeof(*p))
}
