// Package contender adapts caches and rings to the interfaces that the stand
// measures. Each contender is one file, which registers it and says how it is
// configured and sized.
//
// Every adapter is a concrete type that calls its library directly, so each
// contender pays for exactly one dynamic call an operation.
package contender

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"
)

// A Table maps fixed-size keys to words.
type Table interface {
	Get(key Key) (uint64, bool)
	Set(key Key, value uint64)
}

// A Cache maps strings to bytes, and copies them in and out: the caller reuses
// the memory of key, value and dst once a call returns.
type Cache interface {
	// Get returns the value in the memory of dst, which is empty.
	Get(dst []byte, key string) ([]byte, bool)
	Set(key string, value []byte)
}

// A Loader is one process's cache in front of a source.
type Loader interface {
	GetOrLoad(ctx context.Context, dst []byte, key string, load func(context.Context, string) ([]byte, time.Duration, error)) ([]byte, error)
	Close() error
}

// A Ring maps keys to the names of nodes.
type Ring interface {
	Get(key string) string
}

// A Table, Cache or Catalog also implements whichever of these apply to it, and
// io.Closer if it holds anything that the collector does not free.
type (
	// A Settler applies writes in the background. Settle waits for them.
	Settler interface{ Settle() }
	// A Rounder may have room for more entries than it was asked to hold.
	Rounder interface{ Room() int }
	// A TableExpirer gives each entry a TTL, if its Spec asked for Expiry.
	TableExpirer interface {
		SetTTL(key Key, value uint64, ttl time.Duration)
	}
	// A CacheExpirer does the same for a Cache.
	CacheExpirer interface {
		SetTTL(key string, value []byte, ttl time.Duration)
	}
	// A Filler has one budget for all of its memory, and says how many entries
	// it now holds for each byte of that.
	Filler interface{ EntriesPerByte() float64 }
	// A TableBatcher looks many keys up at once.
	TableBatcher interface {
		GetBatch(keys []Key, values []uint64, found []bool)
	}
	// A CacheBatcher looks many keys up at once. A miss is a nil value.
	CacheBatcher interface {
		GetBatch(dst []byte, keys []string, values [][]byte) []byte
	}
)

// A Spec says what a Table or Cache must have room for.
type Spec struct {
	Entries    int
	KeyBytes   int // the mean, where sizes differ
	ValueBytes int // likewise

	// Budget, if set, replaces Entries for a contender that counts bytes.
	// Values may then be of any size.
	Budget int64

	// Replay says that one goroutine will replay a trace, untimed, so the
	// contender should be set up for its best hit ratio instead of its speed.
	Replay bool

	// Expiry says that entries will be given TTLs, if the contender has them.
	Expiry bool
}

// LongTTL outlasts any case.
const LongTTL = time.Hour

// A Role says how a contender's figures are used.
type Role uint8

const (
	Default   Role = iota // this library with default options; the targets are about it
	Variant               // this library with another policy or mode
	Previous              // an earlier release of this library, in a build of the stand against it
	Peer                  // another bounded cache, or another ring
	Unbounded             // a map that never evicts, for reference
	Floor                 // the least work that a lookup can do, for reference
	Empty                 // no work at all, as the floor of latency
)

// A Contender is a named set of constructors. Those that do not apply are nil.
type Contender struct {
	Name           string
	Role           Role
	SingleThreaded bool // only one goroutine may use it
	Batches        bool // what it makes has GetBatch
	MaxPoints      int  // the largest ring that it is asked to build; 0 is any

	Table func(Spec) (Table, error)
	Cache func(Spec) (Cache, error)
	Ring  func(nodes []string, pointsPerNode int) (Ring, error)

	Catalog func(Spec, Source) (Catalog, error)
	// Fleet makes what so many processes of one host would have, each with room for Spec.Budget.
	Fleet func(s Spec, processes int) ([]Loader, error)
}

// Ours reports whether c is this library.
func (c Contender) Ours() bool { return c.Role <= Previous }

var all []Contender

func register(c Contender) {
	all = append(all, c)
	slices.SortFunc(all, func(a, b Contender) int {
		return cmp.Or(cmp.Compare(a.Role, b.Role), cmp.Compare(a.Name, b.Name))
	})
}

// registerWithPrevious registers one of ours, and its twin in an earlier release.
func registerWithPrevious(c Contender) {
	register(c)
	c.Name, c.Role, c.Ring = strings.Replace(c.Name, "offheap", "previous", 1), Previous, nil
	register(c)
}

// All returns the contenders, by role and then by name.
func All() []Contender { return slices.Clone(all) }

// Named returns the contender with that name.
func Named(name string) (Contender, bool) {
	i := slices.IndexFunc(all, func(c Contender) bool { return c.Name == name })
	if i < 0 {
		return Contender{}, false
	}
	return all[i], true
}
