package index

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

// stretches returns all of them, and checks that each hash at their ends leads to their bucket.
func (f *fixture) stretches(t *testing.T) (all []Stretch) {
	for r, more := (Range{0, math.MaxUint64}), true; more; {
		s := f.Stretch(r)
		if f.Find(s.First) != s.Bucket || f.Find(s.Last) != s.Bucket || s.Exact != f.Shape().Settled() {
			t.Fatalf("%+v is not one bucket's, in shape %#x", s, f.Shape())
		}
		all, r.First, more = append(all, s), s.Last+1, s.Last != r.Last
	}
	return all
}

func TestAStepTakesOnlyItsSourcesHashesToEmptiedTargets(t *testing.T) {
	for seed := range uint64(60) {
		r := rand.New(rand.NewPCG(seed, 3))
		from := 2 + r.Int64N(19)
		to := pickOther(r, from)
		f := newFixture(t, from, 1+r.Int64N(4))
		for i := f.Buckets(from); i < f.Buckets(to); i++ {
			f.At(f.numbered(i)).First(0).Set(LiveSlot(0, 0, 0)) // as a segment that had records may
		}
		f.Begin(to)
		steps := uint64(0)
		for step, ok := f.NextStep(); ok; step, ok = f.NextStep() {
			before, targets := f.stretches(t), f.Prepare(&step)
			f.Pass(&step)
			for _, s := range before {
				for _, hash := range []uint64{s.First, s.Last} {
					now := f.Find(hash)
					target, moved := f.Target(&step, hash)
					if moved && (s.Bucket != step.Source || now != target || !slices.Contains(targets.All(), now)) || !moved && now != s.Bucket {
						t.Fatalf("seed %d: %+v took %#x from %d to %d", seed, step, hash, s.Bucket, now)
					}
					if !moved && step.hashes.First > hash == (to > from) && slices.Contains(targets.All(), now) && now != step.Source {
						t.Fatalf("seed %d: a target of %+v has yet to be emptied", seed, step)
					}
				}
			}
			for a := range f.All {
				if f.At(a).First(0).Load().IsLive() {
					t.Fatalf("seed %d: bucket %d is in use, and was not cleared", seed, a)
				}
			}
			steps++
		}
		f.EndMove()
		f.Settle(to)
		if n := uint64(len(f.stretches(t))); steps != f.Buckets(from) || n != f.Buckets(to) {
			t.Fatalf("seed %d: from %d to %d pages took %d steps, and left %d buckets", seed, from, to, steps, n)
		}
	}
}

// pickOther returns a number of pages that one resize can reach.
func pickOther(r *rand.Rand, pages int64) int64 {
	if r.IntN(2) == 0 {
		return pages + 1 + r.Int64N((MaxRatio-1)*pages)
	}
	return max(pages-1-r.Int64N(pages), (pages+MaxRatio-1)/MaxRatio)
}
