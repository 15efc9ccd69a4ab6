package ring_test

import (
	"errors"
	"testing"

	"github.com/offheap/offheap/ring"
)

// pair returns a ring of the nodes a:1 and b:1.
func pair(t *testing.T, s ring.Scheme, aDown bool) *intRing {
	return build(t, []node{{Name: "a:1", Down: aDown}, {Name: "b:1"}}, ring.Options{Scheme: s})
}

func TestDownMarkMeetsASchemeWithoutSetDown(t *testing.T) {
	live := ring.NewLive(pair(t, ring.Native, false))
	check(t, live.SetDown("a:1", true))
	if err := live.Swap(pair(t, ring.Twemproxy, false)); !errors.Is(err, errors.ErrUnsupported) || !live.Nodes()[0].Down {
		t.Fatalf("a swap that would bring a node back: %v", err)
	}
	check(t, live.Swap(pair(t, ring.Twemproxy, true)))
	if err := live.SetDown("a:1", false); !errors.Is(err, errors.ErrUnsupported) {
		t.Errorf("marking an ejected node up: %v", err)
	}
	if check(t, live.Swap(pair(t, ring.Native, false))); live.Nodes()[0].Down {
		t.Error("the mark was not cleared")
	}
}

func TestNodeIsDownOnlyIfDownInBothRings(t *testing.T) {
	for _, down := range [][2]bool{{true, false}, {false, true}, {true, true}} {
		live := ring.NewLive(pair(t, ring.Native, down[0]))
		check(t, live.Migrate(pair(t, ring.Native, down[1])))
		if got := live.Nodes()[0].Down; got != (down[0] && down[1]) {
			t.Errorf("down in the rings: %v, and in Nodes: %t", down, got)
		}
	}
}

func TestSnapshotForgetsClearedMarks(t *testing.T) {
	live := ring.NewLive(pair(t, ring.Native, true))
	defer live.Close()
	check(t, live.SetDown("b:1", true))
	snapshot := live.Snapshot()
	check(t, errors.Join(live.Swap(pair(t, ring.Native, false)), live.SetDown("b:1", false), live.Swap(snapshot)))
	if n := live.Nodes(); !n[0].Down || n[1].Down {
		t.Errorf("only the node that was built down should be: %v", n)
	}
}

func TestKeepDoesNotFreezeHealth(t *testing.T) {
	live := ring.NewLive(pair(t, ring.Native, true))
	defer live.Close()
	sub := must(live.Subset(func(n node) bool { return !n.Down }))
	if check(t, live.SetDown("a:1", false)); len(names(sub.Walk("k"))) != 2 {
		t.Errorf("a node that is up again is missing from %v", sub.Nodes())
	}
}

func TestLoadOutlastsAnAbsence(t *testing.T) {
	live := ring.NewLive(pair(t, ring.Native, false))
	b := must(live.Balancer(1.25))
	held, _, _ := b.Acquire("k")
	for _, r := range []*intRing{build(t, fleet(1, 0, 0), ring.Options{}), pair(t, ring.Native, false)} {
		check(t, live.Swap(r))
		_, lease, _ := b.Acquire("k")
		if lease.Release(); b.Load(held.Name) != 1 {
			t.Errorf("load is %d with one lease held", b.Load(held.Name))
		}
	}
}

func TestCopiesOfALeaseLeaveNoDebt(t *testing.T) {
	r := pair(t, ring.Native, false)
	b := must(r.Balancer(1.25))
	n, lease, _ := b.Acquire("k")
	for _, copied := range []ring.Lease{lease, lease, lease} {
		copied.Release()
	}
	if load := b.Load(n.Name); load != 0 {
		t.Fatalf("load is %d", load)
	}
	check(t, r.SetDown(n.Name, true))
	if _, _, ok := b.Acquire("k"); !ok {
		t.Error("Acquire missed")
	}
}
