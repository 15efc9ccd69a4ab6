//go:build audit || sched

package space

import (
	_ "sync/atomic" // lets the seam's operations inline

	"github.com/offheap/offheap/cache/internal/expiry"
	"github.com/offheap/offheap/cache/internal/policy"
	"github.com/offheap/offheap/cache/internal/record"
	"github.com/offheap/offheap/cache/internal/skiplist"
)

// A Header is what an audit of the records needs to know of a segment or a chain.
type Header struct {
	Open, Closed, Queued, Loose bool
	Queue                       policy.Queue
	Lane                        uint8
	Size, Dead                  int64
	Due                         expiry.Deadline
	Chain                       record.Chain
	Users                       []int
}

// Headers yields those of the segments that have ever been used.
func (s *Space) Headers(yield func(ID, Header) bool) {
	for id := range s.eachUsed {
		seg := s.segment(id)
		h := Header{
			seg.kind == opened, seg.kind == closed, seg.kind == queued, seg.kind == loose, seg.queue, seg.lane,
			int64(seg.size), seg.dead.Load(), expiry.Deadline(seg.due.Load()), record.Chain(seg.chain.Load()), nil,
		}
		for member := 0; (h.Queued || h.Loose) && member < record.MaxMembers; member++ {
			if seg.users.has(member) {
				h.Users = append(h.Users, member)
			}
		}
		if !yield(id, h) {
			return
		}
	}
}

// Audit checks the invariant of a Space at rest, given each lane's tails.
func (s *Space) Audit(require func(ok bool, format string, args ...any), tails [][2]Tail) {
	st, owners := s.state, map[ID]int{}
	require(s.Holder() == 0, "the queues' lock is held")
	for i := range tails {
		for _, t := range tails[i] {
			if id := s.SegmentOf(t.end - 1); t.end != 0 {
				owners[id]++
				require(s.segment(id).kind == opened && int(s.segment(id).lane) == i+1, "lane %d appends to segment %d, which is not its own", i, id)
			}
		}
	}
	unused := s.plan.Segments - int64(st.used)
	for id := st.freeHead; id != 0 && owners[id] < 2; id = s.segment(id).newer {
		owners[id]++
		unused++
		require(s.segment(id).kind == free, "segment %d is on the free list", id)
	}
	require(unused == s.Free(), "%d segments are free, and %d counted", unused, s.Free())
	for q := range st.queues {
		var length int64
		var older ID
		for id := st.queues[q].oldest; id != 0 && owners[id] < 2; older, id = id, s.segment(id).newer {
			seg := s.segment(id)
			owners[id]++
			length += seg.length()
			require(seg.older == older && seg.queue == policy.Queue(q) && (seg.kind == closed || seg.kind == queued), "segment %d is out of place in queue %d", id, q)
		}
		for id := range s.eachUsed {
			if seg := s.segment(id); seg.kind == closed && seg.older == id && seg.lane != 0 && seg.queue == policy.Queue(q) {
				owners[id]++
				length++
			}
		}
		require(older == st.queues[q].newest && length == st.queues[q].length.Load(), "queue %d has a wrong end or length", q)
	}
	next := expiry.Never
	for id := range s.eachUsed {
		due := expiry.Never
		if seg := s.segment(id); seg.isClaimable() {
			due = expiry.Deadline(seg.due.Load())
		}
		next = min(next, due)
		require(s.dues[0][id] == wordOf(due), "the tree does not have segment %d as due at %d", id, due)
	}
	require(next == s.NextDue(), "the next is due at %d, and not at %d", next, s.NextDue())
	var pinned int64
	for id := range s.eachUsed {
		seg := s.segment(id)
		if seg.kind != loose && seg.kind != queued {
			continue
		}
		if seg.kind == loose {
			owners[id]++
			require(!seg.users.empty(), "chain %d is of no use", id)
		}
		if seg.pinned {
			pinned += int64(seg.size)
		}
		for c, n := ID(seg.nextChunk.Load()), seg.size; n > 1; c, n = ID(s.segment(c).nextChunk.Load()), n-1 {
			owners[c]++
			require(s.segment(c).kind == chunk && s.segment(c).chain.Load() == seg.chain.Load(), "chunk %d is not chain %d's", c, id)
		}
	}
	pages := int64(0)
	for id := range s.eachUsed {
		if s.isPage(id) {
			owners[id]++
			pages++
		}
		require(owners[id] == 1, "segment %d, of kind %d, has %d owners", id, s.segment(id).kind, owners[id])
	}
	require(pages == s.plan.Segments-s.LogSegments(), "%d segments are pages, and %d are not", pages, s.LogSegments())
	require(pinned == st.pinned, "%d chunks are pinned, and %d counted", pinned, st.pinned)
}

// CellsOut returns how many cells have been taken and not put back.
func (s *Space) CellsOut(lists *skiplist.Lists) int {
	n := int(s.state.cells.used)
	for c := s.state.cells.head; c != 0 && n >= 0; c = skiplist.Cell(lists.Slot(c).Load() >> linkShift) {
		n--
	}
	return n
}
