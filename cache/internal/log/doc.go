// Package log is the Cache's engine: an index of cache-line buckets over a log of
// records, all in one mapping and linked by offsets.
//
// # Glossary
//
//	entry    A key, its value and its deadline. Key and value are its payload.
//	record   Bytes of the log: a whole short entry, or a piece of a long one.
//	segment  The unit of memory. It is open while a lane appends to it, then
//	         closed, and free again once a cursor has passed all its records.
//	chunk    A segment that holds payload of one large entry, and never moves.
//	chain    An entry's chunks. A hold keeps it from being freed.
//	queue    Closed segments and chains, oldest first: the window, or main.
//	slot     A word of the index. It locates an entry, or is an evicted key's ghost.
//	bucket   Seven slots and a latch. What they cannot hold goes to a skip list.
//	lane     What one writer needs: open segments, cursors and a scratch record.
//	cursor   A lane's place in a closed segment that it is emptying.
//	hand     The cursors at the old ends of the queues, which evict.
//	garbage  Records that are dead, because no slot leads to them, or expired.
//	member   One handle on a mapping that processes share.
//
// # One Get
//
// A reader loads the bucket's latch and the slot, copies the record, and loads both
// again. An entry's memory is reused only after its slot has changed, so if the
// slot is the same, the copy is whole. See read.go.
//
// # One Set
//
//  1. Take a lane, and start to load the key's bucket (lane.go).
//  2. Meanwhile pay for the lane's last write, by compacting if there is enough
//     garbage (garbage.go) and otherwise by evicting (hand.go).
//  3. Take the bucket's latch, and look for the key (write.go).
//  4. Rewrite a record of the same size where it lies, or else append (append.go).
//  5. Store the slot. The write takes effect here.
//  6. Let go of the latch and the lane. Then tell the user of removals.
//
// # Flags
//
// A writer takes a lane, then one latch, then the flag of the queues, which is
// needed about once a segment. It waits for a lane or a latch with nothing held.
// An entry changes, moves or leaves only under its bucket's latch.
//
// Latches and the queues' flag name the lane that holds them, and a lane names its
// member. So when a process dies, whoever takes over its lane can put right what it
// was doing (repair.go).
//
// # Damage
//
// Pages may be released under a reader, and a file may be damaged. So every number
// that comes from the mapping is bounded where it is used (unsafe.go), and every
// loop over such numbers has a limit.
//
// The log of segments follows Segcache (Yang, Yue and Vinayak, NSDI 2021).
package log
