package index

import (
	"iter"
	_ "sync/atomic" // lets the seam's operations inline

	"github.com/offheap/offheap/arena"
	"github.com/offheap/offheap/asm"
	"github.com/offheap/offheap/cache/internal/latch"
	"github.com/offheap/offheap/cache/internal/policy"
	"github.com/offheap/offheap/cache/internal/record"
	"github.com/offheap/offheap/cache/internal/skiplist"
	"github.com/offheap/offheap/internal/atomics"
)

// An Index is a view of the buckets and their lists.
type Index struct {
	state              *state
	pages              []uint64 // of buckets, as Addresses
	pageBuckets        uint64
	lastPage, lineMask Address
	segments           []byte
	lists              skiplist.Lists
	data               record.Data
}

// Init allocates from a, and changes none of its bytes. It is given the tables of the pages of
// buckets and of cells, which are the caller's to fill.
func (x *Index) Init(a *arena.Arena, p *record.Plan, data record.Data, buckets, cells []uint64, mode atomics.Mode) (err error) {
	lines := Address(p.SegmentBytes / record.LineBytes)
	*x = Index{
		pages: buckets, pageBuckets: uint64(p.PageBuckets),
		lastPage: Address(p.Segments-1) * lines, lineMask: lines - 1, segments: data.BytesAt(0, int(p.Segments*p.SegmentBytes)),
		data: data,
	}
	x.lists = skiplist.InPages(wordsOf(x.segments), cells, p.PageCells(), p.Cells, int(p.Levels), mode)
	x.state, err = arena.Make[state](a)
	return err
}

// For returns the bucket that a hash has now.
func (x *Index) For(hash uint64) *Bucket { return x.At(x.Find(hash)) }

// List returns the list of a bucket.
func (x *Index) List(a Address) skiplist.List { return x.lists.At(x.root(a), &x.At(a).Latch) }

// Lists returns the cells of all the lists.
func (x *Index) Lists() *skiplist.Lists { return &x.lists }

// Cell returns the place that a cell has.
func (x *Index) Cell(c skiplist.Cell) *Place { return (*Place)(x.lists.Slot(c)) }

// An Entry is a slot and its record's header, as they were found. Unless the
// finder holds the latch, the record's bytes may be reused at any time.
type Entry struct {
	Place *Place
	Slot  Slot
	Cell  skiplist.Cell // zero for one of the bucket's own slots
	View  latch.View
	record.Header
}

// Current reports whether the slot has stayed the same since it was found. If so,
// what has been read of the entry's records was theirs.
func (e *Entry) Current() bool {
	asm.LoadFence()
	return e.Place.Load().Same(e.Slot) && e.View.Keep() //guard:entry-current
}

// load fills e from a slot, and reports whether it holds an entry. If not, e may
// or may not be current.
func (x *Index) load(place *Place, s Slot, cell skiplist.Cell, e *Entry) bool {
	e.Place, e.Slot, e.Cell = place, s, cell
	ok := x.data.Decode(s.Location(), &e.Header)
	atomics.Yield()
	return ok && e.Current()
}

// Load is load for the holder of a bucket's latch.
func (x *Index) Load(b *Bucket, place *Place, cell skiplist.Cell, e *Entry) bool {
	e.View = b.Latch.View()
	return x.load(place, place.Load(), cell, e)
}

// Places yields those of a bucket and of its list, as skiplist's All does, to the holder of its latch.
func (x *Index) Places(a Address) iter.Seq2[*Place, skiplist.Cell] {
	return func(yield func(*Place, skiplist.Cell) bool) {
		b := x.At(a)
		for i := range b.slots {
			if !yield((*Place)(&b.slots[i]), 0) {
				return
			}
		}
		if b.Latch.Load().Filter() != 0 {
			x.List(a).All(func(c skiplist.Cell) bool { return yield(x.Cell(c), c) })
		}
	}
}

// CountGhost is for a reader that has missed. It returns the key's ghost, if it is the first to do so.
func (x *Index) CountGhost(m atomics.Mode, hash uint64) (_ policy.Ghost, first bool) {
	route := x.Route(hash)
	b := x.At(x.Address(route, hash))
	place, s := b.GhostOf(b.Match(hash), hash)
	return s.Ghost(), place != nil && s.Ghost()&policy.Counted == 0 && x.Route(hash) == route && //guard:ghost-route
		m.CompareAndSwap((*atomics.Uint64)(place), uint64(s), uint64(s^Slot(policy.Counted)<<restShift))
}

// Coldest puts in e the entry that has the fewest hits in a full bucket, whose latch the caller
// holds. It reports false, and sets only the place, if that is damaged.
func (x *Index) Coldest(b *Bucket, e *Entry) bool {
	place := b.First(1)
	for m := Mask(2); m < 1<<len(b.slots); m *= 2 {
		if b.First(m).Load().Hits() < place.Load().Hits() {
			place = b.First(m)
		}
	}
	return x.Load(b, place, 0, e)
}

// Search puts each entry that may be an owner's in e, until one is wanted. It is lock-free:
// a refusal counts only if the entry is still current.
func (x *Index) Search(o record.Owner, e *Entry, wanted func() bool) bool {
	for {
		route := x.Route(o.Hash)
		found := x.searchAt(x.Address(route, o.Hash), o, e, wanted)
		if x.Route(o.Hash) == route { //guard:search-route
			return found
		}
	}
}

// searchAt is Search in what may no longer be the owner's bucket, or any.
func (x *Index) searchAt(a Address, o record.Owner, e *Entry, wanted func() bool) bool {
	b := x.At(a)
again:
	e.View = b.Latch.View()
	for m := b.Match(o.Hash); m != 0; m = m.Rest() {
		if s := b.First(m).Load(); s.MayHold(o.Hash) {
			if x.load(b.First(m), s, 0, e) && wanted() {
				return true
			} else if !e.Current() {
				goto again
			}
		}
	}
	// The tags were plain loads, and may have missed because the entry had gone elsewhere.
	// The looks at the route and at the engine's state must not come before them.
	asm.LoadFence()
	if !skiplist.MayHold(e.View.State(), o.Order) {
		return false
	}
	list, p := x.List(a), skiplist.Probe{View: e.View}
	for c := list.Next(&p, o.Order); c != 0 && !p.Lost; c = list.Next(&p, o.Order) {
		if s := x.Cell(c).Load(); s.MayHold(o.Hash) {
			e.View = p.View
			if x.load(x.Cell(c), s, c, e) && wanted() {
				return true
			} else if !e.Current() {
				goto again
			}
		}
	}
	if p.Lost {
		goto again
	}
	return false
}

// PrefetchRecords starts to load those of a bucket. It takes any address.
func (x *Index) PrefetchRecords(a Address) {
	for j, b := 0, x.At(x.Bound(a)); j < len(b.slots); j++ {
		if s := Slot(b.slots[j].Load()); s.IsLive() {
			x.data.Prefetch(s.Location())
		}
	}
}

// Walk puts each entry of a bucket in e and calls visit, as skiplist's Walk does for cells.
// It is lock-free. What it finds counts only if the bucket's Stretch still Stands.
func (x *Index) Walk(a Address, visit func(*Entry) bool, e *Entry, end func(stands bool)) {
	b := x.At(a)
	for j := range b.slots {
		place := (*Place)(&b.slots[j])
		for stands := false; !stands; end(stands) {
			e.View = b.Latch.View()
			s := place.Load()
			if !s.IsLive() {
				break
			}
			stands = x.load(place, s, 0, e) && visit(e) || e.Current()
		}
	}
	if b.Latch.Load().Filter() == 0 {
		return
	}
	x.List(a).Walk(func(c skiplist.Cell, p *skiplist.Probe) bool {
		s := x.Cell(c).Load()
		e.View = p.View
		if !s.IsLive() {
			return p.View.Keep()
		}
		return x.load(x.Cell(c), s, c, e) && visit(e) || e.Current()
	}, end)
}
