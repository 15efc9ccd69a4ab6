package measure

import (
	"errors"
	"fmt"
	"math"
	"os"
	"runtime/pprof"
	"strings"
	"sync"
	"time"

	"github.com/offheap/offheap/platform"
)

// A worker is one goroutine's part in a case. It shares nothing that it writes.
type worker struct {
	step func() int   // does a block of operations, and returns how many
	take func() tally // returns the counts of its reads, and resets them
}

// A limit ends each worker after so many operations, or else so much time.
type limit struct {
	ops  int
	time time.Duration
}

type outcome struct {
	tally
	ops     int
	elapsed time.Duration
	cpu     time.Duration // of the whole process
}

// race runs the workers at once. The clock runs from the release of the
// semaphore that they wait on until the last of them ends.
func race(workers []worker, l limit) (outcome, error) {
	gate, err := platform.Default().NewSemaphore()
	if err != nil {
		return outcome{}, err
	}
	var (
		ready, done sync.WaitGroup
		start       time.Time
		results     = make([]outcome, len(workers))
	)
	ready.Add(len(workers))
	for i, w := range workers {
		done.Go(func() {
			ready.Done()
			if !gate.Acquire(math.MaxInt64) {
				return
			}
			start, ops := start, w.step()
			for ops < l.ops || l.time > 0 && time.Since(start) < l.time {
				ops += w.step()
			}
			results[i] = outcome{tally: w.take(), ops: ops, elapsed: time.Since(start)}
		})
	}
	ready.Wait()
	cpuBefore := cpuTime()
	start = time.Now()
	if err := gate.Release(len(workers)); err != nil {
		return outcome{}, errors.Join(err, gate.Close())
	}
	done.Wait()

	total := outcome{elapsed: 1, cpu: cpuTime() - cpuBefore} // a coarse clock may not have ticked
	for _, r := range results {
		total.add(r.tally)
		total.ops += r.ops
		total.elapsed = max(total.elapsed, r.elapsed)
	}
	return total, errors.Join(total.check(), gate.Close())
}

func (t tally) check() error {
	if t.wrong > 0 {
		return fmt.Errorf("%w in %d of %d hits", ErrWrongValue, t.wrong, t.hits)
	}
	return nil
}

// measure races the workers to warm the store, and again for the record.
func (s *session) measure(workers []worker, warm, l limit) (outcome, error) {
	if _, err := race(workers, warm); err != nil {
		return outcome{}, err
	}
	s.settle()
	return s.profiled(workers, l)
}

// profiled is race, on the pages that the job asks for, and under the CPU
// profiler if it asks for that.
func (s *session) profiled(workers []worker, l limit) (outcome, error) {
	if err := s.levelPages(); err != nil {
		return outcome{}, err
	}
	if s.Profile == "" {
		return race(workers, l)
	}
	f, err := os.Create(fmt.Sprintf("%s.%s.%d.prof", s.Profile, strings.ReplaceAll(s.row.Case, "/", "-"), s.Size))
	if err != nil {
		return outcome{}, err
	}
	if err := pprof.StartCPUProfile(f); err != nil {
		return outcome{}, errors.Join(err, f.Close())
	}
	o, err := race(workers, l)
	pprof.StopCPUProfile()
	return o, errors.Join(err, f.Close())
}
