package arena

import (
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
)

// An account records what one arena holds and who made it.
type account struct {
	stack  []uintptr
	source source
	mem    []byte

	// The ledger's lock guards the rest.
	bytes      int // of mem that are not released; 0 if the arena is spent
	spentRound int // the ledger's round when bytes reached 0
}

// A book lists the accounts of the arenas that are mapped.
type book struct {
	mu       sync.Mutex
	accounts map[*account]struct{}
	total    int64 // the sum of their bytes

	// A round ends with each forced collection. An arena that was spent before it
	// and is still here has a reachable owner, and is no reason for another.
	round       int
	spentArenas int   // in this round
	spentBytes  int64 // their size

	unmapped atomic.Uint64 // accounts ever closed
}

var ledger = book{accounts: map[*account]struct{}{}}

// open charges mem to the caller of New or MapFile.
func (b *book) open(source source, mem []byte) *account {
	const skip = 4 // runtime.Callers, open, mapArena and New
	var pcs [64]uintptr
	c := &account{stack: slices.Clone(pcs[:runtime.Callers(skip, pcs[:])]), source: source, mem: mem, bytes: len(mem)}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.accounts[c] = struct{}{}
	b.count(c, +1)
	return c
}

// set records how many of c's bytes are not released.
func (b *book) set(c *account, bytes int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if bytes != c.bytes {
		b.count(c, -1)
		c.bytes, c.spentRound = bytes, b.round
		b.count(c, +1)
	}
}

func (b *book) close(c *account) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.count(c, -1)
	delete(b.accounts, c)
	b.unmapped.Add(1)
}

// count adds c to the sums, or with a sign of -1 takes it out. The caller holds mu.
func (b *book) count(c *account, sign int) {
	b.total += int64(sign * c.bytes)
	if c.bytes == 0 && c.spentRound == b.round {
		b.spentArenas += sign
		b.spentBytes += int64(sign * len(c.mem))
	}
}

// newlySpent returns the number and size of the arenas spent in this round.
func (b *book) newlySpent() (arenas int, bytes int64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.spentArenas, b.spentBytes
}

// forgetSpent starts a round.
func (b *book) forgetSpent() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.round++
	b.spentArenas, b.spentBytes = 0, 0
}

// list returns a copy of each account.
func (b *book) list() []account {
	b.mu.Lock()
	defer b.mu.Unlock()
	list := make([]account, 0, len(b.accounts))
	for c := range b.accounts {
		list = append(list, *c)
	}
	return list
}

// Mapped returns the bytes held by all arenas in the process, and so by all its
// caches, rings, pools and queues. It counts files, and pages that have not been
// touched yet, and leaves out released pages.
//
// GOMEMLIMIT does not cover this memory. Subtract it from the limit.
func Mapped() int64 {
	ledger.mu.Lock()
	defer ledger.mu.Unlock()
	return ledger.total
}
