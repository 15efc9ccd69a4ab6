//go:build sched

package cache

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"iter"
	"time"

	"github.com/offheap/offheap/atomicpool"
	"github.com/offheap/offheap/internal/atomics"
)

type tinyCache struct {
	*Cache
	keys spread
}

func (y tiny) openCache(s settings, removed func(int, Cause)) subject {
	b := budget{
		maxEntryBytes: 2*tinySegmentBytes + 128, counters: counterOptions(s, 1),
		entries: 16, buckets: 2, cells: 16,
		segmentBytes: tinySegmentBytes, lanes: max(1, y.lanes),
	}
	if y.cells > 0 {
		b.cells = y.cells
	}
	b.segments = y.segments + b.lanes*reserveSegments
	b.mappedBytes = 2048 + logBytes(b.segments, b.segmentBytes)
	c := tinyCache{keys: y.keys}
	onRemove := func(k string, v []byte, cause Cause) { removed(bytesID(c.number(k), v, true), cause) }
	if y.silent {
		onRemove = nil
	}
	c.Cache = orPanic(newCache(&b, s, onRemove))
	c.lanes.turnShift = 0
	if y.nearWrap {
		ageNodes(c.segments.pool, 1)
		c.ageBuckets(y.keys)
		c.versions.Store(1<<63 - 2)
	}
	return c
}

// itemBytes returns a value, of at least four bytes, that has no zero past them.
func itemBytes(key int, v item) []byte {
	b := make([]byte, v.size)
	binary.LittleEndian.PutUint32(b, uint32(v.id<<16|v.size))
	for i := 4; i < len(b); i++ {
		b[i] = byte(1 + (v.id*37+key*11+i)%251)
	}
	return b
}

func bytesID(key int, b []byte, found bool) int {
	if !found && len(b) == 0 {
		return 0
	}
	if found && len(b) >= 4 {
		if id := int(binary.LittleEndian.Uint16(b[2:])); id != 0 && bytes.Equal(b, itemBytes(key, item{id, len(b)})) {
			return id
		}
	}
	panic(fmt.Sprintf("key %d, found %v: wrong value %x", key, found, b))
}

func (c tinyCache) name(key int) string {
	b := c.keys.name(key)
	return string(b[:])
}

func (c tinyCache) number(name string) int {
	if len(name) != 25 || c.name(int(name[24])) != name {
		panic(fmt.Sprintf("wrong key %q", name))
	}
	return int(name[24])
}

func (c tinyCache) getTTL(key int) (int, time.Duration) {
	b, ttl, ok := c.GetTTL(nil, c.name(key))
	return bytesID(key, b, ok), ttl
}

// getRange reads all but the last byte of a value.
func (c tinyCache) getRange(key, size int) (id int, version uint64) {
	b, info, ok := c.GetRange(nil, c.name(key), 0, size-1)
	if ok && len(b) == min(size-1, info.Size) && len(b) >= 4 {
		b = append(b, itemBytes(key, item{int(binary.LittleEndian.Uint16(b[2:])), info.Size})[len(b):]...)
	}
	return bytesID(key, b, ok), info.Version
}

func (c tinyCache) getBatch(keys []int) (ids []int) {
	names, values := make([]string, len(keys)), make([][]byte, len(keys))
	for i, key := range keys {
		names[i] = c.name(key)
	}
	c.GetBatch(nil, names, values)
	for i, key := range keys {
		ids = append(ids, bytesID(key, values[i], values[i] != nil))
	}
	return ids
}

func (c tinyCache) getOrLoad(key int, load func() item) (int, error) {
	b, err := c.GetOrLoad(context.Background(), nil, c.name(key), func(context.Context, string) ([]byte, time.Duration, error) {
		return itemBytes(key, load()), Forever, nil
	})
	return bytesID(key, b, err == nil), err
}

func (c tinyCache) setTTL(key int, v item, ttl time.Duration) error {
	return c.SetTTL(c.name(key), itemBytes(key, v), ttl)
}

// A slowReader lets other threads run before each read.
type slowReader struct{ *bytes.Reader }

func (r slowReader) Read(b []byte) (int, error) {
	atomics.Yield()
	return r.Reader.Read(b)
}

func (c tinyCache) setFrom(key int, v item, ttl time.Duration) error {
	return c.SetFrom(c.name(key), slowReader{bytes.NewReader(itemBytes(key, v))}, v.size, ttl)
}

func (c tinyCache) setIfAbsent(key int, v item, ttl time.Duration) (bool, error) {
	return c.SetIfAbsent(c.name(key), itemBytes(key, v), ttl)
}

func (c tinyCache) swap(key int, v item, ttl time.Duration, a Action) (old int, err error) {
	_, err = c.Update(nil, c.name(key), ttl, func(was []byte, found bool) ([]byte, Action) {
		old = bytesID(key, was, found)
		return itemBytes(key, v), a
	})
	return old, err
}

func (c tinyCache) touch(key int, ttl time.Duration) bool { return c.Touch(c.name(key), ttl) }
func (c tinyCache) delete(key int) bool                   { return c.Delete(c.name(key)) }

func (c tinyCache) all() iter.Seq2[int, int] {
	return func(yield func(int, int) bool) {
		c.All()(func(k string, v []byte) bool { return yield(c.number(k), bytesID(c.number(k), v, true)) })
	}
}

// hoard takes all but so many free segments out of the pool, and returns a
// function that gives them back. Meanwhile a segment that is freed is soon
// reused, and not after a lap that would take too many steps to explore.
func (c tinyCache) hoard(spare int) (restore func()) {
	var taken []atomicpool.Index
	for i, ok := c.segments.pool.Acquire(); ok; i, ok = c.segments.pool.Acquire() {
		taken = append(taken, i)
	}
	release := func(segments []atomicpool.Index) {
		for _, i := range segments {
			c.segments.release(i)
		}
	}
	release(taken[:spare])
	return func() { release(taken[spare:]) }
}

// watch returns a function that reports whether a segment of the key's entry has
// been reused: its first chunk, or else its spill, or else its head.
func (c tinyCache) watch(key int) (reused func() bool) {
	var s sighting
	name := view(c.name(key))
	if hash := c.hasher.Hash(name); !c.find(c.index.Bucket(hash), name, hash, &s) {
		panic(fmt.Sprintf("key %d is not there", key))
	}
	i := c.segments.holding(s.slot.Location())
	if s.chunked() > 0 {
		i = s.firstChunk
	} else if s.spillBytes > 0 {
		i = s.spill
	}
	h := &c.segments.pool.At(i).Header
	was := h.State()
	return func() bool {
		releases := (h.State().Generation() - was.Generation()) % (1 << 46)
		return releases > 1 || releases == 1 && h.State().InUse()
	}
}
