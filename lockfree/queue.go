package lockfree

import (
	"errors"
	"math/bits"
	"runtime"
	_ "sync/atomic" // lets the seam's operations inline
	"time"

	"github.com/offheap/offheap/arena"
	"github.com/offheap/offheap/internal/atomics"
	"github.com/offheap/offheap/internal/race"
)

// A Queue is a bounded first-in first-out queue for any number of producers and
// consumers.
//
// A call claims the next slot, copies its element and then passes the slot on.
// A producer that stalls in between hides the elements behind its own, and a
// consumer that stalls there stops producers when they come round to its slot.
type Queue[T any] struct {
	core  queueCore
	slots []slot[T]
}

// A slot's turn names the call that may use it next: | lap | 0... | full:1 |,
// with the lap placed as in a position. Zeroed memory is an empty queue.
//
//	lap, empty -> lap, full     the producer that claimed it  store  publishes the value
//	lap, full  -> lap+1, empty  the consumer that claimed it  store  has read the value
type slot[T any] struct {
	turn  atomics.Uint64
	value T
}

const empty, full = 0, 1

// queueCore holds the algorithm. Its head and tail are positions,
// | lap | index |, whose index has just enough bits to hold the capacity, so that
// no call divides. A stale CAS fails unless its goroutine slept through 2^63
// elements or more.
type queueCore struct {
	waitable
	turns    turns
	capacity uint64
	oneLap   uint64
	token    race.Token

	_    pad
	head atomics.Uint64 // the next slot to pop
	_    pad
	tail atomics.Uint64 // the next slot to push
	_    pad
}

// NewQueue returns an empty queue. T must not hold pointers.
func NewQueue[T any](o Options) (*Queue[T], error) {
	a, err := mapRegion[T](o, sizeOf[slot[T]]())
	if err != nil {
		return nil, err
	}
	q := new(Queue[T])
	if q.slots, err = arena.MakeSlice[slot[T]](a, o.Capacity); err != nil {
		return nil, errors.Join(err, a.Close())
	}
	q.core.turns = turnsOf(q.slots)
	q.core.capacity = uint64(o.Capacity)
	q.core.oneLap = 1 << bits.Len(uint(o.Capacity))
	q.core.producers.serve = func(s *sleeper) bool { return q.TryPush(*s.element.(*T)) }
	q.core.consumers.serve = func(s *sleeper) (ok bool) {
		*s.element.(*T), ok = q.TryPop()
		return ok
	}
	q.core.start(a, o.Capacity)
	return q, nil
}

// TryPush adds v, or reports that the next slot is not free: the queue is full
// or closed, or a consumer is still reading that slot. It never waits. The order
// of elements is the order in which their slots were claimed.
func (q *Queue[T]) TryPush(v T) bool {
	i, lap, ok := q.core.claim(&q.core.tail, empty)
	if !ok {
		return false
	}
	s := &q.slots[i]
	s.value = v
	q.core.publish(&s.turn, lap)
	return true
}

// TryPop removes the oldest element, or reports that it is not there: the queue
// is empty or closed, or its producer is still writing it. It never waits.
func (q *Queue[T]) TryPop() (T, bool) {
	if i, lap, ok := q.core.claim(&q.core.head, full); ok {
		s := &q.slots[i]
		v := s.value
		if q.core.recycle(&s.turn, lap) {
			return v, true
		}
	}
	var zero T
	return zero, false
}

// Push adds v, waiting up to timeout for room. It returns ErrTimeout or
// ErrClosed if it did not add v.
func (q *Queue[T]) Push(v T, timeout time.Duration) error {
	if q.TryPush(v) {
		return nil
	}
	return q.await(&q.core.producers, &v, timeout, q.core.isFull)
}

// Pop removes the oldest element, waiting up to timeout for one. It returns
// ErrTimeout or ErrClosed if it removed none.
func (q *Queue[T]) Pop(timeout time.Duration) (T, error) {
	v, ok := q.TryPop()
	if ok {
		return v, nil
	}
	err := q.await(&q.core.consumers, &v, timeout, q.core.isEmpty)
	return v, err
}

// await waits in r to push or pop *v, which it keeps where others can serve it.
func (q *Queue[T]) await(r *room, v *T, timeout time.Duration, stuck func() bool) error {
	if !q.core.mayWait(timeout) {
		return q.core.failure()
	}
	s := r.borrow()
	defer r.giveBack(s)
	if s.element == nil {
		s.element = new(T)
	}
	*s.element.(*T) = *v
	err := q.core.awaitAs(s, r, timeout, func() bool { return r.serve(s) }, stuck)
	*v = *s.element.(*T)
	return err
}

// Len returns the number of elements, and 0 after Close. While other calls are
// under way it is an estimate between 0 and Cap.
func (q *Queue[T]) Len() int { return q.core.len() }

// Cap returns the capacity that the queue was made with.
func (q *Queue[T]) Cap() int { return len(q.slots) }

// Close discards the elements, returns their memory to the OS, and ends every
// wait with ErrClosed. A second Close returns ErrClosed.
func (q *Queue[T]) Close() error { return q.core.close() }

func (c *queueCore) split(position uint64) (index, lap uint64) {
	return position & (c.oneLap - 1), position &^ (c.oneLap - 1)
}

// claim moves end past its slot, if that slot is in the wanted state. The caller
// then owns the slot.
func (c *queueCore) claim(end *atomics.Uint64, want uint64) (index, lap uint64, ok bool) {
	for c.open.Load() {
		position := end.Load()
		index, lap = c.split(position)
		lead := int64(c.turns.at(index).Load() - (lap | want))
		if lead < 0 {
			break
		}
		next := position + 1
		if index+1 == c.capacity {
			next = lap + c.oneLap
		}
		// A turn that leads, like a CAS that fails, means that another call
		// has taken this position.
		if lead == 0 && end.CompareAndSwap(position, next) { //guard:queue-claim
			atomics.Yield() // before the caller's copy
			return index, lap, true
		}
	}
	runtime.KeepAlive(c)
	return 0, 0, false
}

// publish passes a slot to its consumer. It is the CAS in claim, and not this
// store, that is ordered before the look at the sleeper. So a sleeper judges by
// the positions, and not by the turns.
func (c *queueCore) publish(turn *atomics.Uint64, lap uint64) {
	c.token.Release()
	atomics.StoreRelease(turn, lap|full)
	c.consumers.wake()
}

// recycle passes a slot that the caller has read to the next lap's producer, and
// reports whether it was intact.
func (c *queueCore) recycle(turn *atomics.Uint64, lap uint64) bool {
	c.token.Acquire()
	atomics.StoreRelease(turn, lap+c.oneLap)
	c.producers.wake()
	return c.intact()
}

// isEmpty and isFull load the caller's own end first. It can only have moved
// forward by the second load, so a true result held at that instant.
func (c *queueCore) isEmpty() bool { return c.head.Load() == c.tail.Load() }
func (c *queueCore) isFull() bool  { return c.tail.Load() == c.head.Load()+c.oneLap }

func (c *queueCore) len() int {
	if !c.open.Load() {
		return 0
	}
	head, headLap := c.split(c.head.Load())
	tail, tailLap := c.split(c.tail.Load())
	return int(min((tailLap-headLap)/c.oneLap*c.capacity+tail-head, c.capacity))
}
