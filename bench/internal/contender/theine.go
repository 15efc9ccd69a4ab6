package contender

import (
	"time"

	"github.com/Yiling-J/theine-go"
)

// Theine is sized in entries. Its entry pool stays off, as it is by default:
// its documentation says that the pool can race.
func init() {
	register(Contender{
		Name: "theine",
		Role: Peer,
		Table: func(s Spec) (Table, error) {
			c, err := theine.NewBuilder[Key, uint64](int64(s.Entries)).Build()
			return &theineTable{c}, err
		},
		Cache: func(s Spec) (Cache, error) {
			c, err := theine.NewBuilder[string, string](int64(s.Entries)).Build()
			return &theineCache{c}, err
		},
	})
}

type theineTable struct{ c *theine.Cache[Key, uint64] }

func (t *theineTable) Get(k Key) (uint64, bool) { return t.c.Get(k) }
func (t *theineTable) Set(k Key, v uint64)      { t.c.Set(k, v, 1) }
func (t *theineTable) Settle()                  { t.c.Wait() }
func (t *theineTable) Close() error             { t.c.Close(); return nil }

func (t *theineTable) SetTTL(k Key, v uint64, ttl time.Duration) { t.c.SetWithTTL(k, v, 1, ttl) }

type theineCache struct{ c *theine.Cache[string, string] }

func (c *theineCache) Get(dst []byte, k string) ([]byte, bool) {
	v, ok := c.c.Get(k)
	return append(dst, v...), ok
}

func (c *theineCache) Set(key string, value []byte) {
	k, v := own(key, value)
	c.c.Set(k, v, 1)
}
func (c *theineCache) Settle()      { c.c.Wait() }
func (c *theineCache) Close() error { c.c.Close(); return nil }

func (c *theineCache) SetTTL(key string, value []byte, ttl time.Duration) {
	k, v := own(key, value)
	c.c.SetWithTTL(k, v, 1, ttl)
}
