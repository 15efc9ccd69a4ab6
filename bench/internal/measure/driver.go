package measure

import (
	"encoding/binary"

	"github.com/offheap/offheap/bench/internal/contender"
)

const (
	blockSize = 64 // keys that a driver prepares at a time
	batchSize = 32
)

// A driver makes one goroutine's calls to a store, and checks the answers.
//
// It prepares a block of keys ahead of the calls that use them, in memory that
// stays in the first-level cache. A key fetched from a table would add a cache
// miss to each call. A key written just before its call would stall the hash's
// wide loads until the previous call had retired, and so hide whatever overlap
// a contender allows.
type driver interface {
	load(b block)
	stamp() // prepares the block's values too, for set

	// These act on the keys from lo up to hi in the block.
	get(lo, hi int)
	getBatch(lo, hi int)
	set(lo, hi int)

	// take returns the counts and resets them.
	take() tally
}

// A block is some keys, by number. A text's keys come with their lines.
type block struct {
	ids   []uint32
	lines []string
}

// A pad keeps what one goroutine writes off the cache lines of another.
type pad [128]byte

type tally struct{ gets, hits, wrong int }

func (t *tally) take() tally {
	taken := *t
	*t = tally{}
	return taken
}

func (t *tally) add(u tally) { *t = tally{t.gets + u.gets, t.hits + u.hits, t.wrong + u.wrong} }

func (t tally) hitPercent() float64 { return 100 * float64(t.hits) / float64(max(t.gets, 1)) }

// tag is the value of a key in a table. In a cache it starts and ends the value.
func tag(id uint32) uint64 { return (uint64(id) + 1) * 0xd6e8feb86659fd93 }

// stampValue needs a value of 8 bytes, or of 16 or more.
func stampValue(value []byte, id uint32) {
	binary.LittleEndian.PutUint64(value, tag(id))
	binary.LittleEndian.PutUint64(value[len(value)-8:], tag(id))
}

func rightValue(value []byte, size int, id uint32) bool {
	return len(value) == size && binary.LittleEndian.Uint64(value) == tag(id) &&
		binary.LittleEndian.Uint64(value[size-8:]) == tag(id)
}

func (s *session) newDriver() driver {
	if s.shape == catalogShape {
		return &catalogDriver{catalog: s.catalog}
	}
	if s.shape == tableShape {
		d := &tableDriver{table: s.table}
		d.batcher, _ = s.table.(contender.TableBatcher)
		return d
	}
	size := s.spec.ValueBytes
	d := &cacheDriver{cache: s.cache, size: size, values: padded(blockSize * size), dst: padded(batchSize * size)[:0]}
	d.batcher, _ = s.cache.(contender.CacheBatcher)
	d.keys.init(s.spec.KeyBytes)
	return d
}

// padded returns n bytes that share no cache line with anything else.
func padded(n int) []byte {
	const margin = len(pad{})
	return make([]byte, n+2*margin)[margin : margin+n : margin+n]
}

type tableDriver struct {
	_ pad
	tally
	table   contender.Table
	batcher contender.TableBatcher
	ids     []uint32
	keys    [blockSize]contender.Key
	values  [batchSize]uint64
	found   [batchSize]bool
	_       pad
}

func (d *tableDriver) load(b block) {
	d.ids = b.ids
	for i, id := range b.ids {
		k := &d.keys[i]
		k[0], k[1], k[2] = contender.KeyWords(id)
	}
}

func (d *tableDriver) stamp() {}

func (d *tableDriver) get(lo, hi int) {
	d.gets += hi - lo
	for i := lo; i < hi; i++ {
		if v, ok := d.table.Get(d.keys[i]); ok {
			d.hit(i, v)
		}
	}
}

func (d *tableDriver) getBatch(lo, hi int) {
	d.gets += hi - lo
	d.batcher.GetBatch(d.keys[lo:hi], d.values[:hi-lo], d.found[:hi-lo])
	for i := range hi - lo {
		if d.found[i] {
			d.hit(lo+i, d.values[i])
		}
	}
}

func (d *tableDriver) hit(i int, v uint64) {
	d.hits++
	if v != tag(d.ids[i]) {
		d.wrong++
	}
}

func (d *tableDriver) set(lo, hi int) {
	for i := lo; i < hi; i++ {
		d.table.Set(d.keys[i], tag(d.ids[i]))
	}
}

type cacheDriver struct {
	_ pad
	tally
	cache   contender.Cache
	batcher contender.CacheBatcher
	block   // the lines are the keys
	keys    keyBuffer
	size    int // of a value
	values  []byte
	dst     []byte
	found   [batchSize][]byte
	_       pad
}

func (d *cacheDriver) load(b block) {
	if b.lines == nil {
		b.lines = d.keys.derive(b.ids)
	}
	d.block = b
}

func (d *cacheDriver) value(i int) []byte { return d.values[i*d.size:][:d.size] }

func (d *cacheDriver) stamp() {
	for i, id := range d.ids {
		stampValue(d.value(i), id)
	}
}

func (d *cacheDriver) get(lo, hi int) {
	d.gets += hi - lo
	for i := lo; i < hi; i++ {
		if v, ok := d.cache.Get(d.dst, d.lines[i]); ok {
			d.hits++
			if !rightValue(v, d.size, d.ids[i]) {
				d.wrong++
			}
		}
	}
}

func (d *cacheDriver) getBatch(lo, hi int) {
	d.gets += hi - lo
	found := d.found[:hi-lo]
	d.batcher.GetBatch(d.dst, d.lines[lo:hi], found)
	for i, v := range found {
		if v != nil {
			d.hits++
			if !rightValue(v, d.size, d.ids[lo+i]) {
				d.wrong++
			}
		}
	}
}

func (d *cacheDriver) set(lo, hi int) {
	for i := lo; i < hi; i++ {
		d.cache.Set(d.lines[i], d.value(i))
	}
}
