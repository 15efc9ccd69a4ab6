package cache

import (
	"errors"
	"fmt"

	"github.com/offheap/offheap/atomicpool"
	"github.com/offheap/offheap/cache/internal/index"
)

// Comparisons returns how many comparisons a Get of the key makes.
func (c *Cache) Comparisons(key string) int {
	return c.comparisons(view(key), c.hasher.Hash(view(key)), func(r index.Ref) bool {
		var s sighting
		c.sight(r, &s)
		found, _ := c.appendPayload(nil, &s, 0, int(s.keyBytes))
		return string(found) == key
	})
}

// Audit checks that each segment of a cache at rest has exactly one owner, and
// that every byte of room is accounted for.
func (c *Cache) Audit() error {
	size := int64(c.segments.bytes)
	owned := map[atomicpool.Index]int{}
	accounted := c.room.Load()
	var entries, bytes int64
	for _, s := range c.scan(0) {
		entries, bytes = entries+1, bytes+int64(s.payloadBytes())
		for i, n := s.firstChunk, 0; n < s.chunked(); n += int(size) {
			owned[i]++
			accounted += size
			i = atomicpool.Index(c.segments.pool.At(i).Value.next.Load())
		}
	}
	for i := range c.logs {
		l := &c.logs[i]
		if accounted += l.slack; l.slack < -2*size {
			return fmt.Errorf("lane %d owes %d bytes", i, -l.slack)
		}
		for _, q := range []*queue{&l.window, &l.main} {
			for r := q.oldest; r != 0; r = c.segments.info[r.index()].newer {
				owned[r.index()]++
				if accounted += size; r == q.open {
					accounted -= int64(c.rest(q))
				}
			}
			if cur := &q.cursor; cur.segment != 0 {
				owned[cur.segment.index()]++
				accounted += int64(cur.end-cur.at) + cur.unusedEnd
			}
		}
	}
	for i := range atomicpool.Index(c.segments.pool.Cap()) {
		if inUse := c.segments.pool.At(i).State().InUse(); owned[i] > 1 || inUse != (owned[i] == 1) {
			return fmt.Errorf("segment %d has %d owners, and in use is %v", i, owned[i], inUse)
		}
	}
	if want := int64(c.segments.pool.Cap()-len(c.logs)*reserveSegments) * size; accounted != want {
		return fmt.Errorf("%d bytes of room are accounted for, of %d", accounted, want)
	}
	if s := c.Stats(); s.Entries != entries || s.BytesUsed != bytes {
		return fmt.Errorf("%d entries have %d bytes, but Stats says %d and %d", entries, bytes, s.Entries, s.BytesUsed)
	}
	if c.copying.Load() != 0 || c.streaming.Load() != 0 {
		return errors.New("bytes are still in flight")
	}
	return c.lanes.audit()
}
