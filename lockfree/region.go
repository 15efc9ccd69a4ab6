package lockfree

import (
	"errors"
	"fmt"
	"math"
	"runtime"
	_ "sync/atomic" // lets the seam's operations inline

	"github.com/offheap/offheap/arena"
	"github.com/offheap/offheap/asm"
	"github.com/offheap/offheap/internal/atomics"
	"github.com/offheap/offheap/internal/layout"
	"github.com/offheap/offheap/internal/stripe"
)

// ErrClosed reports the use of a stack or queue after Close.
var ErrClosed = errors.New("lockfree: closed")

// Options configures a [Stack], [Queue] or [SPSC].
type Options struct {
	// Capacity is the exact number of elements that fit, from 1 to 2^31-1.
	Capacity int
	// Memory says how they are mapped.
	Memory arena.Options

	_ [0]func()
}

// pad keeps words that different goroutines write off each other's cache lines.
type pad [stripe.Bytes]byte

// A region is a container's mapping. Close only releases its pages, so a call
// that is under way may go on to read any bytes, but cannot fault. Each
// call therefore checks that the region is open after it has copied an element
// out, and keeps the region alive until its last access.
type region struct {
	open  atomics.Bool
	arena *arena.Arena
}

// mapRegion maps slotBytes for each of o.Capacity elements of type T, and slack
// for aligning a second array.
func mapRegion[T any](o Options, slotBytes uint64) (*arena.Arena, error) {
	const slack = 8
	if err := layout.Check[T](); err != nil {
		return nil, fmt.Errorf("lockfree: %w", err)
	}
	if o.Capacity < 1 || o.Capacity > math.MaxInt32 {
		return nil, fmt.Errorf("lockfree: Capacity %d is outside 1 to %d", o.Capacity, math.MaxInt32)
	}
	if slotBytes > uint64((math.MaxInt-slack)/o.Capacity) {
		return nil, fmt.Errorf("lockfree: %d slots of %d bytes exceed the address space", o.Capacity, slotBytes)
	}
	return arena.New(o.Capacity*int(slotBytes)+slack, o.Memory)
}

// start opens the region, and has a unmapped when the container is collected.
func (r *region) start(a *arena.Arena) {
	r.arena = a
	r.open.Store(true)
	runtime.AddCleanup(r, func(a *arena.Arena) { a.Close() }, a)
}

// intact reports whether what the caller has just read was still an element.
func (r *region) intact() bool {
	asm.LoadFence()
	return r.open.Load()
}

func (r *region) close() error {
	if !r.open.CompareAndSwap(true, false) {
		return ErrClosed
	}
	err := r.arena.Release(0, r.arena.Size())
	runtime.KeepAlive(r)
	return err
}
