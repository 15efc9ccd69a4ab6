package skiplist

import (
	"math/rand/v2"
	"testing"
)

func TestListsMatchAMap(t *testing.T) {
	for seed := range uint64(21) {
		const ids = 200
		r, s := rand.New(rand.NewPCG(seed, 1)), newSet(nil, ids+2, 1+int(seed%MaxLevels))
		keys, there := make([]key, ids), map[key]bool{}
		for i := range keys {
			// With few orders, many keys have the same.
			keys[i] = key{r.IntN(2), r.Uint32() >> []int{0, 24, 30}[seed%3], uint64(i + 1)}
		}
		for step := range 2000 {
			k := keys[r.IntN(1+step%ids)]
			if s.has(k) != there[k] {
				t.Fatalf("seed %d, step %d: found is %v for %+v", seed, step, !there[k], k)
			}
			if there[k] = !there[k]; there[k] {
				s.add(k)
			} else {
				s.remove(k)
			}
		}
		seen := [2]map[uint64]int{s.count(0), s.count(1)}
		for _, k := range keys {
			if n := seen[k.bucket][k.id]; n > 1 || (n == 1) != there[k] {
				t.Fatalf("seed %d: %+v is visited %d times", seed, k, n)
			}
			if there[k] {
				s.remove(k)
			}
			if err := s.audit(); err != nil {
				t.Fatalf("seed %d: %v", seed, err)
			}
		}
		s.arena.Close()
	}
}

func TestLookupsAreLogarithmic(t *testing.T) {
	const n = 20_000
	r, s := rand.New(rand.NewPCG(1, 2)), newSet(nil, n, MaxLevels)
	defer s.arena.Close()
	keys, total := make([]key, n), 0
	for i := range keys {
		keys[i] = key{0, r.Uint32(), uint64(i + 1)}
		s.add(keys[i])
	}
	for _, k := range keys {
		_, steps := s.find(k)
		total += steps
	}
	if total > 45*n {
		t.Errorf("%d steps a lookup, want at most 45", total/n)
	}
}

// Released pages may hold anything, such as links that form cycles. The work then depends on
// the cells that are linked, and not on how many there are.
func TestReadersEndWhateverTheMemoryHolds(t *testing.T) {
	for seed := range uint64(600) {
		const cells = 8
		r, s := rand.New(rand.NewPCG(seed, 2)), newSet(nil, cells<<(seed/300*8), 1+int(seed%MaxLevels))
		s.add(key{0, 3, 1})
		for memory := s.arena.Bytes(0, s.arena.Used()); len(memory) >= 4; memory = memory[4:] {
			copy(memory, []byte{byte(r.IntN(cells + 2)), 0, 0, byte(r.IntN(20) / 19)})
		}
		visits, l := 0, s.list(0)
		l.Walk(func(c Cell, _ *Probe) bool {
			if visits++; visits > 1000 {
				t.Fatalf("seed %d: a walk goes on", seed)
			}
			l.Slot(c).Load()
			return true
		}, func(bool) {})
		p := Probe{View: l.latch.View()}
		for visits = 0; l.Next(&p, 3) != 0; visits++ {
			if visits > 1000 {
				t.Fatalf("seed %d: a lookup goes on", seed)
			}
		}
		s.arena.Close()
	}
}
