//go:build go1.25 && !sched

package cache_test

// The tests of loads that involve time run in a bubble, whose clock is exact. A
// bubble also fails if a goroutine is left in it. This file has what they share.

import (
	"context"
	"testing"
	"testing/synctest"
	"time"
)

// inBubble runs a test on a Cache and on a Table.
func inBubble(t *testing.T, c config, test func(*testing.T, store)) {
	forBoth(t, func(t *testing.T, open opener) {
		synctest.Test(t, func(t *testing.T) {
			c.entries = max(c.entries, 100)
			test(t, open(t, c))
		})
	})
}

// loadAfter returns a loader that takes so long, unless it is cancelled.
func loadAfter(d time.Duration, value uint64, ttl time.Duration, err error) loadFunc {
	return func(ctx context.Context) (uint64, time.Duration, error) {
		select {
		case <-time.After(d):
			return value, ttl, err
		case <-ctx.Done():
			return 0, 0, ctx.Err()
		}
	}
}

var stall = loadAfter(1000*time.Hour, 0, 0, nil)

// pass lets time go by, and everything that is due happen.
func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func within(t *testing.T, d time.Duration) context.Context {
	ctx, cancel := context.WithTimeout(context.Background(), d)
	t.Cleanup(cancel)
	return ctx
}
