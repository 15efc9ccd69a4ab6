package contender

import (
	"context"
	"time"

	"github.com/maypok86/otter/v2"
)

// Otter is sized in entries and preallocated, with no statistics, and no expiry
// unless a case needs it. Every write then gets LongTTL, so only other TTLs take
// a second call. A Catalog hands out what its structs refer to, uncopied. It keeps
// pointers to them, which takes the fewest instructions. otter-inline keeps them in
// its nodes, which spares a read one cache miss and the collector one object.
func init() {
	register(Contender{
		Name: "otter",
		Role: Peer,
		Table: func(s Spec) (Table, error) {
			c, err := newOtter[Key, uint64](s)
			return &otterTable{c}, err
		},
		Cache: func(s Spec) (Cache, error) {
			c, err := newOtter[string, string](s)
			return &otterCache{c}, err
		},
		Catalog: func(s Spec, source Source) (Catalog, error) {
			s.Expiry = true
			c, err := newOtter[ProductKey, *Product](s)
			return &otterCatalog{c, func(_ context.Context, k ProductKey) (*Product, error) {
				p := source(k)
				return &p, nil
			}}, err
		},
	})
	register(Contender{Name: "otter-inline", Role: Peer, Catalog: func(s Spec, source Source) (Catalog, error) {
		s.Expiry = true
		c, err := newOtter[ProductKey, Product](s)
		return &otterInline{c, func(_ context.Context, k ProductKey) (Product, error) { return source(k), nil }}, err
	}})
}

func newOtter[K comparable, V any](s Spec) (*otter.Cache[K, V], error) {
	o := &otter.Options[K, V]{MaximumSize: s.Entries, InitialCapacity: s.Entries}
	if s.Replay {
		o.Executor = func(f func()) { f() }
	}
	if s.Expiry {
		o.ExpiryCalculator = otter.ExpiryWriting[K, V](LongTTL)
	}
	return otter.New(o)
}

type otterTable struct{ c *otter.Cache[Key, uint64] }

func (t *otterTable) Get(k Key) (uint64, bool) { return t.c.GetIfPresent(k) }
func (t *otterTable) Set(k Key, v uint64)      { t.c.Set(k, v) }
func (t *otterTable) Settle()                  { t.c.CleanUp() }

func (t *otterTable) SetTTL(k Key, v uint64, ttl time.Duration) {
	t.Set(k, v)
	if ttl != LongTTL {
		t.c.SetExpiresAfter(k, ttl)
	}
}

type otterCache struct{ c *otter.Cache[string, string] }

func (c *otterCache) Get(dst []byte, k string) ([]byte, bool) {
	v, ok := c.c.GetIfPresent(k)
	return append(dst, v...), ok
}
func (c *otterCache) Set(k string, v []byte) { c.c.Set(own(k, v)) }
func (c *otterCache) Settle()                { c.c.CleanUp() }

func (c *otterCache) SetTTL(k string, v []byte, ttl time.Duration) {
	c.Set(k, v)
	if ttl != LongTTL {
		c.c.SetExpiresAfter(k, ttl)
	}
}

type otterCatalog struct {
	c    *otter.Cache[ProductKey, *Product]
	load otter.LoaderFunc[ProductKey, *Product]
}

func (c *otterCatalog) Set(k ProductKey, p Product) { c.c.Set(k, &p) }
func (c *otterCatalog) Settle()                     { c.c.CleanUp() }

func (c *otterCatalog) Get(k ProductKey) (Product, bool) {
	if p, ok := c.c.GetIfPresent(k); ok {
		return *p, true
	}
	return Product{}, false
}

func (c *otterCatalog) GetOrLoad(ctx context.Context, k ProductKey) (Product, error) {
	p, err := c.c.Get(ctx, k, c.load)
	if err != nil {
		return Product{}, err
	}
	return *p, nil
}

type otterInline struct {
	c    *otter.Cache[ProductKey, Product]
	load otter.LoaderFunc[ProductKey, Product]
}

func (c *otterInline) Get(k ProductKey) (Product, bool) { return c.c.GetIfPresent(k) }
func (c *otterInline) Set(k ProductKey, p Product)      { c.c.Set(k, p) }
func (c *otterInline) Settle()                          { c.c.CleanUp() }

func (c *otterInline) GetOrLoad(ctx context.Context, k ProductKey) (Product, error) {
	return c.c.Get(ctx, k, c.load)
}
