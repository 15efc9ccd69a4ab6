//go:build !purego

package search

import "github.com/klauspost/cpuid/v2"

var hasAVX2 = cpuid.CPU.Supports(cpuid.AVX2, cpuid.POPCNT)

// UsesAVX2 reports whether the kernels run, and not only their twins.
func UsesAVX2() bool { return hasAVX2 }

// Each jumps to its Go twin on a CPU without AVX2, where the window does not fit,
// and when the window misses.

//go:noescape
func search32(sorted []uint32, target uint32) int

//go:noescape
func search24(sorted []byte, target uint32) int

//go:noescape
func searchBuckets(b *Buckets, key uint32) (index int, entry uint32)
