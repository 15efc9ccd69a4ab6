package engine

import (
	"sync/atomic"

	"github.com/offheap/offheap/internal/atomics"
)

// A Stamp changes when a key is given another value, and not when it only gets a new
// deadline. The zero Stamp stands for a key that is absent or expired.
type Stamp struct {
	Version uint64
	Live    bool
}

// Terms are the conditions of a write, which are checked under the bucket's flag.
// The zero Terms always allow it.
type Terms struct {
	If   Condition
	Seen Stamp
	// KeepsDeadline gives the new value the deadline that the old one has by then. Seen
	// is that value's stamp.
	KeepsDeadline bool
	// Outdated, if set, is the flag of the load whose value this is. Once it is
	// raised, the write is refused whatever the Condition.
	Outdated *atomic.Bool
	// Serial, if not zero, says when a Refresh or an upload began. Once it has stored, it
	// keeps out the key's other loads, except those of its own kinds that began later.
	Serial uint64
	// Lease, if not zero, is that load's claim on a key that other processes can
	// write too.
	Lease uint64
	// Unplaced says that there was no room for the lease, which only orders the write.
	Unplaced bool
}

// A Condition is what a write requires of its key.
type Condition uint8

const (
	Always    Condition = iota
	Unchanged           // the key's stamp is still Seen
	NotLive             // as Unchanged with no stamp, but the write outdates no load
)

// IfAbsent are the terms of a write that replaces no live entry.
var IfAbsent = Terms{If: Unchanged}

// IfNotLive are those of a write that brings no news, such as a snapshot's: a load that
// is under way has the newer value.
var IfNotLive = Terms{If: NotLive}

// Allow reports whether the terms hold for a key with the given stamp.
func (t *Terms) Allow(live Stamp) bool {
	atomics.Yield()
	return (t.If == Always || live == t.Seen) && (t.Outdated == nil || !t.Outdated.Load())
}

// Outdates reports whether a write on these terms keeps out all loads of its key.
// A load's own does not, since one that began later has the newer value.
func (t *Terms) Outdates() bool { return t.Outdated == nil && t.If != NotLive }

// A Cause says why an entry was removed. The values are those of cache.Cause.
type Cause uint8

const (
	None Cause = iota
	Evicted
	Expired
	Replaced
	Deleted
)

// Unless returns c, or Expired for an entry whose time was up.
func (c Cause) Unless(expired bool) Cause {
	if expired {
		return Expired
	}
	return c
}

// Report calls tell for each removal. If a call panics, the others are still made
// before the panic goes on; of several panics, the first wins.
func Report[R any](removed []R, tell func(R)) {
	next := 0
	defer func() {
		for next < len(removed) {
			next++
			tellQuietly(removed[next-1], tell)
		}
	}()
	for next < len(removed) {
		next++
		tell(removed[next-1])
	}
}

func tellQuietly[R any](r R, tell func(R)) {
	defer func() { _ = recover() }()
	tell(r)
}
