package log

import (
	"fmt"

	"github.com/offheap/offheap/cache/internal/engine"
	"github.com/offheap/offheap/cache/internal/snapshot"
)

// This file ends the retries that damage to a cache's file could make endless.

var errNoRoomForGood = fmt.Errorf("%w: no room can be made in the cache's file", snapshot.ErrCorrupt)

// noteShortage is told each time that a write has had to stop and make room, and whether
// it worked for as long as it may in vain. Otherwise another writer may be the cause.
// A few times that none explains are enough, unless the memory is damaged.
func (l *Log) noteShortage(w *writer, inVain bool) error {
	const rebuildAt, failAt = 8, 64
	for i := range l.lanes {
		if ln := &l.lanes[i]; !inVain && ln != w.lane && ln.flag.Load() != 0 {
			if w.excuses++; w.excuses > patientWaits {
				return errBusy // so that the writer pauses, and asks whether that one is alive
			}
			return nil
		}
	}
	if w.stalls++; w.stalls == rebuildAt {
		order := make([]segmentID, 0, l.plan.Segments)
		l.lockQueues(w)
		l.shared.latest.Store(0)
		l.takeSegments(w)
		l.rebuild(order)
		l.unlockQueues()
	} else if w.stalls >= failAt {
		return errNoRoomForGood
	}
	return nil
}

// NoteRetry is told how often a call has read a key and then had its write refused.
// Nearly always another writer has come between. But in a damaged file, readers and
// writers may disagree about an entry for good. So now and then it looks as both at
// once, and drops an entry about which they do.
func (l *Log) NoteRetry(key string, retries int) {
	const patience = 16
	if l == nil || l.member == nil || retries%patience != patience-1 {
		return
	}
	var w writer
	var e entry
	var v Value
	defer l.finish(&w)
	hash := l.Hash(key)
	held, found := l.lockKey(&w, key, hash, &e)
	if held == nil {
		return
	}
	if found {
		l.read(nil, view(key), hash, WholeVersioned, engine.Look, &v)
		if !l.isLive(&w, &e) {
			l.remove(&w, &e, engine.Expired, 0)
		} else if v.Stamp() != (engine.Stamp{Version: l.versionOf(&e), Live: true}) && l.state.Load() == open {
			l.remove(&w, &e, engine.None, 0)
		}
	}
	l.unlock(&w)
}
