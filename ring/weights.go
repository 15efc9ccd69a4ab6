package ring

import (
	"iter"
	"math"
	"slices"
)

// This file turns weights into numbers of points, as far as the schemes agree.

// checkWeights gives one unit each to members whose weights are all 0, and holds
// any other weights to the scheme's rule.
func checkWeights(members []member, o Options) error {
	equal := !slices.ContainsFunc(members, func(m member) bool { return m.weight != 0 })
	weigh := o.placement().weigh
	if weigh == nil {
		weigh = atLeastOne
	}
	for i := range members {
		if m := &members[i]; equal {
			m.weight = o.weightUnit()
		} else if err := weigh(m); err != nil {
			return m.refuse(i, err)
		}
	}
	return nil
}

func atLeastOne(m *member) error {
	if m.weight < 1 {
		return invalid("weight %d: want at least 1, or 0 on every node; to drain a node, mark it down", m.weight)
	}
	return nil
}

// allot sets the numbers of points of the members that take part. Their weights
// have been checked.
func allot(members []member, o Options, takesPart func(node int) bool) error {
	return o.placement().allot(func(yield func(int, *member) bool) {
		for i := range members {
			if takesPart(i) && !yield(i, &members[i]) {
				return
			}
		}
	}, o)
}

func everyNode(int) bool { return true }

// allotByWeight gives each member its own number of points, rounded up.
func allotByWeight(members iter.Seq2[int, *member], o Options) error {
	room := int64(1 << 56) // leaves enough to reckon a ring's bytes in an int64
	for i, m := range members {
		if m.weight > room/int64(o.PointsPerWeight) {
			return m.refuse(i, invalid("weight %d at %d points each overflows the count of points", m.weight, o.PointsPerWeight))
		}
		product := m.weight * int64(o.PointsPerWeight)
		if m.points = product / o.weightUnit(); product%o.weightUnit() != 0 {
			m.points++
		}
		room -= m.points
	}
	return nil
}

// sumWeights is for the programs that share points out, which all add weights up
// in 32 bits.
func sumWeights(members iter.Seq2[int, *member]) (nodes, weight int64, err error) {
	for i, m := range members {
		if m.weight > math.MaxUint32-weight {
			return 0, 0, m.refuse(i, invalid("weight %d overflows the scheme's 32-bit sum of weights", m.weight))
		}
		nodes, weight = nodes+1, weight+m.weight
	}
	return nodes, weight, nil
}

func collect(members iter.Seq2[int, *member]) (list []*member) {
	for _, m := range members {
		list = append(list, m)
	}
	return list
}
