package table

import (
	_ "sync/atomic" // lets the seam's operations inline

	"github.com/offheap/offheap/internal/atomics"
	"github.com/offheap/offheap/internal/stripe"
	"github.com/offheap/offheap/internal/work"
)

// An occupancy holds the entries to a limit. At all times
//
//	readable - credits <= entries <= taken - credits,  taken <= limit
//
// A new key that evicts another takes over its count, so a full table only reads
// its occupancy. One that is far from full would have every insert and delete write it. So it
// then lends each seat a few credits, and gathers them all in before it calls itself full.
//
// Under NoEvict, an engine shares the occupancy with its successor.
type occupancy struct {
	credits []credits // by seat
	batch   uint64    // how many a seat borrows at a time; zero if none
	exact   bool      // readable is kept
	mode    atomics.Mode

	_ [64]byte
	// word is | closed:1 | limit:31 | lending:1 | taken:31 |. Taken rises before an entry is given
	// a slot, and falls after the slot is empty.
	//
	//	neither -> lending  any writer             CAS  when there is much room
	//	lending -> both     one that needs more    CAS  the winner gathers
	//	both -> neither     the winner             CAS
	//	neither <-> closed  Resize, for its time   CAS
	word atomics.Uint64
	// readable rises after an entry is published, and falls before it is removed.
	// Only NoEvict keeps it, to know that the table was really full.
	readable atomics.Int64
	_        [64]byte
}

// credits are changed by their seat's holder, or by a gatherer who has waited for it.
type credits struct {
	atomics.Uint64
	_ [stripe.Bytes - 8]byte
}

const (
	lending   = 1 << 31
	closed    = 1 << 63
	countMask = lending - 1
)

func roomIn(word uint64) uint64 { return word>>32&countMask - word&countMask }

func newOccupancy(limit, seats, batch int, exact bool, mode atomics.Mode) *occupancy {
	c := &occupancy{batch: uint64(batch), exact: exact, mode: mode}
	if batch > 0 {
		c.credits = make([]credits, seats)
	}
	c.word.Store(uint64(limit) << 32)
	return c
}

// entries is exact at rest.
func (c *occupancy) entries() int {
	n := int64(c.word.Load() & countMask)
	if c.exact {
		n = c.readable.Load()
	}
	for i := range c.credits {
		n -= int64(c.credits[i].Load())
	}
	return int(max(0, n))
}

// allTaken reports whether so many entries have slots or are about to.
func (c *occupancy) allTaken(n int) bool { return uint32(c.word.Load()) == uint32(n) }

// A grant is the answer to a writer that wants room.
type grant uint8

const (
	noRoom     grant = iota
	counted          // the writer calls published when the entry is
	onCredit         // that call is not needed
	mustGather       // the writer lets go of everything, and calls gather
	mustWait         // for another who does
)

// take counts one more entry, if there is room under both the limit and most.
func (c *occupancy) take(s *seat, most int) grant {
	for {
		w := c.word.Load()
		switch {
		case w&lending == 0:
			if roomIn(w) == 0 || int(w&countMask) >= most {
				return noRoom
			}
			if c.swap(w, c.lendIfRoomy(w+1)) {
				return counted
			}
		case w&closed != 0:
			return mustWait //guard:await-gatherer
		case c.credits[s.number].Load() != 0:
			c.addCredits(s, -1)
			return onCredit
		case roomIn(w) < c.batch:
			if c.swap(w, w|closed) {
				return mustGather
			}
		case c.swap(w, w+c.batch):
			c.addReadable(int64(c.batch))
			c.addCredits(s, int64(c.batch)-1)
			return onCredit
		}
	}
}

func (c *occupancy) swap(old, w uint64) bool {
	work.Add(work.SharedWrites, 1)
	return c.mode.CompareAndSwap(&c.word, old, w)
}

// lendIfRoomy asks for so much room that gathering stays rare.
func (c *occupancy) lendIfRoomy(w uint64) uint64 {
	if c.batch != 0 && w&closed == 0 && roomIn(w) > c.batch*c.batch*uint64(len(c.credits))/8 {
		return w | lending
	}
	return w
}

func (c *occupancy) addCredits(s *seat, n int64) {
	own := &c.credits[s.number].Uint64
	atomics.StoreRelease(own, own.Load()+uint64(n))
}

func (c *occupancy) addReadable(n int64) {
	if c.exact {
		work.Add(work.SharedWrites, 1)
		c.mode.Add(&c.readable, n)
	}
}

func (c *occupancy) published(g grant) {
	if g != onCredit {
		c.addReadable(1)
	}
}

// unpublish comes before an entry is removed, and its result goes to giveBack afterwards.
func (c *occupancy) unpublish() grant {
	if c.word.Load()&(lending|closed) == lending {
		return onCredit
	}
	c.addReadable(-1)
	return counted
}

func (c *occupancy) giveBack(s *seat, g grant) {
	n := uint64(1)
	if g == onCredit {
		if c.credits[s.number].Load() < 2*c.batch {
			c.addCredits(s, 1)
			return
		}
		n = c.batch
		c.addCredits(s, 1-int64(n))
		c.addReadable(-int64(n))
	}
	for w := c.word.Load(); !c.swap(w, c.lendIfRoomy(w-n)); w = c.word.Load() {
	}
}

// gather takes back all credits, and sets the closed bit as it is told.
func (c *occupancy) gather(all seats, after uint64) {
	all.wait() //guard:gather-waits
	var n uint64
	for i := range c.credits {
		n += c.credits[i].Swap(0)
	}
	c.addReadable(-int64(n))
	for w := c.word.Load(); !c.swap(w, (w-n)&^(lending|closed)|after); w = c.word.Load() {
	}
}

// close ends lending until reopen. The caller has no seat.
func (c *occupancy) close(all seats) {
	for wait := (atomics.Backoff{}); ; wait.Wait() {
		w := c.word.Load()
		if w&closed == 0 && c.swap(w, w|closed) {
			if w&lending != 0 {
				c.gather(all, closed)
			}
			return
		}
	}
}

func (c *occupancy) reopen() {
	for w := c.word.Load(); w&(lending|closed) == closed && !c.swap(w, w&^closed); w = c.word.Load() {
	}
}

// full reports whether as many entries can be read as the limit allows. The caller has a seat.
func (c *occupancy) full() bool {
	limit := c.word.Load() >> 32 & countMask
	if c.readable.Load() < int64(limit) {
		return false
	}
	w := c.word.Load()
	return w>>32&countMask == limit && w&lending == 0
}

// setLimit is for an occupancy that is closed. It fails if more are taken.
func (c *occupancy) setLimit(limit int) bool {
	for {
		w := c.word.Load()
		if int(w&countMask) > limit {
			return false
		}
		if c.swap(w, closed|uint64(limit)<<32|w&countMask) {
			return true
		}
	}
}
