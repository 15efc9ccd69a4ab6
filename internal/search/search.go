// Package search finds a value in a short sorted run, with AVX2 where the CPU has it.
// Package asm publishes two of the searches. The third, [Buckets], is the ring's own
// layout, and so is free to change.
//
// Each kernel has a twin in Go that gives the same results, and is memory-safe for
// any argument.
package search

import "encoding/binary"

// The searches guess where the target lies, as if the values were spread evenly,
// and look at a window of this many values around the guess. Among n random
// values the guess is off by about sqrt(n)/2, so the windows suit runs of up to
// 128 and 56. When the window misses, they bisect the whole run.
const (
	Window32 = 32
	Window24 = 16
)

// Sorted32 is documented as asm.Search32.
func Sorted32(sorted []uint32, target uint32) int { return search32(sorted, target) }

// Sorted24 is documented as asm.Search24.
func Sorted24(sorted []byte, target uint32) int { return search24(sorted, target) }

func search32Go(sorted []uint32, target uint32) int {
	first, n := 0, len(sorted)
	if n > Window32 {
		start := min(max(int(uint64(n)*uint64(target)>>32)-Window32/2, 0), n-Window32)
		if (start == 0 || sorted[start] < target) && (start+Window32 == n || sorted[start+Window32-1] >= target) {
			first, n = start, Window32
		}
	}
	for ; n > 1; n -= n >> 1 {
		first += n >> 1 & below(sorted[first+n>>1], target)
	}
	if n == 1 {
		first -= below(sorted[first], target)
	}
	return first
}

func search24Go(sorted []byte, target uint32) int {
	first, n := 0, len(sorted)/3
	if target >= 1<<24 {
		return n
	}
	if n > Window24 {
		start := min(max(int(uint64(n)*uint64(target)>>24)-Window24/2, 0), n-Window24)
		if (start == 0 || load24(sorted, start) < target) && (start+Window24 == n || load24(sorted, start+Window24-1) >= target) {
			first, n = start, Window24
		}
	}
	for ; n > 1; n -= n >> 1 {
		first += n >> 1 & below(load24(sorted, first+n>>1), target)
	}
	if n == 1 {
		first -= below(load24(sorted, first), target)
	}
	return first
}

// below returns -1 if a < b, and otherwise 0, without a branch to mispredict.
func below(a, b uint32) int { return int((int64(a) - int64(b)) >> 63) }

func load24(b []byte, i int) uint32 {
	b = b[3*i : 3*i+3]
	return uint32(binary.LittleEndian.Uint16(b)) | uint32(b[2])<<16
}
