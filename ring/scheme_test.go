package ring_test

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/offheap/offheap/ring"
)

// TestGolden pins placements and key hashes where the recorded vectors are absent.
// If it fails, users' keys have moved: mend the code, never these figures.
func TestGolden(t *testing.T) {
	weighted := func(aliases ...string) []node {
		nodes := fleet(12, 0, 0)
		for i := range nodes {
			nodes[i].Weight, nodes[i].Down = 1+i*i%7, i == 4
		}
		for i, alias := range aliases {
			nodes[1+3*i].Alias = alias
		}
		return nodes
	}
	var got strings.Builder
	for _, c := range []struct {
		nodes []node
		o     ring.Options
	}{
		{weighted("z", "0"), ring.Options{Scheme: ring.GRPC}},
		{weighted(), ring.Options{Scheme: ring.GRPC, MinRingSize: 5000, MaxRingSize: 9000, RingSizeCap: 5001}},
		{weighted("z", "0"), ring.Options{Scheme: ring.Envoy}},
		{weighted(), ring.Options{Scheme: ring.Envoy, MinRingSize: 50, MaxRingSize: 50}},
		{weighted("100", "3", "1048676"), ring.Options{Scheme: ring.HAProxy}},
		{fleet(12, 0, 0), ring.Options{Scheme: ring.Groupcache}},
		{[]node{{Name: "/a", Alias: "/a"}, {Name: "/b"}}, ring.Options{Scheme: ring.Libmemcached}},
		{weighted(), ring.Options{WeightUnit: 3}},
		{weighted(), ring.Options{Scheme: ring.Pingora, WeightUnit: 3}},
	} {
		r := build(t, c.nodes, c.o)
		fmt.Fprintf(&got, "%v %d %08x %016x\n", c.o.Scheme, r.Stats().Points, r.Hash("user:1234"), r.Fingerprint())
	}
	const text = "The qu\xefck br\xf6wn f\xf6x j\xfcmps \xf6ver it"
	for h := ring.MD5; h <= ring.Jenkins; h++ {
		r, digest := build(t, fleet(3, 0, 0), ring.Options{Scheme: ring.Twemproxy, KeyHash: h}), uint32(0)
		for n := range len(text) + 1 {
			digest = digest*31 + r.Hash(text[:n])
		}
		fmt.Fprintf(&got, "%v %08x %016x\n", h, digest, r.Fingerprint())
	}
	const want = `grpc 1050 f7bd6c8b 5c04f8e9afe9895e
grpc 5001 f7bd6c8b 202b0e0d9c69d63c
envoy 1024 f7bd6c8b e3764a2e1b20f204
envoy 50 f7bd6c8b 30a4f79e89cba1e2
haproxy 560 3cd3fef6 196d2acb6578be2e
groupcache 600 b0b05457 96cfba71a148cb5e
libmemcached 320 e7f65f01 e5824adc64a09ab9
native 1870 f7bd6c8b 35cbd92fbf2ca32a
pingora 1870 b0b05457 98b9535d3b9121e7
md5 1be9313a bbd83a5590d307fa
fnv1a_64 6ed5417c 21acd74cf3222392
one_at_a_time a4cdc721 883156e28fd529a6
crc16 48563863 d1d92e0b149e1788
crc32 de7b4961 0aee3225a79efc01
crc32a 09c93507 c2fc2c78eefadf29
fnv1_64 9c6cc002 49777c13c77d6b05
fnv1_32 70b8c7e2 8f533524e20fe8fd
fnv1a_32 0fa31e3c 2c22dfc224cf96b0
hsieh 4cc12979 58bf725d5467e048
murmur b9cc2e5e 5026c84f2107d06c
jenkins c1df3118 cd4f122bfc05c2c1
`
	if got.String() != want {
		t.Errorf("got\n%s\nwant\n%s", &got, want)
	}
}

// Envoy itself is not run. These are the positions that its own unit tests expect,
// in test/extensions/load_balancing_policies/ring_hash/ring_hash_lb_test.cc.
func TestEnvoysOwnValues(t *testing.T) {
	hosts := func(aliased bool, ports ...int) (nodes []node) {
		for _, port := range ports {
			n := node{Name: fmt.Sprint("127.0.0.1:", port)}
			if aliased {
				n.Alias = fmt.Sprint(port)
			}
			nodes = append(nodes, n)
		}
		return nodes
	}
	weighted := hosts(false, 90, 91, 92)
	for i := range weighted {
		weighted[i].Weight = i + 1
	}
	for name, c := range map[string]struct {
		nodes    []node
		min, max int
		ports    map[uint64]int
	}{
		"Basic": {hosts(false, 90, 91, 92, 93, 94, 95), 12, 0, map[uint64]int{
			833437586790550860: 94, 928266305478181108: 92, 1033482794131418490: 90, 3551244743356806947: 95,
			3851675632748031481: 93, 5583722120771150861: 91, 6311230543546372928: 91, 7700377290971790572: 93,
			13144177310400110813: 95, 13444792449719432967: 92, 15516499411664133160: 94, 16117243373044804889: 90,
		}},
		"BasicWithMetadataHashKey": {hosts(true, 90, 91, 92, 93, 94, 95), 12, 0, map[uint64]int{
			1975508444536362413: 95, 2376063919839173711: 95, 2386806903309390596: 93, 6749904478991551885: 94,
			6803900775736438537: 93, 7225015537174310577: 92, 8787465352164086522: 90, 11282020843382717940: 92,
			13723418369486627818: 91, 13776502110861797421: 90, 14338313586354474791: 91, 15364271037087512980: 94,
		}},
		"UnevenHosts": {hosts(false, 80, 81), 3, 0, map[uint64]int{
			5454692015285649509: 80, 7859399908942313493: 81, 13838424394637650569: 80, 16064866803292627174: 81,
		}},
		"HostWeightedTinyRing": {weighted, 6, 6, map[uint64]int{
			928266305478181108: 92, 4443673547860492590: 92, 5583722120771150861: 91,
			6311230543546372928: 91, 13444792449719432967: 92, 16117243373044804889: 90,
		}},
	} {
		r := build(t, c.nodes, ring.Options{Scheme: ring.Envoy, MinRingSize: c.min, MaxRingSize: c.max})
		points := slices.Sorted(maps.Keys(c.ports))
		if got := r.Stats().Points; got != int64(len(points)) {
			t.Errorf("%s: %d points, want %d", name, got, len(points))
		}
		for i, point := range points {
			for at, port := range map[uint64]int{point: c.ports[point], point + 1: c.ports[points[(i+1)%len(points)]]} {
				if got := ring.GetAt(r, at); got != fmt.Sprint("127.0.0.1:", port) {
					t.Errorf("%s: %d belongs to %s, want port %d", name, at, got, port)
				}
			}
		}
	}
}

// A fused multiply-add, which arm64 has, would count these points differently.
func TestRingSizesAreRoundedAtEveryStep(t *testing.T) {
	nodes := []node{{Name: "a", Weight: 3}, {Name: "b", Weight: 9}, {Name: "c", Weight: 10}}
	for _, scheme := range []ring.Scheme{ring.GRPC, ring.Envoy} {
		if got, want := ring.Points(build(t, nodes, ring.Options{Scheme: scheme})), []int64{140, 420, 467}; !slices.Equal(got, want) {
			t.Errorf("%v: the nodes have %v points, want %v", scheme, got, want)
		}
	}
}

func TestOrderMattersToEnvoyButNotToGRPC(t *testing.T) {
	for scheme, want := range map[ring.Scheme][]int64{ring.Envoy: {2, 1, 2, 1}, ring.GRPC: {1, 2, 1, 2}} {
		nodes := []node{{Name: "d"}, {Name: "c"}, {Name: "b"}, {Name: "a"}}
		if got := ring.Points(build(t, nodes, ring.Options{Scheme: scheme, MinRingSize: 6, MaxRingSize: 6})); !slices.Equal(got, want) {
			t.Errorf("%v: the nodes have %v points, want %v", scheme, got, want)
		}
	}
}

// These subsets have points of their own, but not health of their own.
func TestSubsetsWithOtherPointsFollowHealth(t *testing.T) {
	for _, scheme := range []ring.Scheme{ring.GRPC, ring.HAProxy} {
		nodes, o := fleet(6, 0, 0), ring.Options{Scheme: scheme}
		live := ring.NewLive(build(t, nodes, o))
		defer live.Close()
		sub := must(live.Subset(func(n node) bool { return n.Name != nodes[0].Name }))
		check(t, live.SetDown(nodes[2].Name, true))
		kept := slices.Clone(nodes[1:])
		kept[1].Down = true
		for range 2 {
			snapshot := sub.Snapshot()
			defer snapshot.Close()
			if snapshot.Fingerprint() != build(t, kept, o).Fingerprint() {
				t.Errorf("%v: the subset does not answer as a new ring", scheme)
			}
			check(t, live.Swap(build(t, nodes, o)))
		}
	}
}

func TestWeightOfZero(t *testing.T) {
	nodes := []node{{Name: "a", Weight: 2}, {Name: "b"}, {Name: "c", Weight: 1}}
	grpc, haproxy := build(t, nodes, ring.Options{Scheme: ring.GRPC}), build(t, nodes, ring.Options{Scheme: ring.HAProxy})
	if got := ring.Points(grpc); !slices.Equal(got, []int64{512, 256, 256}) {
		t.Errorf("under grpc the nodes have %v points", got)
	}
	nodes[1].Weight, nodes[1].Down = 1, true
	disabled := build(t, nodes, ring.Options{Scheme: ring.HAProxy})
	if haproxy.Fingerprint() != disabled.Fingerprint() || haproxy.CV() != disabled.CV() {
		t.Error("under haproxy a node of weight 0 is not as if disabled")
	}
}

func TestWeightUnit(t *testing.T) {
	for _, scheme := range []ring.Scheme{ring.Native, ring.Pingora} {
		nodes, o := fleet(200, 0, 0), ring.Options{Scheme: scheme, WeightUnit: 10000}
		want := build(t, nodes, ring.Options{Scheme: scheme}).Fingerprint()
		for _, weight := range []int{0, 10000} {
			for i := range nodes {
				nodes[i].Weight = weight
			}
			if build(t, nodes, o).Fingerprint() != want {
				t.Errorf("%v: nodes of weight %d are not one unit each", scheme, weight)
			}
		}
		nodes[0].Weight, nodes[1].Weight, nodes[2].Weight = 1, 15000, 10001
		if got := ring.Points(build(t, nodes, o))[:4]; !slices.Equal(got, []int64{1, 240, 161, 160}) {
			t.Errorf("%v: the nodes have %v points", scheme, got)
		}
		weights := make([]int, 200)
		for i := range weights {
			weights[i] = 500 + 97*i
		}
		for _, cv := range []float64{0.3, 0.05, 0.01} {
			e := must(ring.PlanFor(cv, weights, o))
			fewer := o
			if fewer.PointsPerWeight = e.PointsPerWeight - 1; e.CV > cv || must(ring.Plan(weights, fewer)).CV <= cv {
				t.Errorf("%v: for %v, the plan is %+v", scheme, cv, e)
			}
		}
	}
}

// Twemproxy's crc32 reaches so little of the circle that whole arcs would mislead.
func TestSharesOfAShortHash(t *testing.T) {
	o := ring.Options{Scheme: ring.Twemproxy, KeyHash: ring.CRC32}
	r := build(t, fleet(5, 0, 0), o)
	owner := nameOf(r.Get("k"))
	rest := must(r.Subset(func(n node) bool { return n.Name != owner }))
	defer rest.Close()
	if r.Shares()[owner] != 1 || must(ring.Moved(r, rest)) != 1 {
		t.Errorf("%s has every key, but the shares are %v", owner, r.Shares())
	}
}

// docs/ring.md warns of this.
func TestTwemproxysDefaultHashBunchesKeys(t *testing.T) {
	r := build(t, nil, ring.Options{Scheme: ring.Twemproxy})
	for _, keys := range [][2]int{{0, 10}, {10, 100}} {
		var hashes []uint32
		for i := keys[0]; i < keys[1]; i++ {
			hashes = append(hashes, r.Hash(fmt.Sprint("user:", i)))
		}
		if width := slices.Max(hashes) - slices.Min(hashes); width > 1<<32/1000 {
			t.Errorf("the keys %v span %d hashes", keys, width)
		}
	}
}

func TestNamesWithMoreThanAnAddress(t *testing.T) {
	addressed := slices.DeleteFunc(slices.Clone(schemes), func(s ring.Scheme) bool { return s == ring.Native || s == ring.Groupcache })
	memcached := []ring.Scheme{ring.Twemproxy, ring.Libmemcached}
	for _, c := range []struct {
		name    string
		schemes []ring.Scheme
		text    string // of the refusal; empty if the name is good
	}{
		{"10.0.0.2:6379:9", addressed, `Name "10.0.0.2:6379" and Weight 9`},
		{"cache.example:11211:2", addressed, "Weight 2"},
		{"[::1]:6379:9", addressed, `Name "[::1]:6379" and Weight 9`},
		{"::1:11213:9", memcached, "Weight 9"},
		{"10.0.0.2:6379:9 shard2", addressed, `Weight 9 and Alias "shard2"`},
		{"10.0.0.2:80 weight=9", addressed, "goes in Weight"},
		{"web2 10.0.0.2:80 weight 9", addressed, "goes in Weight"},
		{"10.0.0.2:80;", addressed, "more than an address"},
		{"unix:/run/a weight=9", []ring.Scheme{ring.Nginx}, "goes in Weight"},
		{"/run/a.sock:9", memcached, `Name "/run/a.sock" and Weight 9`},
		{"/run/a.sock:0", memcached, `use Name "/run/a.sock"`},
		{"cache/?9", memcached, "goes in Weight"},
		{"a:11211,b:11211", memcached, "host:port"},
		{"::1", memcached, "host:port"},
		{"http://10.0.0.2:80", []ring.Scheme{ring.Nginx, ring.Pingora, ring.Twemproxy, ring.Libmemcached, ring.GRPC, ring.Envoy}, "URL"},

		{"10.0.0.2:6379:9 weight=9", []ring.Scheme{ring.Native, ring.Groupcache}, ""},
		{"::1:6379:1", memcached, ""},
		{"fe80::1%eth0:11211", memcached, ""},
		{"/run/a b:1:90", memcached, ""},
		{"unix:/run/a.sock:90", []ring.Scheme{ring.Nginx}, ""},
		{"unix:80:1", []ring.Scheme{ring.Nginx}, ""},
		{"1:2:3:4:5:6:7:8", []ring.Scheme{ring.Nginx, ring.GRPC}, ""},
	} {
		for _, scheme := range c.schemes {
			r, err := ring.New([]node{{Name: c.name}}, ring.Options{Scheme: scheme})
			if err == nil {
				r.Close()
			}
			if (err == nil) != (c.text == "") || err != nil && !(errors.Is(err, ring.ErrInvalid) && strings.Contains(err.Error(), c.text)) {
				t.Errorf("%v, %q: got %v, want %q", scheme, c.name, err, c.text)
			}
		}
	}

	// With an alias the name is not hashed, so only a weight that is lost is wrong.
	nodes, o := []node{{Name: "10.0.0.1:6379:1", Alias: "a"}, {Name: "10.0.0.2:6379:9", Alias: "b"}}, ring.Options{Scheme: ring.Twemproxy}
	if _, err := ring.New(nodes, o); !errors.Is(err, ring.ErrInvalid) || !strings.Contains(err.Error(), "Weight 9") {
		t.Errorf("aliased names with weights: %v", err)
	}
	nodes[0].Weight, nodes[1].Weight = 2, 18
	build(t, nodes, o)
}
