package ring_test

import (
	"fmt"
	"math"
	"slices"
	"sync"
	"testing"

	"github.com/offheap/offheap/ring"
)

func TestBalancerFollowsTheRule(t *testing.T) {
	nodes := fleet(8, 0, 0)
	for i := range nodes {
		nodes[i].Weight = 1 + i%2
	}
	r := build(t, nodes, ring.Options{})
	b, loads, weight := must(r.Balancer(1.25)), map[string]int{}, 12.0
	var leases []ring.Lease
	for i, key := range keys(600) {
		if i%2 == 0 {
			key = "hot"
		}
		if i == 300 {
			check(t, r.SetDown(nodes[1].Name, true))
			weight -= 2
		}
		var want string
		for n := range r.Walk(key) {
			if want = n.Name; float64(loads[want]) < math.Ceil(1.25*float64((i+1)*n.Weight)/weight) {
				break
			}
		}
		n, lease, _ := b.Acquire(key)
		if loads[want]++; n.Name != want || b.Load(want) != loads[want] {
			t.Fatalf("request %d went to %q, want %q with a load of %d", i, n.Name, want, loads[want])
		}
		leases = append(leases, lease)
	}
	for i := range leases {
		leases[i].Release()
		leases[i].Release()
	}
	for name := range loads {
		if b.Load(name) != 0 {
			t.Errorf("%q keeps a load of %d", name, b.Load(name))
		}
	}
}

// A Balancer is comparable.
var _ map[ring.Balancer[int]]bool

func TestZeroBalancerHasNoNodes(t *testing.T) {
	var b ring.Balancer[int]
	b.SetFloor(1)
	if _, _, ok := b.Acquire("k"); ok || b.Load("k") != 0 {
		t.Error("the zero Balancer has a node")
	}
}

func TestBalancerBoundHoldsAcrossSwaps(t *testing.T) {
	nodes := fleet(8, 0, 0)
	live := ring.NewLive(build(t, nodes, ring.Options{}))
	b := must(live.Balancer(1))
	var wg sync.WaitGroup
	for range 4 {
		wg.Add(1)
		go func() {
			defer wg.Done()
			for i := range 500 {
				b.Acquire("hot")
				if i%100 == 0 && live.Swap(must(ring.New(nodes, ring.Options{PointsPerWeight: 1 + i}))) != nil {
					t.Error("Swap failed")
				}
			}
		}()
	}
	wg.Wait()
	for _, n := range nodes {
		if got := b.Load(n.Name); got != 250 {
			t.Errorf("%q has a load of %d, want 250", n.Name, got)
		}
	}
}

func TestAcquireFuncRetriesAlongTheWalk(t *testing.T) {
	for _, scheme := range schemes {
		r := build(t, fleet(6, 0, 0), ring.Options{Scheme: scheme})
		b := must(r.Balancer(1.25))
		for _, key := range keys(20) {
			var tried []string
			for len(tried) <= 6 {
				n, lease, ok := b.AcquireFunc(key, func(n node) bool { return !slices.Contains(tried, n.Name) })
				if !ok {
					break
				}
				tried = append(tried, n.Name)
				lease.Release()
			}
			if want := names(r.Walk(key)); !slices.Equal(tried, want) {
				t.Fatalf("%v: %q tried %q, want %q", scheme, key, tried, want)
			}
		}
	}
}

func TestAcquireFuncBoundsTheAcceptedNodes(t *testing.T) {
	nodes := fleet(8, 0, 0)
	nodes[2].Value, nodes[5].Value = 1, 1
	b := must(build(t, nodes, ring.Options{}).Balancer(1))
	for range 100 {
		if _, _, ok := b.AcquireFunc("hot", func(n node) bool { return n.Value == 1 }); !ok {
			t.Fatal("AcquireFunc missed while it accepted two nodes")
		}
	}
	if x, y := b.Load(nodes[2].Name), b.Load(nodes[5].Name); x != 50 || y != 50 {
		t.Errorf("the accepted nodes have loads of %d and %d", x, y)
	}
}

func TestFailedAcquireFuncHoldsNothing(t *testing.T) {
	system := new(scrambler)
	r := build(t, fleet(2, 0, 0), system.options(160))
	b := must(r.Balancer(1))
	for range 10 {
		b.AcquireFunc("k", func(node) bool { return false })
		func() {
			defer func() { _ = recover() }()
			b.AcquireFunc("k", func(node) bool { panic("accept") })
		}()
	}
	first, _, _ := b.AcquireFunc("k", nil)
	if second, _, _ := b.Acquire("k"); first == second {
		t.Error("requests that got no node still count in the total")
	}
	if check(t, r.Close()); system.releases.Load() != 1 {
		t.Error("the ring is still pinned")
	}
}

// TestFloorKeepsKeysWithTheirOwners also gives the figures in docs/ring.md.
func TestFloorKeepsKeysWithTheirOwners(t *testing.T) {
	r := build(t, fleet(200, 0, 0), ring.Options{})
	for floor, want := range map[int]string{0: "74%", 2: "18%", 4: "1%", 8: "0%"} {
		b := must(r.Balancer(1.25))
		b.SetFloor(floor)
		var inFlight [150]ring.Lease
		keys, spilled := keys(20000), 0.0
		for i, key := range keys {
			lease := &inFlight[i%len(inFlight)]
			lease.Release()
			var n node
			if n, *lease, _ = b.Acquire(key); n.Name != nameOf(r.Get(key)) {
				spilled++
			}
		}
		got := fmt.Sprintf("%.0f%%", 100*spilled/float64(len(keys)))
		if t.Logf("with a floor of %d, %s of keys leave their owners", floor, got); got != want {
			t.Errorf("want %s", want)
		}
	}
	b := must(r.Balancer(1.25))
	b.SetFloor(8)
	for range 20 {
		b.Acquire("hot")
	}
	if walk := names(r.Walk("hot")); b.Load(walk[0]) != 8 || b.Load(walk[1]) != 8 || b.Load(walk[2]) != 4 {
		t.Error("a hot key does not spill at the floor")
	}
}
