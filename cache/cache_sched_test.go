//go:build sched

package cache

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/offheap/offheap/internal/sched"
)

// With keys of 25 bytes and segments of 256, a value of 160 bytes has a segment
// to itself. After one of 80 it is split. One of 240 has a chunk, and one of 500
// has two.
func TestSchedCache(t *testing.T) {
	roomy := tiny{segments: 8}
	fifo := tiny{segments: 2, policy: FIFO}
	popular := tiny{segments: 3, policy: Popular, keys: twoBuckets, nearWrap: true}
	list := tiny{segments: 4, keys: oneHash, nearWrap: true}
	twoLanes := func(p Policy) tiny { return tiny{segments: 4, lanes: 2, policy: p, keys: twoBuckets} }
	const (
		two = "set0-1/160 spare0 watch0"
		// In these, thread 1's Set finds key 0 under the hand, with a hit.
		hit        = "set0/160 set2/160 set4/160 get0"
		hitInLanes = "set2/160 set0/160 set4/160 get0"
	)
	explore(t, []scenario{
		{"overwrite", roomy, "set0", threads("get0 get0", "set0")},
		{"resize", roomy, "set0", threads("get0 range0", "set0/30")},
		{"rewriteDeadline", roomy, "set0@1", threads("get0 range0", "set0@5")},
		{"rewriteSpareReused", roomy, "set0-1 set2/160 set3", threads("get0", "set0 set1")},
		{"rewriteSpareAppended", roomy, "set0 set2/160 set3/30", threads("range0", "set0 set1")},
		{"rewriteBesideUpdate", tiny{segments: 8, keys: twoBuckets}, "set0-1", threads("swap0", "set1")},
		{"rewriteBesideSplit", roomy, "set1/80 set0/160 set2", threads("get0", "set2 set1/80")},
		{"rewriteAndHand", twoLanes(Popular), "set2/160 set0/60 set4/160 set6/8 get0", threads("set0/60 get0", "set1/160")},
		{"overwriters", roomy, "set0", threads("set0 get0", "set0")},
		{"firstInserts", roomy, "", threads("set0 del0", "set0")},
		{"adds", roomy, "", threads("add0", "add0")},
		{"oneLane", tiny{segments: 8, keys: twoBuckets}, "", threads("set0", "set1")},
		{"updates", roomy, "set0", threads("swap0", "swap0")},
		{"updateAndDrop", roomy, "set0", threads("swap0", "drop0")},

		{"reuse", fifo, two, threads("get0", "set2/160")},
		{"reuseByRange", fifo, two, threads("range0/100", "set2/160")},
		{"reuseByAll", fifo, two, threads("all", "set2/160")},
		{"sameKeyReuse", tiny{segments: 1, policy: FIFO}, "set0/160 spare0 watch0", threads("get0 get0", "set0/160")},
		{"evictAdaptive", tiny{segments: 4}, "set1-3/160 set0/160 spare1 watch0", threads("get0", "set4-6/160")},
		{"move", popular, hit + " spare1 watch0", threads("get0 range0", "set1/160")},
		{"moveAndOverwrite", twoLanes(Popular), hitInLanes, threads("set0", "set1/160")},
		{"moveAndDelete", popular, hit, threads("del0", "set1/160")},
		{"moveAndTouch", twoLanes(Popular), hitInLanes, threads("touch0@5", "set1/160")},
		{"evictAndDelete", twoLanes(FIFO), hitInLanes, threads("del0", "set1/160")},
		{"evictAndUpdate", twoLanes(FIFO), hitInLanes, threads("swap0", "set1/160 get0")},
		{"compact", tiny{segments: 3, policy: FIFO}, "set2/160 set1/160 set0 set3/160 del1 spare0 watch0", threads("get0", "set4/160")},

		{"split", tiny{segments: 3, policy: FIFO}, "set1/80 set0/160 set2/160 spare1 watch0", threads("get0", "set3-5/160")},
		{"spillCompacted", tiny{segments: 3, policy: FIFO}, "set1/80 set0/130 set2/120 set3/160 del2 spare1 watch0", threads("get0", "set4/160")},
		{"chunks", tiny{segments: 4, nearWrap: true}, "set0/500 spare0 watch0", threads("get0", "del0 set1/500")},
		{"chunksOverwritten", roomy, "set0/240", threads("range0/240 range0/240", "set0/240")},
		{"chunksEvicted", tiny{segments: 3, policy: FIFO}, "set0/500 spare0 watch0", threads("get0", "set1/240")},
		{"chunkWriters", tiny{segments: 4, policy: FIFO, keys: twoBuckets}, "set2/500", threads("set0/240", "set1/240")},
		{"stream", roomy, "set0", threads("get0 del0", "stream0/300")},

		{"expire", roomy, "set0@1", threads("get0", "tick add0")},
		{"renew", roomy, "set0@1", threads("range0", "set0@5 tick")},
		{"reap", roomy, "set0@1 tick", threads("reap", "set0")},
		{"touch", roomy, "set0@1", threads("touch0@5", "tick get0")},
		{"touchChunks", roomy, "set0/240@1", threads("touch0@5", "range0 del0")},

		{"cellReuse", list, "set0-9", threads("get9", "del8")},
		{"outOfCells", tiny{segments: 4, keys: oneHash, cells: 1}, "set0-7", threads("get7", "set8")},
		{"batch", roomy, "set0-1", threads("batch0", "set0 del1")},
		{"clear", roomy, "set0-1", threads("clear", "set0")},
		{"closeAndGet", roomy, "set0 set1/240", threads("get0 get1", "close")},
		{"closeAndRange", roomy, "set0 set1/240", threads("range0 range1", "close")},
		{"closeAndAll", roomy, "set1/80 set0/160", threads("all", "close")},
		{"closeAndWrite", roomy, "set0", threads("set0 del0", "close")},
		{"closeAndStream", roomy, "", threads("stream0/300", "close")},
	})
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
		s.entries, s.noEvict = max(2, keys-1-r.IntN(2)), r.IntN(3) == 0
	} else {
		s.segments, s.cells = 6+2*s.lanes, 1+r.IntN(4)
		sizes = [][]int{{8, 30, 80}, {80, 160}, {8, 80, 160, 160, 200, 240, 500}}[r.IntN(3)]
		verbs = append(verbs, "range", "stream")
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
	last := []script{"", "", "", "all", "clear", "close"}[r.IntN(6)]
	s.threads[0] += last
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
