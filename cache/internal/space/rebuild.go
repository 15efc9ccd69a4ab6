package space

import (
	"cmp"
	"slices"
	_ "sync/atomic" // lets the seam's operations inline

	"github.com/offheap/offheap/cache/internal/expiry"
	"github.com/offheap/offheap/cache/internal/record"
)

// This file is for what a killed member, or damage, leaves. Whoever repairs that may be killed
// too, so every step is safe to repeat.

// A Sorter is room for Rebuild, which is made before the lock is taken.
type Sorter []ID

func (s *Space) NewSorter() Sorter { return make(Sorter, 0, s.plan.Segments) }

// Confiscate closes the tails of a lane and ends its claims, of whose segments its cursors have
// passed so many bytes. isLane knows the lane's number in a header. The caller must Rebuild.
func (q Queues) Confiscate(isLane func(uint8) bool, tails *[2]Tail, passed func(ID) int64) {
	s := q.space
	for id := range s.eachUsed {
		seg := s.segment(id)
		if seg.kind == opened && isLane(seg.lane) {
			if t := tails[seg.queue&1]; t.end == s.StartOf(id+1) { //guard:open-size
				seg.size = uint32(min(t.at-s.StartOf(id), record.Location(s.plan.SegmentBytes)))
			}
			seg.dead.Add(s.plan.SegmentBytes - int64(seg.size))
			seg.serial = q.NextSerial()
			seg.kind = closed
		}
		if seg.kind == closed && isLane(seg.lane) {
			if bytes := passed(id); bytes != 0 {
				seg.dead.Add(bytes)
			}
			seg.due.Store(0)
			seg.lane = 0
		}
	}
	*tails = [2]Tail{}
}

// Rebuild makes every list and count agree with the kinds of the segments. Last of all, since
// writers go on meanwhile, it asks for the entries that lanes have reported, and the dead bytes
// that they have not.
func (q Queues) Rebuild(order Sorter, lanes func() (entries, unreportedDead int64)) {
	s, st := q.space, q.space.state
	st.used, st.freeHead, st.pinned = min(st.used, ID(s.plan.Segments)), 0, 0
	isChain := func(seg *segment) bool { return seg.kind == queued || seg.kind == loose && !seg.users.empty() }
	unused, garbage := s.plan.Segments-int64(st.used), int64(0)
	for id := range s.eachUsed {
		seg := s.segment(id)
		first := s.segment(First(record.Chain(seg.chain.Load())))
		if seg.kind != closed && seg.kind != opened && !s.isPage(id) && (seg.kind != chunk && seg != first || !isChain(first) || first.chain.Load() != seg.chain.Load()) {
			seg.kind, seg.lane = free, 0
			seg.dead.Store(0)
			seg.newer, st.freeHead, unused = st.freeHead, id, unused+1
			continue
		}
		if seg.kind == closed || seg.kind == queued {
			order = append(order, id)
		}
		seg.pinned = seg.pinned && isChain(seg) && !seg.users.empty()
		if seg.pinned {
			st.pinned += int64(seg.size)
		}
		garbage += seg.dead.Load()
	}
	slices.SortFunc(order, func(a, b ID) int { return cmp.Compare(s.segment(a).serial, s.segment(b).serial) })
	for i := range st.queues {
		st.queues[i].oldest, st.queues[i].newest = 0, 0
		st.queues[i].length.Store(0)
	}
	for _, level := range s.dues {
		clear(level)
	}
	st.nextDue.Store(int64(expiry.Never))
	for _, id := range order {
		q.link(id)
		q.refile(id, false)
	}
	st.free.Store(unused)
	q.setPages(Buckets, s.Pages(Buckets))
	entries, unreportedDead := lanes()
	st.garbage.Store(garbage - unreportedDead)
	st.entries.Store(entries)
	q.Rebalance()
}

// ForgetTime is for a Latest that may be damaged, and so make every segment due for good.
func (q Queues) ForgetTime() { q.space.state.latest.Store(0) }

// ForgetMember ends all the references of a member.
func (q Queues) ForgetMember(member int) {
	for id := range q.space.eachUsed {
		if seg := q.space.segment(id); (seg.kind == loose || seg.kind == queued) && seg.users.has(member) {
			seg.users.remove(member) //guard:dead-reference
			q.freeIfUnused(id)
		}
	}
}

// ForgetMembers ends everyone's. The caller must Rebuild.
func (q Queues) ForgetMembers() {
	for id := range q.space.eachUsed {
		q.space.segment(id).users = memberSet{}
	}
}

// QueuedChains yields the chains that seem to be queued. Others may be changing their headers,
// so only IsQueued can confirm one.
func (s *Space) QueuedChains(yield func(Claim) bool) {
	for id := range s.eachUsed {
		seg := s.segment(id)
		if c := seg.chainClaim(); seg.kind == queued && !yield(c) {
			return
		}
	}
}

// IsQueued reports whether a chain is queued, with that owner.
func (q Queues) IsQueued(c Claim) bool {
	seg := q.space.segment(First(c.Chain))
	return seg.kind == queued && seg.chainClaim() == c
}
