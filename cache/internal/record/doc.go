// Package record is the bytes of a Cache's log: how a budget is divided (Plan), and how
// entries lie in the data (Data). It has no locks, and does not know which records are live.
//
// Records begin at multiples of 8 bytes and never cross the end of a segment. Most
// entries are short, and have one:
//
//	| shape:4 bytes | key | value | padding | deadline:8, if timed |
//
// A long entry's payload is in pieces, the head and then fragments, and goes on in
// its chain if it is larger than a segment:
//
//	| head | payload | -> | fragment | payload | -> ...     | chunk | -> | chunk |
//
// Each piece moves by itself. So no size of entry wastes much of a segment, and
// emptying a segment never takes more room than it frees.
//
// # Invariant
//
// Pages may be released under a reader, and a file may be damaged, so any location and any
// byte may be garbage. Whatever they are, no method of Data leaves the data or fails to end.
package record
