// Package ring maps keys to nodes by consistent hashing, with its points packed
// into three or four bytes each, outside the Go heap.
//
// A node has many points on a circle of 2^32 positions. A key belongs to the node
// of the first point at or after the key's hash, so adding or removing a node
// moves only that node's keys. The [Scheme] says how names and keys are hashed:
// [Native] for a new system, or one that gives the answers of nginx, Pingora,
// twemproxy, libmemcached, gRPC, Envoy, HAProxy or groupcache. Each documents
// where it departs from this outline.
//
//   - [Ring] is one fixed set of points. It finds owners and replicas, follows
//     the health of its nodes, and makes subsets that share its memory.
//   - [Live] is the ring in service. It swaps rings under load and migrates
//     between two of them gradually, and its subsets follow.
//   - [Balancer] keeps every node's load within a factor of its share.
//   - [Plan] and [PlanFor] predict balance and memory. [Ring.Shares], [Moved]
//     and [Ring.Fingerprint] examine real rings exactly.
//
// # Memory
//
// The points are sorted and cut into buckets by the top bits of their hashes. A
// directory says where each bucket starts, so an entry need not hold those bits,
// and keeps the node's number in their place. A lookup reads the directory,
// guesses a position in the bucket, and compares the entries around it at once.
// Rings of at least 262,144 points, and 2,048 a node with the nodes rounded up to a
// power of two, afford a larger directory and 24-bit entries. The directory takes at
// least 4 bytes a node.
// The 64-bit points of GRPC and Envoy take four bytes more. Nodes, with
// their values, stay on the Go heap.
//
// A ring lends no memory. Close returns its pages to the OS at once, and the
// garbage collector gives back the address range later. A ring that is dropped
// without Close is freed when it is collected. Until the range is given back,
// Windows counts it against the commit limit.
//
// # Concurrency
//
// Every method may be called from any goroutine, also during Close. A Get writes
// to no shared memory and waits for nothing: it searches, and then checks that the
// ring was not closed meanwhile. Walks, batches and analyses cannot start again
// half-way, so they pin the points, and the last to leave a closed ring frees them.
//
// # Sources
//
// Karger and others, "Consistent Hashing and Random Trees" (1997); Mirrokni,
// Thorup and Zadimoghaddam, "Consistent Hashing with Bounded Loads" (2018);
// Cloudflare, "Saving 100 TB of RAM with math".
package ring
