//go:build !audit && !sched

package cache

// Without the tag, the tests check only what a user can see.

const Audited = false

func (c *Cache) Audit() error       { return nil }
func (t *Table[K, V]) Audit() error { return nil }

func (c *Cache) Comparisons(string) int  { return 0 }
func (t *Table[K, V]) Comparisons(K) int { return 0 }

func (c *Cache) IndexPages() (pages int64, resizing bool) { return 0, false }
