//go:build sched

package ring_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/offheap/offheap/internal/sched"
	"github.com/offheap/offheap/ring"
)

// A stage is two tiny rings, on a System that overwrites what they release.
type stage struct {
	*sched.Run
	system *scrambler
	rings  [2]*intRing
	walks  [2][]node // of stageKey
}

// stageKey's owner is not node 0, which is what zeroed points would answer.
const stageKey = "key/2"

func newStage(r *sched.Run, fill byte) *stage {
	s := &stage{Run: r, system: &scrambler{fill: fill}}
	for i := range s.rings {
		nodes := fleet(3, i, i)
		s.rings[i] = must(ring.New(nodes, s.system.options(2)))
		if s.walks[i] = slices.Collect(s.rings[i].Walk(stageKey)); s.walks[i][0] == nodes[0] {
			r.Failf("stageKey belongs to node 0")
		}
	}
	return s
}

// expect fails unless got is the first n nodes of one ring's walk.
func (s *stage) expect(n int, got ...node) {
	if !slices.Equal(got, s.walks[0][:n]) && !slices.Equal(got, s.walks[1][:n]) {
		s.Failf("no one ring answers %v", got)
	}
}

func (s *stage) expectReleases(want int64) {
	if got := s.system.releases.Load(); got != want {
		s.Failf("%d releases, want %d", got, want)
	}
}

var readers = map[string]func(*stage, *ring.Live[int]){
	"Get": func(s *stage, l *ring.Live[int]) {
		n, _ := l.Get(stageKey)
		s.expect(1, n)
	},
	"Walk":  func(s *stage, l *ring.Live[int]) { s.expect(3, slices.Collect(l.Walk(stageKey))...) },
	"Batch": func(s *stage, l *ring.Live[int]) { s.expect(1, l.GetBatch(nil, []string{stageKey})...) },
	"Acquire": func(s *stage, l *ring.Live[int]) {
		n, lease, _ := must(l.Balancer(1)).Acquire(stageKey)
		lease.Release()
		s.expect(1, n)
	},
	"Previous": func(s *stage, l *ring.Live[int]) {
		if n, ok := l.Previous(stageKey); ok && n != s.walks[0][0] {
			s.Failf("Previous = %v", n)
		}
	},
}

var writers = map[string]func(*ring.Live[int], *intRing){
	"Swap": func(l *ring.Live[int], r *intRing) { l.Swap(r) },
	"Commit": func(l *ring.Live[int], r *intRing) {
		l.Migrate(r)
		l.SetFraction(1)
		l.Commit()
	},
	"Rollback": func(l *ring.Live[int], r *intRing) {
		l.Migrate(r)
		l.SetFraction(1)
		l.Rollback()
	},
}

// eachPair runs every reader, on a subset, against every writer.
func eachPair(t *testing.T, explore func(*testing.T, func(*sched.Run)), threads func(r *sched.Run, write, read func())) {
	for writerName, write := range writers {
		for readerName, read := range readers {
			t.Run(writerName+readerName, func(t *testing.T) {
				explore(t, func(r *sched.Run) {
					s := newStage(r, 0)
					live := ring.NewLive(s.rings[0])
					sub := must(live.Subset(func(node) bool { return true }))
					threads(r, func() { write(live, s.rings[1]) }, func() { read(s, sub) })
					r.Check(func() {
						s.expectReleases(1)
						live.Close()
						s.expectReleases(2)
					})
				})
			})
		}
	}
}

func TestSchedLiveSwap(t *testing.T) {
	eachPair(t,
		func(t *testing.T, scenario func(*sched.Run)) {
			sched.Explore(t, sched.Options{Preemptions: 2}, scenario)
		},
		func(r *sched.Run, write, read func()) { r.Go(write); r.Go(read) })
}

func TestSchedLiveSwapRandom(t *testing.T) {
	eachPair(t,
		func(t *testing.T, scenario func(*sched.Run)) {
			sched.Random(t, sched.Options{Schedules: 200, Seed: 1}, scenario)
		},
		func(r *sched.Run, write, read func()) { r.Go(write); r.Go(read); r.Go(read); r.Go(read) })
}

func freeze(t *testing.T, scenario func(*sched.Run)) {
	sched.Freeze(t, sched.Options{Preemptions: 1}, scenario)
}

func TestFreezeWriter(t *testing.T) {
	eachPair(t, freeze, func(r *sched.Run, write, read func()) { r.Go(write); r.Go(read) })
}

func TestFreezeReader(t *testing.T) {
	eachPair(t, freeze, func(r *sched.Run, write, read func()) {
		r.Go(read)
		r.Go(func() { write(); read() })
	})
}

// During Close, an answer is right or missing, whatever the released pages hold.
func TestSchedClose(t *testing.T) {
	for _, fill := range []byte{0, 0x03, 0xff} {
		t.Run(fmt.Sprint(fill), func(t *testing.T) {
			sched.Explore(t, sched.Options{Preemptions: 2, MinSchedules: 100}, func(r *sched.Run) {
				s := newStage(r, fill)
				s.rings[1].Close()
				r.Go(func() { s.rings[0].Close() })
				r.Go(func() {
					if n, ok := s.rings[0].Get(stageKey); ok {
						s.expect(1, n)
					}
					if sub, err := s.rings[0].Subset(func(node) bool { return true }); err == nil {
						n, _ := sub.Get(stageKey)
						s.expect(1, n)
						sub.Close()
					}
				})
				r.Go(func() {
					if walk := slices.Collect(s.rings[0].Walk(stageKey)); walk != nil {
						s.expect(3, walk...)
					}
					s.rings[0].Close()
				})
				r.Check(func() { s.expectReleases(2) })
			})
		})
	}
}

func TestFreezeRing(t *testing.T) {
	for name, stopped := range map[string]func(*intRing, string){
		"SetDown": func(r *intRing, name string) { r.SetDown(name, true) },
		"Close":   func(r *intRing, _ string) { r.Close() },
	} {
		t.Run(name, func(t *testing.T) {
			freeze(t, func(r *sched.Run) {
				s := newStage(r, 0)
				sub, walk := must(s.rings[0].Subset(func(node) bool { return true })), s.walks[0]
				r.Go(func() { stopped(s.rings[0], walk[2].Name) })
				r.Go(func() {
					sub.SetDown(walk[0].Name, true)
					if n, _ := sub.Get(stageKey); n != walk[1] {
						r.Failf("Get = %v, want %v", n, walk[1])
					}
				})
				r.Cleanup(func() { sub.Close(); s.rings[0].Close(); s.rings[1].Close() })
			})
		})
	}
}

func TestFreezeBalancer(t *testing.T) {
	freeze(t, func(r *sched.Run) {
		s := newStage(r, 0)
		b := must(s.rings[0].Balancer(1))
		r.Go(func() { b.Acquire(stageKey) })
		r.Go(func() { b.Acquire(stageKey) })
		r.Go(func() { b.AcquireFunc(stageKey, func(node) bool { return true }) })
		r.Check(func() {
			for _, n := range s.walks[0] {
				if load := b.Load(n.Name); load != 1 {
					r.Failf("%q has a load of %d, want 1", n.Name, load)
				}
			}
		})
		r.Cleanup(func() { s.rings[0].Close(); s.rings[1].Close() })
	})
}
