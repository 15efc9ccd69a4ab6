//go:build sched

package table

import (
	"testing"

	"github.com/offheap/offheap/arena"
	"github.com/offheap/offheap/cache/internal/expiry"
	"github.com/offheap/offheap/internal/atomics"
	"github.com/offheap/offheap/internal/sched"
)

// Searches loosen the bounds that misled them. However they overlap, a deadline
// that was set meanwhile must be found once it has passed.
func TestSchedDueTree(t *testing.T) {
	t.Run("exact", func(t *testing.T) { exploreDueTree(t, true) })
	t.Run("lazy", func(t *testing.T) { exploreDueTree(t, false) })
}

func exploreDueTree(t *testing.T, exact bool) {
	const slots = dueFanout + 2 // so there are two levels of bounds
	sched.Explore(t, sched.Options{Preemptions: 2, MinSchedules: 1000}, func(r *sched.Run) {
		var tree dueTree
		a, err := arena.New(int(dueTreeBytes(slots)), arena.Options{System: sched.System{}})
		if err == nil {
			err = tree.init(a, slots, exact, atomics.Shared)
		}
		if err != nil {
			r.Failf("%v", err)
		}
		tree.set(dueFanout, 1)
		if exact { // and so it is a writer who loosens
			tree.set(dueFanout+1, 1)
			r.Go(func() { tree.set(dueFanout+1, expiry.Never) })
		} else {
			r.Go(func() { tree.find(1, 0) })
		}
		tree.set(dueFanout, expiry.Never)
		r.Go(func() { tree.set(dueFanout, 2) })
		r.Go(func() { tree.find(1, 0) })
		r.Check(func() {
			if s, ok := tree.find(2, 0); !ok || s != dueFanout {
				r.Failf("find = %d, %v, want slot %d", s, ok, dueFanout)
			}
		})
	})
}
