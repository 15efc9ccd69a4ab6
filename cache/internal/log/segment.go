package log

import (
	"github.com/offheap/offheap/asm"
	"github.com/offheap/offheap/cache/internal/expiry"
	"github.com/offheap/offheap/cache/internal/policy"
	"github.com/offheap/offheap/internal/atomics"
	"github.com/offheap/offheap/internal/stripe"
)

// A segmentID numbers a segment from 1. Zero is none, and has a header that means
// nothing.
type segmentID uint32

// A kind is a segment's state. It changes only under the queues' flag, and is the
// truth from which repair rebuilds every list and count.
//
//	free   -> opened -> closed -> free
//	free   -> loose <-> queued            the first chunk of a chain
//	free   -> chunk                       any other
//	loose, chunk -> free -> released      the last only in a sealed engine
type kind uint8

const (
	free kind = iota
	opened
	closed
	loose // its entry is not in the index yet, or any more
	queued
	chunk
	released
)

// A segment is a header, apart from the bytes that it describes.
type segment struct {
	kind   kind
	queue  policy.Queue
	lane   uint8 // the id of the one that appends to it, or whose cursor is in it
	pinned bool  // a chain that counts against the readers' share
	// size is the bytes of records in a closed segment, or the chunks in a chain.
	size         uint32
	older, newer segmentID // in its queue; newer also links the free list
	serial       uint64    // when it joined its queue

	// dead is the bytes of its dead records. Anyone adds to it under a latch.
	dead atomics.Int64
	// due is when it may next hold many expired bytes, or its chain's deadline.
	due       atomics.Int64
	shortened atomics.Int64 // bytes whose deadlines have since been brought before due
	// youngUntil is the count of opened window segments from which its hits count.
	youngUntil atomics.Int64

	chain     atomics.Uint64 // the chainID of a chunk, until it is reused
	nextChunk atomics.Uint32
	order     uint32 // with hash, leads from a chain to its slot
	hash      uint64
	holders   memberSet
}

// sharedState is the engine's state apart from lanes, segments and index.
//
//	Segments = free + opened + the queues' lengths + chunks of loose chains
type sharedState struct {
	// Every write reads these, and each changes about once a segment.
	free        atomics.Int64
	garbage     atomics.Int64 // the segments' dead bytes, less the lanes' newGarbage
	entries     atomics.Int64 // less the lanes' newEntries
	nextDue     atomics.Int64 // no later than the due of any segment that no lane has
	latest      atomics.Int64 // a time that has passed
	opened      atomics.Int64 // counts the window's segments
	windowShort atomics.Bool
	_           [76]byte

	// flag is zero, or the id of the lane that may change the rest, and the kinds
	// and links of segments.
	flag     atomics.Uint64
	queues   [2]queue
	freeHead segmentID
	used     segmentID // those above it are free, and have never been touched
	serial   uint64
	pinned   int64     // chunks of pinned chains
	scanned  segmentID // where the last search for garbage ended
	_        uint32
	cells    cellPool
	// earliest, with those of the lanes, is no later than any entry's deadline.
	earliest atomics.Int64
	reapings atomics.Uint64 // counts the purges and the calls of DeleteExpired
	repairs  atomics.Int64
	_        [24]byte

	balance policy.Balance
}

// A queue is a list of closed segments and queued chains.
type queue struct {
	oldest, newest segmentID
	length         atomics.Int64 // in segments, chunks included
}

func (l *Log) segment(id segmentID) *segment {
	if int64(id) >= int64(len(l.segments)) {
		id = 0
	}
	return &l.segments[id]
}

func (l *Log) segmentOf(at location) segmentID { return segmentID(at>>(l.segmentShift&63)) + 1 }
func (l *Log) startOf(id segmentID) location   { return location(id-1) << (l.segmentShift & 63) }
func (l *Log) bytesOf(id segmentID) []byte     { return l.bytesAt(l.startOf(id), int(l.plan.SegmentBytes)) }

// isYoung reports whether hits on the record at a location are a burst.
func (l *Log) isYoung(at location) bool {
	return l.segment(l.segmentOf(at)).youngUntil.Load() > l.shared.opened.Load()
}

// lockQueues waits for the queues' flag. Its holder waits for nothing, and stays
// pinned to its processor so that Go does not deschedule it.
func (l *Log) lockQueues(w *writer) {
	var wait atomics.Backoff
	for waits := 0; ; waits++ {
		stripe.Pin()
		if l.shared.flag.Load() == 0 && l.env.Mode.CompareAndSwap(&l.shared.flag, 0, uint64(w.id)) {
			return
		}
		stripe.Unpin()
		if l.member == nil || waits < patientWaits || !l.rescueQueues(w) {
			wait.Wait()
		}
	}
}

func (l *Log) unlockQueues() {
	atomics.StoreRelease(&l.shared.flag, 0)
	stripe.Unpin()
}

// The rest of this file runs under the queues' flag.

// allocate takes a free segment, if more than floor are left. The caller gives it
// its kind.
func (l *Log) allocate(floor int64) segmentID {
	sh := l.shared
	if sh.free.Load() <= floor {
		return 0
	}
	id := sh.freeHead
	switch {
	case id != 0 && int64(id) <= l.plan.Segments:
		sh.freeHead = l.segment(id).newer
	case int64(sh.used) < l.plan.Segments:
		sh.used++
		id = sh.used
	default:
		sh.free.Store(0)
		return 0
	}
	l.env.Mode.Add(&sh.free, -1)
	if s := l.segment(id); s.chain.Load() != 0 {
		s.chain.Store(0) // which warns the chunk's last readers
		asm.StoreFence()
	}
	return id
}

// release frees a segment that is in no queue.
func (l *Log) release(id segmentID) {
	s := l.segment(id)
	if dead := s.dead.Load(); dead != 0 {
		s.dead.Store(0)
		l.env.Mode.Add(&l.shared.garbage, -dead)
	}
	s.kind, s.lane = free, 0
	atomics.Yield()
	s.newer, l.shared.freeHead = l.shared.freeHead, id
	l.env.Mode.Add(&l.shared.free, 1)
}

// length returns how many segments an element of a queue stands for.
func (s *segment) length() int64 {
	if s.kind == closed {
		return 1
	}
	return int64(s.size)
}

// enqueue puts a closed segment or a queued chain at the new end of a queue.
func (l *Log) enqueue(id segmentID, to policy.Queue) {
	s := l.segment(id)
	l.shared.serial++
	s.queue, s.serial = to, l.shared.serial
	if to == policy.Main && s.youngUntil.Load() != 0 {
		s.youngUntil.Store(0)
	}
	l.link(id)
}

func (l *Log) link(id segmentID) {
	s := l.segment(id)
	q := &l.shared.queues[s.queue&1]
	if s.older, s.newer = q.newest, 0; q.newest == 0 {
		q.oldest = id
	} else {
		l.segment(q.newest).newer = id
	}
	atomics.Yield()
	q.newest = id
	atomics.Owned.Add(&q.length, s.length())
}

func (l *Log) dequeue(id segmentID) {
	s := l.segment(id)
	q := &l.shared.queues[s.queue&1]
	if s.older == 0 {
		q.oldest = s.newer
	} else {
		l.segment(s.older).newer = s.newer
	}
	atomics.Yield()
	if s.newer == 0 {
		q.newest = s.older
	} else {
		l.segment(s.newer).older = s.older
	}
	atomics.Owned.Add(&q.length, -s.length())
}

func (l *Log) requeue(id segmentID, to policy.Queue) {
	l.dequeue(id)
	l.enqueue(id, to)
}

// oldestIn returns the oldest element of a queue that no cursor is in.
func (l *Log) oldestIn(q policy.Queue) segmentID {
	id := l.shared.queues[q].oldest
	for range 3*len(l.lanes) + 2 {
		if id == 0 || l.segment(id).lane == 0 {
			return id
		}
		id = l.segment(id).newer
	}
	return 0
}

func (l *Log) queuedSegments() int64 {
	return l.shared.queues[policy.Window].length.Load() + l.shared.queues[policy.Main].length.Load()
}

// rebalance compares the window with its target, and lets an excess spill into main.
func (l *Log) rebalance() {
	if l.env.Rules.Kind != policy.Adaptive {
		return
	}
	window := &l.shared.queues[policy.Window].length
	target := int64(l.shared.balance.Target()*float64(l.queuedSegments()) + .5)
	// Each lane can close a segment before its cursor has finished one.
	most := target + l.plan.Lanes
	for range l.plan.Segments {
		id := l.oldestIn(policy.Window)
		if id == 0 || window.Load()-l.segment(id).length() < most {
			break
		}
		l.requeue(id, policy.Main)
	}
	if short := window.Load() < target; short != l.shared.windowShort.Load() {
		l.shared.windowShort.Store(short)
	}
}

// lowerDue makes a segment due no later than d.
func (l *Log) lowerDue(s *segment, d expiry.Deadline) {
	if int64(d) < s.due.Load() {
		s.due.Store(int64(d))
	}
	if due := s.due.Load(); due < l.shared.nextDue.Load() {
		l.shared.nextDue.Store(due)
	}
}
