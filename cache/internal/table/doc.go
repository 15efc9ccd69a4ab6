// Package table is the engine of cache.Table: a hash table that keeps its entries
// in its buckets, so that a read waits for one cache miss.
// ../README.md has its words.
//
// # Reads
//
// A read takes nothing. It loads the home's latch, finds the slot, copies the
// value, and loads the latch again. Whoever frees or rewrites a slot invalidates
// the home's latch first, so the reader knows whether its copy is good. Last, it
// asks the engine's phase whether the memory was still the engine's. Until then it
// may be reading anything, and so bounds every number that it follows.
//
// # Writes
//
// A write takes a seat, its home's latch and, for a new key, a lane and its victim's
// latch. It only ever tries for them: if one is taken, it lets go of the others and
// starts again. Nobody waits, or tells the user of a removal, while holding anything.
// A single owner takes no seat or lane, and not its home's latch.
//
// A write takes effect with an atomic operation. A plain store would not do even on
// amd64, where the writer's next read could come before it.
//
// # Files
//
//	engine, memory            an engine's life, and its mappings
//	key, bucket, unsafe       how a key finds its bucket, and what that holds
//	read, scan                lookups and iteration
//	write, seat, slots        writes, and how entries get and lose slots
//	hand, lane, queue, ghost  eviction
//	due, occupancy            deadlines, and the count of entries
//	resize, rank              replacing an engine
//
// # Costs
//
// A third of the slots are empty, which is why large entries lie in nodes. One hit
// in six is away from home, and waits for a second cache miss.
package table
