// Package log is the Cache's engine: an index of cache-line buckets over a log of
// records, all in one mapping and linked by offsets. ../README.md has its words.
//
// Four packages own the parts: record the bytes, index the buckets, space the segments,
// and roster the members. This one has the calls that need several of them.
//
//	Log        one handle's state, its reads, and the entry points of the rest
//	writer     one call that holds locks, and what any such call may do to an entry
//	change     one write of a value; quickSet is its usual case, in a straight line
//	inflow     the source of a value that is still arriving
//	reclaimer  makes room: decides what to compact and what to evict
//	resizer    grows and shrinks the index
//	cursor     empties one segment, for the reclaimer or a migration
//	Leases     says which keys the members of a shared cache are loading
//	migration  moves a sealed engine's entries to its successor
//	recovery   repairs what a killed member has left
//	memory     gives the pages back, once nothing uses them
//
// # One Get
//
// A reader loads the bucket's latch and the slot, copies the record, and loads both
// again. An entry's memory is reused only after its slot has changed, so if the
// slot is the same, the copy is whole.
//
// # One Set
//
//  1. Lock a lane, and start to load the key's bucket.
//  2. Meanwhile make room for the lane's last write, by compacting if there is enough
//     garbage and otherwise by evicting.
//  3. Take the bucket's latch, and look for the key.
//  4. Rewrite a record of the same size where it lies, or else append.
//  5. Store the slot. The write takes effect here.
//  6. Let go of the latch and the lane. Then tell the user of removals.
//
// # Locks
//
// A writer takes a lane, then a latch, then the lock of the queues, which is
// needed about once a segment. It waits for a lane or a latch with nothing held. Only the
// resizer has several latches, and it waits for none of them.
// An entry changes, moves or leaves only under its bucket's latch.
//
// Latches and the queues' lock name the lane that holds them, and a lane names its
// member. So when a process dies, whoever takes over its lane can put right what it
// was doing.
//
// # Damage
//
// Pages may be released under a reader, and a file may be damaged. So every number
// that comes from the mapping is bounded where it is used, and every loop over such
// numbers has a limit.
//
// The log of segments follows Segcache (Yang, Yue and Vinayak, NSDI 2021).
package log
