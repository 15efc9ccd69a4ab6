package cache_test

import (
	"bytes"
	"fmt"
	"math"
	"math/rand/v2"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/offheap/offheap/cache"
	"github.com/offheap/offheap/internal/testenv"
)

// refill writes so many budgets of new entries of one size, and returns how many the cache then has.
func refill(t *testing.T, c *cache.Cache, budgets float64, size int) int {
	value, first := make([]byte, size-8), rand.Uint64()
	for key := range uint64(budgets * float64(8*c.MaxEntryBytes()) / float64(size+24)) {
		must(t, c.Set(numbered(first+key), value))
	}
	return c.Len()
}

func wantPercent(t *testing.T, what string, got, of, percent int) {
	t.Helper()
	if t.Logf("%s: %d of %d, %.1f%%", what, got, of, 100*float64(got)/float64(of)); got*100 < of*percent {
		t.Errorf("want %d%%", percent)
	}
}

func TestNoHintChangesWhatFits(t *testing.T) {
	budget := int64(unlessShort(16<<20, 4<<20))
	for _, size := range []int{20, 50, 900, 6000} {
		for _, shared := range []bool{false, true} {
			held := func(hint int) int {
				o := cache.Options{MaxBytes: budget, EntryBytes: hint}
				var c *cache.Cache
				if shared {
					c = openFile(t, cachePath(t), o)
				} else {
					c = newCache(t, o)
				}
				defer c.Close()
				n := refill(t, c, 1.5, size)
				if noError(t, c.Audit()); c.Stats().IndexEvictions != 0 {
					t.Errorf("%d bytes, with a hint of %d: %+v", size, hint, c.Stats())
				}
				return n
			}
			told := held(size)
			wantPercent(t, fmt.Sprint(size, " bytes, shared ", shared), held(0), told, 97)
			wantPercent(t, "with a hint of 1", held(1), told, 94)
		}
	}
}

func TestTheIndexFollowsTheSizeOfEntries(t *testing.T) {
	budget := int64(unlessShort(16<<20, 4<<20))
	c := newCache(t, cache.Options{MaxBytes: budget, Policy: cache.FIFO})
	for _, size := range []int{32, 4096, 20, 100_000, 128, 600} {
		fresh := newCache(t, cache.Options{MaxBytes: budget, Policy: cache.FIFO})
		wantPercent(t, fmt.Sprint(size, " bytes"), refill(t, c, 3, size), refill(t, fresh, 2, size), 93)
		noError(t, c.Audit(), fresh.Close())
	}
	if s := c.Stats(); s.IndexEvictions != 0 {
		t.Errorf("%+v", s)
	}
}

// Lanes report their entries late, so deleting them all can leave the engine's count below zero.
func TestTheIndexGrowsAgainAfterAClear(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1)) // so that each handle keeps to one lane
	for before := range uint64(3) {
		path, o := cachePath(t), cache.Options{MaxBytes: 8 << 20}
		var handles []*cache.Cache
		for range 4 {
			handles = append(handles, openFile(t, path, o))
		}
		fill := func(n uint64) {
			for key := range n {
				must(t, handles[key%4].Set(numbered(key), nil))
			}
		}
		fill(20 + before)
		handles[0].Clear()
		fill(160_000)
		if s := handles[0].Stats(); s.Evictions != 0 {
			t.Fatalf("%+v", s)
		}
	}
}

// heldAtFirstEviction counts the values of a size that a cache takes without evicting, and closes it.
func heldAtFirstEviction(t *testing.T, c *cache.Cache, size int) (n int) {
	for before := c.Stats().Evictions; c.Stats().Evictions == before; n++ {
		must(t, c.Set(numbered(uint64(n)), noiseOf(0, size)))
	}
	noError(t, c.Audit(), c.Close())
	return n - 1
}

// Few writes of large values fill a cache, so each must give back many of the index's pages.
func TestLargeValuesGetTheRoomOfAnIndexThatIsNoLongerNeeded(t *testing.T) {
	const budget = 4 << 20
	for _, size := range []int{budget / 1024, budget / 256, budget / 64, budget / 16} {
		c := newCache(t, cache.Options{MaxBytes: budget})
		refill(t, c, 1, 16)
		c.Clear()
		wantPercent(t, fmt.Sprint(size, " bytes"), heldAtFirstEviction(t, c, size), heldAtFirstEviction(t, newCache(t, cache.Options{MaxBytes: budget}), size), 75)
	}
}

// Each writer reports its count of entries late, so after a Clear another's can be below zero.
func TestAnIndexShrinksWhoeverEmptiedIt(t *testing.T) {
	if testing.Short() {
		t.Skip("fills twenty caches")
	}
	const budget, size = 4 << 20, 4 << 20 / 16
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(2))
	o := cache.Options{MaxBytes: budget}
	fresh := heldAtFirstEviction(t, openFile(t, cachePath(t), o), size)
	for round := range 20 { // one in six leaves it far enough below
		path := cachePath(t)
		runtime.GOMAXPROCS(2)
		filler := openFile(t, path, o)
		runtime.GOMAXPROCS(1) // so that each handle keeps to a lane of its own
		clearer := openFile(t, path, o)
		for key := range uint64(100_000 + 3*round) {
			must(t, filler.Set(numbered(key), noiseOf(key, 8)))
		}
		clearer.Clear()
		wantPercent(t, fmt.Sprint("round ", round), heldAtFirstEviction(t, clearer, size), fresh, 75)
		noError(t, filler.Close())
	}
}

// The room that a large write makes must not all go to the index. A shared cache would take that for damage.
func TestALargeWriteGetsItsRoomWhileTheIndexGrows(t *testing.T) {
	for _, budget := range []int64{4 << 20, int64(unlessShort(32<<20, 8<<20))} {
		c := openFile(t, cachePath(t), cache.Options{MaxBytes: budget})
		large := noiseOf(0, int(budget/256))
		for i := range int(budget / 1000) { // which fills the log with garbage
			must(t, c.Set("large", large[:1000+i%2]))
		}
		for key := range uint64(budget / 100) {
			if must(t, c.Set(numbered(key), nil)); key%100 == 0 {
				must(t, c.Set("large", large))
			}
		}
		noError(t, c.Audit(), c.Close())
	}
}

func TestAResizeAmongLargeValuesLeavesRoomForSmallOnes(t *testing.T) {
	budget := int64(unlessShort(32<<20, 4<<20))
	c := newCache(t, cache.Options{MaxBytes: budget / 2})
	refill(t, c, 0.16, 100<<10)
	must(t, c.Resize(budget))
	c.Clear()
	wantPercent(t, "entries", refill(t, c, 1.5, 108), refill(t, newCache(t, cache.Options{MaxBytes: budget}), 1.5, 108), 97)
}

func TestOnlyTheSmallestEntriesAndPrefixHashFillTheIndex(t *testing.T) {
	for _, hash := range []cache.Hash{cache.FullHash, cache.PrefixHash} {
		c := newCache(t, cache.Options{MaxBytes: 1 << 20, Hash: hash})
		const n = 60_000
		for i := range n {
			key := numbered(uint64(i))[:3]
			must(t, c.Set(key, nil))
			wantValue(t, c, key, nil)
		}
		if s := c.Stats(); s.IndexEvictions == 0 || s.IndexEvictions != s.Evictions || s.Entries+s.Evictions != n || s.Entries < 7500 {
			t.Errorf("%+v", s)
		}
		must(t, c.Audit())
	}
}

func TestALargeBudgetCostsLittleUntilItIsUsed(t *testing.T) {
	if math.MaxInt == math.MaxInt32 || runtime.GOOS != "linux" || testing.Short() {
		t.Skip("maps 4 GiB")
	}
	before := quietRSS(t)
	pour(t, newCache(t, cache.Options{MaxBytes: 4 << 30}), 100_000, make([]byte, 100), fixed(100))
	grown := testenv.RSS(t) - before
	if t.Logf("%d KiB", grown>>10); grown > 16<<20 {
		t.Error("want at most 16 MiB")
	}
}

// A snapshot is in the order of a scan. If that were the order of the hashes, its first entries
// would crowd a few buckets of the small index with which a cache starts.
func TestAFullCacheTakesBackItsSnapshotAfterAReset(t *testing.T) {
	c := newCache(t, cache.Options{MaxBytes: int64(unlessShort(16<<20, 2<<20))})
	n := refill(t, c, 1.2, 20)
	var b bytes.Buffer
	noError(t, c.Save(&b), c.Reset(), c.Load(&b), c.Audit())
	if s := c.Stats(); c.Len() != n || s.IndexEvictions != 0 {
		t.Errorf("of %d entries: %+v", n, s)
	}
}

// Writers fill a cache with small entries and then replace them with large ones, again and again,
// and never come near its budget. So steady keys must be there throughout.
func TestReadsMissNothingWhileTheIndexIsResized(t *testing.T) {
	for seed := range uint64(unlessShort(8, 2)) {
		r := rand.New(rand.NewPCG(seed, 25))
		writers, processors, budget := pick(r, 1, 2, 8, 64), pick(r, 2, 16, 64), pick[int64](r, 1<<20, 4<<20)
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(processors))
			o := cache.Options{MaxBytes: budget, Policy: policies[seed%3]}
			handles := []*cache.Cache{newCache(t, o)}
			if path := cachePath(t); seed%2 == 1 {
				handles = []*cache.Cache{openFile(t, path, o), openFile(t, path, o)}
			}
			c := handles[0]
			const steady = 300
			for key := range uint64(steady) {
				must(t, c.Set(decimal(key), noiseOf(key, 10)))
			}
			var stop atomic.Bool
			var readers sync.WaitGroup
			goIn(&readers, func() {
				for key := uint64(0); !stop.Load(); key = (key + 1) % steady {
					if got, _ := c.Get(nil, decimal(key)); !bytes.Equal(got, noiseOf(key, 10)) {
						t.Errorf("key %d has %x", key, got)
						return
					}
				}
			})
			goIn(&readers, func() {
				for !stop.Load() {
					seen := map[string]bool{}
					for key := range c.Keys() {
						if len(key) < 8 && seen[key] {
							t.Errorf("key %s came twice", key)
						} else if len(key) < 8 {
							seen[key] = true
						}
					}
					if len(seen) != steady {
						t.Errorf("%d steady keys came", len(seen))
						return
					}
				}
			})
			var pages []int64
			for _, size := range []int{12, 1000, 12, 1000} {
				n := uint64(budget*6/10) / uint64(size+28)
				each := func(f func(c *cache.Cache, key string)) {
					var group sync.WaitGroup
					for w := range writers {
						goIn(&group, func() {
							for key := uint64(w); key < n; key += uint64(writers) {
								f(handles[w%len(handles)], numbered(key))
							}
						})
					}
					group.Wait()
				}
				each(func(c *cache.Cache, key string) { noError(t, c.Set(key, noiseOf(0, size-8))) })
				held, _ := c.IndexPages()
				pages = append(pages, held)
				each(func(c *cache.Cache, key string) { c.Delete(key) })
			}
			stop.Store(true)
			readers.Wait()
			if s := c.Stats(); s.Evictions != 0 || pages[0] != 0 && (pages[1] > pages[0]/2 || pages[2] < 2*pages[1]) {
				t.Errorf("%d writers on %d processors: the index had %v pages, with %+v", writers, processors, pages, s)
			}
			must(t, c.Audit())
		})
	}
}
