// Package engine holds what the Cache's engine and the Table's have in common:
// the state that outlives an engine, the precondition of a write, and the way in which
// one engine replaces another.
package engine

import (
	"errors"
	"fmt"
	"math"
	"runtime"

	"github.com/offheap/offheap/arena"
	"github.com/offheap/offheap/cache/internal/expiry"
	"github.com/offheap/offheap/cache/internal/keyhash"
	"github.com/offheap/offheap/cache/internal/policy"
	"github.com/offheap/offheap/internal/atomics"
	"github.com/offheap/offheap/internal/race"
	"github.com/offheap/offheap/internal/stripe"
)

// These are exported, and explained, by package cache.
var (
	ErrTooLarge = errors.New("cache: entry too large")
	ErrFull     = errors.New("cache: table is full")
	ErrClosed   = errors.New("cache: closed")
	ErrInvalid  = errors.New("cache: invalid option")
)

// Invalid returns an error that wraps ErrInvalid.
func Invalid(format string, args ...any) error {
	return fmt.Errorf("%w: %w", ErrInvalid, fmt.Errorf(format, args...))
}

// An Env is what all the engines of one Cache or Table share. It never changes,
// so each keeps a copy.
type Env struct {
	Hasher   keyhash.Hasher
	Clock    expiry.Clock
	Counters stripe.Counters // indexed by Hits and the rest
	Rules    policy.Rules
	Mode     atomics.Mode
	Memory   arena.Options
	Token    *race.Token
}

// The counters of an Env. They only grow.
const (
	Hits = iota
	Misses
	Sets
	Evictions
	IndexEvictions
	Expirations
	Loads
	LoadErrors
	LoadsDropped
	NumCounters
)

// NewCounters returns counters on the Go heap, where they outlast any mapping.
func NewCounters(mode atomics.Mode) stripe.Counters {
	rows := runtime.GOMAXPROCS(0) + 1
	if atomics.Explored {
		rows = 1
	}
	return stripe.NewCounters(make([]atomics.Int64, rows*stripe.RowWords(NumCounters)), NumCounters, mode)
}

// CountRemoval counts the causes that Stats reports.
func (e *Env) CountRemoval(cause Cause) {
	switch cause {
	case Evicted:
		e.Counters.Add(Evictions, 1)
	case Expired:
		e.Counters.Add(Expirations, 1)
	}
}

// Announce comes before a write. With Observe, it shows the race detector that a
// write happens before the reads that see it, or else that a single owner must
// not overlap with anyone.
func (e *Env) Announce() {
	if !race.Enabled {
		return
	}
	if e.Mode.IsOwned() {
		e.Token.Own()
	} else {
		e.Token.Release()
	}
}

// Observe comes after a read or a write.
func (e *Env) Observe() {
	if !race.Enabled {
		return
	}
	if e.Mode.IsOwned() {
		e.Token.Own()
	} else {
		e.Token.Acquire()
	}
}

// PagesFor says what HugeAuto means. Dense memory is touched all over, so huge pages
// cost it nothing and spare most lookups their TLB misses.
func PagesFor(size int64, dense bool) arena.HugePages {
	if dense && size >= 4<<20 {
		return arena.HugeAlways
	}
	return arena.HugeNever
}

// Map returns a new arena.
func (e *Env) Map(size int64, dense bool) (*arena.Arena, error) {
	if size <= 0 || size >= math.MaxInt {
		return nil, Invalid("the size is beyond the address space")
	}
	o := e.Memory
	if o.HugePages == arena.HugeAuto {
		o.HugePages = PagesFor(size, dense)
	}
	a, err := arena.New(int(size), o)
	if err != nil {
		return nil, fmt.Errorf("cache: %w", err)
	}
	return a, nil
}

// An Access says whether a read is the user's request for a value, which the
// statistics and the policy count, or only a look.
type Access bool

const (
	Request Access = true
	Look    Access = false
)
