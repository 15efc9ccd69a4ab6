package log

import (
	"unsafe"

	"github.com/offheap/offheap/cache/internal/record"
)

var _ [record.LaneBytes]byte = [unsafe.Sizeof(lane{})]byte{}

// view returns a string's bytes. Nothing in this package writes to them.
func view(s string) []byte { return unsafe.Slice(unsafe.StringData(s), len(s)) }

// text returns b as a string, for a callee that keeps it only if b never changes.
func text(b []byte) string { return *(*string)(unsafe.Pointer(&b)) }
