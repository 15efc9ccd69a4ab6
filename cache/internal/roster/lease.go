package roster

import (
	_ "sync/atomic" // lets the seam's operations inline

	"github.com/offheap/offheap/cache/internal/record"
	"github.com/offheap/offheap/internal/atomics"
)

// Leases keep a load from overwriting what another process has written meanwhile, as memcached's
// do: any write of the key revokes the load's lease, and the load is then not stored.
//
//	| order of the key:32 | serial:23 | withdrawn:1 | member+1:8 |
//
//	none  -> lease      a member  CAS  before it looks at the cache and its source
//	lease -> withdrawn  anyone    CAS  to keep the load out, though its key was not written
//	any   -> none       anyone    CAS  a writer does so under the key's latch
//
// Serials say which of a key's loads began first, unless some 30 million others began
// between them.
type Leases struct {
	common *common
	sets   []leaseSet // a key's order chooses one
	member int
}

const (
	withdrawn   = 1 << 8
	serialShift = 9
	antedated   = 1 << 21 // a quarter of all serials
)

type leaseSet [record.LineBytes / 8]atomics.Uint64

func orderOf(lease uint64) uint32 { return uint32(lease >> 32) }
func memberOf(lease uint64) int   { return int(uint8(lease)) - 1 }

// before reports whether two leases are of one key, and a was taken first.
func before(a, b uint64) bool {
	return orderOf(a) == orderOf(b) && int32((a>>serialShift-b>>serialShift)<<serialShift) < 0
}

func (t *Leases) setOf(order uint32) *leaseSet { return &t.sets[order&uint32(len(t.sets)-1)] }

func (s *leaseSet) revoke(match func(lease uint64) bool) {
	for i := range s {
		// If the first CAS fails, the lease may have been withdrawn.
		if lease := s[i].Load(); lease != 0 && match(lease) && !s[i].CompareAndSwap(lease, 0) {
			s[i].CompareAndSwap(lease|withdrawn, 0)
		}
	}
}

// Used reports whether there has ever been a lease, as in a private cache there has not.
func (t *Leases) Used() bool { return t.common.leased.Load() }

// each yields the sets, unless none has ever been used.
func (t *Leases) each(yield func(*leaseSet) bool) {
	for i := 0; i < len(t.sets) && t.Used() && yield(&t.sets[i]); i++ {
	}
}

// New returns a lease for Place. Unless it is ordered, it counts as older than all that are.
func (t *Leases) New(order uint32, ordered bool) uint64 {
	serial := t.common.serials[order%uint32(len(t.common.serials))].Add(1)
	if !ordered {
		serial -= antedated
	}
	return uint64(order)<<32 | uint64(serial<<serialShift) | uint64(t.member+1)
}

// Place makes a lease stand, unless its set is full.
func (t *Leases) Place(lease uint64) bool {
	if !t.Used() {
		t.common.leased.Store(true)
	}
	set := t.setOf(orderOf(lease))
	for i := range set {
		if set[i].CompareAndSwap(0, lease) {
			return true
		}
	}
	return false
}

// Stands reports whether a lease has been placed, and neither revoked, withdrawn nor released.
func (t *Leases) Stands(lease uint64) (found bool) {
	set := t.setOf(orderOf(lease))
	for i := range set {
		found = found || set[i].Load() == lease
	}
	return found
}

// Release ends a lease, withdrawn or not.
func (t *Leases) Release(lease uint64) {
	t.setOf(orderOf(lease)).revoke(func(other uint64) bool { return other&^withdrawn == lease })
}

// Revoke is for a write of a key, under its latch, once leases have been Used.
func (t *Leases) Revoke(order uint32) {
	t.setOf(order).revoke(func(lease uint64) bool { return orderOf(lease) == order }) //guard:revoke-key
}

// RevokeEarlier is Revoke for a load's own write, which only those that began before it must
// not overwrite.
func (t *Leases) RevokeEarlier(lease uint64) {
	t.setOf(orderOf(lease)).revoke(func(other uint64) bool { return before(other, lease) }) //guard:revoke-earlier
}

// RevokeMembers revokes all the leases of the members that match.
func (t *Leases) RevokeMembers(match func(member int) bool) {
	for set := range t.each {
		set.revoke(func(lease uint64) bool { return match(memberOf(lease)) })
	}
}

// Withdraw takes away the leases of other members, whose keys this one cannot know, and also its
// own if own is set.
func (t *Leases) Withdraw(own bool) {
	for set := range t.each {
		for i := range set {
			if lease := set[i].Load(); lease != 0 && (own || memberOf(lease) != t.member) {
				set[i].CompareAndSwap(lease, lease|withdrawn) //guard:withdraw
			}
		}
	}
}

// Withdrawn returns what stands in place of a lease after Withdraw, until its key is written.
func Withdrawn(lease uint64) uint64 {
	return lease | withdrawn //guard:withdrawn
}
