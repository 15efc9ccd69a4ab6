//go:build sched

package sched

import (
	"cmp"
	"fmt"
	"iter"
	"math/bits"
	"runtime/debug"

	"github.com/offheap/offheap/internal/atomics"
)

const (
	maxThreads = 15
	park       = maxThreads // the move that parks thread 0; lesser moves are threads
	kill       = park + 1   // the move that ends the current thread's call of Mortal
	alone      = -1         // Run.current before and after the threads

	// Bounds on the code that runs alone, where nobody can end a wait.
	maxStepsAlone = 1 << 26
	maxWaitsAlone = 1 << 14
)

// A set holds moves, one a bit.
type set uint32

func only(move int) set         { return 1 << move }
func (s set) has(move int) bool { return s&only(move) != 0 }
func (s set) first() int        { return bits.TrailingZeros32(uint32(s)) }

// A Run is one execution of a scenario under one schedule.
type Run struct {
	*explorer
	bodies                      []func()
	checks, histories, cleanups []func()

	current int
	live    set // not finished
	mayWait set // started by GoMayWait
	waiting set // last seen in Backoff.Wait
	primed  set // chosen, and yet to make the atomic operation it was chosen for
	// ahead[i] holds the threads that have not run since thread i began to wait.
	ahead [maxThreads]set

	parked, thawed bool
	parkedAt       int // len(trace) then
	stalled        set // waited while thread 0 was parked

	mortals   [maxThreads]*worker // what runs each thread's call of Mortal
	corpses   []*worker
	dying     bool // the last move was a kill
	unwinding bool // the run is over, and the corpses' stacks are being freed

	lastWait   [maxThreads]int // len(trace) then
	stepsAlone int
	waitsAlone int
	clock      int
	failure    string
}

// Go adds a thread. Threads are numbered from 0 in the order added, and start
// when the scenario returns.
func (r *Run) Go(f func()) {
	if len(r.bodies) == maxThreads || r.current != alone {
		r.Failf("a scenario adds at most %d threads, before any starts", maxThreads)
	}
	r.bodies = append(r.bodies, f)
}

// GoMayWait is Go for a thread that Freeze allows to wait for the parked one.
func (r *Run) GoMayWait(f func()) {
	r.mayWait |= only(len(r.bodies))
	r.Go(f)
}

// Check adds a function to call when every thread has finished.
func (r *Run) Check(f func()) { r.checks = append(r.checks, f) }

// Cleanup adds a function to call after the checks, last added first. A run that
// fails skips them, since its structure may be stuck.
func (r *Run) Cleanup(f func()) { r.cleanups = append(r.cleanups, f) }

// Parked reports whether Freeze has thread 0 parked at this moment.
func (r *Run) Parked() bool { return r.parked }

// Now advances a logical clock and returns its time. It is not a step.
func (r *Run) Now() int {
	r.clock++
	return r.clock
}

// abort is the panic by which Failf leaves code that runs alone.
type abort struct{}

// Failf fails the run. It does not return.
func (r *Run) Failf(format string, args ...any) {
	if r.failure == "" {
		r.failure = fmt.Sprintf(format, args...)
	}
	if r.current == alone {
		panic(abort{})
	}
	// Threads are abandoned, since unwinding would run their deferred calls.
	r.suspend(r.current)
	panic("sched: a failed thread was resumed")
}

// recovered, when deferred, turns a panic into a failure.
func (r *Run) recovered() {
	if p := recover(); p != nil && r.failure == "" && !r.unwinding {
		r.failure = fmt.Sprintf("panic: %v\n%s", p, debug.Stack())
	}
}

// execute runs the scenario to its end or its first failure.
func (r *Run) execute(scenario func(*Run)) {
	atomics.SetScheduler((*hook)(r))
	defer atomics.SetScheduler(nil)
	defer r.recovered()

	scenario(r)
	for len(r.workers) < len(r.bodies) {
		r.workers = append(r.workers, newWorker())
	}
	for i, f := range r.bodies {
		r.workers[i].run, r.workers[i].body = r, func() {
			f()
			r.live &^= only(i)
		}
	}
	r.live = only(len(r.bodies)) - 1
	r.primed = r.live
	for r.live != 0 {
		if r.current == alone || !r.live.has(r.current) {
			r.choose()
		}
		if r.failure == "" {
			r.workers[r.current].resume()
		}
		if r.failure != "" {
			return
		}
	}
	r.current = alone
	for _, f := range r.checks {
		f()
	}
	for _, f := range r.histories {
		f()
	}
	for i := len(r.cleanups) - 1; i >= 0; i-- {
		r.cleanups[i]()
	}
	r.unwindCorpses()
}

// A worker is a coroutine that runs one thread of each run in turn, and so
// keeps the stack that it has grown.
type worker struct {
	run    *Run
	body   func()
	yield  func(struct{}) bool
	resume func() (struct{}, bool)
	stop   func()
}

func newWorker() *worker {
	w := new(worker)
	w.resume, w.stop = iter.Pull(func(yield func(struct{}) bool) {
		debug.SetPanicOnFault(true)
		w.yield = yield
		for more := true; more; more = yield(struct{}{}) {
			w.runBody()
		}
	})
	return w
}

func (w *worker) runBody() {
	defer w.run.recovered()
	w.body()
}

// suspend leaves the stack that thread me is running on.
func (r *Run) suspend(me int) { cmp.Or(r.mortals[me], r.workers[me]).yield(struct{}{}) }

// hook is a Run as the atomics see it.
type hook Run

func (h *hook) Thread() int { return max(h.current, 0) }

// Step chooses the next thread on the caller's stack, so that a step costs a
// coroutine switch only when the thread changes.
func (h *hook) Step(e atomics.Event) {
	r, me := (*Run)(h), h.current
	if r.unwinding {
		panic(abort{})
	}
	if me == alone {
		r.stepAlone(e)
		return
	}
	if e == atomics.Waiting {
		r.wait(me)
	}
	if e != atomics.Operation || !r.primed.has(me) {
		r.choose()
		if r.current != me || r.failure != "" || r.dying {
			r.suspend(me)
		}
		if r.unwinding {
			panic(abort{})
		}
	}
	r.primed &^= only(me)
	if r.verbose {
		r.logStep()
	}
}

func (r *Run) stepAlone(e atomics.Event) {
	r.stepsAlone++
	if e == atomics.Waiting {
		r.waitsAlone++
	}
	if r.failure == "" && (r.stepsAlone > maxStepsAlone || r.waitsAlone > maxWaitsAlone) {
		r.Failf("deadlock: no end, with no thread running, to\n%s", debug.Stack())
	}
}

// wait puts thread me behind all the others.
func (r *Run) wait(me int) {
	if r.parked && !r.mayWait.has(me) {
		r.Failf("thread %d waits while thread 0 is parked\n%s", me, debug.Stack())
	}
	if r.parked {
		r.stalled |= only(me)
	}
	r.waiting |= only(me)
	r.ahead[me] = r.live &^ only(me)
	r.lastWait[me] = len(r.trace)
}

// choose sets current to the thread that takes the next step, or sets failure.
func (r *Run) choose() {
	if r.parked && r.live&^r.stalled == only(0) {
		r.parked, r.thawed = false, true
	}
	if r.overBudget() {
		return
	}
	free, costly := r.moves()
	move, err := r.chooser.choose(free, costly)
	if err != nil {
		r.failure = err.Error()
		return
	}
	r.trace = append(r.trace, uint8(move))
	if move == park {
		r.parked, r.parkedAt = true, len(r.trace)
		r.choose()
		return
	}
	if r.dying = move == kill; r.dying {
		move = r.current
	}
	r.current = move
	r.waiting &^= only(move)
	for s := r.waiting; s != 0; s &= s - 1 {
		r.ahead[s.first()] &^= only(move)
	}
}

// moves returns what may happen next, without and with a preemption. A waiting
// thread goes free only after all the others have run, so that two waiters
// cannot starve the thread that they wait for.
func (r *Run) moves() (free, costly set) {
	ready := r.live
	if r.parked {
		ready &^= only(0)
	}
	if r.current != alone && (ready &^ r.waiting).has(r.current) {
		free = only(r.current)
	} else {
		free = ready
		for s := ready & r.waiting; s != 0; s &= s - 1 {
			if r.ahead[s.first()]&ready != 0 {
				free &^= only(s.first())
			}
		}
	}
	costly = ready &^ free
	if r.current != alone {
		costly &^= only(r.current)
	}
	if r.freeze && r.current == 0 && !r.parked && !r.thawed && r.live.has(0) && r.live != only(0) {
		free |= only(park)
	}
	if r.current != alone && r.mortals[r.current] != nil && !r.waiting.has(r.current) {
		free |= only(kill)
	}
	return free, costly
}

func (r *Run) overBudget() bool {
	switch n := len(r.trace); {
	case r.parked && n-r.parkedAt > r.FreezeSteps:
		r.failure = fmt.Sprintf("thread %d is not done %d steps after thread 0 was parked",
			(r.live &^ r.stalled &^ only(0)).first(), r.FreezeSteps)
	case n > r.MaxSteps:
		r.failure = "deadlock: every unfinished thread is waiting"
		for s := r.live; s != 0; s &= s - 1 {
			if r.lastWait[s.first()] < n/2 {
				r.failure = fmt.Sprintf("livelock: thread %d is not done after %d steps in all", s.first(), r.MaxSteps)
			}
		}
	}
	return r.failure != ""
}
