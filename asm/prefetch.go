package asm

import (
	"unsafe"

	"github.com/offheap/offheap/internal/prefetch"
)

// Prefetch asks the CPU to start loading the cache line at p. It is only a hint:
// it never faults, whatever p is, and its Go twin does nothing.
func Prefetch(p unsafe.Pointer) { prefetch.Line(p) }
