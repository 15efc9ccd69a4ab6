package typed

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/offheap/offheap/cache"
)

// GetOrLoad returns the key's value, and on a miss calls load for it, as
// [cache.Cache.GetOrLoad] does. Bytes that do not decode, as after a change of
// schema, are deleted and the key is loaded afresh.
func (c *Cache[V]) GetOrLoad(ctx context.Context, key string, load func(ctx context.Context, key string) (V, time.Duration, error)) (value V, err error) {
	buf, loadBytes := borrow(), c.encoding(load)
	defer giveBack(buf)
	for retried := false; ; retried = true {
		if *buf, err = c.base().GetOrLoad(ctx, (*buf)[:0], key, loadBytes); err != nil {
			return value, err
		}
		value, err = c.decode(*buf)
		if err == nil || retried || !c.discard(key, *buf) {
			return value, err
		}
	}
}

// Refresh calls load now, and waits until its value is stored, as
// [cache.Cache.Refresh] does. A value that cannot be encoded removes the old one.
func (c *Cache[V]) Refresh(ctx context.Context, key string, load func(ctx context.Context, key string) (V, time.Duration, error)) error {
	var loaded atomic.Bool
	err := c.base().Refresh(ctx, key, c.encoding(func(ctx context.Context, key string) (V, time.Duration, error) {
		value, ttl, err := load(ctx, key)
		loaded.Store(err == nil)
		return value, ttl, err
	}))
	if err != nil && loaded.Load() {
		c.base().Delete(key)
	}
	return err
}

func (c *Cache[V]) encoding(load func(context.Context, string) (V, time.Duration, error)) func(context.Context, string) ([]byte, time.Duration, error) {
	return func(ctx context.Context, key string) ([]byte, time.Duration, error) {
		value, ttl, err := load(ctx, key)
		if err != nil {
			return nil, 0, err
		}
		data, err := c.encode(nil, value)
		return data, ttl, err
	}
}

// discard deletes the key if it still has the bytes that did not decode, and
// reports whether a load could mend it.
func (c *Cache[V]) discard(key string, bad []byte) bool {
	if c.codec.Decode == nil {
		return false
	}
	// The only error is ErrClosed, which the load will return too.
	c.bytes.Update(nil, key, cache.Forever, func(now []byte, found bool) ([]byte, cache.Action) {
		if found && bytes.Equal(now, bad) {
			return nil, cache.Remove
		}
		return nil, cache.Keep
	})
	return true
}

// GetOrLoadBatch is like GetBatch, but calls load for the keys that are missing,
// as [cache.Cache.GetOrLoadBatch] does. found[i] is false for a key that it does
// not report. Keys whose bytes do not decode are deleted, and go in a second call.
// A value that cannot be encoded counts as the loader's error.
func (c *Cache[V]) GetOrLoadBatch(ctx context.Context, keys []string, values []V, found []bool,
	load func(ctx context.Context, missing []string, found func(key string, value V, ttl time.Duration)) error,
) error {
	checkBatch(len(keys), len(values), len(found))
	buf, loadBytes := borrow(), c.encodingBatch(load)
	defer giveBack(buf)
	places := make([]int, len(keys))
	for i := range places {
		places[i] = i
	}
	var errs []error
	for retried := false; len(keys) > 0; retried = true {
		var loadErr error
		data := make([][]byte, len(keys))
		*buf, loadErr = c.base().GetOrLoadBatch(ctx, (*buf)[:0], keys, data, loadBytes)
		var again []string
		for i, key := range keys {
			var err error
			at := places[i]
			switch values[at], found[at], err = c.decodeIf(data[i] != nil, data[i]); {
			case err == nil:
			case !retried && loadErr == nil && c.discard(key, data[i]):
				places[len(again)], again = at, append(again, key)
			default:
				errs = append(errs, errOfKey(key, err))
			}
		}
		if loadErr != nil {
			return loadErr
		}
		keys = again
	}
	return errors.Join(errs...)
}

func (c *Cache[V]) encodingBatch(load func(context.Context, []string, func(string, V, time.Duration)) error) func(context.Context, []string, func(string, []byte, time.Duration)) error {
	return func(ctx context.Context, missing []string, found func(string, []byte, time.Duration)) error {
		var first atomic.Pointer[error]
		err := load(ctx, missing, func(key string, value V, ttl time.Duration) {
			buf := borrow()
			defer giveBack(buf)
			data, err := c.encodeWith(buf, value)
			if err != nil {
				named := errOfKey(key, err)
				first.CompareAndSwap(nil, &named)
				return
			}
			found(key, data, ttl)
		})
		if encodeErr := first.Load(); encodeErr != nil {
			return cmp.Or(err, *encodeErr)
		}
		return err
	}
}
