package cache

import "github.com/offheap/offheap/cache/internal/log"

// Audit checks that every byte and slot of a cache at rest is accounted for.
func (c *Cache) Audit() error { return c.log.Load().Audit() }

// Lent reports whether an open Reader's value lies in the cache's own memory.
func (r *Reader) Lent() bool { return r.loan.pin != log.Pin{} }

// Comparisons returns how many comparisons a Get of the key makes.
func (c *Cache) Comparisons(key string) int { return c.log.Load().Comparisons(key) }
