//go:build !amd64 || purego

package table

import (
	"unsafe"

	"github.com/offheap/offheap/asm"
)

func prefetchToWrite(p unsafe.Pointer, bytes uintptr) { prefetchToRead(p, bytes) }

func prefetchToRead(p unsafe.Pointer, bytes uintptr) {
	for at := uintptr(0); at < bytes; at += 64 {
		asm.Prefetch(unsafe.Add(p, at))
	}
}

func prefetchEach(toWrite, p, q, r unsafe.Pointer) {
	asm.Prefetch(toWrite)
	asm.Prefetch(p)
	asm.Prefetch(q)
	asm.Prefetch(r)
}
