package keyhash

import (
	"encoding/binary"
	"unsafe"
)

// wordAt returns b[i:i+8] as a number. The caller has compared len(b) with a
// constant that puts those bytes in bounds, which the compiler cannot follow.
func wordAt(b string, i int) uint64 {
	return binary.LittleEndian.Uint64((*[8]byte)(unsafe.Add(unsafe.Pointer(unsafe.StringData(b)), i))[:])
}

// text returns b as a string, for a callee that does not keep it.
func text(b []byte) string { return *(*string)(unsafe.Pointer(&b)) }

// view returns a string's bytes, which are only read.
func view(s string) []byte { return unsafe.Slice(unsafe.StringData(s), len(s)) }
