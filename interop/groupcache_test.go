package interop

import (
	"fmt"
	"testing"

	"github.com/golang/groupcache/consistenthash"

	"github.com/offheap/offheap/ring"
)

// The ring names the peer that groupcache's own ring does.
func TestGroupcache(t *testing.T) {
	for _, replicas := range []int{50, 1, 1000} {
		rng, peers := newRand(t), consistenthash.New(replicas, nil)
		nodes := []node{{Name: "1peer"}, {Name: "peer"}, {Name: "2peer"}} // these share points
		for i := range 5 + rng.IntN(30) {
			nodes = append(nodes, node{Name: fmt.Sprintf("http://10.0.%d.%d:8000", i, rng.IntN(256)), Down: rng.IntN(5) == 0})
		}
		nodes = append(nodes, nodes[0], node{Name: nodes[1].Name, Down: true})
		for _, n := range nodes {
			if !n.Down {
				peers.Add(n.Name)
			}
		}
		r := newRing(t, nodes, ring.Options{Scheme: ring.Groupcache, PointsPerWeight: replicas})
		for _, key := range newKeys(rng) {
			if n, _ := r.Get(key); n.Name != peers.Get(key) {
				t.Fatalf("with %d replicas, groupcache gives %s to %s; the ring says %s", replicas, key, peers.Get(key), n.Name)
			}
		}
	}
}
