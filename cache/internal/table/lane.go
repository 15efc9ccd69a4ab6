package table

import (
	"math/bits"
	"runtime"
	_ "sync/atomic" // lets the seam's operations inline

	"github.com/offheap/offheap/cache/internal/policy"
	"github.com/offheap/offheap/internal/atomics"
	"github.com/offheap/offheap/internal/stripe"
)

// A lane's queues, from the oldest entries to the youngest. The first ages queues
// hold what a Resize brought, and with main they make up the policy's Main.
const (
	ages      = 16
	main      = ages
	window    = ages + 1
	numQueues = ages + 2
)

// A lane is a whole copy of the policy's queues, behind a flag.
type lane struct {
	flag atomics.Uint64
	// oldest is a queue of Main before which all are empty.
	oldest int
	// inMain is the length of Main.
	inMain int
	// The burst is the Window's youngest entries, whose hits have yet to be wiped. If it
	// is shorter than the Window, it begins at the place burst.
	inBurst int
	burst   uint
	// The lengths that the Window and its burst should have.
	windowTarget, burstTarget int
	tally                     policy.Tally
	queues                    [numQueues]queue
	_                         [stripe.Bytes]byte
}

// lanes lets writers evict at the same time. They take the lanes in turn, which gives
// each a fair sample of the keys even when there is only one writer.
type lanes struct {
	all       []lane // a power of two of them
	turnShift uint8  // a seat moves on after 2^turnShift new keys
	capacity  int    // of all together
}

// newLanes returns n lanes, or for zero as many as suit the capacity.
func newLanes(capacity, n int, mode atomics.Mode) lanes {
	// On fewer entries than this, the policy does worse.
	const leastEntries, perProcessor = 1024, 4
	l := lanes{capacity: capacity}
	if n == 0 && mode.IsOwned() {
		n = 1
	} else if n == 0 {
		n = 1 << (bits.Len(uint(max(1, min(capacity/leastEntries, perProcessor*runtime.GOMAXPROCS(0))))) - 1)
		// Short turns keep the lanes alike, and long ones keep a lane's state in one
		// processor's cache.
		l.turnShift = uint8(bits.Len(uint(min(max(capacity/n/64, 16), 1024))) - 1)
	}
	l.all = make([]lane, n)
	for i := range l.all {
		l.all[i].oldest = main
		l.aim(&l.all[i], new(policy.Balance))
	}
	return l
}

// turn returns the lane that a seat should try first.
func (ls *lanes) turn(s *seat) *lane {
	return &ls.all[(uint(s.number)+uint(s.turn>>(ls.turnShift&31)))&uint(len(ls.all)-1)]
}

func (l *lane) tryTake(m atomics.Mode) bool {
	return l.flag.Load() == 0 && m.CompareAndSwap(&l.flag, 0, 1)
}

// take returns the lane whose turn it is, or else the next free one, or nil.
func (ls *lanes) take(m atomics.Mode, s *seat) *lane {
	for range ls.all {
		if l := ls.turn(s); l.tryTake(m) {
			return l
		}
		ls.skip(s) // for good, or the two writers would meet again next time
	}
	return nil
}

// skip moves a seat on to the next lane.
func (ls *lanes) skip(s *seat) { s.turn += 1 << (ls.turnShift & 31) }

func (l *lane) release() { atomics.StoreRelease(&l.flag, 0) }

// settle tells the balance what a lane's hand has seen, and takes new targets from it.
func (ls *lanes) settle(l *lane, b *policy.Balance) {
	b.Settle(&l.tally, ls.capacity, l.inMain*len(ls.all))
	ls.aim(l, b)
}

func (ls *lanes) aim(l *lane, b *policy.Balance) {
	entries := float64(ls.capacity) / float64(len(ls.all))
	l.windowTarget, l.burstTarget = max(1, int(b.Target()*entries)), int(b.Burst()*entries)
}

func (l *lane) inWindow() int { return l.queues[window].len }

// mainHead returns the queue that has Main's oldest slot, if there is one.
func (l *lane) mainHead() *queue {
	for l.oldest < main && l.queues[l.oldest].len == 0 {
		l.oldest++
	}
	return &l.queues[l.oldest]
}

// toMain adds a slot to one of Main's queues.
func (l *lane) toMain(x *blocks, q int, s slot) {
	x.push(&l.queues[q], s)
	l.oldest = min(l.oldest, q)
	l.inMain++
}
