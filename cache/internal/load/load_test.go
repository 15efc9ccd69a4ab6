package load

import (
	"testing"
	"time"

	"github.com/offheap/offheap/cache/internal/engine"
	"github.com/offheap/offheap/cache/internal/expiry"
)

// SetSpawn makes f take the place of the go statement until the test ends.
func SetSpawn(t *testing.T, f func(func())) {
	old := spawn
	spawn = f
	t.Cleanup(func() { spawn = old })
}

func TestDelaysAreBoundedAndNoneIsLost(t *testing.T) {
	const keys, ttl = 3 * numLists * delaysPerList, time.Minute
	var now time.Duration
	g := NewGroup[int, int](&engine.Env{Clock: expiry.NewClock(func() time.Duration { return now }, 0)}, Options{RefreshAhead: time.Hour}, nil)
	for key := range uint64(keys) {
		g.delayIfShort(key+1, ttl)
	}
	for i := range numLists {
		if n := len(items(g.delays.lists.Load()[i].Load())); n > delaysPerList+1 {
			t.Fatalf("a list has %d delays", n)
		}
	}
	for key := range uint64(keys) {
		if !g.delayed(key+1, ttl) || g.delayed(key+1, ttl/2-1) {
			t.Fatalf("key %d is delayed for the wrong half of its life", key)
		}
	}
	if now = ttl / 2; g.delayed(1, ttl) || g.delayed(keys+1, ttl) {
		t.Error("a delay has outlasted its time")
	}
}
