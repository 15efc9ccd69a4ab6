//go:build sched

package cache

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/offheap/offheap/cache/internal/engine"
	"github.com/offheap/offheap/cache/internal/log"
	"github.com/offheap/offheap/internal/atomics"
	"github.com/offheap/offheap/internal/sched"
)

// A load in one process must not put back what another process has made stale.
func TestSchedLeases(t *testing.T) {
	ctx := context.Background()
	type loader = func(context.Context, string) ([]byte, time.Duration, error)
	type action func(p *process, source loader) error
	var getOrLoad, batch, refresh, upload, set, del, purge, purgeOther, reset action
	getOrLoad = func(p *process, source loader) error {
		_, err := p.GetOrLoad(ctx, nil, p.name(0), source)
		return err
	}
	batch = func(p *process, source loader) error {
		_, err := p.GetOrLoadBatch(ctx, nil, []string{p.name(0)}, [][]byte{nil},
			func(ctx context.Context, keys []string, found func(string, []byte, time.Duration)) error {
				value, ttl, err := source(ctx, keys[0])
				found(keys[0], value, ttl)
				return err
			})
		return err
	}
	refresh = func(p *process, source loader) error { return p.Refresh(ctx, p.name(0), source) }
	upload = func(p *process, source loader) error { return p.SetFrom(p.name(0), loaderReader(source), 8, Forever) }
	set = func(p *process, _ loader) error { return p.setTTL(0, item{3, 8}, Forever) }
	del = func(p *process, _ loader) error { p.delete(0); return nil }
	purge = func(p *process, _ loader) error { p.DeletePrefix(p.name(0)); return nil }
	purgeOther = func(p *process, _ loader) error { p.DeletePrefix(p.name(1)); return nil }
	reset = func(p *process, _ loader) error { return p.Reset() }

	// The source has value 2, and then 3 from just before the second action.
	for _, c := range []struct {
		name          string
		first, second action
		cached        bool // the key begins with value 1
		silent        bool
		allowed       []int
	}{
		{"loadAndDelete", getOrLoad, del, false, false, []int{0, 3}},
		{"batchAndDelete", batch, del, false, false, []int{0, 3}},
		{"refreshAndDelete", refresh, del, true, false, []int{0, 3}},
		{"refreshAndSet", refresh, set, true, false, []int{3}},
		{"refreshAndQuickSet", refresh, set, true, true, []int{3}},
		{"loadAndPurge", getOrLoad, purge, false, false, []int{0, 3}},
		{"loadAndReset", getOrLoad, reset, false, false, []int{0, 3}},
		{"twoRefreshes", refresh, refresh, true, false, []int{3}},
		{"uploadAndDelete", upload, del, true, false, []int{0, 3}},
		{"uploadAndPurge", upload, purge, false, false, []int{0, 3}},
		{"uploadAndOtherPurge", upload, purgeOther, true, false, []int{2, 3}},
		{"uploadAndRefresh", upload, refresh, true, false, []int{3}},
		{"twoUploads", upload, upload, true, false, []int{3}},
		{"refreshAndOtherPurge", refresh, purgeOther, true, false, []int{2, 3}},
		{"refreshAndPurge", refresh, purge, true, false, []int{0, 3}},
		{"loadAndRefresh", getOrLoad, refresh, false, false, []int{3}},
	} {
		// A slow source lets the other thread run, at the cost of no preemption.
		explore := func(t *testing.T, slow bool) {
			sched.Explore(t, sched.Options{Preemptions: 1, MinSchedules: 30}, func(r *sched.Run) {
				h, truth := newHost(r, tiny{segments: 12, lanes: 2, silent: c.silent}), item{2, 8}
				a, b := h.start(), h.start()
				source := func(context.Context, string) ([]byte, time.Duration, error) {
					atomics.Yield()
					if slow {
						defer new(atomics.Backoff).Wait()
					}
					return itemBytes(0, truth), Forever, nil
				}
				if c.cached {
					a.do(call{verb: "set", item: item{1, 8}, ttl: Forever})
				}
				var errs [2]error
				r.Go(func() { errs[0] = c.first(a, source) })
				r.Go(func() {
					truth.id = 3
					errs[1] = c.second(b, source)
				})
				r.Check(func() {
					if id, _ := a.getTTL(0); !slices.Contains(c.allowed, id) || errs != [2]error{} {
						r.Failf("the key has value %d, want one of %v; the errors are %v", id, c.allowed, errs)
					}
					a.do(call{verb: "audit"})
				})
			})
		}
		t.Run(c.name, func(t *testing.T) { explore(t, false) })
		t.Run(c.name+"Slowly", func(t *testing.T) { explore(t, true) })
	}
}

// exploreOrSample is Explore for a scenario that has some 100,000 schedules. Unless the run is
// exhaustive, random ones stand in for those that need the last preemption.
func exploreOrSample(t *testing.T, o sched.Options, scenario func(*sched.Run)) {
	t.Helper()
	if exhaustive {
		sched.Explore(t, o, scenario)
		return
	}
	o.Preemptions, o.Schedules = o.Preemptions-1, 15_000
	t.Run("explored", func(t *testing.T) { sched.Explore(t, o, scenario) })
	t.Run("sampled", func(t *testing.T) { sched.Random(t, o, scenario) })
}

// A source counts the loads of key 0.
type source struct {
	calls int
}

// want requires a call to get the source's value.
func (s *source) want(r *sched.Run, p *process) {
	b, err := p.GetOrLoad(context.Background(), nil, p.name(0), func(context.Context, string) ([]byte, time.Duration, error) {
		s.calls++
		atomics.Yield()
		return itemBytes(0, item{7, 8}), Forever, nil
	})
	if id := bytesID(0, b, err == nil); id != 7 {
		r.Failf("got value %d, and %v", id, err)
	}
}

func TestSchedOneLoadForTheHost(t *testing.T) {
	exploreOrSample(t, sched.Options{Preemptions: 2, MinSchedules: 100}, func(r *sched.Run) {
		h, s := newHost(r, tiny{segments: 12, lanes: 2}), new(source)
		handles := []*process{h.start(), h.start()}
		for _, p := range handles {
			r.Go(func() { s.want(r, p) })
		}
		r.Check(func() {
			if handles[0].do(call{verb: "audit"}); s.calls != 1 {
				r.Failf("%d loads", s.calls)
			}
		})
	})
}

func TestSchedOneWaiterTakesOver(t *testing.T) {
	for name, end := range map[string]func(*process){
		"exit": (*process).exit,
		"close": func(p *process) {
			p.doAll(script("set1/600").numbered(1))
			p.host.reader, _ = p.NewReader(p.name(1))
			p.Close()
		},
	} {
		t.Run(name, func(t *testing.T) {
			sched.Random(t, sched.Options{Schedules: 400}, func(r *sched.Run) {
				h, s := newHost(r, tiny{segments: 12, lanes: 2}), new(source)
				holder, waiters := h.start(), []*process{h.start(), h.start()}
				holder.lease(0)
				for _, p := range waiters {
					r.Go(func() { s.want(r, p) })
				}
				r.Go(func() { end(holder) })
				r.Check(func() {
					if s.calls != 1 {
						r.Failf("%d loads", s.calls)
					}
				})
			})
		})
	}
}

// lease takes one as a load would, and keeps it.
func (p *process) lease(key int) engine.Lease {
	return orPanic(p.log.Load().Leases().Acquire(p.name(key), engine.ToFill)).Lease
}

// The loader, or the waiter, is killed after each of its steps.
func TestSchedKillALoaderOrAWaiter(t *testing.T) {
	for first := range 2 {
		sched.Explore(t, sched.Options{Preemptions: 1 - first, MinSchedules: 30, MaxSteps: 100_000}, func(r *sched.Run) {
			h, s := newHost(r, tiny{segments: 12, lanes: 2}), new(source)
			victim, survivor := h.start(), h.start()
			if first == 1 {
				lease := survivor.lease(0)
				defer r.Go(func() { survivor.log.Load().Leases().Release(survivor.name(0), lease); s.want(r, survivor) })
			} else {
				defer r.Go(func() { s.want(r, survivor) })
			}
			r.Go(func() { r.Mortal(func() { s.want(r, victim) }); victim.exit() })
			r.Check(func() {
				if survivor.do(call{verb: "audit"}); s.calls > 2 || !survivor.has(0) {
					r.Failf("%d loads, and the key is there: %v", s.calls, survivor.has(0))
				}
			})
		})
	}
}

// A write that is killed during a Refresh either stands, or never was.
func TestSchedKillAWriterDuringARefresh(t *testing.T) {
	for _, write := range []script{"set0", "set0/40", "del0", "stream0/600"} {
		t.Run(string(write[:3]), func(t *testing.T) {
			sched.Explore(t, sched.Options{MinSchedules: 20, MaxSteps: 100_000}, func(r *sched.Run) {
				h := newHost(r, tiny{segments: 12, lanes: 2, silent: true})
				victim, p := h.start(), h.start()
				p.doAll(script("set0").numbered(1))
				r.Go(func() {
					var left int
					err := p.Refresh(context.Background(), p.name(0), func(context.Context, string) ([]byte, time.Duration, error) {
						r.Mortal(func() { victim.doAll(write.numbered(3)) })
						victim.exit()
						left, _ = p.getTTL(0)
						return itemBytes(0, item{2, 8}), Forever, nil
					})
					if id, _ := p.getTTL(0); err != nil || left == 1 && id != 2 || left != 1 && id != left {
						r.Failf("the write left value %d, and then Refresh returned %v and left %d", left, err, id)
					}
				})
				r.Check(func() { p.do(call{verb: "audit"}) })
			})
		})
	}
}

// A loaderReader has the value that a loader gives at the time of the Read.
type loaderReader func(context.Context, string) ([]byte, time.Duration, error)

func (load loaderReader) Read(b []byte) (int, error) {
	value, _, err := load(context.Background(), "")
	return copy(b, value), err
}

// A write may let go of its latch to make room. A Refresh that it had kept out by then would
// return while the key still had its old value.
func TestSchedRefreshesThatNeedRoom(t *testing.T) {
	exploreOrSample(t, sched.Options{Preemptions: 2, MinSchedules: 30}, func(r *sched.Run) {
		h := newHost(r, tiny{segments: 4, lanes: 2, policy: FIFO, silent: true})
		handles := []*process{h.start(), h.start()}
		handles[0].doAll(script("set1-9/300 set0/200").numbered(1))
		for i, p := range handles {
			r.Go(func() {
				err := p.Refresh(context.Background(), p.name(0), func(context.Context, string) ([]byte, time.Duration, error) {
					return itemBytes(0, item{20 + i, 300}), Forever, nil
				})
				if id, _ := p.getTTL(0); id == 10 || err != nil {
					r.Failf("after Refresh returned %v, the key has value %d", err, id)
				}
			})
		}
	})
}

// A handle that is closed with a Reader open must give back what its write had taken.
func TestSchedCloseWithAReaderOpen(t *testing.T) {
	sched.Explore(t, sched.Options{Preemptions: 1, MinSchedules: 30}, func(r *sched.Run) {
		h := newHost(r, tiny{segments: 12, lanes: 2})
		old, next := h.start(), h.start()
		old.doAll(script("set1/600").numbered(1))
		reader, _ := old.NewReader(old.name(1))
		r.Go(func() { old.setTTL(0, item{2, 1100}, Forever) })
		r.Go(func() { old.Close() })
		r.Check(func() {
			next.doAll(script("audit set2/1100").numbered(3))
			reader.Close()
			next.do(call{verb: "audit"})
		})
	})
}

// Close frees all a handle's locks, even one with which it is probing a dead member's place.
func TestSchedCloseWhileReaping(t *testing.T) {
	sched.Explore(t, sched.Options{Preemptions: 1, MinSchedules: 30}, func(r *sched.Run) {
		h := newHost(r, tiny{segments: 12, lanes: 2})
		dead, closer, witness := h.start(), h.start(), h.start()
		dead.exit()
		var heir *process
		r.Go(func() { log.ReapDeadMembers(closer.log.Load()) })
		r.Go(func() {
			closer.do(call{verb: "close"})
			heir = h.start()
		})
		r.Check(func() {
			heir.do(call{verb: "audit"})
			witness.do(call{verb: "audit"})
		})
	})
}

// The hand moves a lease, unless leases have more than their share. Then the old value goes with it.
func TestSchedTheHandMeetsALease(t *testing.T) {
	for name, others := range map[string]int{"stays": 0, "goes": 15} {
		t.Run(name, func(t *testing.T) {
			sched.Explore(t, sched.Options{}, func(r *sched.Run) {
				p := newHost(r, tiny{segments: 6, policy: Popular, cells: 20}).start()
				r.Go(func() { p.has(0) })
				r.Go(func() {
					p.doAll(script("set0").numbered(1))
					err := p.Refresh(context.Background(), p.name(0), func(context.Context, string) ([]byte, time.Duration, error) {
						witness := p.lease(0) // which goes when the Refresh's own does
						for key := range others {
							p.lease(1 + key)
						}
						for _, c := range script(strings.Repeat("get0 set20/300 get0 set21/290 get0 del20 set22/300 set23/300 set24/300 get0 set25/300 set26/300 ", 2)).numbered(5) {
							if p.do(c); !p.log.Load().Leases().Stands(p.name(0), witness) && p.has(0) {
								r.Failf("the lease has gone, and the old value has not")
							}
						}
						return itemBytes(0, item{2, 8}), Forever, nil
					})
					if id, _ := p.getTTL(0); err != nil || id == 1 || (id == 2) != (others == 0) {
						r.Failf("Refresh returned %v, and left value %d", err, id)
					}
				})
			})
		})
	}
}

// A caller that comes after another process's write must not be given what a load from before it brings.
func TestSchedNobodyJoinsARevokedLoad(t *testing.T) {
	sched.Explore(t, sched.Options{Preemptions: 1, MinSchedules: 30}, func(r *sched.Run) {
		h, truth := newHost(r, tiny{segments: 12, lanes: 2}), item{1, 8}
		p, other := h.start(), h.start()
		source := func() item { defer atomics.Yield(); return truth }
		r.Go(func() { p.getOrLoad(0, source) })
		r.Go(func() {
			truth.id = 2
			other.delete(0)
			if id, _ := p.getOrLoad(0, source); id != 2 {
				r.Failf("got value %d", id)
			}
		})
	})
}
