// Package skiplist holds what does not fit in a bucket, in skip lists (Pugh, 1990)
// that are sorted by an order, a second hash of the whole key. So even a constant
// first hash costs O(log n) a lookup.
//
//	root ------------> cell
//	root --> cell ---> cell ---> cell
//
// A list's first cell, its root, has every level and stands outside the order. It
// holds an entry too, so the usual list, of one entry, is one cell. A cell's slot
// is its user's, who also finds and keeps the free cells.
//
// Readers take nothing and write nothing. They stay in bounds, and end, whatever
// the memory holds. Writers hold the bucket's latch. An entry stays in the cell
// that it was given, so that a reader on its way through cannot miss it.
package skiplist

import (
	_ "sync/atomic" // lets the seam's operations inline

	"github.com/offheap/offheap/arena"
	"github.com/offheap/offheap/cache/internal/latch"
	"github.com/offheap/offheap/internal/atomics"
)

// One cell in fanout reaches each next level. So with MaxLevels, lookups are
// logarithmic up to about 280,000 entries in one bucket. Past that they walk one
// more cell for each 47,000. Lists that are sure to be short need one level.
const (
	MaxLevels = 7
	fanout    = 6
)

// A Cell is the number of a cell, from 1. Zero is none.
type Cell uint32

// Lists is a view of a list for each bucket, and of the cells that they share.
type Lists struct {
	roots []atomics.Uint32
	// cells has stride words for each cell, and for cell 0, which stays unused:
	//
	//	| slot:64 | order:32 | a link of 32 bits for each level |
	cells []atomics.Uint64
	// pages, if not nil, says at which cache line of those words each pageCells of them begin.
	pages          []uint64
	pageCells      Cell
	count          Cell
	levels, stride int
	mode           atomics.Mode
}

func stride(levels int) int { return 1 + (levels+2)/2 }

// CellBytes returns the size of a cell.
func CellBytes(levels int) int64 { return 8 * int64(stride(levels)) }

// Bytes returns the most that Init takes.
func Bytes(buckets, cells int64, levels int) int64 {
	return 4*buckets + (cells+2)*CellBytes(levels)
}

// Init allocates from a. Cells that are never needed are never touched.
func (x *Lists) Init(a *arena.Arena, buckets, cells, levels int, mode atomics.Mode) (err error) {
	*x = Lists{count: Cell(cells), levels: levels, stride: stride(levels), mode: mode}
	if x.roots, err = arena.MakeSlice[atomics.Uint32](a, buckets); err != nil {
		return err
	}
	if _, err = a.Alloc(0, 16); err != nil {
		return err
	}
	x.cells, err = arena.MakeSlice[atomics.Uint64](a, (cells+1)*x.stride)
	return err
}

// InPages returns lists whose cells lie in pages among other words, and whose user keeps the roots.
func InPages(words []atomics.Uint64, pages []uint64, pageCells, cells int64, levels int, mode atomics.Mode) Lists {
	return Lists{cells: words, pages: pages, pageCells: Cell(pageCells), count: Cell(cells), levels: levels, stride: stride(levels), mode: mode}
}

// start returns a cell's first word.
func (x *Lists) start(c Cell) int {
	if x.pages == nil {
		return int(c) * x.stride
	}
	return int(min(x.pages[c/x.pageCells]*8+uint64(c%x.pageCells)*uint64(x.stride), uint64(len(x.cells)-x.stride)))
}

// Cells returns the number of cells.
func (x *Lists) Cells() int { return int(x.count) }

// Slot returns the user's word of a cell. A reader may load it at any time, but
// it is the entry's only while the reader's view can be kept.
func (x *Lists) Slot(c Cell) *atomics.Uint64 { return &x.cells[x.start(c)] }

func (x *Lists) order(c Cell) *atomics.Uint32 { return half(x.cells, 2*x.start(c)+2) }

func (x *Lists) link(c Cell, level int) *atomics.Uint32 {
	return half(x.cells, 2*x.start(c)+3+level)
}

// follow returns the cell that a link names, and none for one out of range.
func (x *Lists) follow(link *atomics.Uint32) Cell {
	if c := Cell(link.Load()); c <= x.count {
		return c
	}
	return 0
}

// A List is one bucket's.
type List struct {
	*Lists
	root  *atomics.Uint32
	latch *latch.Latch
}

// Of returns the list of a bucket, which the given latch guards.
func (x *Lists) Of(bucket int, l *latch.Latch) List { return List{x, &x.roots[bucket], l} }

// At is Of for lists in pages.
func (x *Lists) At(root *atomics.Uint32, l *latch.Latch) List { return List{x, root, l} }

// The latch's filter has a bit set for the order of each entry that the list has
// held since it was last empty. It spares most lookups the cache misses of a list.
func filterBit(order uint32) uint8 { return 1 << (order >> 4 & 7) }

// MayHold reports whether a bucket in the given state may list the order.
func MayHold(s latch.State, order uint32) bool { return s.Filter()&filterBit(order) != 0 }

// Root returns the first cell, or none if the list is empty.
func (l List) Root() Cell { return l.follow(l.root) }

// A Probe is a reader's place in a list.
type Probe struct {
	// View is the reader's, from before it loaded anything of the bucket.
	View latch.View
	// Lost is set when a cell has left the list, so that what the probe found
	// means nothing. The reader starts again.
	Lost bool
	// Steps counts the cells whose order the probe has looked at.
	Steps int

	last   Cell
	sought bool // last is past the root
	// mark is where the probe was when its moves were last a power of two.
	mark  Cell
	moves uint32
}

// move reports false if the probe has gone round a cycle, which only damaged or released memory
// has. By Brent's method, that takes at most three times as many moves as there are cells to meet.
func (p *Probe) move(to Cell) bool {
	if to == p.mark {
		return false
	}
	p.last = to
	p.moves++
	if p.moves&(p.moves-1) == 0 {
		p.mark = to
	}
	return true
}

// Next returns the next cell that may hold a key of the given order, or none. It
// is lock-free.
func (l List) Next(p *Probe, order uint32) Cell {
	if p.last == 0 {
		p.last = l.Root()
		p.Lost = !p.View.Keep()
		return p.last
	}
	c, found := l.From(p, order)
	if found != order {
		return 0
	}
	return c
}

// From returns the next cell after the root whose order is at least the given
// one, and that order. The probe must have come from the root, by Next.
func (l List) From(p *Probe, order uint32) (Cell, uint32) {
	level := 0
	if !p.sought {
		level, p.sought = l.levels-1, true
	}
	for {
		c := l.follow(l.link(p.last, level))
		var found uint32
		if c != 0 {
			found = l.order(c).Load()
			p.Steps++
		}
		p.Lost = !p.View.Keep() //guard:list-probe
		switch {
		case p.Lost:
			return 0, 0
		case c != 0 && found < order:
			if !p.move(c) {
				return 0, 0
			}
		case level > 0:
			level--
		case c == 0 || !p.move(c):
			return 0, 0
		default:
			return c, found
		}
	}
}
