package rings

import (
	"fmt"
	"sync"
	"testing"

	"github.com/golang/groupcache/consistenthash"

	"github.com/offheap/offheap/ring"
)

type size struct{ nodes, points int }

// Each benchmark goes round this many keys: enough to miss the CPU's cache all
// over the largest ring.
const keyCount, keyBytes = 1 << 20, 40

// keys lie one after another in memory, so that reading them costs every ring the
// same, and little.
var keys = sync.OnceValue(func() []string {
	var buf []byte
	for i := range keyCount {
		buf = fmt.Appendf(buf, "https://example.com/assets/%09x.png", uint32(i)*2654435761)
	}
	text, keys := string(buf), make([]string, keyCount)
	for i := range keys {
		keys[i] = text[i*keyBytes:][:keyBytes]
	}
	return keys
})

func (s size) names() []string {
	names := make([]string, s.nodes)
	for i := range names {
		names[i] = fmt.Sprintf("10.0.%d.%d:8080", i/256, i%256)
	}
	return names
}

func (s size) ring(t testing.TB, scheme ring.Scheme) *ring.Ring[int] {
	return s.build(t, 1, ring.Options{Scheme: scheme, PointsPerWeight: s.points})
}

func (s size) build(t testing.TB, weight int, o ring.Options) *ring.Ring[int] {
	nodes := make([]ring.Node[int], s.nodes)
	for i, name := range s.names() {
		nodes[i] = ring.Node[int]{Name: name, Weight: weight, Value: i}
	}
	r, err := ring.New(nodes, o)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func (s size) sixByte(t testing.TB) *SixByte {
	r, err := NewSixByte(s.names(), s.points)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func (s size) groupcache() *consistenthash.Map {
	m := consistenthash.New(s.points, nil)
	m.Add(s.names()...)
	return m
}

func eachSize(b *testing.B, f func(*testing.B, size)) {
	for _, s := range []size{{100, 160}, {1000, 160}, {2048, 10000}} {
		b.Run(fmt.Sprintf("%dx%d", s.nodes, s.points), func(b *testing.B) { f(b, s) })
	}
}

func TestSixByteAnswersAsNative(t *testing.T) {
	for _, s := range []size{{1, 1}, {3, 1}, {100, 161}} {
		r, six := s.ring(t, ring.Native), s.sixByte(t)
		defer r.Close()
		for i := range 5000 {
			key := fmt.Sprint(i)
			if want, _ := r.Get(key); six.Get(key) != want.Name || six.GetBranchless(key) != want.Name {
				t.Fatalf("%v: %q goes to %q and %q, want %q", s, key, six.Get(key), six.GetBranchless(key), want.Name)
			}
		}
	}
}

// lookUp times get. Every ring pays alike for the call through a function value.
func lookUp(b *testing.B, get func(key string) string) {
	keys := keys()
	b.ReportAllocs()
	for i := 0; b.Loop(); i++ {
		if get(keys[i&(keyCount-1)]) == "" {
			b.Fatal("a key has no node")
		}
	}
}

func lookUpIn(b *testing.B, r *ring.Ring[int]) {
	defer r.Close()
	lookUp(b, func(key string) string { n, _ := r.Get(key); return n.Name })
}

func BenchmarkLookup(b *testing.B) {
	eachSize(b, func(b *testing.B, s size) {
		b.Run("native", func(b *testing.B) { lookUpIn(b, s.ring(b, ring.Native)) })
		b.Run("pingora", func(b *testing.B) { lookUpIn(b, s.ring(b, ring.Pingora)) })
		b.Run("half-subset", func(b *testing.B) {
			whole := s.ring(b, ring.Native)
			defer whole.Close()
			half, err := whole.Subset(func(n ring.Node[int]) bool { return n.Value%2 == 0 })
			if err != nil {
				b.Fatal(err)
			}
			lookUpIn(b, half)
		})
		b.Run("live", func(b *testing.B) {
			live := ring.NewLive(s.ring(b, ring.Native))
			defer live.Close()
			lookUp(b, func(key string) string { n, _ := live.Get(key); return n.Name })
		})
		b.Run("sixbyte", func(b *testing.B) { lookUp(b, s.sixByte(b).Get) })
		b.Run("sixbyte-branchless", func(b *testing.B) { lookUp(b, s.sixByte(b).GetBranchless) })
		b.Run("groupcache", func(b *testing.B) { lookUp(b, s.groupcache().Get) })
	})
}

// BenchmarkScheme times each scheme's lookup apart from its key hash, on 1,000
// nodes with the scheme's defaults, and then on rings as large as Native's.
func BenchmarkScheme(b *testing.B) {
	const nodes, points = 1000, 160
	run := func(name string, weight int, o ring.Options) {
		b.Run(name, func(b *testing.B) {
			r := size{nodes: nodes}.build(b, weight, o)
			defer r.Close()
			b.ReportAllocs()
			hash := uint64(1)
			for b.Loop() {
				hash = hash*6364136223846793005 + 1442695040888963407 // Knuth's generator
				if _, ok := r.GetHash(uint32(hash >> 32)); !ok {
					b.Fatal("a hash has no node")
				}
			}
		})
	}
	for _, scheme := range []ring.Scheme{ring.Native, ring.GRPC, ring.Envoy, ring.HAProxy, ring.Groupcache} {
		run(scheme.String(), 1, ring.Options{Scheme: scheme})
	}
	run("grpc-large", 1, ring.Options{Scheme: ring.GRPC, MinRingSize: nodes * points, MaxRingSize: nodes * points, RingSizeCap: nodes * points})
	run("envoy-large", 1, ring.Options{Scheme: ring.Envoy, MinRingSize: nodes * points})
	run("haproxy-large", points/16, ring.Options{Scheme: ring.HAProxy})
	run("groupcache-large", 1, ring.Options{Scheme: ring.Groupcache, PointsPerWeight: points})
}

// BenchmarkBatch reports the time for one key, to compare with BenchmarkLookup.
func BenchmarkBatch(b *testing.B) {
	const batch = 64
	eachSize(b, func(b *testing.B, s size) {
		r, keys, dst := s.ring(b, ring.Native), keys(), make([]ring.Node[int], batch)
		defer r.Close()
		b.ReportAllocs()
		for i := 0; b.Loop(); i += batch {
			if r.GetBatch(dst[:0], keys[i&(keyCount-1):][:batch])[0].Name == "" {
				b.Fatal("a key has no node")
			}
		}
		b.ReportMetric(float64(b.Elapsed())/float64(b.N)/batch, "ns/key")
	})
}

// BenchmarkBuild builds each ring on one goroutine.
func BenchmarkBuild(b *testing.B) {
	eachSize(b, func(b *testing.B, s size) {
		run := func(name string, build func(*testing.B)) {
			b.Run(name, func(b *testing.B) {
				for b.Loop() {
					build(b)
				}
			})
		}
		run("native", func(b *testing.B) { s.ring(b, ring.Native).Close() })
		run("pingora", func(b *testing.B) { s.ring(b, ring.Pingora).Close() })
		run("sixbyte", func(b *testing.B) { s.sixByte(b) })
		run("groupcache", func(*testing.B) { s.groupcache() })
	})
}
