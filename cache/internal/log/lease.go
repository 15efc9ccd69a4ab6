package log

import (
	"runtime"

	"github.com/offheap/offheap/cache/internal/keyhash"
	"github.com/offheap/offheap/internal/atomics"
)

// A lease is a load's claim on its key, as memcached's is: any write of the key, in
// any process, revokes it, and the load is then not stored.
//
//	| order of the key:32 | serial:23 | withdrawn:1 | place+1:8 |
//
//	none  -> lease      a member  CAS  before it looks at the cache and its source
//	lease -> withdrawn  anyone    CAS  to keep the load out, though its key was not written
//	any   -> none       anyone    CAS  a writer does so under the key's latch
//
// Serials say which of a key's loads began first, unless some 30 million others began
// between them.
type leaseTable struct {
	used *leaseFlag
	sets []leaseSet // a key's order chooses one
}

const (
	withdrawn   = 1 << 8
	serialShift = 9
	antedated   = 1 << 21 // a quarter of all serials
)

type leaseSet [lineBytes / 8]atomics.Uint64

// A leaseFlag is raised for good by the first lease, so that until then writers look
// at no set.
type leaseFlag struct {
	atomics.Bool
	_       [lineBytes - 4]byte
	serials [lineBytes/4 - 1]atomics.Uint32 // a key's order chooses one
	// turns has nothing to do with leases, but changes too often for the flag's line. It
	// counts the segments that have been taken since the last patrol.
	turns atomics.Uint32
}

func leaseOrder(lease uint64) uint32 { return uint32(lease >> 32) }
func leaseOwner(lease uint64) int    { return int(uint8(lease)) - 1 }

// leaseBefore reports whether two leases are of one key, and a was taken first.
func leaseBefore(a, b uint64) bool {
	return leaseOrder(a) == leaseOrder(b) && int32((a>>serialShift-b>>serialShift)<<serialShift) < 0
}

func (t *leaseTable) setOf(order uint32) *leaseSet { return &t.sets[order&uint32(len(t.sets)-1)] }

func (s *leaseSet) revoke(match func(lease uint64) bool) {
	for i := range s {
		// If the first CAS fails, the lease may have been withdrawn.
		if lease := s[i].Load(); lease != 0 && match(lease) && !s[i].CompareAndSwap(lease, 0) {
			s[i].CompareAndSwap(lease|withdrawn, 0)
		}
	}
}

// each yields the sets, unless none has ever been used.
func (t *leaseTable) each(yield func(*leaseSet) bool) {
	for i := 0; i < len(t.sets) && t.used.Load() && yield(&t.sets[i]); i++ {
	}
}

// Acquire takes a lease, unless its set is full; see load.Leases.
func (l *Log) Acquire(wholeHash uint64, ordered bool) (lease uint64, placed bool) {
	defer runtime.KeepAlive(l)
	t, order := &l.member.leases, keyhash.OrderOf(wholeHash)
	serial := t.used.serials[order%uint32(len(t.used.serials))].Add(1)
	if !ordered {
		serial -= antedated
	}
	lease = uint64(order)<<32 | uint64(serial<<serialShift) | uint64(l.place()+1)
	set := t.setOf(order)
	if !t.used.Load() {
		t.used.Store(true)
	}
	for again := true; again; again = l.member.suspects() && l.patrol() {
		for i := range set {
			if set[i].CompareAndSwap(0, lease) {
				return lease, true
			}
		}
	}
	return lease, false
}

// Release ends a lease, unless it has gone with the member.
func (l *Log) Release(lease uint64) {
	if !l.gone() {
		l.member.leases.setOf(leaseOrder(lease)).revoke(func(other uint64) bool { return other&^withdrawn == lease })
	}
	runtime.KeepAlive(l)
}

// Stands reports whether a lease has been neither revoked, withdrawn nor released.
func (l *Log) Stands(lease uint64) bool {
	set, found := l.member.leases.setOf(leaseOrder(lease)), false
	for i := range set {
		found = found || set[i].Load() == lease
	}
	return found && l.state.Load() == open
}

// Withdrawn returns what stands in place of a lease that RevokeAll has taken, until its
// key is written.
func (l *Log) Withdrawn(lease uint64) uint64 { return lease | withdrawn }

// revokeEarlier is for a load that has just written, under its key's latch. Loads that
// began before it must not overwrite it.
func (l *Log) revokeEarlier(lease uint64) {
	l.member.leases.setOf(leaseOrder(lease)).revoke(func(other uint64) bool { return leaseBefore(other, lease) })
}

func (l *Log) revokeLeases(key string, hash uint64) {
	if t := &l.member.leases; t.used.Load() {
		order := l.env.Hasher.Order(view(key), hash)
		t.setOf(order).revoke(func(lease uint64) bool { return leaseOrder(lease) == order })
	}
}

// Watch stands in for a lease that could not be placed. Its result changes with every write
// of a key, and with every purge, but also with those of the key's neighbours.
func (l *Log) Watch(hash uint64) uint64 {
	defer runtime.KeepAlive(l)
	return uint64(l.bucketAt(l.bucketOf(hash)).latch.Load()) + l.shared.reapings.Load()<<16
}

// revokeOwn is for a handle that has retired, whose loaders may never return.
func (l *Log) revokeOwn() {
	for set := range l.member.leases.each {
		set.revoke(func(lease uint64) bool { return leaseOwner(lease) == l.place() })
	}
}

// RevokeAll keeps out the loads that other members have under way, whose keys this
// one cannot know. If own is set, it keeps out this member's too.
func (l *Log) RevokeAll(own bool) {
	if l == nil || l.member == nil {
		return
	}
	l.shared.reapings.Add(1) // for Watch
	for set := range l.member.leases.each {
		for i := range set {
			if lease := set[i].Load(); lease != 0 && (own || leaseOwner(lease) != l.place()) {
				set[i].CompareAndSwap(lease, lease|withdrawn)
			}
		}
	}
	// A load may have checked its lease just before. It has a lane until it is stored.
	var w writer
	for i := 0; i < len(l.lanes) && l.state.Load() == open; {
		if l.lanes[i].flag.Load() == 0 {
			i++
		} else {
			l.pause(&w)
		}
	}
}
