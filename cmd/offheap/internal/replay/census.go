package replay

import (
	"errors"
	"math"
	"math/bits"

	"github.com/offheap/offheap/cache"
	"github.com/offheap/offheap/cmd/offheap/internal/trace"
)

// censusKeys is how many keys a census remembers.
const censusKeys = 1 << 20

// A census counts what is true of a trace under any cache, in constant memory.
//
// It is exact until its table is full. From then on it follows only the keys whose
// hash ends in sampleBits zeros, and counts each 2^sampleBits times (adaptive
// sampling, after Wegman and Flajolet).
type census struct {
	reads, writes, deletes int64
	readBytes              float64
	sized                  bool // whether any request has given a size

	keys                       int64
	firstReads, firstReadBytes float64 // of keys that nothing had stored before
	fitting                    []entrySum
	largestEntry               int64 // of those that fit

	entryBytes *cache.Table[uint64, int64] // by hash
	sampleBits int
}

// An entrySum adds up the distinct entries of at most limit bytes.
type entrySum struct {
	limit       int64
	keys, bytes float64
}

func newCensus(capacities []Capacity, keys int) (*census, error) {
	table, err := cache.NewTable(cache.TableOptions[uint64, int64]{MaxEntries: keys, NoEvict: true, Policy: cache.FIFO})
	c := &census{entryBytes: table}
	for _, capacity := range capacities {
		c.fitting = append(c.fitting, entrySum{limit: capacity.maxEntryBytes()})
	}
	return c, err
}

func (c *census) close() { c.entryBytes.Close() }

func (c *census) requests() int64 { return c.reads + c.writes + c.deletes }

func (c *census) count(r *request) error {
	switch {
	case r.Op.Reads():
		c.reads++
		c.readBytes += float64(r.Size)
	case r.Op == trace.Delete:
		c.deletes++
	default:
		c.writes++
	}
	limit := c.fitting[len(c.fitting)-1].limit
	size := min(r.Size, limit) + int64(len(r.Key))
	if size <= limit {
		c.largestEntry = max(c.largestEntry, size)
	}
	hash := r.digest[0]
	if !c.follows(hash) {
		return nil
	}

	weight := math.Ldexp(1, c.sampleBits)
	old, seen := c.entryBytes.Peek(hash)
	if !seen && r.Op.Reads() {
		c.firstReads += weight
		c.firstReadBytes += weight * float64(r.Size)
	}
	stores := r.Op == trace.Get || r.Op == trace.Set || r.Op == trace.Add
	switch {
	case !stores:
		return nil
	case !seen:
		c.keys += int64(weight)
	case old > limit, size > old && (r.AtLeast || r.Op != trace.Get):
		c.sum(old, -weight)
	default:
		return nil
	}
	c.sum(size, weight)
	return c.remember(hash, size)
}

func (c *census) follows(hash uint64) bool { return bits.TrailingZeros64(hash) >= c.sampleBits }

func (c *census) sum(entryBytes int64, weight float64) {
	for i := range c.fitting {
		if s := &c.fitting[i]; entryBytes <= s.limit {
			s.keys += weight
			s.bytes += weight * float64(entryBytes)
		}
	}
}

// remember halves the sample until there is room for the key, or it is left out.
func (c *census) remember(hash uint64, entryBytes int64) error {
	for c.follows(hash) {
		if err := c.entryBytes.Set(hash, entryBytes); !errors.Is(err, cache.ErrFull) {
			return err
		}
		c.sampleBits++
		for other := range c.entryBytes.All() {
			if !c.follows(other) {
				c.entryBytes.Delete(other)
			}
		}
	}
	return nil
}

// meanEntryBytes returns the mean size of key plus value over the distinct keys so
// far that capacity could store, and at least 1.
func (c *census) meanEntryBytes(capacity Capacity) int {
	for _, s := range c.fitting {
		if s.limit == capacity.maxEntryBytes() && s.keys > 0 {
			return int(min(max(1, s.bytes/s.keys), math.MaxInt32))
		}
	}
	return 1
}
