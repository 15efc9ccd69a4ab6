//go:build !purego

package prefetch

import "unsafe"

// Line fetches the line at p.
//
//go:noescape
func Line(p unsafe.Pointer)

// ToRead fetches the bytes at p, which are at most seven lines.
//
//go:noescape
func ToRead(p unsafe.Pointer, bytes uintptr)

// ToWrite fetches the line at p to be written, and the rest of the bytes to be read.
//
//go:noescape
func ToWrite(p unsafe.Pointer, bytes uintptr)

// Each fetches one line to be written, and three to be read.
//
//go:noescape
func Each(toWrite, p, q, r unsafe.Pointer)
