package log

import (
	"errors"
	"math/bits"
	"runtime"
	_ "sync/atomic" // lets the seam's operations inline

	"github.com/offheap/offheap/cache/internal/policy"

	"github.com/offheap/offheap/arena"
	"github.com/offheap/offheap/cache/internal/engine"
	"github.com/offheap/offheap/cache/internal/expiry"
	"github.com/offheap/offheap/cache/internal/load"
	"github.com/offheap/offheap/cache/internal/skiplist"
	"github.com/offheap/offheap/internal/atomics"
)

// A Config is what a Log shares with those that replace it.
type Config struct {
	engine.Env
	// Loads is told of each write, under the key's latch.
	Loads    *load.Group[string, []byte]
	OnRemove func(key string, value []byte, cause engine.Cause)
}

// A Log is one handle on an engine. What it keeps on the Go heap is views, limits
// and the state of this process's own calls.
//
// A nil Log is a closed one, for the calls that a Cache passes straight on.
//
// Its memory is unmapped only when it is collected, so a method must keep it alive
// past its last access to that memory. Each does so by looking at its state.
type Log struct {
	state atomics.Uint32
	env   Config
	plan  Plan

	data         []byte
	lastLocation location
	buckets      []bucket
	lists        skiplist.Lists
	segments     []segment // by segmentID
	lanes        []lane
	shared       *sharedState

	segmentShift                       uint8
	reserve, lowWater                  int64
	credit                             int64 // what a lane may owe before it pays
	deadLimit                          int64
	shortBytes, maxInLog, maxListSteps int
	maxQuickBytes                      int          // of payload, for the short path of a Set
	firstQueue                         policy.Queue // for a new key

	token      uint64  // what this handle puts in a lane's flag
	laneOffset int     // keeps members from all preferring the same lanes
	member     *member // nil unless other processes share the mapping

	arena                   *arena.Arena
	dataOffset, stateOffset arena.Offset
	holds                   holds
	copies, uploads         quota
	searchedInVain          atomics.Int64 // the dead bytes when none were last found worth compacting
	sealed                  chan struct{} // closed when the state leaves open
	successor               engine.Link[Log]
	migration               *migration
}

// The states of a Log; see engine.Replaceable.
const (
	open = iota
	sealed
	retired
)

// errSealed sends a write on to the Log's successor.
var errSealed = errors.New("the engine takes no more writes")

// New maps an empty Log.
func New(c Config, p Plan) (*Log, error) {
	a, err := c.Map(p.MappedBytes, true)
	if err != nil {
		return nil, err
	}
	l, err := attach(c, p, a)
	if err != nil {
		return nil, errors.Join(err, a.Close())
	}
	l.format()
	runtime.AddCleanup(l, func(a *arena.Arena) { a.Close() }, a) // nobody is left to tell of a failure
	return l, nil
}

// attach lays a Log over the rest of an arena, and changes none of its bytes.
func attach(c Config, p Plan, a *arena.Arena) (*Log, error) {
	l := &Log{
		env: c, plan: p, arena: a, token: 1, sealed: make(chan struct{}),
		lastLocation: location(p.Segments*p.SegmentBytes + (p.Lanes-1)*p.ShortBytes),
		shortBytes:   int(p.ShortBytes), maxQuickBytes: int(p.ShortBytes) - shapeBytes - deadlineBytes,
		firstQueue: policy.Main, deadLimit: p.Segments * p.SegmentBytes / 32 * deadShare,
		segmentShift: uint8(bits.TrailingZeros64(uint64(p.SegmentBytes))),
		reserve:      p.Reserve(), lowWater: p.LowWater(),
		maxInLog: int(p.maxInLog()), maxListSteps: int(min(p.Cells, 1<<24)+1) * skiplist.MaxLevels,
	}
	if c.Rules.Kind == policy.Adaptive {
		l.firstQueue = policy.Window
	}
	// With an index that fits in the processor's caches, a write has no miss in whose
	// shadow to pay, and paying for a few at once is quicker.
	if p.Buckets*bucketBytes < 1<<20 {
		l.credit = p.SegmentBytes / 16
	}
	if c.OnRemove != nil {
		l.maxQuickBytes = -1
	}
	l.holds.counts = make([]atomics.Int32, p.Segments+1)
	l.holds.total.Store(1)
	l.copies.init(copyQuota, l.share(8))
	l.uploads.init(uploadQuota, l.share(4))

	var errs [7]error
	l.dataOffset, errs[0] = a.Alloc(int(p.dataBytes()), lineBytes)
	l.data = a.Bytes(l.dataOffset, int(p.dataBytes()))
	l.segments, errs[1] = arena.MakeSlice[segment](a, int(p.Segments)+1)
	l.stateOffset, errs[2] = a.Alloc(0, 2*lineBytes)
	l.shared, errs[3] = arena.Make[sharedState](a)
	l.lanes, errs[4] = arena.MakeSlice[lane](a, int(p.Lanes))
	l.buckets, errs[5] = arena.MakeSlice[bucket](a, int(p.Buckets))
	errs[6] = l.lists.Init(a, int(p.Buckets), int(p.Cells), int(p.Levels), c.Mode)
	return l, errors.Join(errs[:]...)
}

// share returns the bytes in one n-th of the segments, or in the largest entry if
// that is more.
func (l *Log) share(n int64) int64 {
	return max(l.plan.Segments/n*l.plan.SegmentBytes, roundUp(l.plan.MaxEntryBytes, l.plan.SegmentBytes))
}

// format turns zeroed memory into an empty engine.
func (l *Log) format() {
	l.shared.free.Store(l.plan.Segments)
	l.shared.nextDue.Store(int64(expiry.Never))
	l.shared.earliest.Store(int64(expiry.Never))
	for i := range l.lanes {
		l.lanes[i].earliest.Store(int64(expiry.Never))
	}
}

// Successor returns the engine that replaces this one, or nil.
func (l *Log) Successor() *Log { return l.successor.Load() }

// Link is for engine.Current.
func (l *Log) Link() *engine.Link[Log] { return &l.successor }

// Closed reports whether the last of the Log's successors has retired.
func (l *Log) Closed() bool {
	for l != nil && l.state.Load() != open {
		l = l.Successor()
	}
	return l == nil
}

// MaxEntryBytes returns the limit on a key plus its value.
func (l *Log) MaxEntryBytes() int { return int(l.plan.MaxEntryBytes) }

// Fresh returns an empty Log of the same size.
func (l *Log) Fresh() (*Log, error) { return New(l.env, l.plan) }

// advance gives the Log its successor, if there is one, and then a later state.
func (l *Log) advance(state uint32, successor *Log) {
	l.env.Announce()
	if successor != nil {
		l.successor.Store(successor)
	}
	if l.state.Swap(state) == open {
		close(l.sealed)
	}
}

// Retire makes reads miss, waits for this handle's writers, and gives back the
// pages, except those of held chains. They stay readable, so readers need not
// announce themselves: they look at the state when they are done.
func (l *Log) Retire(successor *Log) error {
	l.advance(retired, successor)
	l.awaitLanes()
	var err error
	if l.member != nil {
		l.revokeOwn()
	} else if l.holds.total.Load() > 1 {
		err = l.releaseUnheld()
	}
	return errors.Join(err, l.endHold())
}

// awaitLanes waits until each lane that this handle held has been let go.
func (l *Log) awaitLanes() {
	for i := range l.lanes {
		for wait := (atomics.Backoff{}); l.lanes[i].flag.Load() == l.token; {
			wait.Wait()
		}
	}
}

// gone reports whether the handle may no longer touch the lanes. A shared one that has
// retired stays a member until its last hold ends, as when a Reader is still open. Others
// see it as alive meanwhile, so it must itself give back what its last writes had taken.
func (l *Log) gone() bool {
	return l.state.Load() == retired && (l.member == nil || l.holds.total.Load() == 0)
}

// A Usage is what an engine and its successors hold. It is exact at rest.
type Usage struct{ Entries, Bytes, MappedBytes, Repairs int64 }

// Usage sums the lanes' counts.
func (l *Log) Usage() (sum Usage) {
	for ; l != nil; l = l.Successor() {
		u := l.usage()
		if l.env.Observe(); l.state.Load() != retired {
			sum = Usage{sum.Entries + u.Entries, sum.Bytes + u.Bytes, sum.MappedBytes + u.MappedBytes, u.Repairs}
		}
	}
	return sum
}

func (l *Log) usage() Usage {
	u := Usage{MappedBytes: l.plan.MappedBytes, Repairs: l.shared.repairs.Load()}
	for i := range l.lanes {
		u.Entries += l.lanes[i].entries.Load()
		u.Bytes += l.lanes[i].bytes.Load()
	}
	// A sum can see a removal and not the insertion before it.
	u.Entries, u.Bytes = max(0, u.Entries), max(0, u.Bytes)
	return u
}
