package space

import (
	"math/bits"
	"slices"
	_ "sync/atomic" // lets the seam's operations inline

	"github.com/offheap/offheap/arena"
	"github.com/offheap/offheap/cache/internal/expiry"
	"github.com/offheap/offheap/internal/work"
)

const dueFanout = 16

// A dueTree finds a segment that is due without a look at every header. Level 0 has a word
// for each segment, which is never unless a cursor could claim it. A word of a higher level
// is the earliest of its children. Only the holder of the lock uses it.
type dueTree [][]dueWord

// A dueWord is never minus a deadline, so that memory which was never touched means never.
type dueWord int64

func wordOf(d expiry.Deadline) dueWord { return dueWord(expiry.Never - max(0, d)) }

func (t *dueTree) init(a *arena.Arena, leaves int) error {
	for n := leaves; ; n = (n + dueFanout - 1) / dueFanout {
		level, err := arena.MakeSlice[dueWord](a, n)
		*t = append(*t, level)
		if err != nil || n == 1 {
			return err
		}
	}
}

func (t dueTree) children(level, i int) []dueWord {
	below := t[level-1][i*dueFanout:]
	below = below[:min(dueFanout, len(below))]
	work.Add(work.Headers, len(below))
	work.Add(work.LockedReads, len(below))
	return below
}

// refile comes after any change to a segment's due, kind or lane. It goes up the tree
// until a word stays the same, or if thorough is set to the top.
func (q Queues) refile(id ID, thorough bool) {
	s, seg, word := q.space, q.space.segment(id), dueWord(0)
	if int64(id) >= int64(len(s.segments)) {
		return
	}
	if seg.isClaimable() {
		word = wordOf(expiry.Deadline(seg.due.Load()))
	}
	for level, i := 0, int(id); ; level, i = level+1, i/dueFanout {
		old := s.dues[level][i]
		if old == word && !thorough {
			return
		}
		s.dues[level][i] = word
		if level == len(s.dues)-1 {
			break
		}
		if parent := s.dues[level+1][i/dueFanout]; old < parent && !thorough {
			word = max(word, parent)
		} else {
			word = slices.Max(s.dues.children(level+1, i/dueFanout))
		}
	}
	next := expiry.Never - expiry.Deadline(max(0, word))
	s.state.nextDue.Store(int64(next))
	if next > s.Latest() && s.state.vainSurveys.Load() != 0 {
		s.state.vainSurveys.Store(0)
	}
}

// NextDue returns a time before which no segment is due.
func (s *Space) NextDue() expiry.Deadline { return expiry.Deadline(s.state.nextDue.Load()) }

// Latest returns the latest time that any writer has brought to NoteTime.
func (s *Space) Latest() expiry.Deadline { return expiry.Deadline(s.state.latest.Load()) }

// NoteTime takes a time that has passed, and returns Latest. A writer that was descheduled after
// reading the clock goes by that, or it would evict beside what has since expired.
func (q Queues) NoteTime(now expiry.Deadline) expiry.Deadline {
	if now > q.space.Latest() {
		q.space.state.latest.Store(int64(now))
	}
	return q.space.Latest()
}

// Shorten counts bytes of a segment whose deadline is brought forward to d, and reports whether
// there are now so many that the caller must make it due.
func (s *Space) Shorten(id ID, d expiry.Deadline, bytes int64) bool {
	seg := s.segment(id)
	return int64(d) < seg.due.Load() && s.mode.Add(&seg.shortened, bytes) > s.plan.Part(TinyShare)
}

// MakeDue makes a segment or a chain due no later than d.
func (q Queues) MakeDue(id ID, d expiry.Deadline) {
	if seg := q.space.segment(id); int64(d) < seg.due.Load() {
		seg.due.Store(int64(d))
	}
	q.refile(id, false)
}

// FindDue returns a segment or a chain that is due, or zero. The dice choose among them, so
// that a series of searches is a fair sample.
func (q Queues) FindDue(now expiry.Deadline, dice uint64) ID {
	s, i := q.space, 0
	if s.NextDue() > now {
		return 0
	}
	for level := len(s.dues) - 1; level > 0; level-- {
		children := s.dues.children(level, i)
		var first uint64
		first, dice = bits.Mul64(dice, uint64(len(children)))
		k := int(first)
		for left := len(children); left > 1 && children[k] < wordOf(now); left-- {
			k = (k + 1) % len(children)
		}
		i = i*dueFanout + k
	}
	if seg := s.segment(ID(i)); i == 0 || !seg.isClaimable() || seg.due.Load() > int64(now) { // by damage
		q.refile(ID(i), true)
		return 0
	}
	return ID(i)
}

// BeginSurvey is for a claimed segment whose cursor will work out afresh when it is due. MakeDue
// must come before any Unclaim.
func (q Queues) BeginSurvey(id ID) {
	seg := q.space.segment(id)
	seg.due.Store(int64(expiry.Never))
	seg.shortened.Store(0)
}

// CountSurvey is told whether one found its segment worth compacting.
func (s *Space) CountSurvey(ripe bool) {
	if vain := s.state.vainSurveys.Load(); !ripe {
		s.state.vainSurveys.CompareAndSwap(vain, min(max(0, vain), fairSurveys-1)+1)
	} else if vain != 0 {
		s.state.vainSurveys.Store(max(0, min(vain, fairSurveys)-ripeWorth))
	}
}

// After renewals, every segment may come due at once and in vain. To survey them all before
// an eviction would stall a write for as long as the cache is large. But if garbage were
// plentiful, one segment in six at least would be ripe.
const (
	fairSurveys = 64
	// ripeWorth is how many vain surveys a ripe one makes up for. With more, writes could use up
	// room faster than surveys find it.
	ripeWorth = 12
)

// DueInVain reports whether a fair sample of the segments that are due has shown little garbage.
func (s *Space) DueInVain() bool { return s.state.vainSurveys.Load() == fairSurveys }
