package shared

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/offheap/offheap/cache"
)

const counters, handlesEach, incrementsEach = 4, 24, 300

// count is the role of a process that increments the counter through many handles at once.
func count(s *site, _ int) {
	var handles [handlesEach]*cache.Cache
	for i := range handles {
		handles[i] = s.open(0, cache.Options{})
	}
	s.meet(counters)
	var wg sync.WaitGroup
	for _, c := range handles {
		wg.Add(1)
		go func() {
			defer wg.Done()
			for range incrementsEach {
				increment(c)
			}
		}()
	}
	wg.Wait()
	fmt.Println("done")
	awaitParent()
}

func TestManyHandlesLoseNoIncrement(t *testing.T) {
	s := newSite(t, 4<<20, cache.Adaptive)
	var children [counters]*child
	for i := range children {
		children[i] = s.start(t, "count", i)
		defer children[i].end()
	}
	for _, child := range children {
		child.line()
	}
	c := s.open(0, cache.Options{})
	defer c.Close()
	if got, want := increment(c)-1, int64(counters*handlesEach*incrementsEach); got != want {
		t.Errorf("the counter is %d, want %d", got, want)
	}
}

// obey is the role of a process that makes the calls that it reads, and answers each with a line.
func obey(s *site, _ int) {
	var removed []string
	c := s.open(0, cache.Options{OnRemove: func(key string, _ []byte, _ cache.Cause) { removed = append(removed, key) }})
	for in := bufio.NewScanner(os.Stdin); in.Scan(); {
		var answer any
		switch verb, key, _ := strings.Cut(in.Text(), " "); verb {
		case "set":
			answer = c.Set(key, []byte("written"))
		case "refresh":
			answer = c.Refresh(context.Background(), key, func(context.Context, string) ([]byte, time.Duration, error) {
				return []byte("written"), cache.Forever, nil
			})
		case "delete":
			answer = c.Delete(key)
		case "purge":
			answer = c.DeletePrefix(key)
		case "ttl":
			_, answer, _ = c.GetTTL(nil, key)
		case "removed":
			answer = removed
		}
		fmt.Println(answer)
	}
}

func (c *child) ask(order string) string {
	fmt.Fprintln(c.in, order)
	return c.line()
}

// pair returns a cache, and another process that has it open.
func pair(t *testing.T, o cache.Options) (*cache.Cache, *child) {
	s := newSite(t, 4<<20, cache.Adaptive)
	c, other := s.open(0, o), s.start(t, "obey", 0)
	t.Cleanup(func() {
		other.end()
		check(c.Close())
	})
	other.ask("removed")
	return c, other
}

func TestTTLsAgree(t *testing.T) {
	const slack = time.Millisecond // Windows' clocks have coarse ticks
	c, other := pair(t, cache.Options{})
	check(c.SetTTL("long", nil, time.Hour))
	for range 20 {
		_, before, _ := c.GetTTL(nil, "long")
		theirs := must(time.ParseDuration(other.ask("ttl long")))
		if _, after, _ := c.GetTTL(nil, "long"); theirs > before+slack || theirs < after-slack {
			t.Fatalf("the other process has %v left, between this one's %v and %v", theirs, before, after)
		}
	}
	check(c.SetTTL("brief", nil, time.Millisecond))
	time.Sleep(time.Millisecond + slack)
	if left := other.ask("ttl brief"); left != "0s" {
		t.Errorf("an expired value has %s left in the other process", left)
	}
}

func TestOnRemoveRunsWhereTheRemovalHappened(t *testing.T) {
	var removed []string
	c, other := pair(t, cache.Options{OnRemove: func(key string, _ []byte, _ cache.Cause) { removed = append(removed, key) }})
	check(c.Set("mine", nil))
	other.ask("set theirs")
	other.ask("delete mine")
	c.Delete("theirs")
	if here, there := fmt.Sprint(removed), other.ask("removed"); here != "[theirs]" || there != "[mine]" {
		t.Errorf("this process heard of %s, and the other of %s", here, there)
	}
}

func TestAWriteKeepsOutALoadElsewhere(t *testing.T) {
	ctx := context.Background()
	c, other := pair(t, cache.Options{})
	type loader = func(context.Context, string) ([]byte, time.Duration, error)
	loads := map[string]func(loader){
		"GetOrLoad": func(load loader) { must(c.GetOrLoad(ctx, nil, "key", load)) },
		"GetOrLoadBatch": func(load loader) {
			must(c.GetOrLoadBatch(ctx, nil, []string{"key"}, [][]byte{nil}, func(ctx context.Context, _ []string, found func(string, []byte, time.Duration)) error {
				value, ttl, err := load(ctx, "key")
				found("key", value, ttl)
				return err
			}))
		},
		"Refresh": func(load loader) {
			check(c.Set("key", []byte("old")))
			check(c.Refresh(ctx, "key", load))
		},
	}
	for name, run := range loads {
		for order, want := range map[string]string{
			"delete key": "", "set key": "written", "refresh key": "written", "purge k": "",
			"delete another": "loaded", "purge another": "loaded",
		} {
			c.Delete("key")
			run(func(context.Context, string) ([]byte, time.Duration, error) {
				other.ask(order)
				return []byte("loaded"), cache.Forever, nil
			})
			if got, _ := c.Get(nil, "key"); string(got) != want {
				t.Errorf("%q during %s leaves %q, want %q", order, name, got, want)
			}
		}
	}
}
