// Package typed stores Go values in a [cache.Cache], through a codec. [Struct] is the codec
// for most types. A [Cache] has strings as keys, and a [Keyed] has numbers or structs too, in a
// namespace of their own.
//
// Each read decodes a fresh value, so callers never share one. For fixed-size
// values that hold no pointers, [cache.Table] is faster and needs no codec.
package typed

import (
	"context"
	"iter"
	"time"

	"github.com/offheap/offheap/cache"
)

// A Cache is a view of a [cache.Cache] whose values are encoded Vs. It is a [Keyed] with no
// namespace, whose keys are stored as they are. The calls that it lacks, such as Touch, Resize,
// Reset, Stats and Close, are made on that cache. The zero Cache behaves as a closed one.
type Cache[V any] struct{ view Keyed[string, V] }

// New returns a view of c.
func New[V any](c *cache.Cache, codec Codec[V]) *Cache[V] {
	typed := new(Cache[V])
	typed.view.init(c, codec)
	return typed
}

// Get returns the key's value. The error is the codec's, for bytes that it cannot
// decode.
func (c *Cache[V]) Get(key string) (value V, ok bool, err error) { return c.view.Get(key) }

// Peek is like Get, but neither the policy nor the statistics count it.
func (c *Cache[V]) Peek(key string) (value V, ok bool, err error) { return c.view.Peek(key) }

// Has reports whether the key has live bytes. It neither copies nor decodes them.
func (c *Cache[V]) Has(key string) bool { return c.view.Has(key) }

// GetAndTouch is like Get, and also makes the entry expire after ttl. See [Keyed.GetAndTouch].
func (c *Cache[V]) GetAndTouch(key string, ttl time.Duration) (value V, ok bool, err error) {
	return c.view.GetAndTouch(key, ttl)
}

// GetTTL is like Get, and also returns the time that the value has left, which is
// positive, or [cache.Forever].
func (c *Cache[V]) GetTTL(key string) (value V, ttl time.Duration, ok bool, err error) {
	return c.view.GetTTL(key)
}

// GetBatch is a Get of each key, into values[i] and found[i]. See [Keyed.GetBatch].
func (c *Cache[V]) GetBatch(keys []string, values []V, found []bool) error {
	return c.view.GetBatch(keys, values, found)
}

// GetOrLoad returns the key's value, and on a miss calls load for it. See [Keyed.GetOrLoad].
func (c *Cache[V]) GetOrLoad(ctx context.Context, key string, load func(ctx context.Context, key string) (V, time.Duration, error)) (value V, err error) {
	return c.view.GetOrLoad(ctx, key, load)
}

// GetOrLoadBatch is like GetBatch, but calls load for the keys that are missing. See
// [Keyed.GetOrLoadBatch].
func (c *Cache[V]) GetOrLoadBatch(ctx context.Context, keys []string, values []V, found []bool,
	load func(ctx context.Context, missing []string, found func(key string, value V, ttl time.Duration)) error,
) error {
	return c.view.GetOrLoadBatch(ctx, keys, values, found, load)
}

// Refresh calls load now, and waits until its value is stored. See [Keyed.Refresh].
func (c *Cache[V]) Refresh(ctx context.Context, key string, load func(ctx context.Context, key string) (V, time.Duration, error)) error {
	return c.view.Refresh(ctx, key, load)
}

// All yields the live entries, as [cache.Cache.All] does. It passes over those
// that do not decode, which may belong to another view of the same cache.
func (c *Cache[V]) All() iter.Seq2[string, V] { return c.view.All() }

// Keys yields the keys of the live entries, as [cache.Cache.Keys] does. It decodes
// nothing, so they include those that All passes over.
func (c *Cache[V]) Keys() iter.Seq[string] { return c.view.Keys() }

// Set stores the value with no expiry.
func (c *Cache[V]) Set(key string, value V) error { return c.view.SetTTL(key, value, cache.Forever) }

// SetTTL stores a value that expires after ttl. See [Keyed.SetTTL].
func (c *Cache[V]) SetTTL(key string, value V, ttl time.Duration) error {
	return c.view.SetTTL(key, value, ttl)
}

// SetIfAbsent is like SetTTL, but never disturbs a live value, even one that does
// not decode. It reports whether it stored this one.
func (c *Cache[V]) SetIfAbsent(key string, value V, ttl time.Duration) (stored bool, err error) {
	return c.view.SetIfAbsent(key, value, ttl)
}

// Update changes one key atomically, and returns the value that it then has. See [Keyed.Update].
func (c *Cache[V]) Update(key string, ttl time.Duration, f func(old V, found bool) (V, cache.Action)) (value V, err error) {
	return c.view.Update(key, ttl, f)
}

// Delete removes the key, and reports whether it had a value.
func (c *Cache[V]) Delete(key string) bool { return c.view.Delete(key) }

// DeletePrefix deletes every key that begins with prefix, as
// [cache.Cache.DeletePrefix] does, and returns how many were live.
func (c *Cache[V]) DeletePrefix(prefix string) int { return c.view.DeletePrefix(prefix) }
