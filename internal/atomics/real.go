//go:build !sched

package atomics

import (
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

const spins, doublings = 100, 10

// Wait pauses before the caller looks again. It spins for some 20 µs at first, since a running
// holder is soon done. Then it sleeps, since a holder that was descheduled needs a processor to
// finish. It never yields: among busy goroutines, the back of Go's run queue is 100 ms away.
func (b *Backoff) Wait() {
	if b.Spinning() {
		pause(1 + b.waits/5)
	} else {
		time.Sleep(2 * time.Microsecond << (b.waits - spins))
	}
	b.waits = min(b.waits+1, spins+doublings-1)
}

// Spinning reports whether the next Wait will not sleep.
func (b *Backoff) Spinning() bool { return b.waits < spins }

// Thread returns the number of the explorer's running thread, and 0 without it.
func Thread() int { return 0 }
