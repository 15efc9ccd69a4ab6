//go:build sched

package log

import (
	"github.com/offheap/offheap/cache/internal/record"
	"github.com/offheap/offheap/cache/internal/space"
)

// This file is for the schedule tests of package cache.

// ReapDeadMembers undoes whatever dead members have left.
func ReapDeadMembers(l *Log) { recovery{l}.reapDeadMembers() }

// Abandon takes a lane and a key's latch, and never lets go.
func Abandon(l *Log, key string) { (&writer{log: l}).lock(l.Hash(key), open) }

// SealFor is Seal with a plan.
func SealFor(l *Log, p record.Plan) error { return seal(l, p, newHistogram(l, &p)) }

// AbandonLane takes a lane, and never lets go.
func AbandonLane(l *Log, i int) { (&writer{log: l}).tryLane(i) }

// ResizeIndex gives the index a goal, and works on it as writes would: until entries are about to
// move, or if whole is set to the end.
func ResizeIndex(l *Log, pages int64, whole bool) {
	w := writer{log: l}
	l.index.Goal().Pages.Store(pages)
	l.index.SetDue(0)
	for l.state.Load() == open && l.index.Goal().Pages.Load() == pages && w.lockLane() {
		s := l.index.Shape()
		if !whole && s.Moving() || s.Settled() && s.To() == pages && l.space.Pages(space.Buckets) == pages {
			break
		}
		w.rehashed = 0
		err := resizer{writer: &w}.step(s, 40, true)
		if err == errNoRoom {
			err = reclaimer{&w}.makeRoom(l.reserve)
		}
		w.unlock()
		if err != nil {
			w.pause()
		}
	}
	w.unlock()
	w.finish()
}

// FlushLanes takes their segments from the lanes that are free.
func FlushLanes(l *Log) {
	w := writer{log: l}
	w.lockLane()
	reclaimer{&w}.flushIdle()
	w.unlock()
}
