package ring

import (
	"encoding/binary"
	_ "sync/atomic" // lets the seam's operations inline

	"github.com/offheap/offheap/asm"
	"github.com/offheap/offheap/internal/atomics"
)

// A rule says which point a key belongs to.
type rule uint8

const (
	nextPoint    rule = iota // the first at or after its hash
	nextPoint64              // the same, in 64 bits
	nearestPoint             // the nearest on either side
)

func (p *placement) rule() rule {
	switch {
	case p.point64 != nil:
		return nextPoint64
	case p.nearest:
		return nearestPoint
	}
	return nextPoint
}

// find returns the position of the point that owns a position, and its node, or none.
// Unless the table is pinned, the caller must then check that v is still open.
//
// It is the whole of a lookup whose first point is of a node that is in the ring
// and up, so it is a method of view, and makes no call but the search.
func (v *view) find(position uint64) (pos, node int) {
	hash := uint32(position >> 32)
	bucket, rest := v.split(hash)
	if bucket+1 >= uint(len(v.directory)) {
		return 0, none // the ring has no points
	}
	atomics.Yield()
	lo, hi := uint(v.directory[bucket]), uint(v.directory[bucket+1])
	if lo > hi || hi > uint(v.count) {
		return 0, none // the table was released
	}
	atomics.Yield()
	var entry uint32
	if v.wide != nil {
		pos = int(lo) + asm.Search32(v.wide[lo:hi], rest)
		entry = v.wide[pos]
	} else {
		pos = int(lo) + asm.Search24(v.narrow[3*lo:3*hi], rest>>8)
		entry = binary.LittleEndian.Uint32(v.narrow[3*pos : 3*pos+4])
	}
	node = int(entry & v.nodeMask)
	switch v.rule {
	case nextPoint64:
		pos = v.passLower(position, pos, int(hi))
		node = v.nodeAt(pos)
	case nearestPoint:
		node = v.nearestNode(hash, pos)
	}
	if word, bit := place(node); v.nodes[word]&^v.down[word].Load()&bit != 0 {
		return pos, node
	}
	return v.findUp(hash, pos)
}
