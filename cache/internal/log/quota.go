package log

import (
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
}

type quotaKind uint8

const (
	copyQuota quotaKind = iota
	uploadQuota
)

func (q *quota) init(kind quotaKind, limit int64) {
	q.kind, q.limit, q.turn, q.freed = kind, limit, make(chan struct{}, 1), make(chan struct{}, 1)
}

// errNoQuota sends an upload to the Go heap.
var errNoQuota = errors.New("the quota has no room, and none is coming")

// reserveQuota takes so many bytes of a quota. If asked to, it waits for them until ctx
// ends, or the uploads that have them stall. The caller holds nothing of this engine.
func (l *Log) reserveQuota(ctx context.Context, q *quota, bytes int64, wait bool) error {
	if !wait {
		select {
		case q.turn <- struct{}{}:
		default:
			return errNoQuota
		}
	} else if err := l.await(ctx, q.turn, nil, nil); err != nil {
		return err
	}
	defer func() { <-q.turn }()
	var watch flowWatch
	for !l.tryQuota(q, bytes) {
		if l.member != nil && l.patrol() {
			continue
		}
		var poll <-chan time.Time
		if l.member != nil || q.kind == uploadQuota { // other processes wake nobody, and nor does a stall
			poll = time.After(2 * time.Millisecond)
		}
		err := errNoQuota
		// A single owner could only be waiting for itself, from within another upload's reader.
		if q.kind == copyQuota || wait && !l.env.Mode.IsOwned() && !watch.stalled(q.received.Load()) {
			err = l.await(ctx, nil, q.freed, poll)
		}
		if err != nil {
			l.updateClaim(q, 0, 0)
			return err
		}
	}
	return nil
}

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

// await sleeps until it can send or receive, or the engine or ctx ends.
func (l *Log) await(ctx context.Context, send chan<- struct{}, receive <-chan struct{}, poll <-chan time.Time) error {
	for wait := (atomics.Backoff{}); ; wait.Wait() {
		select {
		case send <- struct{}{}:
			return nil
		case <-receive:
			return nil
		default:
		}
		if !atomics.Explored { // whose threads must not block
			break
		} else if l.state.Load() != open {
			return errSealed
		} else if poll != nil {
			wait.Wait()
			return nil
		}
	}
	select {
	case send <- struct{}{}:
	case <-receive:
	case <-poll:
	case <-l.sealed:
		return errSealed
	case <-ctx.Done():
		return ctx.Err()
	}
	return nil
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
