package table

import (
	"errors"
	"math"

	"github.com/offheap/offheap/arena"
	"github.com/offheap/offheap/atomicpool"
	"github.com/offheap/offheap/cache/internal/engine"
	"github.com/offheap/offheap/cache/internal/skiplist"
	"github.com/offheap/offheap/internal/atomics"
)

// memory is an engine's mappings. The dense one has the nodes and then the buckets, and due
// has the deadlines. The sparse one has the rest, and is mostly never touched.
type memory struct {
	dense, due, sparse *arena.Arena
	buckets            arena.Offset       // in the dense one
	blocks, lists      arena.Offset       // in the sparse one
	huge               bool               // the dense one has huge pages that are faulted late
	ahead              *engine.Prefaulter // of the nodes
}

func (m memory) arenas() [3]*arena.Arena { return [...]*arena.Arena{m.dense, m.due, m.sparse} }

func (m memory) size() (n int64) {
	for _, a := range m.arenas() {
		n += int64(a.Size())
	}
	return n
}

func (m memory) unmap() {
	m.ahead.Wait()
	for _, a := range m.arenas() {
		if a != nil {
			a.Close() // nobody is left to tell of a failure
		}
	}
}

func (m memory) release() (err error) {
	m.ahead.Wait()
	for _, a := range m.arenas() {
		err = errors.Join(err, a.Release(0, a.Size()))
	}
	return err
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
	// The first writes with a TTL touch the deadlines all over, and on huge pages each would wait
	// for a long fault. Up to this size, small pages cost reads nothing. At 8 million entries they cost a fifth.
	const hugeDueFromBytes = 16 << 20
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
	m.huge = e.Env.Prefaults(dense)
	m.dense, err = e.Env.Map(nodes*nodeBytes+headerBytes+buckets*stride, dense >= hugeFromBytes)
	if err != nil {
		return err
	}
	m.due, err = e.Env.Map(dueTreeBytes(buckets*bucketSlots), annex*sizeOf[dueWord]() >= hugeDueFromBytes)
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
	var errs [5]error
	e.cellPool, errs[0] = atomicpool.NewIndexes(m.sparse, cellPool)
	e.nodePool, errs[1] = atomicpool.NewIndexes(m.sparse, nodePool)
	m.blocks = arena.Offset(m.sparse.Used())
	errs[2] = e.blocks.init(m.sparse, queueBlocks, mode)
	m.lists = arena.Offset(m.sparse.Used())
	errs[3] = e.lists.Init(m.sparse, int(homes), int(cells), skiplist.MaxLevels, mode)
	errs[4] = e.due.init(m.due, buckets*bucketSlots, e.NoEvict, mode)
	return errors.Join(errs[:]...)
}

// prefault makes resident what a fill would touch, apart from the deadlines and all but the first nodes.
func (e *Engine[K, V]) prefault() {
	m, capacity := &e.memory, int64(e.capacity)
	listed := capacity / 64 // a little more than a full table has
	m.ahead.Start(0)
	engine.Prefault(m.dense.Bytes(m.buckets, int((int64(e.annex)+listed)/bucketSlots)*int(e.bucketBytes())))
	engine.Prefault(m.sparse.Bytes(m.lists, int(skiplist.Bytes(int64(e.homes), listed, skiplist.MaxLevels))))
	if !e.NoEvict {
		engine.Prefault(m.sparse.Bytes(m.blocks, int(blocksBytes(blocksFor(capacity, e.lanes.queues())))))
	}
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
