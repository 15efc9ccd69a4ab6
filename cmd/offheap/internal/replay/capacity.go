package replay

import (
	"slices"

	"github.com/offheap/offheap/cmd/offheap/internal/trace"
)

// What the caches need. Tests compare the last three with real ones.
const (
	minCacheBytes   = 64 << 10
	maxEntryShare   = 8        // a Cache's MaxBytes over its MaxEntryBytes
	entryOverhead   = 52       // the most bytes that a Cache takes for an entry's index, header and TTL
	cacheOverhead   = 24 << 10 // and those that even the smallest keeps in reserve
	tableEntryBytes = 70       // resident, for a digest, a value and a TTL
)

const (
	sweepSteps      = 8
	minSweepEntries = 16
	maxSweepEntries = 1 << 30
	maxSweepBytes   = 1 << 40

	// These let the largest size hold every key. A Cache of a few MiB begins to evict
	// with up to a sixth of its bytes unused, and the nodes of a ring get unequal shares.
	packingSlack = 1.25
	shareSlack   = 1.25
)

// A Capacity is the size of one node: a Table of Entries, or a Cache of Bytes.
// The JSON names are permanent.
type Capacity struct {
	Entries int   `json:"entries"`
	Bytes   int64 `json:"bytes"`
}

// maxEntryBytes returns the limit on a key plus its value. A Table stores no
// values, so for it this is the limit of the largest Cache that a sweep tries.
func (c Capacity) maxEntryBytes() int64 {
	if c.Bytes == 0 {
		return maxSweepBytes / maxEntryShare
	}
	return c.Bytes / maxEntryShare
}

// MemoryBytes returns about how much RAM the fleets take once they are full. It
// leaves out the rounding to huge pages, a few MiB for each large Table.
func (c Config) MemoryBytes() (total float64) {
	for _, capacity := range c.Capacities {
		total += float64(capacity.Bytes) + float64(capacity.Entries)*tableEntryBytes
	}
	return total * float64(c.Nodes*len(c.Policies))
}

// A Footprint is the size at which each node would hold all of its keys.
type Footprint struct{ Capacity }

// Survey reads a trace for its footprint: in bytes if it has sizes, and otherwise
// in entries. It tells progress how many requests are done.
func Survey(source trace.Source, nodes int, progress func(int64)) (Footprint, error) {
	batches, err := newBatcher(source, []Capacity{{Bytes: maxSweepBytes}})
	if err != nil {
		return Footprint{}, err
	}
	defer batches.close()
	c := batches.census
	for {
		batch, err := batches.next()
		if err != nil {
			return Footprint{}, err
		}
		if len(batch) == 0 {
			break
		}
		progress(c.requests())
	}
	switch all := c.fitting[0]; {
	case c.requests() == 0:
		return Footprint{}, errNoRequests
	case c.sized:
		share := min(1, shareSlack/float64(nodes))
		bytes := max(share*packingSlack*(all.bytes+all.keys*entryOverhead)+cacheOverhead, float64(c.largestEntry*maxEntryShare))
		return Footprint{Capacity{Bytes: powerOfTwo(bytes, minCacheBytes, maxSweepBytes)}}, nil
	}
	return Footprint{Capacity{Entries: int(powerOfTwo(shareSlack*float64(c.keys)/float64(nodes), minSweepEntries, maxSweepEntries))}}, nil
}

// powerOfTwo rounds v up, within two bounds that are powers of two.
func powerOfTwo(v float64, least, most int64) int64 {
	n := least
	for float64(n) < v && n < most {
		n *= 2
	}
	return n
}

// Sweep returns capacities that double up to f, or up to the largest for which
// fits is true of them all together.
func (f Footprint) Sweep(fits func([]Capacity) bool) []Capacity {
	var halves []Capacity
	for c := f.Capacity; c.Bytes >= minCacheBytes || c.Entries >= minSweepEntries; c = (Capacity{c.Entries / 2, c.Bytes / 2}) {
		halves = append(halves, c)
	}
	for len(halves) > 1 && !fits(halves[:min(len(halves), sweepSteps)]) {
		halves = halves[1:]
	}
	halves = halves[:min(len(halves), sweepSteps)]
	slices.Reverse(halves)
	return halves
}
