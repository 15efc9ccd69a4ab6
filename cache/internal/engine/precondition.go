package engine

import (
	"sync/atomic"

	"github.com/offheap/offheap/internal/atomics"
)

// A Revision changes when a key is given another value, and not when it only gets a new
// deadline. The zero Revision stands for a key that is absent or expired.
type Revision struct {
	Version uint64
	Live    bool
}

// A Precondition is what a write requires, which is checked under the bucket's latch.
// The zero Precondition always allows it.
type Precondition struct {
	If   Condition
	Seen Revision
	// Retries says that the caller answers a refusal by reading the key and trying again.
	Retries bool
	// KeepsDeadline gives the new value the deadline that the old one has by then. Seen
	// is that value's revision.
	KeepsDeadline bool
	// Outdated, if set, is the mark of the load whose value this is. Once it is
	// true, the write is refused whatever the Condition.
	Outdated *atomic.Bool
	// Serial, if not zero, says when a Refresh or an upload began. Once it has stored, it
	// keeps out the key's other loads, except those of its own kinds that began later.
	Serial uint64
	// Lease, if not zero, is that load's lease on a key that other processes can
	// write too.
	Lease Lease
}

// A Condition is what a write requires of its key.
type Condition uint8

const (
	Always    Condition = iota
	Unchanged           // the key's revision is still Seen
	NotLive             // as Unchanged with no revision, but the write outdates no load
)

// IfAbsent is for a write that replaces no live entry.
var IfAbsent = Precondition{If: Unchanged}

// IfNotLive is for one that brings no news, such as a snapshot's: a load that is under
// way has the newer value.
var IfNotLive = Precondition{If: NotLive}

// Allows reports whether p holds for a key with the given revision.
func (p *Precondition) Allows(live Revision) bool {
	atomics.Yield()
	return (p.If == Always || live == p.Seen) && (p.Outdated == nil || !p.Outdated.Load()) //guard:load-mark
}

// Outdates reports whether a write with p keeps out all loads of its key.
// A load's own does not, since one that began later has the newer value.
func (p *Precondition) Outdates() bool { return p.Outdated == nil && p.If != NotLive }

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
