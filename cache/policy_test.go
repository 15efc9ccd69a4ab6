package cache_test

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"sync"
	"testing"
	"time"

	"github.com/offheap/offheap/cache"
)

// present counts the keys in [from, to) that a store has.
func present(s store, from, to uint64) (n uint64) {
	for key := from; key < to; key++ {
		if _, ok := s.Peek(key); ok {
			n++
		}
	}
	return n
}

func fill(t *testing.T, s store, from, to uint64, ttl time.Duration) {
	for key := from; key < to; key++ {
		must(t, s.SetTTL(key, key, ttl))
	}
}

// stragglers returns how many of a store's entries may stay past their turn. When a goroutine moves to another
// processor, a Cache's lane keeps a segment at its tail, and one at its cursor, until it is found idle.
func stragglers(s numberMap, entries uint64) uint64 {
	if _, ok := s.(*cacheStore); ok {
		return entries / 80
	}
	return 0
}

func TestFIFOEvictsTheOldest(t *testing.T) {
	forBoth(t, func(t *testing.T, open opener) {
		const n = 20_000
		s := open(t, config{entries: n, policy: cache.FIFO})
		for key := range uint64(3 * n) {
			must(t, s.Set(key, key))
			s.Get(key % 100)
		}
		older, old, young := present(s, 0, 2*n-n/2), present(s, 0, 2*n-n/5), present(s, 2*n+n/5, 3*n)
		if older != 0 || old > stragglers(s, n) || young != n-n/5 {
			t.Errorf("%d old keys stayed, %d of them much older, and %d young ones", old, older, young)
		}
	})
}

func TestPopularKeepsKeysWithEnoughHits(t *testing.T) {
	forBoth(t, func(t *testing.T, open opener) {
		const n, threshold = 3000, 3
		s := open(t, config{entries: n, policy: cache.Popular, uselessness: threshold})
		fill(t, s, 0, n/2, cache.Forever)
		for key := range uint64(n / 2) {
			for range threshold - key/(n/4) { // the second half has one too few
				s.Get(key)
			}
		}
		fill(t, s, n/2, n+n/2, cache.Forever)
		// A sweep spares at most fifteen in a row.
		if hot, warm := present(s, 0, n/4), present(s, n/4, n/2); hot < n/4*15/16 || warm != 0 {
			t.Errorf("%d of %d hot keys stayed, and %d others", hot, n/4, warm)
		}
		fill(t, s, 2*n, 4*n, cache.Forever)
		if hot := present(s, 0, n/4); hot != 0 {
			t.Errorf("%d keys stayed for two laps with no hits", hot)
		}
	})
}

func TestPopularKeepsEveryKeyOfAShortRun(t *testing.T) {
	forBoth(t, func(t *testing.T, open opener) {
		const n = 3000
		s := open(t, config{entries: n, policy: cache.Popular})
		fill(t, s, 0, n/2, cache.Forever)
		for key := range uint64(n / 2) {
			if key%8 != 0 && key < 1000 {
				s.Get(key)
			}
		}
		fill(t, s, n/2, n+n/2, cache.Forever)
		if hot := present(s, 0, n/2); hot != 1000*7/8 {
			t.Errorf("%d keys stayed, of the %d that had hits", hot, 1000*7/8)
		}
	})
}

func TestAdaptiveResistsScansAndLoops(t *testing.T) {
	forBoth(t, func(t *testing.T, open opener) {
		const n = 5000
		s := open(t, config{entries: n})
		request := func(from, to uint64) (hits int) {
			for key := from; key < to; key++ {
				if _, ok := s.Get(key); ok {
					hits++
				} else {
					must(t, s.Set(key, key))
				}
			}
			return hits
		}
		request(1<<20, 1<<20+2*n)
		for range 10 {
			request(0, n/2)
		}
		request(2<<20, 2<<20+5*n)
		if kept := present(s, 0, n/2); kept < n/2*95/100 {
			t.Errorf("a scan left %d of %d hot keys", kept, n/2)
		}
		hits := 0
		for range 10 {
			hits = request(0, 2*n)
		}
		if hits < n*8/10 {
			t.Errorf("a loop over twice the capacity hit %d times a lap", hits)
		}
	})
}

func TestAdaptiveKeepsHotLargeEntries(t *testing.T) {
	c := newCache(t, cache.Options{MaxBytes: 4 << 20})
	value := make([]byte, 100_000)
	// In a fixed cycle, two keys with one ghost cell would keep erasing each other.
	rng := rand.New(rand.NewPCG(1, 2))
	hits := 0
	for i := range 400 {
		must(t, c.Set(fmt.Sprint("once", i), value))
		if i < 100 {
			continue
		}
		key := fmt.Sprint("hot", rng.IntN(10))
		if _, ok := c.Get(value[:0], key); ok {
			hits++
		} else {
			must(t, c.Set(key, value))
		}
	}
	if hits < 250 {
		t.Errorf("%d hits in 300 requests for 10 keys", hits)
	}
}

func TestExpiredEntriesMakeRoomFirst(t *testing.T) {
	forPolicies(t, func(t *testing.T, open opener, p cache.Policy) {
		const n = 10_000
		clock := new(fakeClock)
		s := open(t, config{entries: n, policy: p, clock: clock})
		for key := range uint64(n * 8 / 10) {
			must(t, s.SetTTL(key, key, []time.Duration{cache.Forever, time.Second, time.Second, time.Second}[key%4]))
			s.Get(key)
		}
		clock.advance(time.Second)
		fill(t, s, n, n+n/2, cache.Forever)
		if stats := s.Stats(); stats.Evictions != 0 || stats.Expirations == 0 {
			t.Errorf("%+v", stats)
		}
	})
}

func TestOverwritesDoNotPushOutASetThatFits(t *testing.T) {
	t.Parallel()
	budget := int64(8 << 20)
	if testing.Short() {
		budget = 1 << 20
	}
	for _, p := range policies {
		for _, size := range []int{124, 3000, int(budget / 100)} {
			c := newCache(t, cache.Options{MaxBytes: budget, Policy: p})
			value, fits := make([]byte, size-8), 0
			for ; c.Stats().Evictions == 0; fits++ {
				must(t, c.Set(fmt.Sprintf("%8d", fits), value))
			}
			c.Clear()
			keys := make([]string, fits*7/10)
			for i := range keys {
				keys[i] = fmt.Sprintf("%8d", i)
				must(t, c.Set(keys[i], value))
			}
			r, before := rand.New(rand.NewPCG(1, 2)), c.Stats().Evictions
			for range 20 * int(budget) / size {
				// A value of another size is appended, where one of the same is rewritten.
				must(t, c.Set(keys[r.IntN(len(keys))], value[r.IntN(4):]))
			}
			lost := len(keys) - c.Len()
			if t.Logf("%v, %d bytes: lost %d of %d keys, in %d evictions", p, size, lost, len(keys), c.Stats().Evictions-before); lost*100 >= len(keys) {
				t.Error("want under 1%")
			}
		}
	}
}

func TestKeysThatAreReadOnceHit(t *testing.T) {
	value := make([]byte, 1000)
	for _, percent := range []uint64{1, 10, 40} {
		c, _ := scaled(t, nil)
		fits := fillUp(t, c, value, cache.Forever)
		lag, misses := fits*percent/100, uint64(0)
		for i := fits; i < 8*fits; i++ {
			must(t, c.Set(numbered(i), value))
			if _, ok := c.Get(value[:0], numbered(i-lag)); !ok && i >= 6*fits {
				misses++
			}
		}
		if t.Logf("read after %d%% of what fits: %d of %d miss", percent, misses, 2*fits); misses > 2*fits/50 {
			t.Error("want at most 2%")
		}
	}
}

// The Window grows from the misses of the first few capacities of keys. The writers go one
// at a time, since the other lanes evict early while the OS has stopped one in its lane.
func TestTableHitsKeysThatAreReadOnce(t *testing.T) {
	for _, c := range []struct {
		n, distance uint64
		writers     int
		deletes     bool
	}{
		{10_000, 200, 2, false}, {10_000, 1250, 1, true}, {10_000, 5000, 1, false}, {10_000, 5000, 2, true},
		{5000, 2500, 4, false}, {1000, 500, 1, false},
	} {
		s := openNumbers(t, config{entries: int(c.n)})
		var next, misses uint64
		var turn sync.Mutex
		var wg sync.WaitGroup
		for range c.writers {
			wg.Add(1)
			go func() {
				defer wg.Done()
				for turn.Lock(); next < 12*c.n; turn.Lock() {
					for range 50 {
						next++
						s.Set(next, 0)
						if _, ok := s.Get(next - c.distance); !ok && next > 6*c.n {
							misses++
						}
						if c.deletes && next%3 == 0 {
							s.Delete(next - c.distance)
						}
					}
					turn.Unlock()
					runtime.Gosched()
				}
				turn.Unlock()
			}()
		}
		wg.Wait()
		if t.Logf("%+v: %d of %d reads missed", c, misses, 6*c.n); misses > 6*c.n/200 {
			t.Error("want at most one in 200")
		}
	}
}
