package log

import (
	"runtime"

	"github.com/offheap/offheap/internal/atomics"
)

// A lease is a load's claim on its key, as memcached's is: any write of the key, in
// any process, revokes it, and the load is then not stored.
//
//	| order of the key:32 | serial:24 | place+1:8 |
//
//	none  -> lease  a member      CAS  before it looks at the cache and its source
//	lease -> none   anyone        CAS  a writer does so under the key's latch
type leaseTable struct {
	used   *leaseFlag
	sets   []leaseSet // a key's order chooses one
	serial atomics.Uint32
}

type leaseSet [lineBytes / 8]atomics.Uint64

// A leaseFlag is raised for good by the first lease, so that until then writers look
// at no set.
type leaseFlag struct {
	atomics.Bool
	_ [2*lineBytes - 4]byte
}

func leaseOrder(lease uint64) uint32 { return uint32(lease >> 32) }
func leaseOwner(lease uint64) int    { return int(uint8(lease)) - 1 }

func (t *leaseTable) setOf(order uint32) *leaseSet { return &t.sets[order&uint32(len(t.sets)-1)] }

func (s *leaseSet) revoke(match func(lease uint64) bool) {
	for i := range s {
		if lease := s[i].Load(); lease != 0 && match(lease) {
			s[i].CompareAndSwap(lease, 0)
		}
	}
}

func (t *leaseTable) revoke(match func(lease uint64) bool) {
	for i := 0; i < len(t.sets) && t.used.Load(); i++ {
		t.sets[i].revoke(match)
	}
}

// Acquire takes a lease, unless its set is full; see load.Leases.
func (l *Log) Acquire(key string, hash uint64) (lease uint64, release func(), ok bool) {
	t, order := &l.member.leases, l.env.Hasher.Order(view(key), hash)
	lease = uint64(order)<<32 | uint64(t.serial.Add(1)<<8) | uint64(l.place()+1)
	set := t.setOf(order)
	if !t.used.Load() {
		t.used.Store(true)
	}
	for again := true; again; again = l.member.suspects() && l.patrol() {
		for i := range set {
			if set[i].CompareAndSwap(0, lease) {
				return lease, func() {
					if l.state.Load() == open { // or else it goes with the member
						set[i].CompareAndSwap(lease, 0)
					}
					runtime.KeepAlive(l)
				}, true
			}
		}
	}
	return 0, nil, false
}

// Stands reports whether a lease has been neither revoked nor released.
func (l *Log) Stands(lease uint64) bool {
	set, found := l.member.leases.setOf(leaseOrder(lease)), false
	for i := range set {
		found = found || set[i].Load() == lease
	}
	return found && l.state.Load() == open
}

func (l *Log) revokeLeases(key string, hash uint64) {
	if t := &l.member.leases; t.used.Load() {
		order := l.env.Hasher.Order(view(key), hash)
		t.setOf(order).revoke(func(lease uint64) bool { return leaseOrder(lease) == order })
	}
}

// RevokeAll keeps out the loads that other members have under way, whose keys this
// one cannot know. If own is set, it keeps out this member's too.
func (l *Log) RevokeAll(own bool) {
	if l == nil || l.member == nil {
		return
	}
	l.member.leases.revoke(func(lease uint64) bool { return own || leaseOwner(lease) != l.place() })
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
