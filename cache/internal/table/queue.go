package table

import (
	"github.com/offheap/offheap/arena"
	"github.com/offheap/offheap/atomicpool"
	"github.com/offheap/offheap/internal/atomics"
	"github.com/offheap/offheap/internal/work"
)

// A queue is a FIFO of slots, in a chain of blocks. A slot is in at most one queue,
// once, so all of them together never outgrow the slots, whatever is deleted.
//
// The zero queue is empty, and has no block.
type queue struct {
	head, tail uint // places in the blocks; if a tail begins a block, it has yet to take it
	len        int
}

// blocks is the memory of all an engine's queues. A block has a link to the next in
// its first place, and slots in the rest.
type blocks struct {
	places []slot
	pool   *atomicpool.Indexes
}

const (
	blockShift = 7
	blockMask  = 1<<blockShift - 1
)

// blocksFor returns how many blocks so many queues need. Each wastes part of two.
func blocksFor(slots, queues int64) int64 { return slots/blockMask + 2*queues + 1 }

func blocksBytes(n int64) int64 {
	return 64 + 4*n<<blockShift + int64(poolOf(n, 0, atomics.Shared).Bytes())
}

func (x *blocks) init(a *arena.Arena, n int64, mode atomics.Mode) (err error) {
	if _, err = a.Alloc(0, 64); err != nil {
		return err
	}
	if x.places, err = arena.MakeSlice[slot](a, int(n<<blockShift)); err != nil {
		return err
	}
	x.pool, err = atomicpool.NewIndexes(a, poolOf(n, 0, mode))
	return err
}

func (x *blocks) push(q *queue, s slot) {
	if q.tail&blockMask == 0 {
		x.extend(q)
	}
	x.append(q, s)
}

// append is push for a queue whose tail has its block. Unlike push, it inlines.
func (x *blocks) append(q *queue, s slot) {
	x.places[q.tail] = s
	atomics.Yield()
	q.tail++
	q.len++
}

func (x *blocks) extend(q *queue) {
	block := take(x.pool, noStripe)
	first := uint(block)<<blockShift + 1
	if q.len == 0 {
		q.head = first
	} else {
		x.places[(q.tail-1)&^blockMask] = slot(block)
	}
	q.tail = first
}

// first returns the oldest slot of a queue that is not empty.
func (x *blocks) first(q *queue) slot { return x.places[q.head] }

// shift removes it.
func (x *blocks) shift(q *queue) {
	work.Add(work.Records, 1)
	q.len--
	q.head++
	if q.head&blockMask == 0 {
		x.shorten(q)
	}
}

// pop removes and returns it.
func (x *blocks) pop(q *queue) slot {
	s := x.first(q)
	x.shift(q)
	return s
}

// after returns the place that follows one of a queue's, which is not its last.
func (x *blocks) after(at uint) uint {
	if at&blockMask == blockMask {
		return uint(x.places[at-blockMask])<<blockShift + 1
	}
	return at + 1
}

func (x *blocks) shorten(q *queue) {
	last := q.head - 1
	q.head = x.after(last)
	x.pool.Release(noStripe, atomicpool.Index(last>>blockShift))
}

// ahead returns a slot that comes soon after a place of a queue. Near the end of the
// queue or of a block, it may be any slot.
func (x *blocks) ahead(at uint) slot {
	const lead = 2
	return x.places[min(at+lead, at|blockMask)]
}

// each calls visit with the slots of a queue, oldest first.
func (x *blocks) each(q *queue, visit func(slot)) {
	at := q.head
	for range q.len {
		visit(x.places[at])
		at = x.after(at)
	}
}
