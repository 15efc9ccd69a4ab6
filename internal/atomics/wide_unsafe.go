//go:build !sched && (386 || arm || mips || mipsle)

package atomics

import (
	"sync/atomic"
	"unsafe"
)

// On a 32-bit processor, sync/atomic makes the operand of a 64-bit operation escape,
// so that it is aligned. Whatever is stored beside a pointer to it escapes too, such as
// a write's key and value. These types hide their address from that analysis.
//
// That is sound because no operation keeps the address, and because the compiler puts a
// variable that needs such alignment on the heap whether or not it escapes.
type (
	Int64  struct{ v atomic.Int64 }
	Uint64 struct{ v atomic.Uint64 }
)

func hide[T any](p *T) *T {
	address := uintptr(unsafe.Pointer(p))
	return *(**T)(unsafe.Pointer(&address))
}

func (x *Int64) Load() int64                        { return hide(&x.v).Load() }
func (x *Int64) Store(v int64)                      { hide(&x.v).Store(v) }
func (x *Int64) Swap(v int64) int64                 { return hide(&x.v).Swap(v) }
func (x *Int64) Add(delta int64) int64              { return hide(&x.v).Add(delta) }
func (x *Int64) And(mask int64) int64               { return hide(&x.v).And(mask) }
func (x *Int64) Or(mask int64) int64                { return hide(&x.v).Or(mask) }
func (x *Int64) CompareAndSwap(old, new int64) bool { return hide(&x.v).CompareAndSwap(old, new) }

func (x *Uint64) Load() uint64                        { return hide(&x.v).Load() }
func (x *Uint64) Store(v uint64)                      { hide(&x.v).Store(v) }
func (x *Uint64) Swap(v uint64) uint64                { return hide(&x.v).Swap(v) }
func (x *Uint64) Add(delta uint64) uint64             { return hide(&x.v).Add(delta) }
func (x *Uint64) And(mask uint64) uint64              { return hide(&x.v).And(mask) }
func (x *Uint64) Or(mask uint64) uint64               { return hide(&x.v).Or(mask) }
func (x *Uint64) CompareAndSwap(old, new uint64) bool { return hide(&x.v).CompareAndSwap(old, new) }
