package typed

import (
	"cmp"
	"time"

	"github.com/offheap/offheap/cache"
)

// Set stores the value with no expiry.
func (c *Keyed[K, V]) Set(key K, value V) error { return c.SetTTL(key, value, cache.Forever) }

// SetTTL stores a value that expires after ttl. Like any write that is refused,
// one that cannot be encoded removes the key's old value, which would be stale.
func (c *Keyed[K, V]) SetTTL(key K, value V, ttl time.Duration) error {
	s := borrow()
	data, err := c.encode(s, &value)
	if err != nil {
		c.base().Delete(c.stored(s, &key))
	} else {
		err = c.bytes.SetTTL(c.stored(s, &key), data, ttl)
	}
	s.giveBack()
	return err
}

// SetIfAbsent is like SetTTL, but never disturbs a live value, even one that does
// not decode. It reports whether it stored this one.
func (c *Keyed[K, V]) SetIfAbsent(key K, value V, ttl time.Duration) (stored bool, err error) {
	s := borrow()
	defer s.giveBack()
	data, err := c.encode(s, &value)
	if err != nil {
		c.base().SetIfAbsent(c.stored(s, &key), nil, 0) // is refused too, and so keeps out the key's loads
		return false, err
	}
	return c.bytes.SetIfAbsent(c.stored(s, &key), data, ttl)
}

// Update changes one key atomically, and returns the value that it then has. See
// [cache.Cache.Update] for the rules. If the old bytes do not decode, it returns
// that error and changes nothing. If the new value cannot be encoded, the old one
// is removed, as by SetTTL.
func (c *Keyed[K, V]) Update(key K, ttl time.Duration, f func(old V, found bool) (V, cache.Action)) (value V, err error) {
	s, out := borrow(), borrow()
	defer s.giveBack()
	defer out.giveBack()
	var codecErr error
	var present bool
	s.value, err = c.base().Update(s.value, c.stored(s, &key), ttl, func(data []byte, found bool) ([]byte, cache.Action) {
		var old V
		if _, codecErr = c.decodeTo(&old, found, data); codecErr != nil {
			return nil, cache.Keep
		}
		value, action := f(old, found)
		present = found && action == cache.Keep
		if action != cache.Store && action != cache.Renew {
			return nil, action
		}
		if data, codecErr = c.encode(out, &value); codecErr != nil {
			return nil, cache.Remove
		}
		present = true
		return data, action
	})
	if err = cmp.Or(err, codecErr); err == nil {
		_, err = c.decodeTo(&value, present, s.value) // afresh, since f may have changed old
	}
	return value, err
}

// Delete removes the key, and reports whether it had a value.
func (c *Keyed[K, V]) Delete(key K) bool {
	s := borrow()
	defer s.giveBack()
	return c.base().Delete(c.stored(s, &key))
}

// DeletePrefix deletes the keys of the namespace that begin with prefix, as
// [cache.Cache.DeletePrefix] does, and returns how many were live. A struct or an array begins as
// its first field or element does, and a number begins only with the empty prefix.
func (c *Keyed[K, V]) DeletePrefix(prefix string) int {
	if c.keys == nil {
		return c.base().DeletePrefix(prefix)
	}
	if stored, ok := c.keys.Prefix(prefix); ok {
		return c.bytes.DeletePrefix(stored)
	}
	return 0
}

// Clear deletes every key of the namespace, as [cache.Cache.DeletePrefix] does. That includes
// the keys of other types.
func (c *Keyed[K, V]) Clear() {
	if c.keys != nil {
		c.bytes.DeletePrefix(c.keys.Namespace())
	}
}
