package table

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/offheap/offheap/internal/atomics"
)

// A turn evicts the keys of the lane's last one. So a new key stays for as long as the
// policy means it to only if the other lanes have their turns in between.
func TestLanesHaveTheirTurnsEvenly(t *testing.T) {
	const turns = 4000
	for _, n := range []int{2, 8, 64} {
		for _, paces := range [][]int{{0}, {0, 1}, {0, 0, 0, 1}, {0, 1, 2, 3}} { // a seat for each share of the writes
			ls, all, r := newLanes(1<<20, n, atomics.Shared), make(seats, 4), rand.New(rand.NewPCG(1, uint64(n)))
			for i := range all {
				all[i].number, all[i].lane = uint8(i), uint32(i)
			}
			had, last, early := make([]int, n), slices.Repeat([]int{-n}, n), 0
			for turn := range turns {
				s := &all[paces[r.IntN(len(paces))]]
				ls.endTurn(s)
				if had[s.lane]++; turn-last[s.lane] < n/4 {
					early++
				}
				last[s.lane] = turn
			}
			if slices.Max(had)-slices.Min(had) > 3 || early > turns/10 {
				t.Errorf("%d lanes, seats %v: %d turns came early, and the lanes had %v", n, paces, early, had)
			}
		}
	}
}

func TestWritersAtOnePaceKeepTheirLanes(t *testing.T) {
	ls, all := newLanes(1<<20, 8, atomics.Shared), seats{{number: 0}, {number: 1, lane: 1}}
	var user [8]uint8
	for turn := range 800 {
		s := &all[(turn+turn/2)%2] // each overtakes the other again and again
		if ls.endTurn(s); turn >= 16 && user[s.lane] != s.number {
			t.Fatalf("in turn %d, seat %d takes the other's lane %d", turn, s.number, s.lane)
		}
		user[s.lane] = s.number
	}
}
