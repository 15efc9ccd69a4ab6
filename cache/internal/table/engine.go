package table

import (
	"errors"
	"hash/maphash"
	"math"
	"runtime"
	_ "sync/atomic" // lets the seam's operations inline

	"github.com/offheap/offheap/arena"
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

// memory is an engine's mappings. The dense one begins with the nodes or the
// buckets, and the sparse one is mostly never touched.
type memory struct {
	dense, sparse *arena.Arena
	buckets       arena.Offset       // in the dense one
	blocks, lists arena.Offset       // in the sparse one
	huge          bool               // the dense one has huge pages that are faulted late
	ahead         *engine.Prefaulter // of the nodes
}

func (m memory) unmap() {
	for _, a := range []*arena.Arena{m.dense, m.sparse} {
		if a != nil {
			a.Close() // nobody is left to tell of a failure
		}
	}
}

func (m memory) release() error {
	m.ahead.Wait()
	return errors.Join(m.dense.Release(0, m.dense.Size()), m.sparse.Release(0, m.sparse.Size()))
}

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

// prefault makes resident what a fill would touch, apart from the deadlines, and the nodes
// that come later.
func (e *Engine[K, V]) prefault() {
	m, capacity := &e.memory, int64(e.capacity)
	listed := capacity / 64 // a little more than a full table has
	m.ahead.Init(m.dense.Bytes(0, int(m.buckets)), 0)
	engine.Prefault(m.dense.Bytes(m.buckets, int((int64(e.annex)+listed)/bucketSlots)*int(e.bucketBytes())))
	engine.Prefault(m.sparse.Bytes(m.lists, int(skiplist.Bytes(int64(e.homes), listed, skiplist.MaxLevels))))
	if !e.NoEvict {
		engine.Prefault(m.sparse.Bytes(m.blocks, int(blocksBytes(blocksFor(capacity, e.lanes.queues())))))
	}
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
	e := &Engine[K, V]{shared: *s, capacity: capacity, balance: new(policy.Balance)}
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
	runtime.AddCleanup(e, memory.unmap, e.memory)
	return e, nil
}

// homesFor returns how many homes suit a capacity. With fewer, more entries are away
// or listed, and with more, more slots are empty.
func homesFor(capacity int64) int64 {
	const entriesInTenBuckets = 54
	// Slots have 32 bits, and the annex may need one for each entry and each home.
	most := (math.MaxUint32 - capacity - 1<<12) / (bucketSlots + 1)
	return min((10*capacity+entriesInTenBuckets-1)/entriesInTenBuckets, most)
}

func (e *Engine[K, V]) allocate() (err error) {
	const largeFromBytes, hugeFromBytes = 2 << 20, 4 << 20
	capacity, mode := int64(e.capacity), e.Env.Mode
	homes := e.Shape.homes(homesFor(capacity))
	// A writer may hold a node or a cell that is no entry's yet, or any more.
	inHand := 2 * int64(len(e.seats))
	cells := capacity + homes + inHand // a list may keep an empty root
	annex := (homes + farthest) * bucketSlots
	buckets := (annex+cells)/bucketSlots + 1
	var nodes, queueBlocks int64
	nodePool, cellPool := poolOf(0, 0, mode), poolOf(cells, 0, mode)
	if !e.inline() {
		nodePool = poolOf(capacity+inHand, len(e.seats), mode)
		nodes = int64(nodePool.Cap())
	}
	if !e.NoEvict {
		e.lanes = newLanes(e.capacity, e.Shape.lanes(), mode)
		queueBlocks = blocksFor(annex+cells, e.lanes.queues())
	}
	stride, nodeBytes := int64(e.bucketBytes()), sizeOf[entry[K, V]]()
	if nodeBytes > math.MaxInt64/4/max(1, nodes) {
		return engine.Invalid("the size is beyond the address space")
	}
	e.homes, e.annex = uint64(homes), slot(annex)
	e.large = homes*stride >= largeFromBytes && !atomics.Explored
	e.coldBytes = headerBytes
	if e.large {
		e.coldBytes = e.bucketBytes()
	}

	m, dense := &e.memory, nodes*nodeBytes+homes*stride
	m.huge, m.ahead = e.Env.Prefaults(dense), new(engine.Prefaulter)
	m.dense, err = e.Env.Map(nodes*nodeBytes+headerBytes+buckets*stride+dueTreeBytes(buckets*bucketSlots),
		dense >= hugeFromBytes)
	if err != nil {
		return err
	}
	m.sparse, err = e.Env.Map(int64(len(e.seats))*sizeOf[spare[K, V]]()+blocksBytes(queueBlocks)+
		skiplist.Bytes(homes, cells, skiplist.MaxLevels)+int64(cellPool.Bytes())+int64(nodePool.Bytes()), false)
	if err != nil {
		return err
	}
	if e.nodes, err = arena.MakeSlice[entry[K, V]](m.dense, int(nodes)); err != nil {
		return err
	}
	if m.buckets, err = m.dense.Alloc(int(buckets*stride), headerBytes); err != nil {
		return err
	}
	e.setBuckets(m.dense.Bytes(m.buckets, int(buckets*stride)))
	if e.spares, err = arena.MakeSlice[spare[K, V]](m.sparse, len(e.seats)); err != nil {
		return err
	}
	var errs [4]error
	e.cellPool, errs[0] = atomicpool.NewIndexes(m.sparse, cellPool)
	e.nodePool, errs[1] = atomicpool.NewIndexes(m.sparse, nodePool)
	m.blocks = arena.Offset(m.sparse.Used())
	errs[2] = e.blocks.init(m.sparse, queueBlocks, mode)
	m.lists = arena.Offset(m.sparse.Used())
	errs[3] = e.lists.Init(m.sparse, int(homes), int(cells), skiplist.MaxLevels, mode)
	return errors.Join(errors.Join(errs[:]...), e.due.init(m.dense, buckets*bucketSlots, e.NoEvict, mode))
}

// poolOf describes a pool of nodes, cells or blocks. One too large for an int fails to be mapped.
func poolOf(count int64, stripes int, mode atomics.Mode) atomicpool.IndexOptions {
	return atomicpool.IndexOptions{Count: int(min(max(1, count), math.MaxInt)), Stripes: stripes, SingleOwner: mode.IsOwned()}
}

// noStripe is for a pool that is seldom used, or used with no seat at hand.
const noStripe = -1

// take cannot fail, since each pool is made large enough.
func take(pool *atomicpool.Indexes, stripe int) uint32 {
	i, ok := pool.Acquire(stripe)
	if !ok {
		panic("cache: a table's pool has run out")
	}
	return uint32(i)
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
		mappedBytes += int64(e.memory.dense.Size()) + int64(e.memory.sparse.Size())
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
