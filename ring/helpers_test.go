package ring_test

import (
	"fmt"
	"iter"
	"os"
	"sync/atomic"
	"testing"

	"github.com/offheap/offheap/arena"
	"github.com/offheap/offheap/internal/testenv"
	"github.com/offheap/offheap/ring"
)

type (
	node    = ring.Node[int]
	intRing = ring.Ring[int]
)

var schemes = []ring.Scheme{
	ring.Native, ring.Nginx, ring.Pingora, ring.Twemproxy, ring.Libmemcached,
	ring.GRPC, ring.Envoy, ring.HAProxy, ring.Groupcache,
}

func isMD5(s ring.Scheme) bool { return s == ring.Twemproxy || s == ring.Libmemcached }

// fleet returns n nodes of one value, with names that every scheme accepts.
// Different ids give different names.
func fleet(n, id, value int) []node {
	nodes := make([]node, n)
	for i := range nodes {
		nodes[i] = node{Name: fmt.Sprintf("10.%d.%d.%d:%d", i>>16, i>>8&255, i&255, 8000+id), Weight: 1, Value: value}
	}
	return nodes
}

func must[V any](v V, err error) V {
	if err != nil {
		panic(err)
	}
	return v
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func build(t testing.TB, nodes []node, o ring.Options) *intRing {
	t.Helper()
	r, err := ring.New(nodes, o)
	check(t, err)
	t.Cleanup(func() { r.Close() })
	return r
}

func keys(n int) []string {
	keys := make([]string, n)
	for i := range keys {
		keys[i] = fmt.Sprint("key/", i)
	}
	return keys
}

func names(walk iter.Seq[node]) (names []string) {
	for n := range walk {
		names = append(names, n.Name)
	}
	return names
}

func nameOf(n node, _ bool) string { return n.Name }

func long(t *testing.T) {
	if os.Getenv("OFFHEAP_LONG") != "1" {
		t.Skip("set OFFHEAP_LONG=1 to run")
	}
}

// A scrambler is a System that fills released pages with one byte, as a System
// may, and counts the releases. It suits rings of 32-bit points, which release
// nothing while they are built.
type scrambler struct {
	testenv.System
	fill     byte
	releases atomic.Int64
}

func (s *scrambler) Release(b []byte) error {
	for i := range b {
		b[i] = s.fill
	}
	s.releases.Add(1)
	return nil
}

func (s *scrambler) options(pointsPerWeight int) ring.Options {
	return ring.Options{PointsPerWeight: pointsPerWeight, Memory: arena.Options{System: s}}
}
