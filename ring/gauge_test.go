package ring_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/offheap/offheap/ring"
)

// A plainBalancer is the Balancer's rule, with one exact total.
type plainBalancer struct {
	factor       float64
	floor, total int
	loads        map[string]int
}

// acquire takes the walk of all the nodes that are up.
func (b *plainBalancer) acquire(walk []node, accept func(string) bool) string {
	accepted := slices.DeleteFunc(slices.Clone(walk), func(n node) bool { return accept != nil && !accept(n.Name) })
	for _, sharers := range [][]node{walk, accepted} {
		weight := 0
		for _, n := range sharers {
			weight += n.Weight
		}
		for _, n := range accepted {
			load := b.loads[n.Name]
			if load < b.floor || float64(load*weight) < b.factor*float64(b.total+1)*float64(n.Weight) {
				b.loads[n.Name]++
				b.total++
				return n.Name
			}
		}
	}
	return ""
}

func (b *plainBalancer) release(name string) {
	b.loads[name]--
	b.total--
}

func TestBalancerDecidesAsOneTotalWould(t *testing.T) {
	type request struct {
		name  string
		lease ring.Lease
	}
	keys := keys(1000)
	for seed := range uint64(40) {
		rng := rand.New(rand.NewPCG(seed, 0))
		pick := func(from ...int) int { return from[rng.IntN(len(from))] }
		var nodes []node
		newRing := func() *intRing {
			nodes = fleet(1+rng.IntN(12), 0, 0)
			for i := range nodes {
				nodes[i].Weight = 1 + rng.IntN(3)
			}
			return must(ring.New(nodes, ring.Options{PointsPerWeight: 4}))
		}
		live := ring.NewLive(newRing())
		plain := plainBalancer{factor: float64(pick(100, 110, 125, 200)) / 100, loads: map[string]int{}}
		b := must(live.Balancer(plain.factor))
		ring.Restripe(b, pick(1, 2, ring.MaxGaugeStripes), pick(1, 3, ring.GaugeBatch))

		var held []request
		for step, target := 0, 0; step < 4000; step++ {
			if step%1000 == 0 {
				target, plain.floor = pick(2, 30, 300, 1000), pick(0, 0, 3, 40)
				b.SetFloor(plain.floor)
			}
			switch n := rng.IntN(400); {
			case n == 0:
				check(t, live.Swap(newRing()))
			case n <= 2:
				check(t, live.SetDown(nodes[rng.IntN(len(nodes))].Name, n == 1))
			case len(held) > rng.IntN(2*target):
				i := rng.IntN(len(held))
				held[i].lease.Release()
				plain.release(held[i].name)
				held = slices.Delete(held, i, i+1)
			default:
				key := keys[pick(0, rng.IntN(len(keys)))]
				var accept func(string) bool
				if n%4 == 0 {
					refused := nodes[rng.IntN(len(nodes)):]
					accept = func(name string) bool {
						return !slices.ContainsFunc(refused, func(n node) bool { return n.Name == name })
					}
				}
				got, lease := ring.AcquireOn(b, rng.IntN(64), key, accept)
				if want := plain.acquire(slices.Collect(live.Walk(key)), accept); got != want {
					t.Fatalf("seed %d, step %d: %q went to %q, want %q", seed, step, key, got, want)
				}
				if got != "" {
					held = append(held, request{got, lease})
				}
			}
			if published := ring.Published(b); published > plain.total {
				t.Fatalf("seed %d, step %d: %d published, of %d", seed, step, published, plain.total)
			}
		}
		check(t, live.Close())
	}
}

// One goroutine makes requests on 64 processors at random. A call writes the shared
// word at most once, and always changes it. With -v, this logs how often.
func TestBalancerSeldomWritesASharedWord(t *testing.T) {
	const requests, factor = 40_000, 1.25
	keys := keys(requests)
	for _, c := range []struct {
		name                   string
		nodes, inFlight, floor int
		hotOneIn               int
		bursts                 bool
		maxWrites, maxSums     float64 // for each request
	}{
		{name: "light", nodes: 200, inFlight: 150, maxWrites: 0.01, maxSums: 1},
		{name: "light, with a floor", nodes: 200, inFlight: 150, floor: 8, maxWrites: 0.01, maxSums: 0.001},
		{name: "moderate", nodes: 200, inFlight: 1000, maxWrites: 0.01, maxSums: 1},
		{name: "heavy", nodes: 200, inFlight: 10_000, maxWrites: 0.01, maxSums: 0.2},
		{name: "heavy, on few nodes", nodes: 16, inFlight: 10_000, maxWrites: 0.01, maxSums: 0.02},
		{name: "heavy, with a hot key", nodes: 200, inFlight: 10_000, hotOneIn: 5, maxWrites: 0.01, maxSums: 0.5},
		{name: "bursts", nodes: 200, inFlight: 10_000, bursts: true, maxWrites: 2.0 / ring.GaugeBatch, maxSums: 1},
	} {
		r := build(t, fleet(c.nodes, 0, 0), ring.Options{})
		b, rng := must(r.Balancer(factor)), rand.New(rand.NewPCG(1, 0))
		ring.Restripe(b, ring.MaxGaugeStripes, ring.GaugeBatch)
		b.SetFloor(c.floor)

		var writes, sums float64
		published, held := 0, make([]ring.Lease, c.inFlight)
		countWrite := func() {
			if now := ring.Published(b); now != published {
				published = now
				writes++
			}
		}
		for i := -c.inFlight; i < requests; i++ {
			if i == 0 {
				writes, sums = 0, 0
			}
			// Requests end in a random order, or all together.
			slot := (i + c.inFlight) % c.inFlight
			if !c.bursts && i >= 0 {
				slot = rng.IntN(c.inFlight)
			} else if slot == 0 {
				for j := range held {
					held[j].Release()
					countWrite()
				}
			}
			held[slot].Release()
			countWrite()

			key := keys[rng.IntN(len(keys))]
			if c.hotOneIn > 0 && i%c.hotOneIn == 0 {
				key = "hot"
			}
			load := b.Load(nameOf(r.Get(key)))
			_, held[slot] = ring.AcquireOn(b, rng.IntN(64), key, nil)
			countWrite()
			// The stripes are summed unless a known bound shows that the owner has room.
			if load >= c.floor && float64(load*c.nodes) >= factor*float64(max(load+1, published)) {
				sums++
			}
		}
		writes, sums = writes/requests, sums/requests
		t.Logf("%s: %.4f writes a request; %.1f%% of requests sum the stripes", c.name, writes, 100*sums)
		if writes > c.maxWrites || sums > c.maxSums {
			t.Errorf("%s: want at most %v writes and %v%%", c.name, c.maxWrites, 100*c.maxSums)
		}
	}
}
