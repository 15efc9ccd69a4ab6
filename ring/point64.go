package ring

import "slices"

// This file has what 64-bit points add to a table. The entries hold their high
// halves, and are searched as any others. The low halves lie apart, in the same
// order, and are read only when a key's high half equals a point's.

// addLows fills in the low halves once the entries are sorted. It makes each
// point a third time and looks its entry up, which needs no memory to sort in.
func (b *builder) addLows() {
	clear(b.lows)
	for node := range b.fleet.members {
		if m := &b.fleet.members[node]; b.nodes.has(node) {
			for i := range m.points {
				b.addLow(node, b.placement.point64(m, i))
			}
		}
	}
	// Sort each run of equal high halves by insertion. Few are longer than two.
	for i := 1; i < b.count; i++ {
		for pos := i; pos > 0 && b.tiedWithPrevious(pos) && b.lows[pos] < b.lows[pos-1]; pos-- {
			slices.Reverse(b.Entries[pos-1 : pos+1])
			slices.Reverse(b.lows[pos-1 : pos+1])
		}
	}
}

// addLow gives a point's low half to the first of its node's entries at that hash
// that has none. A low half of 0 looks like none, and so moves to the last of them.
func (b *builder) addLow(node int, point uint64) {
	pos, _ := b.Search(uint32(point >> 32))
	for b.nodeAt(pos) != node || b.lows[pos] != 0 {
		pos++
	}
	b.lows[pos] = uint32(point)
}

// passLower moves pos past the points that have the same high half as position,
// but a lower low half.
func (t *table) passLower(position uint64, pos int) int {
	bucket, rest := t.split(uint32(position >> 32))
	end := int(min(t.Directory[bucket+1], uint32(t.count)))
	for pos < end && t.Entries[pos]&^t.nodeMask == rest && t.lows[pos] < uint32(position) {
		pos++
	}
	return pos
}
