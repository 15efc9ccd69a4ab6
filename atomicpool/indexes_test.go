package atomicpool_test

import (
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/offheap/offheap/arena"
	"github.com/offheap/offheap/atomicpool"
)

func newIndexes(memory arena.Options, o atomicpool.IndexOptions) (*atomicpool.Indexes, *arena.Arena, error) {
	a, err := arena.New(o.Bytes(), memory)
	if err != nil {
		return nil, nil, err
	}
	x, err := atomicpool.NewIndexes(a, o)
	return x, a, err
}

func TestIndexesLendTheirCountAndTouchLittleMore(t *testing.T) {
	for seed := range uint64(60) {
		r := rand.New(rand.NewPCG(seed, 1))
		o := atomicpool.IndexOptions{Count: 1 + r.IntN(1<<r.IntN(14)), Stripes: r.IntN(6), SingleOwner: seed%2 == 0}
		x, a, err := newIndexes(arena.Options{}, o)
		if err != nil {
			t.Fatal(err)
		}
		var lent []atomicpool.Index
		isLent, most, slack := map[atomicpool.Index]bool{}, 0, o.Cap()-o.Count
		for range 30 {
			stripe, want := r.IntN(o.Stripes+2)-1, min(r.IntN(o.Count*3/2+1), o.Count)
			for len(lent) < want {
				i, ok := x.Acquire(stripe)
				if !ok || isLent[i] || int(i) >= x.Touched() {
					t.Fatalf("seed %d, %+v: with %d lent, got %d, %v", seed, o, len(lent), i, ok)
				}
				lent, isLent[i] = append(lent, i), true
			}
			r.Shuffle(len(lent), func(i, j int) { lent[i], lent[j] = lent[j], lent[i] })
			for _, i := range lent[want:] {
				x.Release(r.IntN(o.Stripes+2)-1, i)
				isLent[i] = false
			}
			lent, most = lent[:want], max(most, want)
			if x.Len() != want || x.Touched() > most+slack || slack > o.Count/32 {
				t.Fatalf("seed %d, %+v: %d are lent, of %d at most; Len is %d, and Touched %d", seed, o, want, most, x.Len(), x.Touched())
			}
		}
		for range o.Cap() - len(lent) {
			x.Acquire(-1)
		}
		if i, ok := x.Acquire(-1); ok {
			t.Errorf("seed %d: got %d from an empty pool", seed, i)
		}
		a.Close()
	}
}

func TestBadIndexOptions(t *testing.T) {
	for want, o := range map[string]atomicpool.IndexOptions{"Count": {}, "Stripes": {Count: 1, Stripes: -1}} {
		_, a, err := newIndexes(arena.Options{}, o)
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: %v", o, err)
		}
		a.Close()
	}
	if huge := (atomicpool.IndexOptions{Count: math.MaxInt, Stripes: 4}); huge.Bytes() != math.MaxInt {
		t.Errorf("got %d bytes", huge.Bytes())
	}
}
