package ring_test

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"math"
	"math/rand/v2"
	"slices"
	"sort"
	"strconv"
	"testing"

	"github.com/cespare/xxhash/v2"

	"github.com/offheap/offheap/ring"
)

// A model is a ring under GRPC, Envoy, HAProxy or Groupcache as the programs keep
// one: a sorted slice of the points of the nodes that are up. Its positions have
// 64 bits, with a 32-bit hash as the high half.
type model struct {
	scheme ring.Scheme
	points []modelPoint
}

type modelPoint struct {
	at   uint64
	name string
}

// newModel takes the number of each node's points under GRPC and Envoy from r,
// which vectors check. Under HAProxy every node needs an id.
func newModel(r *intRing, s ring.Scheme) *model {
	m, counts := &model{scheme: s}, ring.Points(r)
	for i, n := range r.Nodes() {
		for j := 0; j < int(counts[i]) && !n.Down; j++ {
			var at uint64
			switch s {
			case ring.Groupcache:
				at = uint64(crc32.ChecksumIEEE([]byte(strconv.Itoa(j)+n.Name))) << 32
			case ring.HAProxy:
				at = uint64(ring.Avalanche(uint32(must(strconv.Atoi(n.Alias))*4096+j))) << 32
			default:
				at = xxhash.Sum64String(cmp.Or(n.Alias, n.Name) + "_" + strconv.Itoa(j))
			}
			m.points = append(m.points, modelPoint{at, n.Name})
		}
	}
	if s == ring.Groupcache {
		slices.Reverse(m.points)
	}
	slices.SortStableFunc(m.points, func(p, q modelPoint) int { return cmp.Compare(p.at, q.at) })
	return m
}

func (m *model) wide() bool { return m.scheme == ring.GRPC || m.scheme == ring.Envoy }

func (m *model) owner(at uint64) string {
	n := len(m.points)
	if n == 0 {
		return ""
	}
	if !m.wide() {
		at &^= math.MaxUint32
	}
	i := sort.Search(n, func(i int) bool { return m.points[i].at >= at })
	before, after := m.points[(i+n-1)%n], m.points[i%n]
	if m.scheme == ring.HAProxy && at-before.at <= after.at-at {
		return before.name
	}
	return after.name
}

// walk removes each owner in turn.
func (m *model) walk(at uint64) (names []string) {
	rest := model{m.scheme, slices.Clone(m.points)}
	for len(rest.points) > 0 {
		name := rest.owner(at)
		names = append(names, name)
		rest.points = slices.DeleteFunc(rest.points, func(p modelPoint) bool { return p.name == name })
	}
	return names
}

// starts returns, in order, every position at which an owner may change.
func starts(models ...*model) []uint64 {
	starts := []uint64{0}
	for _, m := range models {
		for i, p := range m.points {
			if m.wide() {
				starts = append(starts, p.at, p.at+1)
				continue
			}
			middle := (p.at + (m.points[(i+1)%len(m.points)].at-p.at)/2) &^ math.MaxUint32
			starts = append(starts, p.at, p.at+1<<32, middle, middle+1<<32)
		}
	}
	slices.Sort(starts)
	return slices.Compact(starts)
}

// pieces calls f with each of the starts, and the fraction of the circle up to the next.
func pieces(f func(at uint64, fraction float64), models ...*model) {
	starts := starts(models...)
	for i, at := range starts {
		f(at, (float64(starts[(i+1)%len(starts)]-at-1)+1)/(1<<64))
	}
}

// fingerprint follows docs/ring.md.
func (m *model) fingerprint() uint64 {
	data, previous := []byte{map[ring.Scheme]byte{ring.Groupcache: 1, ring.HAProxy: 4}[m.scheme], 0}, ""
	for _, at := range starts(m) {
		if owner := m.owner(at); owner != previous {
			data = binary.LittleEndian.AppendUint32(data, uint32(at>>32))
			data = binary.LittleEndian.AppendUint64(data, xxhash.Sum64String(owner))
			if previous = owner; uint32(at) != 0 {
				data = binary.LittleEndian.AppendUint32(data, uint32(at))
			}
		}
	}
	return xxhash.Sum64(data)
}

func (m *model) compare(t *testing.T, r *intRing) {
	t.Helper()
	shares := map[string]float64{}
	pieces(func(at uint64, fraction float64) {
		want := m.owner(at)
		if shares[want] += fraction; want != "" && ring.GetAt(r, at) != want {
			t.Fatalf("%#x belongs to %q, want %q", at, ring.GetAt(r, at), want)
		}
	}, m)
	for name, got := range r.Shares() {
		if math.Abs(got-shares[name]) > 1e-12 {
			t.Fatalf("%q has a share of %v, want %v", name, got, shares[name])
		}
	}
	if r.Fingerprint() != m.fingerprint() {
		t.Fatal("the fingerprint is not that of the specification")
	}
	keys := keys(5)
	for i, n := range r.GetBatch(nil, keys) {
		at := uint64(r.Hash(keys[i])) << 32
		if m.wide() {
			at = xxhash.Sum64String(keys[i])
		}
		if got, want := names(r.Walk(keys[i])), m.walk(at); !slices.Equal(got, want) || n.Name != m.owner(at) || nameOf(r.Get(keys[i])) != n.Name {
			t.Fatalf("%q has the owner %q and the walk %q, want %q", keys[i], n.Name, got, want)
		}
	}
}

func randomFleet(rng *rand.Rand, s ring.Scheme) ([]node, ring.Options) {
	nodes, o := fleet(1+rng.IntN(12), rng.IntN(1000), 0), ring.Options{Scheme: s}
	for i := range nodes {
		n := &nodes[i]
		n.Value, n.Weight, n.Down = i, 1+rng.IntN(1+rng.IntN(20)), rng.IntN(4) == 0
		switch s {
		case ring.Groupcache:
			n.Weight, n.Name = 1, fmt.Sprint([]string{"", "1", "2"}[i%3], "x", i/3) // "3"+"1x" is "31"+"x"
		case ring.HAProxy:
			n.Alias = strconv.Itoa(nodes[0].Weight*7 + i%5 + i/5<<20) // ids 2^20 apart share their points
		default:
			o.MinRingSize = 1 + rng.IntN(200)
			o.MaxRingSize = o.MinRingSize + rng.IntN(200)
		}
	}
	return nodes, o
}

func TestAgainstModel(t *testing.T) {
	for _, scheme := range schemes[ring.GRPC:] {
		for seed := range uint64(25) {
			t.Run(fmt.Sprint(scheme, "/", seed), func(t *testing.T) {
				rng := rand.New(rand.NewPCG(seed, uint64(scheme)))
				nodes, o := randomFleet(rng, scheme)
				r := build(t, nodes, o)
				whole := newModel(r, scheme)
				whole.compare(t, r)
				for _, pointBits := range []int{24, 32} {
					if r.Stats().Points > 0 && (pointBits == 32 || !whole.wide()) {
						reshaped := must(ring.Reshaped(r, pointBits, rng.IntN(5)))
						defer reshaped.Close()
						whole.compare(t, reshaped)
					}
				}

				mask := rng.Uint32() | rng.Uint32()
				keep := func(n node) bool { return mask>>n.Value&1 != 0 }
				sub := must(r.Subset(keep))
				defer sub.Close()
				if scheme != ring.Envoy {
					for i := range nodes {
						nodes[i].Down = rng.IntN(3) == 0
						check(t, r.SetDown(nodes[i].Name, nodes[i].Down))
					}
					whole = newModel(r, scheme)
					whole.compare(t, r)
				}
				part := newModel(build(t, slices.DeleteFunc(nodes, func(n node) bool { return !keep(n) }), o), scheme)
				part.compare(t, sub)

				var moved float64
				pieces(func(at uint64, fraction float64) {
					if whole.owner(at) != part.owner(at) {
						moved += fraction
					}
				}, whole, part)
				if got := must(ring.Moved(r, sub)); math.Abs(got-moved) > 1e-12 {
					t.Errorf("Moved = %v, want %v", got, moved)
				}
			})
		}
	}
}

// In a ring this large some points share their high halves, within a node too.
func TestPointsOf64Bits(t *testing.T) {
	o := ring.Options{Scheme: ring.Envoy, MinRingSize: 300_000}
	r := build(t, fleet(3, 0, 0), o)
	m := newModel(r, ring.Envoy)
	ties := map[bool]int{}
	for i, q := range m.points[1:] {
		p := m.points[i]
		if p.at>>32 != q.at>>32 {
			continue
		}
		ties[p.name == q.name]++
		for _, at := range []uint64{p.at - 1, p.at, p.at + 1, q.at, q.at + 1} {
			if got, want := ring.GetAt(r, at), m.owner(at); got != want {
				t.Errorf("%#x belongs to %q, want %q", at, got, want)
			}
		}
	}
	if ties[true] == 0 || ties[false] < 4 {
		t.Errorf("too few ties: %v", ties)
	}
	if s := r.Stats(); s.PointBits != 64 || s.Bytes != must(ring.Plan(make([]int, 3), o)).Bytes {
		t.Errorf("Stats = %+v, which is not as planned", s)
	}
}
