//go:build !sched

package atomics

import (
	"runtime"
	"sync"
	"sync/atomic"
	"time"
)

// Explored reports whether the schedule explorer is compiled in.
const Explored = false

type (
	Bool           = atomic.Bool
	Int32          = atomic.Int32
	Uint32         = atomic.Uint32
	Pointer[T any] = atomic.Pointer[T]
	// Mutex is for a lock that is held across a step of the explorer.
	Mutex = sync.Mutex
)

// Yield marks a place between plain memory accesses where the explorer may
// switch threads. It compiles to nothing.
func Yield() {}

// Backoff paces a goroutine that waits for another. The zero value is ready.
type Backoff struct{ waits int }

// Wait pauses before the caller looks again. It returns at once at first, since
// a running holder is done in nanoseconds. Then it yields and finally sleeps,
// since a holder that was descheduled needs a processor to finish.
func (b *Backoff) Wait() {
	const spins, yields, doublings = 100, 4, 10
	switch b.waits++; {
	case b.waits <= spins:
	case b.waits <= spins+yields:
		runtime.Gosched()
	default:
		b.waits = min(b.waits, spins+yields+doublings)
		time.Sleep(time.Microsecond << (b.waits - spins - yields))
	}
}

// Thread returns the number of the explorer's running thread, and 0 without it.
func Thread() int { return 0 }
