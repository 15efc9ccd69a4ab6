//go:build sched

package atomicpool_test

import (
	"strings"
	"testing"

	"github.com/offheap/offheap/atomicpool"
	"github.com/offheap/offheap/internal/sched"
)

// indexesScenario is nodesScenario for a and r. Each thread has a stripe that takes two
// indexes at a time, except the third, and before plays on the first's.
func indexesScenario(before, threads string) func(*sched.Run) {
	return func(r *sched.Run) {
		x, a, err := newIndexes(explored, atomicpool.IndexOptions{Count: 256, Stripes: 2})
		if err != nil {
			r.Failf("%v", err)
		}
		r.Cleanup(func() { a.Close() })
		owned := map[atomicpool.Index]bool{}
		play := func(stripe int, calls string) {
			var mine []atomicpool.Index
			for _, letter := range calls {
				if letter == 'r' {
					delete(owned, mine[0])
					x.Release(stripe, mine[0])
					mine = mine[1:]
					continue
				}
				i, ok := x.Acquire(stripe)
				if !ok || owned[i] {
					r.Failf("got %d, %v", i, ok)
				}
				owned[i], mine = true, append(mine, i)
			}
		}
		play(0, before)
		for stripe, calls := range strings.Fields(threads) {
			r.Go(func() { play(stripe, calls) })
		}
		r.Check(func() {
			if play(-1, "aaaaaaaa"); x.Len() != len(owned) {
				r.Failf("%d are lent, and %d owned", x.Len(), len(owned))
			}
		})
	}
}

func TestSchedIndexes(t *testing.T) {
	for name, scenario := range map[string]func(*sched.Run){
		"fresh":  indexesScenario("", "aaa aaa ar"),
		"listed": indexesScenario("aaaaaaaarrrrrrrr", "aaaaarrrrr aaa aar"),
	} {
		t.Run(name, func(t *testing.T) { sched.Explore(t, twoPreemptions, scenario) })
	}
}

func TestFreezeIndexes(t *testing.T) {
	sched.Freeze(t, sched.Options{Preemptions: 1, FreezeSteps: 150, MinSchedules: 50}, indexesScenario("aaaaaarrrrrr", "aaaaarrrrr aaar aar"))
}
