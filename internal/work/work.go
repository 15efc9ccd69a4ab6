// Package work counts what the engines do, which noise cannot move as it does a time. It does
// so only under -tags work, for one goroutine at a time. Otherwise it compiles to nothing.
package work

// A Kind is something to count.
type Kind uint8

const (
	Records      Kind = iota // or a Table's slots, that a hand or a cursor has looked at
	BytesMoved               // by a cursor
	Headers                  // of segments, and words of a tree of deadlines, that have been read
	LockedReads              // those of them that were read under a lock of the whole cache
	LockTakes                // of such a lock
	SharedWrites             // to any other line that all processors write
	Kinds
)
