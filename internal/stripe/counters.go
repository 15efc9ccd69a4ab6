package stripe

import (
	_ "sync/atomic" // lets the seam's operations inline

	"github.com/offheap/offheap/internal/atomics"
	"github.com/offheap/offheap/internal/work"
)

// Counters is a view of rows of counters: one row for each of the first few
// processors, and a last one that the others share.
type Counters struct {
	words  []atomics.Int64
	stride int
	own    []atomics.Int64 // the rows that processors have to themselves
	last   int             // the row that the others share
	mode   atomics.Mode
}

// RowWords returns the length of a row of n counters.
func RowWords(n int) int {
	const words = Bytes / 8
	return (n + words - 1) / words * words
}

// NewCounters returns a view of words, which are whole rows of n counters.
func NewCounters(words []atomics.Int64, n int, mode atomics.Mode) Counters {
	c := Counters{words: words, stride: RowWords(n), last: len(words)/RowWords(n) - 1, mode: mode}
	if CanPin {
		c.own = words[:c.last*c.stride]
	}
	return c
}

// Add adds delta to counter i. It is wait-free.
//
// Where the goroutine can be pinned to its processor, Add is a plain addition. A
// hash of the stack's address picks a stripe as quickly, but now and then gives
// two running goroutines the same one, and each Add is then a cache miss.
func (c *Counters) Add(i int, delta int64) {
	if c.mode.IsOwned() {
		atomics.Owned.Add(&c.words[i], delta)
		return
	}
	c.AddPinned(Pin(), i, delta)
	Unpin()
}

// AddPinned is Add between Pin, which returned p, and Unpin.
func (c *Counters) AddPinned(p, i int, delta int64) {
	if own := p*c.stride + i; uint(own) < uint(len(c.own)) {
		atomics.Owned.Add(&c.own[own], delta)
	} else if CanPin {
		work.Add(work.SharedWrites, 1)
		c.words[c.last*c.stride+i].Add(delta)
	} else {
		c.words[p%(c.last+1)*c.stride+i].Add(delta)
	}
}

// Sum returns counter i. It is wait-free.
func (c *Counters) Sum(i int) int64 {
	var sum int64
	for ; i < len(c.words); i += c.stride {
		sum += c.words[i].Load()
	}
	return sum
}
