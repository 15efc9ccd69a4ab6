package engine

import "time"

// A Lease keeps a load in a shared cache from overwriting what another process has written
// meanwhile, as memcached's does: any write of the key revokes it, and the load is then not
// stored. It also tells other processes that they need not load the key. Zero is none.
//
//	| serial:32 | id:32 |
//
// The serials of a key's Refreshes and uploads say which began first. Other loads have none, and
// count as earlier than those.
type Lease uint64

func NewLease(id, serial uint32) Lease { return Lease(serial)<<32 | Lease(id) }

func (l Lease) ID() uint32     { return uint32(l) }
func (l Lease) Serial() uint32 { return uint32(l >> 32) }

// YieldsTo reports whether a write that has the given lease, or none, revokes l.
func (l Lease) YieldsTo(writer Lease) bool {
	return writer == 0 || l.Serial() == 0 || writer.Serial() != 0 && int32(l.Serial()-writer.Serial()) <= 0 //guard:lease-order
}

// A Want is why a lease is asked for.
type Want uint8

const (
	ToFill    Want = iota // unless another process is loading the key, and has not stalled
	ToFillYet             // the same, for a caller that is already waiting
	ToFillNow             // whoever else is
	ToRefresh
	ToUpload // which nobody waits for
)

// A Grant is a lease, or else says for which of another process's to wait, and for how long.
type Grant struct {
	Lease   Lease
	Awaited uint32 // an ID
	Wait    time.Duration
}

// A Fate is what has become of the load of another process.
type Fate uint8

const (
	Going    Fate = iota
	Ended         // and the key has no value
	Stored        // it has ended, and the key has one
	Orphaned      // its process is dead
)

// The bounds of the wait for a load that may have stalled. The lower keeps callers that
// give up at once from flooding the source, and the upper ends the wait after a long outage.
const (
	minPatience = 50 * time.Millisecond
	MaxPatience = 30 * time.Second
	// OwnPatience is the wait when no caller's deadline says that it is too long.
	OwnPatience = 10 * time.Second
)

// A Patience says when a key should get another attempt at loading it. It holds no pointers.
type Patience struct {
	Last  time.Duration // when the last attempt began
	first uint32        // the wait after the first, in microseconds; each later one is twice as long
	extra uint32        // attempts after the first
}

// NewPatience returns that of a first attempt.
func NewPatience(now time.Duration) Patience {
	return Patience{Last: now, first: uint32(OwnPatience / time.Microsecond)}
}

// Lower is told how long a caller was ready to wait.
func (p *Patience) Lower(wait time.Duration) {
	p.first = uint32(min(time.Duration(p.first), max(wait, minPatience)/time.Microsecond))
}

// Tried notes another attempt.
func (p *Patience) Tried(now time.Duration) { p.Last, p.extra = now, p.extra+1 }

// Due returns the time from which a caller that comes should make an attempt.
func (p *Patience) Due() time.Duration {
	const mostDoublings = 16
	return p.Last + min(time.Duration(p.first)*time.Microsecond<<min(p.extra, mostDoublings), MaxPatience)
}

// DueYet is Due for a caller that is waiting already. Others' deadlines are not its own, so it
// gives each attempt OwnPatience at least.
func (p *Patience) DueYet() time.Duration { return max(p.Due(), p.Last+OwnPatience) }
