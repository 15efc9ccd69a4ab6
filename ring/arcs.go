package ring

import (
	"math"
	"math/bits"
)

// An arcs goes round a pinned ring from position 0, one arc at a time, with the
// health that its nodes had at the start. Its positions have 64 bits, as in
// [hasher.position], so that it is exact under every scheme.
type arcs struct {
	// The current arc is the positions from first to last, and belongs to node.
	// Where no node is up, one arc of none covers the circle.
	first, last uint64
	node        int

	view    *view
	down    nodeSet
	begun   bool
	cursor  cursor
	bucket  int
	lowest  point // of the nodes that are up
	pending point // the next whose arc is due
	wrapped bool  // whether pending is lowest, a lap later
}

// A point is a point of a node that is up, or else its node is none.
type point struct {
	pos, node int
	hash      int64 // its high 32 bits, plus or minus a lap where it stands for a neighbour across 0
}

func newArcs(v *view) *arcs {
	a := &arcs{view: v, down: make(nodeSet, len(v.down)), cursor: cursor{left: v.count}}
	for i := range a.down {
		a.down[i] = v.down[i].Load()
	}
	a.lowest = a.nextPoint()
	if a.pending = a.lowest; a.lowest.node != none && v.rule == nearestPoint {
		// The highest point may reach past 0, so it has the first arc.
		a.pending, a.cursor = a.highestPoint(), cursor{left: v.count}
		a.pending.hash -= circle
	}
	return a
}

func (a *arcs) nextPoint() point {
	for {
		pos, node := a.view.next(&a.cursor)
		if node == none {
			return point{node: none}
		}
		if !a.down.has(node) {
			a.bucket = a.view.bucketOf(pos, a.bucket)
			return point{pos, node, int64(a.view.hashAt(a.bucket, pos))}
		}
	}
}

func (a *arcs) highestPoint() point {
	v := a.view
	for pos := v.count - 1; ; pos-- {
		if node := v.nodeAt(pos); v.nodes.has(node) && !a.down.has(node) {
			return point{pos, node, int64(v.hashAt(v.bucketOf(pos, 0), pos))}
		}
	}
}

// next moves to the next arc, and reports whether there was one.
func (a *arcs) next() bool {
	end := a.view.hasher.lastPosition()
	if a.begun {
		if a.last == end {
			return false
		}
		a.first = a.last + 1
	}
	for a.begun = true; ; {
		// A point that lost a tie has an arc of nothing.
		if node, last, ok := a.reach(); ok && last >= a.first {
			a.node, a.last = node, min(last, end)
			return true
		}
	}
}

// reach returns the node of the pending point and the last position that it owns,
// unless that is before 0, and moves on to the next point.
func (a *arcs) reach() (node int, last uint64, ok bool) {
	p := a.pending
	if p.node == none || a.wrapped {
		return p.node, math.MaxUint64, true
	}
	if a.pending = a.nextPoint(); a.pending.node == none {
		a.pending, a.wrapped = a.lowest, true
		a.pending.hash += circle
	}
	hash, low := p.hash, uint32(math.MaxUint32)
	switch a.view.rule {
	case nearestPoint:
		hash = min((hash+a.pending.hash)>>1, circle-1)
	case nextPoint64:
		low = a.view.lows[p.pos]
	}
	return p.node, uint64(hash)<<32 | uint64(low), hash >= 0
}

// A length is a number of positions, up to the 2^64 of the whole circle.
type length struct{ high, low uint64 }

// add counts the positions from first to last.
func (l *length) add(first, last uint64) {
	var carry uint64
	l.low, carry = bits.Add64(l.low, last-first, 1)
	l.high += carry
}

// fraction returns l as a part of the positions that h can give to a key.
func (l length) fraction(h *hasher) float64 {
	return (float64(l.high)*(1<<64) + float64(l.low)) / (float64(h.lastPosition()) + 1)
}
