package measure

import (
	"errors"
	"math"
	"time"

	"github.com/offheap/offheap/bench/internal/contender"
)

// Each of these cases brings a new store to some state, untimed, and then times
// requests. Every contender gets the same ones. There are about as many as the
// store has room for entries, so that work which it puts off is still seen.

// latencyThrough reads Zipf keys from ten times the room, and refills the misses.
func latencyThrough(s *session) error {
	if err := s.open(s.serviceSpec()); err != nil {
		return err
	}
	s.insert(s.Size / 100 * fullPercent)

	// Ranks come from the inverse of the continuous distribution, which needs no
	// table of so many keys. The first ranks go to the keys that were set last.
	const power = 1 - zipfExponent
	random, top := newRand(0), math.Pow(float64(10*s.Size+1), power)-1
	next := func() request {
		id := uint32(math.Pow(top*random.Float64()+1, 1/power)) - 1
		if id < s.fresh {
			id = s.fresh - 1 - id
		}
		return request{id, readThrough}
	}
	c := s.newCaller()
	s.repeat(2*s.Size, func(int) {
		c.load(next().id)
		if !c.get() {
			c.set()
		}
	})
	requests := make([]request, s.Size)
	for i := range requests {
		requests[i] = next()
	}
	return errors.Join(c.check(), s.timePaced(requests, 0))
}

// latencyRenewed gives entries a brief TTL and then a long one, and lets the brief
// one pass. A store that took note of it now has notes that are all wrong.
func latencyRenewed(s *session) error {
	spec := s.serviceSpec()
	spec.Expiry = true
	if err := s.open(spec); err != nil {
		return err
	}
	// The renewal follows closely, so that it is in time however slow the store is.
	const lag = 4096
	c, keys := s.newCaller(), s.Size/100*residentPercent
	set := func(id int, ttl time.Duration) {
		if 0 <= id && id < keys {
			c.ttl = ttl
			c.load(uint32(id))
			c.set()
		}
	}
	s.repeat(keys+lag, func(i int) {
		set(i, s.TTL)
		set(i-lag, contender.LongTTL)
	})
	s.fresh = uint32(keys)
	time.Sleep(s.TTL * 11 / 10)
	return s.timePaced(s.newKeys(s.Size, 7), contender.LongTTL)
}

// latencyHot reads every entry three times, so that a policy which spares popular
// entries finds no victim. Reading each new key keeps it so.
func latencyHot(s *session) error {
	if err := s.open(s.serviceSpec()); err != nil {
		return err
	}
	c, keys := s.newCaller(), s.Size/100*fullPercent
	s.insert(keys)
	s.repeat(3*keys, func(i int) {
		c.load(uint32(i % keys))
		c.get()
	})
	return errors.Join(c.check(), s.timePaced(s.newKeys(s.Size/2, 1), 0))
}

// latencyCold fills a store whose memory has never been touched.
func latencyCold(s *session) error {
	if err := s.open(s.serviceSpec()); err != nil {
		return err
	}
	return s.timePaced(s.newKeys(s.Size, 7), 0)
}

// newKeys returns writes of n new keys. After every so many comes a read of a key
// that is recent enough for any policy to hold, so dropped writes show as misses.
func (s *session) newKeys(n, writesPerRead int) []request {
	requests, lag := make([]request, 0, n+n/writesPerRead), s.Size/200
	for i := range n {
		requests = append(requests, request{s.fresh + uint32(i), setOnly})
		if (i+1)%writesPerRead == 0 {
			requests = append(requests, request{s.fresh + uint32(max(0, i-lag)), getOnly})
		}
	}
	return requests
}

// timePaced times the requests in an open loop. One goroutine makes them all,
// which leaves a processor for what the store and the collector do meanwhile.
func (s *session) timePaced(requests []request, ttl time.Duration) error {
	c := s.newClient()
	c.ttl = ttl
	step := func() int {
		c.pace(requests, s.PerSecond)
		return len(requests)
	}
	return s.timeClients([]*client{c}, []worker{{step, c.take}}, limit{})
}

// busyGoroutines is far more than there are processors, so some are preempted
// while they hold what others need.
const busyGoroutines = 64

// latencyBusy is a closed loop of three Zipf reads to one Zipf overwrite. Values
// change in size, so that a cache cannot rewrite them all in place. It is timed
// for long enough that every goroutine has several turns on two processors.
func latencyBusy(s *session) error {
	const percent = 60 // of the room, so that nothing need be evicted
	if err := s.open(s.serviceSpec()); err != nil {
		return err
	}
	s.insert(s.Size / 100 * percent)
	var clients []*client
	var workers []worker
	for _, t := range s.cut(sequence(s.keys, zipfExponent)) {
		c := s.newClient()
		c.spread = min(s.ValueBytes/10, s.ValueBytes-minTraceValue)
		step := func() int {
			for i, id := range t.next(blockSize).ids {
				c.serve(request{id, [...]action{getOnly, getOnly, getOnly, setOnly}[i%4]}, 0)
			}
			return blockSize
		}
		clients, workers = append(clients, c), append(workers, worker{step, c.take})
	}
	return s.timeClients(clients, workers, limit{time: 12 * s.Duration})
}
