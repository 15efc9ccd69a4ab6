//go:build !purego

package table

import "unsafe"

// These start to load cache lines. They read nothing that the program can see, and never
// fault. Unlike loads, they hold up no locked instruction that follows. A line that is
// fetched to be written is taken from the other processors at once; a load and then a
// store would each wait for them.

// prefetchToRead fetches the bytes at p, which are at most seven lines.
//
//go:noescape
func prefetchToRead(p unsafe.Pointer, bytes uintptr)

// prefetchToWrite fetches the line at p to be written, and the rest of the bytes to be read.
//
//go:noescape
func prefetchToWrite(p unsafe.Pointer, bytes uintptr)

// prefetchEach fetches one line to be written, and three to be read.
//
//go:noescape
func prefetchEach(toWrite, p, q, r unsafe.Pointer)
