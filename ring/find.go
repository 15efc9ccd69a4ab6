package ring

import (
	"encoding/binary"
	_ "sync/atomic" // lets the seam's operations inline

	"github.com/cespare/xxhash/v2"

	"github.com/offheap/offheap/asm"
	"github.com/offheap/offheap/internal/atomics"
	"github.com/offheap/offheap/internal/search"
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

// get returns the owner of key, or nil.
//
// It has [view.find] written out for the usual ring. The CPU overlaps a lookup's
// waits for memory with the next only if few instructions lie between them.
func (v *view) get(key string) nodeRef {
	var position uint64
	if v.hasher.plain {
		position = xxhash.Sum64String(key)
	} else {
		position = v.hasher.position(key)
	}
	var node int
	if v.usual {
		atomics.Yield()
		pos, entry := v.Search(uint32(position >> 32))
		if node = int(entry & v.nodeMask); !v.serves(node) {
			_, node = v.findUp(pos)
		}
	} else {
		_, node = v.find(position)
	}
	return v.answer(node)
}

// getAt returns the owner of a position, or nil.
func (v *view) getAt(position uint64) nodeRef {
	_, node := v.find(position)
	return v.answer(node)
}

// owner returns the number of key's owner, or none.
func (v *view) owner(key string) int {
	if _, node := v.find(v.hasher.position(key)); v.stillOpen() {
		return node
	}
	return none
}

func (v *view) answer(node int) nodeRef {
	if !v.stillOpen() {
		return nil
	}
	return v.list.at(node)
}

// stillOpen vouches for a node that was found without a pin. A table is released
// only after all its rings are closed, so a ring that is open now read no
// released page. Reading v also keeps the table mapped up to this point.
func (v *view) stillOpen() bool {
	asm.LoadFence()
	return !v.closed.Load() //guard:ring-closed
}

// serves reports whether node is in the ring and up.
func (v *view) serves(node int) bool {
	word, bit := bitOf(node)
	return v.nodes[word]&^v.down[word].Load()&bit != 0
}

// find returns the node that owns a position, or none, and where its walk starts.
// Unless the table is pinned, the caller must then check that v is still open.
func (v *view) find(position uint64) (pos, node int) {
	var entry uint32
	hash := uint32(position >> 32)
	atomics.Yield()
	switch {
	case v.Entries != nil:
		pos, entry = v.Search(hash)
	case v.narrow != nil:
		bucket, rest := v.split(hash)
		hi, lo := uint(v.Directory[bucket+1]), uint(v.Directory[bucket])
		if lo > hi || hi > uint(v.count) {
			return 0, none // the table was released
		}
		atomics.Yield()
		pos = int(lo) + search.Sorted24(v.narrow[3*lo:3*hi], rest>>8)
		entry = binary.LittleEndian.Uint32(v.narrow[3*pos : 3*pos+4])
	default:
		return 0, none // the ring has no points
	}
	switch v.rule {
	case nextPoint64:
		if _, rest := v.split(hash); entry^rest <= v.nodeMask {
			pos = v.passLower(position, pos)
			entry = v.Entries[pos]
		}
	case nearestPoint:
		return pos, v.nearestUp(hash, pos)
	}
	if node = int(entry & v.nodeMask); v.serves(node) {
		return pos, node
	}
	return v.findUp(pos)
}
