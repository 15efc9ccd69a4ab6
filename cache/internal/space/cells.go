package space

import (
	"slices"
	_ "sync/atomic" // lets the seam's operations inline

	"github.com/offheap/offheap/cache/internal/skiplist"
	"github.com/offheap/offheap/internal/atomics"
)

// A cellPool is the free cells of the index's lists, apart from the lanes' spares.
type cellPool struct {
	head skiplist.Cell
	used skiplist.Cell // those above it have never been taken
}

// Free cells are linked through their slots, in bits that leave the slots empty.
const linkShift = 22

// Spares are the free cells of one lane, which spare it most takes of the lock.
//
// A writer may be killed while a cell is on its way between the pool, the spares and a list.
// So a cell is put in its new place before it leaves the old. The lane has a word, inHand,
// that names one on its way to or from a list.
type Spares [16]skiplist.Cell

// Take moves a cell to *inHand, and reports whether there was one.
func (s *Spares) Take(lists *skiplist.Lists, inHand *skiplist.Cell) bool {
	for i, c := range s {
		if c != 0 {
			*inHand = min(c, skiplist.Cell(lists.Cells()))
			atomics.Yield()
			s[i] = 0
			return true
		}
	}
	return false
}

// Put moves the cell in hand to the spares, unless they are as many as a lane may keep.
func (s *Space) Put(spares *Spares, inHand *skiplist.Cell) bool {
	i := slices.Index(spares[:s.mostSpares], 0)
	if i >= 0 {
		spares[i] = *inHand
		atomics.Yield()
		*inHand = 0
	}
	return i >= 0
}

// isCell is for a number that may come from damaged memory.
func isCell(lists *skiplist.Lists, c skiplist.Cell) bool {
	return c != 0 && c <= skiplist.Cell(lists.Cells())
}

// Refill gives a lane that has no spares half of what it may keep.
func (q Queues) Refill(lists *skiplist.Lists, spares *Spares) {
	s, p := q.space, &q.space.state.cells
	for i := range (s.mostSpares + 1) / 2 {
		if c := p.head; isCell(lists, c) {
			spares[i] = c
			atomics.Yield()
			p.head = skiplist.Cell(lists.Slot(c).Load() >> linkShift)
		} else if next := int64(p.used) + 1; next <= int64(lists.Cells()) && q.havePageFor(next) {
			atomics.StoreRelease(lists.Slot(p.used+1), 0) // or a repair might take it for an entry
			spares[i] = p.used + 1
			atomics.Yield()
			p.used++
		}
	}
}

// havePageFor may take one of the cursors' reserve, since a writer without a cell must evict.
func (q Queues) havePageFor(cell int64) bool {
	return cell < q.space.Pages(Cells)*q.space.plan.PageCells() || q.AddPage(Cells, 0)
}

// Spill gives the pool half of a lane's spares, or all.
func (q Queues) Spill(lists *skiplist.Lists, spares *Spares, all bool) {
	p := &q.space.state.cells
	for i, c := range spares {
		if isCell(lists, c) && (all || i >= q.space.mostSpares/2) {
			atomics.StoreRelease(lists.Slot(c), uint64(p.head)<<linkShift)
			p.head = c
			atomics.Yield()
			spares[i] = 0
		}
	}
}

// SettleCells leaves each of a dead lane's cells in one place. It must come before any other use
// of the lock that the lane may have held.
func (q Queues) SettleCells(spares *Spares, inHand *skiplist.Cell) {
	if slices.Contains(spares[:], *inHand) { //guard:cell-spare
		*inHand = 0
	}
	for i, c := range spares {
		if c == q.space.state.cells.head || c > q.space.state.cells.used { //guard:cell-free
			spares[i] = 0
		}
	}
}
