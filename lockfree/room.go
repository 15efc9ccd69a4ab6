package lockfree

import (
	_ "sync/atomic" // lets the seam's operations inline
	"time"

	"github.com/offheap/offheap/internal/atomics"
)

// A room is where one side of a queue sleeps, in the Go scheduler, until the other
// side moves.
//
// A sleeper joins the line and then looks at the queue's positions. The other side
// moves its position and then looks at the line. So one always sees the other.
//
// The other side may be a Try call, which must not wait for the room's flag. So it
// only owes a wake-up, and whoever can take the flag pays. Each holder looks at the
// debt after letting go.
type room struct {
	inLine atomics.Int32 // changed under the flag
	owed   atomics.Int32
	flag   atomics.Bool

	line sleeper  // under the flag: the head of a circular list, oldest first
	idle *sleeper // under the flag: those not in use, linked by next

	// serve, if set, makes a sleeper's call for it before it is woken, as a channel
	// does. Otherwise each element would need a switch to its producer and another
	// to its consumer.
	serve func(*sleeper) bool

	spinner
}

// A sleeper stands for one waiting call. Whoever takes it out of the line owns it
// until the call has received from woken.
type sleeper struct {
	prev, next *sleeper  // prev is nil when it is not in the line
	woken      chan bool // says whether the call has been served
	timer      *time.Timer
	element    any // in a Queue[T], the *T that is pushed or popped
}

func newSleeper() *sleeper {
	s := &sleeper{woken: make(chan bool, 1), timer: time.NewTimer(Forever)}
	s.timer.Stop()
	return s
}

// init makes one sleeper, so that a lone waiter never allocates.
func (r *room) init(capacity int) {
	r.line.prev, r.line.next = &r.line, &r.line
	r.idle = newSleeper()
	r.spinner.init(capacity)
}

func (r *room) lock() {
	for backoff := (atomics.Backoff{}); r.flag.Load() || !r.tryLock(); {
		backoff.Wait()
	}
}

func (r *room) tryLock() bool { return r.flag.CompareAndSwap(false, true) }

func (r *room) unlock() {
	r.flag.Store(false)
	r.payDebt() //guard:debt-recheck
}

// borrow returns a sleeper that the caller must give back.
func (r *room) borrow() *sleeper {
	r.lock()
	s := r.idle
	if s != nil {
		r.idle = s.next
	}
	r.unlock()
	if s == nil {
		return newSleeper()
	}
	return s
}

func (r *room) giveBack(s *sleeper) {
	r.lock()
	r.idle, s.next = s, r.idle
	r.unlock()
}

func (r *room) join(s *sleeper) {
	r.lock()
	s.prev, s.next = r.line.prev, &r.line
	s.prev.next, s.next.prev = s, s
	r.inLine.Add(1)
	r.unlock()
}

// remove takes s out of the line. The caller holds the flag.
func (r *room) remove(s *sleeper) {
	s.prev.next, s.next.prev = s.next, s.prev
	s.prev = nil
	r.inLine.Add(-1)
}

// wait ends a stay in the line, when s is woken or the timeout passes. It reports
// whether the call was served.
func (r *room) wait(s *sleeper, timeout time.Duration) bool {
	if timeout == Forever {
		return s.receive()
	}
	if timeout > 0 && !atomics.Explored {
		s.timer.Reset(timeout)
		defer s.timer.Stop()
		select {
		case served := <-s.woken:
			return served
		case <-s.timer.C:
		}
	}
	r.lock()
	taken := s.prev == nil
	if !taken {
		r.remove(s)
	}
	r.unlock()
	return taken && s.receive()
}

func (s *sleeper) receive() bool {
	for backoff := (atomics.Backoff{}); atomics.Explored && len(s.woken) == 0; {
		backoff.Wait() // the explorer's threads must not block
	}
	return <-s.woken
}

// wake follows each atomic move of the other side's position. It never waits.
func (r *room) wake() {
	if r.inLine.Load() > 0 {
		r.wakeSleepers(1)
	}
}

//go:noinline
func (r *room) wakeSleepers(n int32) {
	r.owed.Add(n)
	r.payDebt()
}

// payDebt wakes as many sleepers as are owed, unless another holds the flag.
func (r *room) payDebt() {
	for r.owed.Load() > 0 && r.tryLock() {
		s := r.takeOwed()
		r.flag.Store(false)
		if s != nil {
			s.woken <- r.serve != nil && r.serve(s)
		}
	}
}

// takeOwed removes the oldest sleeper, if a wake-up is still owed. The caller holds
// the flag, which alone allows the debt to fall.
func (r *room) takeOwed() *sleeper {
	s := r.line.next
	if s == &r.line {
		r.owed.Store(0) // whoever joins later looks at the positions for itself
		return nil
	}
	if r.owed.Load() == 0 {
		return nil
	}
	r.owed.Add(-1)
	r.remove(s)
	return s
}
