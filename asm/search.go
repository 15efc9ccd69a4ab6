package asm

import "github.com/offheap/offheap/internal/search"

// Search32 returns the index of the first value in sorted that is at least
// target, or len(sorted) if there is none. It is fastest on 32 to 128 values
// spread over the whole range of a uint32, and never worse than logarithmic.
//
// If the values are not sorted, it returns some index from 0 to len(sorted).
func Search32(sorted []uint32, target uint32) int { return search.Sorted32(sorted, target) }

// Search24 is [Search32] for 24-bit values of three bytes each, least significant
// first. It returns an index of values, and ignores one or two bytes left over.
// It is fastest on 16 to 56 values.
func Search24(sorted []byte, target uint32) int { return search.Sorted24(sorted, target) }
