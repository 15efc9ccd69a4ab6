//go:build sched

package cache

import (
	"bytes"
	"testing"

	"github.com/offheap/offheap/cache/internal/log"
	"github.com/offheap/offheap/internal/atomics"
	"github.com/offheap/offheap/internal/sched"
)

// The calls of one key against a Resize, beside those of TestSchedCacheResize.
func TestSchedCallsDuringResize(t *testing.T) {
	y := tiny{segments: 4, lanes: 2, scribble: true}
	list := tiny{segments: 4, lanes: 2, keys: oneHash}
	exploreWith(t, 1, []scenario{
		{"has", y, "set0 set1/400", threads("resize6", "has0 has1 batch0")},
		{"overwrite", y, "set0-1", threads("resize6", "set1 del0")},
		{"lateWriter", y, "set0", threads("set1/300 set2/300", "resize6")},
		{"update", y, "set0/600", threads("resize6", "swap0/400")},
		{"slide", y, "set0", threads("resize6", "slide0@5")},
		{"purge", y, "set0-1", threads("purge1", "resize6")},
		{"purgeMoved", y, "set0-1", threads("resize6", "purge0")},
		{"allMoved", y, "set0-2", threads("resize6", "all")},
		{"reap", y, "set0@1 set1@2 tick", threads("reap", "resize6")},
		{"list", list, "set0-8", threads("resize6", "get8 del7")},
		{"readerMoved", y, "set0/1000", threads("resize6", "read0")},
		{"readerEvicted", y, "set0/1000 set1/1000 get1", threads("read0", "resize3")},
	})
}

// A write that overlaps Close must not take a key that has yet to move for absent.
func TestSchedCloseDuringResize(t *testing.T) {
	sched.Explore(t, sched.Options{Preemptions: 2, MinSchedules: 50}, func(r *sched.Run) {
		w := newWorld(r, tiny{segments: 4})
		w.prepare(script("set0").parse())
		c := w.subject.(tinyCache)
		if err := log.SealFor(c.log.Load(), c.plan(6)); err != nil {
			r.Failf("%v", err)
		}
		r.Go(w.thread(script("close").parse()))
		r.Go(w.thread(script("add0").parse()))
		r.Check(w.check)
	})
}

func TestSchedCallsDuringReset(t *testing.T) {
	y := tiny{segments: 4, lanes: 2, scribble: true}
	exploreWith(t, 1, []scenario{
		{"set", y, "set0", threads("set0 set1/400", "reset")},
		{"slide", y, "set0", threads("slide0@5", "reset set0")},
		{"all", y, "set0 set1/400", threads("all", "reset")},
		{"reader", y, "set0/1000", threads("reset set1/1000", "read0")},
		{"resets", y, "set0", threads("reset set1", "reset")},
		{"close", y, "set0", threads("reset set0", "close")},
	})
}

// Reads complete wherever a Resize or a Reset stops.
func TestFreezeResize(t *testing.T) {
	const reads = "get0 has1 batch0 all"
	cache, table := tiny{segments: 4, scribble: true}, tiny{entries: 4, scribble: true}
	freeze(t, 0, []scenario{
		{"Cache/grow", cache, "set0 set1/600", threads("resize6", reads+" range1")},
		{"Cache/shrink", cache, "set0-3/300 get1", threads("resize2", reads+" range1")},
		{"Cache/reset", cache, "set0 set1/600", threads("reset", reads+" range1")},
		{"Table/grow", table, "set0-2", threads("resize8", reads)},
		{"Table/shrink", table, "set0-3 get1", threads("resize2", reads)},
		{"Table/reset", table, "set0-1", threads("reset", reads)},
	})
}

// A Reader that has stopped in the middle of its value holds up nothing.
func TestFreezeOpenReader(t *testing.T) {
	calls := script("set0/1000 set1-3/400 resize6 reset close").parse()
	sched.Freeze(t, sched.Options{MinSchedules: 5, FreezeSteps: 10_000}, func(r *sched.Run) {
		w := newWorld(r, tiny{segments: 6, scribble: true})
		w.prepare(script("set0/1000").parse())
		reader, _ := w.subject.(tinyCache).NewReader(w.subject.(tinyCache).name(0))
		var got slowWriter
		r.Go(func() { reader.WriteTo(&got) })
		r.Go(w.thread(calls))
		r.Check(func() {
			if reader.Close(); !bytes.HasPrefix(itemBytes(0, item{1, 1000}), got.Bytes()) {
				r.Failf("the Reader gave %x", got.Bytes())
			}
		})
	})
}

// A Reader's Close does not free what another goroutine is reading through it.
func TestSchedReaderClose(t *testing.T) {
	sched.Explore(t, sched.Options{Preemptions: 2, MinSchedules: 50}, func(r *sched.Run) {
		w := newWorld(r, tiny{segments: 8, silent: true})
		w.prepare(script("set0/1000").parse())
		c := w.subject.(tinyCache)
		reader, _ := c.NewReader(c.name(0))
		c.delete(0)
		var got slowWriter
		r.Go(func() { reader.WriteTo(&got) })
		r.Go(func() {
			reader.Close()
			c.setTTL(1, item{2, 1000}, Forever)
		})
		r.Check(func() {
			if err := c.Audit(); err != nil || !bytes.HasPrefix(itemBytes(0, item{1, 1000}), got.Bytes()) {
				r.Failf("the Reader gave %x, and the audit %v", got.Bytes(), err)
			}
		})
	})
}

// A load must not put back what a Reset or a purge has made stale, nor be lost to a
// Resize.
func TestSchedLoadAndSweep(t *testing.T) {
	for name, y := range map[string]tiny{"Table": {entries: 2, silent: true}, "Cache": {segments: 4, silent: true}} {
		for verb, sweep := range map[string]func(resizable){
			"reset": func(s resizable) { s.Reset() }, "purge": func(s resizable) { s.purge(0) }, "resize": func(s resizable) { s.resize(5) },
		} {
			t.Run(name+"/"+verb, func(t *testing.T) {
				sched.Explore(t, sched.Options{Preemptions: 1, MinSchedules: 20}, func(r *sched.Run) {
					w, source := newWorld(r, y), item{1, 8}
					r.Go(func() {
						w.getOrLoad(0, func() item {
							defer atomics.Yield()
							return source
						})
					})
					r.Go(func() {
						if atomics.Yield(); verb != "resize" {
							source.id = 2
						}
						sweep(w.subject.(resizable))
					})
					r.Check(func() {
						if id, _ := w.getTTL(0); id == 1 != (verb == "resize") {
							r.Failf("the key has value %d, and its source %d", id, source.id)
						}
					})
				})
			})
		}
	}
}
