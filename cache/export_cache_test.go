package cache

// Audit checks that every byte and slot of a cache at rest is accounted for.
func (c *Cache) Audit() error { return c.log.Load().Audit() }

// Comparisons returns how many comparisons a Get of the key makes.
func (c *Cache) Comparisons(key string) int { return c.log.Load().Comparisons(key) }
