package index

import (
	"iter"
	"math/bits"

	"github.com/offheap/offheap/arena"
	"github.com/offheap/offheap/atomicpool"
	"github.com/offheap/offheap/internal/atomics"
)

// EntriesPerBucket is the load to plan for. Under steady turnover it leaves 6%
// of the entries in cells (Erlang's loss formula for 7 slots); 5 leaves 12%.
const EntriesPerBucket = 4

// An Index is a view of its arenas. Its readers stay in bounds, and end, even
// if that memory is zeroed under them.
type Index struct {
	buckets []Bucket
	cells   *atomicpool.Nodes[cell]
	mode    atomics.Mode
}

// BucketsBytes returns the most that Init takes for n buckets.
func BucketsBytes(n int) int64 { return (int64(n) + 1) * bucketBytes }

// CellsBytes returns the most that Init takes for n cells.
func CellsBytes(n int) int64 { return int64(atomicpool.NodesBytes[cell](n)) }

// Init allocates buckets from dense and cells from sparse, which may be the same
// arena. Cells that are never needed are never touched. An index whose cells
// number its entries plus its buckets never runs out of them.
func (x *Index) Init(dense, sparse *arena.Arena, buckets, cells int, mode atomics.Mode) (err error) {
	x.mode = mode
	if _, err = dense.Alloc(0, bucketBytes); err != nil {
		return err
	}
	if x.buckets, err = arena.MakeSlice[Bucket](dense, buckets); err != nil {
		return err
	}
	x.cells, err = atomicpool.NewNodes[cell](sparse, atomicpool.NodeOptions{Count: cells, SingleOwner: mode.IsOwned()})
	return err
}

// Large reports whether the buckets are too many to stay in a processor's own
// caches, so that prefetching them repays its instructions. The explorer's tiny
// indexes count as large, so that it covers what is done only for those.
func (x *Index) Large() bool { return len(x.buckets) > 1<<20/bucketBytes || atomics.Explored }

// Bucket returns the bucket that the high bits of hash choose.
func (x *Index) Bucket(hash uint64) *Bucket {
	i, _ := bits.Mul64(hash, uint64(len(x.buckets)))
	return &x.buckets[i]
}

// Locate returns the slot that points to at, if there is one. It takes no flag, so
// the caller must rule out a reuse of the location meanwhile.
func (x *Index) Locate(b *Bucket, hash uint64, order uint32, at Location) (Ref, Slot) {
	want := NewSlot(hash, at)
	for m := b.Match(hash); m != 0; m = m.Rest() {
		if s := b.First(m).Load(); s.Same(want) {
			return b.First(m), s
		}
	}
	for p := (Probe{}); b.HasList(); {
		r := x.Next(&p, b, hash, order)
		if !r.Valid() {
			break
		}
		if s := r.Load(); s.Same(want) {
			return r, s
		}
	}
	return Ref{}, 0
}

// Vacancy returns an empty slot for a new key of the given order, or none if
// the bucket is full and the cells have run out. The caller holds b's flag, and
// fills the slot before it lets go.
func (x *Index) Vacancy(b *Bucket, order uint32) Ref {
	if m := b.tagged(0); m != 0 {
		return b.First(m)
	}
	return x.insert(b, order)
}

// Victim chooses an entry to give way when Vacancy has found no room. It takes
// a neighbour in the list half of the time, and always if the list is long, so
// that no entry stays for ever. Otherwise it goes round the slots as a clock
// does. The caller holds b's flag. The slot may turn out to be empty; the second
// result is the order to Prune at.
func (x *Index) Victim(b *Bucket, order uint32) (Ref, uint32) {
	if root := b.load().root(); root != 0 && (order&1 == 0 || x.cell(root).link(2) != 0) {
		c := x.descend(root, order, 0)[0]
		return c.ref(), c.order.Load()
	}
	const laps = 16 // one more than the most hits
	var r Ref
	for i := range uint32(laps * bucketSlots) {
		r = Ref{word: &b.slots[(order>>1+i)%bucketSlots]}
		s := r.Load()
		if s.Hits() == 0 {
			break
		}
		r.CompareAndSwap(x.mode, s, s.WithHits(s.Hits()-1))
	}
	return r, order
}

// All yields the place of every filled slot, with its bucket. It holds nothing,
// and yields an entry that is there throughout exactly once. It tells
// prefetch of most locations a little before it yields them.
func (x *Index) All(prefetch func(Location)) iter.Seq2[*Bucket, Ref] {
	return func(yield func(*Bucket, Ref) bool) {
		var run []Ref
		for i := range x.buckets {
			ahead := &x.buckets[min(i+3, len(x.buckets)-1)]
			x.PrefetchList(ahead)
			for m := ahead.filled(); m != 0; m = m.Rest() {
				prefetch(ahead.First(m).Load().Location())
			}
			b := &x.buckets[i]
			for m := b.filled(); m != 0; m = m.Rest() {
				if !yield(b, b.First(m)) {
					return
				}
			}
			if root := b.load().root(); root != 0 && !yield(b, x.cell(root).ref()) {
				return
			}
			for from := uint64(0); from>>32 == 0 && b.HasList(); {
				run, from = x.appendRun(run[:0], b, uint32(from))
				for _, r := range run {
					if !yield(b, r) {
						return
					}
				}
			}
		}
	}
}
