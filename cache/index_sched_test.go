//go:build sched

package cache

import (
	"bytes"
	"encoding/binary"
	"testing"

	"github.com/offheap/offheap/cache/internal/index"
	"github.com/offheap/offheap/cache/internal/log"
	"github.com/offheap/offheap/cache/internal/record"
	"github.com/offheap/offheap/internal/sched"
)

// With twoBuckets, odd keys are in the last bucket, and so move in every resize. After begin, the
// next Set moves them.
func TestSchedIndex(t *testing.T) {
	pages := func(n int) tiny { return tiny{segments: 10, lanes: 2, pages: n, keys: twoBuckets} }
	quick := func(n int) tiny { y := pages(n); y.silent = true; return y }
	const listed = "set1 set3 set5 set7 set9 set11 set13 set15 "
	explore(t, []scenario{
		{"get", pages(1), "set0-1 begin2", threads("get1 range1", "set0")},
		{"getShrinking", pages(3), "set0-1 begin1", threads("get1 range1", "set0")},
		{"getListed", pages(3), listed + "begin4", threads("get15", "set0")},
		{"all", pages(1), "set0-1 begin2", threads("all", "set0")},
		{"allShrinking", pages(2), "set0-1 begin1", threads("all", "set0")},
		{"delete", pages(1), "set0-1 begin2", threads("del1 get1", "set0")},
		{"twoResizers", pages(2), "set0-1 begin3", threads("set1", "set0")},
		{"intoABusyBucket", pages(2), "set0-1 begin1", threads("set3", "set2")},
		{"quickInsert", quick(1), "set0", threads("set1 get1", "index2")},
		{"quickInsertResizing", quick(1), "set0 begin2", threads("set1 get1", "get1")},
	})
	exploreWith(t, 1, []scenario{
		{"byItself", tiny{segments: 10, lanes: 2, pages: 1}, "set0-2", threads("set3-7 get0", "set8-11 all")},
		{"thereAndBack", pages(2), "set0-1", threads("get1 set1 all", "index1 index4 index2")},
		{"usedPages", pages(1), "set0-3/400 del0-3 set0-1", threads("get1 all", "index4")},
		{"evict", tiny{segments: 4, lanes: 2, pages: 2, policy: FIFO, silent: true}, "set0-5/200", threads("set6-9/200", "index3")},
		{"resize", pages(1), "set0-1 begin2", threads("set0 get1", "resize12")},
		{"close", pages(1), "set0-1 begin2", threads("set0 get1", "close")},
	})
}

// decoys are values that fill the pages that an index has given up, and look like its buckets there.
type decoys struct {
	c     tinyCache
	value []byte
}

// newDecoys returns ones whose slots have the tag of key 1, and whose latch is held by a lane or by none.
func newDecoys(c tinyCache, slot index.Slot, holder uint64) decoys {
	var page []byte
	for range 7 {
		page = binary.NativeEndian.AppendUint64(page, uint64(slot.WithTag(c.keyHash(c.name(1)))))
	}
	page = append(binary.NativeEndian.AppendUint64(page, holder), make([]byte, 400)...)
	return decoys{c, page[len(c.name(0)):]}
}

func (d decoys) plant() {
	d.c.resizeIndex(call{verb: "index", key: 1})
	d.c.Set(d.c.name(2), d.value)
}

func (d decoys) check(r *sched.Run) {
	if got, _ := d.c.Get(nil, d.c.name(2)); !bytes.Equal(got, d.value) {
		r.Failf("the value in the index's old page is now %x", got)
	}
}

func TestSchedAPageIsReused(t *testing.T) {
	// The last location is that of the scratch, which has a value that key 1 no longer has.
	stale := index.LiveSlot(0, record.MaxBytes-8, 0)
	for _, s := range []struct {
		name  string
		lanes int
		slot  index.Slot
		has   int
		call  func(c tinyCache) (got int)
	}{
		{"get", 1, stale, 3, func(c tinyCache) int { id, _ := c.getTTL(1); return id }},
		{"range", 1, stale, 3, func(c tinyCache) int { id, _ := c.getRange(1, 100); return id }},
		{"ghost", 1, index.GhostSlot(0), 0, func(c tinyCache) int { id, _ := c.getRange(1, 100); return id }},
		{"touch", 2, 0, 3, func(c tinyCache) int { return c.getAndTouch(1, Forever) }},
	} {
		t.Run(s.name, func(t *testing.T) {
			sched.Explore(t, sched.Options{Preemptions: 1, MinSchedules: 20}, func(r *sched.Run) {
				c := newWorld(r, tiny{segments: 10, lanes: s.lanes, pages: 2, keys: twoBuckets, silent: true}).subject.(tinyCache)
				for _, v := range []item{{1, 8}, {2, 8}, {3, 30}} {
					c.setTTL(1, v, Forever)
				}
				if s.has == 0 {
					c.delete(1)
				}
				d := newDecoys(c, s.slot, 0)
				r.Go(func() {
					if got := s.call(c); got != s.has {
						r.Failf("key 1 has value %d", got)
					}
				})
				r.Go(d.plant)
				r.Check(func() { d.check(r) })
			})
		})
	}
}

// A lane's next holder is killed before it has named a bucket.
func TestSchedKillAfterAPageIsReused(t *testing.T) {
	for lane := range 2 {
		killAfterReuse(t, lane)
	}
}

func killAfterReuse(t *testing.T, lane int) {
	sched.Explore(t, sched.Options{}, func(r *sched.Run) {
		h := newHost(r, tiny{segments: 12, lanes: 2, pages: 2, keys: twoBuckets, silent: true})
		p, victim := h.start(), h.start()
		for range 2 {
			r.Go(func() { p.doAll(script("set1").numbered(1)) })
		}
		r.Check(func() {
			d := newDecoys(p.tinyCache, 0, uint64(lane+1))
			d.plant()
			log.AbandonLane(victim.log.Load(), lane)
			victim.exit()
			p.do(call{verb: "audit"})
			d.check(r)
		})
	})
}
