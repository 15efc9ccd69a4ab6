package ring_test

import (
	"errors"
	"fmt"
	"hash/crc32"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/offheap/offheap/arena"
	"github.com/offheap/offheap/internal/testenv"
	"github.com/offheap/offheap/ring"
)

// TestNativeGolden pins Native's placement, and the vectors in docs/ring.md. If it
// fails, users' keys have moved: mend the code, never these figures.
func TestNativeGolden(t *testing.T) {
	nodes := []node{{Name: "a", Weight: 1}, {Name: "b", Weight: 2}, {Name: "c", Weight: 3}}
	var got strings.Builder
	for _, p := range newNaive(nodes[:1], ring.Options{PointsPerWeight: 3}).points {
		fmt.Fprintf(&got, " %08x", p.hash)
	}
	r := build(t, nodes, ring.Options{})
	for _, key := range []string{"", "apple", "banana", "cherry", "user:1234"} {
		fmt.Fprintf(&got, "\n%q %08x %v", key, r.Hash(key), names(r.Walk(key)))
	}
	many, o := fleet(50, 0, 0), ring.Options{PointsPerWeight: 10001} // has ties
	large := build(t, many, o)
	if r.Fingerprint() != newNaive(nodes, ring.Options{}).fingerprint() ||
		!testing.Short() && large.Fingerprint() != newNaive(many, o).fingerprint() {
		t.Error("the fingerprints are not those of the specification")
	}
	fmt.Fprintf(&got, "\n%016x %016x", r.Fingerprint(), large.Fingerprint())
	const want = ` 56e1640c 6d03aa16 f67aad46
"" ef46db37 [a b c]
"apple" 5889a1c1 [c b a]
"banana" cef162e1 [c b a]
"cherry" f6a6e6ca [a c b]
"user:1234" f7bd6c8b [c a b]
e6e56edfdf408d6f f50176240ba8502f`
	if got.String() != want {
		t.Errorf("got\n%s\nwant\n%s", &got, want)
	}
}

func TestNativeIgnoresOrderAndWidth(t *testing.T) {
	nodes, o := fleet(50, 0, 0), ring.Options{PointsPerWeight: 6001}
	r := build(t, nodes, o)
	slices.Reverse(nodes)
	for i, other := range []*intRing{build(t, nodes, o), must(ring.Reshaped(r, 32, 0)), must(ring.Reshaped(r, 32, 6)), must(ring.Reshaped(r, 24, 4))} {
		defer other.Close()
		if other.Fingerprint() != r.Fingerprint() {
			t.Errorf("variant %d has other arcs", i)
		}
		for _, key := range keys(2000) {
			if got, want := nameOf(other.Get(key)), nameOf(r.Get(key)); got != want {
				t.Fatalf("variant %d: Get(%q) = %q, want %q", i, key, got, want)
			}
		}
	}
}

func TestAgainstNaive(t *testing.T) {
	for _, size := range [][2]int{{1, 1}, {2, 1}, {3, 7}, {300, 1}, {33, 160}, {2, 5000}, {5, 60001}} {
		for _, scheme := range []ring.Scheme{ring.Native, ring.Pingora} {
			if testing.Short() && size[1] > 5000 && scheme != ring.Native {
				continue
			}
			nodes, o := fleet(size[0], 0, 0), ring.Options{Scheme: scheme, PointsPerWeight: size[1]}
			r, model := build(t, nodes, o), newNaive(nodes, o)
			hashes := []uint32{0, math.MaxUint32}
			for i := len(model.points) - 1; i >= 0; i -= 1 + len(model.points)/5000 {
				h := model.points[i].hash
				hashes = append(hashes, h-1, h, h+1)
			}
			for _, h := range hashes {
				if got, want := nameOf(r.GetHash(h)), model.owner(h); got != want {
					t.Fatalf("%v %v: GetHash(%#x) = %q, want %q", scheme, size, h, got, want)
				}
			}
			keys := keys(70)
			batch := r.GetBatch([]node{{Name: "kept"}}, keys)
			for i, key := range keys {
				want := model.walk(model.hash(key), min(size[0], 40))
				got := []string{nameOf(r.Get(key)), nameOf(r.GetBytes([]byte(key))), nameOf(r.GetHash(r.Hash(key))), batch[i+1].Name}
				if len(slices.Compact(got)) != 1 || got[0] != want[0] || batch[0].Name != "kept" {
					t.Fatalf("%v %v: the lookups of %q give %q, want %q", scheme, size, key, got, want[0])
				}
				if walk := names(r.Walk(key)); len(walk) != size[0] || !slices.Equal(walk[:len(want)], want) {
					t.Fatalf("%v %v: Walk(%q) = %q, want %q", scheme, size, key, walk, want)
				}
			}
		}
	}
}

func TestCRCOfEveryLength(t *testing.T) {
	r, text := build(t, nil, ring.Options{Scheme: ring.Nginx}), strings.Repeat("The quick brown f\xf6x. ", 10)
	for n := range len(text) {
		if got, want := r.Hash(text[:n]), crc32.ChecksumIEEE([]byte(text[:n])); got != want {
			t.Fatalf("Hash of %d bytes = %#x, want %#x", n, got, want)
		}
	}
}

// TestSubsetsAnswerAsNewRings uses rings large enough for points to collide, and
// looks at those points while their nodes are left out or down.
func TestSubsetsAnswerAsNewRings(t *testing.T) {
	for _, scheme := range schemes[:ring.GRPC] { // TestAgainstModel has the others
		t.Run(scheme.String(), func(t *testing.T) {
			rng := rand.New(rand.NewPCG(uint64(scheme), 7))
			nodes, o := fleet(24, 0, 0), ring.Options{Scheme: scheme}
			rng.Shuffle(len(nodes), func(i, j int) { nodes[i], nodes[j] = nodes[j], nodes[i] })
			for i := range nodes {
				nodes[i].Value, nodes[i].Weight, nodes[i].Down = i, 60+rng.IntN(80), rng.IntN(3) == 0
			}
			nodes[0].Weight, nodes[1].Weight = 1, 5 // few enough points for a table of their own
			parent := build(t, nodes, o)
			var ties []naivePoint
			var model *naive
			if !isMD5(scheme) {
				model = newNaive(nodes, o)
				if ties = model.ties(); len(ties) < 8 {
					t.Fatalf("only %d points collide", len(ties))
				}
			}
			rounds := 12
			if testing.Short() {
				rounds = 4
			}
			for round := range rounds {
				mask := []uint32{0, 3, 1<<24 - 1, rng.Uint32() | rng.Uint32()}[min(round, 3)]
				keep := func(n node) bool { return mask>>n.Value&1 != 0 }
				sub := must(parent.Subset(keep))
				if model != nil {
					for i := range nodes {
						nodes[i].Down = rng.IntN(3) == 0
						check(t, parent.SetDown(nodes[i].Name, nodes[i].Down))
					}
					copy(model.nodes, nodes)
				}
				kept := slices.DeleteFunc(slices.Clone(nodes), func(n node) bool { return !keep(n) })
				fresh := must(ring.New(kept, o))
				if !slices.Equal(sub.Nodes(), kept) || sub.Fingerprint() != fresh.Fingerprint() {
					t.Fatalf("round %d: the subset has other nodes or arcs than a new ring", round)
				}
				for _, p := range ties {
					if got, want := nameOf(parent.GetHash(p.hash)), model.owner(p.hash); got != want {
						t.Fatalf("round %d: the parent gives tie %#x to %q, want %q", round, p.hash, got, want)
					}
					if got, want := nameOf(sub.GetHash(p.hash)), nameOf(fresh.GetHash(p.hash)); got != want {
						t.Fatalf("round %d: the subset gives tie %#x to %q, want %q", round, p.hash, got, want)
					}
				}
				for _, key := range keys(20) {
					if got, want := names(sub.Walk(key)), names(fresh.Walk(key)); !slices.Equal(got, want) {
						t.Fatalf("round %d: Walk(%q) = %q, want %q", round, key, got, want)
					}
				}
				check(t, errors.Join(sub.Close(), fresh.Close()))
			}
		})
	}
}

// Under Nginx these two names have the same points, so every point is a tie.
func TestNginxDiscardsLostPoints(t *testing.T) {
	r := build(t, []node{{Name: "unix:/a"}, {Name: "UNIX:/a", Value: 1}}, ring.Options{Scheme: ring.Nginx})
	loser := must(r.Subset(func(n node) bool { return n.Value == 1 }))
	b := must(r.Balancer(1))
	for _, key := range keys(50) {
		n, _, _ := b.Acquire(key)
		if walk := names(r.Walk(key)); len(walk) != 1 || walk[0] != "unix:/a" || n.Name != walk[0] {
			t.Fatalf("Walk = %q and Acquire = %q, want only the first node", walk, n.Name)
		}
	}
	check(t, r.SetDown("unix:/a", true))
	if got, alone := nameOf(r.Get("k")), nameOf(loser.Get("k")); got != "" || alone != "UNIX:/a" {
		t.Errorf("with the winner down, Get = %q, and %q in a subset without it", got, alone)
	}
}

func TestKeysMoveOnlyToOrFromTheChangedNode(t *testing.T) {
	for _, scheme := range schemes[:3] {
		o, nodes := ring.Options{Scheme: scheme}, fleet(21, 0, 0)
		changed := nodes[20].Name
		without, with := build(t, nodes[:20], o), build(t, nodes, o)
		nodes[20].Weight = 3
		heavier := build(t, nodes, o)
		for _, pair := range [][2]*intRing{{without, with}, {with, heavier}} {
			gained := pair[1].Shares()[changed] - pair[0].Shares()[changed]
			forth, back := must(ring.Moved(pair[0], pair[1])), must(ring.Moved(pair[1], pair[0]))
			if gained <= 0 || forth != gained || back != gained {
				t.Errorf("%v: the node gained %v, but %v moved, and %v back", scheme, gained, forth, back)
			}
		}
	}
}

func TestWeightsAndSimilarNames(t *testing.T) {
	var nodes []node
	for i, w := range []int{1, 3, 10, 100, 1000} {
		nodes = append(nodes, node{Name: "cache" + strings.Repeat("1", i+1), Weight: w})
	}
	for _, scheme := range schemes[:2] {
		r := build(t, nodes, ring.Options{Scheme: scheme})
		if walk := names(r.Walk("key")); len(slices.Compact(slices.Sorted(slices.Values(walk)))) != 5 || len(walk) != 5 {
			t.Errorf("%v: Walk = %q, want every node once", scheme, walk)
		}
		shares := r.Shares()
		for _, n := range nodes {
			if off := shares[n.Name]*1114/float64(n.Weight) - 1; math.Abs(off) > 4/math.Sqrt(160*float64(n.Weight)) {
				t.Errorf("%v: the share of weight %d is off by %.3f", scheme, n.Weight, off)
			}
		}
	}
}

func TestManyNodes(t *testing.T) {
	nodes, o := fleet(70000, 0, 0), ring.Options{PointsPerWeight: 2}
	r, model := build(t, nodes, o), newNaive(nodes, o)
	for _, key := range keys(2000) {
		if got, want := nameOf(r.Get(key)), model.owner(model.hash(key)); got != want {
			t.Fatalf("Get(%q) = %q, want %q", key, got, want)
		}
	}
	if walk := names(r.Walk("key")); len(walk) != len(nodes) {
		t.Errorf("Walk yields %d nodes, want %d", len(walk), len(nodes))
	}
}

func TestRingsWithNoAnswer(t *testing.T) {
	closed := build(t, fleet(3, 0, 0), ring.Options{})
	check(t, closed.Close())
	rings := map[string]*intRing{"zero": new(intRing), "closed": closed}
	for _, scheme := range schemes {
		o, down := ring.Options{Scheme: scheme}, fleet(100, 0, 0)
		for i := range down {
			down[i].Down = true
		}
		rings[scheme.String()+" empty"] = build(t, nil, o)
		rings[scheme.String()+" down"] = build(t, down, o)
		rings[scheme.String()+" subset"] = must(build(t, fleet(3, 0, 0), o).Subset(func(node) bool { return false }))
	}
	for name, r := range rings {
		_, get := r.Get("k")
		_, hash := r.GetHash(7)
		_, _, acquire := must(r.Balancer(1)).Acquire("k")
		batch := r.GetBatch([]node{{Name: "stale"}}[:0], []string{"k"})
		if get || hash || acquire || batch[0] != (node{}) || names(r.Walk("k")) != nil || r.CV() != 0 {
			t.Errorf("%s: a lookup found a node", name)
		}
		_, subsetErr := r.Subset(func(node) bool { return true })
		_, movedErr := ring.Moved(r, r)
		for _, err := range []error{subsetErr, movedErr} {
			if (r == closed) != errors.Is(err, ring.ErrClosed) {
				t.Errorf("%s: error %v", name, err)
			}
		}
		if (r.Fingerprint() == 0) != (r == closed) || r.SetDown("x", true) == nil {
			t.Errorf("%s: fingerprint %x, or SetDown of an unknown node succeeded", name, r.Fingerprint())
		}
	}
}

// A Get that races with Close may read anything. Its answer is then thrown away,
// but it must come to one.
func TestLookupsSurviveAnyTable(t *testing.T) {
	rng := rand.New(rand.NewPCG(5, 6))
	for _, scheme := range schemes {
		nodes := fleet(5, 0, 0)
		nodes[1].Down = true
		rings := []*intRing{build(t, nodes, ring.Options{Scheme: scheme})}
		if rings[0].Stats().PointBits == 32 {
			rings = append(rings, must(ring.Reshaped(rings[0], 24, 0)))
			defer rings[1].Close()
		}
		for _, r := range rings {
			points := uint32(r.Stats().Points)
			for _, limit := range []uint32{1, 2, points + 2, math.MaxUint32} {
				ring.Scramble(r, func() uint32 { return rng.Uint32N(limit) })
				for _, key := range keys(100) {
					n, _ := r.Get(key)
					m, _ := r.GetHash(rng.Uint32() >> rng.IntN(33))
					if n.Name == nodes[1].Name || m.Name == nodes[1].Name {
						t.Fatalf("%v: a node that is down was found", scheme)
					}
				}
			}
		}
	}
}

func TestHashTag(t *testing.T) {
	for _, scheme := range []ring.Scheme{ring.Native, ring.Twemproxy} {
		plain, tagged := build(t, nil, ring.Options{Scheme: scheme}), build(t, nil, ring.Options{Scheme: scheme, HashTag: "{}"})
		for key, part := range map[string]string{"a{b}c": "b", "{a}{b}": "a", "}{{a}": "{a", "a{}{b}": "a{}{b}", "a{b": "a{b", "": ""} {
			if tagged.Hash(key) != plain.Hash(part) {
				t.Errorf("%v: %q is not hashed as %q", scheme, key, part)
			}
		}
	}
	if h := build(t, nil, ring.Options{Scheme: ring.Twemproxy}).Hash(""); h != 0 {
		t.Errorf("twemproxy puts the empty key at %#x, want 0", h)
	}
}

func TestRefusals(t *testing.T) {
	type opts = ring.Options
	pair := func(n node) []node { return []node{{Name: "[::1]:11211", Weight: 1}, n} }
	for _, c := range []struct {
		nodes []node
		o     opts
		kind  error
		text  string
	}{
		{pair(node{Name: "[::1]:11211", Weight: 1}), opts{}, ring.ErrInvalid, `"[::1]:11211": duplicate`},
		{pair(node{Name: "[0::1]:11211", Weight: 1}), opts{Scheme: ring.Pingora}, ring.ErrInvalid, "duplicate of"},
		{pair(node{Name: "b", Alias: "::1", Weight: 1}), opts{Scheme: ring.Twemproxy}, ring.ErrInvalid, "duplicate of"},
		{pair(node{Weight: 1}), opts{}, ring.ErrInvalid, "index 1: the name is empty"},
		{pair(node{Name: "b"}), opts{}, ring.ErrInvalid, `"b": weight 0`},
		{pair(node{Name: "b", Weight: -1}), opts{}, ring.ErrInvalid, `"b": weight -1`},
		{pair(node{Name: "b", Weight: math.MaxInt}), opts{PointsPerWeight: math.MaxInt32}, ring.ErrInvalid, "overflows"},
		{[]node{{Name: "a", Weight: math.MaxInt32}, {Name: "b", Weight: math.MaxInt32}, {Name: "c", Weight: 2}}, opts{Scheme: ring.Libmemcached}, ring.ErrInvalid, `"c": weight 2 overflows`},
		{pair(node{Name: "host:80", Weight: 1}), opts{Scheme: ring.Pingora}, ring.ErrInvalid, `"host:80"`},
		{pair(node{Name: "host", Weight: 1}), opts{Scheme: ring.Twemproxy}, ring.ErrInvalid, "host:port"},
		{pair(node{Name: "host:65536", Weight: 1}), opts{Scheme: ring.Libmemcached}, ring.ErrInvalid, "host:port"},
		{pair(node{Name: "b", Alias: "x", Weight: 1}), opts{}, errors.ErrUnsupported, `"b": the native scheme has no Alias`},
		{pair(node{Name: "b", Alias: "x", Weight: 1}), opts{Scheme: ring.Libmemcached}, errors.ErrUnsupported, "except for a socket"},
		{pair(node{Name: "b", Alias: "x", Weight: 1}), opts{Scheme: ring.Groupcache}, errors.ErrUnsupported, "no Alias"},
		{pair(node{Name: "b", Weight: 2}), opts{Scheme: ring.Groupcache}, errors.ErrUnsupported, "no weights"},
		{pair(node{Name: "b", Weight: 257}), opts{Scheme: ring.HAProxy}, ring.ErrInvalid, "0 to 256"},
		{pair(node{Name: "b", Alias: "0", Weight: 1}), opts{Scheme: ring.HAProxy}, ring.ErrInvalid, "not a server id"},
		{pair(node{Name: "b", Alias: "web1", Weight: 1}), opts{Scheme: ring.HAProxy}, ring.ErrInvalid, "not a server id"},
		{[]node{{Name: "a", Alias: "7"}, {Name: "b", Alias: "07"}}, opts{Scheme: ring.HAProxy}, ring.ErrInvalid, "duplicate of"},
		{pair(node{Name: "b", Alias: "[::1]:11211", Weight: 1}), opts{Scheme: ring.GRPC}, ring.ErrInvalid, "duplicate of"},
		{pair(node{Name: "[0::1]:11211", Weight: 1}), opts{Scheme: ring.Envoy}, ring.ErrInvalid, "duplicate of"},
		{pair(node{Name: "b", Weight: -1}), opts{Scheme: ring.GRPC}, ring.ErrInvalid, "weight -1"},
		{pair(node{Name: "b"}), opts{Scheme: ring.Envoy}, ring.ErrInvalid, "weight 0"},
		{[]node{{Name: "a", Weight: math.MaxInt32}, {Name: "b", Weight: math.MaxInt32}, {Name: "c", Weight: 2}}, opts{Scheme: ring.GRPC}, ring.ErrInvalid, "overflows"},
		{nil, opts{Scheme: ring.GRPC, MinRingSize: 5000}, ring.ErrInvalid, "5000 is above MaxRingSize 4096"},
		{nil, opts{Scheme: ring.Envoy, MaxRingSize: 8<<20 + 1}, ring.ErrInvalid, "above 8388608"},
		{nil, opts{Scheme: ring.Envoy, MinRingSize: -1}, ring.ErrInvalid, "negative"},
		{nil, opts{Scheme: ring.Envoy, RingSizeCap: 1}, errors.ErrUnsupported, "RingSizeCap"},
		{nil, opts{MinRingSize: 1}, errors.ErrUnsupported, "MinRingSize"},
		{nil, opts{Scheme: ring.HAProxy, MaxRingSize: 1}, errors.ErrUnsupported, "MaxRingSize"},
		{nil, opts{Scheme: ring.Nginx, WeightUnit: 10}, errors.ErrUnsupported, "WeightUnit"},
		{nil, opts{Scheme: ring.Nginx, PointsPerWeight: 10}, errors.ErrUnsupported, "PointsPerWeight"},
		{nil, opts{Scheme: ring.Pingora, HashTag: "{}"}, errors.ErrUnsupported, "HashTag"},
		{nil, opts{KeyHash: ring.MD5}, errors.ErrUnsupported, "KeyHash"},
		{nil, opts{HashTag: "{"}, ring.ErrInvalid, "two bytes"},
		{nil, opts{Scheme: 9}, ring.ErrInvalid, "scheme 9"},
		{nil, opts{Scheme: ring.Twemproxy, KeyHash: 14}, ring.ErrInvalid, "key hash 14"},
		{nil, opts{Scheme: ring.Twemproxy, KeyHash: ring.SourceAddress}, errors.ErrUnsupported, "KeyHash source"},
		{nil, opts{Scheme: ring.HAProxy, KeyHash: ring.MD5}, errors.ErrUnsupported, "KeyHash md5"},
		{nil, opts{PointsPerWeight: -1}, ring.ErrInvalid, "negative"},
		{nil, opts{MaxPoints: -1}, ring.ErrInvalid, "MaxPoints"},
		{fleet(2, 0, 0), opts{MaxPoints: 319}, ring.ErrTooLarge, "320 points would need 0.0 MiB (1348 bytes)"},
		{pair(node{Name: "b", Weight: 1 << 30}), opts{}, ring.ErrTooLarge, "MiB"},
	} {
		system := new(testenv.System)
		c.o.Memory = arena.Options{System: system}
		_, err := ring.New(c.nodes, c.o)
		if !errors.Is(err, c.kind) || !strings.Contains(err.Error(), c.text) || system.Calls() != 0 {
			t.Errorf("got %v after %d system calls, want %v with %q", err, system.Calls(), c.kind, c.text)
		}
		if e := (*ring.NodeError)(nil); errors.As(err, &e) && e.Index != len(c.nodes)-1 {
			t.Errorf("%v: Index = %d", err, e.Index)
		}
	}
	nodes := fleet(2, 0, 0)
	for _, s := range schemes {
		err := build(t, nodes, opts{Scheme: s}).SetDown(nodes[0].Name, true)
		if errors.Is(err, errors.ErrUnsupported) != (isMD5(s) || s == ring.Envoy) {
			t.Errorf("SetDown under %v: %v", s, err)
		}
	}
	if err := build(t, nodes, opts{MaxPoints: 320}).SetDown("x", true); !errors.Is(err, ring.ErrUnknownNode) {
		t.Errorf("SetDown of an unknown node: %v", err)
	}
}

func TestSchemeText(t *testing.T) {
	var s ring.Scheme
	for _, want := range schemes {
		if err := s.UnmarshalText([]byte(strings.ToUpper(string(must(want.MarshalText()))))); err != nil || s != want {
			t.Errorf("%v came back as %v, %v", want, s, err)
		}
	}
	if err := s.UnmarshalText([]byte("maglev")); !errors.Is(err, ring.ErrInvalid) || !strings.Contains(err.Error(), "libmemcached") {
		t.Errorf("an unknown scheme: %v", err)
	}
}

func TestLookupsAllocateNothing(t *testing.T) {
	longKey := strings.Repeat("k", 100)
	for _, scheme := range schemes {
		nodes := fleet(40, 0, 0)
		r := build(t, nodes, ring.Options{Scheme: scheme})
		live := ring.NewLive(must(r.Subset(func(n node) bool { return n.Name < nodes[3].Name })))
		defer live.Close()
		check(t, errors.Join(live.Migrate(build(t, nodes, ring.Options{})), live.SetFraction(0.5)))
		b, keys, dst := must(live.Balancer(1.25)), keys(40), make([]node, 0, 40)
		allocs := testing.AllocsPerRun(5, func() {
			var onStack [100]byte
			copy(onStack[:], longKey)
			r.GetBytes(onStack[:])
			live.GetBytes(onStack[:20])
			r.GetBatch(dst, keys)
			live.GetBatch(dst, keys)
			for _, key := range keys[:8] {
				r.Get(key)
				r.GetHash(r.Hash(key))
				live.Get(key)
				live.Previous(key)
				for range r.Walk(key) {
				}
				for range live.Walk(key) {
				}
				_, lease, _ := b.Acquire(key)
				lease.Release()
				_, lease, _ = b.AcquireFunc(key, func(n node) bool { return n.Name != key })
				lease.Release()
			}
		})
		if allocs != 0 {
			t.Errorf("%v: %v allocations", scheme, allocs)
		}
	}
}
