// Package atomicpool has pools of fixed-size nodes outside the Go heap: [Pool]
// for values of a type that holds no pointers, [Buffers] for network I/O, and
// [Nodes], the array under both, for building linked structures. [Indexes] lends
// only the numbers, for nodes that lie in the caller's own arrays.
//
//	pool, err := atomicpool.New[Order](atomicpool.Options{Count: 1 << 20})
//	if err != nil {
//		return err
//	}
//	defer pool.Close()
//	h, order, ok := pool.Acquire()
//	if !ok {
//		return errBusy
//	}
//	order.Price = 100
//	pool.Release(h)
//
// Unlike a sync.Pool, a pool has a fixed size, keeps its nodes through garbage
// collections, and gives the collector nothing to scan.
//
// # Ownership and lifetime
//
// Acquire lends a node until Release, and names it by a [Handle]. A handle holds
// no pointer, so it can be kept in another node, a cache or a lockfree queue. Any
// goroutine may release it. Releasing a node happens before acquiring it again,
// as the race detector also sees.
//
// Handles are checked: one that was released, is another pool's or is zero gets a
// false result. Pointers and slices cannot be checked, and must not be used after
// Release or Close. Under -tags invariants or -race, Release fills the node with
// 0xDB, so that such a use reads nonsense.
//
// The collector cannot see lent pointers, so a pool that is dropped without Close
// stays mapped. Close may run at the same time as the pool's other methods. The
// zero Pool and the zero Buffers behave as closed ones.
//
// # Layout and costs
//
//	Pool     | state:64 value | state:64 value | ... | link:32 | ...
//	Buffers  | state:64, padded to 64 bytes | ... | link:32 | ... | buffer | buffer | ...
//
// A [State] has an in-use flag and a generation. The links thread a list of
// released nodes, and a cursor supplies the ones never used. A node takes RAM
// only once it, or a neighbour on its page, has been acquired.
//
// Acquire and Release are lock-free and allocate nothing. Goroutines are spread
// over stripes, each of which remembers a node. A goroutine that releases a node
// before it needs the next gets the same one back, for one uncontended CAS a
// call. One that holds several goes round its stripe's window of up to 32 nodes.
// Beyond that it uses the shared list, where goroutines contend. The windows are
// evenly spaced through the pool, so goroutines work on different cache lines if
// it has a few hundred nodes or more. The stripes take 4 to 32 KiB of heap.
package atomicpool
