//go:build sched

package cache

import (
	"testing"

	"github.com/offheap/offheap/internal/sched"
)

// freeze stops thread 0 after each of its steps. The others must finish without
// waiting, unless their scripts begin with ~.
func freeze(t *testing.T, preemptions int, scenarios []scenario) {
	for _, s := range scenarios {
		t.Run(s.name, func(t *testing.T) {
			sched.Freeze(t, sched.Options{Preemptions: preemptions, MinSchedules: 10, FreezeSteps: 5000}, s.build())
		})
	}
}

// Each kind of read completes whatever a writer was doing when it stopped.
func TestFreezeReads(t *testing.T) {
	const reads, listReads = "get0 batch0 all", "get8 batch8 all"
	table, list := tiny{entries: 2}, tiny{entries: 10, slots: 2, keys: oneHash}
	cache := tiny{segments: 4, policy: Popular}
	freeze(t, 0, []scenario{
		{"Table/overwrite", table, "set0-1", threads("set0 swap0 touch0@1", reads)},
		{"Table/evict", table, "set0-1", threads("set2-3 set0", reads)},
		{"Table/delete", table, "set0-1", threads("del0 set0 clear", reads)},
		{"Table/expire", table, "set0-1@1 tick", threads("set0 set2 reap", reads)},
		{"Table/list", list, "set0-9", threads("set8 del9 del7 set10-12 del8", listReads)},
		{"Table/away", list, "set0-4", threads("set2 del3 set5 del2", "get2 batch2 all")},
		{"Table/word", tiny{entries: 2, layout: oneWord}, "set0-1", threads("set0 set0@1 set2", reads)},
		{"Table/nodes", tiny{entries: 2, layout: inNodes}, "set0-1", threads("set0 del1 set2-3", reads)},
		{"Table/close", table, "set0-1", threads("close", reads)},

		{"Cache/overwrite", cache, "set0-1", threads("set0 swap0 touch0@1", reads+" range0")},
		{"Cache/evict", cache, "set1/160 set0/300 get0", threads("set2-6/300", reads+" range0")},
		{"Cache/chunks", cache, "set0/400", threads("set0/400 stream0/600 del0", reads+" range0")},
		{"Cache/delete", cache, "set0-1@1 tick", threads("set0 reap clear", reads+" range0")},
		{"Cache/list", tiny{segments: 4, keys: oneHash, cells: 3}, "set0-9", threads("set8 del9 del7 set10-12 del8", listReads+" range8")},
		{"Cache/close", cache, "set0 set1/400", threads("close", reads+" range0")},
	})
}

// So does each while the writer moves the entries of an index that is being resized. Odd keys
// move, and the eighth of them is in a list.
func TestFreezeIndexResize(t *testing.T) {
	const reads, listed = "get1 batch0 range1 has1 get2 all", "set0-1 set3 set5 set7 set9 set11 set13 set15 "
	pages := func(n int) tiny { return tiny{segments: 10, lanes: 2, pages: n, keys: twoBuckets} }
	freeze(t, 0, []scenario{
		{"grow", pages(1), "set0-1", threads("index4", reads)},
		{"shrink", pages(4), "set0-1", threads("index1 set4/400", reads)},
		{"inASet", pages(1), "set0-1 begin2", threads("set0 set1 set0", reads)},
		{"growListed", pages(3), listed, threads("index4", "get15 batch14 get2 all")},
		{"shrinkListed", pages(4), listed, threads("index3", "get15 batch14 get2 all")},
	})
	freeze(t, 1, []scenario{
		{"growUnderARead", pages(1), "set0-1 begin2", threads("index2", "get1")},
		{"shrinkUnderARead", pages(2), "set0-1 begin1", threads("index1", "get1")},
	})
}

// A read that is under way when the writer stops completes too.
func TestFreezeReadUnderWay(t *testing.T) {
	freeze(t, 1, []scenario{
		{"Table", tiny{entries: 1}, "set0", threads("set0 set1", "get0")},
		{"Cache", tiny{segments: 2, policy: FIFO}, "set0-1/300", threads("set2/300", "get0")},
	})
}

// A stopped reader holds nothing, not even against Close.
func TestFreezeReader(t *testing.T) {
	freeze(t, 0, []scenario{
		{"Table", tiny{entries: 2}, "set0-1", threads("get0 batch0 all", "set0 del1 set2-4 clear close")},
		{"Cache", tiny{segments: 4}, "set0/400 set1", threads("get0 batch0 all", "set0 del1 set2-6/300 clear close")},
	})
}

// Thread 0 has the even keys' bucket, and thread 1 the odd keys'.
func TestFreezeWriters(t *testing.T) {
	table := tiny{entries: 8, lanes: 2, keys: twoBuckets}
	cache := tiny{segments: 12, lanes: 2, keys: twoBuckets}
	const even, odd = "set0 set2 swap2 touch2@1 del0", "set1 set3 swap3 touch3@1 del1"
	freeze(t, 0, []scenario{
		{"Table", table, "set0-1", threads(even, odd)},
		{"Table/noEvict", tiny{entries: 8, noEvict: true, keys: twoBuckets}, "set0-1", threads(even, odd)},
		{"Table/evict", tiny{entries: 6, lanes: 2, policy: FIFO, keys: twoBuckets}, "set1 set3 set5 set7 set9 set0", threads("set0 del0 set2", "set11 set13")},
		{"Cache", cache, "set0-1", threads(even, odd)},
		// Only a write that opens, closes or frees a segment needs the queues' flag.
		{"Cache/chunks", cache, "set0-1", threads("stream0/600 del0", "set1 swap1 del1")},
		// A writer that opens one may also hold a second lane, to flush it.
		{"Cache/evict", tiny{segments: 6, lanes: 4, policy: FIFO, keys: twoBuckets}, "set0/300 set2/300 set4/300 set6/300 set9/300 set11/300", threads("set8/300 set10/300", "set11/300 del9")},
		{"Cache/evictWithTwoLanes", tiny{segments: 6, lanes: 2, policy: FIFO, keys: twoBuckets}, "set0/300 set2/300 set4/300 set6/300 set9/300 set11/300", threads("set8/300 set10/300", "~set11/300 del9", "get9")},
		{"Cache/queues", cache, "set0-1", threads("stream0/600 del0", "~set1/400 set3/300 del1")},
		{"Cache/victim", tiny{segments: 12, lanes: 2, policy: FIFO, keys: twoBuckets}, "set0-11/300", threads("set0/300", "~set13/300 set15/300 set1/300")},

		// With one lane, what needs none still completes.
		{"Table/oneLane", tiny{entries: 8, keys: twoBuckets}, "set1 set3", threads("set0", "set1 del3", "~set5")},
		{"Cache/oneLane", tiny{segments: 8, keys: twoBuckets}, "set1 set3", threads("set0", "~del3", "get3")},
		// Those that wait go on when the writer does.
		{"Table/sameBucket", table, "set0", threads("set0", "~set2", "get0")},
		{"Cache/sameBucket", cache, "set0", threads("set0", "~set2", "get0")},
	})
}

// A Table's writer passes over victims whose bucket's flag is never given back.
func TestFreezeVictim(t *testing.T) {
	before, odd := script("set0-5").parse(), script("set7 set9 set11 set13").parse()
	for _, policy := range []Policy{Adaptive, FIFO, Popular} {
		t.Run(policy.String(), func(t *testing.T) {
			sched.Random(t, sched.Options{Schedules: 200}, func(r *sched.Run) {
				w := newWorld(r, tiny{entries: 6, policy: policy, keys: twoBuckets})
				w.prepare(before)
				table, key := w.subject.(tinyTable[[2]uint64]), twoBuckets.name(0)
				release := table.current.Load().Stall(&key)
				r.Go(w.thread(odd[:2]))
				r.Go(w.thread(odd[2:]))
				r.Check(release)
				r.Check(w.check)
			})
		})
	}
}
