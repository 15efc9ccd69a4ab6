//go:build sched

package sched

import (
	"cmp"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"slices"
	"strings"
	"testing"
	"time"
)

// scheduleVar names the environment variable that holds a schedule to replay.
const scheduleVar = "OFFHEAP_SCHEDULE"

// Options bound an exploration.
type Options struct {
	// Preemptions is the most that one schedule of Explore or Freeze has.
	Preemptions int
	// Schedules is the number that Random tries; 0 means 1,000.
	Schedules int
	// Seed selects Random's schedules.
	Seed uint64
	// MinSchedules fails an exploration that tried fewer, as happens when the
	// code bypasses internal/atomics. 0 means 2.
	MinSchedules int
	// MaxSteps is the length at which a schedule is stuck; 0 means 20,000.
	MaxSteps int
	// FreezeSteps is the most steps that the other threads may take together
	// while thread 0 is parked; 0 means 2,000.
	FreezeSteps int
}

// Explore runs scenario under every schedule with at most o.Preemptions
// preemptions. It returns their number, or stops the test at the first to fail.
func Explore(t testing.TB, o Options, scenario func(*Run)) int {
	t.Helper()
	e := explorer{t: t, Options: o, chooser: &depthFirst{bound: o.Preemptions}}
	return e.explore(scenario)
}

// Random is like Explore, but runs o.Schedules random schedules.
func Random(t testing.TB, o Options, scenario func(*Run)) int {
	t.Helper()
	e := explorer{t: t, Options: o, chooser: &random{rand.New(rand.NewPCG(o.Seed, 0)), cmp.Or(o.Schedules, 1000)}}
	return e.explore(scenario)
}

// Freeze is like Explore, but each schedule may also park thread 0 once, after
// any of its steps. The threads added by Go must then finish within
// o.FreezeSteps and never call Backoff.Wait. Those added by GoMayWait run until
// they finish or wait. Then thread 0 resumes, and the run ends as usual.
//
// With no preemptions, the others start after thread 0 is parked. With one, they
// may also be half-way through a call.
func Freeze(t testing.TB, o Options, scenario func(*Run)) int {
	t.Helper()
	e := explorer{t: t, Options: o, chooser: &depthFirst{bound: o.Preemptions}, freeze: true}
	return e.explore(scenario)
}

// An explorer holds what the runs of one exploration share.
type explorer struct {
	Options
	t       testing.TB
	chooser chooser
	freeze  bool
	verbose bool
	workers []*worker
	spares  []*worker // for Mortal
	trace   []uint8   // the moves of the current run
}

func (e *explorer) explore(scenario func(*Run)) int {
	e.t.Helper()
	e.MaxSteps = cmp.Or(e.MaxSteps, 20_000)
	e.FreezeSteps = cmp.Or(e.FreezeSteps, 2_000)
	e.MinSchedules = cmp.Or(e.MinSchedules, 2)
	if s := os.Getenv(scheduleVar); s != "" {
		moves, err := parseSchedule(s)
		if err != nil {
			e.t.Fatal(err)
		}
		e.chooser, e.MinSchedules, e.verbose = &replay{moves}, 1, testing.Verbose()
	}
	defer debug.SetGCPercent(debug.SetGCPercent(-1))

	const runsPerCollection = 1024
	n := 0
	for more := true; more; n++ {
		if n%runsPerCollection == 0 {
			collect()
		}
		e.runOnce(scenario, n+1)
		var err error
		if more, err = e.chooser.next(); err != nil {
			e.t.Fatal(err)
		}
	}
	for _, w := range slices.Concat(e.workers, e.spares) {
		w.stop()
	}
	if n < e.MinSchedules {
		e.t.Fatalf("only %d schedules, want at least %d: does the code use internal/atomics?", n, e.MinSchedules)
	}
	e.t.Logf("%d schedules", n)
	return n
}

func (e *explorer) runOnce(scenario func(*Run), number int) {
	e.trace = e.trace[:0]
	r := &Run{explorer: e, current: alone}
	failedBefore := e.t.Failed()
	defer func() { // deferred, since the scenario may call t.Fatal
		if r.failure != "" || e.t.Failed() && !failedBefore {
			e.t.Fatalf("schedule %d: %s\nreplay: %s=%s go test -tags sched -run '^%s$'",
				number, cmp.Or(r.failure, "the test failed"), scheduleVar, formatSchedule(e.trace),
				strings.ReplaceAll(regexp.QuoteMeta(e.t.Name()), "/", "$/^"))
		}
	}()
	r.execute(scenario)
}

// collect runs the collector and waits for the cleanups that it queued. One that
// ran during a schedule would take steps in the name of the current thread.
func collect() {
	runtime.GC()
	s := []metrics.Sample{{Name: "/gc/cleanups/executed:cleanups"}, {Name: "/gc/cleanups/queued:cleanups"}}
	for {
		metrics.Read(s)
		if s[0].Value.Kind() != metrics.KindUint64 { // Go 1.24 does not count them
			time.Sleep(20 * time.Millisecond)
			return
		}
		if s[0].Value.Uint64() >= s[1].Value.Uint64() {
			return
		}
		runtime.Gosched()
	}
}

// logStep logs where the current thread is, outside the atomics and this package.
func (r *Run) logStep() {
	var pcs [8]uintptr
	const own = 3 // Callers, logStep and Step
	frames := runtime.CallersFrames(pcs[:runtime.Callers(own, pcs[:])])
	for {
		f, more := frames.Next()
		if !more || !strings.Contains(f.Function, "/internal/atomics.") && !strings.Contains(f.Function, "/internal/sched.") {
			r.t.Logf("thread %d: %s:%d %s", r.current, filepath.Base(f.File), f.Line, filepath.Base(f.Function))
			return
		}
	}
}
