package log

import (
	"errors"
	"fmt"
	"math"
	"runtime"
	_ "sync/atomic" // lets the seam's operations inline

	"github.com/offheap/offheap/arena"
	"github.com/offheap/offheap/cache/internal/engine"
	"github.com/offheap/offheap/cache/internal/expiry"
	"github.com/offheap/offheap/cache/internal/index"
	_ "github.com/offheap/offheap/cache/internal/latch" // and those of a bucket's latch
	"github.com/offheap/offheap/cache/internal/load"
	"github.com/offheap/offheap/cache/internal/policy"
	"github.com/offheap/offheap/cache/internal/record"
	"github.com/offheap/offheap/cache/internal/roster"
	"github.com/offheap/offheap/cache/internal/space"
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
	plan  record.Plan

	data   record.Data
	index  index.Index
	space  space.Space
	lanes  []lane
	roster roster.Roster

	reserve, halfWater, lowWater int64
	credit                       int64 // the debt that a lane may have before it reclaims
	maxInLog                     int
	maxQuickBytes                int          // of payload, for a quickSet
	firstQueue                   policy.Queue // for a new key
	laneOffset                   int          // keeps members from all preferring the same lanes
	// patience is how often a writer waits for another before it asks whether that one is alive.
	patience uint64
	pins     bool // writers stay on their processors while they have a lane

	memory          memory
	copies, uploads roster.Quota
	laneLine        chan struct{} // full while a writer is first among those who sleep for a lane
	sealed          chan struct{} // closed when the state leaves open
	successor       engine.Link[Log]
	migration       *migration
	deposed         atomics.Bool              // that is why it has retired
	countedBefore   [engine.NumCounters]int64 // by the members that had its row
}

// The states of a Log; see engine.Replaceable.
const (
	open = iota
	sealed
	retired
)

// errSealed sends a write on to the Log's successor.
var errSealed = roster.ErrSealed

// New maps an empty Log.
func New(c Config, p record.Plan) (*Log, error) {
	a, err := c.Map(p.MappedBytes, true)
	if err != nil {
		return nil, err
	}
	l, err := attach(c, p, a, roster.Alone(c.Counters))
	if err != nil {
		return nil, errors.Join(err, a.Close())
	}
	l.format()
	if c.Prefaults(p.MappedBytes) {
		l.memory.prefault()
	}
	runtime.AddCleanup(l, func(a *arena.Arena) { a.Close() }, a) // nobody is left to tell of a failure
	return l, nil
}

// attach lays a Log over the rest of an arena, and changes none of its bytes.
func attach(c Config, p record.Plan, a *arena.Arena, r roster.Roster) (*Log, error) {
	l := &Log{
		env: c, plan: p, roster: r, sealed: make(chan struct{}), patience: math.MaxUint64,
		reserve: p.Reserve(), lowWater: p.LowWater(),
		maxInLog: int(p.MaxInLog()), maxQuickBytes: int(p.ShortBytes) - record.ShapeBytes - record.DeadlineBytes,
		firstQueue: policy.Main, halfWater: (p.Reserve() + p.LowWater()) / 2,
		laneLine: make(chan struct{}, 1), pins: !c.Mode.IsOwned() && !c.Clock.MayPanic(),
	}
	if c.Rules.Kind == policy.Adaptive {
		l.firstQueue = policy.Window
	}
	// With an index that fits in the processor's caches, a write has no miss in whose
	// shadow to reclaim, and doing so for a few at once is quicker.
	if p.MappedBytes <= 8<<20 {
		l.credit = p.SegmentBytes / 16
	}
	if c.OnRemove != nil {
		l.maxQuickBytes = -1
	}
	var others roster.Peers
	if r.Shared() {
		others, l.patience = peers{l}, sharedPatience()
	}
	l.copies.Init(roster.Copies, p.Share(record.CopiesShare), others, r.Flow(), l.sealed)
	l.uploads.Init(roster.Uploads, p.Share(record.UploadsShare), others, r.Flow(), l.sealed)
	l.memory.init(l, a)

	var errs [4]error
	l.memory.dataOffset, errs[0] = a.Alloc(int(p.DataBytes()), record.LineBytes)
	if errs[0] != nil {
		return nil, errs[0]
	}
	l.data = record.NewData(a.Bytes(l.memory.dataOffset, int(p.DataBytes())), &p)
	l.memory.headersEnd, errs[1] = l.space.Init(a, &p, c.Rules.Kind, c.Mode)
	l.lanes, errs[2] = arena.MakeSlice[lane](a, int(p.Lanes))
	errs[3] = l.index.Init(a, &p, l.data, l.space.Table(space.Buckets), l.space.Table(space.Cells), c.Mode)
	return l, errors.Join(errs[:]...)
}

// format turns zeroed memory into an empty engine.
func (l *Log) format() {
	l.space.Format()
	l.index.Format(l.plan.StartPages)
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
func (l *Log) Fresh() (*Log, error) {
	p := l.plan
	p.StartPages = p.MinPages
	return New(l.env, p)
}

// advance gives the Log its successor, if there is one, and then a later state.
func (l *Log) advance(state uint32, successor *Log) (was uint32) {
	l.env.Announce()
	if successor != nil {
		l.successor.Store(successor)
	}
	was = l.state.Swap(state)
	if was == open {
		close(l.sealed)
	}
	return was
}

// Retire makes reads miss, waits for this handle's writers, and gives back the
// pages, except those of chains that are in use. They stay readable, so readers need not
// announce themselves: they look at the state when they are done.
func (l *Log) Retire(successor *Log) error {
	if l.advance(retired, successor) == retired { // it was deposed
		return nil
	}
	return l.memory.retire()
}

var errDeposed = fmt.Errorf("%w: a process that shares the file's pages but not its locks has taken it over", engine.ErrClosed)

// whyClosed returns the error of a write that has found no open engine.
func (l *Log) whyClosed() error {
	if l.deposed.Load() {
		return errDeposed
	}
	return engine.ErrClosed
}

// A Usage is what an engine and its successors hold. It is exact at rest.
type Usage struct{ Entries, Bytes, MappedBytes, Repairs int64 }

// Usage sums the lanes' counts.
func (l *Log) Usage() (sum Usage) {
	for ; l != nil; l = l.Successor() {
		u := l.usage()
		l.env.Observe()
		if l.state.Load() != retired {
			sum = Usage{sum.Entries + u.Entries, sum.Bytes + u.Bytes, sum.MappedBytes + u.MappedBytes, u.Repairs}
		}
	}
	return sum
}

func (l *Log) usage() Usage {
	u := Usage{MappedBytes: l.plan.MappedBytes, Repairs: l.space.History().Repairs.Load()}
	for i := range l.lanes {
		u.Entries += l.lanes[i].entries.Load()
		u.Bytes += l.lanes[i].bytes.Load()
	}
	// A sum can see a removal and not the insertion before it.
	u.Entries, u.Bytes = max(0, u.Entries), max(0, u.Bytes)
	return u
}

// Sum returns one of the Env's counters, over all members.
func (l *Log) Sum(counter int) int64 {
	defer runtime.KeepAlive(l)
	return l.roster.Sum(counter)
}

// OwnSum is Sum for this handle alone.
func (l *Log) OwnSum(counter int) int64 {
	defer runtime.KeepAlive(l)
	return l.env.Counters.Sum(counter) - l.countedBefore[counter]
}
