package engine

import (
	"errors"
	_ "sync/atomic" // lets the seam's operations inline

	"github.com/offheap/offheap/internal/atomics"
)

// A Replaceable is a pointer to an engine, which goes through these states:
//
//	open   -> sealed   Resize  it has a successor, and takes no more writes
//	sealed -> retired  Resize  its entries have all gone to the successor
//	open   -> retired  Reset   it has a successor, which is empty
//	any    -> retired  Close
//
// A read that misses in an engine goes on to its successor. A write that finds
// its engine sealed first moves its own key there. So a call may begin with any
// engine, however old.
type Replaceable[E any] interface {
	*E
	// Successor returns nil while the engine is open.
	Successor() *E
	// Link returns where the engine keeps its successor.
	Link() *Link[E]
	// Closed reports whether the last of its successors has retired, which is the
	// instant at which Close takes effect.
	Closed() bool
	// Drain moves a few entries of a sealed engine to its successor, and reports
	// whether none is left. Unless it is nil, report tells the user of removals.
	Drain() (done bool, report func())
	// Retire makes the engine miss, waits for its writers, and gives its pages
	// back. If successor is not nil, it first becomes the engine's.
	Retire(successor *E) error
}

// A Link leads from an engine to a later one. A call that has stalled can keep a retired
// engine reachable for long. If that still led to its own successor, it would keep every
// later one mapped too, so it leads to whichever is current instead.
type Link[E any] struct {
	next    atomics.Pointer[E]
	current atomics.Pointer[atomics.Pointer[E]]
}

// Store sets the successor.
func (k *Link[E]) Store(next *E) { k.next.Store(next) }

// Load returns the oldest later engine that may have entries, or nil if there is none.
func (k *Link[E]) Load() *E {
	if next := k.next.Load(); next != nil {
		return next
	}
	if current := k.current.Load(); current != nil {
		return current.Load()
	}
	return nil
}

// Current is the engine with which calls begin. The zero Current has none, and is
// closed.
type Current[E any, P Replaceable[E]] struct {
	atomics.Pointer[E]
	// busy is held for each step of a replacement, but never while the user's
	// code runs, since that may start another.
	busy atomics.Bool
}

// Closed reports whether Close has begun.
func (c *Current[E, P]) Closed() bool {
	e := c.Load()
	return e == nil || P(e).Closed()
}

// step calls f with the current engine, while no other step runs.
func (c *Current[E, P]) step(f func(P) error) error {
	for wait := (atomics.Backoff{}); !c.busy.CompareAndSwap(false, true); {
		wait.Wait()
	}
	defer c.busy.Store(false)
	if c.Closed() {
		return ErrClosed
	}
	return f(c.Load())
}

// forget is for an engine that has retired, and is no longer current.
func (c *Current[E, P]) forget(e P) {
	e.Link().current.Store(&c.Pointer)
	e.Link().next.Store(nil)
}

var errSealed = errors.New("the engine is being replaced")

// stepOpen is step for an open engine. It first finishes a Resize under way.
func (c *Current[E, P]) stepOpen(f func(P) error) error {
	for {
		err := c.step(func(e P) error {
			if e.Successor() != nil {
				return errSealed
			}
			return f(e)
		})
		if err != errSealed {
			return err
		}
		if err := c.drain(); err != nil {
			return err
		}
	}
}

// drain empties and retires the current engine, if it is sealed. It does so even
// if the user's code panics.
func (c *Current[E, P]) drain() (err error) {
	done, returned := false, false
	step := func() {
		var report func()
		err = c.step(func(e P) error {
			next := e.Successor()
			done = next == nil
			if done {
				return nil
			}
			done, report = e.Drain()
			if !done {
				return nil
			}
			c.Store(next)
			defer c.forget(e)
			return e.Retire(nil)
		})
		if report != nil {
			report()
		}
	}
	defer func() {
		// A clock that panics every time would never let the drain end.
		const mostPanics = 1 << 20
		for i := 0; !returned && !done && err == nil && i < mostPanics; i++ {
			tellQuietly(step, func(step func()) { step() })
		}
	}()
	for !done && err == nil {
		step()
	}
	returned = true
	return err
}

// Resize calls seal, which gives an open engine its successor or else changes
// nothing, and then moves the entries.
func (c *Current[E, P]) Resize(seal func(P) error) error {
	if err := c.stepOpen(seal); err != nil {
		return err
	}
	return c.drain()
}

// Reset replaces the engine by the empty one that fresh returns.
func (c *Current[E, P]) Reset(fresh func(P) (*E, error)) error {
	return c.stepOpen(func(e P) error {
		next, err := fresh(e)
		if err != nil {
			return err
		}
		err = e.Retire(next)
		c.Store(next)
		c.forget(e)
		return err
	})
}

// Close retires the engine, and its successor if it has one.
func (c *Current[E, P]) Close() error {
	return c.step(func(e P) error {
		if next := e.Successor(); next != nil {
			// The successor goes first, or a writer would take a key that had yet to
			// move for absent.
			return errors.Join(P(next).Retire(nil), e.Retire(nil)) //guard:close-order
		}
		return e.Retire(nil)
	})
}
