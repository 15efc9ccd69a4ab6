package ring

import _ "sync/atomic" // lets the seam's operations inline

// A cursor goes once round a table.
type cursor struct {
	pos     int  // the next point to look at; the table's count stands for 0
	left    int  // points not yet looked at
	discard bool // whether points equal to the previous one are lost to it

	// Under nearestPoint, a key's cursor goes both ways, and does not use pos.
	outwards bool
	span     span
}

// aim readies a new cursor to meet the points in the order in which they would own
// hash, from the position that find gave.
func (v *view) aim(c *cursor, hash uint32, pos int) {
	c.pos, c.left = pos, v.count
	if v.rule == nearestPoint {
		c.outwards, c.span = true, v.around(hash, pos)
	}
}

// next returns the next point that the ring would have if it had been built from
// its own nodes alone, whether that point's node is up or down. At the end of the
// lap the node is none.
func (v *view) next(c *cursor) (pos, node int) {
	const pointsBetweenChecks = 1024
	for c.left > 0 {
		if c.left%pointsBetweenChecks == 0 && v.store.released.Load() {
			break // only a Get can see this, and its answer will not be used
		}
		if pos = c.pos; c.outwards {
			pos = v.widen(&c.span)
		} else if pos == v.count {
			pos, c.discard = 0, false
		}
		c.pos, c.left = pos+1, c.left-1
		if c.discard = c.discard && v.tiedWithPrevious(pos); c.discard {
			continue
		}
		if node = v.nodeAt(pos); v.nodes.has(node) {
			c.discard = v.discardsTies
			return pos, node
		}
	}
	return 0, none
}

// findUp finishes a find whose first point, at start, is of a node that is down
// or not in the ring.
func (v *view) findUp(start int) (pos, node int) {
	// In a subset, the answer is usually the first of its own nodes, close by.
	const nearby = 32
	for pos = start; pos < v.count && pos-start < nearby; pos++ {
		if node = v.nodeAt(pos); v.nodes.has(node) {
			if !v.fleet.isDown(node) {
				return pos, node
			}
			break
		}
	}
	return v.nextUp(&cursor{pos: start, left: v.count})
}

// nextUp is next for the points of the nodes that are up.
func (v *view) nextUp(c *cursor) (pos, node int) {
	const failuresBetweenChecks = 64 // spares a ring that is all down its whole lap
	for failures := uint(1); ; failures++ {
		if pos, node = v.next(c); node == none || !v.fleet.isDown(node) {
			return pos, node
		}
		if failures%failuresBetweenChecks == 0 && !v.anyUp() {
			return 0, none
		}
	}
}

func (v *view) anyUp() bool {
	for i, word := range v.nodes {
		if word&^v.down[i].Load() != 0 {
			return true
		}
	}
	return false
}

// walk yields one node of each name that is up, in the order of their first points
// from key onwards. The table must be pinned.
func (v *view) walk(key string, yield func(node int) bool) {
	if v.fleet == nil || v.fleet.repeats == nil {
		v.walkNodes(key, yield)
		return
	}
	var seen seenSet
	v.walkNodes(key, func(node int) bool { return !seen.add(v.fleet.first(node), v) || yield(node) })
}

// walkNodes is walk, but yields each node, even where several have one name.
func (v *view) walkNodes(key string, yield func(node int) bool) {
	position := v.hasher.position(key)
	pos, owner := v.find(position)
	if owner == none || !yield(owner) {
		return
	}
	var seen seenSet
	seen.add(owner, v)
	var c cursor
	v.aim(&c, uint32(position>>32), pos)
	for seen.count < v.claimants {
		_, node := v.next(&c)
		if node == none || seen.add(node, v) && !v.fleet.isDown(node) && !yield(node) {
			return
		}
	}
}

// A seenSet is the nodes that a walk has met. It is a short list at first, since
// most walks are short. It allocates only if a walk outgrows the list in a fleet
// too large for its bits.
type seenSet struct {
	count int
	first [16]int32
	bits  [64]uint64
	large nodeSet // in place of bits
}

// add reports whether node is new.
func (s *seenSet) add(node int, v *view) bool {
	if s.count < len(s.first) {
		for _, seen := range s.first[:s.count] {
			if int(seen) == node {
				return false
			}
		}
		s.first[s.count] = int32(node)
		s.count++
		return true
	}
	set := nodeSet(s.bits[:])
	if len(v.nodes) > len(set) {
		if s.large == nil {
			s.large = make(nodeSet, len(v.nodes))
		}
		set = s.large
	}
	if !set.has(int(s.first[0])) {
		for _, seen := range s.first {
			set.add(int(seen))
		}
	}
	if set.has(node) {
		return false
	}
	set.add(node)
	s.count++
	return true
}
