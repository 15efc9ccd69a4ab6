package lockfree

import (
	"cmp"
	"errors"
	"fmt"
	"runtime"
	_ "sync/atomic" // lets the seam's operations inline

	"github.com/offheap/offheap/arena"
	"github.com/offheap/offheap/internal/atomics"
	"github.com/offheap/offheap/internal/stripe"
)

// CounterOptions configures a set of [Counters].
type CounterOptions struct {
	// Count is the number of counters, up to 65,536. Zero means 1.
	Count int
	// Stripes is the number of processors that get a copy of their own, up to
	// 65,536; any others share one. Zero means GOMAXPROCS.
	Stripes int
	// SingleOwner promises that one goroutine uses the counters at a time.
	SingleOwner bool

	_ [0]func()
}

// Counters is a set of striped counters inside a caller's arena. Each processor
// adds to a copy of its own, so that adding never contends, and reading sums
// the copies.
//
// Counters is a view of its arena: using it after the arena's Reset or Close
// corrupts memory or faults.
type Counters struct {
	rows  stripe.Counters
	count int
}

// words returns how many words the counters take.
func (o CounterOptions) words() (int, error) {
	const limit = 1 << 16
	if o.Count < 0 || o.Count > limit || o.Stripes < 0 || o.Stripes > limit {
		return 0, fmt.Errorf("lockfree: Count %d or Stripes %d is outside 0 to %d", o.Count, o.Stripes, limit)
	}
	count, stripes := max(1, o.Count), cmp.Or(o.Stripes, runtime.GOMAXPROCS(0))
	if o.SingleOwner {
		stripes = 0
	}
	bytes := int64(stripes+1) * int64(stripe.RowWords(count)) * 8
	if bytes > 1<<30 {
		return 0, fmt.Errorf("lockfree: %d counters in %d stripes need %d bytes, over the limit of 1 GiB", count, stripes, bytes)
	}
	return int(bytes / 8), nil
}

// CountersBytes returns the most that [NewCounters] takes from an arena.
func CountersBytes(o CounterOptions) int {
	words, _ := o.words() // options that NewCounters refuses take nothing
	return words*8 + stripe.Bytes
}

// NewCounters allocates counters from a, each at zero.
func NewCounters(a *arena.Arena, o CounterOptions) (*Counters, error) {
	if a == nil {
		return nil, errors.New("lockfree: the arena is nil")
	}
	n, err := o.words()
	if err != nil {
		return nil, err
	}
	if _, err := a.Alloc(0, stripe.Bytes); err != nil {
		return nil, err
	}
	words, err := arena.MakeSlice[atomics.Int64](a, n)
	if err != nil {
		return nil, err
	}
	count := max(1, o.Count)
	return &Counters{stripe.NewCounters(words, count, atomics.ModeOf(o.SingleOwner)), count}, nil
}

// Add adds delta to counter i, and panics if there is none. It is wait-free.
func (c *Counters) Add(i int, delta int64) {
	c.check(i)
	c.rows.Add(i, delta)
}

// Sum returns counter i, and panics if there is none. It is wait-free. The
// result has every Add that happened before the call, and any of those that
// overlap it.
func (c *Counters) Sum(i int) int64 {
	c.check(i)
	return c.rows.Sum(i)
}

func (c *Counters) check(i int) {
	if uint(i) >= uint(c.count) {
		panic("lockfree: counter index out of range")
	}
}
