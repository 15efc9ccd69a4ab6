//go:build !amd64 || purego || race || sched

package atomics

// StoreRelease sets *p after the caller's earlier loads and stores.
func StoreRelease(p *Uint64, v uint64) { p.Store(v) }
