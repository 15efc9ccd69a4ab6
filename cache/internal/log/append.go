package log

import (
	"math/rand/v2"

	"github.com/offheap/offheap/cache/internal/policy"
	"github.com/offheap/offheap/cache/internal/record"
)

// This file puts the bytes of a change in the log.

// lay queues the change's chain and then appends its records, so that the hand
// comes to them in that order.
func (c *change) lay(w *writer, to policy.Queue) (record.Location, bool) {
	if c.chain != 0 {
		owner := c.owner(w.log)
		q := w.lockQueues()
		if q.QueueChain(c.chain, owner, c.deadline, to) {
			q.NoteTime(w.now - 1)
			q.Rebalance()
		}
		q.Unlock()
	}
	at, ok := c.append(w, to)
	if !ok {
		if c.chain != 0 {
			w.unqueueChain(c.chain)
		}
		return 0, false
	}
	w.lane.noteDeadline(c.deadline)
	return at, true
}

// append writes the records at the end of a queue, and returns where they begin. It
// reports false if that would take one of the reserved segments.
func (c *change) append(w *writer, to policy.Queue) (record.Location, bool) {
	l, t := w.log, &w.lane.tails[to&1]
	size := record.Location(record.ShortBytes(c.payloadBytes(), c.deadline))
	if size > record.Location(l.plan.ShortBytes) || c.chain != 0 {
		return c.appendLong(w, to)
	}
	if size > t.Room() {
		if t.Room() >= record.Location(l.plan.MaxWaste()) {
			return c.appendLong(w, to)
		}
		if !w.rotateSegment(to, l.reserve) {
			return 0, false
		}
	}
	at := t.Next()
	l.data.At(at).Put(record.ShortShape(len(c.key), c.valueBytes, c.deadline), c.key, c.inLog.Second, c.deadline)
	t.Advance(at + size)
	t.NoteDeadline(c.deadline)
	if !c.restoring {
		w.lane.addDebt(l, size)
	}
	return at, true
}

// appendLong is append in pieces, which fill each segment to its end.
func (c *change) appendLong(w *writer, to policy.Queue) (first record.Location, ok bool) {
	l, t, owner := w.log, &w.lane.tails[to], c.owner(w.log)
	h := record.Header{
		KeyBytes: len(c.key), ValueBytes: c.valueBytes, Deadline: c.deadline,
		InLog: l.plan.InLog(c.payloadBytes()), Chain: c.chain, Version: c.chooseVersion(l),
	}
	var last record.Location
	for done, header := 0, record.HeadBytes; header == record.HeadBytes || done < h.InLog; header = record.PieceHeaderBytes {
		if t.Room() < record.Location(header+8) && !w.rotateSegment(to, l.reserve) {
			if header != record.HeadBytes {
				w.markPieces(first, done)
			}
			return 0, false
		}
		at := t.Next()
		n := min(h.InLog-done, int(min(t.Room(), record.Location(l.plan.PieceBytes)))-header)
		if header == record.HeadBytes {
			c.inLog.CopyTo(l.data.PutHead(at, owner, &h, n), 0)
			first = at
			t.NoteDeadline(c.deadline)
		} else {
			c.inLog.CopyTo(l.data.PutFragment(at, last, owner, n), done)
		}
		size := record.Location(record.Align(header + n))
		t.Advance(at + size)
		last, done = at, done+n
		if !c.restoring {
			w.lane.addDebt(l, size)
		}
	}
	return first, true
}

func (c *change) chooseVersion(l *Log) uint64 {
	switch {
	case c.version != 0:
	case c.valueBytes < record.VersionedBytes:
		c.version = l.env.Hasher.Whole(c.inLog.Second)
	default:
		c.version = rand.Uint64() | 1
	}
	return c.version
}
