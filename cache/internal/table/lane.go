package table

import (
	"math"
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

// A lane is a whole copy of the policy's queues, behind a lock.
type lane struct {
	lock atomics.Uint64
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
	turnKeys                  uint32 // how many new keys make a turn here
	tally                     policy.Tally
	queues                    [numQueues]queue
	_                         [stripe.Bytes]byte
}

// lanes lets writers evict at the same time. They take turns at the lanes, and each lane
// has one turn in a round. So each gets a fair sample of the keys, and keeps a new one
// for about as long as a single queue would, however many writers there are.
type lanes struct {
	all []lane // a power of two of them
	// turns has a word for each lane: | turns so far:56 | the seat that had the last:8 |.
	// It is a hint, and an update may be lost.
	turns    []atomics.Uint64
	turnKeys uint32 // of a lane of the mean length
	capacity int    // of all together
}

// newLanes returns n lanes, or for zero as many as suit the capacity.
func newLanes(capacity, n int, mode atomics.Mode) lanes {
	// On fewer entries than this, the policy does worse.
	const leastEntries, perProcessor = 1024, 4
	l := lanes{capacity: capacity, turnKeys: 1}
	if n == 0 {
		n = 1 << (bits.Len(uint(max(1, min(capacity/leastEntries, perProcessor*runtime.GOMAXPROCS(0))))) - 1)
		// A turn is no longer than the Window is at first, or it would evict its own keys.
		l.turnKeys = uint32(min(max(capacity/n/64, 16), 1024))
	}
	if n == 1 || mode.IsOwned() {
		n, l.turnKeys = 1, 1<<30
	}
	l.all, l.turns = make([]lane, n), make([]atomics.Uint64, n)
	for i := range l.all {
		l.all[i].oldest, l.all[i].turnKeys = main, l.turnKeys
		l.aim(&l.all[i], new(policy.Balance))
	}
	return l
}

func (ls *lanes) queues() int64 { return int64(len(ls.all)) * numQueues }

// of returns the lane at which a seat has its turn.
func (ls *lanes) of(s *seat) *lane { return &ls.all[uint(s.lane)&uint(len(ls.all)-1)] }

// endTurn moves a seat on to one of the next lanes that has had the fewest turns. It
// prefers one that it had last, whose victims are still in its processor's cache.
func (ls *lanes) endTurn(s *seat) {
	const choices = 8
	from, mask, least := s.lane, uint32(len(ls.all)-1), uint64(math.MaxUint64)
	for i := range min(choices, mask+1) {
		i = (from + 1 + i) & mask
		word := ls.turns[i].Load()
		if rank := word&^0xff | uint64(min(1, uint8(word)^s.number)); rank < least {
			s.lane, least = i, rank
		}
	}
	atomics.StoreRelease(&ls.turns[s.lane], (least>>8+1)<<8|uint64(s.number))
	s.newKeys = 0
}

func (l *lane) tryLock(m atomics.Mode) bool {
	return m.IsOwned() || l.lock.Load() == 0 && l.lock.CompareAndSwap(0, 1) //guard:table-lane
}

// take returns the seat's lane, or else any free one, or nil.
func (ls *lanes) take(m atomics.Mode, s *seat) *lane {
	for i := range len(ls.all) + 1 {
		if l := ls.of(s); l.tryLock(m) {
			return l
		} else if i == 0 {
			ls.endTurn(s) // so that all the others share the keys of a lane whose holder has stalled
		} else {
			s.lane++
		}
	}
	return nil
}

// pace ends a seat's turn at a lane that it still holds. Deletes can leave the lanes of
// unequal lengths, which evictions do not change. So once the table evicts, a longer lane
// gets longer turns, and keeps its entries no longer than the others do.
func (ls *lanes) pace(l *lane, s *seat, evicting bool) {
	l.turnKeys = ls.turnKeys
	if evicting {
		share := float64(l.inMain+l.inWindow()) * float64(len(ls.all)) / float64(ls.capacity)
		l.turnKeys = uint32(float64(ls.turnKeys)*min(share, 2) + 0.5)
	}
	ls.endTurn(s)
}

// pass gives back a lane that had no victim, so that the seat tries another next.
func (l *lane) pass(s *seat) {
	l.unlock()
	s.lane++
}

func (l *lane) unlock() { atomics.StoreRelease(&l.lock, 0) }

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
