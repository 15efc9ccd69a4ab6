package cache_test

import (
	"container/heap"
	"encoding/binary"
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/offheap/offheap/cache"
)

// This file tests the promise that a Cache evicts nothing while its live entries
// are at most 75% of what fits, or 60% if some expire.

var keepSeeds = flag.Int("keep-seeds", 24, "how many workloads TestALiveSetThatFitsIsKept tries")

// A workload is a cache, the entries that it is given, and what becomes of them.
type workload struct {
	cache.Options
	goroutines, processors int
	sizes                  sizeMix
	ttls                   ttlMix
	hotShare               float64 // of the keys, which are the only ones rewritten
	deletes, touches       int     // in every 16 calls
}

// A sizeMix draws the sizes of values: from one of two ranges, uniformly or by
// their logarithms.
type sizeMix struct {
	low, high, rareLow, rareHigh int
	logarithmic                  bool
}

func (m sizeMix) draw(r *rand.Rand) int {
	low, high := m.low, m.high
	if m.rareHigh > 0 && r.IntN(m.rareHigh/max(high, 16)+2) == 0 { // about half of the bytes
		low, high = m.rareLow, m.rareHigh
	}
	if m.logarithmic {
		return min(high, int(float64(low+1)*math.Pow(float64(high+1)/float64(low+1), r.Float64())))
	}
	return low + r.IntN(high-low+1)
}

// A ttlMix draws TTLs, in units of the time that it takes to write what fits.
type ttlMix struct {
	timed     float64 // the share of writes that have one
	low, high float64
}

// fitTime is that unit.
const fitTime = float64(time.Hour)

func (m ttlMix) draw(r *rand.Rand) time.Duration {
	if r.Float64() >= m.timed {
		return cache.Forever
	}
	return time.Duration(fitTime * m.low * math.Pow(m.high/m.low, r.Float64()))
}

func pick[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

func randomWorkload(seed uint64) workload {
	r := rand.New(rand.NewPCG(seed, 75))
	w := workload{
		goroutines: pick(r, 1, 2, 8, 64), processors: pick(r, 1, 2, 16, 64),
		hotShare: pick(r, 0.02, 0.5, 1), deletes: pick(r, 0, 1, 8), touches: pick(r, 0, 0, 4),
	}
	w.MaxBytes, w.Policy = int64(1<<20*math.Pow(8, r.Float64())), pick(r, policies...)
	if r.IntN(3) == 0 {
		w.MaxBytes = 1 << 20
	} else if long() && r.IntN(8) == 0 {
		w.MaxBytes = 64 << 20
	}
	largest := int(w.MaxBytes/8) - 8
	size := func(most int) int { return sizeMix{high: most, logarithmic: true}.draw(r) }
	switch a, b := size(largest), size(2000); r.IntN(5) {
	case 0:
		w.sizes = sizeMix{low: a, high: a}
	case 1:
		w.sizes = sizeMix{high: a}
	case 2:
		w.sizes = sizeMix{high: a, logarithmic: true}
	case 3:
		w.sizes = sizeMix{low: b, high: b, rareLow: a, rareHigh: a}
	default:
		w.sizes = sizeMix{low: 100, high: 100 + b}
	}
	w.EntryBytes = pick(r, 0, 0, 8+w.sizes.high/2)
	if r.IntN(2) == 0 {
		low := pick(r, 0.001, 0.05, 0.5)
		w.ttls = ttlMix{timed: pick(r, 0.1, 0.5, 0.99, 1), low: low, high: low * pick(r, 1., 4, 1000)}
	}
	if r.IntN(8) == 0 {
		w.OnRemove = func(string, []byte, cache.Cause) {}
	}
	return w
}

// An amount is a number of entries and the bytes of their keys and values.
type amount struct{ entries, bytes int64 }

func (a amount) plus(b amount) amount  { return amount{a.entries + b.entries, a.bytes + b.bytes} }
func (a amount) minus(b amount) amount { return amount{a.entries - b.entries, a.bytes - b.bytes} }

// fits returns what a fresh cache holds of a workload's entries before it evicts.
func (w workload) fits(t *testing.T, value []byte) (held amount) {
	c := newCache(t, w.Options)
	defer c.Close()
	r := rand.New(rand.NewPCG(0, 0))
	for key := uint64(0); ; key++ {
		size, ttl := w.sizes.draw(r), w.ttls.draw(r)
		must(t, c.SetTTL(numbered(key), value[:size], ttl))
		if c.Stats().Evictions > 0 {
			return held
		}
		held = held.plus(amount{1, int64(8 + size)})
	}
}

func numbered(key uint64) string { return string(binary.LittleEndian.AppendUint64(nil, key)) }

// A ledger knows, at all times, at least what is live in a cache.
type ledger struct {
	mu          sync.Mutex
	live, limit amount
	deadlines   deadlineHeap
	now         atomic.Int64
}

// An account is a key's entry in a ledger.
type account struct {
	key      uint64
	amount   // zero if the key has no live entry
	deadline time.Duration
	busy     bool // a call for the key is under way
}

type expiring struct {
	*account
	at time.Duration
}

type deadlineHeap []expiring

func (h deadlineHeap) Len() int           { return len(h) }
func (h deadlineHeap) Less(i, j int) bool { return h[i].at < h[j].at }
func (h deadlineHeap) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }
func (h *deadlineHeap) Push(x any)        { *h = append(*h, x.(expiring)) }
func (h *deadlineHeap) Pop() (x any) {
	x, *h = (*h)[len(*h)-1], (*h)[:len(*h)-1]
	return x
}

func (l *ledger) clock() time.Duration { return time.Duration(l.now.Load()) }

// begin lets some time pass, and reports whether the account may hold so much. Until
// end, it counts as the larger of that and what it held.
func (l *ledger) begin(a *account, wanted amount, passed time.Duration) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	for now := time.Duration(l.now.Add(int64(passed))); len(l.deadlines) > 0 && l.deadlines[0].at <= now; {
		if e := heap.Pop(&l.deadlines).(expiring); !e.busy && e.deadline == e.at {
			l.live, e.amount = l.live.minus(e.amount), amount{}
		}
	}
	both := amount{max(a.entries, wanted.entries), max(a.bytes, wanted.bytes)}
	live := l.live.minus(a.amount).plus(both)
	if live.entries > l.limit.entries || live.bytes > l.limit.bytes {
		return false
	}
	l.live, a.amount, a.busy = live, both, true
	return true
}

func (l *ledger) end(a *account, held amount, ttl time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.live, a.amount, a.busy, a.deadline = l.live.minus(a.amount).plus(held), held, false, cache.Forever
	if ttl != cache.Forever {
		a.deadline = l.clock() + ttl
		heap.Push(&l.deadlines, expiring{a, a.deadline})
	}
}

// run keeps a cache as full as the promise allows, while about so many budgets
// are written to it.
func (w workload) run(t *testing.T, seed uint64, laps int64) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(w.processors))
	var l ledger
	w.Clock = l.clock
	value := make([]byte, w.MaxBytes/8)
	fits, percent := w.fits(t, value), int64(75)
	if w.ttls.timed > 0 {
		percent = 60
	}
	l.limit = amount{fits.entries * percent / 100, fits.bytes * percent / 100}
	c := newCache(t, w.Options)
	defer c.Close()

	var keys atomic.Uint64
	var written atomic.Int64
	var group sync.WaitGroup
	step := time.Duration(fitTime / float64(fits.entries))
	for g := range w.goroutines {
		group.Add(1)
		go func() {
			defer group.Done()
			r := rand.New(rand.NewPCG(seed, uint64(g)))
			accounts := make([]account, l.limit.entries/int64(w.goroutines)+1)
			hot := int(w.hotShare*float64(len(accounts)-1)) + 1
			for i := int64(0); written.Load() < laps*w.MaxBytes && i < 4*laps*max(fits.entries, 200)/int64(w.goroutines); i++ {
				a, choice := &accounts[r.IntN(hot)], r.IntN(16)
				if i < int64(len(accounts)) || i%8 == 0 { // the others are written only when they have no entry
					a, choice = &accounts[i%int64(len(accounts))], 16
				}
				l.begin(a, amount{}, step)
				held, ttl := a.amount, w.ttls.draw(r)
				if held.entries == 0 {
					a.key = keys.Add(1)
				}
				key := numbered(a.key)
				size := w.sizes.draw(r)
				switch wanted := (amount{1, int64(8 + size)}); {
				case choice < w.deletes:
					c.Delete(key)
					l.end(a, amount{}, cache.Forever)
				case choice < w.deletes+w.touches:
					c.Touch(key, ttl)
					l.end(a, held, ttl)
				case (choice < 16 || held.entries == 0) && l.begin(a, wanted, 0):
					if err := c.SetTTL(key, value[:size], ttl); err != nil {
						t.Error(err)
					}
					written.Add(max(wanted.bytes, w.MaxBytes/fits.entries/2))
					l.end(a, wanted, ttl)
				case a.deadline == cache.Forever || held.entries == 0:
					c.Get(nil, key)
					l.end(a, held, cache.Forever)
				default:
					l.end(a, held, a.deadline-l.clock())
				}
			}
		}()
	}
	group.Wait()
	t.Logf("%.1f budgets written, %d%% live at the end", float64(written.Load())/float64(w.MaxBytes), 100*l.live.bytes/fits.bytes)
	if s := c.Stats(); s.Evictions > 0 {
		t.Errorf("%d evictions, %d for the index, where %+v fit and %+v are live\n%+v", s.Evictions, s.IndexEvictions, fits, l.live, w)
	}
	must(t, c.Audit())
}

func TestALiveSetThatFitsIsKept(t *testing.T) {
	for seed := range uint64(*keepSeeds) {
		w := randomWorkload(seed)
		if quick := w.MaxBytes == 1<<20 && w.sizes.high >= 1000; quick || seed < 2 || !testing.Short() {
			t.Run(fmt.Sprint(seed), func(t *testing.T) { w.run(t, seed, 6) })
		}
	}
}
