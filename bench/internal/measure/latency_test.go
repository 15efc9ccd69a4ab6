package measure

import (
	"slices"
	"testing"
	"time"

	"github.com/offheap/offheap/bench/internal/contender"
)

// A spy is a table for one goroutine that keeps everything, and what was done to it.
type spy struct {
	entries map[contender.Key]*spied
	sets    int
	stall   time.Duration // of the tenth Set
}

type spied struct {
	value uint64
	hits  int
	ttls  []time.Duration // one for each Set
}

func (s *spy) Get(k contender.Key) (uint64, bool) {
	e, ok := s.entries[k]
	if !ok {
		return 0, false
	}
	e.hits++
	return e.value, true
}

func (s *spy) Set(k contender.Key, v uint64) { s.SetTTL(k, v, 0) }

func (s *spy) SetTTL(k contender.Key, v uint64, ttl time.Duration) {
	if s.sets++; s.sets == 10 {
		time.Sleep(s.stall)
	}
	if s.entries[k] == nil {
		s.entries[k] = &spied{value: v}
	}
	s.entries[k].ttls = append(s.entries[k].ttls, ttl)
}

// run does a job of one case, and returns a function that gives its figures.
func (s *spy) run(t *testing.T, j Job) func(Metric) float64 {
	t.Helper()
	s.entries = make(map[contender.Key]*spied)
	samples, err := Run(j, contender.Contender{Table: func(contender.Spec) (contender.Table, error) { return s, nil }})
	if err != nil {
		t.Fatal(err)
	}
	return func(m Metric) float64 {
		v, ok := value(samples, j.Cases[0], m)
		if !ok {
			t.Errorf("%s is missing", m)
		}
		return v
	}
}

func (s *spy) count(match func(*spied) bool) (n int) {
	for _, e := range s.entries {
		if match(e) {
			n++
		}
	}
	return n
}

func TestAStallDelaysTheRequestsBehindIt(t *testing.T) {
	const stall = 50_000 // microseconds; all the requests are due within far less
	got := (&spy{stall: stall * time.Microsecond}).run(t, tinyJob("table/latency-cold"))
	if longest, usual := got(Set.At(Longest)), got(Set.At(99)); longest < stall || usual > stall/2 {
		t.Errorf("the longest Set took %v µs, and the p99 is %v µs", longest, usual)
	}
	if response, get := got(Response.At(50)), got(Get.At(99)); response < stall/2 || get > stall/2 {
		t.Errorf("the median response took %v µs, and a Get's p99 is %v µs", response, get)
	}
}

func TestRequestsAreNeverEarly(t *testing.T) {
	j := tinyJob("table/latency-cold")
	j.PerSecond = 100_000
	if mops := new(spy).run(t, j)(Rate); mops > 0.101 {
		t.Errorf("%v million requests a second, want at most 0.1", mops)
	}
}

func TestReadThroughSetsOnlyWhatMissed(t *testing.T) {
	var s spy
	hit := s.run(t, tinyJob("table/latency-through"))(Hit)
	if refills := s.sets - 1100; s.sets != len(s.entries) || refills < 500 || hit < 70 || hit > 90 {
		t.Errorf("%d Sets of %d keys, and %v%% hits", s.sets, len(s.entries), hit)
	}
}

func TestEveryBriefTTLIsRenewed(t *testing.T) {
	var s spy
	j := tinyJob("table/latency-renewed")
	s.run(t, j)
	renewed := s.count(func(e *spied) bool { return slices.Equal(e.ttls, []time.Duration{j.TTL, contender.LongTTL}) })
	fresh := s.count(func(e *spied) bool { return slices.Equal(e.ttls, []time.Duration{contender.LongTTL}) })
	if renewed != 900 || fresh != 1000 || len(s.entries) != 1900 {
		t.Errorf("of %d keys, %d were renewed and %d were new", len(s.entries), renewed, fresh)
	}
}

func TestEveryEntryIsHot(t *testing.T) {
	var s spy
	hit := s.run(t, tinyJob("table/latency-hot"))(Hit)
	hot, unread := s.count(func(e *spied) bool { return e.hits >= 3 }), s.count(func(e *spied) bool { return e.hits == 0 })
	if hot < 1100 || unread > 5 || len(s.entries) != 1600 || hit != 100 {
		t.Errorf("of %d keys, %d are hot and %d unread; %v%% hits", len(s.entries), hot, unread, hit)
	}
}

// A store that ignored its TTLs would do less work than the others. Some peers
// count whole seconds, so they all wait together.
func TestTableTTLsExpire(t *testing.T) {
	callers := make(map[string]*caller)
	for _, c := range contender.All() {
		if c.Table == nil || c.Role != contender.Default && c.Role != contender.Peer {
			continue
		}
		s := &session{contender: c, shape: tableShape}
		if err := s.open(contender.Spec{Entries: 1000, Expiry: true}); err != nil {
			t.Fatal(err)
		}
		defer s.close()
		if caller := s.newCaller(); caller.tableExpirer != nil {
			for id, ttl := range []time.Duration{time.Second, contender.LongTTL} {
				caller.ttl = ttl
				caller.load(uint32(id))
				caller.set()
			}
			s.settle()
			callers[c.Name] = &caller
		}
	}
	if len(callers) < 6 {
		t.Errorf("only %d tables have TTLs", len(callers))
	}
	deadline := time.Now().Add(10 * time.Second)
	for name, c := range callers {
		for c.load(0); c.get(); time.Sleep(10 * time.Millisecond) {
			if time.Now().After(deadline) {
				t.Fatalf("%s keeps an expired entry", name)
			}
		}
		if c.load(1); !c.get() {
			t.Errorf("%s lost a lasting entry", name)
		}
	}
}

func TestClientAllocatesNothing(t *testing.T) {
	empty, _ := contender.Named("empty")
	for _, sh := range []shape{cacheShape, tableShape} {
		s := &session{Job: tinyJob(), contender: empty, shape: sh}
		if err := s.open(s.serviceSpec()); err != nil {
			t.Fatal(err)
		}
		c, requests := s.newClient(), []request{{1, getOnly}, {2, setOnly}, {3, readThrough}}
		if n := testing.AllocsPerRun(10, func() { c.pace(requests, s.PerSecond) }); n != 0 {
			t.Errorf("%s: %v allocations", sh, n)
		}
	}
}
