package measure

import (
	"math"

	"github.com/offheap/offheap/bench/internal/contender"
)

// onCache follows the test bench of D. Bondarenko's OnCache. The cache has room
// for a tenth of the keys. Each inserter sets every key and each finder gets
// every key, in an order of its own; a single thread does both by turns. Every
// thread makes the same number of passes: many where one is too short to time,
// and down to a quarter of one, which sets every entry 2.5 times, where it is long.
func onCache(s *session) error {
	spec := contender.Spec{Entries: max(1, s.Size/10), ValueBytes: 8}
	var lines []string
	if s.shape == cacheShape {
		var err error
		if lines, err = ReadLines(s.File, s.Size); err != nil {
			return err
		}
		total := 0
		for _, line := range lines {
			total += len(line)
		}
		spec.KeyBytes = (total + len(lines) - 1) / len(lines)
	}
	if err := s.open(spec); err != nil {
		return err
	}

	var stream uint64
	newWorker := func(op func(driver, block) int) worker {
		stream++
		d, t := s.newDriver(), shuffledTape(stream, s.Size, lines)
		return worker{func() int { return op(d, t.next(blockSize)) }, d.take}
	}
	var workers []worker
	pass := s.Size // operations of one worker
	if s.row.Threads == 1 {
		insert, find := newWorker(setAll), newWorker(getAll)
		workers = []worker{{func() int { return insert.step() + find.step() }, find.take}}
		pass *= 2
	} else {
		for range s.Inserters {
			workers = append(workers, newWorker(setAll))
		}
		for range s.Finders {
			workers = append(workers, newWorker(getAll))
		}
	}

	// The first race fills the cache twice over. The second tells how long a pass takes.
	if _, err := race(workers, limit{ops: pass / 5}); err != nil {
		return err
	}
	const trialOps = 4096
	trial, err := race(workers, limit{ops: trialOps})
	if err != nil {
		return err
	}
	s.settle()
	passSeconds := max(trial.elapsed.Seconds()/trialOps, 1e-8) * float64(pass)
	passes := s.Duration.Seconds() / 2 / passSeconds
	if passes > 1 {
		passes = math.Ceil(passes)
	}
	o, err := s.profiled(workers, limit{ops: int(float64(pass) * max(passes, 0.25))})
	s.recordRate(o)
	return err
}
