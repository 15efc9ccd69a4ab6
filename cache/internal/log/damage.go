package log

import (
	"fmt"

	"github.com/offheap/offheap/cache/internal/engine"
	"github.com/offheap/offheap/cache/internal/index"
	"github.com/offheap/offheap/cache/internal/snapshot"
)

// This file ends the retries that damage to a cache's file could make endless. A private
// cache has no file.

var errNoRoomForGood = fmt.Errorf("%w: no room can be made in the cache's file", snapshot.ErrCorrupt)

// noteShortage is told each time that a write has had to stop and make room, and whether
// it worked for as long as it may in vain. Otherwise another writer may be the cause.
// A few times that none explains are enough, unless the memory is damaged.
func (r reclaimer) noteShortage(inVain bool) error {
	const rebuildAt, failAt = 8, 64
	l := r.log
	if !l.roster.Shared() {
		return nil
	}
	for i := range l.lanes {
		if ln := &l.lanes[i]; !inVain && ln != r.lane && ln.lock.Load() != 0 {
			r.waits++
			if r.waits > l.patience {
				return errBusy // so that the writer pauses, and asks whether that one is alive
			}
			return nil
		}
	}
	r.shortages++
	if r.shortages == rebuildAt {
		recovery{l}.startAfresh(r.writer)
	} else if r.shortages >= failAt {
		return errNoRoomForGood
	}
	return nil
}

// dropIfDamaged is for a write that has been refused, and whose caller will read the key and
// try again. Nearly always another writer has come between. But in a damaged file, readers and
// writers may disagree about an entry for good. So it looks as both at once, and drops an
// entry about which they do. Its deadline may be the cause, so an expired one goes too.
func (w *writer) dropIfDamaged(key string, e *index.Entry) {
	l := w.log
	if !l.roster.Shared() {
		return
	}
	var v Value
	l.read(nil, view(key), l.Hash(key), Span{Versioned: true}, engine.Look, &v)
	agree := v.Revision() == engine.Revision{Version: l.versionOf(e), Live: true} && l.visit(e, 0, e.PayloadBytes(), func([]byte, int) {})
	if !w.isLive(e) {
		w.remove(e, engine.Expired)
	} else if !agree && l.state.Load() == open {
		w.remove(e, engine.None)
	}
}
