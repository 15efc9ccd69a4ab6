package log

import (
	"math/bits"

	"github.com/offheap/offheap/cache/internal/expiry"
	"github.com/offheap/offheap/cache/internal/record"
	"github.com/offheap/offheap/cache/internal/space"
)

// This file finds garbage for a lane's compactor. Package space says how much may stay.

// mayHaveGarbage is the quick test that comes before each eviction.
func (r reclaimer) mayHaveGarbage(need need) bool {
	due := r.log.space.NextDue()
	return need == needBytes && r.lane.muchDead(r.log) || due <= r.log.space.Latest() || r.expired(due)
}

// findGarbage starts the compactor on something worth compacting, if there is anything.
func (r reclaimer) findGarbage(need need) bool {
	l, c := r.log, &r.lane.cursors[compactor]
	if l.space.NextDue() != expiry.Never {
		r.time()
	}
	for range l.plan.Segments {
		q := r.lockQueues()
		now := q.NoteTime(r.now - 1)
		deadWillDo := need == needBytes && r.lane.muchDead(l)
		id, due := q.FindGarbage(now, deadWillDo)
		if id != 0 {
			c.begin(r.writer, q, id)
		} else if deadWillDo {
			l.searchedInVain.Store(l.space.Garbage() + r.lane.unreportedDead)
		}
		due = due && c.chain == 0
		if due {
			q.BeginSurvey(id)
		}
		q.Unlock()
		if id != 0 && now > max(0, r.now-1) {
			r.readClock()
		}
		if !due {
			return id != 0
		}
		next := c.survey(l, now)
		q = r.lockQueues()
		if next > now {
			c.setAside(q, r.lane)
			q.MakeDue(id, next)
		} else {
			q.MarkRipe(id)
		}
		q.Unlock()
		if next <= now {
			return true
		}
	}
	return false
}

// survey returns when the cursor's segment is next due, and now if it is worth
// compacting. It sorts the time that records have left into powers of two.
func (c *cursor) survey(l *Log, now expiry.Deadline) expiry.Deadline {
	var weights [64]int64
	var earliest [64]expiry.Deadline
	for at := c.at; at < c.end; {
		s := l.data.ShapeAt(at)
		if d, bytes := l.data.Expiry(at, s); d != expiry.Never {
			class := bits.Len64(uint64(max(now, d)-now)) & 63
			if weights[class] == 0 || d < earliest[class] {
				earliest[class] = d
			}
			weights[class] += l.plan.Weight(bytes)
		}
		at += record.Location(s.Bytes())
	}
	if weights[0] >= l.plan.Part(space.RipeShare) {
		return now
	}
	sum := int64(0)
	for class, weight := range weights {
		sum += weight
		if sum >= l.plan.Part(space.DueShare) {
			return earliest[class]
		}
	}
	return expiry.Never
}
