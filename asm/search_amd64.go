//go:build !purego

package asm

// Each jumps to its Go twin on a CPU without AVX2, where the window does not fit,
// and when the window misses.

//go:noescape
func search32(sorted []uint32, target uint32) int

//go:noescape
func search24(sorted []byte, target uint32) int

//go:noescape
func searchBuckets(b *Buckets, key uint32) (index int, entry uint32)
