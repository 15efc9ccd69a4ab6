package cache

import (
	"iter"
	"strings"

	"github.com/offheap/offheap/cache/internal/engine"
	"github.com/offheap/offheap/cache/internal/log"
)

// This file has the calls of a Cache that go through all its entries. Each takes
// time in proportion to MaxBytes.

// All yields copies of the live entries, in no particular order and without
// counting hits. It holds nothing, so the loop's body may use the cache.
//
// A key that is there throughout is yielded once, with a value that it had
// meanwhile. One that is added or removed meanwhile may be yielded or not, and
// one that is added may be yielded more than once.
func (c *Cache) All() iter.Seq2[string, []byte] {
	return func(yield func(string, []byte) bool) {
		for key := range c.log.Load().Keys(log.Any) {
			if value, ok := c.Peek([]byte{}, Key(key)); ok && !yield(string(key), value) {
				return
			}
		}
	}
}

// Keys is like All, and copies no value.
func (c *Cache) Keys() iter.Seq[string] {
	return func(yield func(string) bool) {
		for key := range c.log.Load().Keys(log.Any) {
			if c.Has(Key(key)) && !yield(string(key)) {
				return
			}
		}
	}
}

// DeletePrefix deletes every key that begins with prefix, one at a time, and returns
// how many were live. Those written meanwhile may stay, but loads that were under way
// are kept out, in every handle of a shared cache.
func (c *Cache) DeletePrefix(prefix string) int {
	n := 0
	for key := range c.loads.Keys() {
		if strings.HasPrefix(key, prefix) && c.Delete(key) { //guard:purge-loads
			n++
		}
	}
	return n + c.log.Load().Purge(prefix, engine.Deleted)
}

// Clear is DeletePrefix for every key. Reset is quicker, and frees the memory.
func (c *Cache) Clear() { c.DeletePrefix("") }

// DeleteExpired reclaims every expired entry, and returns how many there were. It
// returns at once if no deadline can have passed.
func (c *Cache) DeleteExpired() int { return c.log.Load().DeleteExpired() }
