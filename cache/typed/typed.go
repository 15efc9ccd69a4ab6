// Package typed stores values of any type in a [cache.Cache], through a codec.
//
// Each read decodes a fresh value, so callers never share one. For fixed-size
// values that hold no pointers, [cache.Table] is faster and needs no codec.
package typed

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"sync"
	"time"

	"github.com/offheap/offheap/cache"
)

// A Cache is a view of a [cache.Cache] whose values are encoded Vs. The calls that
// it lacks, such as Touch, Resize, Reset, Stats and Close, are made on that cache.
// The zero Cache behaves as a closed one.
type Cache[V any] struct {
	bytes *cache.Cache
	codec Codec[V]
}

// New returns a view of c.
func New[V any](c *cache.Cache, codec Codec[V]) *Cache[V] { return &Cache[V]{c, codec} }

var closed cache.Cache

func (c *Cache[V]) base() *cache.Cache {
	if c.bytes == nil {
		return &closed
	}
	return c.bytes
}

// Get returns the key's value. The error is the codec's, for bytes that it cannot
// decode.
func (c *Cache[V]) Get(key string) (value V, ok bool, err error) {
	value, _, ok, err = c.GetTTL(key)
	return value, ok, err
}

// Peek is like Get, but neither the policy nor the statistics count it.
func (c *Cache[V]) Peek(key string) (value V, ok bool, err error) {
	buf := borrow()
	defer giveBack(buf)
	*buf, ok = c.base().Peek(*buf, key)
	return c.decodeIf(ok, *buf)
}

// Has reports whether the key has live bytes. It neither copies nor decodes them.
func (c *Cache[V]) Has(key string) bool { return c.base().Has(key) }

// GetAndTouch is like Get, and in the same atomic step makes the entry expire after
// ttl, as [cache.Cache.GetAndTouch] does. It does so even if the bytes do not decode.
func (c *Cache[V]) GetAndTouch(key string, ttl time.Duration) (value V, ok bool, err error) {
	buf := borrow()
	defer giveBack(buf)
	*buf, ok = c.base().GetAndTouch(*buf, key, ttl)
	return c.decodeIf(ok, *buf)
}

// GetTTL is like Get, and also returns the time that the value has left, which is
// positive, or [cache.Forever].
func (c *Cache[V]) GetTTL(key string) (value V, ttl time.Duration, ok bool, err error) {
	buf := borrow()
	defer giveBack(buf)
	*buf, ttl, ok = c.base().GetTTL(*buf, key)
	value, ok, err = c.decodeIf(ok, *buf)
	if !ok {
		ttl = 0
	}
	return value, ttl, ok, err
}

// GetBatch is a Get of each key, into values[i] and found[i], that overlaps their
// cache misses. A key whose bytes do not decode is not found, and the error names
// each such key. It panics if values or found is shorter than keys.
func (c *Cache[V]) GetBatch(keys []string, values []V, found []bool) error {
	checkBatch(len(keys), len(values), len(found))
	buf, data := borrow(), make([][]byte, len(keys))
	defer giveBack(buf)
	*buf = c.base().GetBatch(*buf, keys, data)
	var errs []error
	for i, key := range keys {
		var err error
		if values[i], found[i], err = c.decodeIf(data[i] != nil, data[i]); err != nil {
			errs = append(errs, errOfKey(key, err))
		}
	}
	return errors.Join(errs...)
}

func checkBatch(keys, values, found int) {
	if values < keys || found < keys {
		panic("typed: a batch has more keys than places for results")
	}
}

func errOfKey(key string, err error) error { return fmt.Errorf("key %q: %w", key, err) }

// All yields the live entries, as [cache.Cache.All] does. It passes over those
// that do not decode, which may belong to another view of the same cache.
func (c *Cache[V]) All() iter.Seq2[string, V] {
	return func(yield func(string, V) bool) {
		for key, data := range c.base().All() {
			if value, err := c.decode(data); err == nil && !yield(key, value) {
				return
			}
		}
	}
}

// Keys yields the keys of the live entries, as [cache.Cache.Keys] does. It decodes
// nothing, so they include those that All passes over.
func (c *Cache[V]) Keys() iter.Seq[string] { return c.base().Keys() }

// Set stores the value with no expiry.
func (c *Cache[V]) Set(key string, value V) error { return c.SetTTL(key, value, cache.Forever) }

// SetTTL stores a value that expires after ttl. Like any write that is refused,
// one that cannot be encoded removes the key's old value, which would be stale.
func (c *Cache[V]) SetTTL(key string, value V, ttl time.Duration) error {
	buf := borrow()
	defer giveBack(buf)
	data, err := c.encodeWith(buf, value)
	if err != nil {
		c.base().Delete(key)
		return err
	}
	return c.bytes.SetTTL(key, data, ttl)
}

// SetIfAbsent is like SetTTL, but never disturbs a live value, even one that does
// not decode. It reports whether it stored this one.
func (c *Cache[V]) SetIfAbsent(key string, value V, ttl time.Duration) (stored bool, err error) {
	buf := borrow()
	defer giveBack(buf)
	data, err := c.encodeWith(buf, value)
	if err != nil {
		c.base().SetIfAbsent(key, nil, 0) // is refused too, and so keeps out the key's loads
		return false, err
	}
	return c.bytes.SetIfAbsent(key, data, ttl)
}

// Update changes one key atomically, and returns the value that it then has. See
// [cache.Cache.Update] for the rules. If the old bytes do not decode, it returns
// that error and changes nothing. If the new value cannot be encoded, the old one
// is removed, as by SetTTL.
func (c *Cache[V]) Update(key string, ttl time.Duration, f func(old V, found bool) (V, cache.Action)) (value V, err error) {
	buf, out := borrow(), borrow()
	defer giveBack(buf)
	defer giveBack(out)
	var codecErr error
	var present bool
	*buf, err = c.base().Update(*buf, key, ttl, func(data []byte, found bool) ([]byte, cache.Action) {
		var old V
		old, _, codecErr = c.decodeIf(found, data)
		if codecErr != nil {
			return nil, cache.Keep
		}
		value, action := f(old, found)
		present = found && action == cache.Keep
		if action != cache.Store && action != cache.Renew {
			return nil, action
		}
		data, codecErr = c.encodeWith(out, value)
		if codecErr != nil {
			return nil, cache.Remove
		}
		present = true
		return data, action
	})
	err = cmp.Or(err, codecErr)
	if err == nil {
		value, _, err = c.decodeIf(present, *buf) // afresh, since f may have changed old
	}
	return value, err
}

// Delete removes the key, and reports whether it had a value.
func (c *Cache[V]) Delete(key string) bool { return c.base().Delete(key) }

// DeletePrefix deletes every key that begins with prefix, as
// [cache.Cache.DeletePrefix] does, and returns how many were live.
func (c *Cache[V]) DeletePrefix(prefix string) int { return c.base().DeletePrefix(prefix) }

var errNoCodec = errors.New("typed: the codec lacks Append or Decode")

func (c *Cache[V]) encode(dst []byte, value V) ([]byte, error) {
	if c.codec.Append == nil {
		return nil, errNoCodec
	}
	data, err := c.codec.Append(dst, value)
	if err != nil {
		return nil, fmt.Errorf("typed: encoding: %w", err)
	}
	return data, nil
}

// encodeWith encodes into a borrowed buffer, which it enlarges for next time.
func (c *Cache[V]) encodeWith(buf *[]byte, value V) ([]byte, error) {
	if c.bytes == nil {
		return nil, cache.ErrClosed
	}
	data, err := c.encode(*buf, value)
	if cap(data) > cap(*buf) { // a copy, since the codec may have returned memory of its own
		*buf = make([]byte, 0, min(len(data), maxKeptBytes))
	}
	return data, err
}

// decodeIf decodes the result of a read that may have missed.
func (c *Cache[V]) decodeIf(found bool, data []byte) (value V, ok bool, err error) {
	if found {
		value, err = c.decode(data)
	}
	return value, found && err == nil, err
}

func (c *Cache[V]) decode(data []byte) (V, error) {
	var zero V
	if c.codec.Decode == nil {
		return zero, errNoCodec
	}
	value, err := c.codec.Decode(data)
	if err != nil {
		return zero, fmt.Errorf("typed: decoding: %w", err)
	}
	return value, nil
}

// maxKeptBytes keeps a rare large value from pinning a large buffer.
const maxKeptBytes = 64 << 10

var buffers = sync.Pool{New: func() any { return new([]byte) }}

func borrow() *[]byte { return buffers.Get().(*[]byte) }

func giveBack(buf *[]byte) {
	if cap(*buf) <= maxKeptBytes {
		*buf = (*buf)[:0]
		buffers.Put(buf)
	}
}
