package cache

// Waiters returns how many callers are waiting for loads.
func (c *Cache) Waiters() int64 { return c.flights.waiters() }

// Waiters returns how many callers are waiting for loads.
func (t *Table[K, V]) Waiters() int64 { return t.flights.waiters() }

func (fs *flights[K, V]) waiters() (n int64) {
	fs.each(func(f *flight[K, V]) { n += f.waiters.Load() })
	return n
}
