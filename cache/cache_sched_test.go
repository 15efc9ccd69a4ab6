//go:build sched

package cache

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/offheap/offheap/internal/sched"
)

// With keys of 25 bytes and segments of 512, a value of 300 bytes has a segment to
// itself. After one of 160 it is split, as one of 340 always is. One of 400 has a
// chunk, one of 600 a chunk and a head, and one of 1,000 two chunks.
//
// A silent cache, which has no OnRemove, takes the short path of a Set.
func TestSchedCache(t *testing.T) {
	roomy := tiny{segments: 8}
	quick := tiny{segments: 8, silent: true}
	fifo := tiny{segments: 2, policy: FIFO}
	popular := tiny{segments: 3, policy: Popular, keys: twoBuckets}
	list := tiny{segments: 4, keys: oneHash}
	twoLanes := func(p Policy) tiny { return tiny{segments: 3, lanes: 2, policy: p, keys: twoBuckets} }
	quickly := func(y tiny) tiny { y.silent = true; return y }
	scribbled := tiny{segments: 8, scribble: true}
	recordsFirst := tiny{segments: 8, scribble: true, skipped: tinySegmentBytes} // which spares the buckets
	const (
		two = "set0-1/300"
		// In this, a Set of 300 bytes finds key 0 under the hand, with a hit.
		hit = "set0/300 set2/300 set4/300 get0"
	)
	explore(t, []scenario{
		{"overwrite", roomy, "set0", threads("get0 get0", "set0")},
		{"quickOverwrite", quick, "set0", threads("get0 get0", "set0 set0")},
		{"anotherSize", roomy, "set0", threads("get0 range0", "set0/30")},
		{"rewriteDeadline", roomy, "set0@1", threads("get0 range0", "set0@5")},
		{"scratchReused", quick, "set0-1", threads("get0", "set0 set1")},
		{"scratchReusedByRange", roomy, "set0", threads("range0", "set0 set0")},
		{"rewriteBesideUpdate", tiny{segments: 8, keys: twoBuckets}, "set0-1", threads("swap0", "set1")},
		{"rewriteBesideSplit", roomy, "set1/160 set0/300 set2", threads("get0", "set2 set1/160")},
		{"rewriteAndHand", twoLanes(Popular), hit, threads("set1/300", "set0/300 get0")},
		{"overwriters", tiny{segments: 8, lanes: 2}, "set0", threads("set0 get0", "set0")},
		{"quickOverwriters", tiny{segments: 8, lanes: 2, silent: true}, "set0", threads("set0 get0", "set0")},
		{"firstInserts", tiny{segments: 8, lanes: 2}, "", threads("set0 del0", "set0")},
		{"quickInserts", tiny{segments: 8, lanes: 2, silent: true}, "set1", threads("set0 del0", "set0")},
		{"adds", roomy, "", threads("add0", "add0")},
		{"oneLane", tiny{segments: 8, keys: twoBuckets}, "", threads("set0", "set1")},
		{"updates", roomy, "set0", threads("swap0", "swap0")},
		{"updateAndDrop", roomy, "set0", threads("swap0", "drop0")},

		{"reuse", fifo, two, threads("get0", "set2-4/300")},
		{"reuseByRange", fifo, two, threads("range0/100", "set2-4/300")},
		{"reuseByAll", fifo, two, threads("all", "set2-4/300")},
		{"sameKeyReuse", tiny{segments: 2, policy: FIFO, keys: oneHash}, two, threads("get0 get0", "del0 set0/300 set0/290")},
		{"evictAdaptive", tiny{segments: 4}, "set1-3/300 set0/300", threads("get0", "set4-6/300")},
		{"quickEvict", quickly(twoLanes(FIFO)), "set0-9/130", threads("set10-11/130", "set2/130 get2 del3")},
		{"twoHands", twoLanes(FIFO), "set0-5/300", threads("set6-7/300", "set8-9/300")},
		{"readmit", tiny{segments: 4, lanes: 2}, "set0-7/300", threads("set3/300 get3", "set3/300")},
		{"move", popular, hit, threads("get0 range0", "set1/300")},
		{"moveAndOverwrite", twoLanes(Popular), hit, threads("set1/300", "set0")},
		{"moveAndDelete", twoLanes(Popular), hit, threads("set1/300", "del0")},
		{"moveAndTouch", twoLanes(Popular), hit, threads("set1/300", "touch0@5")},
		{"evictAndDelete", twoLanes(FIFO), hit, threads("set1/300", "del0")},
		{"evictAndUpdate", twoLanes(FIFO), hit, threads("set1/300 get0", "swap0")},
		{"compact", tiny{segments: 4, policy: FIFO}, "set0 set1/300 set2/300 set3/300 set4/300 del1 del3", threads("get0", "set5-7/300")},
		{"twoCompactors", tiny{segments: 6, lanes: 2, policy: FIFO}, "set0-15/100 del0-8 set2/300", threads("set0/300 set4/300", "set1/300 set3/300")},
		{"oneDeadestSegment", tiny{segments: 4, lanes: 2, policy: FIFO, keys: twoBuckets}, "set0-11/160 del4 del6 del8 del10", threads("set4/400", "set13/400")},
		{"compactorLeaves", twoLanes(FIFO), "set0-14/100@1 tick", threads("set15 set0/20 set1/30", "flush")},
		{"compactAndBury", twoLanes(FIFO), "set0/340 set2/300 set4/300 del2", threads("set1/300 set3/300", "del0")},

		{"split", tiny{segments: 3, policy: FIFO}, "set1/160 set0/300 set2/300", threads("get0", "set3-4/300")},
		{"fragmentMoved", tiny{segments: 4, policy: FIFO}, "set1/220 set0/300 set2/300 set3/300 set4/300 del2-4", threads("get0", "set5-6/300")},
		{"chunks", roomy, "set0/1000", threads("get0", "del0 set1/1000")},
		{"chunksOverwritten", roomy, "set0/600", threads("range0/600 range0/600", "set0/600")},
		{"chunksEvicted", tiny{segments: 3, policy: FIFO}, "set0/1000", threads("get0", "set1/400")},
		{"chunkWriters", tiny{segments: 4, lanes: 2, policy: FIFO, keys: twoBuckets}, "set2/1000", threads("set0/400", "set1/400")},
		{"stream", roomy, "set0", threads("get0 del0", "stream0/600")},
		{"reader", roomy, "set0/1000", threads("read0", "del0 set1/1000")},
		{"readers", tiny{segments: 8, lanes: 2}, "set0/400", threads("read0", "read0 del0 set1/400")},

		{"expire", roomy, "set0@1", threads("get0", "tick add0")},
		{"renew", roomy, "set0@1", threads("range0", "set0@5 tick")},
		{"renewByTouch", roomy, "set0@1", threads("range0", "touch0@5 tick")},
		{"reap", roomy, "set0@1 tick", threads("reap", "set0")},
		{"reapAndShorten", tiny{segments: 8, lanes: 2}, "set0@1 set1@9 tick", threads("reap", "touch1@1")},
		{"touch", roomy, "set0@1", threads("touch0@5", "tick get0")},
		{"chainDue", twoLanes(FIFO), "set0/400@1 touch0@9 tick set2/300 set4/300", threads("set1/300 set3/300", "touch0@2")},
		{"touchChunks", roomy, "set0/400@1", threads("touch0@5", "range0 del0")},
		{"slide", roomy, "set0@2", threads("slide0@5", "set0@1 has0")},
		{"deleteLate", roomy, "set0", threads("del0", "set0@1 tick get0")},

		{"cellReuse", list, "set0-9", threads("get9", "del8")},
		{"outOfCells", tiny{segments: 4, keys: oneHash, cells: 1}, "set0-7", threads("get7", "set8")},
		{"batch", roomy, "set0-1", threads("batch0", "set0 del1")},
		{"clear", roomy, "set0-1", threads("clear", "set0")},
		{"purge", roomy, "set0-1", threads("purge0 get1", "set0")},

		{"closeAndGet", roomy, "set0 set1/400", threads("get0 get1", "close")},
		{"closeAndGetScribbled", scribbled, "set0 set1/400", threads("get0 get1", "close")},
		{"closeAndRange", scribbled, "set0/100 set1/400", threads("range0/100 range1/400", "close")},
		{"closeAndGetRecordsFirst", recordsFirst, "set0 set1/400", threads("get0 get1", "close")},
		{"closeAndRangeRecordsFirst", recordsFirst, "set0/100 set1/400", threads("range0/100 range1/400", "close")},
		{"closeAndAll", scribbled, "set1/160 set0/300", threads("all", "close")},
		{"closeAndWrite", scribbled, "set0", threads("set0 del0", "close")},
		{"closeAndQuickWrite", quickly(scribbled), "set0", threads("set0 set1", "close")},
		{"closeAndStream", scribbled, "", threads("stream0/600", "close")},
		{"closeAndReader", scribbled, "set0/1000", threads("read0", "close")},
	})
}

// A Set on the short path keeps out a load, even if its own entry has expired by then.
func TestSchedShortSetOutdatesALoad(t *testing.T) {
	sched.Explore(t, sched.Options{Preemptions: 1, MinSchedules: 10}, func(r *sched.Run) {
		w := newWorld(r, tiny{segments: 8, silent: true})
		w.prepare(script("set1").parse()) // which opens a segment
		source := item{1, 8}
		r.Go(func() { w.getOrLoad(0, func() item { return source }) })
		r.Go(func() {
			source.id = 2
			w.setTTL(0, source, 1)
			w.now++
		})
		r.Check(func() {
			if id, _ := w.getTTL(0); id == 1 {
				r.Failf("the key has the value from before the Set")
			}
		})
	})
}

func TestSchedCacheResize(t *testing.T) {
	y := tiny{segments: 4, lanes: 2, scribble: true}
	quick := tiny{segments: 4, lanes: 2, silent: true}
	exploreWith(t, 1, []scenario{
		{"get", y, "set0 set1/600", threads("get0 get1 range0", "resize6")},
		{"all", y, "set0-2", threads("all", "resize6")},
		{"shrink", y, "set0-3/300 get1", threads("get1 set4/300", "resize2")},
		{"stream", y, "set0", threads("stream0/1000 get0", "resize6")},
		{"reader", y, "set0/1000", threads("read0", "resize6")},
		{"claimed", tiny{segments: 4, lanes: 2, policy: FIFO}, "set0-15/130", threads("set0-1/150", "set2-3/150 resize9")},
		{"twice", y, "set0-1", threads("resize5 get0", "resize6 get1")},
		{"close", y, "set0-1", threads("resize6", "close get0 set1")},
		{"reset", y, "set0-1", threads("resize6", "reset")},
		{"resetAndReader", y, "set0/1000", threads("read0", "reset")},
		{"resetAndStream", y, "set0", threads("stream0/1000", "reset")},
	})
	exploreWith(t, 2, []scenario{
		{"set", y, "set0", threads("resize6", "set0")},
		{"add", y, "set0", threads("resize6", "add0")},
		{"delete", y, "set0", threads("resize6", "del0")},
		{"insert", y, "set1", threads("add0", "resize6 add0")},
		{"quickSet", quick, "set0", threads("set0", "resize6")},
		{"resetAndGet", y, "set0", threads("get0 get0", "reset set0")},
		{"resetAndUpdate", y, "set0", threads("swap0", "reset")},
	})
}

func exploreWith(t *testing.T, preemptions int, scenarios []scenario) {
	for _, s := range scenarios {
		t.Run(s.name, func(t *testing.T) {
			sched.Explore(t, sched.Options{Preemptions: preemptions, MinSchedules: 20}, s.build())
		})
	}
}

// randomScenario makes three threads of four calls, on a subject that is about
// full.
func randomScenario(seed uint64) scenario {
	r := rand.New(rand.NewPCG(seed, 0))
	s := scenario{tiny: tiny{
		policy: Policy(r.IntN(3)), lanes: 1 + r.IntN(2), keys: spread(r.IntN(3)), nearWrap: r.IntN(2) == 0, silent: r.IntN(4) == 0,
	}}
	verbs := strings.Fields("get get get get batch set set set set set add swap swap drop del touch tick reap")
	sizes, keys := []int{8}, 3+r.IntN(10)
	if seed%2 == 0 {
		s.entries, s.noEvict, s.credits = max(2, keys-1-r.IntN(2)), r.IntN(3) == 0, int(seed/2%3)
	} else {
		s.segments, s.cells = 6+2*s.lanes, 1+r.IntN(4)
		sizes = [][]int{{8, 30, 160}, {160, 300}, {8, 160, 300, 300, 340, 400, 600, 1000}}[r.IntN(3)]
		s.pages = int(seed / 2 % 5)
		verbs = append(verbs, "range", "stream", "read")
	}
	pick := func(verb string, key int) script {
		return script(fmt.Sprintf("%s%d/%d@%d ", verb, key, sizes[r.IntN(len(sizes))], max(0, r.IntN(6)-3)))
	}
	for i := range 2 * keys {
		s.before += pick("set", i%keys) + pick("get", r.IntN(keys))
	}
	hot := r.IntN(keys)
	for range 3 {
		var t script
		for range 4 {
			t += pick(verbs[r.IntN(len(verbs))], []int{hot, r.IntN(keys)}[r.IntN(2)])
		}
		s.threads = append(s.threads, t)
	}
	s.scribble = r.IntN(2) == 0
	last := []script{"", "", "", "all", "clear", "close"}[r.IntN(6)]
	if s.segments > 0 {
		s.threads[1] = []script{"", "", "reset ", script(fmt.Sprint("resize", 4+r.IntN(8), " "))}[r.IntN(4)] + s.threads[1]
	}
	s.threads[0] += last
	if s.pages != 0 {
		s.before += script(fmt.Sprint("begin", 1+seed/10%4))
	}
	// A write that Close is waiting for may see a later time than Close did, which
	// the model cannot express and no read can observe.
	for i := 0; last == "close" && i < len(s.threads); i++ {
		s.threads[i] = script(strings.ReplaceAll(string(s.threads[i]), "tick", "get"))
	}
	return s
}

func TestSchedRandom(t *testing.T) {
	for seed := range uint64(300) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			s := randomScenario(seed)
			defer func() {
				if t.Failed() {
					t.Logf("%+v", s)
				}
			}()
			sched.Random(t, sched.Options{Schedules: 70, Seed: seed, MaxSteps: 100_000}, s.build())
		})
	}
}
