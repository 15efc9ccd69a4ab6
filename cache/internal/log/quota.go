package log

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/offheap/offheap/internal/atomics"
)

// A quota bounds the bytes of unfinished writes. Its waiters sleep, and are served
// in the order in which they came. Copies and uploads have one each, so that a slow
// reader cannot hold up a Set.
type quota struct {
	kind  quotaKind
	limit int64
	used  atomics.Int64 // by this handle
	turn  chan struct{} // full while someone is first in line
	freed chan struct{} // wakes that one
	// received counts the bytes that this handle's large uploads have read.
	received atomics.Int64
	// stalled is closed, and replaced, by the first in line when it finds that they read no more.
	stalled atomics.Pointer[chan struct{}]
}

type quotaKind uint8

const (
	copyQuota quotaKind = iota
	uploadQuota
)

func (q *quota) init(kind quotaKind, limit int64) {
	q.kind, q.limit, q.turn, q.freed = kind, limit, make(chan struct{}, 1), make(chan struct{}, 1)
	stalled := make(chan struct{})
	q.stalled.Store(&stalled)
}

// errNoQuota sends an upload to the Go heap.
var errNoQuota = errors.New("the quota has no room, and none is coming")

// A patience says how long a write waits for a quota, unless its context ends.
type patience uint8

const (
	waitAlways patience = iota
	waitNever
	// These are until the uploads that have the quota stall. Then all who have received nothing
	// stop waiting, but of the others only the first, since it will need memory.
	waitWhileEmpty
	waitInLine
)

// reserveQuota takes so many bytes of a quota. The caller holds nothing of this engine.
func (l *Log) reserveQuota(ctx context.Context, q *quota, bytes int64, p patience) error {
	var giveUp chan struct{}
	if p == waitNever {
		giveUp = closedChannel
	} else if p == waitWhileEmpty {
		giveUp = *q.stalled.Load()
	}
	if first, err := l.await(ctx, q.turn, giveUp, nil); !first {
		return cmp.Or(err, errNoQuota)
	}
	defer func() { <-q.turn }()
	var watch flowWatch
	for !l.tryQuota(q, bytes) {
		if l.member != nil && l.patrol() {
			continue
		}
		var poll <-chan time.Time
		if l.member != nil || p != waitAlways { // other processes wake nobody, and nor does a stall
			poll = time.After(2 * time.Millisecond)
		}
		err := errNoQuota
		if p != waitAlways && watch.stalled(q.received.Load()) {
			next := make(chan struct{})
			close(*q.stalled.Swap(&next))
		} else if p != waitNever {
			_, err = l.await(ctx, nil, q.freed, poll)
		}
		if err != nil {
			l.updateClaim(q, 0, 0)
			return err
		}
	}
	return nil
}

var closedChannel = func() chan struct{} {
	c := make(chan struct{})
	close(c)
	return c
}()

// A flowWatch tells the first upload in line whether room is coming. Uploads that move
// hold the others back, which bounds their memory. Those that have all but stopped must
// not, or a few idle clients would stop everyone.
type flowWatch struct {
	since time.Time
	bytes int64 // received by then
}

// Uploads have stalled if they receive less than this between them, in this time.
const leastFlowBytes, flowPeriod = 64 << 10, 250 * time.Millisecond

func (w *flowWatch) stalled(received int64) bool {
	if w.since.IsZero() || received-w.bytes >= leastFlowBytes {
		w.since, w.bytes = time.Now(), received
	}
	return time.Since(w.since) >= flowPeriod && !atomics.Explored
}

// await sleeps until it can send or receive, or the engine or ctx ends. It prefers to send.
func (l *Log) await(ctx context.Context, send chan<- struct{}, receive <-chan struct{}, poll <-chan time.Time) (sent bool, err error) {
	for wait := (atomics.Backoff{}); ; wait.Wait() {
		select {
		case send <- struct{}{}:
			return true, nil
		default:
		}
		select {
		case <-receive:
			return false, nil
		default:
		}
		if !atomics.Explored { // whose threads must not block
			break
		} else if l.state.Load() != open {
			return false, errSealed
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
	case <-l.sealed:
		err = errSealed
	case <-ctx.Done():
		err = ctx.Err()
	}
	return sent, err
}

// tryQuota is for the first in line.
func (l *Log) tryQuota(q *quota, bytes int64) bool {
	if l.member != nil {
		return l.updateClaim(q, bytes, 0)
	}
	if q.used.Load()+bytes > q.limit {
		return false
	}
	q.used.Add(bytes)
	return true
}

func (l *Log) releaseQuota(q *quota, bytes int64) {
	q.used.Add(-bytes)
	l.updateClaim(q, 0, bytes)
	select {
	case q.freed <- struct{}{}:
	default:
	}
}

// A claim is a member's part of a quota, under the queues' flag.
type claim struct {
	used, wanted int64
	ticket       uint32 // its place in the line of members that want more; it wraps
	// check is a hash of the rest. Without it, others would wait for good on a damaged
	// claim of an idle member.
	check uint32
}

func (c *claim) sum(place int, kind quotaKind) uint32 {
	const odd = 0x9e3779b97f4a7c15
	sum := uint64(2*place) + uint64(kind)
	for _, word := range [...]uint64{uint64(c.ticket), uint64(c.used), uint64(c.wanted)} {
		sum = (sum ^ sum>>32 + word + 1) * odd
	}
	return uint32(sum >> 32)
}

// updateClaim tells the other members, if there are any, of this one's use of a
// quota. Unless some bytes have been released, it also says how many the first in
// its own line wants, and takes them if there is room after those who came before.
func (l *Log) updateClaim(q *quota, wanted, released int64) (granted bool) {
	w := writer{tidying: wanted == 0}
	if l.member == nil || !l.lockLane(&w) {
		return false
	}
	defer l.unlock(&w)
	l.lockQueues(&w)
	defer l.unlockQueues()
	own := &l.member.rows[l.place()].claims[q.kind]
	if own.check != own.sum(l.place(), q.kind) {
		*own = claim{}
	}
	defer func() { own.check = own.sum(l.place(), q.kind) }()
	if own.used = q.used.Load(); released > 0 {
		return false
	}
	if own.wanted == 0 {
		l.shared.serial++
		own.ticket = uint32(l.shared.serial)
	}
	own.wanted = wanted
	total := wanted + q.used.Load()
	for i := range l.member.rows {
		c := &l.member.rows[i].claims[q.kind]
		if c == own || c.used|c.wanted == 0 || c.check != c.sum(i, q.kind) {
			continue
		}
		if total += c.used; int32(c.ticket-own.ticket) < 0 {
			total += c.wanted
		}
	}
	if granted = total <= q.limit; granted {
		own.used, own.wanted = q.used.Add(wanted), 0
	}
	return granted
}
