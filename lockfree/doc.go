// Package lockfree has bounded containers that live outside the Go heap, for
// element types that hold no pointers: a [Stack], a multi-producer
// multi-consumer [Queue], a single-producer single-consumer [SPSC] queue, and
// striped [Counters].
//
//	q, err := lockfree.NewQueue[Order](lockfree.Options{Capacity: 1024})
//	if err != nil {
//		return err
//	}
//	defer q.Close()
//	q.TryPush(Order{ID: 1})
//	order, err := q.Pop(time.Second)
//
// # Progress
//
// What happens to the others when a goroutine stalls in the middle of a call:
//
//	Stack     TryPush, TryPop   lock-free; the stalled call withholds one slot
//	SPSC      the Try calls     wait-free
//	Queue     TryPush, TryPop   never wait, but report full or empty on reaching
//	                            the stalled call's slot: not a lock-free queue
//	queues    Push, Pop         blocking
//	Counters  Add, Sum          wait-free
//
// A call that finds a goroutine asleep on the other side also wakes it, through the
// Go scheduler. In a Queue it first makes the sleeper's push or pop for it.
//
// # Waiting
//
// Push on a full queue and Pop on an empty one sleep in the Go scheduler until
// there is work, the timeout passes or the queue is closed. A sleeper holds no
// thread. They first spin for a few microseconds, if that has been paying off.
// While nobody sleeps, all this costs each call one load. Under testing/synctest,
// make a queue inside the bubble that waits on it, as you would a channel.
//
// A channel is the better choice when most calls wait, since it puts a goroutine to
// sleep more cheaply; and when you need select, a context, elements with pointers,
// or a close that lets consumers drain what is left.
//
// # Ownership and lifetime
//
// Stacks and queues copy elements in and out, and lend no memory. Pushing an
// element happens before popping it, as the race detector also sees, so an
// element may stand for heap data that is being handed over.
//
// Close discards the elements, wakes all waiters and returns the pages to the
// OS. It may run at the same time as any other call: such a push may succeed and
// such a pop may fail, and their elements are discarded with the rest. To drain a
// queue first, push an element that means "end". The address range is freed
// when the container is collected, closed or not. The zero value of a stack or
// queue behaves as a closed one.
//
// Counters instead live in the caller's arena, and last as long as it does.
//
// # Layout and costs
//
// Each container maps one arena, rounded up to pages, and keeps under 2 KiB on
// the heap. A queue also keeps an element and about 400 bytes for each call that
// waits, and reuses them. No call allocates otherwise.
//
//	Stack  | element | element | ... | link:32 | link:32 | ...   two CASes a call
//	Queue  | turn:64 element | turn:64 element | ...             one CAS a call
//	SPSC   | element | element | ...                             one atomic add a call or batch
//
// The stack is Treiber's (1986), Queue is Dmitry Vyukov's bounded MPMC queue, and
// SPSC is Lamport's ring (1983) with each side caching the other's position.
package lockfree
