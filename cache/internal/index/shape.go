package index

import (
	"math"
	"math/bits"
	_ "sync/atomic" // lets the seam's operations inline

	"github.com/offheap/offheap/internal/atomics"
)

// This file leads from a hash to its bucket.

// A Shape says over how many pages the hashes are spread.
//
//	| resizing:1 | epoch:31 | to:16 | from:16 |
//
//	settled  -> moving    Begin    from differs from to, and the frontier divides the hashes
//	moving   -> settling  EndMove  from is to, but writers may still be where buckets were
//	settling -> settled   Settle   they have all left
//
// Each change advances the epoch, and is made under the lock of the engine's queues.
type Shape uint64

const (
	resizing Shape = 1 << 63
	oneEpoch Shape = 1 << 32
)

func (s Shape) From() int64   { return int64(uint16(s)) }
func (s Shape) To() int64     { return int64(uint16(s >> 16)) }
func (s Shape) Settled() bool { return s&resizing == 0 }
func (s Shape) Moving() bool  { return !s.Settled() && s.From() != s.To() }

func (s Shape) next(flag Shape, from, to int64) Shape {
	return (s+oneEpoch)&(resizing-oneEpoch) | flag | Shape(uint16(to))<<16 | Shape(uint16(from))
}

// state is what an index keeps outside its pages.
type state struct {
	// Every call reads this line, which changes only during a resize.
	shape atomics.Uint64
	// frontier is the last hash that goes by the fewer of a shape's pages.
	frontier atomics.Uint64
	due      atomics.Int64
	_        [40]byte

	goal Goal
	_    [40]byte
}

// Shape returns the index's now.
func (x *Index) Shape() Shape { return Shape(x.state.shape.Load()) }

// A Route is a Shape whose from is the number of pages that one hash goes by. While a hash's
// route stays the same, so does its bucket. The route can change unless the caller has that
// bucket's latch, and the page can then be reused unless the caller has a lane.
type Route Shape

// Route returns a hash's now.
func (x *Index) Route(hash uint64) Route {
	s := x.state.shape.Load()
	if int64(s) < 0 {
		if (hash > x.state.frontier.Load()) == (uint16(s>>16) > uint16(s)) {
			s = s&^0xffff | s>>16&0xffff
		}
	}
	return Route(s)
}

// SameShape reports whether the page to which a route led has been the index's all along.
func (x *Index) SameShape(r Route) bool { return (Shape(x.state.shape.Load())^Shape(r))/oneEpoch == 0 }

// An Address is a bucket's offset in the data, in cache lines. The first bucket's is always zero.
type Address uint64

// Address returns that of a hash's bucket. The hash's high bits choose the page, and what is
// left of them the bucket.
func (x *Index) Address(r Route, hash uint64) Address {
	page, rest := bits.Mul64(hash, uint64(uint16(r)))
	bucket, _ := bits.Mul64(rest, x.pageBuckets)
	return x.page(page) + Address(bucket)
}

// Find returns the address of a hash's bucket now.
func (x *Index) Find(hash uint64) Address { return x.Address(x.Route(hash), hash) }

// Bound turns any number, as from damaged memory, into an address that could be a bucket's.
func (x *Index) Bound(a Address) Address {
	return min(a&^x.lineMask, x.lastPage) + min(a&x.lineMask, Address(x.pageBuckets-1))
}

// Buckets returns how many there are in so many pages. In order of their hashes, they have
// numbers from 0. A damaged shape may name more pages than the table has.
func (x *Index) Buckets(pages int64) uint64 {
	return uint64(max(1, min(pages, int64(len(x.pages))))) * x.pageBuckets
}

// numberOf returns the number of a hash's bucket, out of n.
func numberOf(hash, n uint64) uint64 {
	i, _ := bits.Mul64(hash, n)
	return i
}

// numbered returns the address of bucket i.
func (x *Index) numbered(i uint64) Address {
	return x.page(i/x.pageBuckets) + Address(i%x.pageBuckets)
}

// A Range is the hashes from First to Last.
type Range struct{ First, Last uint64 }

// Has reports whether a hash is in the range.
func (r Range) Has(hash uint64) bool { return hash-r.First <= r.Last-r.First }

// Part returns the i-th of n equal ranges.
func Part(i, n uint64) Range {
	start := func(i uint64) uint64 {
		quotient, remainder := bits.Div64(i, 0, n)
		return quotient + min(remainder, 1)
	}
	if i+1 == n {
		return Range{start(i), math.MaxUint64}
	}
	return Range{start(i), start(i+1) - 1}
}

// A Stretch is hashes that have one bucket.
type Stretch struct {
	Range
	Bucket Address
	// Exact is set if the bucket has no entry with another hash.
	Exact bool
	route Route
}

// Stretch returns the longest with which a range begins.
func (x *Index) Stretch(r Range) Stretch {
	for {
		route := x.Route(r.First)
		n := x.Buckets(Shape(route).From())
		whole := Part(numberOf(r.First, n), n)
		s := Stretch{Range: Range{r.First, min(r.Last, whole.Last)}, Bucket: x.Address(route, r.First), route: route}
		if frontier := x.state.frontier.Load(); !Shape(route).Settled() && r.First <= frontier {
			s.Last = min(s.Last, frontier)
		}
		s.Exact = Shape(route).Settled() && s.Range == whole
		if x.Stands(&s) {
			return s
		}
	}
}

// Stands reports whether a stretch has had its bucket all along.
func (x *Index) Stands(s *Stretch) bool {
	return x.Route(s.First) == s.route && x.Route(s.Last) == s.route
}

// All yields the address of each bucket that may have entries. During a resize, it may miss some.
func (x *Index) All(yield func(Address) bool) {
	s := x.Shape()
	fewer, more := x.Buckets(min(s.From(), s.To())), x.Buckets(max(s.From(), s.To()))
	frontier := x.state.frontier.Load()
	for i := range more {
		if (i < fewer || Part(i, more).Last > frontier) && !yield(x.numbered(i)) {
			return
		}
	}
}
