package typed

import (
	"errors"
	"iter"
	"time"

	"github.com/offheap/offheap/cache"
)

// Get returns the key's value. The error is the codec's, for bytes that it cannot
// decode, such as those of another schema.
func (c *Keyed[K, V]) Get(key K) (value V, ok bool, err error) {
	s := borrow()
	// This is decodeTo in line, which would copy the value twice more.
	if s.value, ok = c.base().Get(s.value, c.stored(s, &key)); ok {
		if value, err = c.codec.Decode(s.value); err != nil {
			value, ok, err = *new(V), false, errDecoding(err)
		}
	}
	s.giveBack()
	return
}

// Peek is like Get, but neither the policy nor the statistics count it.
func (c *Keyed[K, V]) Peek(key K) (value V, ok bool, err error) {
	s := borrow()
	defer s.giveBack()
	s.value, ok = c.base().Peek(s.value, c.stored(s, &key))
	ok, err = c.decodeTo(&value, ok, s.value)
	return value, ok, err
}

// Has reports whether the key has live bytes. It neither copies nor decodes them.
func (c *Keyed[K, V]) Has(key K) bool {
	s := borrow()
	defer s.giveBack()
	return c.base().Has(c.stored(s, &key))
}

// GetAndTouch is like Get, and in the same atomic step makes the entry expire after
// ttl, as [cache.Cache.GetAndTouch] does. It does so even if the bytes do not decode.
func (c *Keyed[K, V]) GetAndTouch(key K, ttl time.Duration) (value V, ok bool, err error) {
	s := borrow()
	defer s.giveBack()
	s.value, ok = c.base().GetAndTouch(s.value, c.stored(s, &key), ttl)
	ok, err = c.decodeTo(&value, ok, s.value)
	return value, ok, err
}

// GetTTL is like Get, and also returns the time that the value has left, which is
// positive, or [cache.Forever].
func (c *Keyed[K, V]) GetTTL(key K) (value V, ttl time.Duration, ok bool, err error) {
	s := borrow()
	defer s.giveBack()
	s.value, ttl, ok = c.base().GetTTL(s.value, c.stored(s, &key))
	if ok, err = c.decodeTo(&value, ok, s.value); !ok {
		ttl = 0
	}
	return value, ttl, ok, err
}

// GetBatch is a Get of each key, into values[i] and found[i], that overlaps their
// cache misses. A key whose bytes do not decode is not found, and the error names
// each such key. It panics if values or found is shorter than keys.
func (c *Keyed[K, V]) GetBatch(keys []K, values []V, found []bool) error {
	var errs []error
	c.readBatch(keys, values, found, func(_ int, stored string, _ []byte, err error) {
		if err != nil {
			errs = append(errs, c.errOfKey(stored, err))
		}
	})
	return errors.Join(errs...)
}

// readBatch calls missed for each key that is not found, with any bytes that it has and why they
// do not decode. missed may keep neither those nor the stored key.
func (c *Keyed[K, V]) readBatch(keys []K, values []V, found []bool, missed func(i int, stored string, data []byte, err error)) {
	if len(values) < len(keys) || len(found) < len(keys) {
		panic("typed: a batch has more keys than places for results")
	}
	s := borrow()
	defer s.giveBack()
	stored, data := s.batch(len(keys))
	defer clear(stored)
	defer clear(data)
	s.key = s.key[:0]
	for i := range keys {
		if from := len(s.key); c.keys != nil {
			s.key = c.keys.Append(s.key, &keys[i])
			stored[i] = cache.Key(s.key[from:])
		} else {
			stored[i] = c.stored(s, &keys[i])
		}
	}
	s.value = c.base().GetBatch(s.value, stored, data)
	clear(values[:len(keys)])
	for i := range keys {
		var err error
		if found[i], err = c.decodeTo(&values[i], data[i] != nil, data[i]); !found[i] {
			missed(i, stored[i], data[i], err)
		}
	}
}

// All yields the live entries of the namespace, as [cache.Cache.All] does. It passes over
// those that do not decode. It goes through the whole cache.
func (c *Keyed[K, V]) All() iter.Seq2[K, V] {
	return func(yield func(K, V) bool) {
		for key := range c.Keys() {
			if value, ok, _ := c.Peek(key); ok && !yield(key, value) {
				return
			}
		}
	}
}

// Keys yields the keys of the namespace's live entries, as [cache.Cache.Keys] does. It decodes
// no value, so they include those that All passes over.
func (c *Keyed[K, V]) Keys() iter.Seq[K] {
	return func(yield func(K) bool) {
		for stored := range c.base().Keys() {
			if key, ok := c.keyOf(stored); ok && !yield(key) {
				return
			}
		}
	}
}
