package lockfree

// NearWrap makes an unused queue's positions overflow at the end of its first lap.
func (q *Queue[T]) NearWrap() {
	lap := -q.core.oneLap
	q.core.head.Store(lap)
	q.core.tail.Store(lap)
	for i := range q.slots {
		q.slots[i].turn.Store(lap)
	}
}

// NearWrap makes an unused queue's counts overflow with its second element.
func (q *SPSC[T]) NearWrap() {
	const start = 1<<64 - 2
	for _, s := range []*side{&q.core.producer, &q.core.consumer} {
		s.count.Add(start)
		s.used, s.limit = start, start
	}
}

// Sleepers reports which sides of a queue have gone to sleep.
func (q *Queue[T]) Sleepers() (producer, consumer bool) { return q.core.sleepers() }
func (q *SPSC[T]) Sleepers() (producer, consumer bool)  { return q.core.sleepers() }

func (w *waitable) sleepers() (producer, consumer bool) {
	return w.producers.inLine.Load() > 0, w.consumers.inLine.Load() > 0
}

// StallPush claims a slot for a zero element, and returns the rest of the push.
func (q *Queue[T]) StallPush() (resume func()) {
	i, lap, _ := q.core.claim(&q.core.tail, empty)
	return func() { q.core.publish(&q.slots[i].turn, lap) }
}
