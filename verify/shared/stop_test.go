//go:build unix

package shared

import (
	"bytes"
	"context"
	"errors"
	"os"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/offheap/offheap/cache"
	"github.com/offheap/offheap/platform"
)

// A refusalCounter counts the locks that its files try for and find taken. A writer that
// is held up tries the holder's again and again, to learn whether that has died. That
// tells it from a writer that has merely had no processor.
type refusalCounter struct {
	platform.SharingSystem
	refusals *atomic.Int64
}

type countedFile struct {
	platform.File
	refusals *atomic.Int64
}

func (s refusalCounter) Share(f *os.File) (platform.File, error) {
	file, err := s.SharingSystem.Share(f)
	return countedFile{file, s.refusals}, err
}

func (f countedFile) TryLock(n int) (bool, error) {
	ok, err := f.File.TryLock(n)
	if !ok {
		f.refusals.Add(1)
	}
	return ok, err
}

// begin starts a call, and returns a function that reports whether it has returned.
func begin(call func()) (returned func() bool) {
	var done atomic.Bool
	go func() {
		call()
		done.Store(true)
	}()
	return done.Load
}

// A stopped process is not taken for dead. It holds up the writes of its key, and no read.
func TestStopped(t *testing.T) {
	const leastRefusals = 5 // more than a writer that is not held up has cause for
	s := newSite(t, 4<<20, cache.Adaptive)
	var refusals atomic.Int64
	var o cache.Options
	o.Memory.System = refusalCounter{system, &refusals}
	c := s.open(0, o)
	defer c.Close()
	check(c.Set("hot", noise[:200]))
	child := s.start(t, "hammer", 0)
	defer child.end()
	child.line()
	for held, giveUp := 0, time.Now().Add(time.Minute); held < 3; time.Sleep(time.Millisecond) {
		if time.Now().After(giveUp) {
			t.Fatalf("the stopped child held up a write of its key %d times, want 3", held)
		}
		check(child.cmd.Process.Signal(syscall.SIGSTOP))
		must(syscall.Wait4(child.cmd.Process.Pid, nil, syscall.WUNTRACED, nil))
		refusals.Store(0)
		touched := begin(func() {
			if !c.Touch("hot", cache.Forever) {
				t.Error("the Touch found no entry")
			}
		})
		await(t, "the Touch to return or be held up", func() bool { return touched() || refusals.Load() >= leastRefusals })

		var value []byte
		await(t, "a Get of the stopped child's key", begin(func() { value, _ = c.Get(nil, "hot") }))
		if !bytes.Equal(value, noise[:200]) {
			t.Fatalf("got %x", value)
		}
		// A cache this size has several lanes, and one of two keys is all but sure to lie
		// in another bucket.
		first, second := begin(func() { c.Delete(name(0)) }), begin(func() { c.Delete(name(1)) })
		await(t, "a write of another key", func() bool { return first() || second() })
		if !touched() { // so all that went on beside a write that was held up
			held++
		}

		check(child.cmd.Process.Signal(syscall.SIGCONT))
		await(t, "the writes, with the child running", func() bool { return touched() && first() && second() })
		if n := c.Stats().Recoveries; n != 0 {
			t.Fatalf("%d recoveries from a live process", n)
		}
	}
}

// A stopped loader is waited for until a deadline has passed, and no longer.
func TestAStoppedLoader(t *testing.T) {
	s := newSite(t, 4<<20, cache.Adaptive)
	c, child := s.open(0, cache.Options{}), s.start(t, "miss", 0)
	defer c.Close()
	defer child.end()
	child.line()
	check(child.cmd.Process.Signal(syscall.SIGSTOP))
	must(syscall.Wait4(child.cmd.Process.Pid, nil, syscall.WUNTRACED, nil))
	get := func(limit time.Duration) ([]byte, error) {
		ctx, cancel := context.WithTimeout(context.Background(), limit)
		defer cancel()
		return c.GetOrLoad(ctx, nil, name(0), func(context.Context, string) ([]byte, time.Duration, error) {
			return []byte("beside"), time.Hour, nil
		})
	}
	if value, err := get(100 * time.Millisecond); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("the first call got %q, %v", value, err)
	}
	if value, err := get(5 * time.Second); string(value) != "beside" || !c.Has(name(0)) {
		t.Errorf("the second got %q, %v", value, err)
	}
}
