package measure

import (
	"math"
	"math/bits"
	"time"
)

// A histogram counts durations without allocating. Each power of two has 64
// buckets, so a duration is known to within 1/64, and exactly below 128 ns.
type histogram struct {
	counts  [buckets]uint32
	total   int
	longest time.Duration
}

const (
	bucketBits = 6
	buckets    = (64 - bucketBits) << bucketBits // enough for any Duration
)

func bucketOf(d time.Duration) int {
	shift := max(0, bits.Len64(uint64(d))-1-bucketBits)
	return shift<<bucketBits + int(d>>shift)
}

// bucketEnd returns the longest duration in a bucket.
func bucketEnd(bucket int) time.Duration {
	shift := max(0, bucket>>bucketBits-1)
	return time.Duration(bucket-shift<<bucketBits+1)<<shift - 1
}

// add counts d, which is not negative.
func (h *histogram) add(d time.Duration) {
	h.counts[bucketOf(d)]++
	h.total++
	h.longest = max(h.longest, d)
}

func (h *histogram) merge(other *histogram) {
	for i, n := range other.counts {
		h.counts[i] += n
	}
	h.total += other.total
	h.longest = max(h.longest, other.longest)
}

// at returns a duration that p percent of those counted do not exceed.
func (h *histogram) at(p Percentile) time.Duration {
	left := int(math.Round(float64(h.total) * float64(p) / 100))
	for i, n := range h.counts {
		if left -= int(n); left <= 0 && n > 0 {
			return min(bucketEnd(i), h.longest)
		}
	}
	return 0
}
