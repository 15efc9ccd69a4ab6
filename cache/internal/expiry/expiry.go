// Package expiry turns TTLs into deadlines on a cache's own clock.
package expiry

import (
	"math"
	"time"

	"github.com/offheap/offheap/platform"
)

// A Deadline is an instant on a Clock, in nanoseconds. An entry is expired from
// its deadline on.
type Deadline int64

const (
	// Never is the deadline of an entry with no TTL, or one that would overflow.
	Never Deadline = math.MaxInt64
	// Forever is the TTL that gives it.
	Forever time.Duration = math.MaxInt64
)

// Plus returns the deadline of a positive TTL that starts at d.
func (d Deadline) Plus(ttl time.Duration) Deadline { return d + min(Deadline(ttl), Never-d) }

// A Clock tells a cache's time, which is never negative. Reading it may run the
// user's code, which may panic.
//
// In a testing/synctest bubble, Go's clock starts again in the year 2000. A Clock
// made there follows the bubble's time. One made outside would go back, and revive
// expired entries, so it then asks the OS for the real time.
type Clock struct {
	read   func() time.Duration // nil for the monotonic clock
	origin time.Duration
	// systemOrigin is the origin on the OS's clock, or Forever for a Clock of a bubble.
	systemOrigin time.Duration
}

var processStart = time.Now()

// NewClock returns a clock that now reads start, and advances as read does. A nil
// read stands for the monotonic clock.
func NewClock(read func() time.Duration, start Deadline) Clock {
	if read != nil {
		return Clock{read: read, origin: read() - time.Duration(start)}
	}
	running := time.Since(processStart)
	c := Clock{origin: running - time.Duration(start), systemOrigin: Forever}
	if inBubble := running < 0; !inBubble {
		// The OS is asked first, so that a delay here can only expire entries early.
		system := uptime()
		c.systemOrigin = system - (time.Since(processStart) - c.origin)
	}
	return c
}

// uptime reads the OS's clock, which no bubble replaces.
func uptime() time.Duration { return platform.Default().(platform.SharingSystem).Uptime() }

// MayPanic reports whether the clock is the user's.
func (c *Clock) MayPanic() bool { return c.read != nil }

// Now reads the clock.
func (c *Clock) Now() Deadline {
	if c.read == nil {
		if now := time.Since(processStart) - c.origin; now >= 0 {
			return Deadline(now)
		}
		return c.systemNow()
	}
	return Deadline(max(0, c.read()-c.origin))
}

// systemNow is Now for when Go's clock is behind the origin.
func (c *Clock) systemNow() Deadline { return Deadline(max(0, uptime()-c.systemOrigin)) }

// After returns the deadline of a positive TTL that starts now.
func (c *Clock) After(ttl time.Duration) Deadline {
	if ttl == Forever {
		return Never
	}
	return c.Now().Plus(ttl)
}

// Passed reports whether d has come.
func (c *Clock) Passed(d Deadline) bool { return d != Never && d <= c.Now() }

// Left returns the time until d, which is zero or less once d has passed.
func (c *Clock) Left(d Deadline) time.Duration {
	if d == Never {
		return Forever
	}
	return time.Duration(d - c.Now())
}
