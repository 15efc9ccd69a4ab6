package shared

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/offheap/offheap/cache"
)

const missers, missedKeys = 8, 200

// miss is the role of a process whose callers all want the same keys. Number 0 never finishes its
// load of the first.
func miss(s *site, number int) {
	c := s.open(0, cache.Options{})
	loader := func(_ context.Context, key string) ([]byte, time.Duration, error) {
		if number == 0 {
			fmt.Println("loading")
			awaitParent()
		}
		s.calls.Add(1)
		time.Sleep(time.Millisecond)
		return []byte(key), time.Hour, nil
	}
	callers := 50
	if number == 0 {
		callers = 1
	} else {
		s.meet(missers)
	}
	var group sync.WaitGroup
	for caller := range callers {
		group.Add(1)
		go func() {
			defer group.Done()
			for i := range missedKeys {
				key := name(i * (1 + caller%2*2) % missedKeys)
				if got := must(c.GetOrLoad(context.Background(), nil, key, loader)); string(got) != key {
					panic("wrong value")
				}
			}
		}()
	}
	group.Wait()
	fmt.Println("done")
}

func TestProcessesLoadEachKeyOnceThoughTheFirstIsKilled(t *testing.T) {
	s := newSite(t, 8<<20, cache.Adaptive)
	victim := s.start(t, "miss", 0)
	defer victim.end()
	victim.line()
	var children [missers]*child
	for i := range children {
		children[i] = s.start(t, "miss", 1+i)
		defer children[i].end()
	}
	await(t, "the children to start", func() bool { return s.arrived.Load() >= missers })
	if time.Sleep(50 * time.Millisecond); s.calls.Load() != 0 {
		t.Errorf("%d loads beside a live one", s.calls.Load())
	}
	killed := time.Now()
	victim.end()
	await(t, "another process to take over", func() bool { return s.calls.Load() > 0 })
	took := time.Since(killed)
	if t.Logf("another took over %v after the kill", took); took > 5*time.Second {
		t.Error("that is as if the load had stalled")
	}
	for _, c := range children {
		if line := c.line(); line != "done" {
			t.Errorf("a child said %q", line)
		}
	}
	if n := s.calls.Load(); n != missedKeys {
		t.Errorf("%d loads of %d keys", n, missedKeys)
	}
}
