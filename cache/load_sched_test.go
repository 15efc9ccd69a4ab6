//go:build sched

package cache

import (
	"context"
	"testing"
	"time"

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

// Nor must an upload, whose reader has the value from before.
func TestSchedUpload(t *testing.T) {
	for _, verb := range []string{"set", "del", "purge", "reset", "stream"} {
		t.Run(verb, func(t *testing.T) {
			sched.Explore(t, sched.Options{Preemptions: 1, MinSchedules: 30}, func(r *sched.Run) {
				w := newWorld(r, tiny{segments: 8, silent: true})
				c, source := w.subject.(tinyCache), item{1, 8}
				upload := func() {
					c.SetFrom(c.name(0), loaderReader(func(context.Context, string) ([]byte, time.Duration, error) {
						defer atomics.Yield()
						return itemBytes(0, source), Forever, nil
					}), source.size, Forever)
				}
				r.Go(upload)
				r.Go(func() {
					atomics.Yield()
					switch source.id = 2; verb {
					case "set":
						c.setTTL(0, source, Forever)
					case "stream":
						upload()
					default:
						w.perform(call{verb: verb})
					}
				})
				r.Check(func() {
					if id, _ := w.getTTL(0); id == 1 || id == 0 && (verb == "set" || verb == "stream") {
						r.Failf("the key has value %d after its source changed to 2", id)
					}
				})
			})
		})
	}
}
