package typed

import (
	"errors"
	"fmt"
	"strings"

	"github.com/offheap/offheap/cache"
	"github.com/offheap/offheap/cache/typed/internal/fill"
	"github.com/offheap/offheap/cache/typed/internal/keys"
	"github.com/offheap/offheap/cache/typed/internal/wire"
)

// A Keyed is a view of one namespace of a [cache.Cache], whose keys are Ks and whose values
// are encoded Vs. The calls that it lacks, such as Resize, Stats and Close, are made on that
// cache. The zero Keyed behaves as a closed one.
type Keyed[K comparable, V any] struct {
	bytes  *cache.Cache
	codec  Codec[V]
	keys   *keys.Codec[K] // nil in a Cache, whose Ks are stored keys
	filler fill.Filler
}

// NewKeyed returns a view of c whose keys are Ks, in a namespace of their own.
//
// K may be a number, a bool, a string, or an array or struct of those; the error names any other
// field. Keys are the same if they are ==, or are the same NaN. Those of a type with other
// field names, order or kinds are other keys. Each stored key begins with the namespace and a
// zero byte, so the namespace may have none.
func NewKeyed[K comparable, V any](c *cache.Cache, namespace string, codec Codec[V]) (*Keyed[K, V], error) {
	if c == nil {
		return nil, errors.New("typed: the cache is nil")
	}
	if codec.Append == nil || codec.Decode == nil {
		return nil, errNoCodec
	}
	keyCodec, err := keys.New[K](namespace)
	if err != nil {
		return nil, fmt.Errorf("typed: %w", err)
	}
	keyed := &Keyed[K, V]{keys: keyCodec}
	keyed.init(c, codec)
	return keyed, nil
}

var errNoCodec = errors.New("typed: the codec lacks Append or Decode")

func (c *Keyed[K, V]) init(bytes *cache.Cache, codec Codec[V]) {
	if codec.Append == nil {
		codec.Append = func([]byte, V) ([]byte, error) { return nil, errNoCodec }
	}
	if codec.Decode == nil {
		codec.Decode = func([]byte) (V, error) { return *new(V), errNoCodec }
	}
	c.bytes, c.codec = bytes, codec
	c.filler = fill.New(c.base(), func(stored []byte) bool {
		_, err := c.decode(stored)
		return errors.Is(err, wire.ErrOtherSchema)
	})
}

var closed cache.Cache

func (c *Keyed[K, V]) base() *cache.Cache {
	if c.bytes == nil {
		return &closed
	}
	return c.bytes
}

// stored returns the stored form of a key, which is good until s is used for another.
func (c *Keyed[K, V]) stored(s *scratch, key *K) string {
	if c.keys != nil {
		s.key = c.keys.Append(s.key[:0], key)
		return cache.Key(s.key)
	}
	if plain, ok := any(key).(*string); ok {
		return *plain
	}
	return "" // in the zero Keyed
}

// keyOf returns the key that has a stored form, if that is one of this view's.
func (c *Keyed[K, V]) keyOf(stored string) (key K, ok bool) {
	if c.keys != nil {
		return c.keys.Decode(stored)
	}
	key, ok = any(stored).(K)
	return key, ok
}

// encode returns the bytes of a value, which are good until s is used again.
func (c *Keyed[K, V]) encode(s *scratch, value *V) ([]byte, error) {
	if c.bytes == nil {
		return nil, cache.ErrClosed
	}
	data, err := c.codec.Append(s.value[:0], *value)
	if err != nil {
		return nil, fmt.Errorf("typed: encoding: %w", err)
	}
	if cap(data) > cap(s.value) && cap(s.value) < maxKeptBytes { // not data, which may be the codec's own memory
		s.value = make([]byte, 0, min(cap(data), maxKeptBytes))
	}
	return data, nil
}

func (c *Keyed[K, V]) decode(data []byte) (value V, err error) {
	_, err = c.decodeTo(&value, true, data)
	return value, err
}

// decodeTo sets a value that is zero to the result of a read, which may have missed.
func (c *Keyed[K, V]) decodeTo(value *V, found bool, data []byte) (ok bool, err error) {
	if !found {
		return false, nil
	}
	if *value, err = c.codec.Decode(data); err != nil {
		*value = *new(V)
		return false, errDecoding(err)
	}
	return true, nil
}

func errDecoding(err error) error { return fmt.Errorf("typed: decoding: %w", err) }

// errOfKey makes a copy of the key, so that the caller's need not be on the heap.
func (c *Keyed[K, V]) errOfKey(stored string, err error) error {
	key, _ := c.keyOf(strings.Clone(stored))
	return fmt.Errorf("key %#v: %w", key, err)
}
