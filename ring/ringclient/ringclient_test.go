package ringclient

import (
	"errors"
	"net"
	"slices"
	"strconv"
	"sync"
	"testing"

	"github.com/offheap/offheap/internal/race"
	"github.com/offheap/offheap/ring"
)

var names = []string{"10.0.0.1:11211", "10.0.0.2:11211", "10.0.0.3:11211", "10.0.0.4:11211"}

func newRing(t *testing.T, scheme ring.Scheme, names ...string) *ring.Ring[int] {
	t.Helper()
	var nodes []ring.Node[int]
	for i, name := range names {
		nodes = append(nodes, ring.Node[int]{Name: name, Weight: i + 1})
	}
	r, err := ring.New(nodes, ring.Options{Scheme: scheme})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { r.Close() })
	return r
}

func TestParseAddr(t *testing.T) {
	for name, want := range map[string]addr{
		"cache:11212":    {"tcp", "cache:11212"},
		"cache":          {"tcp", "cache:11211"},
		"[::1]:1":        {"tcp", "[::1]:1"},
		"[::1]":          {"tcp", "[::1]:11211"},
		"::1:11213":      {"tcp", "[::1]:11213"},
		"/run/m:1":       {"unix", "/run/m:1"},
		"UNIX:/run/sock": {"unix", "/run/sock"},
	} {
		if got := *parseAddr(name); got != want {
			t.Errorf("parseAddr(%q) = %v, want %v", name, got, want)
		}
	}
}

func TestOneAddressValuePerNode(t *testing.T) {
	r := newRing(t, ring.Twemproxy, names...)
	s := NewSelector(r)
	var distinct sync.Map
	var wg sync.WaitGroup
	for range 4 {
		wg.Add(1)
		go func() {
			defer wg.Done()
			for i := range 500 {
				key := strconv.Itoa(i)
				want, _ := r.Get(key)
				got, err := s.PickServer(key)
				if err != nil || got.String() != want.Name {
					t.Errorf("PickServer(%q) = %v, %v; want %s", key, got, err, want.Name)
				}
				distinct.Store(got, true)
			}
		}()
	}
	wg.Wait()
	s.Each(func(a net.Addr) error { distinct.Store(a, true); return nil })
	n := 0
	for range distinct.Range {
		n++
	}
	if n != len(names) {
		t.Errorf("%d distinct addresses for %d nodes", n, len(names))
	}
}

func TestSelectorFollowsTheRing(t *testing.T) {
	live := ring.NewLive(newRing(t, ring.Native, names[0]))
	s := NewSelector(live)
	if err := errors.Join(live.Swap(newRing(t, ring.Native, names[1:3]...)), live.SetDown(names[1], true)); err != nil {
		t.Fatal(err)
	}
	var each []string
	stop := errors.New("stop")
	err := s.Each(func(a net.Addr) error { each = append(each, a.String()); return stop })
	if err != stop || !slices.Equal(each, names[2:3]) {
		t.Errorf("Each visited %v and returned %v", each, err)
	}
	if a, err := s.PickServer("k"); err != nil || a.String() != names[2] {
		t.Errorf("PickServer = %v, %v; want %s", a, err, names[2])
	}
	live.Close()
	if a, err := s.PickServer("k"); a != nil || !errors.Is(err, ErrNoNodes) {
		t.Errorf("PickServer after Close = %v, %v", a, err)
	}
}

func TestOnlyAMissingShardsKeysMove(t *testing.T) {
	for _, scheme := range []ring.Scheme{ring.Native, ring.Nginx, ring.Pingora, ring.Twemproxy, ring.Libmemcached} {
		r := newRing(t, scheme, names...)
		all := NewConsistentHash(r, names)
		fewer := NewConsistentHash(r, names[1:])
		shuffled := NewConsistentHash(r, []string{names[3], "stranger", names[1], names[2]})
		moved := 0
		for i := range 2000 {
			key := strconv.Itoa(i)
			owner, _ := r.Get(key)
			was, now := all.Get(key), fewer.Get(key)
			if was != owner.Name || now != shuffled.Get(key) || !slices.Contains(names[1:], now) || was != now && was != names[0] {
				t.Fatalf("%v: key %s of %s went to %q, then %q and %q", scheme, key, owner.Name, was, now, shuffled.Get(key))
			}
			if was != now {
				moved++
			}
		}
		if moved == 0 {
			t.Errorf("%v: no key moved", scheme)
		}
	}
}

func TestNoNodes(t *testing.T) {
	r := newRing(t, ring.Native, names...)
	for name, h := range map[string]*ConsistentHash[int]{
		"zero":       {},
		"no shards":  NewConsistentHash(r, nil),
		"strangers":  NewConsistentHash(r, []string{"stranger"}),
		"empty ring": NewConsistentHash(newRing(t, ring.Native), names),
	} {
		if got := h.Get("k"); got != "" {
			t.Errorf("%s: Get = %q", name, got)
		}
	}
	var s Selector[int]
	if _, err := s.PickServer("k"); !errors.Is(err, ErrNoNodes) || s.Each(nil) != nil {
		t.Errorf("the zero Selector: %v", err)
	}
}

func TestNoAllocations(t *testing.T) {
	if race.Enabled {
		t.Skip("the race detector allocates")
	}
	r := newRing(t, ring.Native, names...)
	s, h := NewSelector(r), NewConsistentHash(r, names)
	n := testing.AllocsPerRun(100, func() {
		a, _ := s.PickServer("k")
		if a.String() != h.Get("k") {
			t.Fatal("the two adapters disagree")
		}
	})
	if n != 0 {
		t.Errorf("%v allocations", n)
	}
}

func TestEachVisitsAnAddressOnce(t *testing.T) {
	visits := 0
	err := NewSelector(newRing(t, ring.Libmemcached, names[0], names[1], names[0])).Each(func(net.Addr) error { visits++; return nil })
	if err != nil || visits != 2 {
		t.Errorf("%d visits to two servers, %v", visits, err)
	}
}
