package cache

import (
	"errors"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/offheap/offheap/arena"
	"github.com/offheap/offheap/cache/internal/engine"
	"github.com/offheap/offheap/cache/internal/expiry"
	"github.com/offheap/offheap/cache/internal/keyhash"
	"github.com/offheap/offheap/cache/internal/load"
	"github.com/offheap/offheap/cache/internal/policy"
	"github.com/offheap/offheap/internal/atomics"
	"github.com/offheap/offheap/internal/race"
)

// Forever is the TTL of an entry that never expires.
const Forever time.Duration = math.MaxInt64

var (
	// ErrTooLarge reports a key or an entry that is over its limit.
	ErrTooLarge = engine.ErrTooLarge
	// ErrFull reports a new key for which a NoEvict table has no room.
	ErrFull = engine.ErrFull
	// ErrExpired reports a TTL of zero or less. Use Forever for no expiry.
	ErrExpired = errors.New("cache: TTL is not positive")
	// ErrClosed reports a write or a load after Close.
	ErrClosed = engine.ErrClosed
	// ErrInvalid reports an option, or a size, that is out of range or that
	// conflicts with another.
	ErrInvalid = engine.ErrInvalid
)

// Options configures a [Cache].
type Options struct {
	// MaxBytes bounds everything that the cache maps: entries, index and policy
	// state. It is required, and is from 64 KiB to 16 TiB.
	MaxBytes int64
	// EntryBytes need not be set, since the index grows and shrinks by itself. As a
	// guess at the size of a key plus its value, it says at what size the index starts.
	EntryBytes int

	// Policy chooses what to evict.
	Policy Policy
	// Uselessness is the number of hits, from 1 to 15, that an entry needs to
	// survive a lap under Popular. Zero means 1. The other policies ignore it.
	Uselessness int
	// Hash chooses how keys are hashed.
	Hash Hash
	// SingleOwner promises that one goroutine uses the cache at a time, Stats
	// and Close included, and so does without atomic writes. Under -race, a
	// broken promise is reported.
	SingleOwner bool

	// LoadTimeout, if set, is the longest that a loader may take. Its context then
	// ends, and its callers get context.DeadlineExceeded without waiting for it.
	// With SingleOwner, only its context ends.
	LoadTimeout time.Duration
	// RefreshAhead, if set, makes a GetOrLoad that finds a value with less than this
	// time left return it, and reload it in the background. A loaded value whose
	// whole TTL is no longer than this first lives half of it. RefreshAhead cannot
	// be used with SingleOwner.
	RefreshAhead time.Duration
	// MaxReloads is the most loaders that RefreshAhead runs at once. Zero means 256.
	// A key that comes due beyond that keeps its value, and a later hit reloads it.
	MaxReloads int

	// OnRemove, if set, is called once for each entry that leaves the cache other
	// than by Reset or Close. It runs in the goroutine whose call removed the entry,
	// before that call returns and with nothing held, so it may use the cache.
	// It gets copies, which it may keep.
	OnRemove func(key string, value []byte, cause Cause)
	// Clock, if set, replaces the monotonic clock. It returns the time since any
	// fixed instant, never goes back, and must not block or use the cache.
	Clock func() time.Duration
	// Memory says how memory is mapped.
	Memory arena.Options

	_ [0]func()
}

// TableOptions configures a [Table]. The fields that it shares with [Options]
// mean the same.
type TableOptions[K comparable, V any] struct {
	// MaxEntries is required, and is at most 2^31-1. Exactly this many entries
	// fit, whatever the keys.
	MaxEntries int
	// NoEvict makes a new key in a table full of live entries fail with ErrFull.
	// An overwrite always succeeds.
	NoEvict bool

	Policy      Policy
	Uselessness int
	Hash        Hash
	SingleOwner bool

	LoadTimeout  time.Duration
	RefreshAhead time.Duration
	MaxReloads   int

	OnRemove func(key K, value V, cause Cause)
	Clock    func() time.Duration
	Memory   arena.Options

	_ [0]func()
}

// A Policy chooses what to evict. Each is a cursor, the hand, that goes round
// the entries; a hit only raises a small counter.
type Policy uint8

const (
	// Adaptive keeps new entries on probation in a window, whose length follows
	// the workload, and remembers for one lap the keys that failed there. It
	// resists scans and loops. A Cache keeps small entries longer.
	Adaptive Policy = iota
	// FIFO evicts whatever the hand reaches. Its reads write nothing.
	FIFO
	// Popular spares an entry that has had Uselessness hits since the hand last
	// passed it. One write spares at most 15 in a row, so that it is never slow.
	Popular
)

var policyNames = []string{"adaptive", "fifo", "popular"}

// String returns the policy's name in lower case.
func (p Policy) String() string { return name(policyNames, "Policy", uint8(p)) }

// MarshalText returns the policy's name.
func (p Policy) MarshalText() ([]byte, error) { return marshal(policyNames, "policy", p) }

// UnmarshalText sets p from its name, in any letter case.
func (p *Policy) UnmarshalText(text []byte) error { return unmarshal(policyNames, "policy", p, text) }

// A Hash chooses how keys are hashed. Keys are compared in full under either.
type Hash uint8

const (
	// FullHash hashes the whole key, with a random seed for each cache, so that
	// outsiders cannot aim keys at one bucket.
	FullHash Hash = iota
	// PrefixHash sums the key's first 24 bytes as three words. It wins on reads,
	// and most on misses, when keys are long and differ early. Keys that have a
	// common prefix, or that outsiders choose, can all fall in one bucket: none
	// is lost, but each lookup takes O(log n) and their writers take turns.
	//
	// A Table whose key type has padding or floats uses FullHash regardless.
	PrefixHash
)

var hashNames = []string{"full", "prefix"}

// String returns "full" or "prefix".
func (h Hash) String() string { return name(hashNames, "Hash", uint8(h)) }

// MarshalText returns the hash's name.
func (h Hash) MarshalText() ([]byte, error) { return marshal(hashNames, "hash", h) }

// UnmarshalText sets h from its name, in any letter case.
func (h *Hash) UnmarshalText(text []byte) error { return unmarshal(hashNames, "hash", h, text) }

// A Cause says why an entry was removed.
type Cause uint8

const (
	// Evicted is for a live entry that made room for another, or that a Resize had
	// no room for.
	Evicted Cause = iota + 1
	// Expired is for an entry whose time was up, whatever removed it.
	Expired
	// Replaced is for an entry whose key was given a new value.
	Replaced
	// Deleted is for Delete, DeletePrefix, DeleteFunc, Clear, Remove and a write that
	// was refused.
	Deleted
)

// String returns the cause's name in lower case.
func (c Cause) String() string {
	return name([]string{"Cause(0)", "evicted", "expired", "replaced", "deleted"}, "Cause", uint8(c))
}

// An Action is what an update function wants done with its key.
type Action uint8

const (
	// Keep leaves the entry, or its absence, as it is.
	Keep Action = iota
	// Store sets the key to the value that the function returned. An entry that
	// was there keeps its deadline.
	Store
	// Remove deletes the key.
	Remove
	// Renew is Store, but starts the TTL afresh even if the entry was there.
	Renew
)

func name(names []string, kind string, i uint8) string {
	if int(i) < len(names) {
		return names[i]
	}
	return fmt.Sprintf("%s(%d)", kind, i)
}

func marshal[T ~uint8](names []string, kind string, v T) ([]byte, error) {
	if int(v) >= len(names) {
		return nil, fmt.Errorf("cache: unknown %s %d", kind, v)
	}
	return []byte(names[v]), nil
}

func unmarshal[T ~uint8](names []string, kind string, v *T, text []byte) error {
	for i, name := range names {
		if strings.EqualFold(name, string(text)) {
			*v = T(i)
			return nil
		}
	}
	return fmt.Errorf("cache: unknown %s %q: use one of %s", kind, text, strings.Join(names, ", "))
}

// settings are the options that Cache and Table have in common.
type settings struct {
	policy      Policy
	uselessness int
	hash        Hash
	singleOwner bool
	clock       func() time.Duration
	memory      arena.Options
	loads       load.Options
}

func (o *Options) settings() settings {
	loads := load.Options{Timeout: o.LoadTimeout, RefreshAhead: o.RefreshAhead, MaxReloads: o.MaxReloads}
	return settings{o.Policy, o.Uselessness, o.Hash, o.SingleOwner, o.Clock, o.Memory, loads}
}

func (o *TableOptions[K, V]) settings() settings {
	loads := load.Options{Timeout: o.LoadTimeout, RefreshAhead: o.RefreshAhead, MaxReloads: o.MaxReloads}
	return settings{o.Policy, o.Uselessness, o.Hash, o.SingleOwner, o.Clock, o.Memory, loads}
}

func (s settings) check() error {
	switch {
	case s.policy > Popular:
		return engine.Invalid("unknown policy %d: use Adaptive, FIFO or Popular", s.policy)
	case s.hash > PrefixHash:
		return engine.Invalid("unknown hash %d: use FullHash or PrefixHash", s.hash)
	case s.uselessness < 0 || s.uselessness > 15:
		return engine.Invalid("Uselessness is %d, outside 1 to 15", s.uselessness)
	case s.loads.Timeout < 0:
		return engine.Invalid("LoadTimeout is %v, below zero", s.loads.Timeout)
	case s.loads.RefreshAhead < 0:
		return engine.Invalid("RefreshAhead is %v, below zero", s.loads.RefreshAhead)
	case s.loads.MaxReloads < 0:
		return engine.Invalid("MaxReloads is %d, below zero", s.loads.MaxReloads)
	case s.loads.RefreshAhead > 0 && s.singleOwner:
		return engine.Invalid("RefreshAhead reloads in another goroutine, which SingleOwner rules out")
	}
	return nil
}

// env returns what a new cache's engines will share.
func (s settings) env() engine.Env {
	mode := atomics.ModeOf(s.singleOwner)
	return engine.Env{
		Hasher:   keyhash.New(s.hash == PrefixHash),
		Clock:    expiry.NewClock(s.clock, 0),
		Counters: engine.NewCounters(mode),
		Rules:    policy.NewRules(policy.Kind(s.policy), s.uselessness),
		Mode:     mode,
		Memory:   s.memory,
		Token:    new(race.Token),
	}
}
