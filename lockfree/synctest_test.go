//go:build go1.25

package lockfree_test

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/offheap/offheap/lockfree"
)

func TestWaitsInABubble(t *testing.T) {
	eachQueue(t, func(t *testing.T, k kind) {
		synctest.Test(t, func(t *testing.T) {
			q, start := k.open(t, 1).(queue), time.Now()
			if _, err := q.Pop(time.Hour); err != lockfree.ErrTimeout || time.Since(start) != time.Hour {
				t.Errorf("Pop returned %v after %v", err, time.Since(start))
			}
			q.TryPush(itemOf(1))
			if err := q.Push(itemOf(2), time.Hour); err != lockfree.ErrTimeout || time.Since(start) != 2*time.Hour {
				t.Errorf("Push returned %v after %v", err, time.Since(start))
			}
			result := make(chan error)
			go func() { result <- q.Push(itemOf(3), lockfree.Forever) }()
			synctest.Wait()
			q.Close()
			if err := <-result; err != lockfree.ErrClosed {
				t.Errorf("Push returned %v after Close", err)
			}
		})
	})
}

// A waiter is woken for an element that a stalled producer hides, and then times
// out. Another must get that element.
func TestTimeoutPassesOnItsWakeUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q, results := mpmc.open(t, 2).(*lockfree.Queue[item]), make(chan error)
		for _, timeout := range []time.Duration{time.Millisecond, time.Hour, time.Hour} {
			go func() { _, err := q.Pop(timeout); results <- err }()
			synctest.Wait()
		}
		resume := q.StallPush()
		q.TryPush(itemOf(1))
		if err := <-results; err != lockfree.ErrTimeout {
			t.Errorf("the first waiter got %v", err)
		}
		resume()
		resumed := time.Now()
		if err := errors.Join(<-results, <-results); err != nil || time.Since(resumed) > time.Second {
			t.Errorf("the others got %v after %v", err, time.Since(resumed))
		}
	})
}
