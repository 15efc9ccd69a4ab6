package space

import (
	"iter"
	_ "sync/atomic" // lets the seam's operations inline

	"github.com/offheap/offheap/asm"
	"github.com/offheap/offheap/cache/internal/expiry"
	"github.com/offheap/offheap/cache/internal/policy"
	"github.com/offheap/offheap/cache/internal/record"
)

// A chain is the whole segments of one large entry, which never move. The header of its first
// chunk describes it. It is freed when it is in no queue, and no member has a reference to it.
//
// Its name is no other's for 2^40 serials: | serial:40 | first:24 |.

// First returns a chain's first chunk.
func First(c record.Chain) ID { return ID(c & (1<<24 - 1)) }

// A memberSet is a set of the numbers of members.
type memberSet [record.MaxMembers / 64]uint64

func (m *memberSet) add(member int)      { m[member/64] |= 1 << (member % 64) }
func (m *memberSet) remove(member int)   { m[member/64] &^= 1 << (member % 64) }
func (m *memberSet) has(member int) bool { return m[member/64]>>(member%64)&1 != 0 }
func (m *memberSet) empty() bool         { return *m == memberSet{} }

func (seg *segment) isQueued(c record.Chain) bool {
	return seg.kind == queued && record.Chain(seg.chain.Load()) == c
}

func (seg *segment) chainClaim() Claim {
	return Claim{Chain: record.Chain(seg.chain.Load()), Owner: record.Owner{Hash: seg.hash, Order: seg.order}}
}

// NextChunk is for a reader that has copied a chunk, with no reference. It returns the next,
// and whether this one was the chain's throughout.
func (s *Space) NextChunk(id ID, c record.Chain) (next ID, ok bool) {
	next = ID(s.segment(id).nextChunk.Load())
	asm.LoadFence()
	return next, record.Chain(s.segment(id).chain.Load()) == c //guard:chunk-owner
}

// Chunks yields the first n chunks of a chain to which the caller has a reference.
func (s *Space) Chunks(c record.Chain, n int) iter.Seq[ID] {
	return func(yield func(ID) bool) {
		for i, id := 0, First(c); i < n && yield(id); i++ {
			id = ID(s.segment(id).nextChunk.Load())
		}
	}
}

// ChainLength returns how many chunks such a chain has.
func (s *Space) ChainLength(c record.Chain) int { return int(s.segment(First(c)).size) }

// ChainOf returns the chain that a segment is part of, or zero. No writer may be at work.
func (s *Space) ChainOf(id ID) record.Chain {
	if seg := s.segment(id); seg.kind >= loose && seg.kind <= chunk {
		return record.Chain(seg.chain.Load())
	}
	return 0
}

// BeginChain returns a loose chain of one chunk, to which the member has a reference, or zero
// if no more than floor segments are free.
func (q Queues) BeginChain(member int, floor int64) record.Chain {
	id := q.allocate(floor)
	if id == 0 {
		return 0
	}
	seg, c := q.space.segment(id), record.Chain(q.NextSerial()<<24)|record.Chain(id)
	seg.nextChunk.Store(0)
	seg.chain.Store(uint64(c))
	seg.size, seg.pinned, seg.users = 1, false, memberSet{}
	seg.users.add(member)
	seg.kind = loose
	return c
}

// ExtendChain adds a chunk after the last, and returns it or zero.
func (q Queues) ExtendChain(c record.Chain, last ID, floor int64) ID {
	id := q.allocate(floor)
	if id == 0 {
		return 0
	}
	s, seg := q.space, q.space.segment(id)
	seg.nextChunk.Store(0)
	seg.chain.Store(uint64(c))
	s.segment(last).nextChunk.Store(uint32(id))
	s.segment(First(c)).size++
	seg.kind = chunk
	return id
}

// QueueChain puts a loose chain at the end of a queue, and reports whether it was loose. If so,
// the caller then calls Rebalance.
func (q Queues) QueueChain(c record.Chain, o record.Owner, deadline expiry.Deadline, to policy.Queue) bool {
	seg := q.space.segment(First(c))
	if seg.kind != loose {
		return false
	}
	seg.hash, seg.order = o.Hash, o.Order
	seg.due.Store(int64(deadline))
	seg.kind = queued
	q.enqueue(First(c), to&1)
	return true
}

// UnqueueChain is for a chain that no slot leads to.
func (q Queues) UnqueueChain(c record.Chain) {
	if seg := q.space.segment(First(c)); seg.isQueued(c) {
		q.dequeue(First(c))
		seg.kind = loose
		q.refile(First(c), false)
		q.freeIfUnused(First(c))
		q.Rebalance()
	}
}

// RenewChain makes the chain of a live entry due at its deadline, and puts it in main if it is
// promoted. The caller holds the entry's latch.
func (q Queues) RenewChain(c record.Chain, deadline expiry.Deadline, promoted bool) {
	seg := q.space.segment(First(c))
	seg.due.Store(int64(deadline))
	q.refile(First(c), false)
	if promoted && seg.kind == queued {
		q.requeue(First(c), policy.Main)
		q.Rebalance()
	}
}

// Pin gives a member a reference to a queued chain for a Reader. It is refused if the chain has
// gone, or if the pinned chains would have more than so many bytes, which sets full.
func (q Queues) Pin(c record.Chain, member int, mostBytes int64) (ok, full bool) {
	s, seg := q.space, q.space.segment(First(c))
	if !seg.isQueued(c) || int64(First(c)) > s.plan.Segments {
		return false, false
	}
	if !seg.pinned {
		if (s.state.pinned+int64(seg.size))*s.plan.SegmentBytes > mostBytes {
			return false, true
		}
		seg.pinned, s.state.pinned = true, s.state.pinned+int64(seg.size)
	}
	seg.users.add(member)
	return true, false
}

// Unref ends all of a member's references to a chain.
func (q Queues) Unref(c record.Chain, member int) {
	q.space.segment(First(c)).users.remove(member)
	q.freeIfUnused(First(c))
}

// freeIfUnused is for a chain that has lost a reference or its place in a queue.
func (q Queues) freeIfUnused(first ID) {
	s, seg := q.space, q.space.segment(first)
	if !seg.users.empty() { //guard:chain-in-use
		return
	}
	if seg.pinned {
		seg.pinned, s.state.pinned = false, s.state.pinned-int64(seg.size)
	}
	if seg.kind != loose {
		return
	}
	chain, next := seg.chain.Load(), ID(seg.nextChunk.Load())
	q.free(first)
	for c := s.segment(next); next != 0 && c.kind == chunk && c.chain.Load() == chain; c = s.segment(next) {
		q.free(next)
		next = ID(c.nextChunk.Load())
	}
}
