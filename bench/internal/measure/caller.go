package measure

import (
	"encoding/binary"
	"time"
	"unsafe"

	"github.com/offheap/offheap/bench/internal/contender"
)

// A caller is a driver for one call at a time, whose TTL and size of value may
// change from call to call.
type caller struct {
	tally
	ttl    time.Duration // of the next Sets; 0 is none
	spread int           // a value is up to this many bytes off the mean size

	table        contender.Table
	tableExpirer contender.TableExpirer
	cache        contender.Cache
	cacheExpirer contender.CacheExpirer

	id         uint32
	words      contender.Key
	keyBytes   []byte
	key        string // the start of keyBytes; see keyBuffer
	size       int    // the mean, of a value
	loads      uint32
	value, dst []byte
}

func (s *session) newCaller() caller {
	c := caller{table: s.table, cache: s.cache, size: s.spec.ValueBytes}
	c.tableExpirer, _ = s.table.(contender.TableExpirer)
	c.cacheExpirer, _ = s.cache.(contender.CacheExpirer)
	c.keyBytes = padded(max(s.spec.KeyBytes, MinKeyBytes))
	c.key = unsafe.String(&c.keyBytes[0], s.spec.KeyBytes)
	c.value, c.dst = padded(2*c.size), padded(2 * c.size)[:0]
	return c
}

// load prepares a key and a value for get and set.
func (c *caller) load(id uint32) {
	c.id = id
	c.words[0], c.words[1], c.words[2] = contender.KeyWords(id)
	if c.cache == nil {
		return
	}
	for i, word := range c.words {
		binary.LittleEndian.PutUint64(c.keyBytes[8*i:], word)
	}
	c.loads++
	random := uint32(tag(c.loads) >> 32)
	c.value = c.value[:c.size-c.spread+int(random%uint32(2*c.spread+1))]
	stampValue(c.value, id)
}

func (c *caller) get() (hit bool) {
	var right bool
	if c.cache == nil {
		v, ok := c.table.Get(c.words)
		hit, right = ok, v == tag(c.id)
	} else if v, ok := c.cache.Get(c.dst, c.key); ok {
		nearest := min(max(len(v), c.size-c.spread), c.size+c.spread)
		hit, right = true, rightValue(v, nearest, c.id)
	}
	c.gets++
	if hit {
		c.hits++
		if !right {
			c.wrong++
		}
	}
	return hit
}

// set leaves the TTL out for a store that has none.
func (c *caller) set() {
	switch {
	case c.ttl != 0 && c.tableExpirer != nil:
		c.tableExpirer.SetTTL(c.words, tag(c.id), c.ttl)
	case c.ttl != 0 && c.cacheExpirer != nil:
		c.cacheExpirer.SetTTL(c.key, c.value, c.ttl)
	case c.cache == nil:
		c.table.Set(c.words, tag(c.id))
	default:
		c.cache.Set(c.key, c.value)
	}
}
