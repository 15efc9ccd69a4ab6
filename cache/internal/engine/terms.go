package engine

import (
	_ "sync/atomic" // lets the seam's operations inline

	"github.com/offheap/offheap/internal/atomics"
)

// A Stamp changes when a key is given another value or deadline. The zero Stamp
// stands for a key that is absent or expired.
type Stamp struct{ What, When uint64 }

// Terms are the conditions of a write, which are checked under the bucket's flag.
// The zero Terms always allow it.
type Terms struct {
	If   Condition
	Seen Stamp
	// Outdated, if set, is the flag of the load whose value this is. Once it is
	// raised, the write is refused whatever the Condition.
	Outdated *atomics.Bool
	// Lease, if not zero, is that load's claim on a key that other processes can
	// write too.
	Lease uint64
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

// Allow reports whether the terms hold for a key with the given stamp.
func (t *Terms) Allow(live Stamp) bool {
	return (t.If == Always || live == t.Seen) && (t.Outdated == nil || !t.Outdated.Load())
}

// Outdates reports whether a write on these terms keeps out the loads of its key.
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
