package log

import (
	"context"

	"github.com/offheap/offheap/cache/internal/index"
	"github.com/offheap/offheap/cache/internal/roster"
	"github.com/offheap/offheap/cache/internal/space"
)

// This file gives a change its chain.

// A filler writes the bytes of a payload, from an offset on, to dst.
type filler func(dst []byte, offset int) error

// storeLarge is store for a payload that needs a chain, or is over a limit.
func (c *change) storeLarge(w *writer) (bool, error) {
	if w.log.state.Load() != open {
		return false, errSealed
	}
	if err := c.checkSize(w.log); err != nil {
		return false, err
	}
	if c.when != nil { // a write that will be refused should evict nothing
		if !w.lock(c.hash, open) {
			return false, errSealed
		}
		var e index.Entry
		found := w.find(w.bucket.Match(c.hash), c.key, c.hash, &e)
		allowed := w.allows(c.when, c.key, found, &e)
		w.unlock()
		if !allowed {
			return false, nil
		}
	}
	return c.storeCopy(w, func(dst []byte, offset int) error {
		c.inLog.CopyTo(dst, offset)
		return nil
	})
}

// storeCopy is store for a payload that is in memory, where fill finds it.
func (c *change) storeCopy(w *writer, fill filler) (bool, error) {
	l := w.log
	bytes := int64(l.plan.Chunks(c.payloadBytes())) * l.plan.SegmentBytes
	err := l.copies.Reserve(context.Background(), bytes, roster.WaitAlways)
	if err != nil {
		return false, err
	}
	defer func() {
		l.memory.unref(c.chain)
		l.copies.Release(bytes)
		c.chain = 0
	}()
	_, err = c.fillChain(w, fill)
	if err != nil {
		return false, err
	}
	return c.store(w)
}

// fillChain asks for the chain's bytes with nothing held. The caller then ends the reference
// to c.chain, whatever the result. It returns how much of the payload lies in the log and
// in the chunks that were filled.
func (c *change) fillChain(w *writer, fill filler) (done int, err error) {
	var last space.ID
	for done = w.log.plan.InLog(c.payloadBytes()); done < c.payloadBytes(); {
		last, err = c.extend(w, last)
		if err != nil {
			return done, err
		}
		dst := w.log.chunk(last)
		dst = dst[:min(len(dst), c.payloadBytes()-done)]
		err = fill(dst, done)
		if err != nil {
			return done, err
		}
		done += len(dst)
	}
	return done, nil
}

// extend adds a chunk after last, or begins the chain and a reference to it. Nobody else can
// see the chain, so the hand cannot evict it: a quota keeps such chains from taking all the
// room between them.
func (c *change) extend(w *writer, last space.ID) (space.ID, error) {
	l := w.log
	floor := min(l.lowWater-1, max(l.halfWater, l.space.Free())) // which leaves small writes their slack
	if c.restoring {
		floor = l.reserve
	}
	// The index has one turn, or it would take each segment that is freed until it had all its pages.
	for hadTurn := false; w.lockLane() && l.state.Load() == open; {
		var err error
		if !hadTurn {
			err = resizer{w, c.restoring}.workForChunk()
			hadTurn = err == nil
		}
		for err == nil { // with the lane kept, so that its next holder does not get the room
			id := c.addChunk(w, last, floor)
			if id != 0 {
				w.unlock()
				w.shortages, w.waits = 0, 0
				return id, nil
			}
			err = reclaimer{w}.makeRoom(floor)
		}
		w.unlock()
		if err == errBusy {
			w.pause()
		} else if err != nil {
			return 0, err
		}
	}
	w.unlock()
	return 0, errSealed
}

func (c *change) addChunk(w *writer, last space.ID, floor int64) (id space.ID) {
	l, q := w.log, w.lockQueues()
	if c.chain != 0 {
		id = q.ExtendChain(c.chain, last, floor)
	} else {
		c.chain = q.BeginChain(l.roster.Number(), floor)
		id = space.First(c.chain)
		if id != 0 {
			l.memory.ref(c.chain)
		}
	}
	q.Unlock()
	if id != 0 {
		w.tookSegment()
	}
	return id
}
