// Package table is the engine of cache.Table: a hash table that keeps its entries
// in its buckets, so that a read waits for one cache miss.
//
// # Glossary
//
//	engine  One mapping of a fixed capacity. Resize and Reset replace it by another.
//	bucket  A header of one cache line, and then eight slots.
//	slot    The place of one entry. An entry stays in its slot for as long as it
//	        stays in the engine, so a reader cannot miss it.
//	node    Where an entry too large for a slot lies. The slot has its number.
//	home    The bucket that a key's hash picks. Its latch guards the key's entry,
//	        wherever that lies, and no write needs the latch of any other bucket
//	        but its victim's home.
//	tag     A slot's byte in the header: its state, and a little of its key's hash.
//	away    An entry whose home was full lies in one of the next two buckets.
//	annex   If they were full too, it lies in the annex, which has a slot for each
//	        cell of the homes' skip lists. So the capacity holds whatever the keys.
//	ghost   What the home remembers of an evicted key, for the policy.
//	seat    What a writer holds throughout a write. It keeps the memory mapped, and
//	        comes with counters and a spare.
//	spare   Where readers find an entry while its slot is being rewritten.
//	lane    A copy of the policy's queues, which one writer uses at a time.
//	turn    A run of new keys that one seat puts in one lane.
//	hand    The code that takes slots from the heads of a lane's queues.
//	census  The count of entries, which holds them to the capacity.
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
//
// A write takes effect with an atomic operation. A plain store would not do even on
// amd64, where the writer's next read could come before it.
//
// # Files
//
//	engine, key, bucket, unsafe  the memory, and how a key finds its bucket
//	read, scan                   lookups and iteration
//	write, seat, slots           writes, and how entries get and lose slots
//	hand, lane, queue, ghost     eviction
//	due, census, pool            deadlines, the count, and free numbers
//	resize                       replacing an engine
//
// # Costs
//
// A third of the slots are empty, which is why large entries lie in nodes. One hit
// in six is away from home, and waits for a second cache miss.
package table
