package ring

import (
	"math"
	"sort"
)

// An Estimate is what to expect of a ring before building it.
type Estimate struct {
	_ [0]func()

	PointsPerWeight int // 0 under the schemes that share points out
	Points          int64
	PointBits       int // 24, 32 or 64

	// Bytes is the ring's [Stats.Bytes], and BuildBytes what New maps until it
	// has finished.
	Bytes, BuildBytes int64

	// IdealCV is the expected [Ring.CV] if no two points were ever equal. For N
	// nodes of k points it is sqrt((N-1) / (Nk+1)). HAProxy, where a point has half
	// the gap on each side of it, halves the square.
	IdealCV float64

	// CV also counts the collisions of 32-bit points. Native shares those out
	// evenly, and stays close to IdealCV. The other schemes always favour the same
	// nodes, so that past some tens of millions of points, more make it worse.
	CV float64
}

// Plan predicts the balance and memory of a ring whose nodes have these weights.
// As in a [Node], they may all be 0, so make([]int, n) stands for n equal nodes.
// It maps nothing, and does not hold the ring to o.MaxPoints.
func Plan(weights []int, o Options) (Estimate, error) {
	o, err := o.resolve()
	if err != nil {
		return Estimate{}, err
	}
	return estimate(weighted(weights), o)
}

// PlanFor returns the estimate for the fewest PointsPerWeight whose CV is at most
// cv, such as 0.01 for 1%. The scheme must have that option, and its value
// in o is not used. If no ring within o.MaxPoints is that even, the
// error is [ErrInvalid], and gives the best there is.
func PlanFor(cv float64, weights []int, o Options) (Estimate, error) {
	o, err := o.resolve()
	switch {
	case err != nil:
		return Estimate{}, err
	case !o.placement().has(hasPointsPerWeight):
		return Estimate{}, unsupported("ring: the %v scheme has no PointsPerWeight to plan", o.Scheme)
	case !(cv > 0):
		return Estimate{}, invalid("ring: target CV %v is not above 0", cv)
	}
	members := weighted(weights)
	o.PointsPerWeight = 1
	least, err := estimate(members, o)
	if err != nil {
		return Estimate{}, err
	}
	if least.Points > int64(o.MaxPoints) {
		return Estimate{}, invalid("ring: the weights need at least %d points, more than MaxPoints, %d", least.Points, o.MaxPoints)
	}
	at := func(pointsPerWeight int) (Estimate, error) {
		o.PointsPerWeight = pointsPerWeight
		return estimate(members, o)
	}
	// Rounding to whole points makes the CV ragged, and this does without it.
	smoothCV := func(pointsPerWeight int) float64 {
		scale := float64(pointsPerWeight) / float64(o.weightUnit())
		_, cv := spread(members, o, func(m *member) float64 { return float64(m.weight) * scale })
		return cv
	}
	// The CV falls with more points and may then rise: find the first that is good
	// enough, or failing that the bottom, or the last that fits.
	best, _ := at(1 + sort.Search(math.MaxInt32-1, func(i int) bool {
		here, _ := at(i + 1)
		next, err := at(i + 2)
		return err != nil || next.Points > int64(o.MaxPoints) || here.CV <= cv || smoothCV(i+2) >= smoothCV(i+1)
	}))
	if best.CV > cv {
		return Estimate{}, invalid("ring: no ring of at most %d points has a CV of %.3g%%; the best is %.3g%%, at %d points per weight",
			o.MaxPoints, 100*cv, 100*best.CV, best.PointsPerWeight)
	}
	return best, nil
}

func weighted(weights []int) []member {
	members := make([]member, len(weights))
	for i, w := range weights {
		members[i].weight = int64(w)
	}
	return members
}

func estimate(members []member, o Options) (Estimate, error) {
	if len(members) == 0 {
		return Estimate{}, invalid("ring: no nodes to plan for")
	}
	if err := checkWeights(members, o); err != nil {
		return Estimate{}, err
	}
	if err := allot(members, o, everyNode); err != nil {
		return Estimate{}, err
	}
	e := Estimate{PointsPerWeight: o.PointsPerWeight}
	for _, m := range members {
		e.Points += m.points
	}
	s := shapeOf(o.placement(), len(members), e.Points)
	e.PointBits, e.Bytes, e.BuildBytes = s.pointBits(), s.bytes(), s.buildBytes()
	e.IdealCV, e.CV = spread(members, o, func(m *member) float64 { return float64(m.points) })
	return e, nil
}

// spread returns an Estimate's two CVs for members with the given points.
func spread(members []member, o Options, pointsOf func(*member) float64) (ideal, collided float64) {
	var nodes, weight, points float64
	for i := range members {
		if m := &members[i]; m.weight > 0 {
			nodes, weight, points = nodes+1, weight+float64(m.weight), points+pointsOf(m)
		}
	}
	// The share of a node with k of the K random points follows Beta(k, K-k). Where
	// points are rounded its mean, k/K, is also a little off its weight.
	rule := o.placement().rule()
	var squares float64
	for i := range members {
		if m := &members[i]; m.weight > 0 {
			want, mean := float64(m.weight)/weight, pointsOf(m)/points
			variance := mean * (1 - mean) / (points + 1)
			if rule == nearestPoint {
				variance /= 2
			}
			squares += (variance + (mean-want)*(mean-want)) / (want * want) / nodes
		}
	}
	// With d points to a position, the last node in a fixed order loses about d of
	// its points and the first none, an even spread whose variance is d²/12. Fair
	// ties only make the arcs a little more varied. HAProxy's points and those of
	// 64 bits hardly ever collide.
	density, collisions := points/circle, 0.0
	switch {
	case o.Scheme == Native:
		collisions = squares * density * density / 6
	case rule == nextPoint:
		collisions = density * density / 12 * (1 - 1/(nodes*nodes))
	}
	return math.Sqrt(squares), math.Sqrt(squares + collisions)
}
