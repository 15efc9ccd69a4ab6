package load

import (
	"sync/atomic"
	"time"

	"github.com/offheap/offheap/cache/internal/engine"
)

// A patience says when a flight should get another attempt. The flight's mutex guards it,
// apart from overdue. Its times count from the flight's start.
type patience struct {
	start time.Time
	rule  engine.Patience
	due   atomic.Int64
}

func (p *patience) init(now time.Time) {
	p.start, p.rule = now, engine.NewPatience(0)
	p.due.Store(int64(p.rule.Due()))
}

// lower is told how long a caller was ready to wait.
func (p *patience) lower(wait time.Duration) {
	p.rule.Lower(wait)
	p.due.Store(int64(p.rule.Due()))
}

// tried notes another attempt.
func (p *patience) tried(now time.Time) {
	p.rule.Tried(now.Sub(p.start))
	p.due.Store(int64(p.rule.Due()))
}

// overdue reports whether a caller that comes now should make an attempt.
func (p *patience) overdue(now time.Time) bool {
	return now.Sub(p.start) >= time.Duration(p.due.Load())
}

// left returns the time until a caller that is waiting already should.
func (p *patience) left(now time.Time) time.Duration { return p.rule.DueYet() - now.Sub(p.start) }
