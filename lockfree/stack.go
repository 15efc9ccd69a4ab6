package lockfree

import (
	"errors"
	"runtime"

	"github.com/offheap/offheap/arena"
	"github.com/offheap/offheap/internal/atomics"
	"github.com/offheap/offheap/internal/freelist"
)

// A Stack is a bounded last-in first-out stack for any number of goroutines.
type Stack[T any] struct {
	core   stackCore
	values []T
}

// stackCore moves slots between two lists that share their links. A slot that is
// on neither belongs to the call that took it off, or has never been used.
type stackCore struct {
	region
	links []atomics.Uint32

	_          pad
	used, free freelist.List  // on one line, since every call updates both
	cursor     atomics.Uint32 // only grows; slots at or past it have never been used
	_          pad
}

// NewStack returns an empty stack. T must not hold pointers. It takes RAM only as
// it first grows.
func NewStack[T any](o Options) (*Stack[T], error) {
	a, err := mapRegion[T](o, sizeOf[T]()+sizeOf[atomics.Uint32]())
	if err != nil {
		return nil, err
	}
	s := new(Stack[T])
	if s.values, err = arena.MakeSlice[T](a, o.Capacity); err == nil {
		err = s.core.init(a, o.Capacity)
	}
	if err != nil {
		return nil, errors.Join(err, a.Close())
	}
	return s, nil
}

func (c *stackCore) init(a *arena.Arena, capacity int) (err error) {
	if c.links, err = arena.MakeSlice[atomics.Uint32](a, capacity); err != nil {
		return err
	}
	c.start(a)
	return nil
}

// TryPush adds v, or reports that there is no room: the stack is closed, or each
// slot holds an element or is in the hands of another call. It is lock-free, and
// takes effect when it links v at the top.
func (s *Stack[T]) TryPush(v T) bool {
	i, ok := s.core.takeFree()
	if !ok {
		return false
	}
	s.values[i] = v
	s.core.put(&s.core.used, i)
	return true
}

// TryPop removes the newest element, or reports that there is none. It is
// lock-free, and takes effect when it unlinks the top.
func (s *Stack[T]) TryPop() (T, bool) {
	if i, ok := s.core.take(&s.core.used); ok {
		v := s.values[i]
		if s.core.recycle(i) {
			return v, true
		}
	}
	var zero T
	return zero, false
}

// Cap returns the capacity that the stack was made with.
func (s *Stack[T]) Cap() int { return len(s.values) }

// Close discards the elements and returns their memory to the OS. A second
// Close returns ErrClosed.
func (s *Stack[T]) Close() error { return s.core.close() }

func (c *stackCore) take(from *freelist.List) (uint32, bool) {
	if !c.open.Load() {
		return 0, false
	}
	i, ok := from.Pop(atomics.Shared, c.links)
	runtime.KeepAlive(c)
	atomics.Yield() // before the caller's copy
	return i, ok
}

// takeFree prefers a slot that has been used, whose page is resident.
func (c *stackCore) takeFree() (uint32, bool) {
	for {
		// The cursor is read first. If it was at the end by then, an empty list
		// means that there was an instant with no slot to be had.
		next := c.cursor.Load()
		if i, ok := c.take(&c.free); ok {
			return i, true
		}
		if int(next) == len(c.links) || !c.open.Load() {
			return 0, false
		}
		if c.cursor.CompareAndSwap(next, next+1) {
			atomics.Yield() // before the caller's copy
			return next, true
		}
	}
}

func (c *stackCore) put(to *freelist.List, i uint32) {
	to.Push(atomics.Shared, c.links, i)
	runtime.KeepAlive(c)
}

// recycle frees a slot that the caller has read, and reports whether it was intact.
func (c *stackCore) recycle(i uint32) bool {
	c.put(&c.free, i)
	return c.intact() //guard:stack-close
}
