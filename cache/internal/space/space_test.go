package space

import (
	"fmt"
	"math/rand/v2"
	"slices"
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
	testenv.WantLayout[segment](t, "kind@0 queue@1 lane@2 pinned@3 size@4 older@8 newer@12 serial@16 dead@24 due@32 shortened@40 youngUntil@48 chain@56 nextChunk@64 order@68 hash@72 users@80 size 96")
	testenv.WantLayout[state](t, "free@0 garbage@8 entries@16 nextDue@24 latest@32 opened@40 vainSurveys@48 windowShort@56 deadLimit@64 pages@72 sizes@112 lock@128 queues@136 freeHead@168 used@172 serial@176 pinned@184 cells@192 history@200 balance@256 size 512")
	testenv.WantLayout[History](t, "Earliest@0 Purges@8 Repairs@16 size 24")
	testenv.WantLayout[queue](t, "oldest@0 newest@4 length@8 size 16")
	testenv.WantLayout[cellPool](t, "head@0 used@4 size 8")
	testenv.WantLayout[Tail](t, "at@0 end@8 earliest@16 size 24")
	testenv.WantLayout[policy.Balance](t, "time@0 entries@128 inMain@136 target@144 growDebt@152 shrinkDebt@160 evicted@168 laps@184 size 256")
	if got := fmt.Sprint(free, opened, closed, loose, queued, chunk, page, policy.Window, policy.Main, Buckets, Cells); got != "0 1 2 3 4 5 6 0 1 0 1" {
		t.Errorf("the stored constants are %s", got)
	}
}

const segmentBytes = 1024

func newArena(t *testing.T) *arena.Arena {
	a, err := arena.New(1<<20, arena.Options{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { a.Close() })
	return a
}

// newSpace also returns its Queues, without the lock's pin, which would forbid a test to fail.
func newSpace(t *testing.T, segments int64, k policy.Kind) (*Space, Queues) {
	s := new(Space)
	if _, err := s.Init(newArena(t), &record.Plan{Segments: segments, SegmentBytes: segmentBytes, Lanes: 2, MaxPages: 3, CellPages: 1, Levels: 1}, k, atomics.Shared); err != nil {
		t.Fatal(err)
	}
	s.Format()
	return s, Queues{s}
}

// fill closes n full segments into main, with a record that expires at each deadline in turn.
func fill(q Queues, n int, deadlines ...expiry.Deadline) {
	var tail Tail
	for i := range n {
		q.Rotate(&tail, policy.Main, 1, 0)
		tail.Advance(tail.Next() + tail.Room())
		if i < len(deadlines) {
			tail.NoteDeadline(deadlines[i])
		}
	}
	q.CloseEarly(&tail, policy.Main, new(int64))
}

func (s *Space) order(in policy.Queue) (ids []ID) {
	for id := s.state.queues[in].oldest; id != 0; id = s.segment(id).newer {
		ids = append(ids, id)
	}
	return ids
}

func TestTheLockHasOneHolder(t *testing.T) {
	s, _ := newSpace(t, 1, policy.FIFO)
	q, first := s.TryLock(3)
	_, second := s.TryLock(4)
	holder := s.Holder()
	q.Unlock()
	if !first || second || holder != 3 || s.Holder() != 0 {
		t.Errorf("got %v and %v, with the holder %d and then %d", first, second, holder, s.Holder())
	}
}

func TestCursorsClaimTheOldestThatIsFree(t *testing.T) {
	s, q := newSpace(t, 4, policy.FIFO)
	fill(q, 3)
	if q.Rotate(new(Tail), policy.Main, 1, 1) {
		t.Error("the floor was passed")
	}
	if c := q.Claim(q.Oldest(policy.Main), 1); c != (Claim{Segment: 1, End: segmentBytes}) || q.Oldest(policy.Main) != 2 {
		t.Fatalf("the claim is %+v", c)
	}
	var dead int64
	q.Claim(2, 2)
	q.Unclaim(1, 100, &dead)
	q.SendBack(1)
	q.Emptied(2)
	if got := s.order(policy.Main); !slices.Equal(got, []ID{3, 1}) || dead != 100 || s.Free() != 2 {
		t.Errorf("main is %v, with %d dead bytes and %d free segments", got, dead, s.Free())
	}
}

func TestTheTreeFindsWhatIsDueAndUnclaimed(t *testing.T) {
	s, q := newSpace(t, 300, policy.FIFO)
	fill(q, 300, 50, 40, 60)
	q.MakeDue(290, 55)
	want := func(now expiry.Deadline, ids ...ID) {
		t.Helper()
		var got []ID
		for i := range uint64(100) {
			got = append(got, q.FindDue(now, i*Stride))
		}
		if slices.Sort(got); !slices.Equal(slices.Compact(got), ids) {
			t.Errorf("at %d: found %v", now, got)
		}
	}
	want(39, 0)
	want(55, 1, 2, 290)
	q.Claim(2, 1)
	want(55, 1, 290)
	q.BeginSurvey(2)
	q.MakeDue(2, 70)
	q.Unclaim(2, 0, new(int64))
	want(69, 1, 3, 290)
	if s.NextDue() != 50 {
		t.Errorf("the next is due at %d", s.NextDue())
	}
	if s.Shorten(9, 1, segmentBytes/32) || !s.Shorten(9, 1, 1) || s.Shorten(1, 50, segmentBytes) {
		t.Error("want a segment due only for over a thirty-second that is brought forward")
	}
}

func TestSamplesComeToTheDeadestSegment(t *testing.T) {
	s, q := newSpace(t, 200, policy.FIFO)
	fill(q, 200)
	var dead int64
	s.AddDead(150, segmentBytes/4+1, &dead)
	if s.Garbage() != segmentBytes/4+1 || dead != 0 {
		t.Errorf("%d dead bytes are reported, and %d are not", s.Garbage(), dead)
	}
	found := func() (sum ID) {
		var dice uint64
		for range 8 {
			id, _, _ := s.Deadest(&dice)
			sum = max(sum, id)
		}
		return sum
	}
	before := found()
	q.Claim(150, 1)
	if before != 150 || found() != 0 || q.Claimable(150) {
		t.Errorf("found %d, and %d once that was claimed", before, found())
	}
}

func TestAnUnclaimedSegmentIsTheOldestAgain(t *testing.T) {
	s, q := newSpace(t, 3, policy.FIFO)
	fill(q, 3)
	q.Claim(1, 1)
	q.Claim(q.Oldest(policy.Main), 2)
	q.Unclaim(1, 0, new(int64))
	if got := s.order(policy.Main); !slices.Equal(got, []ID{1, 2, 3}) || s.Queued() != 3 {
		t.Errorf("main is %v", got)
	}
}

func newChain(q Queues, member, chunks int) record.Chain {
	c := q.BeginChain(member, 0)
	for last := First(c); chunks > 1 && last != 0; chunks-- {
		last = q.ExtendChain(c, last, 0)
	}
	return c
}

func TestAChainGoesWithItsLastUse(t *testing.T) {
	s, q := newSpace(t, 3, policy.FIFO)
	c := newChain(q, 0, 3)
	if ok, _ := q.Pin(c, 1, 3*segmentBytes); ok || !q.QueueChain(c, record.Owner{}, expiry.Never, policy.Main) {
		t.Fatal("a loose chain was pinned, or not queued")
	}
	q.Unref(c, 0)
	if ok, full := q.Pin(c, 1, 2*segmentBytes); ok || !full {
		t.Error("the Readers' share was passed")
	}
	q.Pin(c, 1, 3*segmentBytes)
	q.Pin(c, 100, 3*segmentBytes)
	q.UnqueueChain(c)
	q.Unref(c, 1)
	if got := slices.Collect(s.Chunks(c, s.ChainLength(c))); s.Free() != 0 || !slices.Equal(got, []ID{1, 2, 3}) {
		t.Fatalf("%d are free, and the chunks are %v", s.Free(), got)
	}
	q.ForgetMember(100)
	_, before := s.NextChunk(3, c)
	fill(q, 1)
	if _, after := s.NextChunk(3, c); s.Free() != 2 || s.state.pinned != 0 || !before || after {
		t.Errorf("%d are free; a reader's chunk was good %v before its reuse and %v after", s.Free(), before, after)
	}
}

func TestOnlyCountedPagesOutlastARebuild(t *testing.T) {
	s, q := newSpace(t, 8, policy.FIFO)
	if !q.AddPage(Cells, 0) || q.AddPage(Cells, 0) || !q.AddPage(Buckets, 6) || q.AddPage(Buckets, 6) || !q.AddPage(Buckets, 0) || !q.AddPage(Buckets, 0) {
		t.Fatal("a page was taken beyond its table or its floor, or refused within them")
	}
	q.DropPage()
	s.state.pages[Buckets].Store(1) // as if killed in the next
	q.Rebuild(s.NewSorter(), func() (int64, int64) { return 0, 0 })
	if s.Free() != 6 || s.LogSegments() != 6 || s.DeadLimit() != 6*segmentBytes/8 {
		t.Errorf("%d segments are free of %d, and %d bytes may be dead", s.Free(), s.LogSegments(), s.DeadLimit())
	}
}

func TestCellsComeBack(t *testing.T) {
	var lists skiplist.Lists
	if err := lists.Init(newArena(t), 1, 2, 1, atomics.Shared); err != nil {
		t.Fatal(err)
	}
	s, q := newSpace(t, 1, policy.FIFO)
	var spares Spares
	var inHand skiplist.Cell
	take := func() skiplist.Cell {
		inHand = 0
		q.Refill(&lists, &spares)
		spares.Take(&lists, &inHand)
		return inHand
	}
	if got := []skiplist.Cell{take(), take(), take()}; !slices.Equal(got, []skiplist.Cell{1, 2, 0}) {
		t.Fatalf("took %v", got)
	}
	inHand = 2
	s.Put(&spares, &inHand)
	if inHand = 1; s.Put(&spares, &inHand) {
		t.Error("the lane kept more than its share")
	}
	q.Spill(&lists, &spares, false)
	if spares != (Spares{}) || take() != 2 {
		t.Error("the cell did not come back")
	}
}

// On 32 bits, such a number is negative as an int.
func TestADamagedCellIsPassedOver(t *testing.T) {
	var lists skiplist.Lists
	if err := lists.Init(newArena(t), 1, 2, 1, atomics.Shared); err != nil {
		t.Fatal(err)
	}
	const damaged = 1<<31 + 1<<29
	s, q := newSpace(t, 1, policy.FIFO)
	q.Spill(&lists, &Spares{damaged}, true)
	if head := s.state.cells.head; head != 0 {
		t.Errorf("cell %d is free", head)
	}
	var spares Spares
	s.state.cells.head = damaged
	if q.Refill(&lists, &spares); spares != (Spares{1}) {
		t.Errorf("the spares are %v", spares)
	}
}

// Each step keeps the package's equation, and Rebuild finds the same from the kinds alone.
func TestEachSegmentIsInOnePlace(t *testing.T) {
	const segments = 60
	for seed := range uint64(50) {
		r := rand.New(rand.NewPCG(seed, 1))
		s, q := newSpace(t, segments, []policy.Kind{policy.Adaptive, policy.FIFO}[seed%2])
		var tails [2]Tail
		var dead int64
		var looseChains []record.Chain
		for step := range 1000 {
			in := policy.Queue(r.IntN(2))
			switch oldest := q.Oldest(in); r.IntN(7) {
			case 0, 1:
				q.Rotate(&tails[in], in, 1, 0)
				q.Rebalance()
			case 2:
				if c := newChain(q, 0, 1+r.IntN(4)); c != 0 {
					looseChains = append(looseChains, c)
				}
			case 3:
				if len(looseChains) > 0 {
					if r.IntN(2) == 0 {
						q.QueueChain(looseChains[0], record.Owner{}, expiry.Never, in)
					}
					q.Unref(looseChains[0], 0)
					looseChains = looseChains[1:]
				}
			case 4:
				if oldest == 0 {
					break
				}
				if c := q.Claim(oldest, 1); c.Chain != 0 {
					q.UnqueueChain(c.Chain)
				} else {
					q.Emptied(oldest)
				}
			case 5:
				q.CloseEarly(&tails[in], in, &dead)
			case 6:
				q.Rebalance()
				summary := func() string {
					return fmt.Sprint(s.order(policy.Window), s.order(policy.Main), s.Free(), s.Queued(), s.Garbage())
				}
				want := summary()
				s.state.queues, s.state.freeHead = [2]queue{}, ID(r.Uint32())
				s.state.free.Store(r.Int64())
				s.state.garbage.Store(r.Int64())
				q.Rebuild(s.NewSorter(), func() (int64, int64) { return 0, dead })
				if got := summary(); got != want {
					t.Fatalf("seed %d, step %d: %s was rebuilt as %s", seed, step, want, got)
				}
			}
			placed := s.Free() + s.Queued() + int64(min(1, tails[0].end)+min(1, tails[1].end))
			for _, c := range looseChains {
				placed += int64(s.ChainLength(c))
			}
			if placed != segments {
				t.Fatalf("seed %d, step %d: %d segments have a place", seed, step, placed)
			}
		}
	}
}

func TestADeadLanesSegmentsJoinTheQueues(t *testing.T) {
	s, q := newSpace(t, 4, policy.FIFO)
	var tails [2]Tail
	fill(q, 1)
	q.Claim(1, 2)
	q.Rotate(&tails[policy.Main], policy.Main, 2, 0)
	tails[policy.Main].Advance(segmentBytes + 24)
	q.Confiscate(func(lane uint8) bool { return lane == 2 }, &tails, func(id ID) int64 { return map[ID]int64{1: 16}[id] })
	q.Rebuild(s.NewSorter(), func() (_, _ int64) { return })
	if q.Oldest(policy.Main) != 1 || s.Queued() != 2 || s.Garbage() != 16+segmentBytes-24 || q.Claim(2, 1).End != segmentBytes+24 || tails != [2]Tail{} {
		t.Errorf("main is %v, with %d dead bytes", s.order(policy.Main), s.Garbage())
	}
}
