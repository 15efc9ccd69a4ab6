package index

import (
	"math"
	_ "sync/atomic" // lets the seam's operations inline

	"github.com/offheap/offheap/internal/atomics"
)

// This file changes the number of pages, in place. Buckets keep the order of their hashes, so
// growth sends each entry to the same or a later bucket. It can therefore go from the last
// bucket to the first, and always finds its targets emptied. Shrinking goes the other way.
//
//	before   | a b | c d |
//	half way | a b |     | c | d |     the frontier is between b and c
//	after    | a   | b   | c | d |

// MaxRatio is the most by which one resize multiplies or divides the pages.
const MaxRatio = 4

// A Goal is the engine's own account of a resize, which means nothing to this package.
type Goal struct {
	Pages atomics.Int64
	// Paid is the bytes of the next page for which writers have made room.
	Paid atomics.Int64
	// QuietLanes have been seen free since the move ended.
	QuietLanes atomics.Int64
}

func (x *Index) Goal() *Goal { return &x.state.goal }

// Due returns the number of entries at which writers should attend to the index. Zero is always safe.
func (x *Index) Due() int64           { return x.state.due.Load() }
func (x *Index) SetDue(entries int64) { x.state.due.Store(entries) }

// Format makes zeroed memory, and zeroed pages, an empty index.
func (x *Index) Format(pages int64) {
	x.state.goal.Pages.Store(pages)
	x.Settle(pages)
}

// Begin starts to move the entries of a settled index to so many pages, which are in the
// table. New ones may hold anything.
func (x *Index) Begin(pages int64) {
	s, frontier := x.Shape(), uint64(0)
	if pages > s.From() {
		frontier = math.MaxUint64
	}
	x.state.frontier.Store(frontier)
	x.state.shape.Store(uint64(s.next(resizing, s.From(), pages)))
}

// EndMove comes when there is no next step.
func (x *Index) EndMove() {
	s := x.Shape()
	x.state.shape.Store(uint64(s.next(resizing, s.To(), s.To())))
}

// Settle comes once every writer from before EndMove has finished.
func (x *Index) Settle(pages int64) { x.state.shape.Store(uint64(x.Shape().next(0, pages, pages))) }

// A Step moves the entries of one bucket. Whoever has its latch, and then finds that the step is
// still the next, is the only one who can take it.
type Step struct {
	Source   Address
	hashes   Range
	shape    Shape
	frontier uint64
}

// NextStep reports false if the frontier has reached its end, or the index is not moving.
func (x *Index) NextStep() (Step, bool) {
	s := Step{shape: x.Shape(), frontier: x.state.frontier.Load()}
	from, to, hash := s.shape.From(), s.shape.To(), s.frontier
	if to < from {
		hash++
	}
	if !s.shape.Moving() || hash == 0 || to > MaxRatio*from { // the last only by damage
		return Step{}, false
	}
	i := numberOf(hash, x.Buckets(from))
	s.Source, s.hashes = x.numbered(i), Part(i, x.Buckets(from))
	return s, true
}

// Targets are the buckets to which a step's entries go. One may be its source.
type Targets struct {
	count   uint64
	buckets [MaxRatio + 1]Address
}

// All returns them, unbounded.
func (t *Targets) All() []Address { return t.buckets[:min(t.count, uint64(len(t.buckets)))] }

// Set changes t so that a writer who is killed meanwhile leaves it whole, or empty.
func (t *Targets) Set(to Targets) {
	t.count = 0
	atomics.Yield()
	t.buckets = to.buckets
	atomics.Yield()
	t.count = to.count
}

// Prepare returns a step's targets, and makes empty buckets of those that no step has reached.
func (x *Index) Prepare(s *Step) (t Targets) {
	from, to := x.Buckets(s.shape.From()), x.Buckets(s.shape.To())
	reached := to
	if s.hashes.Last != math.MaxUint64 {
		reached = numberOf(s.hashes.Last+1, to)
	}
	for i := numberOf(s.hashes.First, to); i <= numberOf(s.hashes.Last, to) && t.count <= MaxRatio; i++ {
		a := x.numbered(i)
		if i >= from && i < reached { //guard:new-bucket
			x.At(a).reset(uint64(s.shape / oneEpoch))
			x.root(a).Store(0)
		}
		t.buckets[t.count], t.count = a, t.count+1
	}
	return t
}

// Target returns the bucket to which a step takes a hash. Only damage puts one in the source
// that has none.
func (x *Index) Target(s *Step, hash uint64) (Address, bool) {
	return x.Address(Route(s.shape.To()), hash), s.hashes.Has(hash)
}

// Pass moves the frontier past a step whose entries have been copied. They have moved at this instant.
func (x *Index) Pass(s *Step) {
	frontier := s.hashes.Last
	if s.shape.To() > s.shape.From() {
		frontier = max(1, s.hashes.First) - 1
	}
	x.state.frontier.Store(frontier)
}

// PrefetchStep starts to load the records of a source that comes a little after s's.
func (x *Index) PrefetchStep(s *Step) {
	const lead = 4
	if s.shape.To() > s.shape.From() {
		x.PrefetchRecords(s.Source - lead)
	} else {
		x.PrefetchRecords(s.Source + lead)
	}
}
