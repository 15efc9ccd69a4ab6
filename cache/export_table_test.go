package cache

// Comparisons returns how many comparisons a Get of the key makes.
func (t *Table[K, V]) Comparisons(key K) int { return t.current.Load().Comparisons(&key) }

// Audit checks the invariants of a table at rest.
func (t *Table[K, V]) Audit() error { return t.current.Load().Audit() }
