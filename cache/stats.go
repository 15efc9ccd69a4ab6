package cache

import (
	"github.com/offheap/offheap/cache/internal/engine"
	"github.com/offheap/offheap/cache/internal/log"
)

// Stats describes a Cache or a Table. The fields are read one by one, so under
// writes they need not agree exactly. After Close, all are zero.
type Stats struct {
	// Hits and Misses count the keys asked of the methods whose names begin with
	// Get, and of NewReader.
	Hits, Misses int64
	// Sets counts the values that have been stored, by any call.
	Sets int64
	// Evictions counts the live entries that made room for others.
	Evictions int64
	// IndexEvictions counts those of them that left a Cache because its index
	// could grow no further, which takes entries of a few bytes, or PrefixHash.
	IndexEvictions int64
	// Expirations counts the expired entries that have been reclaimed.
	Expirations int64
	// Loads counts the calls of loaders, failed ones too. A batch's is one.
	Loads int64
	// LoadErrors counts those of them that returned an error, panicked or outlasted
	// LoadTimeout.
	LoadErrors int64
	// LoadsDropped counts the loaded values that were not stored, for any reason but a
	// write of their key: they were too large or had no positive TTL, their callers had all
	// left, or a shared cache had too many loads under way.
	LoadsDropped int64
	// Entries is Len.
	Entries int64
	// BytesUsed is the size of those entries' keys and values.
	BytesUsed int64
	// BytesMapped is the size of the mappings. Pages that were never touched are
	// not resident.
	BytesMapped int64
	// Recoveries counts the writes to a shared cache whose process died in the middle
	// of them. Each can leave Entries off by one, and BytesUsed by one entry.
	Recoveries int64
	// Discarded reports that a shared cache was opened empty, because its file could not
	// be trusted, as after a power cut. It is set until all its handles are closed.
	Discarded bool

	_ [0]func()
}

// Stats returns the cache's statistics. Those of a shared cache are of all its
// handles, past and present.
func (c *Cache) Stats() Stats { return c.stats((*log.Log).Sum) }

// HandleStats is Stats with only this handle's own calls in the fields from Hits to
// LoadsDropped, which is what each process of a shared cache should export. For a private
// cache the two are the same.
func (c *Cache) HandleStats() Stats { return c.stats((*log.Log).OwnSum) }

func (c *Cache) stats(sum func(l *log.Log, counter int) int64) Stats {
	l := c.log.Load()
	if l == nil {
		return Stats{}
	}
	s, u := statsOf(func(counter int) int64 { return sum(l, counter) }), l.Usage()
	s.Entries, s.BytesUsed, s.BytesMapped = u.Entries, u.Bytes, u.MappedBytes
	s.Recoveries, s.Discarded = u.Repairs, c.discarded
	if c.log.Closed() {
		return Stats{}
	}
	return s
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
		LoadsDropped:   sum(engine.LoadsDropped),
	}
}
