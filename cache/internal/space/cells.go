package space

import (
	_ "sync/atomic" // lets the seam's operations inline

	"github.com/offheap/offheap/cache/internal/skiplist"
	"github.com/offheap/offheap/internal/atomics"
)

// A cellPool is the free cells of the index's lists.
//
// A writer may be killed with a cell that is in neither the pool nor a list. So each lane has a
// word, inHand, that names such a cell from before it leaves the one until it is in the other.
type cellPool struct {
	head skiplist.Cell
	used skiplist.Cell // those above it have never been taken
}

// Free cells are linked through their slots, in bits that leave the slots empty.
const linkShift = 22

// TakeCell returns a free cell, which it first stores in *inHand, or zero.
func (q Queues) TakeCell(lists *skiplist.Lists, inHand *skiplist.Cell) (c skiplist.Cell) {
	switch p, cells := &q.space.state.cells, skiplist.Cell(lists.Cells()); {
	case p.head != 0 && p.head <= cells:
		c, *inHand = p.head, p.head
		p.head = skiplist.Cell(lists.Slot(c).Load() >> linkShift)
	case p.used < cells:
		c, *inHand = p.used+1, p.used+1
		atomics.Yield()
		p.used++
	}
	return c
}

// PutCell frees a cell that has left its list, and then clears *inHand.
func (q Queues) PutCell(lists *skiplist.Lists, c skiplist.Cell, inHand *skiplist.Cell) {
	p := &q.space.state.cells
	atomics.StoreRelease(lists.Slot(c), uint64(p.head)<<linkShift)
	p.head = c
	atomics.Yield()
	*inHand = 0
}

// CellIsFree reports whether a cell that a dead holder of the lock had in hand is in the pool.
func (q Queues) CellIsFree(c skiplist.Cell) bool {
	return c == q.space.state.cells.head || c > q.space.state.cells.used
}

// HasFreedCell is a hint that a cell has come back to the pool.
func (s *Space) HasFreedCell() bool { return s.state.cells.head != 0 }
