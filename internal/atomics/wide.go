//go:build !sched && !(386 || arm || mips || mipsle)

package atomics

import "sync/atomic"

type (
	Int64  = atomic.Int64
	Uint64 = atomic.Uint64
)
