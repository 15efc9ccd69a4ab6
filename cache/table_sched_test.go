//go:build sched

package cache

import (
	"testing"

	"github.com/offheap/offheap/internal/sched"
)

// explore tries every schedule of each scenario, up to two preemptions.
func explore(t *testing.T, scenarios []scenario) {
	for _, s := range scenarios {
		t.Run(s.name, func(t *testing.T) {
			sched.Explore(t, sched.Options{Preemptions: 2, MinSchedules: 100}, s.build())
		})
	}
}

func TestSchedTable(t *testing.T) {
	exact := func(entries int) tiny { return tiny{entries: entries, noEvict: true} }
	list := tiny{entries: 10, noEvict: true, slots: 2, keys: oneHash, nearWrap: true}
	crowded := tiny{entries: 4, noEvict: true, slots: 1, keys: twoBuckets}
	explore(t, []scenario{
		{"overwrite", exact(1), "set0", threads("get0", "set0 set0")},
		{"overwriteAtWrap", tiny{entries: 1, nearWrap: true}, "set0", threads("get0 get0", "set0")},
		{"overwriters", exact(1), "set0", threads("set0 get0", "set0")},
		// The third thread and the fourth try the same seat first.
		{"sharedSpare", tiny{entries: 5, keys: twoBuckets}, "set0-1", threads(" ", "get0", "set0", "set1")},
		{"spareReused", tiny{entries: 5, keys: twoBuckets}, "set0-1", threads("get0", "set0 set1")},
		{"reuse", exact(1), "set0", threads("get0", "del0 set1")},
		// A batch takes Get's short cut, which GetTTL does not.
		{"shortCutReuse", exact(1), "set0", threads("batch0", "del0 set1")},
		{"shortCutOverwrite", exact(1), "set0", threads("batch0", "set0 set0")},
		{"shortCutSpare", exact(1), "set0", threads("get0 batch0", "set0")},
		{"shortCutEvict", tiny{entries: 1, policy: FIFO}, "set0", threads("batch0", "set1 set0")},
		// The version is 0 after one write, as it is in a released page.
		{"shortCutClose", tiny{entries: 1, nearWrap: true}, "set0", threads("batch0 get0", "close")},
		{"shortCutRenew", exact(1), "set0@1", threads("batch0", "set0@5 tick")},
		{"reinsert", exact(1), "set0", threads("get0", "del0 set0")},
		{"firstInserts", exact(2), "", threads("set0 del0", "set0")},
		{"adds", exact(2), "", threads("add0", "add0")},
		{"deletes", exact(1), "set0", threads("del0", "del0 set0")},
		{"lastNode", tiny{entries: 5, noEvict: true, keys: twoBuckets}, "set2-5", threads("set0", "set1 get0")},
		{"fullAndDelete", tiny{entries: 5, noEvict: true, keys: twoBuckets}, "set1-5", threads("del1", "get1 set0")},
		{"credits", tiny{entries: 4, noEvict: true, credits: 2, keys: twoBuckets}, "set0", threads("set2 set4", "set1 set3")},
		{"creditsBack", tiny{entries: 3, noEvict: true, credits: 2, keys: twoBuckets}, "set0-1", threads("del0 set2", "set3 set5")},

		{"evictAdaptive", tiny{entries: 2}, "set0-1 get1", threads("get0 get1", "set2 set3")},
		{"evictFIFO", tiny{entries: 1, policy: FIFO, nearWrap: true}, "set0", threads("get0", "set1 set0")},
		{"evictPopular", tiny{entries: 2, policy: Popular}, "set0-1 get0", threads("get0 get1", "set2")},
		{"evictAndOverwrite", tiny{entries: 5, policy: FIFO, keys: twoBuckets}, "set0-4", threads("set0", "set5")},
		{"evictAndDelete", tiny{entries: 5, policy: FIFO, keys: twoBuckets}, "set0-4", threads("del0 set6", "set5")},
		{"twoLanes", tiny{entries: 5, lanes: 2, keys: twoBuckets}, "set0-4", threads("set6", "set5")},
		{"oneLane", tiny{entries: 5, keys: twoBuckets}, "set0-4", threads("set6", "set5")},

		{"expire", exact(1), "set0@1", threads("get0", "tick set1")},
		{"deleteExpired", exact(1), "set0@1 tick", threads("get0", "del0")},
		{"renew", exact(1), "set0@1", threads("get0", "set0@5 tick")},
		{"reap", exact(1), "set0@1 tick", threads("reap", "set0")},
		{"fullAndReap", tiny{entries: 5, noEvict: true, keys: twoBuckets}, "set1@1 set2-5 tick", threads("set0", "del1")},
		{"lastExpired", tiny{entries: 5, noEvict: true, keys: twoBuckets}, "set2@1 set3-6 tick", threads("set0", "set1 get0")},
		{"touch", exact(1), "set0@1", threads("touch0@5", "set0@2 get0")},
		{"touchLate", exact(1), "set0@1", threads("touch0@5", "tick get0")},
		{"updates", exact(1), "set0", threads("swap0", "swap0")},
		{"updateAbsent", exact(1), "", threads("swap0", "swap0 drop0")},
		{"updateEvicted", tiny{entries: 1}, "set0", threads("swap0", "set1")},

		{"cellReuse", list, "set0-9", threads("get9", "del8 set10")},
		{"cellOverwrite", list, "set0-8", threads("get8", "set8")},
		{"rootReuse", list, "set0-7 del7", threads("get6", "del6 set8")},
		{"cellEvicted", tiny{entries: 5, policy: FIFO, slots: 1, keys: twoBuckets}, "set0 set2 set4 set6 set8 del0 del2 del4 set1 set3 set10", threads("set5", "del6 set7")},

		// With one slot in a bucket, key 2 lies in the odd keys' home.
		{"awayOverwrite", crowded, "set0 set2", threads("get2 batch2", "set2")},
		{"awayReuse", crowded, "set0 set2", threads("batch2", "del2", "set1")},
		{"awayReuseSlowly", crowded, "set0 set2", threads("get2", "del2", "set1")},
		{"awayFilter", tiny{entries: 6, slots: 2, keys: twoBuckets}, "set0 set2 set4 set6", threads("get4", "del6")},
		{"oneSlotTwoHomes", crowded, "set0", threads("set2", "set1")},
		{"victimReplaced", tiny{entries: 2, policy: FIFO, slots: 1, keys: twoBuckets}, "set0-1", threads("set3", "del0 set2 set2")},
		{"vacatedSlot", tiny{entries: 2, lanes: 2, policy: FIFO, slots: 1, keys: twoBuckets}, "set0-1 del1", threads("set2 set4", "set3")},

		// Under Adaptive, a victim with no hits takes evictUnread's short cut.
		{"unreadEvicted", tiny{entries: 1, slots: 1, keys: twoBuckets}, "set1", threads("has1 get1", "set0 set3")},
		{"unreadOverwritten", tiny{entries: 1, keys: twoBuckets}, "set1", threads("set1", "set0")},
		{"unreadDeleted", tiny{entries: 1, keys: twoBuckets}, "set1", threads("del1", "set0")},
		{"unreadAway", tiny{entries: 2, slots: 1, keys: twoBuckets}, "set0 set2", threads("get2 batch2", "set1 set3")},
		{"unreadTimed", tiny{entries: 1, slots: 1, keys: twoBuckets}, "set1@1", threads("has1", "set0 tick reap")},
		{"unreadNode", tiny{entries: 1, layout: inNodes, keys: twoBuckets}, "set1", threads("batch0", "set0")},

		{"wordOverwrite", tiny{entries: 1, layout: oneWord}, "set0", threads("batch0 get0", "set0 set0")},
		{"wordDeadline", tiny{entries: 1, layout: oneWord}, "set0@1", threads("get0", "set0@5")},
		{"wordUpdates", tiny{entries: 1, layout: oneWord}, "set0", threads("swap0", "swap0")},
		{"nodeReuse", tiny{entries: 2, layout: inNodes, keys: twoBuckets}, "set0", threads("batch0", "del0 set1")},
		{"nodeEvicted", tiny{entries: 1, layout: inNodes, keys: twoBuckets}, "set0", threads("get0", "set1")},
		{"nodeClose", tiny{entries: 1, layout: inNodes}, "set0", threads("batch0 all", "close")},

		{"batch", exact(2), "set0-1", threads("batch0", "set0 del1")},
		{"all", exact(2), "set0-1", threads("all", "set0 del1 set2")},
		{"clear", exact(2), "set0-1", threads("clear", "set0 get1")},
		{"closeAndRead", exact(2), "set0-1", threads("get0 all", "close")},
		{"closeAndWrite", tiny{entries: 1}, "set0", threads("set1 swap1", "close")},
		{"closes", exact(1), "set0", threads("close get0", "close")},
	})
}

func TestSchedTableResize(t *testing.T) {
	y := tiny{entries: 2, scribble: true}
	exact := tiny{entries: 3, noEvict: true, scribble: true}
	list := tiny{entries: 6, noEvict: true, slots: 1, keys: oneHash}
	nodes := tiny{entries: 2, layout: inNodes, scribble: true}
	exploreWith(t, 1, []scenario{
		{"get", y, "set0-1", threads("get0 has1 batch0", "resize3")},
		{"all", exact, "set0-2", threads("all", "resize9")},
		{"list", list, "set0-4", threads("get4 del3 batch3 all", "resize7")},
		{"nodes", nodes, "set0-1", threads("batch0 set0 get1", "resize3")},
		{"shrink", tiny{entries: 4, lanes: 2, keys: twoBuckets}, "set0-3 get1", threads("get1 set4 slide1@5", "resize2")},
		{"expired", exact, "set0@1 set1-2 tick", threads("set3 reap", "resize4")},
		{"lateInsert", y, "", threads("add0", "resize3", "add0")},
		{"lateEviction", tiny{entries: 2, policy: FIFO}, "set0-1", threads("set2", "resize1")},
		{"twice", y, "set0-1", threads("resize3 get0", "resize4 get1")},
		{"close", y, "set0-1", threads("resize3", "close get0 set1")},
		{"reset", y, "set0-1", threads("resize3", "reset")},
		{"purge", exact, "set0-1", threads("purge0 get0", "resize4")},
	})
	exploreWith(t, 2, []scenario{
		{"set", y, "set0", threads("resize3", "set0")},
		{"add", y, "set0", threads("resize3", "add0")},
		{"delete", y, "set0", threads("resize3", "del0")},
		{"insert", y, "", threads("add0", "resize3 add0")},
		{"batch", y, "set0", threads("resize3", "batch0")},
		{"resetAndGet", y, "set0", threads("get0 batch0", "reset set0")},
		{"resetAndSet", y, "set0", threads("set1", "reset")},
		{"resetAndEvict", y, "set0-1", threads("set2", "reset")},
		{"resetAndUpdate", y, "set0", threads("swap0", "reset")},
	})
}

// Reads complete wherever a Resize or a Reset stops, and neither waits for a stopped read.
func TestFreezeTableResize(t *testing.T) {
	const reads = "get0 has1 batch0 all"
	y := tiny{entries: 2, scribble: true}
	freeze(t, 0, []scenario{
		{"grow", y, "set0-1", threads("resize9", reads)},
		{"shrink", y, "set0-1", threads("resize1", reads)},
		{"list", tiny{entries: 6, slots: 1, keys: oneHash}, "set0-4", threads("resize7", "get4 batch3 all")},
		{"nodes", tiny{entries: 2, layout: inNodes}, "set0-1", threads("resize3", reads)},
		{"reset", y, "set0-1", threads("reset", reads)},
		{"evictUnread", tiny{entries: 1, keys: twoBuckets}, "set1", threads("set0", "has0 has1 batch0 all")},
		{"reader", y, "set0-1", threads(reads, "resize3 set0 reset")},
	})
}

// The room that seats have borrowed is not an excuse to evict.
func TestSchedATableFillsBeforeItEvicts(t *testing.T) {
	sched.Explore(t, sched.Options{Preemptions: 2, MinSchedules: 100}, func(r *sched.Run) {
		w := newWorld(r, tiny{entries: 5, credits: 2, keys: twoBuckets})
		w.prepare(script("set0").parse())
		r.Go(w.thread(script("set2").parse()))
		r.Go(w.thread(script("set1 set3 set5").parse()))
		r.Go(w.thread(script("set2").parse()))
		r.Check(func() {
			if s := w.Stats(); s.Evictions != 0 {
				r.Failf("%+v", s)
			}
		})
	})
}
