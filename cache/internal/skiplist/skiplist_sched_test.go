//go:build sched

package skiplist

import (
	"math/rand/v2"
	"testing"

	"github.com/offheap/offheap/internal/sched"
)

const left, right = 0, 1

// in returns a key whose id follows from its bucket and order.
func in(bucket int, order uint32) key { return key{bucket, order, uint64(1000*bucket) + uint64(order)} }

// A crowd is a set under the explorer.
type crowd struct {
	*set
	run *sched.Run
}

func newCrowd(r *sched.Run, cells int, keys ...key) crowd {
	c := crowd{newSet(sched.System{}, cells, 3), r}
	c.add(keys...)
	r.Check(func() {
		if err := c.audit(); err != nil {
			r.Failf("%v", err)
		}
	})
	return c
}

func (c crowd) mustHave(keys ...key) {
	for _, k := range keys {
		if !c.has(k) {
			c.run.Failf("%+v was there throughout, and is missed", k)
		}
	}
}

func (c crowd) mustVisit(keys ...key) {
	seen := c.count(left)
	for _, k := range keys {
		if seen[k.id] != 1 {
			c.run.Failf("%+v was there throughout, and is visited %d times", k, seen[k.id])
		}
	}
}

// changes disturb the left list, of a root and orders 6, 7, 13 and 36, on the way to
// order 13. Multiples of 6 are tall.
var (
	listed  = []key{in(left, 1), in(left, 6), in(left, 7), in(left, 13), in(left, 36)}
	stays   = in(left, 13)
	changes = map[string]func(crowd){
		"insertBefore":   func(c crowd) { c.add(in(left, 12), in(left, 8)) },
		"reuseFurtherOn": func(c crowd) { c.remove(in(left, 7)); c.add(in(left, 19)) },
		"reuseTall":      func(c crowd) { c.remove(in(left, 6)); c.add(in(left, 42)) },
		"reuseElsewhere": func(c crowd) { c.remove(in(left, 7)); c.add(in(right, 7)) },
		"refillRoot":     func(c crowd) { c.remove(in(left, 1)); c.add(in(left, 50)) },
		"equalOrder":     func(c crowd) { c.add(key{left, 13, 99}); c.remove(key{left, 13, 99}) },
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
	forChanges(t, sched.Explore, sched.Options{Preemptions: 2, MinSchedules: 500}, func(c crowd) { c.mustHave(stays) })
}

func TestSchedWalk(t *testing.T) {
	forChanges(t, sched.Explore, sched.Options{Preemptions: 1, MinSchedules: 50}, func(c crowd) { c.mustVisit(stays, in(left, 36)) })
}

func TestFreezeReads(t *testing.T) {
	forChanges(t, sched.Freeze, sched.Options{MinSchedules: 20}, func(c crowd) {
		c.mustHave(stays)
		c.mustVisit(stays)
	})
}

// A process may die after any store, so each leaves a sound list.
func TestFreezeLeavesASoundList(t *testing.T) {
	for name, change := range changes {
		t.Run(name, func(t *testing.T) {
			sched.Freeze(t, sched.Options{MinSchedules: 20}, func(r *sched.Run) {
				c := newCrowd(r, 8, listed...)
				frozen := true
				r.Go(func() {
					change(c)
					frozen = false
				})
				r.Go(func() {
					if _, err := c.sound(left); err != nil && frozen {
						r.Failf("%v", err)
					}
				})
			})
		})
	}
}

// The lists share their cells, and nothing else.
func TestFreezeOtherBucket(t *testing.T) {
	sched.Freeze(t, sched.Options{Preemptions: 1, MinSchedules: 500}, func(r *sched.Run) {
		c := newCrowd(r, 4, in(left, 1), in(left, 6))
		r.Go(func() { c.remove(in(left, 6)); c.add(in(left, 7)) })
		r.Go(func() { c.add(in(right, 2)); c.remove(in(right, 2)) })
	})
}

func TestSchedWritersOfOneBucket(t *testing.T) {
	sched.Explore(t, sched.Options{Preemptions: 2, MinSchedules: 100}, func(r *sched.Run) {
		c := newCrowd(r, 4, in(left, 1), in(left, 6))
		r.Go(func() { c.add(in(left, 7)) })
		r.Go(func() { c.remove(in(left, 6)); c.add(in(left, 8)) })
		r.Check(func() { c.mustHave(in(left, 1), in(left, 7), in(left, 8)) })
	})
}

// Close zeroes the lists under their readers, which must end without a fault.
func TestSchedZeroedUnderReader(t *testing.T) {
	sched.Explore(t, sched.Options{Preemptions: 2, MinSchedules: 50}, func(r *sched.Run) {
		s := newSet(sched.System{}, 8, 3)
		s.add(listed...)
		r.Go(func() { s.has(stays); s.count(left) })
		r.Go(func() { s.arena.Release(0, s.arena.Size()) })
	})
}

// Each writer adds and removes keys of its own, and knows which are there.
func TestSchedRandom(t *testing.T) {
	const writers = 3
	sched.Random(t, sched.Options{Schedules: 1500, Seed: 1}, func(r *sched.Run) {
		c := newCrowd(r, 24, listed...)
		for w := range uint64(writers) {
			r.Go(func() {
				choose, there := rand.New(rand.NewPCG(w, 2)), map[key]bool{}
				for range 10 {
					k := in(choose.IntN(2), 6+3*choose.Uint32N(3))
					k.id += 100 * (w + 1)
					if c.has(k) != there[k] {
						r.Failf("%+v: found is %v", k, !there[k])
					}
					if there[k] = !there[k]; there[k] {
						c.add(k)
					} else {
						c.remove(k)
					}
				}
			})
		}
		r.Go(func() { c.mustHave(listed...); c.mustVisit(listed...) })
	})
}
