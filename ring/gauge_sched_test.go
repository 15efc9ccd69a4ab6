//go:build sched

package ring_test

import (
	"slices"
	"testing"

	"github.com/offheap/offheap/internal/sched"
	"github.com/offheap/offheap/ring"
)

// newBalancer returns a Balancer with a factor of 1 over the three nodes of s.walks[0].
func (s *stage) newBalancer(stripes, batch int) *ring.Balancer[int] {
	b := must(s.rings[0].Balancer(1))
	ring.Restripe(b, stripes, batch)
	s.Cleanup(func() { s.rings[0].Close(); s.rings[1].Close() })
	return b
}

// acquireAt places a request from processor p on the ith node of stageKey's walk,
// whatever that node's load.
func (s *stage) acquireAt(b *ring.Balancer[int], p, i int) ring.Lease {
	_, lease := ring.AcquireOn(b, p, stageKey, func(name string) bool { return name == s.walks[0][i].Name })
	return lease
}

func exploreBalancer(t *testing.T, scenario func(*stage, *ring.Balancer[int])) {
	sched.Explore(t, sched.Options{Preemptions: 2, MinSchedules: 100}, func(r *sched.Run) {
		s := newStage(r, 0)
		scenario(s, s.newBalancer(2, 1))
	})
}

// The total never passes 3, so the bound is 1. But a sum can meet both a request
// that then ends, and the one that follows it.
func TestSchedBalancerKeepsTheBound(t *testing.T) {
	exploreBalancer(t, func(s *stage, b *ring.Balancer[int]) {
		s.acquireAt(b, 0, 0)
		lease := s.acquireAt(b, 0, 1)
		lease.Release() // or the first sum would be enough to refuse
		lease = s.acquireAt(b, 0, 1)
		s.Go(func() {
			if n, _, _ := b.Acquire(stageKey); n == s.walks[0][0] {
				s.Failf("%q is over its bound", n.Name)
			}
		})
		s.Go(func() { lease.Release(); s.acquireAt(b, 1, 1) })
	})
}

// The total is at least 4 with the new request, so the owner has room for it. But a
// sum can meet the end of a request whose beginning it missed.
func TestSchedBalancerSpillsOnlyAtTheBound(t *testing.T) {
	exploreBalancer(t, func(s *stage, b *ring.Balancer[int]) {
		for i := range 3 {
			s.acquireAt(b, i, i)
		}
		s.Go(func() {
			if n, _, _ := b.Acquire(stageKey); n != s.walks[0][0] {
				s.Failf("the key spilled to %q, though its owner had room", n.Name)
			}
		})
		s.Go(func() { lease := s.acquireAt(b, 1, 1); lease.Release() })
	})
}

// Whatever its stripe is doing, the published bound is never above the total.
func TestSchedGauge(t *testing.T) {
	sched.Explore(t, sched.Options{Preemptions: 2, MinSchedules: 100}, func(r *sched.Run) {
		gauge, total := ring.NewGauge(), 0
		verify := func() {
			if published := gauge.Published(); published > total {
				r.Failf("%d published, of %d", published, total)
			}
		}
		begin := func() func() {
			total++
			end := gauge.Begin()
			verify()
			return func() { end(); total--; verify() }
		}
		// The next to begin publishes a batch, and the last to end withdraws one.
		ends := []func(){begin(), begin(), begin(), begin(), begin()}
		r.Go(func() { begin()() })
		r.Go(func() { ends[0](); ends[1](); ends[2](); ends[3]() })
		r.Go(ends[4])
	})
}

// A request that stops while it moves a batch holds up no other, and misleads none.
func TestFreezeGauge(t *testing.T) {
	for name, stopped := range map[string]func(*stage, *ring.Balancer[int], []ring.Lease){
		"publish":  func(s *stage, b *ring.Balancer[int], _ []ring.Lease) { s.acquireAt(b, 0, 2) },
		"withdraw": func(_ *stage, _ *ring.Balancer[int], held []ring.Lease) { held[0].Release(); held[1].Release() },
	} {
		t.Run(name, func(t *testing.T) {
			freeze(t, func(r *sched.Run) {
				s := newStage(r, 0)
				b := s.newBalancer(2, 1)
				held := []ring.Lease{s.acquireAt(b, 0, 2), s.acquireAt(b, 0, 2)}
				s.acquireAt(b, 0, 0)
				s.acquireAt(b, 0, 0)
				r.Go(func() { stopped(s, b, held) })
				r.Go(func() {
					// With a total of 3 to 6, the bound is 1 or 2.
					if name, _ := ring.AcquireOn(b, 0, stageKey, nil); name != s.walks[0][1].Name {
						r.Failf("the key went to %q, want %q", name, s.walks[0][1].Name)
					}
				})
			})
		})
	}
}

// An idle node, the floor and the published bound each spare a request the sums,
// which here would take more steps than it is allowed.
func TestFreezeAcquireWithoutSums(t *testing.T) {
	const stripes = 32
	for name, c := range map[string]struct {
		floor int
		held  []int // their nodes
	}{
		"idle":      {},
		"floor":     {floor: 2, held: []int{0}},
		"published": {held: slices.Repeat([]int{0, 1, 2, 2}, 2)},
	} {
		t.Run(name, func(t *testing.T) {
			sched.Freeze(t, sched.Options{FreezeSteps: stripes}, func(r *sched.Run) {
				s := newStage(r, 0)
				b := s.newBalancer(stripes, 1)
				b.SetFloor(c.floor)
				for _, i := range c.held {
					s.acquireAt(b, 0, i)
				}
				r.Go(func() { s.acquireAt(b, 1, 1) })
				r.Go(func() { b.Acquire(stageKey) })
			})
		})
	}
}
