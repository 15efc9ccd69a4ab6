package atomicpool

import (
	"errors"
	"fmt"
	"math"
	_ "sync/atomic" // lets the seam's operations inline

	"github.com/offheap/offheap/arena"
	"github.com/offheap/offheap/internal/atomics"
	"github.com/offheap/offheap/internal/freelist"
	"github.com/offheap/offheap/internal/stripe"
	"github.com/offheap/offheap/internal/work"
)

// IndexOptions configures an [Indexes].
type IndexOptions struct {
	// Count is how many indexes can surely be lent at once, from 1 to MaxNodes.
	Count int
	// Stripes is how many callers have a cursor of their own. It may be zero.
	Stripes int
	// SingleOwner is as in NodeOptions.
	SingleOwner bool

	_ [0]func()
}

// mostBatch is how many indexes a stripe takes from the shared list, or gives it, at a time.
const mostBatch = 63

// batch keeps what the stripes hold back to a thirty-second of the Count.
func (o IndexOptions) batch() int {
	if o.Stripes <= 0 || o.Count <= 0 {
		return 0
	}
	room := min(uint64(o.Count)/32, min(MaxNodes, math.MaxInt)-min(uint64(o.Count), MaxNodes))
	return int(min(room/2/uint64(o.Stripes), mostBatch))
}

// Cap returns the length of the arrays that the indexes are for: Count, and up to 3% more
// for those that lie idle in the stripes.
func (o IndexOptions) Cap() int { return o.Count + 2*o.batch()*o.Stripes }

// Bytes returns the most that [NewIndexes] takes from an arena, or math.MaxInt if that is more
// than an int holds.
func (o IndexOptions) Bytes() int {
	const linkBytes = 4
	if o.Cap() >= math.MaxInt/linkBytes {
		return math.MaxInt
	}
	return linkBytes * (max(0, o.Cap()) + 1)
}

// Indexes lends the numbers of nodes that lie in the caller's own arrays. They have no headers,
// so nothing checks a Release, and the caller must have its own way to warn a node's readers.
// It prefers numbers that it has lent before, so nodes that are never needed are never touched.
//
// Each stripe has a cursor over a few indexes, and so comes to the shared list only once in
// sixty calls, if Count is 4,000 or more for each stripe. Smaller pools save less.
// A stripe must be used by one goroutine at a time. Any number that is no
// stripe's, such as -1, goes straight to the shared list, and may be used by all at once.
//
// An Indexes is a view of its arena, as [Nodes] is. Acquire and Release are lock-free.
type Indexes struct {
	links   []atomics.Uint32 // thread those that have come back
	stripes []idle
	batch   int
	mode    atomics.Mode

	_     [lineBytes]byte
	fresh atomics.Uint64 // those from here on have never left the pool
	freed freelist.List
	_     [lineBytes]byte
}

// idle is a stripe's stack of indexes.
type idle struct {
	cursor  int64
	indexes [2 * mostBatch]uint32
	_       [stripe.Bytes]byte
}

// NewIndexes allocates o.Bytes from a.
func NewIndexes(a *arena.Arena, o IndexOptions) (*Indexes, error) {
	if a == nil {
		return nil, errors.New("atomicpool: the arena is nil")
	}
	if o.Stripes < 0 {
		return nil, fmt.Errorf("atomicpool: Stripes is %d, below zero", o.Stripes)
	}
	if err := checkCount(o.Count); err != nil {
		return nil, err
	}
	links, err := arena.MakeSlice[atomics.Uint32](a, o.Cap())
	if err != nil {
		return nil, err
	}
	x := &Indexes{links: links, batch: o.batch(), mode: atomics.ModeOf(o.SingleOwner)}
	if x.batch > 0 {
		x.stripes = make([]idle, o.Stripes)
	}
	return x, nil
}

// Acquire lends an index. It fails only if Count are lent or in the hands of other calls.
func (x *Indexes) Acquire(stripe int) (Index, bool) {
	if uint(stripe) >= uint(len(x.stripes)) {
		var one [1]uint32
		n := x.take(one[:])
		return Index(one[0]), n != 0
	}
	s := &x.stripes[stripe]
	if s.cursor == 0 {
		s.cursor = int64(x.take(s.indexes[:x.batch]))
		if s.cursor == 0 {
			return 0, false
		}
	}
	s.cursor--
	return Index(s.indexes[s.cursor]), true
}

// take fills the start of dst, and returns how far.
func (x *Indexes) take(dst []uint32) int {
	work.Add(work.SharedWrites, 1)
	for {
		// The cursor is read first. If it was at the end by then, an empty list means that
		// there was an instant with no index to be had.
		from := x.fresh.Load()
		n := x.freed.PopMany(x.mode, x.links, dst)
		if n != 0 || from >= uint64(len(x.links)) {
			return n
		}
		n = min(len(dst), len(x.links)-int(from))
		if x.mode.CompareAndSwap(&x.fresh, from, from+uint64(n)) { //guard:fresh-indexes
			for i := range n {
				dst[i] = uint32(from) + uint32(n-1-i)
			}
			return n
		}
	}
}

// Release takes back an index that is lent, through any stripe.
func (x *Indexes) Release(stripe int, i Index) {
	if uint(stripe) >= uint(len(x.stripes)) {
		work.Add(work.SharedWrites, 1)
		x.freed.Push(x.mode, x.links, uint32(i))
		return
	}
	s := &x.stripes[stripe]
	if s.cursor == 2*int64(x.batch) {
		work.Add(work.SharedWrites, 1)
		x.freed.PushMany(x.mode, x.links, s.indexes[x.batch:s.cursor])
		s.cursor = int64(x.batch)
	}
	s.indexes[s.cursor] = uint32(i)
	s.cursor++
}

// Touched returns a number that every index which has ever been lent is below.
func (x *Indexes) Touched() int { return int(x.fresh.Load()) }

// Len returns how many are lent. It takes time in proportion to Touched, and must overlap no
// other call.
func (x *Indexes) Len() int {
	n := x.Touched() - x.freed.Len(x.links)
	for i := range x.stripes {
		n -= int(x.stripes[i].cursor)
	}
	return n
}
