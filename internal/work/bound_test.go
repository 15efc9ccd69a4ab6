//go:build work

package work_test

import (
	"encoding/binary"
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"runtime"
	"testing"
	"time"

	"github.com/offheap/offheap/arena"
	"github.com/offheap/offheap/cache"
	"github.com/offheap/offheap/internal/work"
)

var seeds = flag.Int("seeds", 36, "how many workloads the tests of the bound try")

// counts is an amount of each kind of work.
type counts = [work.Kinds]int64

// A subject is a Cache or a Table, whose keys are numbers. A Table ignores sizes.
type subject struct {
	set   func(key uint64, size int, ttl time.Duration) error
	get   func(key uint64)
	touch func(key uint64, ttl time.Duration)
	del   func(key uint64)
	close func() error
}

var (
	zeros      = make([]byte, 16<<20)
	smallPages = arena.Options{HugePages: arena.HugeNever}
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func cacheSubject(c *cache.Cache) subject {
	var b [8]byte
	name := func(key uint64) string { return cache.Key(binary.LittleEndian.AppendUint64(b[:0], key)) }
	return subject{
		func(key uint64, size int, ttl time.Duration) error { return c.SetTTL(name(key), zeros[:size-8], ttl) },
		func(key uint64) { c.GetRange(nil, name(key), 0, 0) },
		func(key uint64, ttl time.Duration) { c.Touch(name(key), ttl) },
		func(key uint64) { c.Delete(name(key)) },
		c.Close,
	}
}

func tableSubject[V any](o cache.TableOptions[uint64, V]) subject {
	t := must(cache.NewTable(o))
	return subject{
		func(key uint64, _ int, ttl time.Duration) error { return t.SetTTL(key, *new(V), ttl) },
		func(key uint64) { t.Get(key) },
		func(key uint64, ttl time.Duration) { t.Touch(key, ttl) },
		func(key uint64) { t.Delete(key) },
		t.Close,
	}
}

// A run takes a subject through phases, on each processor in turn, and checks the work of each call.
type run struct {
	subject
	t          *testing.T
	rand       *rand.Rand
	processors int
	room       uint64 // in entries, roughly
	size       func(key uint64) int
	bound      func(size int) counts
	now        time.Duration
	next       uint64 // the first key that has not been written
	phase      string
	worst      [work.Kinds]float64 // as a share of the bound
}

func (r *run) clock() time.Duration { return r.now }

func (r *run) call(size int, f func()) {
	work.Processor, work.Counts = (work.Processor+1)%r.processors, counts{}
	f()
	for kind, most := range r.bound(size) {
		if most != 0 && work.Counts[kind] > most {
			r.t.Fatalf("%s: a call on %d bytes did %v, and the bound is %v", r.phase, size, work.Counts, r.bound(size))
		} else if most != 0 {
			r.worst[kind] = max(r.worst[kind], float64(work.Counts[kind])/float64(most))
		}
	}
}

func (r *run) write(key uint64, ttl time.Duration) {
	r.call(r.size(key), func() {
		if err := r.set(key, r.size(key), ttl); err != nil && err != cache.ErrFull {
			r.t.Fatal(err)
		}
	})
}

// add writes so many times the room in new keys, and reads each again soon after.
func (r *run) add(rooms float64, ttl func() time.Duration) {
	for range uint64(rooms*float64(r.room)) + 1 {
		r.write(r.next, ttl())
		r.get(r.next - min(r.next, r.room/128))
		r.next++
	}
}

// recent calls f for the keys that may still be there, oldest first.
func (r *run) recent(f func(key uint64)) {
	for key := r.next - min(r.next, 2*r.room); key < r.next; key++ {
		f(key)
	}
}

func always(ttl time.Duration) func() time.Duration { return func() time.Duration { return ttl } }

var forever = always(cache.Forever)

// phases each end with new keys, which meet whatever the rest has left.
var phases = []struct {
	name string
	play func(*run)
}{
	{"renewed by Sets", func(r *run) {
		r.add(1.2, always(time.Minute))
		r.recent(func(key uint64) { r.write(key, time.Hour) })
		r.now += 2 * time.Minute
		r.add(0.3, always(time.Hour))
	}},
	{"renewed by Touch", func(r *run) {
		r.add(1.2, always(time.Minute))
		r.recent(func(key uint64) { r.call(r.size(key), func() { r.touch(key, time.Hour) }) })
		r.now += 2 * time.Minute
		r.add(0.3, forever)
	}},
	{"all hot", func(r *run) {
		r.add(1.2, forever)
		for range 3 {
			r.recent(r.get)
		}
		r.add(0.3, forever)
	}},
	{"all expire", func(r *run) {
		r.add(1.2, always(time.Minute))
		r.now += time.Hour
		r.add(1.2, forever)
	}},
	{"a few expire", func(r *run) {
		r.add(1.2, func() time.Duration { return pick(r.rand, time.Minute, 50*time.Hour, 50*time.Hour, cache.Forever) })
		r.add(1, func() time.Duration { return time.Minute << (min(1, r.rand.IntN(100)) * 20) })
		r.now += time.Hour
		r.add(0.3, forever)
	}},
	{"mixed TTLs", func(r *run) {
		r.add(2, func() time.Duration {
			r.now += time.Hour / time.Duration(r.room)
			return time.Duration(float64(time.Minute) * math.Pow(1000, r.rand.Float64()))
		})
	}},
	{"a run is purged", func(r *run) {
		r.add(1.2, forever)
		from := r.next - r.rand.Uint64N(r.room)
		for key := from; key < from+r.room/20; key++ {
			r.call(r.size(key), func() { r.del(key) })
		}
		r.add(1, forever)
	}},
	{"scattered deletes", func(r *run) {
		r.add(1.2, forever)
		r.recent(func(key uint64) {
			if r.rand.IntN(6) == 0 {
				r.call(r.size(key), func() { r.del(key) })
			}
		})
		r.add(0.5, forever)
	}},
	{"read-through", func(r *run) {
		for range 3 * r.room {
			key := r.next + uint64(math.Pow(float64(10*r.room), r.rand.Float64()))
			r.get(key)
			r.write(key, cache.Forever)
		}
		r.next += 10 * r.room
	}},
}

func pick[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

// forSeeds plays three phases for each seed, the first of which goes through them all.
func forSeeds(t *testing.T, open func(r *run, p cache.Policy, scale int) string) {
	for seed := range *seeds {
		r := &run{rand: rand.New(rand.NewPCG(uint64(seed), 24))}
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			r.t, r.processors = t, pick(r.rand, 2, 16, 64)
			defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(r.processors))
			p := []cache.Policy{cache.Adaptive, cache.Popular, cache.FIFO, cache.Adaptive}[seed/len(phases)%4]
			t.Logf("%v, %d processors, %s", p, r.processors, open(r, p, pick(r.rand, 1, 16)))
			defer r.close()
			for _, i := range []int{seed % len(phases), r.rand.IntN(len(phases)), r.rand.IntN(len(phases))} {
				r.phase = phases[i].name
				phases[i].play(r)
			}
			t.Logf("shares of the bound: %.2f", r.worst[:work.Headers+1])
		})
	}
}

// The bounds in this file are those of docs/guarantees.md.

func cacheBound(size int) counts {
	steps := int64(max(256, 2*size))
	return counts{work.Records: steps, work.BytesMoved: 128*steps + 32<<10, work.Headers: 4 * steps}
}

func TestACachesCallsDoBoundedWork(t *testing.T) {
	forSeeds(t, func(r *run, p cache.Policy, scale int) string {
		budget := int64(scale) * pick[int64](r.rand, 1<<20, 3<<20)
		low := pick(r.rand, 16, 50, 128, 128, 1000, 5000)
		spread := pick(r.rand, 1., 1, 2, 20, float64(budget/64)/float64(low))
		r.size = func(key uint64) int {
			u := float64(key*0x9e3779b97f4a7c15>>11) / (1 << 53)
			return int(float64(low) * math.Pow(spread, math.Pow(u, math.Log2(spread)+1)))
		}
		for total := int64(0); total < budget; r.room++ {
			total += int64(r.size(r.room) + 24)
		}
		r.bound = cacheBound
		r.subject = cacheSubject(must(cache.New(cache.Options{MaxBytes: budget, Policy: p, Clock: r.clock, Memory: smallPages})))
		return fmt.Sprintf("%d MiB, %d bytes and up to %.0f times that", budget>>20, low, spread)
	})
}

// forCaches plays each seed on an empty Cache with one of the budgets.
func forCaches(t *testing.T, stream uint64, budgets []int, play func(r *run, budget int)) {
	for seed := range *seeds / 3 {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			r := &run{t: t, rand: rand.New(rand.NewPCG(uint64(seed), stream)), bound: cacheBound}
			r.processors = pick(r.rand, 2, 16, 64)
			defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(r.processors))
			budget, p := pick(r.rand, budgets...), []cache.Policy{cache.Adaptive, cache.Popular, cache.FIFO}[seed%3]
			t.Logf("%v, %d processors, %d MiB", p, r.processors, budget>>20)
			r.subject = cacheSubject(must(cache.New(cache.Options{MaxBytes: int64(budget), Policy: p, Clock: r.clock, Memory: smallPages})))
			defer r.close()
			play(r, budget)
		})
	}
}

// The index grows and shrinks as the entries turn from small to large and back.
func TestAChangeOfSizeDoesBoundedWork(t *testing.T) {
	forCaches(t, 25, []int{1 << 20, 16 << 20}, func(r *run, budget int) {
		for i := range 4 {
			size := pick(r.rand, 16, 50, 128)
			if i%2 == 0 {
				size = pick(r.rand, 1000, 5000, budget/64)
			}
			r.phase = fmt.Sprintf("size %d of 4", i+1)
			r.room, r.size = uint64(budget/(size+24)), func(uint64) int { return size }
			r.add(1.3, forever)
		}
	})
}

// A large write makes room for its own bytes, and not for all the pages that the index has asked for.
func TestLargeWritesDoBoundedWorkWhileTheIndexGrows(t *testing.T) {
	forCaches(t, 26, []int{2 << 20, 32 << 20}, func(r *run, budget int) {
		r.phase, r.size = "garbage", func(uint64) int { return 16 + int(r.next%2) }
		for ; r.next < uint64(budget/24); r.next++ {
			r.write(0, cache.Forever)
		}
		r.phase, r.room = "growth", uint64(budget/100)
		r.size = func(key uint64) int {
			if key%1000 == 0 {
				return budget / 512
			}
			return 16
		}
		r.add(1, forever)
	})
}

func TestATablesCallsDoBoundedWork(t *testing.T) {
	forSeeds(t, func(r *run, p cache.Policy, scale int) string {
		o := cache.TableOptions[uint64, uint64]{MaxEntries: scale * pick(r.rand, 3000, 10_000), Policy: p, Clock: r.clock, Memory: smallPages}
		o.NoEvict = p == cache.FIFO && r.rand.IntN(2) == 0
		r.room, r.size = uint64(o.MaxEntries), func(uint64) int { return 16 }
		r.bound = func(int) counts { return counts{work.Records: 256, work.Headers: 1024} }
		r.subject = tableSubject(o)
		return fmt.Sprintf("%d entries, NoEvict %v", o.MaxEntries, o.NoEvict)
	})
}
