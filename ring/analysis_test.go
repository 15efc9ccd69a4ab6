package ring_test

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"testing"

	"github.com/offheap/offheap/ring"
)

func TestAnalysisIsExact(t *testing.T) {
	for _, scheme := range schemes[:3] {
		o, before, after := ring.Options{Scheme: scheme}, fleet(12, 0, 0), fleet(14, 0, 0)[1:]
		before[3].Down, after[5].Down, after[7].Weight = true, true, 4
		a, b, modelA, modelB := build(t, before, o), build(t, after, o), newNaive(before, o), newNaive(after, o)
		shares, moved := map[string]float64{before[3].Name: 0}, 0.0
		arcs(func(hash uint32, fraction float64) {
			shares[modelA.owner(hash)] += fraction
			if modelA.owner(hash) != modelB.owner(hash) {
				moved += fraction
			}
		}, modelA, modelB)
		if got := a.Shares(); !maps.Equal(got, shares) {
			t.Errorf("%v: Shares = %v, want %v", scheme, got, shares)
		}
		if got := must(ring.Moved(a, b)); got != moved {
			t.Errorf("%v: Moved = %v, want %v", scheme, got, moved)
		}
		if got := must(ring.Moved(a, build(t, nil, o))); got != 1 {
			t.Errorf("%v: Moved to an empty ring = %v", scheme, got)
		}
		was := a.Fingerprint()
		check(t, a.SetDown(before[0].Name, true))
		if is := a.Fingerprint(); is == was || is == b.Fingerprint() {
			t.Errorf("%v: rings with other answers share a fingerprint", scheme)
		}
	}
	for _, o := range []ring.Options{{Scheme: ring.Nginx}, {HashTag: "{}"}} {
		a, b := build(t, nil, o), build(t, nil, ring.Options{})
		if _, err := ring.Moved(a, b); !errors.Is(err, ring.ErrInvalid) || a.Fingerprint() == b.Fingerprint() {
			t.Errorf("rings that hash keys differently were compared: %v", err)
		}
	}
}

func TestPlannerAgreesWithRings(t *testing.T) {
	for points, want := range map[int]string{1: "99", 160: "7.87", 10000: "0.995", 100000: "0.315"} {
		t.Run(fmt.Sprint(points), func(t *testing.T) {
			o := ring.Options{PointsPerWeight: points}
			e := must(ring.Plan(make([]int, 100), o))
			if got := fmt.Sprintf("%.3g", 100*e.CV); got != want || fmt.Sprintf("%.3g", 100*e.IdealCV) != want {
				t.Fatalf("CV = %s%%, ideally %v, want %s%%", got, e.IdealCV, want)
			}
			if points > 10000 || points > 160 && testing.Short() {
				long(t)
			}
			var mean float64
			for id := range 20 {
				r := build(t, fleet(100, id, 0), o)
				if s := r.Stats(); s.Bytes != e.Bytes || s.Points != e.Points || s.PointBits != e.PointBits {
					t.Fatalf("Stats = %+v, but the estimate is %+v", s, e)
				}
				mean += r.CV() / 20
				r.Close()
			}
			if t.Logf("mean CV %.4g%%", 100*mean); math.Abs(mean/e.CV-1) > 0.1 {
				t.Errorf("mean CV = %v, planned %v", mean, e.CV)
			}
		})
	}
}

func TestPlannerWithWeights(t *testing.T) {
	for _, scheme := range schemes {
		o, weights := ring.Options{Scheme: scheme}, make([]int, 100)
		if scheme == ring.Groupcache {
			continue // has no weights
		}
		var mean float64
		for id := range 5 {
			nodes := fleet(100, id, 0)
			for i := range nodes {
				nodes[i].Weight, weights[i] = 1+i%5, 1+i%5
			}
			mean += build(t, nodes, o).CV() / 5
		}
		if e := must(ring.Plan(weights, o)); math.Abs(mean/e.CV-1) > 0.15 {
			t.Errorf("%v: mean CV = %v, planned %v", scheme, mean, e.CV)
		}
	}
}

func TestCollisionsAtScale(t *testing.T) {
	for scheme, want := range map[ring.Scheme]string{ring.Native: "0.316", ring.Pingora: "1.41"} {
		t.Run(scheme.String(), func(t *testing.T) {
			o := ring.Options{Scheme: scheme, PointsPerWeight: 100000}
			e := must(ring.Plan(make([]int, 2048), o))
			if got := fmt.Sprintf("%.3g", 100*e.CV); got != want {
				t.Fatalf("planned CV = %s%%, want %s%%", got, want)
			}
			long(t)
			cv := build(t, fleet(2048, 0, 0), o).CV()
			if t.Logf("CV %.4g%%", 100*cv); math.Abs(cv/e.CV-1) > 0.1 {
				t.Errorf("CV = %v, planned %v", cv, e.CV)
			}
		})
	}
}

func TestPlanFor(t *testing.T) {
	weights := make([]int, 2048)
	for _, scheme := range []ring.Scheme{ring.Native, ring.Pingora} {
		for _, cv := range []float64{0.5, 0.05, 0.008} {
			e := must(ring.PlanFor(cv, weights, ring.Options{Scheme: scheme}))
			fewer := must(ring.Plan(weights, ring.Options{Scheme: scheme, PointsPerWeight: e.PointsPerWeight - 1}))
			if e.CV > cv || fewer.CV <= cv {
				t.Errorf("%v: for %v, %d points give %v and one fewer %v", scheme, cv, e.PointsPerWeight, e.CV, fewer.CV)
			}
		}
	}
	for _, c := range []struct {
		cv      float64
		weights []int
		o       ring.Options
		want    error
	}{
		{0.005, weights, ring.Options{Scheme: ring.Pingora}, ring.ErrInvalid}, // collisions put it out of reach
		{0.005, weights, ring.Options{MaxPoints: 1 << 20}, ring.ErrInvalid},
		{0.5, weights, ring.Options{MaxPoints: 100}, ring.ErrInvalid},
		{math.NaN(), weights, ring.Options{}, ring.ErrInvalid},
		{0.1, nil, ring.Options{}, ring.ErrInvalid},
		{0.1, []int{1, 0}, ring.Options{}, ring.ErrInvalid},
		{0.1, weights, ring.Options{Scheme: ring.Nginx}, errors.ErrUnsupported},
	} {
		if _, err := ring.PlanFor(c.cv, c.weights, c.o); !errors.Is(err, c.want) {
			t.Errorf("PlanFor(%v) under %v: %v, want %v", c.cv, c.o.Scheme, err, c.want)
		}
	}
}
