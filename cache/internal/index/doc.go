// Package index maps hashes to locations in mapped memory. It knows nothing of
// keys: a lookup yields candidates, and the caller compares each with its key.
//
// A hash picks a bucket of one cache line. What the bucket's seven slots cannot
// hold goes to its skip list (Pugh, 1990), whose cells come from a pool and are
// sorted by an order, a second hash of the whole key. So even a constant first
// hash costs O(log n) a lookup.
//
//	bucket  | slot 0 | ... | slot 6 | control |
//	                                     |
//	                                   root ------------> cell
//	                                   root --> cell ---> cell ---> cell
//
// Readers take nothing and write nothing. A writer holds the bucket's flag to
// fill an empty slot or to change the list. Anyone may empty or repoint a
// filled slot, by CAS. An entry stays in the slot or cell that it was first
// given, so that a reader on its way through cannot miss it.
package index
