package index

import (
	"github.com/offheap/offheap/atomicpool"
	"github.com/offheap/offheap/internal/atomics"
)

// One cell in fanout reaches each next level, so lookups are logarithmic up to
// fanout^levels, about 280,000, entries in one bucket. Past that they walk one
// more cell for each 47,000.
const (
	levels = 7
	fanout = 6
)

// A link is a cell's index in the pool plus one. Zero is the end of a list.
type link uint32

// A cell is a slot with a place in a skip list.
//
// A list's first cell, its root, has every level and stands outside the order.
// It holds an entry too, so the usual list, of one entry, is one cell.
type cell struct {
	slot  atomics.Uint64
	order atomics.Uint32
	next  [levels]atomics.Uint32
}

func (c *cell) ref() Ref            { return Ref{word: &c.slot, InList: true} }
func (c *cell) link(level int) link { return link(c.next[level].Load()) }

func (x *Index) cell(l link) *cell { return &x.cells.At(atomicpool.Index(l - 1)).Value }

// height returns the levels of a cell. The order is a seeded hash, so its low
// digits serve as dice.
func height(order uint32) int {
	h := 1
	for ; h < levels && order%fanout == 0; order /= fanout {
		h++
	}
	return h
}

// A Probe is a reader's place in a list. The zero Probe is at the start.
type Probe struct {
	// Comparisons counts the cells whose order the probe has looked at.
	Comparisons int

	control control // as it was when the walk began
	last    *cell   // the cell yielded last
	sought  bool    // last is past the root
}

// Next returns the next cell of b's list that may hold a key of the given hash
// and order. It is lock-free: it starts again whenever a cell has left the
// list, and so may yield a cell twice.
func (x *Index) Next(p *Probe, b *Bucket, hash uint64, order uint32) Ref {
	for {
		if p.last == nil {
			p.control, p.sought = b.load(), false
			if p.control.root() == 0 {
				return Ref{}
			}
			p.last = x.cell(p.control.root())
		} else {
			if !p.sought {
				p.last, p.sought = x.seek(p, b, order), true
			}
			c, current := x.hop(p, b, p.last, 0)
			if !current {
				p.last = nil
				continue
			}
			// A cell with a lower order has been inserted since the seek.
			if p.last = c; c != nil && c.order.Load() < order {
				continue
			}
			if c == nil || c.order.Load() > order {
				if p.last = nil; b.load().sameVersion(p.control) {
					return Ref{}
				}
				continue
			}
		}
		if r := p.last.ref(); r.Load().Matches(hash) {
			return r
		}
	}
}

// hop follows one of from's links. It reports false, without following it, if
// from may have been reused since the probe began.
func (x *Index) hop(p *Probe, b *Bucket, from *cell, level int) (to *cell, current bool) {
	l := from.link(level)
	if !b.load().sameVersion(p.control) {
		return nil, false
	}
	if l == 0 {
		return nil, true
	}
	p.Comparisons++
	return x.cell(l), true
}

// seek descends from p.last, the root, to the last cell of level 1 that is
// before order. If the version changes, the result is any cell, and the
// caller's next hop finds out.
func (x *Index) seek(p *Probe, b *Bucket, order uint32) *cell {
	at := p.last
	for level := levels - 1; level > 0; level-- {
		for at.link(level) != 0 {
			c, _ := x.hop(p, b, at, level)
			if c == nil || c.order.Load() >= order {
				break
			}
			at = c
		}
	}
	return at
}

// appendRun appends the cells that have the lowest order at or past from, as
// they were at one version, and returns the order to go on from: 2^32 or more
// at the end of the list.
func (x *Index) appendRun(run []Ref, b *Bucket, from uint32) ([]Ref, uint64) {
	const end = 1 << 32
	for {
		p := Probe{control: b.load()}
		if p.control.root() == 0 {
			return run[:0], end
		}
		p.last = x.cell(p.control.root())
		lowest := uint64(end)
		run = run[:0]
		for c, _ := x.hop(&p, b, x.seek(&p, b, from), 0); c != nil; c, _ = x.hop(&p, b, c, 0) {
			order := uint64(c.order.Load())
			if order > lowest {
				break
			}
			if order >= uint64(from) {
				lowest, run = order, append(run, c.ref())
			}
		}
		if b.load().sameVersion(p.control) {
			return run, lowest + 1
		}
	}
}
