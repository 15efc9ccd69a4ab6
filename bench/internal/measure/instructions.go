package measure

import "github.com/offheap/offheap/bench/internal/callgrind"

// CountedMetrics are the calls whose instructions are counted, in that order.
var CountedMetrics = []Metric{HitInstructions, MissInstructions, OverwriteInstructions, EvictInstructions}

// instructions makes each kind of call on one goroutine, inside callgrind.Count.
// Each sample is the number of calls, by which the parent divides the count.
// Writes are counted over two laps of the cache, once it has had time to settle
// into reclaiming or evicting.
func instructions(s *session) error {
	if err := s.fill(residentPercent); err != nil {
		return err
	}
	d, old, fresh := s.newDriver(), s.cut(s.uniformKeys())[0], s.counters()[0]
	repeat := func(calls int, step func() int) (done int) {
		for done < calls {
			done += step()
		}
		s.settle()
		return done
	}
	count := func(m Metric, warm, calls int, step func() int) {
		repeat(warm, step)
		callgrind.Count(func() { calls = repeat(calls, step) })
		s.record(m, float64(calls))
	}
	reads := s.Size
	if s.shape == catalogShape { // whose reads may allocate, so they must take in several collections
		reads *= 8
	}
	count(HitInstructions, 16*s.Size, reads, func() int { return getAll(d, old.next(blockSize)) })
	hits := d.take()
	s.record(Hit, hits.hitPercent())
	count(MissInstructions, 0, s.Size, func() int { return getAll(d, fresh.next(blockSize)) })
	hits.add(d.take())
	count(OverwriteInstructions, s.room(), 2*s.Size, func() int { return setAll(d, old.next(blockSize)) })
	count(EvictInstructions, 2*s.room(), 2*s.Size, func() int { return setAll(d, fresh.next(blockSize)) })
	return hits.check()
}
