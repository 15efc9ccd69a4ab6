package contender

import (
	"time"

	"github.com/dgraph-io/ristretto/v2"
)

// Ristretto is sized in entries, with the ten counters an entry and the buffer
// size that it recommends. It stores no keys, only their hashes, so it is given
// one 64-bit hash of each in place of the two that it would compute itself.
func init() {
	register(Contender{
		Name: "ristretto",
		Role: Peer,
		Table: func(s Spec) (Table, error) {
			c, err := newRistretto[uint64](s)
			return &ristrettoTable{c}, err
		},
		Cache: func(s Spec) (Cache, error) {
			c, err := newRistretto[string](s)
			return &ristrettoCache{c}, err
		},
	})
}

func newRistretto[V any](s Spec) (*ristretto.Cache[uint64, V], error) {
	return ristretto.NewCache(&ristretto.Config[uint64, V]{
		NumCounters:            10 * int64(s.Entries),
		MaxCost:                int64(s.Entries),
		BufferItems:            64,
		TtlTickerDurationInSec: 1, // the most often that it can look for expired entries
		IgnoreInternalCost:     true,
		KeyToHash:              func(h uint64) (uint64, uint64) { return h, 0 },
	})
}

type ristrettoTable struct {
	c *ristretto.Cache[uint64, uint64]
}

func (t *ristrettoTable) Get(k Key) (uint64, bool) { return t.c.Get(hashKey(&k)) }
func (t *ristrettoTable) Set(k Key, v uint64)      { t.c.Set(hashKey(&k), v, 1) }
func (t *ristrettoTable) Settle()                  { t.c.Wait() }
func (t *ristrettoTable) Close() error             { t.c.Close(); return nil }

func (t *ristrettoTable) SetTTL(k Key, v uint64, ttl time.Duration) {
	t.c.SetWithTTL(hashKey(&k), v, 1, ttl)
}

type ristrettoCache struct {
	c *ristretto.Cache[uint64, string]
}

func (c *ristrettoCache) Get(dst []byte, k string) ([]byte, bool) {
	v, ok := c.c.Get(hashString(k))
	return append(dst, v...), ok
}
func (c *ristrettoCache) Set(k string, v []byte) { c.c.Set(hashString(k), string(v), 1) }
func (c *ristrettoCache) Settle()                { c.c.Wait() }
func (c *ristrettoCache) Close() error           { c.c.Close(); return nil }

func (c *ristrettoCache) SetTTL(k string, v []byte, ttl time.Duration) {
	c.c.SetWithTTL(hashString(k), string(v), 1, ttl)
}
