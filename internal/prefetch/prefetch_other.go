//go:build !amd64 || purego

package prefetch

import "unsafe"

// These are explained in prefetch_amd64.go.

func ToWrite(p unsafe.Pointer, bytes uintptr) { ToRead(p, bytes) }

func ToRead(p unsafe.Pointer, bytes uintptr) {
	for at := uintptr(0); at < bytes; at += 64 {
		Line(unsafe.Add(p, at))
	}
}

func Each(toWrite, p, q, r unsafe.Pointer) {
	Line(toWrite)
	Line(p)
	Line(q)
	Line(r)
}
