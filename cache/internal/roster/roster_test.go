package roster

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/offheap/offheap/arena"
	"github.com/offheap/offheap/cache/internal/engine"
	"github.com/offheap/offheap/cache/internal/record"
	"github.com/offheap/offheap/internal/atomics"
	"github.com/offheap/offheap/internal/testenv"
)

func TestStoredLayout(t *testing.T) {
	testenv.WantLayout[Plan](t, "Processors@0 WideMembers@8 size 16")
	testenv.WantLayout[row](t, "token@0 reservations@8 retired@56 size 64")
	testenv.WantLayout[reservation](t, "used@0 wanted@8 ticket@16 check@20 size 24")
	testenv.WantLayout[common](t, "superseded@0 leased@4 received@64 taken@72 size 128")
	if got := fmt.Sprint(record.MaxMembers, Plan{Processors: 2, WideMembers: 1}.counterWords(2), Copies, Uploads); got != "128 64 0 1" {
		t.Errorf("the stored constants are %s", got)
	}
}

// A host is the locks of one roster.
type host struct{ locks [record.MaxMembers]bool }

func (h *host) TryLock(n int) (bool, error) {
	was := h.locks[n]
	h.locks[n] = true
	return !was, nil
}

func (h *host) Unlock(n int) error {
	h.locks[n] = false
	return nil
}

var tiny = Plan{Processors: 2, WideMembers: 1}

// newMembers returns n members of one roster.
func newMembers(t *testing.T, n int) (*host, []*Roster) {
	a, err := arena.New(int(tiny.Bytes()), arena.Options{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { a.Close() })
	h := new(host)
	first, _, err := Attach(a, tiny, h, 2)
	if err != nil {
		t.Fatal(err)
	}
	first.Enter()
	members := []*Roster{&first}
	for len(members) < n {
		members = append(members, h.join(&first))
	}
	return h, members
}

// join returns another view of a member's roster.
func (h *host) join(other *Roster) *Roster {
	r := *other
	r.number, _ = takeAnyLock(h)
	r.token = newToken(r.number)
	r.Enter()
	return &r
}

func TestATokenDiesWithItsLockOrItsRow(t *testing.T) {
	h, m := newMembers(t, 3)
	if !m[0].Alive(m[1].Token()) || m[0].ReapDead(func(int) bool { return true }) {
		t.Fatal("a live member counts as dead")
	}
	h.locks[1], h.locks[2] = false, false
	heir := h.join(m[0])
	if heir.Number() != 1 || m[0].Alive(m[1].Token()) || m[0].Alive(m[2].Token()) || !m[0].Alive(heir.Token()) {
		t.Fatal("want only the heir alive")
	}
	var asked []int
	for _, succeeds := range []bool{false, true, true} {
		m[0].ReapDead(func(member int) bool {
			if asked = append(asked, member); !h.locks[member] {
				t.Error("another could join meanwhile")
			}
			return succeeds
		})
	}
	if !slices.Equal(asked, []int{2, 2}) || h.locks[2] {
		t.Errorf("members %v were to be forgotten", asked)
	}
}

func TestOneMemberTooMany(t *testing.T) {
	h, _ := newMembers(t, record.MaxMembers)
	if _, _, err := Attach(nil, tiny, h, 1); err != ErrCrowded {
		t.Error(err)
	}
}

func TestOnlyASharedRosterAsksForReaping(t *testing.T) {
	_, m := newMembers(t, 1)
	alone := Alone(engine.NewCounters(atomics.Shared))
	for i := range 4 {
		if m[0].CountSegment() != (i >= 2) || m[0].Suspects() != (i == 0) || alone.CountSegment() || alone.Suspects() || alone.Leased() || alone.Deposed() {
			t.Errorf("call %d", i)
		}
	}
}

func TestWhoseLoadsCount(t *testing.T) {
	h, m := newMembers(t, 4)
	m[1].Retire()
	h.locks[2] = false
	got := fmt.Sprint(m[0].Loads(m[1].Token()), m[0].Loads(m[2].Token()), m[0].StillLoads(m[2].Token()), m[0].Loads(m[2].Token()), m[0].StillLoads(m[3].Token()))
	if got != "false true false false true" || m[0].Count() != 3 {
		t.Errorf("of a retired member, a dead one three times and a live one: %s; %d are alive", got, m[0].Count())
	}
	if !m[2].Deposed() || m[3].Deposed() {
		t.Error("want only the one that was taken for dead to be deposed")
	}
}

func TestMembersShareAQuotaInTurn(t *testing.T) {
	_, m := newMembers(t, 3)
	var quotas [3]Quota
	for i := range quotas {
		quotas[i].Init(Uploads, 10, nil, new(atomics.Int64), nil)
	}
	var serial uint64 = math.MaxUint32 - 1 // so that the tickets wrap
	want := func(member int, bytes int64, granted bool) {
		t.Helper()
		if m[member].Request(&quotas[member], bytes, func() uint64 { serial++; return serial }) != granted {
			t.Fatalf("member %d, %d bytes: want %v", member, bytes, granted)
		}
	}
	want(0, 6, true)
	want(1, 5, false)
	want(2, 1, false) // it would fit, but not after the one before it
	m[1].Report(&quotas[1], false)
	want(2, 1, true)
	want(1, 5, false)
	m[1].CancelReservations(func(member int) bool { return member == 0 })
	want(1, 5, true)
	m[0].rows[1].reservations[Uploads].used = 1000 // damage, which must hold nobody up
	want(2, 2, true)
	want(0, 4, false)
	m[0].rows[2].token.Store(0) // more damage: ReapDead takes the row for free
	want(0, 4, true)
}
