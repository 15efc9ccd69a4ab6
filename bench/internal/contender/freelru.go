package contender

import (
	"math/bits"
	"time"

	"github.com/elastic/go-freelru"
)

// go-freelru is sized in entries, sharded or single-threaded. Its table is a
// power of two with at least a quarter to spare, as it recommends for speed.
func init() {
	register(Contender{
		Name: "freelru",
		Role: Peer,
		Table: func(s Spec) (Table, error) {
			c, err := freelru.NewShardedWithSize[Key, uint64](shards(s), uint32(s.Entries), freelruSize(s), hashKey32)
			return &freelruTable{c}, err
		},
		Cache: func(s Spec) (Cache, error) {
			c, err := freelru.NewShardedWithSize[string, string](shards(s), uint32(s.Entries), freelruSize(s), hashString32)
			return &freelruCache{c}, err
		},
	})
	register(Contender{
		Name:           "freelru-single",
		Role:           Peer,
		SingleThreaded: true,
		Table: func(s Spec) (Table, error) {
			c, err := freelru.NewWithSize[Key, uint64](uint32(s.Entries), freelruSize(s), hashKey32)
			return &freelruSingleTable{c}, err
		},
		Cache: func(s Spec) (Cache, error) {
			c, err := freelru.NewWithSize[string, string](uint32(s.Entries), freelruSize(s), hashString32)
			return &freelruSingleCache{c}, err
		},
	})
}

func freelruSize(s Spec) uint32    { return 1 << bits.Len(uint(s.Entries+s.Entries/4)) }
func hashKey32(k Key) uint32       { return uint32(hashKey(&k)) }
func hashString32(s string) uint32 { return uint32(hashString(s)) }

type freelruTable struct {
	c *freelru.ShardedLRU[Key, uint64]
}

func (t *freelruTable) Get(k Key) (uint64, bool) { return t.c.Get(k) }
func (t *freelruTable) Set(k Key, v uint64)      { t.c.Add(k, v) }

func (t *freelruTable) SetTTL(k Key, v uint64, ttl time.Duration) { t.c.AddWithLifetime(k, v, ttl) }

type freelruCache struct {
	c *freelru.ShardedLRU[string, string]
}

func (c *freelruCache) Get(dst []byte, k string) ([]byte, bool) {
	v, ok := c.c.Get(k)
	return append(dst, v...), ok
}
func (c *freelruCache) Set(k string, v []byte) { c.c.Add(own(k, v)) }

func (c *freelruCache) SetTTL(key string, value []byte, ttl time.Duration) {
	k, v := own(key, value)
	c.c.AddWithLifetime(k, v, ttl)
}

type freelruSingleTable struct{ c *freelru.LRU[Key, uint64] }

func (t *freelruSingleTable) Get(k Key) (uint64, bool) { return t.c.Get(k) }
func (t *freelruSingleTable) Set(k Key, v uint64)      { t.c.Add(k, v) }

type freelruSingleCache struct{ c *freelru.LRU[string, string] }

func (c *freelruSingleCache) Get(dst []byte, k string) ([]byte, bool) {
	v, ok := c.c.Get(k)
	return append(dst, v...), ok
}
func (c *freelruSingleCache) Set(k string, v []byte) { c.c.Add(own(k, v)) }
