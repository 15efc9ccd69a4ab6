//go:build sched

package cache

import (
	"testing"

	"github.com/offheap/offheap/internal/atomics"
	"github.com/offheap/offheap/internal/sched"
)

// A load must not put back what a write has made stale.
func TestSchedLoad(t *testing.T) {
	for name, y := range map[string]tiny{"Table": {entries: 2}, "Cache": {segments: 8}} {
		for _, verb := range []string{"set", "del", "clear"} {
			t.Run(name+"/"+verb, func(t *testing.T) {
				o := sched.Options{Preemptions: 2, MinSchedules: 50}
				if verb == "clear" { // which takes a step for each list of flights
					o.Preemptions = 1
				}
				sched.Explore(t, o, func(r *sched.Run) {
					y.silent = true
					w := newWorld(r, y)
					source := item{1, 8}
					r.Go(func() {
						id, err := w.getOrLoad(0, func() item { atomics.Yield(); return source })
						if id == 0 || err != nil {
							r.Failf("GetOrLoad = %d, %v", id, err)
						}
					})
					r.Go(func() {
						atomics.Yield()
						switch source.id = 2; verb {
						case "set":
							w.setTTL(0, source, Forever)
						case "del":
							w.delete(0)
						case "clear":
							w.Clear()
						}
					})
					r.Check(func() {
						if id, _ := w.getTTL(0); id == 1 || id == 0 && verb == "set" {
							r.Failf("the key has value %d after its source changed to 2", id)
						}
					})
				})
			})
		}
	}
}
