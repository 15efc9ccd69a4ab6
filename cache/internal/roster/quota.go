package roster

import (
	"cmp"
	"context"
	"errors"
	_ "sync/atomic" // lets the seam's operations inline
	"time"

	"github.com/offheap/offheap/internal/atomics"
)

// A Quota bounds the bytes of unfinished writes, which no cursor can evict. Its waiters sleep,
// and are served in the order in which they came.
type Quota struct {
	used  atomics.Int64 // by this member
	kind  Kind
	limit int64
	peers Peers
	poll  bool // the peers wake nobody

	first  chan struct{} // full while someone is first in line
	freed  chan struct{} // wakes that one
	sealed <-chan struct{}

	received *atomics.Int64
	// stalled is closed, and replaced, by the first in line when it finds that nothing is received.
	stalled atomics.Pointer[chan struct{}]
}

// A Kind is what a quota is for. Copies and uploads have one each, so that a slow reader cannot
// hold up a Set.
type Kind uint8

const (
	Copies Kind = iota
	Uploads
)

// Peers are the other members, as the engine reaches them. Request and Report call the Roster's.
type Peers interface {
	Request(q *Quota, bytes int64) bool
	Report(q *Quota, waiting bool)
	// ReapDead undoes whatever dead members have left, and reports whether it found any.
	ReapDead() bool
}

// nobody is the Peers of a private cache.
type nobody struct{}

func (nobody) Report(*Quota, bool) {}
func (nobody) ReapDead() bool      { return false }

func (nobody) Request(q *Quota, bytes int64) bool {
	fits := q.used.Load()+bytes <= q.limit
	if fits {
		q.used.Add(bytes)
	}
	return fits
}

// Init readies a quota of so many bytes. peers is nil in a private cache, and flow is the
// Roster's. Every wait ends when sealed is closed.
func (q *Quota) Init(kind Kind, limit int64, peers Peers, flow *atomics.Int64, sealed <-chan struct{}) {
	q.kind, q.limit, q.received, q.sealed = kind, limit, flow, sealed
	q.peers, q.poll = cmp.Or[Peers](peers, nobody{}), peers != nil
	q.first, q.freed = make(chan struct{}, 1), make(chan struct{}, 1)
	stalled := make(chan struct{})
	q.stalled.Store(&stalled)
}

// Used returns the bytes that this member has reserved.
func (q *Quota) Used() int64 { return q.used.Load() }

// Received is told of the bytes that this member's large uploads read, at least each FlowBytes.
func (q *Quota) Received(bytes int) { q.received.Add(int64(bytes)) }

var (
	ErrSealed = errors.New("the engine takes no more writes")
	ErrNoRoom = errors.New("the quota has no room, and none is coming")
)

// A Patience says how long a write waits for a quota, unless its context ends.
type Patience uint8

const (
	WaitAlways Patience = iota
	WaitNever
	// These are until the uploads that have the quota stall. Then all who have received nothing
	// stop waiting, but of the others only the first, since it will need memory.
	WaitWhileEmpty
	WaitInLine
)

var closedChannel = func() chan struct{} {
	c := make(chan struct{})
	close(c)
	return c
}()

// Reserve takes so many bytes. The caller holds nothing of the engine.
func (q *Quota) Reserve(ctx context.Context, bytes int64, p Patience) error {
	var giveUp chan struct{}
	if p == WaitNever {
		giveUp = closedChannel
	} else if p == WaitWhileEmpty {
		giveUp = *q.stalled.Load()
	}
	first, err := q.await(ctx, q.first, giveUp, nil)
	if !first {
		return cmp.Or(err, ErrNoRoom)
	}
	defer func() { <-q.first }()
	var watch flowWatch
	for !q.peers.Request(q, bytes) {
		if q.peers.ReapDead() {
			continue
		}
		var poll <-chan time.Time
		if q.poll || p != WaitAlways { // a stall wakes nobody either
			poll = time.After(2 * time.Millisecond)
		}
		err := ErrNoRoom
		if p != WaitAlways && watch.stalled(q.received.Load()) {
			next := make(chan struct{})
			close(*q.stalled.Swap(&next))
		} else if p != WaitNever {
			_, err = q.await(ctx, nil, q.freed, poll)
		}
		if err != nil {
			q.peers.Report(q, false)
			return err
		}
	}
	return nil
}

// Release gives back what Reserve took.
func (q *Quota) Release(bytes int64) {
	q.used.Add(-bytes)
	q.peers.Report(q, true) // another call may be
	select {
	case q.freed <- struct{}{}:
	default:
	}
}

// await sleeps until it can send or receive, or the engine or ctx ends. It prefers to send.
func (q *Quota) await(ctx context.Context, send chan<- struct{}, receive <-chan struct{}, poll <-chan time.Time) (sent bool, err error) {
	for wait := (atomics.Backoff{}); ; wait.Wait() {
		select {
		case send <- struct{}{}:
			return true, nil
		default:
		}
		if isReady(receive) {
			return false, nil
		}
		if !atomics.Explored { // whose threads must not block
			break
		} else if isReady(q.sealed) {
			return false, ErrSealed
		} else if poll != nil {
			wait.Wait()
			return false, nil
		}
	}
	select {
	case send <- struct{}{}:
		sent = true
	case <-receive:
	case <-poll:
	case <-q.sealed:
		err = ErrSealed
	case <-ctx.Done():
		err = ctx.Err()
	}
	return sent, err
}

func isReady(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// Uploads have stalled if they receive less than FlowBytes between them in a flowPeriod.
const (
	FlowBytes  = 64 << 10
	flowPeriod = 250 * time.Millisecond
)

// A flowWatch tells the first upload in line whether room is coming. Uploads that move
// hold the others back, which bounds their memory. Those that have all but stopped must
// not, or a few idle clients would stop everyone.
type flowWatch struct {
	since time.Time
	bytes int64 // received by then
}

func (w *flowWatch) stalled(received int64) bool {
	if w.since.IsZero() || received-w.bytes >= FlowBytes {
		w.since, w.bytes = time.Now(), received
	}
	return time.Since(w.since) >= flowPeriod && !atomics.Explored
}
