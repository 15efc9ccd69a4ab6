package measure

import (
	"runtime"
	"slices"
	"time"

	"github.com/offheap/offheap/bench/internal/contender"
)

// How full a cache is when a group's cases begin, in percent of its room.
const (
	residentPercent = 90
	fullPercent     = 110
)

// settleEvery is so few writes that no contender's queue overflows and drops some.
const settleEvery = 256 * blockSize

// fill opens the store and sets that share of its room, unless an earlier case
// of the job has.
func (s *session) fill(percent int) error {
	if s.store != nil {
		return nil
	}
	s.keys = s.Size / 100 * percent
	if percent == fullPercent {
		s.zipfKeys() // now, so that it is not counted as the cache's memory
	}
	if err := s.open(contender.Spec{Entries: s.Size, KeyBytes: s.KeyBytes, ValueBytes: s.ValueBytes}); err != nil {
		return err
	}
	d, c := s.newDriver(), &counter{step: 1}
	for n := 0; n < s.keys; n += blockSize {
		setAll(d, c.next(min(blockSize, s.keys-n)))
		if n%settleEvery == 0 {
			s.settle()
		}
	}
	s.fresh = c.at
	s.settle()
	runtime.GC()
	return nil
}

func setAll(d driver, b block) int {
	d.load(b)
	d.stamp()
	d.set(0, len(b.ids))
	return len(b.ids)
}

func getAll(d driver, b block) int {
	d.load(b)
	d.get(0, len(b.ids))
	return len(b.ids)
}

// each returns a worker for each source, which runs step with a driver of its own.
func each[S *tape | *counter](s *session, sources []S, step func(driver, S) int) []worker {
	workers := make([]worker, len(sources))
	for i, source := range sources {
		d := s.newDriver()
		workers[i] = worker{func() int { return step(d, source) }, d.take}
	}
	return workers
}

// share is one thread's part of so many operations.
func (s *session) share(ops int) limit { return limit{ops: ops / s.row.Threads} }

func (s *session) timeReads(workers []worker) error {
	o, err := s.measure(workers, limit{time: s.Duration / 4}, limit{time: s.Duration})
	s.recordRate(o)
	return err
}

// writeLimit is twice as long as that of reads, to take in more of the
// collections and the queued work that writes cause.
func (s *session) writeLimit() limit { return limit{time: 2 * s.Duration} }

func reads(keys func(*session) []uint32, step func(driver, *tape) int) func(*session) error {
	return func(s *session) error {
		if err := s.fill(residentPercent); err != nil {
			return err
		}
		return s.timeReads(each(s, s.cut(keys(s)), step))
	}
}

func get(keys func(*session) []uint32) func(*session) error {
	return reads(keys, func(d driver, t *tape) int { return getAll(d, t.next(blockSize)) })
}

func getBatches(keys func(*session) []uint32) func(*session) error {
	return reads(keys, func(d driver, t *tape) int {
		d.load(t.next(blockSize))
		for i := 0; i < blockSize; i += batchSize {
			d.getBatch(i, i+batchSize)
		}
		return blockSize
	})
}

func missLong(s *session) error {
	s.KeyBytes = 256
	if err := s.fill(residentPercent); err != nil {
		return err
	}
	return s.timeMisses()
}

func (s *session) timeMisses() error {
	return s.timeReads(each(s, s.counters(), func(d driver, c *counter) int { return getAll(d, c.next(blockSize)) }))
}

// mixed warms the cache with enough overwrites to use up a log's free space, so
// that the cost of reclaiming it is in the figure.
func mixed(s *session) error {
	if err := s.fill(residentPercent); err != nil {
		return err
	}
	workers := each(s, s.cut(s.zipfKeys()), func(d driver, t *tape) int {
		d.load(t.next(blockSize))
		d.stamp()
		for i := 0; i < blockSize; i += 4 {
			d.get(i, i+3)
			d.set(i+3, i+4)
		}
		return blockSize
	})
	o, err := s.measure(workers, s.share(max(s.Size, 4*(s.room()-s.keys))), s.writeLimit())
	s.recordRate(o)
	return err
}

// evict only writes, so its hit ratio is that of reading the newest keys
// afterwards: half a percent of the room, which fits any admission window. It
// warms up until a cache that had room left has begun to evict.
func evict(s *session) error {
	if err := s.fill(fullPercent); err != nil {
		return err
	}
	counters := s.counters()
	workers := each(s, counters, func(d driver, c *counter) int { return setAll(d, c.next(blockSize)) })
	o, err := s.measure(workers, s.share(max(s.Size/4, s.room()+s.Size/4-int(s.fresh))), s.writeLimit())
	if err != nil {
		return err
	}
	s.spend(counters)
	s.settle()

	d, newest := s.newDriver(), max(1, s.Size/200/len(counters))
	for _, c := range counters {
		c.at -= uint32(newest) * c.step
		for n := newest; n > 0; {
			n -= getAll(d, c.next(min(n, blockSize)))
		}
	}
	o.tally = d.take()
	s.recordRate(o)
	return o.check()
}

// latency makes as many calls as the cache has room for entries, so every
// contender has lost the same number to eviction. Each time includes one
// reading of the clock.
func latency(s *session) error {
	if err := s.fill(fullPercent); err != nil {
		return err
	}
	tapes, counters, l := s.cut(s.zipfKeys()), s.counters(), s.share(s.Size)
	workers := make([]worker, len(tapes))
	timers := make([]*timer, len(tapes))
	for i := range workers {
		t := &timer{reader: s.newDriver(), writer: s.newDriver(), old: tapes[i], new: counters[i]}
		t.ns = slices.Repeat([]int32{1}, l.ops+4*blockSize)[:0] // touched, so that no page faults while timing
		timers[i], workers[i] = t, worker{t.step, t.reader.take}
	}
	if _, err := race(workers, s.share(s.Size/8)); err != nil {
		return err
	}
	for _, t := range timers {
		t.ns = t.ns[:0]
	}
	o, err := s.profiled(workers, l)
	if err != nil {
		return err
	}
	s.spend(counters)

	var ns []int32
	for _, t := range timers {
		ns = append(ns, t.ns...)
	}
	slices.Sort(ns)
	s.recordRate(o)
	s.record(P50, percentile(ns, 50))
	s.record(P99, percentile(ns, 99))
	s.record(P999, percentile(ns, 99.9))
	s.record(P9999, percentile(ns, 99.99))
	return nil
}

func percentile(sorted []int32, p float64) float64 {
	return float64(sorted[int(p/100*float64(len(sorted)))])
}

// A timer is a worker that times each call.
type timer struct {
	_              pad
	reader, writer driver
	old            *tape
	new            *counter
	ns             []int32
	_              pad
}

func (t *timer) step() int {
	t.writer.load(t.new.next(blockSize))
	t.writer.stamp()
	start, written := time.Now(), 0
	for range 3 {
		t.reader.load(t.old.next(blockSize))
		last := time.Since(start)
		lap := func() {
			now := time.Since(start)
			t.ns, last = append(t.ns, int32(min(now-last, time.Second))), now
		}
		for i := range blockSize {
			t.reader.get(i, i+1)
			lap()
			if len(t.ns)%4 == 3 {
				t.writer.set(written, written+1)
				written++
				lap()
			}
		}
	}
	return 4 * blockSize
}
