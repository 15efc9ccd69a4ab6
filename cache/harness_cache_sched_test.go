//go:build sched

package cache

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"iter"
	"time"

	"github.com/offheap/offheap/cache/internal/log"
	"github.com/offheap/offheap/cache/internal/record"
	"github.com/offheap/offheap/internal/atomics"
)

type tinyCache struct {
	*Cache
	tiny
}

// plan returns the plan of a Cache that has room for so many segments before it evicts.
func (y tiny) plan(segments int) record.Plan {
	p := record.Plan{
		MaxEntryBytes: 2*tinySegmentBytes + 128, MaxEntries: 64, Cells: int64(cmp.Or(y.cells, 16)), Levels: 2,
		StartPages: 1, MinPages: 1, MaxPages: 1, PageBuckets: 2, CellPages: 1,
		SegmentBytes: tinySegmentBytes, ShortBytes: 360, PieceBytes: 256, Lanes: int64(max(1, y.lanes)),
	}
	if y.pages != 0 {
		p.StartPages, p.MaxPages, p.PageBuckets = int64(y.pages), 4, 1
	}
	p.Segments = int64(segments) + p.LowWater() - 1 + p.StartPages
	p.MappedBytes = p.Bytes()
	return p
}

func (y tiny) cacheOptions(s settings, removed func(int, Cause)) Options {
	o := Options{Policy: s.policy, Hash: s.hash, Clock: s.clock, Memory: s.memory}
	if c := (tinyCache{tiny: y}); !y.silent {
		o.OnRemove = func(k string, v []byte, cause Cause) { removed(bytesID(c.number(k), v, true), cause) }
	}
	return o
}

func (y tiny) openCache(s settings, removed func(int, Cause)) subject {
	return tinyCache{orPanic(newCache(y.cacheOptions(s, removed), record.Budget{}, y.plan(y.segments))), y}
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

func (c tinyCache) resize(segments int) error {
	return c.log.Resize(func(l *log.Log) error { return log.SealFor(l, c.plan(segments)) })
}

func (c tinyCache) resizeIndex(to call) {
	if l := c.log.Load(); l != nil {
		log.ResizeIndex(l, int64(to.key), to.verb == "index")
	}
}

func (c tinyCache) has(key int) bool { return c.Has(c.name(key)) }
func (c tinyCache) purge(key int)    { c.DeletePrefix(c.name(key)) }

func (c tinyCache) getAndTouch(key int, ttl time.Duration) int {
	b, ok := c.GetAndTouch(nil, c.name(key), ttl)
	return bytesID(key, b, ok)
}

// A slowWriter lets other threads run before it copies what it is lent.
type slowWriter struct{ bytes.Buffer }

func (w *slowWriter) Write(b []byte) (int, error) {
	atomics.Yield()
	return w.Buffer.Write(b)
}

// read reads a value through a Reader. What it is lent must be right even if the
// cache is closed before the end.
func (c tinyCache) read(key int) int {
	r, ok := c.NewReader(c.name(key))
	if !ok {
		return 0
	}
	var w slowWriter
	_, err := r.WriteTo(&w)
	r.Close()
	b := w.Bytes()
	if err != nil && len(b) < 4 {
		return 0
	}
	whole := itemBytes(key, item{int(binary.LittleEndian.Uint16(b[2:])), int(r.Size())})
	return bytesID(key, append(b, whole[len(b):]...), true)
}
