package cache

import (
	"testing"
	"time"
)

// SetWallClock replaces the clock that snapshots use, for one test.
func SetWallClock(t testing.TB, now func() time.Time) {
	wallClock = now
	t.Cleanup(func() { wallClock = time.Now })
}
