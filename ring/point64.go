package ring

import (
	"slices"

	"github.com/offheap/offheap/asm"
)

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
			slices.Reverse(b.wide[pos-1 : pos+1])
			slices.Reverse(b.lows[pos-1 : pos+1])
		}
	}
}

// addLow gives a point's low half to the first of its node's entries at that hash
// that has none. A low half of 0 looks like none, and so moves to the last of them.
func (b *builder) addLow(node int, point uint64) {
	bucket, rest := b.split(uint32(point >> 32))
	pos := int(b.directory[bucket])
	pos += asm.Search32(b.wide[pos:b.directory[bucket+1]], rest)
	for b.nodeAt(pos) != node || b.lows[pos] != 0 {
		pos++
	}
	b.lows[pos] = uint32(point)
}

// passLower moves pos past the points that have the same high half as position,
// but a lower low half. The bucket of position ends at end.
func (t *table) passLower(position uint64, pos, end int) int {
	_, rest := t.split(uint32(position >> 32))
	for pos < end && t.wide[pos]&^t.nodeMask == rest && t.lows[pos] < uint32(position) {
		pos++
	}
	return pos
}
