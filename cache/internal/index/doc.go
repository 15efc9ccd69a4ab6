// Package index is a Cache's hash table. A key's hash picks a bucket, which is one cache
// line of seven slots and a latch. A slot locates a record, or is an evicted key's ghost.
// What a bucket cannot hold goes to its skip list.
//
// The index knows hashes and headers, but not keys: a search asks its caller which entry is
// the one. Its callers also take the latches, and keep the lists' free cells.
//
// # Invariant
//
// A slot changes only under its bucket's latch, apart from its count of hits, and each change
// advances its stamp. A record's memory is reused only after the slot that led to it has
// changed. So a reader that finds the slot the same after a copy has copied one whole entry.
package index
