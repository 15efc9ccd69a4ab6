// Package index is a Cache's hash table. A key's hash picks a bucket, which is one cache
// line of seven slots and a latch. A slot locates a record, or is an evicted key's ghost.
// What a bucket cannot hold goes to its skip list.
//
// Buckets and cells lie in pages, which are segments of the log's data. The number of pages
// changes under load; see resize.go.
//
// The index knows hashes and headers, but not keys: a search asks its caller which entry is
// the one. Its callers also take the latches, and keep the pages and the lists' free cells.
//
// # Invariant
//
// A slot changes only under its bucket's latch, apart from its count of hits, and each change
// advances its stamp. A record's memory is reused only after the slot that led to it has
// changed. So a reader that finds the slot the same after a copy has copied one whole entry.
//
// An entry is in the bucket to which its hash's Route leads. It is in another too only while one
// writer has both latched. So a reader that finds the route the same has looked in the right place.
package index
