package log

import (
	"math/bits"

	"github.com/offheap/offheap/cache/internal/expiry"
	"github.com/offheap/offheap/cache/internal/record"
	"github.com/offheap/offheap/cache/internal/space"
	"github.com/offheap/offheap/internal/work"
)

// This file finds garbage for a lane's compactor. Package space says how much may stay.

// mayHaveGarbage is the quick test that comes before each eviction.
func (r reclaimer) mayHaveGarbage(need need) bool {
	return need == needBytes && r.lane.muchDead(r.log) || r.someDue() && !r.log.space.DueInVain()
}

func (r reclaimer) someDue() bool {
	due := r.log.space.NextDue()
	return due <= r.log.space.Latest() || r.expired(due)
}

// collect takes a step towards compacting garbage. The outcome is nothing if the caller may evict.
func (r reclaimer) collect(need need) outcome {
	l, ln, c := r.log, r.lane, &r.lane.cursors[compactor]
	muchDead := need == needBytes && ln.muchDead(l)
	// Surveys that have long been in vain go on beside the evictions, a slice to a call.
	beside := l.space.DueInVain() && !muchDead
	switch {
	case c.busy() && !ln.survey.active:
		return c.pass(r.writer, keep)
	case beside && r.surveyed:
		return nothing
	case c.busy():
		r.surveyed = true
		if r.surveySlice() || beside {
			return looked
		}
		ln.reclaimDebt = min(ln.reclaimDebt, l.credit) // to repay it all afterwards would be a burst
		return paused
	case (beside || !l.space.DueInVain()) && r.someDue():
		r.time()
		q := r.lockQueues()
		r.beginSurvey(q)
		q.Unlock()
		return looked
	case muchDead:
		r.findDead()
		return looked
	}
	return nothing
}

// findDead starts the compactor on the deadest of a sample of the segments, if that is worth it.
func (r reclaimer) findDead() {
	l, ln := r.log, r.lane
	r.allowance -= space.Sample
	id, dead, all := l.space.Deadest(&ln.dice)
	if ln.vainSamples < 0 || ln.vainSamples >= fairSamples { // the garbage has changed since
		ln.vainSamples = 0
	}
	ln.vainSamples, ln.deadInVain = ln.vainSamples+1, l.space.Garbage()+ln.unreportedDead
	if all {
		ln.vainSamples = fairSamples
	}
	if dead < l.plan.Part(space.TinyShare) || dead < l.plan.Part(space.DeadShare) && ln.vainSamples < fairSamples/2 {
		return
	}
	ln.vainSamples = 0
	q := r.lockQueues()
	if q.Claimable(id) { //guard:still-claimable
		ln.cursors[compactor].begin(r.writer, q, id)
	}
	q.Unlock()
}

// A survey works out when the compactor's segment is next due, over as many calls as that takes.
// It sorts the time that records had left at its start into powers of two.
type survey struct {
	active  bool
	_       [3]byte
	passed  uint32 // bytes of the segment
	start   expiry.Deadline
	classes [64]struct {
		bytes    uint32
		earliest uint32 // time left, in the class's unit
	}
}

func unitShift(class int) int { return max(0, class-32) }

// beginSurvey starts the idle compactor on something that is due, if anything is.
func (r reclaimer) beginSurvey(q space.Queues) {
	const cost = 32 // for the lock and the tree
	ln, c := r.lane, &r.lane.cursors[compactor]
	r.allowance -= cost
	ln.dice += space.Stride
	now := q.NoteTime(r.now - 1)
	id := q.FindDue(now, ln.dice)
	if id != 0 {
		c.begin(r.writer, q, id)
	}
	if c.segment != 0 {
		ln.survey = survey{active: true, start: now}
		q.BeginSurvey(id)
	}
	if now > r.now-1 { // the cursor must see as expired whatever made the segment due
		r.now = 0
	}
}

// surveySlice goes on with the survey, and reports whether it has ended. If the segment
// is worth compacting, the compactor keeps it.
func (r reclaimer) surveySlice() (ended bool) {
	l, c, s := r.log, &r.lane.cursors[compactor], &r.lane.survey
	now, at, ripe := max(r.time(), s.start), c.at+record.Location(s.passed), uint32(l.plan.Part(space.RipeShare))
	n := max(r.allowance, 1)
	if !l.pressed() || l.space.DueInVain() {
		n = n/4 + 1
	}
	for ; n > 0 && at < c.end && s.classes[0].bytes < ripe; n-- {
		shape := l.data.ShapeAt(at)
		if d, bytes := l.data.Expiry(at, shape); d <= now {
			s.classes[0].bytes += uint32(bytes)
		} else if d != expiry.Never {
			s.add(uint64(d-s.start), bytes)
		}
		at += record.Location(shape.Bytes())
		r.allowance--
		work.Add(work.Records, 1)
	}
	s.passed = uint32(at - c.at)
	isRipe := s.classes[0].bytes >= ripe
	if !isRipe && at < c.end && c.end-c.at <= record.Location(l.plan.SegmentBytes) {
		return false
	}
	l.space.CountSurvey(isRipe)
	s.active = false
	if isRipe {
		return true
	}
	q := r.lockQueues()
	defer q.Unlock()
	q.NoteTime(now)
	q.MakeDue(c.segment, s.nextDue(l.plan.Part(space.DueShare)))
	c.unclaim(q, r.lane)
	r.surveyNext(q)
	return true
}

// surveyNext saves a take of the lock, unless the compactor may be wanted for dead bytes.
func (r reclaimer) surveyNext(q space.Queues) {
	if l := r.log; l.space.NextDue() <= max(l.space.Latest(), r.now-1) && !l.space.DueInVain() {
		r.beginSurvey(q)
	}
}

func (s *survey) add(left uint64, bytes int) {
	i := bits.Len64(left) & 63
	if c, scaled := &s.classes[i], uint32(left>>unitShift(i)); c.bytes == 0 || scaled < c.earliest {
		c.earliest = scaled
	}
	s.classes[i].bytes += uint32(bytes)
}

// nextDue returns a time before which fewer than so many bytes expire.
func (s *survey) nextDue(bytes int64) expiry.Deadline {
	for i, c := range &s.classes {
		bytes -= int64(c.bytes)
		if bytes <= 0 {
			return s.start + expiry.Deadline(c.earliest)<<unitShift(i)
		}
	}
	return expiry.Never
}
