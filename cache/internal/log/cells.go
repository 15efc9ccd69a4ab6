package log

import (
	"github.com/offheap/offheap/cache/internal/skiplist"
	"github.com/offheap/offheap/internal/atomics"
)

// A cellPool is the free cells of the skip lists, under the queues' flag. They are
// linked through their slots, as if the links were locations. A cell that is in
// neither the pool nor a list is its lane's cell, where repair finds it.
type cellPool struct {
	head skiplist.Cell
	used skiplist.Cell // those above it have never been taken
}

// has reports whether c is the cell that would be taken next, or is unused.
func (p *cellPool) has(c skiplist.Cell) bool { return c == p.head || c > p.used }

// heldList returns the list of the bucket whose latch the writer holds. The lane says
// which that is, and may be damaged.
func (l *Log) heldList(w *writer) skiplist.List {
	return l.listOf(min(w.lane.bucket, uint64(len(l.buckets)-1)))
}

// listVacancy returns an empty slot in the writer's list, or nil if the cells have
// run out. The caller fills it, and then clears the lane's cell.
func (l *Log) listVacancy(w *writer, order uint32) *atomics.Uint64 {
	list := l.heldList(w)
	c := list.Root()
	if c != 0 && slot(list.Slot(c).Load())&live == 0 {
		list.Admit(order)
		return list.Slot(c)
	}
	if c = l.takeCell(w); c == 0 {
		return nil
	}
	atomics.StoreRelease(list.Slot(c), 0)
	list.Admit(order)
	list.Insert(c, order)
	return list.Slot(c)
}

func (l *Log) takeCell(w *writer) (c skiplist.Cell) {
	l.lockQueues(w)
	defer l.unlockQueues()
	switch p, cells := &l.shared.cells, skiplist.Cell(l.plan.Cells); {
	case p.head != 0 && p.head <= cells:
		c, w.lane.cell = p.head, p.head
		p.head = skiplist.Cell(l.lists.Slot(c).Load() >> restShift)
	case p.used < cells:
		c, w.lane.cell = p.used+1, p.used+1
		atomics.Yield()
		p.used++
	}
	return c
}

// pruneList frees the lane's cell, unless it holds an entry, and then a root that
// is empty and alone.
func (l *Log) pruneList(w *writer) {
	list := l.heldList(w)
	for range 2 {
		c := w.lane.cell
		if c != 0 && int64(c) <= l.plan.Cells && slot(list.Slot(c).Load())&live == 0 && list.Remove(c) {
			l.lockQueues(w)
			atomics.StoreRelease(list.Slot(c), uint64(l.shared.cells.head)<<restShift)
			l.shared.cells.head = c
			atomics.Yield()
			w.lane.cell = 0
			l.unlockQueues()
		}
		w.lane.cell = list.Root()
	}
	w.lane.cell = 0
}
