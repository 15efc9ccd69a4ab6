package log

import (
	"context"
	"errors"
	"runtime"

	"github.com/offheap/offheap/arena"
	"github.com/offheap/offheap/cache/internal/engine"
	"github.com/offheap/offheap/cache/internal/expiry"
	"github.com/offheap/offheap/cache/internal/policy"
	"github.com/offheap/offheap/internal/atomics"
)

// A chainID names a chain, and no other for 2^40 serials: | serial:40 | first:24 |.
// The header of its first chunk describes it. A chain is freed when it is neither
// queued nor held.
type chainID uint64

func (c chainID) first() segmentID { return segmentID(c & (1<<24 - 1)) }

// holds are this handle's uses of chains' bytes outside any lane: by a writer that
// fills one, or by a reader that has pinned it.
type holds struct {
	counts []atomics.Int32 // by first chunk; they change under the queues' flag
	// total also counts the Log itself, until it retires.
	total atomics.Int64
}

// hold begins a hold. The caller has the queues' flag.
func (l *Log) hold(first segmentID) {
	l.holds.total.Add(1)
	l.holds.counts[first].Add(1)
	l.segment(first).holders.add(l.place())
}

// unhold ends a hold, and does nothing for no chain.
func (l *Log) unhold(c chainID) {
	if c == 0 {
		return
	}
	w := writer{tidying: true}
	if l.lockLane(&w) {
		l.lockQueues(&w)
		if l.holds.counts[c.first()].Add(-1) == 0 {
			l.segment(c.first()).holders.remove(l.place())
			l.freeIfUnused(c.first())
		}
		l.unlockQueues()
		l.unlock(&w)
	} else if l.member == nil {
		l.releaseChain(c)
	}
	_ = l.endHold() // Close has returned, so nobody is left to tell of a failure
}

// endHold gives all the memory back if nothing of this handle's uses it any more.
func (l *Log) endHold() (err error) {
	if l.holds.total.Add(-1) == 0 {
		if l.member != nil {
			l.awaitLanes()
			err = l.member.leave()
		}
		err = errors.Join(err, l.arena.Release(0, l.arena.Size()))
	}
	runtime.KeepAlive(l)
	return err
}

// releaseChain is unhold in a private Log that has retired, which gives back the chain's pages
// with its last hold. Otherwise the Readers of one value could keep every other that was open.
func (l *Log) releaseChain(c chainID) {
	l.awaitLanes() // one of whose holders may be taking another hold
	if l.holds.counts[c.first()].Add(-1) == 0 {
		for id, n := c.first(), l.segment(c.first()).size; n > 0; id, n = segmentID(l.segment(id).nextChunk.Load()), n-1 {
			_ = l.releasePages(id, id+1) // the last hold tries again
		}
	}
}

// releaseUnheld gives back the pages of a retired Log, except for held chains and
// the headers that link them.
func (l *Log) releaseUnheld() error {
	err := l.arena.Release(l.stateOffset, l.arena.Size()-int(l.stateOffset))
	from := segmentID(1)
	for id := from; int64(id) <= l.plan.Segments+1; id++ {
		s := l.segment(id)
		if int64(id) > l.plan.Segments || s.kind >= loose && s.kind <= chunk && l.holds.counts[chainID(s.chain.Load()).first()].Load() > 0 {
			err, from = errors.Join(err, l.releasePages(from, id)), id+1
		}
	}
	return err
}

// releasePages gives back the whole pages of the segments in [from, to).
func (l *Log) releasePages(from, to segmentID) error {
	return l.arena.Release(l.dataOffset+arena.Offset(l.startOf(from)), int(l.startOf(to)-l.startOf(from)))
}

// freeIfUnused is for a chain that has lost a holder or its place in a queue. The
// caller has the queues' flag.
func (l *Log) freeIfUnused(first segmentID) {
	s := l.segment(first)
	if !s.holders.empty() {
		return
	}
	if s.pinned {
		s.pinned, l.shared.pinned = false, l.shared.pinned-int64(s.size)
	}
	if s.kind != loose {
		return
	}
	chain, next := s.chain.Load(), segmentID(s.nextChunk.Load())
	l.release(first)
	for c := l.segment(next); next != 0 && c.kind == chunk && c.chain.Load() == chain; c = l.segment(next) {
		l.release(next)
		next = segmentID(c.nextChunk.Load())
	}
}

// queueChain puts a change's chain at the end of a queue.
func (l *Log) queueChain(w *writer, c *change, q policy.Queue) {
	order := l.env.Hasher.Order(view(c.key), c.hash)
	l.lockQueues(w)
	defer l.unlockQueues()
	if s := l.segment(c.chain.first()); s.kind == loose {
		s.hash, s.order = c.hash, order
		s.due.Store(int64(expiry.Never))
		l.lowerDue(s, c.deadline)
		s.kind = queued
		l.enqueue(c.chain.first(), q&1)
		l.noteTime(w)
		l.rebalance()
	}
}

// unqueueChain is for a chain that no slot leads to.
func (l *Log) unqueueChain(w *writer, c chainID) {
	l.lockQueues(w)
	defer l.unlockQueues()
	if s := l.segment(c.first()); s.kind == queued && chainID(s.chain.Load()) == c {
		l.dequeue(c.first())
		s.kind = loose
		l.freeIfUnused(c.first())
		l.rebalance()
	}
}

// renewChain makes the chain of a live entry, whose latch the writer holds, due at its
// deadline, and puts it in main if it is promoted.
func (l *Log) renewChain(w *writer, e *entry, promoted bool) {
	l.lockQueues(w)
	defer l.unlockQueues()
	s := l.segment(e.chain.first())
	s.due.Store(int64(e.deadline))
	if promoted && s.kind == queued {
		l.requeue(e.chain.first(), policy.Main)
		l.rebalance()
	}
}

// extend adds a chunk after last to a change's chain, or begins the chain and a
// hold on it. Nobody else can see the chain, so the hand cannot evict it: a quota
// keeps such chains from taking all the room between them.
func (l *Log) extend(w *writer, c *change, last segmentID) (segmentID, error) {
	floor := l.lowWater - 1 // which leaves small writes their slack
	if c.restoring {
		floor = l.reserve
	}
	for l.lockLane(w) {
		if l.state.Load() != open {
			break
		}
		if id := l.addChunk(w, c, last, floor); id != 0 {
			l.unlock(w)
			w.stalls, w.excuses = 0, 0
			return id, nil
		}
		err := l.makeRoom(w, floor)
		if l.unlock(w); err == errBusy {
			l.pause(w)
		} else if err != nil {
			return 0, err
		}
	}
	l.unlock(w)
	return 0, errSealed
}

func (l *Log) addChunk(w *writer, c *change, last segmentID, floor int64) segmentID {
	l.lockQueues(w)
	defer l.unlockQueues()
	id := l.allocate(floor)
	if id == 0 {
		return 0
	}
	l.countForPatrol(w)
	s := l.segment(id)
	s.nextChunk.Store(0)
	if c.chain != 0 {
		s.chain.Store(uint64(c.chain))
		l.segment(last).nextChunk.Store(uint32(id))
		l.segment(c.chain.first()).size++
		s.kind = chunk
		return id
	}
	l.shared.serial++
	c.chain = chainID(l.shared.serial<<24) | chainID(id)
	s.chain.Store(uint64(c.chain))
	s.size, s.pinned, s.holders = 1, false, memberSet{}
	l.hold(id)
	s.kind = loose
	return id
}

// fillChain gives a change its chain, whose bytes it asks for with nothing held.
// The caller then ends the hold on c.chain, whatever the result. It returns how much
// of the payload lies in the log and in the chunks that were filled.
func (l *Log) fillChain(w *writer, c *change, fill func(dst []byte, offset int) error) (done int, err error) {
	payloadBytes := len(c.key) + c.valueBytes
	var last segmentID
	for done = l.plan.inLog(payloadBytes); done < payloadBytes; {
		if last, err = l.extend(w, c, last); err != nil {
			return done, err
		}
		dst := l.bytesOf(last)
		dst = dst[:min(len(dst), payloadBytes-done)]
		if err := fill(dst, done); err != nil {
			return done, err
		}
		done += len(dst)
	}
	return done, nil
}

// chunksOf returns the first so many bytes of a chain that the caller holds.
func (l *Log) chunksOf(c chainID, bytes int) (chunks [][]byte) {
	for id := c.first(); bytes > 0; id = segmentID(l.segment(id).nextChunk.Load()) {
		b := l.bytesOf(id)
		chunks = append(chunks, b[:min(len(b), bytes):min(len(b), bytes)])
		bytes -= int(l.plan.SegmentBytes)
	}
	return chunks
}

// storeLarge is store for a payload that needs a chain, or is over a limit.
func (l *Log) storeLarge(w *writer, c *change) (bool, error) {
	if l.state.Load() != open {
		return false, errSealed
	}
	if err := l.checkSize(c.key, c.valueBytes); err != nil {
		return false, err
	}
	if c.terms != nil { // a write that will be refused should evict nothing
		var v Value
		l.Read(nil, c.key, Span{Versioned: true}, engine.Look, &v)
		if !c.terms.Allow(v.Stamp()) && l.state.Load() == open {
			return false, nil
		}
	}
	return l.storeCopy(w, c, func(dst []byte, offset int) error {
		c.inLog.copyTo(dst, offset)
		return nil
	})
}

// storeCopy is store for a payload that is in memory, where fill finds it.
func (l *Log) storeCopy(w *writer, c *change, fill func(dst []byte, offset int) error) (bool, error) {
	bytes := int64(l.plan.chunks(len(c.key)+c.valueBytes)) * l.plan.SegmentBytes
	if err := l.reserveQuota(context.Background(), &l.copies, bytes, waitAlways); err != nil {
		return false, err
	}
	defer func() {
		l.unhold(c.chain)
		l.releaseQuota(&l.copies, bytes)
		c.chain = 0
	}()
	if _, err := l.fillChain(w, c, fill); err != nil {
		return false, err
	}
	return l.store(w, c)
}
