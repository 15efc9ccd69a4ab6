package cache

import (
	"testing"
	"time"

	"github.com/offheap/offheap/cache/internal/log"
)

// SetWallClock replaces the clock that snapshots use, for one test.
func SetWallClock(t testing.TB, now func() time.Time) {
	wallClock = now
	t.Cleanup(func() { wallClock = time.Now })
}

// Lent reports whether an open Reader's value lies in the cache's own memory.
func (r *Reader) Lent() bool { return r.loan.pin != log.Pin{} }

// Waiters returns how many callers are waiting for loads.
func (c *Cache) Waiters() int64       { return c.loads.Waiters() }
func (t *Table[K, V]) Waiters() int64 { return t.loads.Waiters() }
