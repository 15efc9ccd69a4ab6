// Package space accounts for the memory of a Cache's log: which segments are free, open, queued,
// parts of chains or pages of the index, how much of each is garbage, and which of the lists' cells
// are free. It looks at no record and no slot.
//
// A Space has what anyone may read, and the counts that anyone may add to. The rest is under one
// lock. [Space.TryLock] returns the [Queues], which alone can change it.
//
// # Invariant
//
// Each segment is in exactly one place:
//
//	Segments = free + open + the queues' lengths + the chunks of loose chains + pages
//
// A holder of the lock may be killed after any store. So a segment's kind, which changes in one
// store, is the truth, and [Queues.Rebuild] derives every list and count from the kinds.
package space
