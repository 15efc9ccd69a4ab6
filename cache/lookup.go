package cache

import "github.com/offheap/offheap/cache/internal/index"

// candidates goes through the places that may hold a key: the bucket's matching
// slots, and then its list. Start it with slots set.
type candidates struct {
	slots   index.Mask
	ordered bool
	order   uint32 // worked out only if there is a list
	probe   index.Probe
}

func (cs *candidates) next(c *core, b *index.Bucket, key []byte, hash uint64) index.Ref {
	if m := cs.slots; m != 0 {
		cs.slots = m.Rest()
		return b.First(m)
	}
	if !b.HasList() {
		return index.Ref{}
	}
	if !cs.ordered {
		cs.order, cs.ordered = c.hasher.Order(key, hash), true
	}
	if !b.MayList(cs.order) {
		return index.Ref{}
	}
	return c.index.Next(&cs.probe, b, hash, cs.order)
}

const (
	// batchKeys is how many buckets of a batch are loaded at once.
	batchKeys = 32
	// batchLead is how many keys ahead of the one being read its entries are loaded.
	batchLead = 8
)

// prefetchEntry starts to load the entry that a hash's bucket names.
func (c *core) prefetchEntry(hash uint64, prefetchAt func(index.Location)) {
	b := c.index.Bucket(hash)
	if m := b.Match(hash); m != 0 {
		prefetchAt(b.First(m).Load().Location())
	} else {
		c.index.PrefetchList(b)
	}
}

// batch calls read for each of n keys, with their cache misses overlapping each
// other and the reading.
func (c *core) batch(n int, hash func(i int) uint64, prefetchAt func(index.Location), read func(i int, hash uint64)) {
	if c.closed() {
		for i := range n {
			read(i, 0)
		}
		return
	}
	var all [batchKeys]uint64
	for start := 0; start < n; start += batchKeys {
		hashes := all[:min(batchKeys, n-start)]
		for i := range hashes {
			hashes[i] = hash(start + i)
			c.index.Bucket(hashes[i]).Prefetch()
		}
		for i := -batchLead; i < len(hashes); i++ {
			if i+batchLead < len(hashes) {
				c.prefetchEntry(hashes[i+batchLead], prefetchAt)
			}
			if i >= 0 {
				read(start+i, hashes[i])
			}
		}
	}
}

func (c *core) prefetchKey(key []byte) {
	hash := c.hasher.Hash(key)
	c.index.Bucket(hash).Prefetch()
	c.history.prefetchArrival(hash)
}
