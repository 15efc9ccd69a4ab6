package lockfree

import (
	"errors"
	_ "sync/atomic" // lets the seam's operations inline
	"time"

	"github.com/offheap/offheap/arena"
	"github.com/offheap/offheap/internal/atomics"
)

// An SPSC is a bounded first-in first-out queue between a single producer and a
// single consumer: one goroutine at a time may push, and one at a time may pop.
// Any goroutine may call Len, Cap and Close.
//
// A push or pop takes effect, for a whole batch, when it advances its side's
// count. A batch may leave out slots or elements that arrive while it is being
// copied. The Try calls are wait-free.
type SPSC[T any] struct {
	core   spscCore
	values []T
}

type spscCore struct {
	waitable
	capacity           int
	producer, consumer side
	_                  pad
}

// A side is the producer's or the consumer's end of the ring. It may use as many
// slots as the other has passed to it, so the consumer's count starts at the
// capacity. Only differences between counts matter, so they may wrap.
type side struct {
	_     pad
	count atomics.Uint64 // grows by one for each slot passed to the other side
	_     pad

	// The rest is private to the side's goroutine.
	index int    // of the next slot
	used  uint64 // slots passed on so far
	limit uint64 // the other side's count when last loaded
}

// NewSPSC returns an empty queue. T must not hold pointers.
func NewSPSC[T any](o Options) (*SPSC[T], error) {
	a, err := mapRegion[T](o, sizeOf[T]())
	if err != nil {
		return nil, err
	}
	q := new(SPSC[T])
	if q.values, err = arena.MakeSlice[T](a, o.Capacity); err != nil {
		return nil, errors.Join(err, a.Close())
	}
	q.core.capacity = o.Capacity
	q.core.consumer.count.Store(uint64(o.Capacity))
	q.core.start(a, o.Capacity)
	return q, nil
}

// TryPush adds v, or reports that there is no room: the queue is full or closed.
func (q *SPSC[T]) TryPush(v T) bool {
	c := &q.core
	if c.reserve(&c.producer, &c.consumer, 1) == 0 {
		return false
	}
	q.values[c.producer.index] = v
	c.publish(1)
	return true
}

// TryPop removes the oldest element, or reports that there is none.
func (q *SPSC[T]) TryPop() (T, bool) {
	if c := &q.core; c.reserve(&c.consumer, &c.producer, 1) != 0 {
		v := q.values[c.consumer.index]
		if c.recycle(1) {
			return v, true
		}
	}
	var zero T
	return zero, false
}

// TryPushBatch adds as many of src as fit, in order, and returns their number.
func (q *SPSC[T]) TryPushBatch(src []T) int {
	c := &q.core
	n := c.reserve(&c.producer, &c.consumer, len(src))
	if n == 0 {
		return 0
	}
	if first := copy(q.values[c.producer.index:], src[:n]); first < n {
		copy(q.values, src[first:n])
	}
	c.publish(n)
	return n
}

// TryPopBatch moves up to len(dst) of the oldest elements to dst, and returns
// their number. If it races with Close, it may zero more of dst than that.
func (q *SPSC[T]) TryPopBatch(dst []T) int {
	c := &q.core
	n := c.reserve(&c.consumer, &c.producer, len(dst))
	if n == 0 {
		return 0
	}
	if first := copy(dst[:n], q.values[c.consumer.index:]); first < n {
		copy(dst[first:n], q.values)
	}
	if !c.recycle(n) {
		clear(dst[:n])
		return 0
	}
	return n
}

// Push adds v, waiting up to timeout for room. It returns ErrTimeout or
// ErrClosed if it did not add v.
func (q *SPSC[T]) Push(v T, timeout time.Duration) error {
	if q.TryPush(v) {
		return nil
	}
	return q.core.await(&q.core.producers, timeout, func() bool { return q.TryPush(v) }, q.core.isFull)
}

// Pop removes the oldest element, waiting up to timeout for one. It returns
// ErrTimeout or ErrClosed if it removed none.
func (q *SPSC[T]) Pop(timeout time.Duration) (T, error) {
	v, ok := q.TryPop()
	if ok {
		return v, nil
	}
	err := q.core.await(&q.core.consumers, timeout, func() bool {
		v, ok = q.TryPop()
		return ok
	}, q.core.isEmpty)
	return v, err
}

// PushBatch adds all of src, which may exceed the capacity, waiting up to
// timeout in all. It returns the number added, and ErrTimeout or ErrClosed if
// that is less than len(src).
func (q *SPSC[T]) PushBatch(src []T, timeout time.Duration) (int, error) {
	n := q.TryPushBatch(src)
	if n == len(src) {
		return n, nil
	}
	try := func() bool {
		added := q.TryPushBatch(src[n:])
		n += added
		return added > 0
	}
	for d := newDeadline(timeout); n < len(src); {
		if err := q.core.await(&q.core.producers, d.left(), try, q.core.isFull); err != nil {
			return n, err
		}
	}
	return n, nil
}

// PopBatch is like TryPopBatch, but waits up to timeout for the first element.
// It returns ErrTimeout or ErrClosed if it removed none, unless dst is empty.
func (q *SPSC[T]) PopBatch(dst []T, timeout time.Duration) (int, error) {
	n := q.TryPopBatch(dst)
	if n > 0 || len(dst) == 0 {
		return n, nil
	}
	err := q.core.await(&q.core.consumers, timeout, func() bool {
		n = q.TryPopBatch(dst)
		return n > 0
	}, q.core.isEmpty)
	return n, err
}

// Len returns the number of elements, and 0 after Close. While other calls are
// under way it is an estimate between 0 and Cap.
func (q *SPSC[T]) Len() int {
	if !q.core.open.Load() {
		return 0
	}
	return q.core.len()
}

// Cap returns the capacity that the queue was made with.
func (q *SPSC[T]) Cap() int { return len(q.values) }

// Close discards the elements, returns their memory to the OS, and ends every
// wait with ErrClosed. A second Close returns ErrClosed.
func (q *SPSC[T]) Close() error { return q.core.close() }

// reserve returns how many slots s may use from its index on, up to want.
func (c *spscCore) reserve(s, other *side, want int) int {
	if !c.open.Load() {
		return 0
	}
	if int(s.limit-s.used) < want {
		s.limit = other.count.Load()
	}
	atomics.Yield() // before the caller's copy
	return min(int(s.limit-s.used), want)
}

// pass gives n reserved slots to the other side. The addition is also the fence
// before the look at the sleeper.
func (c *spscCore) pass(s *side, n int) {
	s.used += uint64(n)
	if s.index -= c.capacity - n; s.index < 0 {
		s.index += c.capacity
	}
	s.count.Add(uint64(n))
}

func (c *spscCore) publish(n int) {
	c.pass(&c.producer, n)
	c.consumers.wake()
}

// recycle frees n slots that the caller has read, and reports whether they were
// intact.
func (c *spscCore) recycle(n int) bool {
	c.pass(&c.consumer, n)
	c.producers.wake()
	return c.intact() //guard:spsc-close
}

// len is exact for the producer and the consumer, whose own count stands still.
func (c *spscCore) len() int {
	popped := c.consumer.count.Load() - uint64(c.capacity)
	return int(min(c.producer.count.Load()-popped, uint64(c.capacity)))
}

func (c *spscCore) isEmpty() bool { return c.len() == 0 }
func (c *spscCore) isFull() bool  { return c.len() == c.capacity }
