package policy

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

// lapsSurvived returns how often the hand spares an entry that was hit so many times.
func lapsSurvived(r Rules, hits int) (laps int) {
	var count uint8
	for range hits {
		count = r.Hit(count)
	}
	for spared := true; ; laps++ {
		if count, spared = r.Pass(count); !spared {
			return laps
		}
	}
}

func TestHitsEarnLaps(t *testing.T) {
	for hits := range 40 {
		if got := lapsSurvived(NewRules(FIFO, 0), hits); got != 0 {
			t.Errorf("FIFO: %d hits earn %d laps", hits, got)
		}
		if got := lapsSurvived(NewRules(Adaptive, 9), hits); got != min(hits, 3) {
			t.Errorf("Adaptive: %d hits earn %d laps", hits, got)
		}
		for uselessness := range 16 {
			if got := lapsSurvived(NewRules(Popular, uselessness), hits); got != min(1, hits/max(1, uselessness)) {
				t.Errorf("Popular(%d): %d hits earn %d laps", uselessness, hits, got)
			}
		}
	}
}

const entries, inMain = 12800, 12000

// settled returns a balance that has seen so many whole laps and capacities of evictions.
func settled(laps int) *Balance {
	b := new(Balance)
	b.Settle(&Tally{}, entries, inMain)
	for range 16 * laps {
		b.Settle(&Tally{Evicted: [2]int32{entries / 16, entries / 16}, Passed: inMain / 16}, entries, inMain)
	}
	return b
}

// The clocks wrap after 16 and 32 laps.
func TestOnlyAFreshGhostOfTheWindowAdmits(t *testing.T) {
	for laps := range 34 {
		b := settled(laps)
		fromWindow, fromMain := b.Now().Ghost(Window), b.Now().Ghost(Main)
		if fromWindow|fromMain >= 1<<GhostBits || (fromWindow|fromMain)&Counted != 0 {
			t.Fatalf("the ghosts are %#x and %#x", fromWindow, fromMain)
		}
		for sixteenths := range 32 {
			now, fresh := b.Now(), sixteenths < stale
			if now.Admits(fromWindow|Counted) != fresh || now.Stale(fromMain) == fresh || now.Admits(fromMain) {
				t.Fatalf("after %d laps and %d sixteenths: wrong at %#x", laps, sixteenths, now)
			}
			b.Settle(&Tally{Passed: inMain / 16}, entries, inMain)
		}
	}
}

func TestHorizonGivesUpAStaleGhostOrElseTheNewest(t *testing.T) {
	b := settled(15)
	var ghosts []Ghost // from oldest to newest
	for range 100 {    // which takes the laps round twice
		ghosts = append(ghosts[max(0, len(ghosts)-3):], b.Now().Ghost(Window))
		b.Settle(&Tally{Evicted: [2]int32{entries / 8}, Passed: inMain * 6 / 16}, entries, inMain)
		now := b.Now()
		for first := range ghosts {
			set := ghosts[first:]
			got := slices.MinFunc(set, func(x, y Ghost) int {
				return cmp.Compare((now.Horizon()+^x)%(1<<GhostBits), (now.Horizon()+^y)%(1<<GhostBits))
			})
			if stale := now.Stale(set[0]); stale && !now.Stale(got) || !stale && got != set[len(set)-1] {
				t.Fatalf("at %#x, %#x gives way among %#x", now, got, set)
			}
		}
	}
}

func TestTheWindowFollowsWhatItsRoomEarns(t *testing.T) {
	b := settled(1)
	moves := func(sign float64, why string, f func()) {
		t.Helper()
		before := b.Target()
		if f(); (b.Target()-before)*sign <= 0 {
			t.Errorf("%s: the target went from %v to %v", why, before, b.Target())
		}
	}
	moves(+1, "a near ghost of the Window", func() { b.Returned(b.Now().Ghost(Window)) })
	moves(-1, "a near ghost of Main", func() { b.Returned(b.Now().Ghost(Main)) })

	far := b.Now().Ghost(Window)
	b.Settle(&Tally{Evicted: [2]int32{entries / 2}}, entries, inMain)
	moves(+1, "far ghosts, while Main earns nothing", func() {
		for range 10 * entries {
			b.Returned(far)
		}
	})
	if b.Target() != mostTarget {
		t.Errorf("the target stops at %v", b.Target())
	}
	// However many came, none is kept as credit.
	moves(-1, "hits in Main, while the Window earns nothing", func() { b.Settle(&Tally{Spared: 100}, entries, inMain) })
	before := b.Target()
	b.Returned(far)
	if b.Settle(&Tally{Spared: 100, WindowHits: 100}, entries, inMain); b.Target() != before {
		t.Errorf("both queues earn their room, but the target went from %v to %v", before, b.Target())
	}
}

// A Balance may lie in a file that a dying process has left in any state.
func TestABalanceRecoversFromAnyBits(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for range 1000 {
		b := new(Balance)
		for _, n := range []*number{&b.entries, &b.inMain, &b.target, &b.growDebt, &b.shrinkDebt, &b.evicted[0], &b.evicted[1], &b.laps} {
			n.set([]float64{math.NaN(), math.Inf(1), math.Inf(-1), math.Float64frombits(r.Uint64())}[r.IntN(4)])
		}
		b.Returned(Ghost(r.Uint32N(1 << GhostBits)))
		b.Settle(&Tally{Spared: r.Int32N(3)}, r.IntN(3), r.IntN(3))
		if !(b.Burst() >= 0 && b.Burst() <= b.Target() && b.Target() <= mostTarget) {
			t.Fatalf("the target is %v, and the burst %v", b.Target(), b.Burst())
		}
	}
}

func TestATallyIsDueWhenTheCountIsBelowZero(t *testing.T) {
	if tally := (Tally{Passed: 1}); !tally.Due(-3) {
		t.Error("it is not")
	}
}
