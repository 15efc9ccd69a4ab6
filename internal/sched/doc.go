// Package sched runs concurrent code under chosen interleavings. It exists only
// under -tags sched, where every operation of internal/atomics reports to it.
//
// # Scenarios
//
// A scenario builds a fresh structure and names a few threads. It is called
// once for each schedule:
//
//	func TestSchedAdd(t *testing.T) {
//		sched.Explore(t, sched.Options{Preemptions: 2, MinSchedules: 2}, func(r *sched.Run) {
//			var n atomics.Int64
//			r.Go(func() { n.Add(1) })
//			r.Go(func() { n.Add(1) })
//			r.Check(func() {
//				if got := n.Load(); got != 2 {
//					r.Failf("n = %d, want 2", got)
//				}
//			})
//		})
//	}
//
// Threads are coroutines, so exactly one runs at a time and they may share
// plain variables. A step is one atomic operation, atomics.Yield or
// Backoff.Wait, with the plain code that follows it. A preemption is a switch
// away from a thread that could have gone on.
//
//   - [Explore] tries every schedule with up to so many preemptions.
//   - [Random] tries seeded schedules with any number.
//   - [Freeze] also parks thread 0 after each of its steps in turn, and requires
//     the others to finish without it. It backs claims of progress.
//   - [Run.Mortal] marks code that is killed at each of its steps in turn, as a
//     process can be.
//   - A [History] checks that results are linearizable.
//   - [System] supplies quick memory.
//
// With s steps in all, Explore tries on the order of s^Preemptions schedules.
// Two or three threads of one or two calls each find most faults.
//
// # Failures
//
// A schedule fails on [Run.Failf], a failure of the test, a panic, a memory
// fault, or more than Options.MaxSteps steps: a deadlock if every thread is
// waiting, and otherwise a livelock. The message ends with a command such as
//
//	OFFHEAP_SCHEDULE=0x3,1x7,0x2 go test -tags sched -run '^TestSchedAdd$'
//
// which runs that schedule alone: three steps of thread 0, seven of thread 1,
// and so on, with p where thread 0 is parked and k for a kill. So give each
// exploration a test or subtest of its own.
// With -v, a replay logs the source line of every step.
//
// # Limits
//
// The scheduler is global: no t.Parallel, and no goroutines of the scenario's
// own. The collector runs only between schedules, so that cleanups do too.
//
// A scenario must be deterministic. Inject clocks and hash seeds; Explore
// reports a scenario that does not repeat itself. A thread must not block on a
// channel, mutex or semaphore, only in a loop around Backoff.Wait.
//
// Plain memory accesses are invisible unless an atomics.Yield separates them,
// assembly is opaque, and weak memory orders are not modelled.
//
// Bounding preemptions is from Musuvathi and Qadeer, "Iterative Context Bounding
// for Systematic Testing of Multithreaded Programs" (2007), and the treatment of
// waiting from their "Fair Stateless Model Checking" (2008).
package sched
