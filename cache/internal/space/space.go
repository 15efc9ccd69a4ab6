package space

import (
	"errors"
	"math/bits"
	_ "sync/atomic" // lets the seam's operations inline

	"github.com/offheap/offheap/arena"
	"github.com/offheap/offheap/cache/internal/expiry"
	"github.com/offheap/offheap/cache/internal/policy"
	"github.com/offheap/offheap/cache/internal/record"
	"github.com/offheap/offheap/internal/atomics"
)

// An ID numbers a segment from 1. Zero is none, and has a header that means nothing.
type ID uint32

// A kind is a segment's state.
//
//	free   -> opened -> closed -> free
//	free   -> loose <-> queued            the first chunk of a chain
//	free   -> chunk                       any other
//	free   -> page
//	loose, chunk, page -> free -> released  the last only in a sealed engine
type kind uint8

const (
	free kind = iota
	opened
	closed
	loose // its entry is not in the index yet, or any more
	queued
	chunk
	page
	released
)

// A segment is a header, apart from the bytes that it describes.
type segment struct {
	kind   kind
	queue  policy.Queue
	lane   uint8 // the one that appends to it, or whose cursor has claimed it
	pinned bool  // a chain that counts against the Readers' share
	// size is the bytes of records in a closed segment, the chunks in a chain, or a page's number.
	size         uint32
	older, newer ID     // in its queue; newer also links the free list; see unlink
	serial       uint64 // when it joined its queue

	// dead is the bytes of its dead records. Anyone adds to it under a latch.
	dead atomics.Int64
	// due is when it may next hold many expired bytes, or its chain's deadline.
	due       atomics.Int64
	shortened atomics.Int64 // bytes whose deadlines have since been brought before due
	// youngUntil is the count of opened window segments from which its hits count.
	youngUntil atomics.Int64

	chain     atomics.Uint64 // the record.Chain of a chunk, until it is reused
	nextChunk atomics.Uint32
	order     uint32 // with hash, the chain's record.Owner; or a page's Use
	hash      uint64
	users     memberSet // that have a reference to the chain
}

// state is what is not in any segment's header.
type state struct {
	// Every write reads these, and each changes about once a segment.
	free        atomics.Int64
	garbage     atomics.Int64 // the segments' dead bytes, less those that lanes have yet to report
	entries     atomics.Int64 // likewise
	nextDue     atomics.Int64 // no later than the due of any segment that no lane has
	latest      atomics.Int64 // a time that has passed
	opened      atomics.Int64 // counts the window's segments
	vainSurveys atomics.Int64 // less those that ripe ones make up for, while segments have been due
	windowShort atomics.Bool
	_           [4]byte
	deadLimit   atomics.Int64
	pages       [2]atomics.Uint32 // by Use
	_           [32]byte
	sizes       policy.Sizes

	// lock is zero, or the lane that may change the rest, and the kinds and links of segments.
	lock     atomics.Uint64
	queues   [2]queue
	freeHead ID
	used     ID // those above it are free, and have never been touched
	serial   uint64
	pinned   int64 // chunks of pinned chains
	cells    cellPool
	history  History
	_        [32]byte

	balance policy.Balance
}

// History is the engine's own, which lies here and means nothing to this package.
type History struct {
	// Earliest, with those of the lanes, is no later than any entry's deadline.
	Earliest atomics.Int64
	// Purges counts the calls that have begun to remove the expired entries.
	Purges  atomics.Uint64
	Repairs atomics.Int64
}

// A queue is a list of closed segments and queued chains.
type queue struct {
	oldest, newest ID
	length         atomics.Int64 // in segments, chunks included
}

// A Space is a view of the headers and the state.
type Space struct {
	state      *state
	segments   []segment // by ID
	dues       dueTree
	tables     [2][]uint64 // by Use
	mostSpares int
	shift      uint8
	mode       atomics.Mode
	adaptive   bool
	plan       record.Plan
}

// Init allocates from a, and changes none of its bytes. It returns the offset at which the
// segments' headers end.
func (s *Space) Init(a *arena.Arena, p *record.Plan, k policy.Kind, mode atomics.Mode) (headersEnd arena.Offset, _ error) {
	*s = Space{shift: uint8(bits.TrailingZeros64(uint64(p.SegmentBytes))), mode: mode, adaptive: k == policy.Adaptive, plan: *p}
	var errs [6]error
	s.segments, errs[0] = arena.MakeSlice[segment](a, int(p.Segments)+1)
	headersEnd, errs[1] = a.Alloc(0, 2*record.LineBytes)
	s.state, errs[2] = arena.Make[state](a)
	errs[3] = s.dues.init(a, len(s.segments))
	s.tables[Buckets], errs[4] = arena.MakeSlice[uint64](a, int(p.MaxPages))
	s.tables[Cells], errs[5] = arena.MakeSlice[uint64](a, int(p.CellPages))
	_, _ = a.Alloc(0, 2*record.LineBytes) // if this fails, so does what follows
	s.mostSpares = int(min(max(1, p.Cells/128/p.Lanes), int64(len(Spares{}))))
	return headersEnd, errors.Join(errs[:]...)
}

// Format turns zeroed memory into a space that is all free, but for the index's first pages.
func (s *Space) Format() {
	s.state.free.Store(s.plan.Segments)
	s.state.nextDue.Store(int64(expiry.Never))
	s.state.history.Earliest.Store(int64(expiry.Never))
	for range s.plan.StartPages {
		Queues{s}.AddPage(Buckets, 0)
	}
}

// segment takes any ID, since one may come from damaged memory.
func (s *Space) segment(id ID) *segment {
	if int64(id) >= int64(len(s.segments)) {
		id = 0
	}
	return &s.segments[id]
}

// eachUsed yields the segments that have ever been used.
func (s *Space) eachUsed(yield func(ID) bool) {
	for id := ID(1); id <= min(s.state.used, ID(s.plan.Segments)) && yield(id); id++ {
	}
}

func (s *Space) SegmentOf(at record.Location) ID { return ID(at>>(s.shift&63)) + 1 }
func (s *Space) StartOf(id ID) record.Location   { return record.Location(id-1) << (s.shift & 63) }

// QueueOf returns the queue of a segment or a chain that the caller keeps from being freed.
func (s *Space) QueueOf(id ID) policy.Queue { return s.segment(id).queue & 1 }

// IsYoung reports whether hits on the record at a location are a burst.
func (s *Space) IsYoung(at record.Location) bool {
	return s.segment(s.SegmentOf(at)).youngUntil.Load() > s.state.opened.Load()
}

// Touched returns the end of the segments that have ever been used.
func (s *Space) Touched() record.Location {
	return s.StartOf(min(s.state.used, ID(s.plan.Segments)) + 1)
}

// Free returns the number of free segments.
func (s *Space) Free() int64 { return s.state.free.Load() }

// Length returns the number of segments in a queue.
func (s *Space) Length(q policy.Queue) int64 { return s.state.queues[q].length.Load() }

// Queued returns the number in both.
func (s *Space) Queued() int64 { return s.Length(policy.Window) + s.Length(policy.Main) }

// WindowShort reports whether the window is below the policy's target.
func (s *Space) WindowShort() bool { return s.state.windowShort.Load() }

// Entries returns their number, less what lanes have yet to report with AddEntries.
func (s *Space) Entries() int64     { return s.state.entries.Load() }
func (s *Space) AddEntries(n int64) { s.mode.Add(&s.state.entries, n) }

func (s *Space) Balance() *policy.Balance { return &s.state.balance }
func (s *Space) Sizes() *policy.Sizes     { return &s.state.sizes }
func (s *Space) History() *History        { return &s.state.history }
