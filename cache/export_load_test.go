package cache

// Waiters returns how many callers are waiting for loads.
func (c *Cache) Waiters() int64 { return c.loads.Waiters() }

// Waiters returns how many callers are waiting for loads.
func (t *Table[K, V]) Waiters() int64 { return t.loads.Waiters() }
