//go:build go1.25 && !sched

package cache_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/offheap/offheap/cache"
)

// This is how a program tests its TTLs without waiting for them.
func TestACacheMadeInABubbleFollowsItsTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, err := cache.New(cache.Options{MaxBytes: 1 << 20})
		if err != nil {
			t.Fatal(err)
		}
		defer c.Close()
		if err := c.SetTTL("session", []byte("alice"), time.Hour); err != nil {
			t.Fatal(err)
		}
		time.Sleep(time.Hour - 1)
		if !c.Has("session") {
			t.Error("the session ended early")
		}
		time.Sleep(time.Nanosecond)
		if c.Has("session") {
			t.Error("the session outlived its TTL")
		}
	})
}

func TestACacheMadeOutsideABubbleKeepsRealTimeInIt(t *testing.T) {
	// waitOut lets a TTL of a millisecond end.
	waitOut := func() {
		for start := time.Now(); time.Since(start) < time.Millisecond; {
			time.Sleep(time.Millisecond)
		}
	}
	forBoth(t, func(t *testing.T, open opener) {
		s := open(t, config{entries: 10})
		must(t, s.SetTTL(1, 1, time.Millisecond))
		must(t, s.SetTTL(2, 2, time.Hour))
		waitOut()
		_, outside, _ := s.GetTTL(2)
		synctest.Test(t, func(t *testing.T) {
			if found, _ := readPaths(s, 1); found != 0 {
				t.Errorf("%d reads revived an expired entry", found)
			}
			time.Sleep(24 * time.Hour)
			if _, left, _ := s.GetTTL(2); left <= 0 || left > outside {
				t.Errorf("%v was left outside, and %v is left inside", outside, left)
			}
			must(t, s.SetTTL(3, 3, time.Millisecond))
			must(t, s.SetTTL(4, 4, time.Hour))
		})
		waitOut()
		synctest.Test(t, func(t *testing.T) {
			if present(s, 3, 4) != 0 {
				t.Error("an entry of one bubble outlived its TTL in the next")
			}
		})
		if present(s, 4, 5) != 1 {
			t.Error("an entry of a bubble expired as the bubble ended")
		}
	})
}
