//go:build sched

package index

import (
	"math/rand/v2"
	"testing"

	"github.com/offheap/offheap/internal/atomics"
	"github.com/offheap/offheap/internal/sched"
)

// The hashes of a crowd's two buckets. Their tags are equal.
const left, right = 0, 1 << 63

// in returns a key whose location follows from its bucket and order.
func in(hash uint64, order uint32) key { return key{hash, order, Location(hash>>50) + Location(order)} }

// A crowd is an index of two buckets whose slots are full, so that every key
// goes to a list. Both are about to wrap their versions.
type crowd struct {
	*set
	run *sched.Run
}

func newCrowd(r *sched.Run, cells int, keys ...key) crowd {
	c := crowd{newSet(sched.System{}, 2, cells, atomics.Shared), r}
	for i := range c.buckets {
		for j := range bucketSlots {
			c.buckets[i].slots[j].Store(uint64(NewSlot(2, MaxLocation)))
		}
		c.buckets[i].control.Store(uint64(^(oneVersion - 1)))
	}
	c.mustAdd(keys...)
	r.Check(func() {
		if _, err := c.audit(); err != nil {
			r.Failf("%v", err)
		}
	})
	return c
}

func (c crowd) mustAdd(keys ...key) {
	for _, k := range keys {
		if !c.add(k) {
			c.run.Failf("no room for %+v", k)
		}
	}
}

func (c crowd) mustHave(keys ...key) {
	for _, k := range keys {
		if !c.has(k) {
			c.run.Failf("%+v was there throughout, and is missed", k)
		}
	}
}

func (c crowd) mustYield(keys ...key) {
	seen := c.count()
	for _, k := range keys {
		if seen[k.at] != 1 {
			c.run.Failf("%+v was there throughout, and is yielded %d times", k, seen[k.at])
		}
	}
}

// changes disturb the left list, of a root and orders 6, 7, 13 and 36, on the
// way to order 13. Multiples of 6 are tall.
var (
	listed  = []key{in(left, 1), in(left, 6), in(left, 7), in(left, 13), in(left, 36)}
	stays   = in(left, 13)
	changes = map[string]func(crowd){
		"insertBefore":    func(c crowd) { c.mustAdd(in(left, 12), in(left, 8)) },
		"reuseFurtherOn":  func(c crowd) { c.remove(in(left, 7)); c.mustAdd(in(left, 19)) },
		"reuseTall":       func(c crowd) { c.remove(in(left, 6)); c.mustAdd(in(left, 42)) },
		"reuseElsewhere":  func(c crowd) { c.remove(in(left, 7)); c.mustAdd(in(right, 7)) },
		"refillRoot":      func(c crowd) { c.remove(in(left, 1)); c.mustAdd(in(left, 50)) },
		"equalOrder":      func(c crowd) { c.mustAdd(key{left, 13, 99}); c.remove(key{left, 13, 99}) },
		"pruneTombstones": func(c crowd) { c.empty(in(left, 6)); c.remove(in(left, 7)) },
	}
)

func forChanges(t *testing.T, explore func(testing.TB, sched.Options, func(*sched.Run)) int, o sched.Options, read func(crowd)) {
	for name, change := range changes {
		t.Run(name, func(t *testing.T) {
			explore(t, o, func(r *sched.Run) {
				c := newCrowd(r, 8, listed...)
				r.Go(func() { change(c) })
				r.Go(func() { read(c) })
			})
		})
	}
}

func TestSchedLookup(t *testing.T) {
	forChanges(t, sched.Explore, sched.Options{Preemptions: 2, MinSchedules: 1000}, func(c crowd) { c.mustHave(stays) })
}

func TestSchedAll(t *testing.T) {
	forChanges(t, sched.Explore, sched.Options{Preemptions: 1, MinSchedules: 100}, func(c crowd) { c.mustYield(stays, in(left, 36)) })
}

func TestFreezeReads(t *testing.T) {
	forChanges(t, sched.Freeze, sched.Options{MinSchedules: 20}, func(c crowd) {
		c.mustHave(stays)
		c.mustYield(stays)
	})
}

// The buckets share a pool of cells, and nothing else.
func TestFreezeOtherBucket(t *testing.T) {
	sched.Freeze(t, sched.Options{Preemptions: 1, MinSchedules: 1000}, func(r *sched.Run) {
		c := newCrowd(r, 4, in(left, 1), in(left, 6))
		r.Go(func() { c.remove(in(left, 6)); c.mustAdd(in(left, 7)) })
		r.Go(func() { c.mustAdd(in(right, 2)); c.remove(in(right, 2)) })
	})
}

func TestSchedWritersOfOneBucket(t *testing.T) {
	sched.Explore(t, sched.Options{Preemptions: 2, MinSchedules: 100}, func(r *sched.Run) {
		c := newCrowd(r, 4, in(left, 1), in(left, 6))
		r.Go(func() { c.mustAdd(in(left, 7)) })
		r.Go(func() { c.remove(in(left, 6)); c.mustAdd(in(left, 8)) })
		r.Check(func() { c.mustHave(in(left, 1), in(left, 7), in(left, 8)) })
	})
}

// A hit that is counted meanwhile neither saves an entry nor gives it two owners.
func TestSchedOneRemoverWins(t *testing.T) {
	sched.Explore(t, sched.Options{Preemptions: 2, MinSchedules: 100}, func(r *sched.Run) {
		k, wins := in(left, 1), 0
		c := newCrowd(r, 1, k)
		ref, slot := c.locate(k)
		r.Go(func() { ref.CompareAndSwap(c.mode, slot, slot.WithHits(1)) })
		for range 2 {
			r.Go(func() {
				if c.empty(k) {
					wins++
				}
			})
		}
		r.Check(func() {
			if wins != 1 || c.has(k) {
				r.Failf("%d removers won, and found is %v", wins, c.has(k))
			}
		})
	})
}

// Close zeroes an index under its readers, which must end without a fault.
func TestSchedZeroedUnderReader(t *testing.T) {
	sched.Explore(t, sched.Options{Preemptions: 2, MinSchedules: 100}, func(r *sched.Run) {
		c := newCrowd(r, 8, listed...)
		r.Go(func() { c.has(stays); c.count() })
		r.Go(func() { c.arena.Release(0, c.arena.Size()) })
	})
}

// Each writer adds and removes keys of its own, and knows which are there.
func TestSchedRandom(t *testing.T) {
	const writers = 3
	sched.Random(t, sched.Options{Schedules: 3000, Seed: 1}, func(r *sched.Run) {
		c := newCrowd(r, 24, listed...)
		for w := range uint32(writers) {
			r.Go(func() {
				choose, there := rand.New(rand.NewPCG(uint64(w), 2)), map[key]bool{}
				for range 10 {
					k := in([]uint64{left, right}[choose.IntN(2)], 6+3*choose.Uint32N(3))
					k.at += Location(100 * (w + 1))
					if c.has(k) != there[k] {
						r.Failf("%+v: found is %v", k, !there[k])
					}
					if there[k] = !there[k]; there[k] {
						c.mustAdd(k)
					} else {
						c.remove(k)
					}
				}
			})
		}
		r.Go(func() { c.mustHave(listed...); c.mustYield(listed...) })
	})
}
