//go:build sched

package atomics

import (
	"runtime"
	"sync/atomic"
)

// Explored reports whether the schedule explorer is compiled in.
const Explored = true

// An Event is what a thread is about to do when it reports to the Scheduler.
type Event uint8

const (
	Operation Event = iota // an atomic operation
	Plain                  // a plain access, marked by Yield
	Waiting                // nothing, until another thread has run
)

// A Scheduler decides which thread runs. internal/sched has the only one.
type Scheduler interface {
	// Step returns when the calling thread may go on.
	Step(Event)
	// Thread returns the number of the running thread.
	Thread() int
}

var scheduler Scheduler

// SetScheduler hands every operation in the process to s. With nil, the types
// below are plain atomics. No other goroutine may be using them.
func SetScheduler(s Scheduler) { scheduler = s }

func step() {
	if scheduler != nil {
		scheduler.Step(Operation)
	}
}

// Yield marks a place between plain memory accesses where the explorer may
// switch threads.
func Yield() {
	if scheduler != nil {
		scheduler.Step(Plain)
	}
}

// Backoff paces a goroutine that waits for another. The zero value is ready.
type Backoff struct{ _ int }

// Wait lets the other threads run before the caller looks again.
func (b *Backoff) Wait() {
	if scheduler != nil {
		scheduler.Step(Waiting)
	} else {
		runtime.Gosched()
	}
}

// Spinning is always true, since the explorer's threads must not block.
func (b *Backoff) Spinning() bool { return true }

// Thread returns the number of the explorer's running thread, and 0 without it.
func Thread() int {
	if scheduler != nil {
		return scheduler.Thread()
	}
	return 0
}

// Each type has the size, alignment and methods of its namesake in sync/atomic.
type (
	Bool           struct{ v atomic.Bool }
	Int32          struct{ v atomic.Int32 }
	Int64          struct{ v atomic.Int64 }
	Uint32         struct{ v atomic.Uint32 }
	Uint64         struct{ v atomic.Uint64 }
	Pointer[T any] struct{ v atomic.Pointer[T] }
)

func (x *Bool) Load() bool       { step(); return x.v.Load() }
func (x *Bool) Store(v bool)     { step(); x.v.Store(v) }
func (x *Bool) Swap(v bool) bool { step(); return x.v.Swap(v) }
func (x *Bool) CompareAndSwap(old, v bool) bool {
	step()
	return x.v.CompareAndSwap(old, v)
}

func (x *Int32) Load() int32        { step(); return x.v.Load() }
func (x *Int32) Store(v int32)      { step(); x.v.Store(v) }
func (x *Int32) Swap(v int32) int32 { step(); return x.v.Swap(v) }
func (x *Int32) Add(v int32) int32  { step(); return x.v.Add(v) }
func (x *Int32) And(v int32) int32  { step(); return x.v.And(v) }
func (x *Int32) Or(v int32) int32   { step(); return x.v.Or(v) }
func (x *Int32) CompareAndSwap(old, v int32) bool {
	step()
	return x.v.CompareAndSwap(old, v)
}

func (x *Int64) Load() int64        { step(); return x.v.Load() }
func (x *Int64) Store(v int64)      { step(); x.v.Store(v) }
func (x *Int64) Swap(v int64) int64 { step(); return x.v.Swap(v) }
func (x *Int64) Add(v int64) int64  { step(); return x.v.Add(v) }
func (x *Int64) And(v int64) int64  { step(); return x.v.And(v) }
func (x *Int64) Or(v int64) int64   { step(); return x.v.Or(v) }
func (x *Int64) CompareAndSwap(old, v int64) bool {
	step()
	return x.v.CompareAndSwap(old, v)
}

func (x *Uint32) Load() uint32         { step(); return x.v.Load() }
func (x *Uint32) Store(v uint32)       { step(); x.v.Store(v) }
func (x *Uint32) Swap(v uint32) uint32 { step(); return x.v.Swap(v) }
func (x *Uint32) Add(v uint32) uint32  { step(); return x.v.Add(v) }
func (x *Uint32) And(v uint32) uint32  { step(); return x.v.And(v) }
func (x *Uint32) Or(v uint32) uint32   { step(); return x.v.Or(v) }
func (x *Uint32) CompareAndSwap(old, v uint32) bool {
	step()
	return x.v.CompareAndSwap(old, v)
}

func (x *Uint64) Load() uint64         { step(); return x.v.Load() }
func (x *Uint64) Store(v uint64)       { step(); x.v.Store(v) }
func (x *Uint64) Swap(v uint64) uint64 { step(); return x.v.Swap(v) }
func (x *Uint64) Add(v uint64) uint64  { step(); return x.v.Add(v) }
func (x *Uint64) And(v uint64) uint64  { step(); return x.v.And(v) }
func (x *Uint64) Or(v uint64) uint64   { step(); return x.v.Or(v) }
func (x *Uint64) CompareAndSwap(old, v uint64) bool {
	step()
	return x.v.CompareAndSwap(old, v)
}

func (x *Pointer[T]) Load() *T     { step(); return x.v.Load() }
func (x *Pointer[T]) Store(v *T)   { step(); x.v.Store(v) }
func (x *Pointer[T]) Swap(v *T) *T { step(); return x.v.Swap(v) }
func (x *Pointer[T]) CompareAndSwap(old, v *T) bool {
	step()
	return x.v.CompareAndSwap(old, v)
}

// A Mutex lets the explorer run other threads while one waits for it.
type Mutex struct{ held atomic.Bool }

func (m *Mutex) Lock() {
	for wait := (Backoff{}); !m.held.CompareAndSwap(false, true); {
		wait.Wait()
	}
}

func (m *Mutex) Unlock() { m.held.Store(false) }
