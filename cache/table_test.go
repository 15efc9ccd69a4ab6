package cache_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"
	"time"
	"unsafe"

	"github.com/offheap/offheap/cache"
)

func TestTableHoldsExactlyItsCapacity(t *testing.T) {
	capacities := []int{1023, 1024, 2047, 2048, 2049, 4099, 9001}
	for n := 1; n <= 40; n++ {
		capacities = append(capacities, n)
	}
	for i, n := range capacities {
		s := openTable(t, config{entries: n, policy: policies[i%3], collide: i%2 == 0})
		for key := range uint64(3 * n) {
			must(t, s.Set(key, key))
			if key+1 != uint64(n) && key+1 != uint64(3*n) {
				continue
			}
			held := 0
			for k := range key + 1 {
				if _, ok := s.Peek(k); ok {
					held++
				}
			}
			if held != n || s.Len() != n {
				t.Fatalf("a table of %d holds %d after %d keys, and Len is %d", n, held, key+1, s.Len())
			}
		}
		must(t, s.Audit())
	}
}

func TestTableKeysAreEqualAsGoSays(t *testing.T) {
	type padded struct {
		a uint8
		b uint64
	}
	for _, hash := range []cache.Hash{cache.FullHash, cache.PrefixHash} {
		table := newTable(t, cache.TableOptions[padded, int]{MaxEntries: 4, Hash: hash})
		dirty := new(padded)
		*(*[4]byte)(unsafe.Pointer(dirty)) = [4]byte{1, 2, 3, 4}
		must(t, table.Set(*dirty, 7))
		if got, _ := table.Get(padded{a: 1}); got != 7 {
			t.Errorf("%v: padding made a difference", hash)
		}
	}
	floats := newTable(t, cache.TableOptions[float64, int]{MaxEntries: 1})
	must(t, floats.Set(0, 7))
	wantError(t, floats.Set(math.NaN(), 8), "NaN")
	if got, _ := floats.Get(math.Copysign(0, -1)); got != 7 {
		t.Error("-0 is not 0")
	}
}

func TestTableOfEmptyTypes(t *testing.T) {
	table := newTable(t, cache.TableOptions[struct{}, struct{}]{MaxEntries: 3})
	_, before := table.Get(struct{}{})
	must(t, table.Set(struct{}{}, struct{}{}))
	must(t, table.Set(struct{}{}, struct{}{}))
	if _, after := table.Get(struct{}{}); before || !after || table.Len() != 1 {
		t.Errorf("found %v and then %v, with Len %d", before, after, table.Len())
	}
}

func TestNoEvictReusesExactlyTheExpired(t *testing.T) {
	const n = 5000
	clock := new(fakeClock)
	s := openTable(t, config{entries: n, noEvict: true, clock: clock})
	for key := range uint64(n) {
		must(t, s.SetTTL(key, key, time.Duration(1+scramble(key)%n)*time.Second))
	}
	next := uint64(n)
	for range 50 {
		wantIs(t, s.Set(next, 0), cache.ErrFull)
		clock.advance(n / 50 * time.Second)
		live := 0
		for range s.All() {
			live++
		}
		for range n - live {
			must(t, s.Set(next, 0))
			next++
		}
	}
	must(t, s.Set(next-1, 1))
	if stats := s.Stats(); stats.Expirations != n || stats.Evictions != 0 {
		t.Errorf("%+v", stats)
	}
}

func TestBatchNeedsRoomForResults(t *testing.T) {
	forBoth(t, func(t *testing.T, open opener) {
		defer func() { wantError(t, fmt.Errorf("%v", recover()), "GetBatch") }()
		switch s := open(t, config{entries: 1}).(type) {
		case tableStore:
			s.Table.GetBatch(make([]tableKey, 2), make([]tableValue, 2), make([]bool, 1))
		case *cacheStore:
			s.Cache.GetBatch(nil, make([]string, 2), make([][]byte, 1))
		}
	})
}

// A Delete leaves its slot in a queue, which only evictions would shorten.
func TestTableQueuesStayBoundedUnderDeletes(t *testing.T) {
	for i, p := range policies {
		const n = 3000
		s, r := openNumbers(t, config{entries: n, policy: p}), rand.New(rand.NewPCG(1, uint64(i)))
		keys := make([]uint64, n-i*n/3)
		for next := range uint64(60 * n) {
			key := &keys[r.IntN(1+int(next)%len(keys))]
			s.Delete(*key)
			if next%3 > 0 {
				*key = next
			}
			must(t, s.Set(*key, ^*key))
			if next%(20*n) == 0 {
				must(t, s.Audit()) // no slot is queued twice, and no block is lost
			}
		}
		if must(t, s.Audit()); s.Stats().Evictions != 0 {
			t.Errorf("%v: %+v", p, s.Stats())
		}
		pourKeys(t, s, 100*n, 104*n)
		if must(t, s.Audit()); s.Len() != n || p == cache.FIFO && keysHeld(s, 103*n+n/8, 104*n) != n-n/8 {
			t.Errorf("%v: %d of the newest keys are among %d", p, keysHeld(s, 103*n, 104*n), s.Len())
		}
	}
}
