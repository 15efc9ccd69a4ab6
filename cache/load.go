package cache

import (
	"bytes"
	"context"
	"strings"
	"time"

	"github.com/offheap/offheap/cache/internal/engine"
	"github.com/offheap/offheap/cache/internal/expiry"
)

// GetOrLoad appends the key's value to dst, and on a miss calls load for it.
// Callers that miss the same key share one load, and its error, which is not
// cached. The value is stored for the TTL that load returns, which may be
// Forever. It is returned without being stored if that TTL is zero or less, if
// it does not fit, or if the key is written or deleted during the load.
//
// A caller whose context ends returns at once, and the load goes on for the
// others. So load's context has the values of the first caller's but not its
// deadline; it is cancelled when no caller is left, by Close, and once load has
// returned. If load panics, so does the caller that started it, and the others
// get an error. It may use the cache, except to load its own key.
//
// With SingleOwner, load runs in the caller's goroutine under the caller's
// context.
func (c *Cache) GetOrLoad(ctx context.Context, dst []byte, key string, load func(ctx context.Context, key string) ([]byte, time.Duration, error)) ([]byte, error) {
	if dst, ok := c.Get(dst, key); ok {
		return dst, nil
	}
	value, err := c.loads.Load(ctx, cacheStore{c}, strings.Clone(key), func(ctx context.Context, key string) ([]byte, time.Duration, error) {
		value, ttl, err := load(ctx, key)
		return bytes.Clone(value), ttl, err // waiters read it after its owner has returned
	})
	return append(dst, value...), err
}

// GetOrLoad returns the key's value, and on a miss calls load for it. See
// [Cache.GetOrLoad] for the rules.
func (t *Table[K, V]) GetOrLoad(ctx context.Context, key K, load func(ctx context.Context, key K) (V, time.Duration, error)) (V, error) {
	if value, ok := t.Get(key); ok {
		return value, nil
	}
	return t.loads.Load(ctx, tableStore[K, V]{t}, key, load)
}

// cacheStore and tableStore show a load.Group what it needs, without exporting it.
type cacheStore struct{ c *Cache }

func (s cacheStore) Hash(key string) uint64 { return s.c.keyHash(key) }

func (s cacheStore) Look(key string) ([]byte, engine.Stamp, expiry.Deadline) {
	return s.c.lookAt(nil, key)
}

func (s cacheStore) Put(key string, value []byte, due expiry.Deadline, when *engine.Terms) (bool, error) {
	return s.c.putIf(key, value, due, when)
}

type tableStore[K comparable, V any] struct{ t *Table[K, V] }

func (s tableStore[K, V]) Hash(key K) uint64 { return s.t.keyHash(key) }

func (s tableStore[K, V]) Look(key K) (V, engine.Stamp, expiry.Deadline) { return s.t.lookAt(key) }

func (s tableStore[K, V]) Put(key K, value V, due expiry.Deadline, when *engine.Terms) (bool, error) {
	return s.t.putIf(key, value, due, when)
}
