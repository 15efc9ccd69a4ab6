package table

import (
	"hash/maphash"
	"math"
	"runtime"
	_ "sync/atomic" // lets the seam's operations inline

	"github.com/offheap/offheap/atomicpool"
	"github.com/offheap/offheap/cache/internal/engine"
	"github.com/offheap/offheap/cache/internal/expiry"
	"github.com/offheap/offheap/cache/internal/load"
	"github.com/offheap/offheap/cache/internal/policy"
	"github.com/offheap/offheap/cache/internal/skiplist"
	"github.com/offheap/offheap/internal/atomics"
	"github.com/offheap/offheap/internal/layout"
)

// Options are what a table keeps from one engine to the next.
type Options[K comparable, V any] struct {
	Env      engine.Env
	NoEvict  bool
	Loads    *load.Group[K, V]
	OnRemove func(K, V, engine.Cause)
	Shape    Shape
}

// shared is all that an engine hands to its successor unchanged.
type shared[K comparable, V any] struct {
	Options[K, V]
	seats seats
	// plain is set if keys are equal when their bytes are. Others are hashed with
	// the seed.
	plain bool
	// byWords is set if keys are hashed as words.
	byWords bool
	// pins is set if a writer stays on its processor, so that Go does not deschedule it with a latch.
	pins bool
	seed maphash.Seed
}

// An Engine is a table of one capacity. A call may begin with any engine of a table,
// however old. A nil Engine is closed.
//
// Its memory is unmapped only when it is collected, so a method must keep it alive
// past its last access to that memory.
type Engine[K comparable, V any] struct {
	phase phase
	grid[K, V]
	homes uint64 // how many buckets are homes
	due   dueTree
	shared[K, V]

	capacity  int
	occupancy *occupancy
	balance   *policy.Balance
	lanes     lanes
	spares    []spare[K, V] // one for each seat
	lists     skiplist.Lists
	annex     slot // that of cell 0, which is never used

	successor   engine.Link[Engine[K, V]]     // set before the phase leaves open
	predecessor atomics.Pointer[Engine[K, V]] // set while that one is being drained
	drain       drain
	memory      memory

	blocks   blocks
	cellPool *atomicpool.Indexes // of cells, less one
	nodePool *atomicpool.Indexes // with a stripe for each seat
}

// A spare holds an entry while its slot is being rewritten.
type spare[K comparable, V any] struct {
	due expiry.Deadline
	entry[K, V]
	_ [128]byte // keeps seats off each other's cache lines
}

// A phase says what is left of an engine:
//
//	0        open
//	1 + n    sealed, and the first n homes are empty for good
//	retired  nothing
//
// It only grows. Memory is released after the phase has passed it.
type phase struct{ word atomics.Uint64 }

const retired = math.MaxUint64

func (p *phase) open() bool            { return p.word.Load() == 0 }
func (p *phase) retired() bool         { return p.word.Load() == retired }
func (p *phase) covers(home uint) bool { return p.word.Load() <= uint64(home)+1 }
func (p *phase) pass(homes uint)       { p.word.Store(uint64(homes) + 1) }
func (p *phase) retire()               { p.word.Store(retired) }

// An Engine is compiled in its user's package, which can inline a function of another
// only if each package on the way has inlined it too. These instances see to that, for
// entries of both kinds, and package cache has the same. The linker drops them.
var _, _ = New[[32]byte, uintptr], New[[5]byte, [64]byte]

// New returns a table's first engine. K and V must hold no pointers.
func New[K comparable, V any](o Options[K, V], capacity int) (*Engine[K, V], error) {
	s := shared[K, V]{Options: o, seats: newSeats(o.Env.Mode), plain: layout.Plain[K](), seed: maphash.MakeSeed()}
	if o.NoEvict {
		s.Env.Rules = policy.NewRules(policy.FIFO, 0) // which counts no hits and leaves no ghosts
	}
	if !s.plain {
		s.Env.Hasher.Prefix = false
	}
	s.byWords = s.plain && !s.Env.Hasher.Prefix && isWordy((*K)(nil))
	s.pins = !s.Env.Clock.MayPanic()
	e, err := s.newEngine(capacity)
	if err == nil && e.memory.huge {
		e.prefault()
	}
	return e, err
}

// CheckCapacity returns an error for a capacity that no engine can have.
func CheckCapacity(capacity int) error {
	if capacity < 1 || int64(capacity) > math.MaxInt32 {
		return engine.Invalid("MaxEntries is %d, outside 1 to %d", capacity, math.MaxInt32)
	}
	return nil
}

func (s *shared[K, V]) newEngine(capacity int) (*Engine[K, V], error) {
	if err := CheckCapacity(capacity); err != nil {
		return nil, err
	}
	e := &Engine[K, V]{shared: *s, capacity: capacity, balance: new(policy.Balance), memory: memory{ahead: new(engine.Prefaulter)}}
	batch := min(128, capacity/64/len(s.seats))
	if batch < 8 || s.Env.Mode.IsOwned() {
		batch = 0
	}
	e.occupancy = newOccupancy(capacity, len(s.seats), s.Shape.credits(batch), s.NoEvict, s.Env.Mode)
	if err := e.allocate(); err != nil {
		e.memory.unmap()
		return nil, err
	}
	e.Shape.apply(e.annex, e.bucket)
	if m := &e.memory; m.huge {
		m.ahead.Init(m.dense.Bytes(0, int(m.buckets)))
	}
	runtime.AddCleanup(e, memory.unmap, e.memory)
	return e, nil
}

// Successor returns the engine that replaces this one, or nil.
func (e *Engine[K, V]) Successor() *Engine[K, V] {
	if e.phase.open() {
		return nil
	}
	return e.successor.Load()
}

// Link is for engine.Current.
func (e *Engine[K, V]) Link() *engine.Link[Engine[K, V]] { return &e.successor }

// last returns the newest of the table's engines, or nil if the table is closed.
func (e *Engine[K, V]) last() *Engine[K, V] {
	for e != nil && !e.phase.open() {
		e = e.successor.Load()
	}
	return e
}

// Closed reports whether the table is.
func (e *Engine[K, V]) Closed() bool { return e.last() == nil }

// Cap returns the most entries that the table holds, or 0 if it is closed.
func (e *Engine[K, V]) Cap() int {
	e = e.last()
	if e == nil {
		return 0
	}
	return e.capacity
}

// Size returns the table's entries, expired or not, and the bytes of its mappings.
func (e *Engine[K, V]) Size() (entries int, mappedBytes int64) {
	if e.Closed() {
		return 0, 0
	}
	for e.Env.Observe(); e != nil; e = e.Successor() {
		if e.phase.retired() {
			continue
		}
		mappedBytes += e.memory.size()
		if e.NoEvict {
			entries = e.occupancy.entries()
		} else {
			entries += e.occupancy.entries()
		}
	}
	return entries, mappedBytes
}

// Count returns one of the table's counters.
func (e *Engine[K, V]) Count(counter int) int64 {
	return e.Env.Counters.Sum(counter) + e.seats.sum(counter)
}
