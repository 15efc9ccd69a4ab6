package contender

import (
	"time"

	"github.com/phuslu/lru"
)

// phuslu/lru's LRUCache, which has no expiry, is sized in entries and
// preallocates. Strings use the runtime's hash, which is its default. A case
// that needs expiry gets its TTLCache.
func init() {
	register(Contender{
		Name: "phuslu",
		Role: Peer,
		Table: func(s Spec) (Table, error) {
			sharded, hashed := lru.WithShards[Key, uint64](shards(s)), lru.WithHasher[Key, uint64](hashKeyAt)
			if s.Expiry {
				return &phusluTTLTable{lru.NewTTLCache(s.Entries, sharded, hashed)}, nil
			}
			return &phusluTable{lru.NewLRUCache(s.Entries, sharded, hashed)}, nil
		},
		Cache: func(s Spec) (Cache, error) {
			if s.Expiry {
				return &phusluTTLCache{lru.NewTTLCache(s.Entries, lru.WithShards[string, string](shards(s)))}, nil
			}
			return &phusluCache{lru.NewLRUCache(s.Entries, lru.WithShards[string, string](shards(s)))}, nil
		},
	})
}

type phusluTable struct{ c *lru.LRUCache[Key, uint64] }

func (t *phusluTable) Get(k Key) (uint64, bool) { return t.c.Get(k) }
func (t *phusluTable) Set(k Key, v uint64)      { t.c.Set(k, v) }

type phusluTTLTable struct{ c *lru.TTLCache[Key, uint64] }

func (t *phusluTTLTable) Get(k Key) (uint64, bool)                  { return t.c.Get(k) }
func (t *phusluTTLTable) Set(k Key, v uint64)                       { t.SetTTL(k, v, LongTTL) }
func (t *phusluTTLTable) SetTTL(k Key, v uint64, ttl time.Duration) { t.c.Set(k, v, ttl) }

type phusluCache struct{ c *lru.LRUCache[string, string] }

func (c *phusluCache) Get(dst []byte, k string) ([]byte, bool) {
	v, ok := c.c.Get(k)
	return append(dst, v...), ok
}
func (c *phusluCache) Set(k string, v []byte) { c.c.Set(own(k, v)) }

type phusluTTLCache struct{ c *lru.TTLCache[string, string] }

func (c *phusluTTLCache) Get(dst []byte, k string) ([]byte, bool) {
	v, ok := c.c.Get(k)
	return append(dst, v...), ok
}
func (c *phusluTTLCache) Set(k string, v []byte) { c.SetTTL(k, v, LongTTL) }

func (c *phusluTTLCache) SetTTL(key string, value []byte, ttl time.Duration) {
	k, v := own(key, value)
	c.c.Set(k, v, ttl)
}
