package ring

import (
	"slices"
	_ "sync/atomic" // lets the seam's operations inline

	"github.com/cespare/xxhash/v2"
)

// A batch is as many lookups as have their cache misses under way together.
type batch struct {
	views     [batchKeys]*view
	positions [batchKeys]uint64
	nodes     [batchKeys]int
}

const batchKeys = 32

func getBatch[T any](r *router, dst []Node[T], keys []string) []Node[T] {
	dst = slices.Grow(dst, len(keys))[:len(dst)+len(keys)]
	out := dst[len(dst)-len(keys):]
	rt, hint := r.pin()
	if rt == nil {
		clear(out)
		return dst
	}
	var b batch
	for len(keys) > 0 {
		n := min(len(keys), batchKeys)
		rt.findBatch(&b, keys[:n])
		for i, node := range b.nodes[:n] {
			if node != none {
				out[i] = nodeOf[T](b.views[i], node)
			} else {
				out[i] = Node[T]{}
			}
		}
		keys, out = keys[n:], out[n:]
	}
	rt.unpin(hint)
	return dst
}

// findBatch looks up at most batchKeys keys in a pinned route. Each pass asks
// for the memory that the next will read.
func (r *route) findBatch(b *batch, keys []string) {
	const cachedPoints = 1 << 17 // a table no larger stays close to the CPU
	views := b.views[:len(keys)]
	for i, key := range keys {
		v := r.pick(key)
		if views[i] = v; v.hasher.plain {
			b.positions[i] = xxhash.Sum64String(key)
		} else {
			b.positions[i] = v.hasher.position(key)
		}
		if v.count > cachedPoints {
			v.prefetchBucket(uint32(b.positions[i] >> 32))
		}
	}
	for i, v := range views {
		if v.count > cachedPoints {
			v.prefetchEntries(uint32(b.positions[i] >> 32))
		}
	}
	for i, v := range views {
		_, b.nodes[i] = v.find(b.positions[i])
	}
}
