//go:build sched

package cache

import (
	"fmt"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/offheap/offheap/cache/internal/log"
	"github.com/offheap/offheap/internal/sched"
)

// A death is a shared Cache, what it is filled with, and the calls during which a
// process is killed.
type death struct {
	name string
	tiny
	before, victim script
}

var deaths = func() []death {
	roomy, list := tiny{segments: 12, lanes: 2, keys: twoBuckets}, tiny{segments: 12, lanes: 2, keys: oneHash}
	quick, oneLane := roomy, tiny{segments: 12, keys: twoBuckets}
	quick.silent = true
	full := func(p Policy, silent bool) tiny { return tiny{segments: 4, policy: p, silent: silent} }
	return []death{
		{"new", roomy, "set1", "set0 set2@5"},
		{"newQuick", quick, "set1", "set0 set2@5"},
		{"overwrite", roomy, "set0-1", "set0"},
		{"overwriteQuick", quick, "set0-1@5", "set0@7"},
		{"resize", oneLane, "set0-1/200", "set0/300 set1"},
		{"long", roomy, "set0/340 set1/200", "set1/350 set0/345"},
		{"chain", roomy, "set0/600 set1", "set0/1100@5 set2/400"},
		{"delete", roomy, "set0 set1/600 set2/345", "del0-2"},
		{"touch", roomy, "set0 set1@3 set2/600@9", "touch0-2@5"},
		{"update", oneLane, "set0-1", "swap0 swap1/40 swap2"},
		{"stream", roomy, "set0/600 set1", "stream0/1100 stream2/100"},
		{"reader", roomy, "set0/1100 set1", "read0"},
		{"load", roomy, "set1", "load0"},
		{"list", list, "set0-6", "set7-9 set8 del7 del8 set7/20 del7 del9"},
		{"evict", full(FIFO, false), "set0-11/120", "set12-15/300"},
		{"evictQuick", full(FIFO, true), "set0-13/100", "set14-15/100 set0-5/100"},
		{"evictChain", full(FIFO, false), "set0/600 set1/345 set2-4/300", "set5/1100 set6/300"},
		{"spare", full(Popular, false), "set0/345 set1/600 set2-7/120 get0-4", "set8-11/300"},
		{"promote", full(Adaptive, false), "set0/600 set1-9/120 get0-4", "set10-13/300 set5/120"},
		{"compact", full(FIFO, false), "set0-11/120 del0 del2 del4 del6", "set12-15/200"},
		{"expire", full(FIFO, false), "set0/600@1 set2-7/120@1 tick", "set8-10/300 reap"},
		{"renewed", full(FIFO, false), "set2-4/300 set1/512@1 touch1@9 tick", "set5-7/300"},
		{"grow", tiny{segments: 14, lanes: 2, pages: 1}, "set0-2 set3/600", "set4-8 set0-4"},
		{"growLists", tiny{segments: 14, lanes: 2, pages: 3, keys: twoBuckets}, "set1 set3 set5 set7 set9 set11 set13 set15 set0", "index4"},
		{"shrink", tiny{segments: 14, lanes: 2, pages: 4}, "set0-9", "index2 index1"},
		{"flush", roomy, "set0-3/300", "set4-5/300"},
		{"close", roomy, "set0/600 set1", "set2 close"},
	}
}()

// contents are what each key has.
type contents [maxKeys]struct {
	id   int
	left time.Duration
}

// contents counts no hit, so it changes nothing.
func (p *process) contents() (all contents) {
	for key := range all {
		b, seen, due := p.lookAt(nil, p.name(key))
		if all[key].id = bytesID(key, b, seen.Live); all[key].id != 0 {
			all[key].left = p.clock.Left(due)
		}
	}
	return all
}

// A deathbed is one run of a death.
type deathbed struct {
	*host
	victim, witness *process
	calls           []call
	// stages are the contents before each call and after the last, if nobody is killed.
	stages []contents
	left   contents // by the victim
}

func (d death) build(t *testing.T, scenario func(*deathbed)) func(*sched.Run) {
	before, calls := d.before.numbered(1), d.victim.numbered(50)
	begin := func(r *sched.Run) *deathbed {
		h := newHost(r, d.tiny)
		b := &deathbed{host: h, victim: h.start(), witness: h.start(), calls: calls}
		b.victim.doAll(before)
		return b
	}
	var stages []contents
	return func(r *sched.Run) {
		if stages == nil {
			b := begin(r)
			stages = append(stages, b.witness.contents())
			for _, c := range calls {
				b.victim.do(c)
				stages = append(stages, b.witness.contents())
			}
			if s := b.witness.Stats(); d.segments < 12 && s.Evictions+s.Expirations == 0 {
				t.Fatalf("%d entries are evicted, and %d expire", s.Evictions, s.Expirations)
			}
		}
		b := begin(r)
		b.stages = stages
		scenario(b)
	}
}

// kill runs the victim. Each key must then be as it was before the call in which it
// died, or as that would have left it. The victim's lock is still held when they are
// read, so a read that waited for it would never end.
func (b *deathbed) kill() {
	var i int
	b.run.Mortal(func() {
		for i = range b.calls {
			b.victim.do(b.calls[i])
		}
	})
	b.left = b.witness.contents()
	for key, has := range b.left {
		// To make room for its key, a write may evict that very key.
		own := key == b.calls[i].key && has.id == 0 && b.segments < 12
		if was, will := b.stages[i][key], b.stages[i+1][key]; has != was && has != will && !own {
			b.run.Failf("key %d has %+v, between %+v and %+v", key, has, was, will)
		}
	}
	b.victim.exit()
}

// unchanged requires recovery to have kept every entry.
func (b *deathbed) unchanged(p *process) {
	if has := p.contents(); has != b.left {
		b.run.Failf("recovery changed the entries from\n%v to\n%v", b.left, has)
	}
}

// aftermath is each kind of write, between checks that nothing has leaked.
var aftermath = script("audit set15/1100 stream14/1100 set0-9/200 load13 read14 audit").numbered(100)

// recoveries are the ways in which what a dead process held comes to be repaired.
var recoveries = []struct {
	name    string
	recover func(*process)
}{
	{"wait", func(p *process) { // for a lane and each latch, changing nothing
		for key := range 4 {
			p.Touch(p.name(maxKeys+key), Forever)
		}
	}},
	{"open", func(p *process) { p.join() }},
}

func TestSchedKill(t *testing.T) {
	o := sched.Options{MinSchedules: 20, MaxSteps: 100_000}
	for _, d := range deaths {
		t.Run(d.name, func(t *testing.T) {
			sched.Explore(t, o, d.build(t, func(b *deathbed) {
				b.run.Go(b.kill)
				b.run.Check(func() {
					b.witness.do(call{verb: "audit"})
					b.unchanged(b.witness)
					b.witness.doAll(aftermath)
				})
			}))
		})
	}
}

// Writes go on with no patrol before them, and no Open.
func TestSchedKillAndWrite(t *testing.T) {
	writes := script("set0-3/24 stream4/1100 set5/1100 set6-15/200").numbered(150)
	for _, d := range deaths {
		t.Run(d.name, func(t *testing.T) {
			sched.Explore(t, sched.Options{MinSchedules: 20, MaxSteps: 100_000}, d.build(t, func(b *deathbed) {
				b.run.Go(b.kill)
				b.run.Check(func() {
					for _, c := range writes {
						b.witness.do(c)
						if id, _ := b.witness.getTTL(c.key); id != c.id {
							b.run.Failf("key %d has value %d, just after %d was stored", c.key, id, c.id)
						}
					}
					b.witness.do(call{verb: "audit"})
				})
			}))
		})
	}
}

// The next to open the cache takes the dead one's place, beside another or alone.
func TestSchedKillAndOpen(t *testing.T) {
	for _, d := range deaths {
		for _, alone := range []bool{false, true} {
			if !exhaustive && !slices.Contains([]string{"overwrite", "stream", "reader", "load"}, d.name) {
				continue
			}
			t.Run(fmt.Sprintf("%s/alone=%v", d.name, alone), func(t *testing.T) {
				sched.Explore(t, sched.Options{MinSchedules: 20, MaxSteps: 100_000}, d.build(t, func(b *deathbed) {
					b.run.Go(b.kill)
					b.run.Check(func() {
						if alone {
							b.witness.exit()
						}
						heir := b.start()
						b.unchanged(heir)
						heir.doAll(aftermath)
					})
				}))
			})
		}
	}
}

// Whoever recovers is killed too. There are too many pairs of steps to try them all
// each time.
func TestSchedKillTheRescuer(t *testing.T) {
	for _, d := range deaths {
		for _, how := range recoveries {
			t.Run(d.name+"/"+how.name, func(t *testing.T) {
				explore := sched.Random
				if exhaustive || d.name == "overwriteQuick" && how.name == "wait" {
					explore = sched.Explore
				}
				explore(t, sched.Options{Schedules: 40, MinSchedules: 40, MaxSteps: 100_000}, d.build(t, func(b *deathbed) {
					rescuer := b.start()
					if how.name == "open" {
						rescuer.exit()
					}
					b.run.Go(func() {
						b.kill()
						b.run.Mortal(func() { how.recover(rescuer) })
					})
					b.run.Check(func() {
						b.unchanged(b.witness)
						rescuer.exit()
						b.witness.do(call{verb: "audit"})
						b.unchanged(b.witness)
					})
				}))
			})
		}
	}
}

// A register checks the reads of keys that several write. A write that is killed never
// ends, so it may take effect or not.
type register struct {
	run    *sched.Run
	writes []*span
}

type span struct{ key, id, start, end int }

func (g *register) write(p *process, c call) {
	s := &span{c.key, c.id, g.run.Now(), math.MaxInt}
	if c.verb == "del" {
		s.id = 0
	}
	if slices.Contains([]string{"set", "stream", "swap", "load", "del"}, c.verb) {
		g.writes = append(g.writes, s)
	}
	if p.do(c); c.verb != "load" { // which may store nothing
		s.end = g.run.Now()
	}
}

// read requires a key's value to be one that was not replaced before the read began.
func (g *register) read(p *process, key int) {
	start := g.run.Now()
	id, _ := p.getTTL(key)
	replaced := func(end int) bool {
		return slices.ContainsFunc(g.writes, func(s *span) bool { return s.key == key && s.start > end && s.end < start })
	}
	mayMiss := p.segments < 12 || p.host.now > 0 || p.Stats().Evictions > 0 || !replaced(0)
	if !(id == 0 && mayMiss) && !slices.ContainsFunc(g.writes, func(s *span) bool { return s.key == key && s.id == id && !replaced(s.end) }) {
		g.run.Failf("key %d has value %d", key, id)
	}
}

// Others are in the middle of their own calls, and race to recover. One of them may be
// killed too.
func TestSchedKillInCompany(t *testing.T) {
	others := [][]call{
		script("set0/24 read1 set3/600 del2 set1").numbered(100),
		script("read0 set2/345 stream1/600 swap0").numbered(120),
		script("set5/300 del0 set7/300 read0 set4").numbered(140),
	}
	o := sched.Options{Schedules: 60, MaxSteps: 400_000}
	if exhaustive {
		o.Schedules = 10_000
	}
	for _, d := range deaths {
		t.Run(d.name, func(t *testing.T) {
			before, calls := d.before.numbered(1), d.victim.numbered(50)
			sched.Random(t, o, func(r *sched.Run) {
				h, g := newHost(r, d.tiny), register{run: r}
				victim, second, witness := h.start(), h.start(), h.start()
				work := func(p *process, calls []call) {
					for _, c := range calls {
						if g.write(p, c); c.verb != "close" {
							g.read(p, c.key)
						}
					}
				}
				for _, c := range before {
					g.write(victim, c)
				}
				r.Go(func() { r.Mortal(func() { work(victim, calls) }); victim.exit() })
				r.Go(func() { r.Mortal(func() { work(second, others[0]) }); second.exit() })
				r.Go(func() { work(witness, others[1]) })
				r.Go(func() { work(witness, others[2]) })
				r.Check(func() {
					witness.do(call{verb: "audit"})
					for key := range maxKeys {
						g.read(witness, key)
					}
				})
			})
		})
	}
}

// Two find the same dead process at once.
func TestSchedKillAndRace(t *testing.T) {
	writes := [][]call{script("set0").numbered(100), script("set2").numbered(120)}
	sched.Explore(t, sched.Options{Preemptions: 1, MinSchedules: 100}, func(r *sched.Run) {
		h := newHost(r, tiny{segments: 12, keys: twoBuckets})
		dead, rescuers := h.start(), []*process{h.start(), h.start()}
		log.Abandon(dead.log.Load(), dead.name(0))
		dead.exit()
		for i, p := range rescuers {
			r.Go(func() { p.doAll(writes[i]) })
		}
		r.Check(func() {
			if n := rescuers[0].Stats().Recoveries; n != 1 {
				r.Failf("%d recoveries from one death", n)
			}
			rescuers[0].do(call{verb: "audit"})
		})
	})
}
