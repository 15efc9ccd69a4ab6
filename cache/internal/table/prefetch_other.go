//go:build !amd64 || purego

package table

import (
	"unsafe"

	"github.com/offheap/offheap/asm"
)

func prefetchToWrite(p unsafe.Pointer) { asm.Prefetch(p) }
