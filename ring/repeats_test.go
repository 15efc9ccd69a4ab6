package ring_test

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/offheap/offheap/ring"
)

const twice = "10.0.0.9:80"

// withRepeat returns four nodes, of which the second and the last have one name.
func withRepeat(s ring.Scheme) []node {
	nodes := fleet(4, 0, 0)
	nodes[1].Name, nodes[3].Name = twice, twice
	if s == ring.Twemproxy {
		nodes[3].Alias = "other"
	}
	return nodes
}

var repeating = []ring.Scheme{ring.Nginx, ring.Pingora, ring.Twemproxy, ring.Libmemcached, ring.HAProxy, ring.Groupcache}

func TestWhichSchemesTakeANameTwice(t *testing.T) {
	for _, s := range schemes {
		r, err := ring.New(withRepeat(s), ring.Options{Scheme: s})
		if err == nil {
			r.Close()
		}
		if takes := slices.Contains(repeating, s); takes != (err == nil) || !takes && !errors.Is(err, ring.ErrInvalid) {
			t.Errorf("%v: %v", s, err)
		}
	}
	for s, alias := range map[ring.Scheme]string{ring.Twemproxy: "", ring.HAProxy: "7"} {
		_, err := ring.New([]node{{Name: twice, Alias: alias}, {Name: twice, Alias: alias}}, ring.Options{Scheme: s})
		if !errors.Is(err, ring.ErrInvalid) || !strings.Contains(err.Error(), "Alias of its own") {
			t.Errorf("%v, with one alias: %v", s, err)
		}
	}
}

func TestARepeatedNameIsOneServer(t *testing.T) {
	for _, s := range repeating {
		r := build(t, withRepeat(s), ring.Options{Scheme: s})
		owned := 0.0
		for _, key := range keys(5000) {
			walk := names(r.Walk(key))
			if len(slices.Compact(slices.Sorted(slices.Values(walk)))) != 3 || len(walk) != 3 || walk[0] != nameOf(r.Get(key)) {
				t.Fatalf("%v: the walk of %s is %v", s, key, walk)
			}
			if walk[0] == twice {
				owned += 1.0 / 5000
			}
		}
		shares, sum, squares := r.Shares(), 0.0, 0.0
		for name, share := range shares {
			fair := 0.25
			if name == twice {
				fair = 0.5
			}
			sum, squares = sum+share, squares+math.Pow(share/fair-1, 2)/3
		}
		if math.Abs(sum-1) > 1e-9 || math.Abs(shares[twice]-owned) > 0.1 || math.Abs(r.CV()-math.Sqrt(squares)) > 1e-9 {
			t.Errorf("%v: shares %v and CV %v, but it owns %v of the keys", s, shares, r.CV(), owned)
		}
	}
}

// The two rings give every key the same name, by way of different nodes.
func TestRepeatsCompareByName(t *testing.T) {
	o := ring.Options{Scheme: ring.HAProxy}
	a := build(t, []node{{Name: "x", Alias: "1"}, {Name: "y", Alias: "2"}, {Name: "x", Alias: "3"}}, o)
	b := build(t, []node{{Name: "x", Alias: "3"}, {Name: "x", Alias: "1"}, {Name: "y", Alias: "2"}}, o)
	if moved := must(ring.Moved(a, b)); moved != 0 {
		t.Errorf("%v of keys move", moved)
	}
	one, both := build(t, []node{{Name: "x"}}, o), build(t, []node{{Name: "x"}, {Name: "x"}}, o)
	if one.Fingerprint() != both.Fingerprint() {
		t.Error("rings in which one name has every key differ in their fingerprints")
	}
	last := must(a.Subset(func(n node) bool { return n.Alias != "1" }))
	defer last.Close()
	if err := last.SetDown("x", true); err != nil || a.Shares()["x"] != 0 {
		t.Errorf("after SetDown on a subset without the first x: %v, %v", a.Shares(), err)
	}
}

func TestNginxAddressIsUpIfAnyOfItsLinesIs(t *testing.T) {
	o := ring.Options{Scheme: ring.Nginx}
	lines := build(t, []node{{Name: "a", Weight: 3, Down: true}, {Name: "b", Weight: 2}, {Name: "a", Weight: 1}}, o)
	once := build(t, []node{{Name: "a", Weight: 3}, {Name: "b", Weight: 2}}, o)
	if lines.Fingerprint() != once.Fingerprint() {
		t.Errorf("shares %v, want %v", lines.Shares(), once.Shares())
	}
}

func TestLiveMarksEveryNodeOfAName(t *testing.T) {
	nodes, o := withRepeat(ring.HAProxy), ring.Options{Scheme: ring.HAProxy}
	nodes[1].Down = true
	live := ring.NewLive(build(t, nodes, o))
	defer live.Close()
	serves := func() bool { return slices.Contains(names(live.Walk("key")), twice) }
	if !serves() {
		t.Error("a node that is down hides its namesake")
	}
	check(t, live.SetDown(twice, true))
	marked := serves()
	check(t, live.Swap(build(t, nodes, o)))
	if marked || serves() {
		t.Errorf("it serves once marked down: %v; and after a swap: %v", marked, serves())
	}
}

func TestBalancerAddsUpTheWeightsOfAName(t *testing.T) {
	b := must(build(t, withRepeat(ring.HAProxy), ring.Options{Scheme: ring.HAProxy}).Balancer(1.01))
	for i := range 1000 {
		if _, _, ok := b.Acquire(fmt.Sprint(i % 3)); !ok {
			t.Fatal("no node")
		}
	}
	if load := b.Load(twice); load < 490 || load > 505 {
		t.Errorf("half of the weight has %d of 1,000 requests", load)
	}
}
