package index

import (
	"fmt"
	"math"
	"math/bits"
	"math/rand/v2"
	"testing"

	"github.com/offheap/offheap/internal/atomics"
)

func openSet(t *testing.T, buckets, cells int, mode atomics.Mode) *set {
	s := newSet(nil, buckets, cells, mode)
	t.Cleanup(func() { s.arena.Close() })
	return s
}

func mustAudit(t *testing.T, s *set) (cells int) {
	t.Helper()
	cells, err := s.audit()
	if err != nil {
		t.Fatal(err)
	}
	return cells
}

func mix(n int) uint64 { return rand.NewPCG(uint64(n), 1).Uint64() }

// shapes are ways to give key n its hash and order.
var shapes = []struct {
	name string
	of   func(n int) (hash uint64, order uint32)
}{
	{"goodHash", func(n int) (uint64, uint32) { return mix(n), uint32(mix(n) >> 16) }},
	{"constantHash", func(n int) (uint64, uint32) { return 0, uint32(mix(n)) }},
	{"equalOrders", func(n int) (uint64, uint32) { return 0, uint32(n%3) * fanout }},
	{"tallCells", func(n int) (uint64, uint32) { return uint64(n % 2 * 2), uint32(n%40) * fanout * fanout }},
	{"extremeOrders", func(n int) (uint64, uint32) { return math.MaxUint64, uint32(n%4) - 2 }},
}

// checkModel runs a program against a map. Its first byte configures the index,
// and each further pair is an operation and a key.
func checkModel(t *testing.T, program []byte) {
	const buckets, keys = 3, 96
	if len(program) == 0 {
		return
	}
	config := int(program[0])
	cells := []int{keys + buckets, 1, 12}[config/len(shapes)%3]
	s := openSet(t, buckets, cells, atomics.ModeOf(config >= 128))
	keyOf := func(n int) key {
		hash, order := shapes[config%len(shapes)].of(n)
		return key{hash, order, Location(n)}
	}
	model := map[Location]bool{}
	for p := program[1:]; len(p) >= 2; p = p[2:] {
		k := keyOf(int(p[1]) % keys)
		if s.has(k) != model[k.at] {
			t.Fatalf("%+v: found is %v", k, !model[k.at])
		}
		switch op := p[0] % 8; {
		case op < 4 && !model[k.at]:
			for !s.add(k) {
				if used := mustAudit(t, s); used != cells {
					t.Fatalf("no room for %+v with %d of %d cells in use", k, used, cells)
				}
				b := s.Bucket(k.hash)
				b.Lock(s.mode)
				r, order := s.Victim(b, k.order)
				if slot := r.Load(); slot != 0 {
					delete(model, slot.Location())
					r.Store(s.mode, 0)
				}
				s.Prune(b, order)
				b.Unlock(s.mode)
			}
			model[k.at] = true
		case op == 4 && s.remove(k) != model[k.at], op == 5 && s.empty(k) != model[k.at]:
			t.Fatalf("%+v: removed is %v", k, !model[k.at])
		case op == 4, op == 5:
			delete(model, k.at)
		case op == 6 && model[k.at]:
			r, slot := s.locate(k)
			r.CompareAndSwap(s.mode, slot, slot.WithHits(p[0]>>4))
		case op == 7:
			mustAudit(t, s)
			seen := s.count()
			for at, n := range seen {
				if n != 1 || !model[at] || len(seen) != len(model) {
					t.Fatalf("All yields %v, want %v", seen, model)
				}
			}
		}
	}
	for n := range keys {
		if s.remove(keyOf(n)) != model[Location(n)] {
			t.Fatalf("key %d: removed is %v", n, !model[Location(n)])
		}
	}
	if used := mustAudit(t, s); used != 0 {
		t.Fatalf("an empty index holds %d cells", used)
	}
}

func randomProgram(config byte, operations int) []byte {
	program := make([]byte, 1+2*operations)
	rand.NewChaCha8([32]byte{config}).Read(program)
	program[0] = config
	return program
}

func TestModel(t *testing.T) {
	for i := range 6 * len(shapes) {
		config := byte(i + i/(3*len(shapes))*120) // the second half have a single owner
		t.Run(fmt.Sprint(shapes[i%len(shapes)].name, config), func(t *testing.T) { checkModel(t, randomProgram(config, 2000)) })
	}
}

func FuzzModel(f *testing.F) {
	for config := range byte(3 * len(shapes)) {
		f.Add(randomProgram(config, 60))
	}
	f.Fuzz(checkModel)
}

func TestConstantHashIsLogarithmic(t *testing.T) {
	const n = 20000
	s := openSet(t, 1, n, atomics.Owned)
	for i := range n {
		s.add(key{0, uint32(mix(i)), Location(i)})
	}
	total := 0
	for i := bucketSlots; i < n; i++ {
		var p Probe
		for s.Next(&p, s.Bucket(0), 0, uint32(mix(i))).Load().Location() != Location(i) {
		}
		total += p.Comparisons
	}
	if mean, limit := total/n, 3*bits.Len(n); mean > limit {
		t.Errorf("a lookup among %d keys compares %d orders, want at most %d", n, mean, limit)
	}
}

func TestPruneTakesNeighbouringTombstones(t *testing.T) {
	s := openSet(t, 1, 8, atomics.Shared)
	keyOf := func(n int) key { return key{0, uint32(n*fanout + 1), Location(n)} } // of height 1
	for n := range bucketSlots + 5 {
		s.add(keyOf(n))
	}
	s.empty(keyOf(bucketSlots + 1))
	s.empty(keyOf(bucketSlots + 4))
	if used := mustAudit(t, s); used != 5 {
		t.Fatalf("%d cells before Prune, want 5", used)
	}
	s.remove(keyOf(bucketSlots + 2))
	if used := mustAudit(t, s); used != 2 {
		t.Errorf("%d cells after Prune, want 2", used)
	}
}

func TestVictimSparesSlotsWithHits(t *testing.T) {
	const cold = 4
	s := openSet(t, 1, 1, atomics.Shared)
	for n := range Location(bucketSlots) {
		s.add(key{at: n})
		if r, slot := s.locate(key{at: n}); n != cold {
			r.Store(s.mode, slot.WithHits(15))
		}
	}
	for order := range uint32(4) {
		if r, _ := s.Victim(s.Bucket(0), order); r.Load().Location() != cold {
			t.Errorf("order %d: the victim is %d, want %d", order, r.Load().Location(), cold)
		}
	}
}

func TestAllStopsWhenAsked(t *testing.T) {
	const n = bucketSlots + 3
	s := openSet(t, 1, n, atomics.Shared)
	for i := range n {
		s.add(key{0, uint32(i), Location(i)})
	}
	for want := 1; want <= n; want++ {
		got := 0
		s.All(func(Location) {})(func(*Bucket, Ref) bool { got++; return got < want })
		if got != want {
			t.Errorf("All yields %d times, want %d", got, want)
		}
	}
}

func TestSlotFields(t *testing.T) {
	for _, hash := range []uint64{0, math.MaxUint64} {
		for _, at := range []Location{0, MaxLocation} {
			s := NewSlot(hash, at)
			hit := s.WithHits(15)
			if s == 0 || s.Hits() != 0 || hit.Hits() != 15 || hit.Location() != at || !hit.Same(s) ||
				!hit.Matches(hash) || hit.Matches(hash^2) || s.Same(NewSlot(hash, at^1)) || Slot(0).Matches(hash) {
				t.Errorf("hash %#x at %#x makes slot %#x", hash, at, s)
			}
		}
	}
}
