package load

import (
	"sync/atomic"
	"time"
)

// The bounds of the wait for a load that may have stalled. The lower keeps callers that
// give up at once from flooding the source, and the upper ends the wait after a long outage.
const (
	minPatience = 50 * time.Millisecond
	maxPatience = 30 * time.Second
	// ownPatience is the wait when no caller's deadline says that it is too long.
	ownPatience = 10 * time.Second
)

// A patience says when a flight should get another attempt. The flight's mutex guards it,
// apart from overdue. Its times count from the flight's start.
type patience struct {
	start time.Time
	last  time.Duration // when the last attempt began
	first time.Duration // the wait after the first attempt; each later one is twice as long
	extra int           // attempts after the first
	due   atomic.Int64  // when the present wait ends
}

func (p *patience) init(now time.Time) {
	p.start = now
	p.lower(ownPatience)
}

// lower is told how long a caller was ready to wait.
func (p *patience) lower(wait time.Duration) {
	wait = max(wait, minPatience)
	if p.first == 0 || wait < p.first {
		p.first = wait
		p.plan()
	}
}

// tried notes another attempt.
func (p *patience) tried(now time.Time) {
	p.last, p.extra = now.Sub(p.start), p.extra+1
	p.plan()
}

func (p *patience) plan() {
	const mostDoublings = 16
	p.due.Store(int64(p.last + min(p.first<<min(p.extra, mostDoublings), maxPatience)))
}

// overdue reports whether a caller that comes now should make an attempt.
func (p *patience) overdue(now time.Time) bool {
	return now.Sub(p.start) >= time.Duration(p.due.Load())
}

// left returns the time until a caller that is waiting already should. Others' deadlines
// are not its own, so it gives each attempt ownPatience at least.
func (p *patience) left(now time.Time) time.Duration {
	return max(time.Duration(p.due.Load()), p.last+ownPatience) - now.Sub(p.start)
}
