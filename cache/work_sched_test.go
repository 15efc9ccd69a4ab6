//go:build sched

package cache

import (
	"strconv"
	"testing"

	"github.com/offheap/offheap/internal/atomics"
)

// A stepCounter counts atomic operations, which noise cannot move.
type stepCounter struct{ steps int }

func (c *stepCounter) Step(atomics.Event) { c.steps++ }
func (c *stepCounter) Thread() int        { return 0 }

func stepsOf(f func()) int {
	var c stepCounter
	atomics.SetScheduler(&c)
	defer atomics.SetScheduler(nil)
	f()
	return c.steps
}

func TestSchedALargeSetWorksInProportionToItsSize(t *testing.T) {
	const budget = 16 << 20
	for _, policy := range []Policy{Adaptive, FIFO} {
		for _, deletedOneIn := range []int{1 << 30, 50} {
			perByte := map[int]float64{}
			for _, percent := range []int{20, 80, 95, 100} {
				c := orPanic(New(Options{MaxBytes: budget, Policy: policy}))
				value := make([]byte, 120)
				for i := range budget / 128 {
					if c.Set(strconv.Itoa(i), value); i%deletedOneIn == 0 {
						c.Delete(strconv.Itoa(i))
					}
				}
				large := make([]byte, c.MaxEntryBytes()*percent/100)
				perByte[percent] = float64(stepsOf(func() { c.Set("", large) })) / float64(len(large))
				if !c.Has("") || perByte[percent] > 3*perByte[20] {
					t.Errorf("%v: steps a byte, by percent of the limit: %v", policy, perByte)
				}
				c.Close()
			}
		}
	}
}
