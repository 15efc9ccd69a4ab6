package cache

import (
	"fmt"
	"testing"
	"time"

	"github.com/offheap/offheap/cache/internal/index"
)

// SetWallClock replaces the clock that snapshots use, for one test.
func SetWallClock(t testing.TB, now func() time.Time) {
	wallClock = now
	t.Cleanup(func() { wallClock = time.Now })
}

// comparisons returns the keys and orders that a lookup compares until match.
func (c *core) comparisons(key []byte, hash uint64, match func(index.Ref) bool) int {
	b := c.index.Bucket(hash)
	cs, keys := candidates{slots: b.Match(hash)}, 0
	for r := cs.next(c, b, key, hash); r.Valid(); r = cs.next(c, b, key, hash) {
		if keys++; match(r) {
			break
		}
	}
	return keys + cs.probe.Comparisons
}

func (l *lanes) audit() error {
	for i := range l.flags {
		if l.flags[i].word.Load()&1 != 0 {
			return fmt.Errorf("lane %d is still taken", i)
		}
	}
	return nil
}
