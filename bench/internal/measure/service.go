package measure

import (
	"runtime"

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
	if err := s.open(s.serviceSpec()); err != nil {
		return err
	}
	s.insert(s.keys)
	runtime.GC()
	return nil
}

func (s *session) serviceSpec() contender.Spec {
	return contender.Spec{Entries: s.Size, KeyBytes: s.KeyBytes, ValueBytes: s.ValueBytes}
}

// insert sets the first so many keys.
func (s *session) insert(keys int) {
	d, c := s.newDriver(), &counter{step: 1}
	for n := 0; n < keys; n += blockSize {
		setAll(d, c.next(min(blockSize, keys-n)))
		if n%settleEvery == 0 {
			s.settle()
		}
	}
	s.keys, s.fresh = keys, c.at
	s.settle()
}

// repeat calls f n times, and lets no queue of writes overflow. f makes at most two.
func (s *session) repeat(n int, f func(i int)) {
	for i := range n {
		if i%(settleEvery/2) == 0 {
			s.settle()
		}
		f(i)
	}
	s.settle()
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

// evict warms up until a cache that had room left has begun to evict.
func evict(s *session) error {
	if err := s.fill(fullPercent); err != nil {
		return err
	}
	_, err := s.timeEvictions(max(s.Size/4, s.room()+s.Size/4-int(s.fresh)))
	return err
}

// timeEvictions sets so many new keys, and then times more. It only writes, so
// its hit ratio is that of reading the newest keys afterwards: half a percent of
// the room, which fits any admission window that earlier reads have not shrunk.
func (s *session) timeEvictions(warm int) (outcome, error) {
	counters := s.counters()
	workers := each(s, counters, func(d driver, c *counter) int { return setAll(d, c.next(blockSize)) })
	o, err := s.measure(workers, s.share(warm), s.writeLimit())
	if err != nil {
		return o, err
	}
	s.spend(counters)
	s.settle()

	d, newest := s.newDriver(), max(1, s.spec.Entries/200/len(counters))
	for _, c := range counters {
		c.at -= uint32(newest) * c.step
		for n := newest; n > 0; {
			n -= getAll(d, c.next(min(n, blockSize)))
		}
	}
	o.tally = d.take()
	s.recordRate(o)
	return o, o.check()
}
