//go:build !purego

package table

import "unsafe"

// prefetchToWrite starts to take the cache line at p from the other processors. A load and
// then a store would each wait for them. It never faults, whatever p is.
//
//go:noescape
func prefetchToWrite(p unsafe.Pointer)
