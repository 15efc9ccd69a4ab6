package cache_test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"

	"github.com/offheap/offheap/cache"
)

// This file tests which entries a Table's Resize keeps, and in what order they leave later.

// mostInOneLane is the largest capacity at which a Table has one lane.
const mostInOneLane = 2047

func TestTableKeepsTheMostHitAndThenTheNewest(t *testing.T) {
	forLayouts(t, func(t *testing.T, open func(config) resizer) {
		for seed := range uint64(60) {
			r, p := rand.New(rand.NewPCG(seed, 4)), policies[seed%3]
			c := config{entries: 1 + r.IntN(mostInOneLane), policy: p, singleOwner: seed%10 == 0}
			if c.singleOwner { // which has one lane at any size
				c.entries *= 8
			}
			s, keys := open(c), make([]uint64, 1+r.IntN(c.entries))
			pourKeys(t, s, 0, uint64(len(keys)))
			mostCounted := map[cache.Policy]int{cache.Adaptive: 3, cache.Popular: 1}[p]
			hits := make([]int, len(keys))
			for key := range keys {
				keys[key] = uint64(key)
				for range max(0, r.IntN(8)-3) {
					s.Get(uint64(key))
					hits[key] = min(hits[key]+1, mostCounted)
				}
			}
			slices.SortFunc(keys, func(a, b uint64) int { return cmp.Or(hits[b]-hits[a], cmp.Compare(b, a)) })
			to := 1 + r.IntN(len(keys))
			must(t, s.Resize(to))
			for place, key := range keys {
				if _, held := s.Peek(key); held != (place < to) {
					t.Fatalf("seed %d, %v, from %d to %d: key %d has %d hits and ranks %d, but held is %v", seed, p, len(keys), to, key, hits[key], place, held)
				}
			}
			must(t, s.Audit())
			must(t, s.Close())
		}
	})
}

func TestAFIFOTableOfOneLaneStaysAQueueAcrossResizes(t *testing.T) {
	forLayouts(t, func(t *testing.T, open func(config) resizer) {
		for seed := range uint64(20) {
			r := rand.New(rand.NewPCG(seed, 5))
			size := func() int { return 1 + r.IntN(mostInOneLane>>r.IntN(6)) }
			var evicted []uint64
			s := open(config{entries: size(), policy: cache.FIFO, collide: seed%5 == 0, onRemove: func(key, _ uint64, _ cache.Cause) {
				evicted = append(evicted, key)
			}})
			var oldest, next uint64
			wantOldest := func(after string) {
				for _, key := range evicted {
					if key != oldest {
						t.Fatalf("seed %d: %s evicted key %d, and not %d, in a table of %d", seed, after, key, oldest, s.Cap())
					}
					oldest++
				}
				if evicted = evicted[:0]; s.Len() != int(next-oldest) {
					t.Fatalf("seed %d: %s left %d of %d entries", seed, after, s.Len(), next-oldest)
				}
			}
			for range 6 {
				from := next
				next += uint64(size())
				pourKeys(t, s, from, next)
				wantOldest("a Set")
				must(t, s.Resize(size()))
				slices.Sort(evicted) // a Resize reports in no order
				wantOldest("a Resize")
				must(t, s.Audit())
			}
			must(t, s.Close())
		}
	})
}

// A key that takes a deleted one's slot takes its place in the queue too, but is no older for that.
func TestTableKeepsKeysThatTookTheSlotsOfDeletedOnes(t *testing.T) {
	const n = 100
	s := openTable(t, config{entries: n, policy: cache.FIFO, collide: true}).(tableStore)
	pourKeys(t, s, 0, n)
	for key := range uint64(n / 4) {
		s.Delete(key)
		pourKeys(t, s, n+key, n+key+1)
	}
	must(t, s.Resize(n/2))
	if kept := keysHeld(s, n*3/4, n+n/4); kept != n/2 {
		t.Errorf("%d of the newest %d are kept", kept, n/2)
	}
}

// Lanes take new keys in turns, so they know a key's age only to within a round of turns.
func TestAFIFOTableOfSeveralLanesStaysNearlyAQueue(t *testing.T) {
	// A writer that moves to another processor leaves a turn unfinished, which widens that.
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	for seed := range uint64(8) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			r := rand.New(rand.NewPCG(seed, 6))
			from := 4096 + r.Uint64N(30_000)
			to, next := from/16+r.Uint64N(from-from/16), from+r.Uint64N(from)
			s := openNumbers(t, config{entries: int(from), policy: cache.FIFO})
			pourKeys(t, s, 0, next)
			wantNewest := func(after string, slack uint64) {
				line := next - to
				old, young := keysHeld(s, 0, line-min(line, slack)), keysHeld(s, line+slack, next)
				if old != 0 || young != to-min(to, slack) {
					t.Errorf("from %d to %d: after %s, %d old keys are held, and %d of the newest %d", from, to, after, old, young, to-slack)
				}
			}
			must(t, s.Resize(int(to)))
			wantNewest("the Resize", from/32)
			pourKeys(t, s, next, next+to/2)
			next += to / 2
			wantNewest("more Sets", from/32+to/8)
		})
	}
}
