//go:build !purego && !race && !sched

package atomics

// StoreRelease sets *p after the caller's earlier loads and stores. Unlike
// p.Store, it may take effect after the caller's later loads.
//
// This relies on more than Go's memory model: every amd64 store is a release,
// and the compiler moves no memory access past a later store. It spares a locked
// instruction, which would wait for a cache line that the other side is reading.
func StoreRelease(p *Uint64, v uint64) { Owned.Store(p, v) }
