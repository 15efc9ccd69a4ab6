package index

import (
	"errors"
	"math"
	"math/bits"
	_ "sync/atomic" // lets the seam's operations inline

	"github.com/offheap/offheap/arena"
	"github.com/offheap/offheap/asm"
	"github.com/offheap/offheap/cache/internal/latch"
	"github.com/offheap/offheap/cache/internal/record"
	"github.com/offheap/offheap/cache/internal/skiplist"
	"github.com/offheap/offheap/internal/atomics"
)

// An Index is a view of the buckets and their lists.
type Index struct {
	buckets      []Bucket
	lists        skiplist.Lists
	data         record.Data
	maxListSteps int
}

// Init allocates from a, and changes none of its bytes. Zeros are an empty index.
func (x *Index) Init(a *arena.Arena, p *record.Plan, data record.Data, mode atomics.Mode) (err error) {
	x.data, x.maxListSteps = data, int(min(p.Cells, 1<<24)+1)*skiplist.MaxLevels
	x.buckets, err = arena.MakeSlice[Bucket](a, int(p.Buckets))
	return errors.Join(err, x.lists.Init(a, int(p.Buckets), int(p.Cells), int(p.Levels), mode))
}

// Len returns the number of buckets.
func (x *Index) Len() uint64 { return uint64(len(x.buckets)) }

// BucketOf returns the number of the bucket that a hash's high bits choose.
func (x *Index) BucketOf(hash uint64) uint64 {
	i, _ := bits.Mul64(hash, uint64(len(x.buckets)))
	return i
}

// HashRange returns the first and last hashes of bucket i.
func (x *Index) HashRange(i uint64) (first, last uint64) {
	start := func(i uint64) uint64 {
		quotient, remainder := bits.Div64(i, 0, x.Len())
		return quotient + min(remainder, 1)
	}
	if i+1 == x.Len() {
		return start(i), math.MaxUint64
	}
	return start(i), start(i+1) - 1
}

// List returns the list of bucket i.
func (x *Index) List(i uint64) skiplist.List { return x.lists.Of(int(i), &x.At(i).Latch) }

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

// Coldest puts in e the entry that has the fewest hits in a full bucket, whose latch the caller
// holds. It reports false, and sets only the place, if that is damaged.
func (x *Index) Coldest(b *Bucket, e *Entry) bool {
	place := b.First(1)
	for m := Mask(2); m < 1<<len(b.slots); m *= 2 {
		if b.First(m).Load().Hits() < place.Load().Hits() {
			place = b.First(m)
		}
	}
	e.View = b.Latch.View()
	return x.load(place, place.Load(), 0, e)
}

// Search puts each entry that may be an owner's in e, until one is wanted. It is lock-free:
// a refusal counts only if the entry is still current.
func (x *Index) Search(o record.Owner, e *Entry, wanted func() bool) bool {
	i := x.BucketOf(o.Hash)
	b := x.At(i)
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
	// The tags were plain loads, and may have missed because the entry had gone to a successor.
	// The caller's look at the engine's state must not come before them.
	asm.LoadFence()
	if !skiplist.MayHold(e.View.State(), o.Order) {
		return false
	}
	list, p := x.List(i), skiplist.Probe{View: e.View}
	for c := list.Next(&p, o.Order); c != 0 && !p.Lost && p.Steps <= x.maxListSteps; c = list.Next(&p, o.Order) {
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

// Walk puts each entry of bucket i in e and calls visit, as skiplist's Walk does for cells.
// It is lock-free.
func (x *Index) Walk(i uint64, visit func(*Entry) bool, e *Entry, end func(stands bool)) {
	b, ahead := x.At(i), x.At(min(i+4, x.Len()-1))
	for j := range b.slots {
		if s := Slot(ahead.slots[j].Load()); s.IsLive() {
			x.data.Prefetch(s.Location())
		}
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
	x.List(i).Walk(func(c skiplist.Cell, p *skiplist.Probe) bool {
		s := x.Cell(c).Load()
		e.View = p.View
		if !s.IsLive() {
			return p.View.Keep()
		}
		return x.load(x.Cell(c), s, c, e) && visit(e) || e.Current()
	}, end)
}
