//go:build unix

package shared

import (
	"bytes"
	"syscall"
	"testing"
	"time"

	"github.com/offheap/offheap/cache"
)

// A stopped process is not taken for dead. It holds up the writes of its key, and no read.
func TestStopped(t *testing.T) {
	s := newSite(t, 4<<20, cache.Adaptive)
	c := s.open(0, cache.Options{})
	defer c.Close()
	check(c.Set("hot", noise[:200]))
	child := s.start(t, "hammer", 0)
	defer child.end()
	child.line()
	for held, giveUp := 0, time.Now().Add(time.Minute); held < 3; time.Sleep(time.Millisecond) {
		if time.Now().After(giveUp) {
			t.Fatal("the child was never stopped in a write")
		}
		check(child.cmd.Process.Signal(syscall.SIGSTOP))
		must(syscall.Wait4(child.cmd.Process.Pid, nil, syscall.WUNTRACED, nil))
		if value, _ := c.Get(nil, "hot"); !bytes.Equal(value, noise[:200]) {
			t.Fatalf("got %x", value)
		}
		// A cache this size has several lanes, and one of two keys is all but sure to lie
		// in another bucket.
		elsewhere, here := make(chan bool, 2), make(chan bool, 1)
		for key := range 2 {
			go func() { elsewhere <- c.Delete(name(key)) }()
		}
		<-elsewhere
		go func() { here <- c.Touch("hot", cache.Forever) }()
		time.Sleep(20 * time.Millisecond)
		held += 1 - len(here)
		check(child.cmd.Process.Signal(syscall.SIGCONT))
		<-here
		<-elsewhere
	}
	if n := c.Stats().Recoveries; n != 0 {
		t.Errorf("%d recoveries from a live process", n)
	}
}
