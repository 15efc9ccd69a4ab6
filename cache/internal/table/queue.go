package table

import (
	"github.com/offheap/offheap/arena"
	"github.com/offheap/offheap/internal/atomics"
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
	shift  uint8 // a block has 2^shift places
	mask   uint
	pool   pool
}

func blockShift() uint8 {
	if atomics.Explored {
		return 2
	}
	return 7
}

// blocksFor returns how many blocks so many queues need. Each wastes part of two.
func blocksFor(slots, queues int64) int64 { return slots/(1<<blockShift()-1) + 2*queues + 1 }

func blocksBytes(n int64) int64 { return 64 + 4*n<<blockShift() + poolBytes(n) }

func (x *blocks) init(a *arena.Arena, n int64, mode atomics.Mode) (err error) {
	x.shift = blockShift()
	x.mask = 1<<x.shift - 1
	if _, err = a.Alloc(0, 64); err != nil {
		return err
	}
	if x.places, err = arena.MakeSlice[slot](a, int(n<<x.shift)); err != nil {
		return err
	}
	return x.pool.init(a, n, mode)
}

func (x *blocks) push(q *queue, s slot) {
	if q.tail&x.mask == 0 {
		x.extend(q)
	}
	x.places[q.tail] = s
	q.tail++
	q.len++
}

func (x *blocks) extend(q *queue) {
	block := x.pool.take()
	first := uint(block)<<x.shift + 1
	if q.len == 0 {
		q.head = first
	} else {
		x.places[(q.tail-1)&^x.mask] = slot(block)
	}
	q.tail = first
}

// first returns the oldest slot of a queue that is not empty.
func (x *blocks) first(q *queue) slot { return x.places[q.head] }

// pop removes and returns it.
func (x *blocks) pop(q *queue) slot {
	s := x.places[q.head]
	q.len--
	if q.head++; q.head&x.mask == 0 {
		x.shorten(q)
	}
	return s
}

func (x *blocks) shorten(q *queue) {
	spent := (q.head - 1) &^ x.mask
	q.head = uint(x.places[spent])<<x.shift + 1
	x.pool.put(uint32(spent >> x.shift))
}

// ahead returns a slot that is soon to be first, if there is one in this block.
func (x *blocks) ahead(q *queue) (slot, bool) {
	const lead = 4
	if q.len <= lead || q.head&x.mask+lead > x.mask {
		return 0, false
	}
	return x.places[q.head+lead], true
}

// each calls visit with the slots of a queue, oldest first.
func (x *blocks) each(q *queue, visit func(slot)) {
	at := q.head
	for range q.len {
		visit(x.places[at])
		if at++; at&x.mask == 0 {
			at = uint(x.places[(at-1)&^x.mask])<<x.shift + 1
		}
	}
}
