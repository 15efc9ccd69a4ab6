package index

import "github.com/offheap/offheap/atomicpool"

// Everything in this file runs under the bucket's flag, so the list's shape is
// fixed. Its slots can still be emptied at any time, but none can be filled.

// A path holds, for each level, the last cell before some place in a list.
type path [levels]*cell

// descend returns the path to order, going no lower than level floor.
func (x *Index) descend(root link, order uint32, floor int) (p path) {
	at := x.cell(root)
	for level := levels - 1; level >= 0; level-- {
		for l := at.link(level); level >= floor && l != 0 && x.cell(l).order.Load() < order; l = at.link(level) {
			at = x.cell(l)
		}
		p[level] = at
	}
	return p
}

// insert links an empty cell into b's list, and returns it.
func (x *Index) insert(b *Bucket, order uint32) Ref {
	root := b.load().root()
	if !b.MayList(order) {
		x.mode.Store(&b.control, uint64(b.load()|filterBit(order)))
	}
	if root != 0 && x.cell(root).slot.Load() == 0 {
		return x.cell(root).ref()
	}
	i, ok := x.cells.Acquire()
	if !ok {
		return Ref{}
	}
	l := link(i + 1)
	c := x.cell(l)
	c.reset(x, order)
	if root == 0 {
		x.mode.Store(&b.control, uint64(b.load().withRoot(l)))
		return c.ref()
	}
	// Bottom up, so that a reader who reaches the cell finds its lower links set.
	before := x.descend(root, order, 0)
	for level := range height(order) {
		x.mode.Store32(&c.next[level], uint32(before[level].link(level)))
		x.mode.Store32(&before[level].next[level], uint32(l))
	}
	return c.ref()
}

// reset readies a cell that is in no list. Most of its words are zero already,
// and an atomic store costs far more than a look.
func (c *cell) reset(x *Index, order uint32) {
	if c.slot.Load() != 0 {
		x.mode.Store(&c.slot, 0)
	}
	x.mode.Store32(&c.order, order)
	for level := range c.next {
		if c.link(level) != 0 {
			x.mode.Store32(&c.next[level], 0)
		}
	}
}

// Prune returns the empty cells of the given order to the pool. It takes those
// around them too, since whoever emptied one may have found the flag taken. The
// caller holds b's flag.
func (x *Index) Prune(b *Bucket, order uint32) {
	root := b.load().root()
	if root == 0 {
		return
	}
	before := x.descend(root, order, 1)
	for l := before[0].link(0); l != 0; l = before[0].link(0) {
		c := x.cell(l)
		h := height(c.order.Load())
		if h > 1 && c.order.Load() > order {
			break
		}
		if c.slot.Load() != 0 {
			for level := range h {
				before[level] = c
			}
			continue
		}
		for level := h - 1; level >= 0; level-- {
			x.mode.Store32(&before[level].next[level], uint32(c.link(level)))
		}
		x.free(b, root, l)
	}
	if c := x.cell(root); c.slot.Load() == 0 && c.link(0) == 0 {
		x.free(b, 0, root)
	}
}

// free sets b's root, warns its readers, and releases a cell that is unlinked.
func (x *Index) free(b *Bucket, root, l link) {
	c := b.load().withRoot(root) + oneVersion
	if root == 0 {
		c &^= filterMask
	}
	x.mode.Store(&b.control, uint64(c))
	i := atomicpool.Index(l - 1)
	x.cells.Release(i, x.cells.At(i).State().Generation())
}
