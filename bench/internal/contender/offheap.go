package contender

import (
	"encoding/binary"
	"errors"
	"math"
	"runtime"
	"time"

	"github.com/offheap/offheap/cache"
)

// This library with its default options, and with one option changed at a time.
func init() {
	registerWithPrevious(ours("offheap", Default, cache.Options{}))
	register(ours("offheap-fifo", Variant, cache.Options{Policy: cache.FIFO}))
	register(ours("offheap-popular", Variant, cache.Options{Policy: cache.Popular}))
	register(ours("offheap-prefix", Variant, cache.Options{Hash: cache.PrefixHash}))
	register(ours("offheap-single", Variant, cache.Options{SingleOwner: true}))
	register(expiring(ours("offheap-ttl", Variant, cache.Options{})))
}

func ours(name string, role Role, o cache.Options) Contender {
	c := Contender{
		Name:           name,
		Role:           role,
		SingleThreaded: o.SingleOwner,
		Batches:        true,
		Table: func(s Spec) (Table, error) {
			t, err := cache.NewTable(cache.TableOptions[Key, uint64]{
				MaxEntries: s.Entries, Policy: o.Policy, Hash: o.Hash, SingleOwner: o.SingleOwner,
			})
			return &ourTable{t}, err
		},
		Cache: func(s Spec) (Cache, error) { return newOurCache(s, o, cache.Forever) },
	}
	if role == Default {
		c.Ring = newNativeRing
		c.Fleet = func(s Spec, processes int) ([]Loader, error) { return makeFleet(s, processes, cache.New) }
	}
	return c
}

// An opener makes a private or a shared cache.
type opener func(cache.Options) (*cache.Cache, error)

// makeFleet returns the caches that it has opened, even with an error.
func makeFleet(s Spec, processes int, open opener) (fleet []Loader, _ error) {
	for range processes {
		c, err := open(cache.Options{MaxBytes: s.Budget})
		if err != nil {
			return fleet, err
		}
		fleet = append(fleet, c)
	}
	return fleet, nil
}

// expiring makes c give every entry a TTL.
func expiring(c Contender) Contender {
	newTable := c.Table
	c.Table = func(s Spec) (Table, error) {
		t, err := newTable(s)
		return &ourTTLTable{*t.(*ourTable)}, err
	}
	c.Cache = func(s Spec) (Cache, error) {
		c, err := newOurCache(s, cache.Options{}, LongTTL)
		return &ourTTLCache{*c}, err
	}
	return c
}

// ourMinimum is the smallest budget that a Cache takes.
const ourMinimum = 64 << 10

func newOurCache(s Spec, o cache.Options, ttl time.Duration) (*ourCache, error) {
	return makeOurCache(s, o, ttl, cache.New)
}

func makeOurCache(s Spec, o cache.Options, ttl time.Duration, open opener) (*ourCache, error) {
	if s.Expiry {
		ttl = LongTTL // a deadline takes room
	}
	o.MaxBytes = s.Budget
	room := s.Entries
	if s.Budget == 0 {
		var err error
		if o.MaxBytes, room, err = ourBudget(s, o, ttl, open); err != nil {
			return new(ourCache), err
		}
	}
	c, err := open(o)
	return &ourCache{c, room, o.MaxBytes}, err
}

// ourBudget returns the MaxBytes that holds s.Entries, and how many it does hold.
// A budget covers the index and the policy's state, whose share depends on the
// options, so it is found by trial: overfill a cache, count what stayed, and
// correct the budget in proportion. What fits is not quite in proportion, so the
// answer is the best budget that was tried. Large caches are scaled up from a small one.
func ourBudget(s Spec, o cache.Options, ttl time.Duration, open opener) (budget int64, room int, err error) {
	want := min(s.Entries, 50_000)
	next, leastError := float64(want*(s.KeyBytes+s.ValueBytes+32)), math.Inf(1)
	for trial := 0; trial < 6 && leastError > 0.01; trial++ {
		o.MaxBytes = max(int64(next), ourMinimum)
		held, err := overfill(s, o, ttl, open)
		if err != nil {
			return 0, 0, err
		}
		if o.MaxBytes == ourMinimum && held > want {
			return ourMinimum, held, nil
		}
		ratio := float64(want) / float64(max(held, 1))
		if e := math.Abs(ratio - 1); e <= leastError {
			budget, room, leastError = o.MaxBytes, held, e
		}
		next = float64(o.MaxBytes) * min(ratio, 4)
	}
	if leastError > 0.04 && want == s.Entries { // a small file's size has coarse steps
		return budget, room, nil
	}
	return budget * int64(s.Entries) / int64(want), s.Entries, nil
}

// overfill sets more entries than could fit in o.MaxBytes, and returns how many stayed.
func overfill(s Spec, o cache.Options, ttl time.Duration, open opener) (int, error) {
	c, err := open(o)
	if err != nil {
		return 0, err
	}
	// A writer that moved to another processor would leave room unused, and trials would differ by chance.
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	key, value := make([]byte, max(s.KeyBytes, 8)), make([]byte, s.ValueBytes)
	for n := range uint32(o.MaxBytes / int64(len(key)+len(value))) {
		word, _, _ := KeyWords(n)
		binary.LittleEndian.PutUint64(key, word)
		if err := c.SetTTL(cache.Key(key), value, ttl); errors.Is(err, cache.ErrTooLarge) {
			break // none will stay, so the next trial is larger
		}
	}
	held := c.Len()
	return held, c.Close()
}

// The Set methods ignore a refusal, which shows in the hit ratio.

type ourTable struct{ t *cache.Table[Key, uint64] }

func (t *ourTable) Get(k Key) (uint64, bool)                 { return t.t.Get(k) }
func (t *ourTable) Set(k Key, v uint64)                      { _ = t.t.Set(k, v) }
func (t *ourTable) GetBatch(k []Key, v []uint64, hit []bool) { t.t.GetBatch(k, v, hit) }
func (t *ourTable) Close() error                             { return t.t.Close() }

func (t *ourTable) SetTTL(k Key, v uint64, ttl time.Duration) { _ = t.t.SetTTL(k, v, ttl) }

type ourCache struct {
	c      *cache.Cache
	room   int
	budget int64
}

func (c *ourCache) Get(dst []byte, k string) ([]byte, bool) { return c.c.Get(dst, k) }
func (c *ourCache) Set(k string, v []byte)                  { _ = c.c.Set(k, v) }
func (c *ourCache) Room() int                               { return c.room }
func (c *ourCache) EntriesPerByte() float64                 { return float64(c.c.Len()) / float64(c.budget) }
func (c *ourCache) Close() error                            { return c.c.Close() }

func (c *ourCache) SetTTL(k string, v []byte, ttl time.Duration) { _ = c.c.SetTTL(k, v, ttl) }

func (c *ourCache) GetBatch(dst []byte, k []string, v [][]byte) []byte {
	return c.c.GetBatch(dst, k, v)
}

type ourTTLTable struct{ ourTable }

func (t *ourTTLTable) Set(k Key, v uint64) { _ = t.t.SetTTL(k, v, LongTTL) }

type ourTTLCache struct{ ourCache }

func (c *ourTTLCache) Set(k string, v []byte) { _ = c.c.SetTTL(k, v, LongTTL) }
