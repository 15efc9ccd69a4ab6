//go:build sched

package lockfree_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/offheap/offheap/arena"
	"github.com/offheap/offheap/internal/sched"
	"github.com/offheap/offheap/lockfree"
)

// A script names a container and its threads, one letter a call:
//
//   - TryPush    P Push, forever    p Push, timed    b TryPushBatch of 2
//   - TryPop     G Pop, forever     g Pop, timed     d TryPopBatch of 2
//     x Close
//
// The calls in before are made first, alone. Counters start about to wrap.
type script struct {
	kind     kind
	capacity int
	before   string
	threads  string // separated by spaces
}

// An op is a finished call. Elements are bytes, so that a state is comparable.
type op struct {
	call     string
	elements string  // those pushed or popped
	limit    int     // the most that it could have moved
	closed   bool    // it reported ErrClosed
	overlaps *string // the letters of the calls that were under way during it
}

func (o op) String() string {
	return fmt.Sprintf("%s %v closed=%t", o.call, []byte(o.elements), o.closed)
}

type state struct {
	Elements string // the next to pop first
	Closed   bool
}

// step is the sequential container, with the exceptions that the documentation
// makes for calls that overlap.
func (s script) step(st state, o op) []state {
	n, could, closing := len(o.elements), 0, strings.Contains(*o.overlaps, "x")
	switch {
	case o.call == "close" && o.closed == st.Closed:
		return []state{{Closed: true}}
	case o.call == "close":
		return nil
	case closing && o.call == "push" && st.Closed:
		return []state{st}
	case closing && o.call == "pop" && n == 0:
		var next []state
		for lost := range min(o.limit, len(st.Elements)) + 1 {
			next = append(next, state{st.Elements[lost:], st.Closed})
		}
		return next
	case o.closed && !st.Closed:
		return nil
	case o.call == "push":
		if !st.Closed {
			could = s.capacity - len(st.Elements)
		}
		if s.kind == stack {
			st.Elements = o.elements + st.Elements
		} else {
			st.Elements += o.elements
		}
	case strings.HasPrefix(st.Elements, o.elements):
		could, st.Elements = len(st.Elements), st.Elements[n:]
	default:
		return nil
	}
	mayFallShort := *o.overlaps != "" && (s.kind == mpmc || s.kind == stack && o.call == "push" || n > 0)
	if could = min(could, o.limit); n > could || n < could && !mayFallShort {
		return nil
	}
	return []state{st}
}

// A player makes a script's calls on one container, and records them.
type player struct {
	run     *sched.Run
	c       container[item]
	history *sched.History[state, op]
	lastID  int
	active  map[*string]rune
}

func (p *player) play(calls string) {
	for _, letter := range calls {
		p.history.Do(func() op {
			overlaps := new(string)
			for theirs, other := range p.active {
				*theirs += string(letter)
				*overlaps += string(other)
			}
			p.active[overlaps] = letter
			defer delete(p.active, overlaps)
			o := p.call(letter)
			o.overlaps = overlaps
			return o
		})
	}
}

func (p *player) call(letter rune) op {
	p.lastID += 2
	buf := []item{itemOf(p.lastID - 1), itemOf(p.lastID)}
	timeout := time.Hour
	if letter == 'P' || letter == 'G' {
		timeout = lockfree.Forever
	}
	o := op{call: "push", limit: 1}
	var n int
	var err error
	switch letter {
	case 'x':
		o.call, err = "close", p.c.Close()
	case '+':
		n = count(p.c.TryPush(buf[0]))
	case 'P', 'p':
		err = p.c.(queue).Push(buf[0], timeout)
		n = count(err == nil)
	case 'b':
		o.limit, n = 2, p.c.(*lockfree.SPSC[item]).TryPushBatch(buf)
	case '-':
		var ok bool
		buf[0], ok = p.c.TryPop()
		o.call, n = "pop", count(ok)
	case 'G', 'g':
		buf[0], err = p.c.(queue).Pop(timeout)
		o.call, n = "pop", count(err == nil)
	case 'd':
		o.call, o.limit, n = "pop", 2, p.c.(*lockfree.SPSC[item]).TryPopBatch(buf)
	}
	if timeout == lockfree.Forever && err == lockfree.ErrTimeout {
		p.run.Failf("a wait without end timed out")
	}
	o.closed = err == lockfree.ErrClosed
	for _, v := range buf[:n] {
		if !v.valid() {
			p.run.Failf("popped %v", v)
		}
		o.elements += string([]byte{byte(v.id)})
	}
	return o
}

func openExplored(r *sched.Run, k kind, capacity int) container[item] {
	c, err := newOf[item](k, lockfree.Options{Capacity: capacity, Memory: arena.Options{System: sched.System{}}})
	if err != nil {
		r.Failf("%v", err)
	}
	if q, ok := c.(queue); ok {
		q.NearWrap()
	}
	return c
}

func (s script) scenario(r *sched.Run) {
	p := &player{run: r, c: openExplored(r, s.kind, s.capacity), active: map[*string]rune{}}
	p.history = sched.NewHistory(r, state{}, s.step)
	p.play(s.before)
	for calls := range strings.FieldsSeq(s.threads) {
		r.Go(func() { p.play(calls) })
	}
	// No element and no slot has been lost.
	r.Check(func() { p.play(strings.Repeat("-", s.capacity+1) + strings.Repeat("+", s.capacity+1)) })
}

func run(t *testing.T, explore func(testing.TB, sched.Options, func(*sched.Run)) int, o sched.Options, scripts ...script) {
	for i, s := range scripts {
		t.Run(fmt.Sprint(s.kind, i), func(t *testing.T) { explore(t, o, s.scenario) })
	}
}

var twoPreemptions = sched.Options{Preemptions: 2, MinSchedules: 20}

func TestSchedStack(t *testing.T) {
	run(t, sched.Explore, twoPreemptions,
		script{stack, 3, "+++", "- --+"}, // the top comes back with another successor
		script{stack, 2, "", "+- +- +"},
		script{stack, 1, "+", "-+ -+"},
	)
}

func TestSchedQueue(t *testing.T) {
	run(t, sched.Explore, twoPreemptions,
		script{mpmc, 1, "", "+- +-"},
		script{mpmc, 2, "+", "++ -- +-"},
		script{mpmc, 3, "++-", "+ + -- -"},
	)
}

func TestSchedSPSC(t *testing.T) {
	run(t, sched.Explore, sched.Options{Preemptions: 4, MinSchedules: 100},
		script{spsc, 1, "", "+++ ---"},
		script{spsc, 3, "+-", "b+b d-d"},
	)
}

func TestSchedClose(t *testing.T) {
	run(t, sched.Explore, twoPreemptions,
		script{stack, 2, "+", "-+ +- x"},
		script{mpmc, 2, "+", "-+ +- x"},
		script{mpmc, 1, "+", "- x x"},
		script{spsc, 2, "+", "-- ++ x"},
		script{spsc, 3, "b", "dd b x"},
	)
}

// A lost wake-up is a deadlock here.
func TestSchedWait(t *testing.T) {
	for _, k := range []kind{mpmc, spsc} {
		run(t, sched.Explore, twoPreemptions,
			script{k, 1, "", "GG PP"},
			script{k, 1, "+", "PP GG"},
			script{k, 1, "", "gG PP"}, // a permit may outlive a wait that timed out
			script{k, 1, "+", "pP GG x"},
			script{k, 1, "", "G x"},
			script{k, 1, "+", "P x"},
		)
	}
}

func TestSchedWaitInLine(t *testing.T) {
	run(t, sched.Explore, twoPreemptions,
		script{mpmc, 2, "", "G G ++"},
		script{mpmc, 1, "+", "P P GG"},
		script{mpmc, 1, "", "G G x"},
	)
}

func TestSchedRandom(t *testing.T) {
	run(t, sched.Random, sched.Options{Schedules: 3000},
		script{stack, 3, "+", "+-+- -+-+ ++-- --++"},
		script{mpmc, 3, "+", "+-+- -+-+ ++-- --++"},
		script{mpmc, 2, "", "PPP PPP GG GG GG"},
		script{mpmc, 2, "", "PP PPP G G g G"},
		script{mpmc, 1, "+", "pP P Gg G x"},
		script{spsc, 3, "", "b+b+bb+ -d-dd-d"},
	)
}

// No Try call waits, whatever another has left half done. The model then holds
// the stack and the SPSC queue to true results, and so to their progress claims.
func TestFreezeTryCalls(t *testing.T) {
	run(t, sched.Freeze, sched.Options{Preemptions: 1, FreezeSteps: 100, MinSchedules: 20},
		script{stack, 3, "+", "+- -+ +-"},
		script{mpmc, 2, "+", "+- -+ +-"},
		script{spsc, 2, "+", "+b -d-"},
		script{spsc, 2, "+", "-d +b+"},
		script{stack, 2, "+", "x -+"},
		script{mpmc, 2, "+", "x -+"},
		script{spsc, 2, "+", "x -- ++"},
	)
}

// A Try call that wakes a sleeper does not wait for one that holds the room's flag.
func TestFreezeSleepers(t *testing.T) {
	run(t, sched.Freeze, sched.Options{Preemptions: 1, FreezeSteps: 100, MinSchedules: 20},
		script{mpmc, 2, "", "g ++"},
		script{mpmc, 1, "+", "p -x"},
		script{spsc, 2, "", "g ++"},
	)
}

func TestFreezeStackWithholdsOneSlot(t *testing.T) {
	sched.Freeze(t, sched.Options{Preemptions: 1, MinSchedules: 20}, func(r *sched.Run) {
		s := openExplored(r, stack, 2)
		r.Go(func() { s.TryPush(itemOf(1)); s.TryPop() })
		r.Go(func() {
			pushed := s.TryPush(itemOf(2))
			if _, popped := s.TryPop(); !pushed || !popped {
				r.Failf("pushed is %t and popped is %t", pushed, popped)
			}
		})
	})
}

// This is why Queue is not called lock-free.
func TestFreezeQueueProducerHidesLaterElements(t *testing.T) {
	hidden := 0
	sched.Freeze(t, sched.Options{}, func(r *sched.Run) {
		q := openExplored(r, mpmc, 2)
		r.Go(func() { q.TryPush(itemOf(1)) })
		r.Go(func() {
			q.TryPush(itemOf(2))
			if _, ok := q.TryPop(); !ok {
				hidden++
			}
		})
	})
	if hidden == 0 {
		t.Error("a stalled producer hid nothing: the documentation promises too little")
	}
}

func TestSchedBatchesWait(t *testing.T) {
	sched.Explore(t, twoPreemptions, func(r *sched.Run) {
		q := openExplored(r, spsc, 2).(*lockfree.SPSC[item])
		src := [3]item{itemOf(1), itemOf(2), itemOf(3)}
		r.Go(func() {
			if n, err := q.PushBatch(src[:], lockfree.Forever); n != len(src) || err != nil {
				r.Failf("PushBatch = %d, %v", n, err)
			}
		})
		r.Go(func() {
			var dst [3]item
			for done := 0; done < len(dst); {
				n, err := q.PopBatch(dst[done:], lockfree.Forever)
				if done += n; n == 0 || err != nil {
					r.Failf("PopBatch = %d, %v", n, err)
				}
			}
			if dst != src {
				r.Failf("popped %v", dst)
			}
		})
	})
}
