//go:build sched

package sched_test

import (
	"maps"
	"regexp"
	"strings"
	"testing"

	"github.com/offheap/offheap/internal/atomics"
	"github.com/offheap/offheap/internal/sched"
)

func TestSchedKillsAtEachStep(t *testing.T) {
	type end struct {
		count  int32
		killed bool
	}
	seen := map[end]int{}
	sched.Explore(t, sched.Options{}, func(r *sched.Run) {
		var n atomics.Int32
		r.Go(func() {
			n.Load()
			killed := r.Mortal(func() {
				defer n.Add(10)
				n.Add(1)
				n.Add(1)
			})
			seen[end{n.Load(), killed}]++
		})
	})
	if want := (map[end]int{{0, true}: 1, {1, true}: 1, {2, true}: 1, {12, false}: 1}); !maps.Equal(seen, want) {
		t.Errorf("the runs ended as %v, want %v", seen, want)
	}
}

func TestSchedFindsAndReplaysAKill(t *testing.T) {
	scenario := func(r *sched.Run) {
		var l spinLock
		r.Go(func() { r.Mortal(func() { l.lock(); defer l.unlock() }) })
		r.Go(func() { l.lock(); l.unlock() })
	}
	for _, m := range []method{sched.Explore, sched.Random} {
		t.Setenv("OFFHEAP_SCHEDULE", "")
		first := failure(t, m, sched.Options{Preemptions: 1}, scenario)
		schedule := regexp.MustCompile(`OFFHEAP_SCHEDULE=(\S+,k,\S+)`).FindStringSubmatch(first)
		if !strings.Contains(first, "deadlock") || schedule == nil {
			t.Fatalf("got %q, want a deadlock after a kill", first)
		}
		t.Setenv("OFFHEAP_SCHEDULE", schedule[1])
		if again := failure(t, m, sched.Options{}, scenario); !strings.HasPrefix(again, "schedule 1: deadlock") {
			t.Errorf("replay of %s gave %q", schedule[1], again)
		}
	}
}
