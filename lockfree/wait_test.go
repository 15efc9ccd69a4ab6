package lockfree_test

import (
	"fmt"
	"runtime"
	"runtime/pprof"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/offheap/offheap/lockfree"
)

func TestTimeout(t *testing.T) {
	eachQueue(t, func(t *testing.T, k kind) {
		q := k.open(t, 1).(queue)
		for _, timeout := range []time.Duration{-lockfree.Forever - 1, -1, 0, 1, 3 * time.Millisecond} {
			if v, err := q.Pop(timeout); err != lockfree.ErrTimeout || v != (item{}) {
				t.Errorf("Pop(%v) of an empty queue = %v, %v", timeout, v, err)
			}
			if err := q.Push(itemOf(1), timeout); err != nil {
				t.Errorf("Push(%v) on an empty queue: %v", timeout, err)
			}
			if err := q.Push(itemOf(2), timeout); err != lockfree.ErrTimeout {
				t.Errorf("Push(%v) on a full queue: %v", timeout, err)
			}
			if v, err := q.Pop(timeout); err != nil || v != itemOf(1) {
				t.Errorf("Pop(%v) of a full queue = %v, %v", timeout, v, err)
			}
		}
	})
}

func awaitSleeper(t *testing.T, q queue) {
	t.Helper()
	eventually(t, "a sleeper", func() bool {
		producer, consumer := q.Sleepers()
		return producer || consumer
	})
}

func TestSleepersWake(t *testing.T) {
	eachQueue(t, func(t *testing.T, k kind) {
		for _, timeout := range []time.Duration{time.Hour, lockfree.Forever - 1, lockfree.Forever} {
			q, result := k.open(t, 1).(queue), make(chan error)
			pop := func() { _, err := q.Pop(timeout); result <- err }
			push := func() { result <- q.Push(itemOf(1), timeout) }
			expect := func(sleeper, waker func(), want error) {
				t.Helper()
				go sleeper()
				awaitSleeper(t, q)
				waker()
				if err := <-result; err != want {
					t.Fatalf("timeout %v: got %v, want %v", timeout, err, want)
				}
			}
			expect(pop, func() { q.TryPush(itemOf(1)) }, nil)
			q.TryPush(itemOf(1))
			expect(push, func() { q.TryPop() }, nil)
			expect(push, func() { q.Close() }, lockfree.ErrClosed)
			q = k.open(t, 1).(queue)
			expect(pop, func() { q.Close() }, lockfree.ErrClosed)
		}
	})
}

func TestManyWaitersHoldNoThreads(t *testing.T) {
	const waiters = 500
	q := mpmc.open(t, 4).(queue)
	threads := pprof.Lookup("threadcreate")
	before := threads.Count()
	var wg sync.WaitGroup
	var started, served, closed atomic.Int64
	for range waiters {
		spawn(&wg, func() {
			started.Add(1)
			if _, err := q.Pop(lockfree.Forever); err == nil {
				served.Add(1)
			} else if err == lockfree.ErrClosed {
				closed.Add(1)
			}
		})
	}
	eventually(t, "the waiters", func() bool { return started.Load() == waiters })
	awaitSleeper(t, q)
	if _, err := q.Pop(50 * time.Millisecond); err != lockfree.ErrTimeout {
		t.Errorf("a waiter in line got %v", err)
	}
	if n := threads.Count() - before; n > runtime.GOMAXPROCS(0)+10 {
		t.Errorf("%d waiters made %d threads", waiters, n)
	}
	for id := range waiters / 2 {
		q.Push(itemOf(id), lockfree.Forever)
	}
	eventually(t, "the pops", func() bool { return served.Load() == waiters/2 })
	q.Close()
	wg.Wait()
	if closed.Load() != waiters/2 {
		t.Errorf("%d waiters got ErrClosed, want %d", closed.Load(), waiters/2)
	}
}

// A lost wake-up hangs this test.
func TestBlockingTraffic(t *testing.T) {
	const perProducer = 3000
	eachQueue(t, func(t *testing.T, k kind) {
		q, n := k.open(t, 2).(queue), k.perSide(4)
		seen := make([]int, n*perProducer)
		var wg sync.WaitGroup
		for p := range n {
			spawn(&wg, func() {
				for i := range perProducer {
					if err := q.Push(itemOf(p*perProducer+i), lockfree.Forever); err != nil {
						t.Error(err)
					}
				}
			})
			spawn(&wg, func() {
				for range perProducer {
					if v, err := q.Pop(lockfree.Forever); err != nil || !v.valid() {
						t.Errorf("Pop = %v, %v", v, err)
					} else {
						seen[v.id]++
					}
				}
			})
		}
		wg.Wait()
		for id, n := range seen {
			if n != 1 {
				t.Fatalf("element %d was popped %d times", id, n)
			}
		}
	})
}

func TestBatchLargerThanTheQueue(t *testing.T) {
	q := spsc.open(t, 7).(*lockfree.SPSC[item])
	src := make([]item, 5000)
	for i := range src {
		src[i] = itemOf(i)
	}
	var wg sync.WaitGroup
	defer wg.Wait()
	defer q.Close()
	spawn(&wg, func() {
		if n, err := q.PushBatch(src, time.Hour); n != len(src) || err != nil {
			t.Errorf("PushBatch = %d, %v", n, err)
		}
	})
	for next := 0; next < len(src); {
		var dst [5]item
		n, err := q.PopBatch(dst[:], lockfree.Forever)
		if n == 0 || err != nil {
			t.Fatalf("PopBatch = %d, %v", n, err)
		}
		for _, v := range dst[:n] {
			if v != src[next] {
				t.Fatalf("element %d is %v", next, v)
			}
			next++
		}
	}
	wg.Wait()
}

func TestWaitersOfManyQueuesHoldNoThreads(t *testing.T) {
	const queues = 300
	threads := pprof.Lookup("threadcreate")
	before := threads.Count()
	var wg sync.WaitGroup
	t.Cleanup(wg.Wait)
	all := make([]queue, queues)
	for i := range all {
		all[i] = mpmc.open(t, 1).(queue)
		spawn(&wg, func() { all[i].Pop(lockfree.Forever) })
	}
	for _, q := range all {
		awaitSleeper(t, q)
	}
	if n := threads.Count() - before; n > runtime.GOMAXPROCS(0)+10 {
		t.Errorf("%d waiters made %d threads", queues, n)
	}
}

// BenchmarkCrowd moves b.N elements through one slot, between goroutines that
// nearly all wait.
func BenchmarkCrowd(b *testing.B) {
	for _, goroutines := range []int{2, 8, 4000} {
		run := func(name string, push, pop func()) {
			b.Run(fmt.Sprintf("goroutines=%d/impl=%s", goroutines, name), func(b *testing.B) {
				var wg sync.WaitGroup
				for i := range goroutines {
					call := [2]func(){push, pop}[i%2]
					spawn(&wg, func() {
						for range (b.N + i/2) / (goroutines / 2) {
							call()
						}
					})
				}
				wg.Wait()
			})
		}
		c := make(chan uint64, 1)
		run("channel", func() { c <- 1 }, func() { <-c })
		q, err := lockfree.NewQueue[uint64](lockfree.Options{Capacity: 1})
		if err != nil {
			b.Fatal(err)
		}
		run("offheap", func() { q.Push(1, lockfree.Forever) }, func() { q.Pop(lockfree.Forever) })
		q.Close()
	}
}
