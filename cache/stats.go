package cache

import (
	"github.com/offheap/offheap/cache/internal/engine"
	"github.com/offheap/offheap/lockfree"
)

// Stats describes a Cache or a Table. The fields are read one by one, so under
// writes they need not agree exactly. After Close, all are zero.
type Stats struct {
	// Hits and Misses count the keys asked of the methods whose names begin with
	// Get.
	Hits, Misses int64
	// Sets counts the values that have been stored, by any call.
	Sets int64
	// Evictions counts the live entries that made room for others.
	Evictions int64
	// IndexEvictions counts those of them that left a Cache for want of room in
	// its index. If it keeps growing, lower Options.EntryBytes.
	IndexEvictions int64
	// Expirations counts the expired entries that have been reclaimed.
	Expirations int64
	// Loads counts the calls of loaders, failed ones too. A batch's is one.
	Loads int64
	// LoadErrors counts those of them that returned an error, panicked or outlasted
	// LoadTimeout.
	LoadErrors int64
	// Entries is Len.
	Entries int64
	// BytesUsed is the size of those entries' keys and values.
	BytesUsed int64
	// BytesMapped is the size of the mappings. Pages that were never touched are
	// not resident.
	BytesMapped int64

	_ [0]func()
}

// statsOf returns the statistics that outlive an engine.
func statsOf(sum func(counter int) int64) Stats {
	return Stats{
		Hits:           sum(engine.Hits),
		Misses:         sum(engine.Misses),
		Sets:           sum(engine.Sets),
		Evictions:      sum(engine.Evictions),
		IndexEvictions: sum(engine.IndexEvictions),
		Expirations:    sum(engine.Expirations),
		Loads:          sum(engine.Loads),
		LoadErrors:     sum(engine.LoadErrors),
	}
}

// The striped counters.
const (
	countHits = iota
	countMisses
	countEvictions
	countIndexEvictions
	countExpirations
	countEntries // Cache only
	countBytes   // Cache only
	numCounters
)

func counterOptions(s settings, stripes int) lockfree.CounterOptions {
	return lockfree.CounterOptions{Count: numCounters, Stripes: stripes, SingleOwner: s.singleOwner}
}

func (c *core) stats() Stats {
	if c.closed() {
		return Stats{}
	}
	s := Stats{
		Hits:           c.counters.Sum(countHits),
		Misses:         c.counters.Sum(countMisses),
		Evictions:      c.counters.Sum(countEvictions),
		IndexEvictions: c.counters.Sum(countIndexEvictions),
		Expirations:    c.counters.Sum(countExpirations),
		Loads:          c.loadEnv.Counters.Sum(engine.Loads),
		LoadErrors:     c.loadEnv.Counters.Sum(engine.LoadErrors),
		// A sum can see a removal and not the insertion before it.
		Entries:   max(0, c.counters.Sum(countEntries)),
		BytesUsed: max(0, c.counters.Sum(countBytes)),
	}
	for _, a := range c.arenas {
		s.BytesMapped += int64(a.Size())
	}
	if !c.finishRead(true, look) {
		return Stats{}
	}
	return s
}

// countRemoval counts the causes that Stats reports.
func (c *core) countRemoval(cause Cause) {
	switch cause {
	case Evicted:
		c.counters.Add(countEvictions, 1)
	case Expired:
		c.counters.Add(countExpirations, 1)
	}
}
