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
	testenv.WantLayout[Plan](t, "Processors@0 WideMembers@8 LeaseSets@16 size 24")
	testenv.WantLayout[row](t, "token@0 reservations@8 size 64")
	testenv.WantLayout[reservation](t, "used@0 wanted@8 ticket@16 check@20 size 24")
	testenv.WantLayout[common](t, "leased@0 serials@64 taken@124 size 128")
	if got := fmt.Sprint(record.MaxMembers, len(leaseSet{}), Plan{Processors: 2, WideMembers: 1}.counterWords(2), Copies, Uploads); got != "128 8 64 0 1" {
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

var tiny = Plan{Processors: 2, WideMembers: 1, LeaseSets: 1}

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
	r.token, r.Leases.member = newToken(r.number), r.number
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
		if m[0].CountSegment() != (i >= 2) || m[0].Suspects() != (i == 0) || alone.CountSegment() || alone.Suspects() || alone.Leases.Used() {
			t.Errorf("call %d", i)
		}
	}
}

func TestWhatEndsALease(t *testing.T) {
	for name, c := range map[string]struct {
		event func(own *Leases, second uint64)
		want  string // of a miss's, and two ordered leases of one key, and another key's
	}{
		"nothing":         {func(*Leases, uint64) {}, "ssss"},
		"a write":         {func(own *Leases, _ uint64) { own.Revoke(7) }, "---s"},
		"a load's write":  {func(own *Leases, second uint64) { own.RevokeEarlier(second) }, "--ss"},
		"a release":       {func(own *Leases, second uint64) { own.Release(second) }, "ss-s"},
		"a purge":         {func(own *Leases, _ uint64) { own.Withdraw(false) }, "wwss"},
		"a reset":         {func(own *Leases, _ uint64) { own.Withdraw(true) }, "wwww"},
		"purge and write": {func(own *Leases, _ uint64) { own.Withdraw(true); own.Revoke(7) }, "---w"},
		"a death":         {func(own *Leases, _ uint64) { own.RevokeMembers(func(m int) bool { return m == 1 }) }, "--ss"},
	} {
		_, m := newMembers(t, 2)
		own, other := &m[0].Leases, &m[1].Leases
		own.common.serials[7].Store(1<<23 - 2) // so that they wrap
		first, second := other.New(7, true), own.New(7, true)
		leases := []uint64{other.New(7, false), first, second, own.New(8, true)}
		for _, lease := range leases {
			own.Place(lease)
		}
		c.event(own, second)
		got := []byte("----")
		for i, lease := range leases {
			if own.Stands(lease) {
				got[i] = 's'
			} else if own.Stands(Withdrawn(lease)) {
				got[i] = 'w'
			}
		}
		if string(got) != c.want {
			t.Errorf("after %s: %s, want %s", name, got, c.want)
		}
	}
}

func TestAFullSetTakesNoLease(t *testing.T) {
	_, m := newMembers(t, 1)
	for i := range len(leaseSet{}) + 1 {
		if l := &m[0].Leases; l.Place(l.New(uint32(i), true)) != (i < len(leaseSet{})) {
			t.Errorf("lease %d", i)
		}
	}
}

func TestMembersShareAQuotaInTurn(t *testing.T) {
	_, m := newMembers(t, 3)
	var quotas [3]Quota
	for i := range quotas {
		quotas[i].Init(Uploads, 10, nil, nil)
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
}
