package skiplist

// Everything in this file runs under the bucket's latch. Each single store leaves
// a sound list, so a writer may die anywhere.

// height returns the levels of a cell. The order is a seeded hash, so its low
// digits serve as dice.
func (x *Lists) height(order uint32) int {
	h := 1
	for ; h < x.levels && order%fanout == 0; order /= fanout {
		h++
	}
	return h
}

// descend returns, for each level, the last cell before the given order.
func (l List) descend(root Cell, order uint32) (before [MaxLevels]Cell) {
	at, steps := root, l.count
	for level := l.levels - 1; level >= 0; level-- {
		for c := l.follow(l.link(at, level)); c != 0 && steps > 0 && l.order(c).Load() < order; c = l.follow(l.link(at, level)) {
			at, steps = c, steps-1
		}
		before[level] = at
	}
	return before
}

// Admit readies the filter for an entry of the given order. It comes before the
// entry is put in a cell: the root, if its slot is empty, or else one for Insert.
func (l List) Admit(order uint32) {
	if s := l.latch.Load(); !MayHold(s, order) {
		l.latch.SetFilter(s.Filter() | filterBit(order))
	}
}

// Insert links a cell that is in no list. Its slot is empty, or whole.
func (l List) Insert(c Cell, order uint32) {
	l.mode.Store32(l.order(c), order)
	for level := range l.levels {
		if l.link(c, level).Load() != 0 { // a look costs far less than an atomic store
			l.mode.Store32(l.link(c, level), 0)
		}
	}
	root := l.Root()
	if root == 0 {
		l.mode.Store32(l.root, uint32(c))
		return
	}
	// Bottom up, so that a reader who reaches the cell finds its lower links set.
	before := l.descend(root, order)
	for level := range l.height(order) {
		l.mode.Store32(l.link(c, level), l.link(before[level], level).Load()) //guard:list-link
		l.mode.Store32(l.link(before[level], level), uint32(c))
	}
}

// Remove unlinks a cell whose slot is empty, and reports whether it is now free.
// A root stays until it is Alone. A cell that is not linked, or only partly, may
// be removed too.
func (l List) Remove(c Cell) bool {
	switch root := l.Root(); {
	case c == root && !l.Alone():
		return false
	case c == root:
		l.mode.Store32(l.root, 0)
		l.latch.SetFilter(0)
	case root != 0:
		order := l.order(c).Load()
		before := l.descend(root, order)
		for level := l.height(order) - 1; level >= 0; level-- {
			at := before[level]
			for steps := l.count; steps > 0; steps-- { // past others of the same order
				next := l.follow(l.link(at, level))
				if next == c {
					l.mode.Store32(l.link(at, level), l.link(c, level).Load())
				}
				at = next
				if at == 0 || at == c || l.order(at).Load() != order {
					break
				}
			}
		}
	}
	l.latch.Invalidate() //guard:list-removal
	return true
}

// Alone reports whether the list has a root and no other cell.
func (l List) Alone() bool {
	root := l.Root()
	return root != 0 && l.follow(l.link(root, 0)) == 0
}

// All yields the cells. The caller may remove the one that it is given, and then the root.
func (l List) All(yield func(Cell) bool) {
	for c, steps := l.Root(), l.count; c != 0 && steps > 0; steps-- {
		next := l.follow(l.link(c, 0))
		if !yield(c) {
			return
		}
		c = next
	}
}
