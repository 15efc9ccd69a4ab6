package measure

import (
	"math"
	"slices"
	"testing"
	"time"
)

func TestHistogramAgreesWithSorting(t *testing.T) {
	var h, other histogram
	random, all := newRand(0), make([]time.Duration, 100_000)
	for i := range all {
		all[i] = time.Duration(math.Exp(25 * random.Float64()))
		[]*histogram{&h, &other}[i%2].add(all[i])
	}
	h.merge(&other)
	slices.Sort(all)
	for p, rank := range map[Percentile]int{10: 10_000, 50: 50_000, 99: 99_000, 99.9: 99_900, 99.99: 99_990} {
		if got, want := h.at(p), all[rank-1]; got < want || got > want+want/64 {
			t.Errorf("%v is %v, want %v or up to 1/64 more", p, got, want)
		}
	}
	if got, want := h.at(Longest), slices.Max(all); got != want {
		t.Errorf("the maximum is %v, want %v", got, want)
	}
}

func TestBucketsCoverEveryDuration(t *testing.T) {
	start := time.Duration(0)
	for b := range buckets {
		end := bucketEnd(b)
		if bucketOf(start) != b || bucketOf(end) != b {
			t.Fatalf("%d and %d ns are not both in bucket %d", start, end, b)
		}
		start = end + 1
	}
	if last := bucketEnd(buckets - 1); last != math.MaxInt64 {
		t.Errorf("the last bucket ends at %d ns", last)
	}
}
