// Package arena allocates memory outside the Go heap. The garbage collector
// neither scans nor counts it, and it is freed all at once.
//
// An arena suits data that dies together, such as the scratch space of a
// request: allocate with [Make], [MakeSlice] and [MakeString], call
// [Arena.Reset] when the request ends, and keep the arena for the next one. It
// also suits one large table that lives as long as the process.
//
// # Layout
//
// An arena is a single mapping that never grows or moves. Allocations carry no
// header; only alignment separates them.
//
//	0                        Used                                Size
//	| allocation | pad | ... | freed by Reset | never touched      |
//	                           zeroed on reuse  zero, and takes no RAM
//
// # Ownership
//
// Arena memory must hold no Go pointers, because the collector would not see
// them. The typed functions refuse a type that has any, with [ErrPointers].
// Link allocations to each other by [Offset] or by index.
//
// Every pointer, slice and string that an arena returns is a view of its memory,
// and is valid until the next Reset or Close. Nothing enforces that: after Reset
// a view shows another allocation, and after Close touching it crashes the
// process or reads another mapping. Test with -tags invariants or -race, under
// which Reset poisons what it frees. Only Close unmaps an arena, so one that is
// dropped without it is a leak.
//
// Allocation is safe for concurrent use and lock-free. Reset and Close must not
// run at the same time as an allocation. The race detector does not see accesses
// to arena memory.
//
// # Files
//
// [MapFile] makes an arena of a file, so that processes can share it and its
// contents outlast them.
//
// # Costs
//
// An allocation is one compare-and-swap, plus clearing the bytes if they were
// used before. Goroutines that share an arena contend for that one word, so give
// each busy worker its own. The first allocation of a type inspects it, and
// allocates a few bytes on the Go heap to remember the answer. Reset takes
// constant time. New and Close are system calls and the first touch of a page is
// a fault, so reuse an arena rather than map one for each request.
//
// # Accounting
//
// Go's own statistics, heap profile and GOMEMLIMIT leave this memory out.
// [Mapped] returns the total, and [WriteProfile] shows who holds it. Package
// [github.com/offheap/offheap/arena/httpprof] serves that profile.
package arena
