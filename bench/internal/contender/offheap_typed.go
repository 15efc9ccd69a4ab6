//go:build !previous

package contender

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/offheap/offheap/cache"
	"github.com/offheap/offheap/cache/typed"
)

// A typed.Keyed over the default Cache. This runs after offheap.go's init.
func init() {
	i := slices.IndexFunc(all, func(c Contender) bool { return c.Name == "offheap" })
	all[i].Catalog = func(s Spec, source Source) (Catalog, error) {
		codec, err := typed.Struct[Product]()
		if err != nil {
			return nil, err
		}
		return newOurCatalog(s, source, codec)
	}
	register(Contender{Name: "offheap-json", Role: Variant, Catalog: func(s Spec, source Source) (Catalog, error) {
		return newOurCatalog(s, source, typed.JSON[Product]())
	}})
}

func newOurCatalog(s Spec, source Source, codec typed.Codec[Product]) (_ Catalog, err error) {
	if s.KeyBytes, s.ValueBytes, err = storedSizes(source, codec); err != nil {
		return nil, err
	}
	c, err := newOurCache(s, cache.Options{}, LongTTL)
	if err != nil {
		return nil, err
	}
	view, err := typed.NewKeyed[ProductKey](c.c, namespace, codec)
	return &ourCatalog{c, view, func(_ context.Context, k ProductKey) (Product, time.Duration, error) {
		return source(k), LongTTL, nil
	}}, err
}

const namespace = "product"

// storedSizes stores one entry, to see how large its key and value are.
func storedSizes(source Source, codec typed.Codec[Product]) (keyBytes, valueBytes int, err error) {
	c, err := cache.New(cache.Options{MaxBytes: ourMinimum})
	if err != nil {
		return 0, 0, err
	}
	view, err := typed.NewKeyed[ProductKey](c, namespace, codec)
	if err == nil {
		err = view.Set(NewProductKey(0), source(NewProductKey(0)))
	}
	for key, value := range c.All() {
		keyBytes, valueBytes = len(key), len(value)
	}
	return keyBytes, valueBytes, errors.Join(err, c.Close())
}

type ourCatalog struct {
	*ourCache
	view *typed.Keyed[ProductKey, Product]
	load func(context.Context, ProductKey) (Product, time.Duration, error)
}

// Get ignores an error, which shows in the hit ratio.
func (c *ourCatalog) Get(k ProductKey) (p Product, ok bool) {
	p, ok, _ = c.view.Get(k)
	return p, ok
}

func (c *ourCatalog) GetOrLoad(ctx context.Context, k ProductKey) (Product, error) {
	return c.view.GetOrLoad(ctx, k, c.load)
}

func (c *ourCatalog) Set(k ProductKey, p Product) { _ = c.view.SetTTL(k, p, LongTTL) }
