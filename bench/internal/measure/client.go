package measure

import (
	"runtime"
	"time"
)

// A request is what a service does for one of its users, with one key.
type request struct {
	id     uint32
	action action
}

type action uint8

const (
	getOnly action = iota
	setOnly
	readThrough // Get, and Set if that misses
)

// A client is one goroutine that makes requests and times their calls. Each time
// includes one reading of the clock.
type client struct {
	_ pad
	caller
	origin                time.Time
	gets, sets, responses histogram
	_                     pad
}

func (s *session) newClient() *client { return &client{caller: s.newCaller(), origin: time.Now()} }

func (c *client) now() time.Duration { return time.Since(c.origin) }

// serve makes r's calls, no sooner than due, and returns when they ended. It spins
// until then, since a sleep is far longer than the gap between requests.
func (c *client) serve(r request, due time.Duration) time.Duration {
	c.load(r.id)
	start := c.now()
	for start < due {
		start = c.now()
	}
	if r.action != setOnly {
		hit := c.get()
		end := c.now()
		c.gets.add(end - start)
		if hit || r.action == getOnly {
			return end
		}
		start = c.now()
	}
	c.set()
	end := c.now()
	c.sets.add(end - start)
	return end
}

// pace serves the requests in an open loop: each is due at a fixed time, whether
// or not the last has ended. So a stall counts against every request that it
// holds up, and not only against the call that met it.
func (c *client) pace(requests []request, perSecond int) {
	start := c.now()
	for i, r := range requests {
		due := start + time.Duration(i)*time.Second/time.Duration(perSecond)
		c.responses.add(c.serve(r, due) - due)
	}
}

// timeClients races a worker for each client, and records their times together.
// Every store starts with its queues empty and its garbage collected.
func (s *session) timeClients(clients []*client, workers []worker, l limit) error {
	s.settle()
	runtime.GC()
	o, err := s.profiled(workers, l)
	s.recordRate(o)
	var gets, sets, responses histogram
	for _, c := range clients {
		gets.merge(&c.gets)
		sets.merge(&c.sets)
		responses.merge(&c.responses)
	}
	s.recordTimes(Response, &responses)
	s.recordTimes(Set, &sets)
	s.recordTimes(Get, &gets)
	return err
}

func (s *session) recordTimes(t Timing, h *histogram) {
	if h.total == 0 {
		return
	}
	for _, p := range Percentiles {
		s.record(t.At(p), float64(h.at(p))/float64(time.Microsecond))
	}
}
