package log

import (
	"runtime"

	"github.com/offheap/offheap/cache/internal/keyhash"
	"github.com/offheap/offheap/cache/internal/roster"
)

// Leases are those of a Log's roster, as load.Leases and a purge need them.
type Leases struct{ log *Log }

// Leases may be called on a nil Log, for RevokeAll.
func (l *Log) Leases() Leases { return Leases{l} }

// Acquire takes a lease, unless its set is full.
func (s Leases) Acquire(wholeHash uint64, ordered bool) (lease uint64, placed bool) {
	defer runtime.KeepAlive(s.log)
	r := &s.log.roster
	lease = r.Leases.New(keyhash.OrderOf(wholeHash), ordered)
	for !r.Leases.Place(lease) {
		if !r.Suspects() || !(recovery{s.log}).reapDeadMembers() {
			return lease, false
		}
	}
	return lease, true
}

// Release ends a lease, unless it has gone with the member.
func (s Leases) Release(lease uint64) {
	if !s.log.memory.hasLeft() {
		s.log.roster.Leases.Release(lease)
	}
	runtime.KeepAlive(s.log)
}

// Stands reports whether a lease has been neither revoked, withdrawn nor released.
func (s Leases) Stands(lease uint64) bool {
	return s.log.roster.Leases.Stands(lease) && s.log.state.Load() == open
}

// Withdrawn returns what stands in place of a lease that RevokeAll has taken, until its
// key is written.
func (Leases) Withdrawn(lease uint64) uint64 { return roster.Withdrawn(lease) }

func (s Leases) revoke(key string, hash uint64) {
	s.log.roster.Leases.Revoke(s.log.env.Hasher.Order(view(key), hash))
}

// Watch stands in for a lease that could not be placed. Its result changes with every write
// of a key, and with every purge, but also with those of the key's neighbours.
func (s Leases) Watch(hash uint64) uint64 {
	defer runtime.KeepAlive(s.log)
	return uint64(s.log.index.For(hash).Latch.Load()) + s.log.space.History().Purges.Load()<<16
}

// RevokeAll keeps out the loads that other members have under way, whose keys this
// one cannot know. If own is set, it keeps out this member's too.
func (s Leases) RevokeAll(own bool) {
	l := s.log
	if l == nil || !l.Shared() {
		return
	}
	l.space.History().Purges.Add(1) // for Watch
	l.roster.Leases.Withdraw(own)
	// A load may have checked its lease just before. It has a lane until it is stored.
	w := writer{log: l}
	for i := range l.lanes {
		for l.state.Load() == open && l.lanes[i].lock.Load() != 0 { //guard:await-stores
			w.pause()
		}
	}
}
