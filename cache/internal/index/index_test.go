package index

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"sync/atomic"
	"testing"

	"github.com/offheap/offheap/arena"
	"github.com/offheap/offheap/cache/internal/expiry"
	"github.com/offheap/offheap/cache/internal/policy"
	"github.com/offheap/offheap/cache/internal/record"
	"github.com/offheap/offheap/cache/internal/skiplist"
	"github.com/offheap/offheap/internal/atomics"
	"github.com/offheap/offheap/internal/testenv"
)

func TestStoredLayout(t *testing.T) {
	testenv.WantLayout[Bucket](t, "slots@0 Latch@56 size 64")
	testenv.WantLayout[state](t, "shape@0 frontier@8 due@16 goal@64 size 128")
	testenv.WantLayout[Goal](t, "Pages@0 Paid@8 QuietLanes@16 size 24")
	testenv.WantLayout[Targets](t, "count@0 buckets@8 size 48")
}

func TestSlotsKeepTheirFieldsApart(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	for range 10_000 {
		hash, hits := r.Uint64(), uint8(r.IntN(15))
		at, to := record.Location(r.Uint64N(record.MaxBytes)&^7), record.Location(r.Uint64N(record.MaxBytes)&^7)
		s := LiveSlot(hash, at, hits).After(Slot(r.Uint64()))
		if !s.MayHold(hash) || s.MayHold(hash+1) || s.Location() != at || s.Hits() != hits || !s.LeadsTo(hash, at) || s.LeadsToUnread(hash, at) != (hits == 0) {
			t.Fatalf("%#x is not of %#x, at %d with %d hits", s, hash, at, hits)
		}
		if moved := s.MovedTo(to); !moved.LeadsTo(hash, to) || moved.MovedTo(at) != s || !s.WithHit().Same(s) || s.WithHit().Hits() != hits+1 {
			t.Fatalf("%#x moved to %d is %#x", s, to, moved)
		}
		g := policy.Ghost(r.IntN(1 << policy.GhostBits))
		if ghost := GhostSlot(g).InPlaceOf(s); ghost != GhostSlot(g).WithTag(hash).After(s) || ghost.IsLive() || !ghost.isGhostOf(hash) || ghost.Ghost() != g {
			t.Fatalf("the ghost %#x of %#x is %#x", g, s, ghost)
		}
	}
}

func TestAStampOutlastsAReadersReach(t *testing.T) {
	var b Bucket
	place := b.First(0)
	place.Set(LiveSlot(1, 8, 0))
	for e := (Entry{Place: place, Slot: place.Load(), View: b.Latch.View()}); ; {
		b.Latch.TryLock(atomics.Shared, 1)
		for range 2 {
			place.Set(e.Slot)
			if e.Current() {
				t.Fatalf("a store went unseen, at %#x", b.Latch.Load())
			}
		}
		b.Latch.Unlock()
		if b.Latch.Load()>>16 == 200 {
			return
		}
	}
}

func TestVacancyPrefersEmptySlotsAndThenOldGhosts(t *testing.T) {
	f := newFixture(t, 1, 1)
	b := f.For(0)
	now, fresh := policy.Time(0), GhostSlot(policy.Time(0).Ghost(policy.Window))
	slot := func(i int) *Place { return b.First(1 << i) }
	for i := range b.slots {
		slot(i).Set(LiveSlot(uint64(i), 8, 0))
	}
	if b.Vacancy(now) != nil {
		t.Error("a live slot is vacant")
	}
	slot(2).Set(fresh.WithTag(2))
	if b.Vacancy(now) != slot(2) {
		t.Error("the ghost is not")
	}
	for i, want := range []bool{true, false} {
		if _, first := f.CountGhost(atomics.Shared, 2); first != want {
			t.Errorf("miss %d: first is %v", i, first)
		}
	}
	slot(5).Set(0)
	if b.Vacancy(now) != slot(5) {
		t.Error("a ghost goes before an empty slot")
	}
}

// A fixture is an index of records whose keys are numbers.
type fixture struct {
	Index
	next  record.Location
	cells skiplist.Cell
}

func newFixture(t *testing.T, pages, pageBuckets int64) *fixture {
	const mostPages, cellPages, lines = 80, 40, 1024 / record.LineBytes
	p := record.Plan{
		PageBuckets: pageBuckets, Cells: 999, Levels: skiplist.MaxLevels,
		Segments: 160, SegmentBytes: 1024, Lanes: 1, ShortBytes: 256, MaxEntryBytes: 256,
	}
	a, err := arena.New(int(p.Bytes()), arena.Options{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { a.Close() })
	at, _ := a.Alloc(int(p.DataBytes()), record.LineBytes)
	var table []uint64
	for _, segment := range rand.New(rand.NewPCG(1, 1)).Perm(mostPages + cellPages) {
		table = append(table, uint64(segment*lines))
	}
	f := &fixture{next: (mostPages + cellPages) * 1024}
	if err := f.Init(a, &p, record.NewData(a.Bytes(at, int(p.DataBytes())), &p), table[:mostPages], table[mostPages:], atomics.Shared); err != nil {
		t.Fatal(err)
	}
	f.Format(pages)
	return f
}

func (f *fixture) add(o record.Owner, key int) {
	text := strconv.Itoa(key)
	s, place := record.ShortShape(len(text), 0, expiry.Never), f.For(o.Hash).Vacancy(0)
	f.data.At(f.next).Put(s, text, nil, expiry.Never)
	if list := f.List(f.Find(o.Hash)); place == nil {
		f.cells++
		list.Admit(o.Order)
		list.Insert(f.cells, o.Order)
		place = f.Cell(f.cells)
	}
	place.Publish(atomics.Shared, LiveSlot(o.Hash, f.next, 0))
	f.next += record.Location(s.Bytes())
}

func (f *fixture) keyOf(e *Entry) int {
	key, _ := strconv.Atoi(string(f.data.At(e.Slot.Location()).Key(e.Shape)))
	return key
}

func TestSearchAndWalkFindEachEntry(t *testing.T) {
	for seed := range uint64(40) {
		r := rand.New(rand.NewPCG(seed, 2))
		f, owners := newFixture(t, 1+r.Int64N(20), 1+r.Int64N(15)), make([]record.Owner, 1+r.IntN(900))
		for key := range owners { // few hashes and orders, so that they collide
			owners[key] = record.Owner{Hash: r.Uint64N(1+seed*seed) * 0x9e3779b97f4a7c15, Order: r.Uint32N(300)}
			f.add(owners[key], key)
		}
		var e Entry
		for key, o := range owners {
			if !f.Search(o, &e, func() bool { return f.keyOf(&e) == key }) || f.Search(o, &e, func() bool { return false }) {
				t.Fatalf("seed %d: key %d is missed, or found though unwanted", seed, key)
			}
		}
		seen := make([]int, len(owners))
		for a := range f.All {
			f.Walk(a, func(e *Entry) bool { seen[f.keyOf(e)]++; return true }, &e, func(bool) {})
		}
		if slices.Min(seen) != 1 || slices.Max(seen) != 1 {
			t.Fatalf("seed %d: keys were seen %v times", seed, seen)
		}
	}
}

func TestARefusalOfAnEntryThatHasMovedDoesNotCount(t *testing.T) {
	for _, before := range []int{0, 7} { // in the bucket, and in its list
		f, o := newFixture(t, 1, 1), record.Owner{Hash: 1}
		for key := range before {
			f.add(record.Owner{Hash: 2}, key)
		}
		f.add(o, 99)
		var e Entry
		calls := 0
		found := f.Search(o, &e, func() bool {
			calls++
			if calls == 1 {
				f.data.Copy(f.next, e.Slot.Location(), e.Shape.Bytes())
				e.Place.Set(e.Slot.MovedTo(f.next))
			}
			return calls > 1
		})
		if !found || e.Slot.Location() != f.next || (e.Cell != 0) != (before > 0) {
			t.Errorf("after %d others: found is %v, with %+v", before, found, e)
		}
	}
}

// A table of pages can be released under a reader. Only a build that repeats loads, as for -race, can fail this.
func TestAPageIsBoundedWhileItsTableChanges(t *testing.T) {
	a, err := arena.New(4096, arena.Options{}) // where the race detector does not look
	if err != nil {
		t.Fatal(err)
	}
	defer a.Close()
	x := Index{lastPage: 1}
	if x.pages, err = arena.MakeSlice[uint64](a, 1); err != nil {
		t.Fatal(err)
	}
	var stop atomic.Bool
	done := make(chan struct{})
	go func() {
		defer close(done)
		for !stop.Load() {
			x.pages[0] ^= 1 << 20
		}
	}()
	for range 1_000_000 {
		if page := x.page(0); page > x.lastPage {
			t.Errorf("page %#x", page)
			break
		}
	}
	stop.Store(true)
	<-done
}
