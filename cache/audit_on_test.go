//go:build audit || sched

package cache

import "github.com/offheap/offheap/cache/internal/log"

// Audited reports whether the engines' audits are compiled in.
const Audited = true

// Audit checks that every byte and slot of an engine at rest is accounted for.
func (c *Cache) Audit() error       { return log.Audit(c.log.Load()) }
func (t *Table[K, V]) Audit() error { return t.current.Load().Audit() }

// Comparisons returns how many comparisons a Get of the key makes.
func (c *Cache) Comparisons(key string) int  { return log.Comparisons(c.log.Load(), key) }
func (t *Table[K, V]) Comparisons(key K) int { return t.current.Load().Comparisons(&key) }

// IndexPages returns how many the index has for buckets, and whether that is changing.
func (c *Cache) IndexPages() (pages int64, resizing bool) {
	shape, pages := log.IndexShape(c.log.Load())
	return pages, !shape.Settled()
}
