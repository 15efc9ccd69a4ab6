package log

import (
	"runtime"
	"time"

	"github.com/offheap/offheap/asm"
	"github.com/offheap/offheap/cache/internal/engine"
	"github.com/offheap/offheap/cache/internal/expiry"
	"github.com/offheap/offheap/cache/internal/keyhash"
	"github.com/offheap/offheap/cache/internal/policy"
	"github.com/offheap/offheap/cache/internal/skiplist"
	"github.com/offheap/offheap/internal/atomics"
	"github.com/offheap/offheap/internal/stripe"
)

// This file is the short path of a Set: what nearly every one does, in a straight
// line. Whatever else it meets, it leaves untouched for write.go and hand.go, which
// can do all of this too.
//
// The writer stays pinned to its processor, so that Go does not deschedule it while
// it holds a flag. So nothing here waits, allocates or runs the user's code.

// A quickSet is a Set on the short path. Passing its address costs each call far less
// than passing its fields.
type quickSet struct {
	key           string
	value         []byte
	hash          uint64
	deadline, now expiry.Deadline
	id            uint8 // of its lane
	restoring     bool  // see Restore
	processor     int
}

// Set stores an entry for a positive TTL.
func (l *Log) Set(key string, value []byte, ttl time.Duration) error {
	if l == nil {
		return engine.ErrClosed
	}
	var q quickSet
	q.key, q.value, q.deadline, q.now = key, value, expiry.Never, unread
	if h := &l.env.Hasher; keyhash.Fits(len(key)) && !h.Prefix {
		q.hash = keyhash.Join(h.Front(keyhash.Front(key)), h.Back(keyhash.Back(key)), len(key))
	} else {
		q.hash = h.Hash(view(key))
	}
	if ttl != expiry.Forever { // the cursors share this reading of the clock
		q.now = l.env.Clock.Now()
		q.deadline = q.now.Plus(ttl)
	}
	if len(q.key)+len(q.value) <= l.maxQuickBytes && l.setShort(&q) {
		return nil
	}
	_, err := l.put(q.key, q.value, q.deadline, q.now, nil, false)
	return err
}

// setShort reports whether it has stored the entry.
func (l *Log) setShort(q *quickSet) (stored bool) {
	l.env.Announce()
	q.processor = stripe.Pin()
	number := (q.processor + l.laneOffset) & (len(l.lanes) - 1)
	ln := &l.lanes[number]
	if q.id = uint8(number + 1); l.state.Load() != open || !l.takeLane(ln) {
		stripe.Unpin()
		return false
	}
	i := l.bucketOf(q.hash)
	b := l.bucketAt(i)
	if ln.owed > l.credit || l.shared.entries.Load()+ln.newEntries >= l.plan.MaxEntries {
		if b.prefetch(); !l.payShort(q, ln) {
			stripe.Unpin()
			l.pay(&writer{lane: ln, id: q.id, now: q.now + 1}) // which has no removals to report
			q.processor = stripe.Pin()
		}
	}
	if ln.bucket = i; !b.latch.TryLock(l.env.Mode, q.id) {
		stripe.Unpin()
		l.unlock(&writer{lane: ln})
		return false
	}
	var place *atomics.Uint64
	for m := b.tags().front(uint8(q.hash)) + 8*b.tags().back(uint8(q.hash)); m != 0; m &= m - 1 {
		if p := b.first(m); (p.Load()^q.hash)&uint64(tagMask) == 0 {
			place = p
			break
		}
	}
	switch {
	case l.state.Load() != open:
	case place == nil:
		stored = l.insertShort(q, ln, b)
	case !q.restoring:
		stored = l.rewriteShort(q, ln, place)
	}
	if !stored {
		stripe.Unpin()
		l.unlock(&writer{lane: ln, bucket: b})
		return false
	}
	l.env.Counters.AddPinned(q.processor, engine.Sets, 1)
	stripe.Unpin()
	if !q.restoring {
		if l.env.Loads.Outdate(q.key, q.hash); l.member != nil {
			l.revokeLeases(q.key, q.hash)
		}
	}
	b.latch.Unlock()
	atomics.StoreRelease(&ln.flag, 0)
	l.env.Observe()
	runtime.KeepAlive(l)
	return true
}

// insertShort is for a key that has neither a slot nor a ghost.
func (l *Log) insertShort(q *quickSet, ln *lane, b *bucket) bool {
	if state := b.latch.Load(); state.Filter() != 0 && skiplist.MayHold(state, l.env.Hasher.Order(view(q.key), q.hash)) {
		return false
	}
	place := b.vacancy(l.shared.balance.Now())
	s := shortShape(len(q.key), len(q.value), q.deadline)
	size, o := location(s.shortBytes()), &ln.open[l.firstQueue&1]
	if place == nil || size > o.rest() {
		return false
	}
	if s&timed != 0 {
		o.earliest = min(o.earliest, q.deadline)
		ln.noteDeadline(q.deadline)
	}
	l.owe(ln, size)
	l.count(ln, 1, int64(len(q.key)+len(q.value)))
	l.shareCount(ln)
	at := o.at
	l.recordAt(at).put(s, q.key, q.value, q.deadline)
	o.at = at + size
	l.publish(place, liveSlot(q.hash, at, 0))
	return true
}

// rewriteShort is for a key that may be in the given slot, with a value of the same
// size that has not expired and will not do so sooner.
func (l *Log) rewriteShort(q *quickSet, ln *lane, place *atomics.Uint64) bool {
	old := slot(place.Load())
	if old&live == 0 {
		return false
	}
	r, s := l.recordAt(old.location()), shortShape(len(q.key), len(q.value), q.deadline)
	if r.touch(); r.shape() != s {
		return false
	}
	if d := r.deadline(s); d > q.deadline || d <= q.now {
		return false
	}
	if keyhash.Fits(len(q.key)) {
		if r.frontDiff(q.key)|r.backDiff(q.key) != 0 {
			return false
		}
	} else if string(r.key(s)) != q.key {
		return false
	}
	l.rewrite(q, ln, place, old, s)
	return true
}

// rewrite gives a short record, of the given slot and shape, a new value where it lies,
// which leaves no garbage, and counts a hit. Meanwhile the slot points to a copy of the
// new record in the lane's scratch. So readers never see one half written, and never
// wait.
func (l *Log) rewrite(q *quickSet, ln *lane, place *atomics.Uint64, old slot, s shape) {
	if old.hits() < l.env.Rules.MaxHits {
		old += oneHit
	}
	if !l.env.Mode.IsOwned() {
		l.recordAt(l.scratchOf(q.id)).put(s, q.key, q.value, q.deadline)
		ln.home, old = old.location(), old.after(old)
		atomics.StoreRelease(place, uint64(old.movedTo(l.scratchOf(q.id))))
		asm.StoreFence()
	}
	r := l.recordAt(old.location())
	r.setDeadline(s, q.deadline)
	atomics.Yield()
	copy(r.value(s), q.value)
	l.env.Mode.Store(place, uint64(old.after(old)))
}

// payShort pays a lane's debt by evicting short entries that have had no hits, while
// garbage is scarce. It reports whether that was enough.
func (l *Log) payShort(q *quickSet, ln *lane) bool {
	sh, queue := l.shared, l.firstQueue&1
	if sh.windowShort.Load() {
		queue = policy.Main
	}
	now := q.now
	if now == unread { // so any deadline may have passed
		now = expiry.Never - 1
	}
	if sh.nextDue.Load() <= max(int64(now), sh.latest.Load()) || !l.nearlyFull() || l.muchDead(ln) || ln.cursors[compactor].busy() {
		return false
	}
	c, ghost := &ln.cursors[queue], l.ghost(queue)
	var victims, bytes int64
	for ; ln.owed > 0; victims++ {
		if c.in-c.out <= lookahead/2 {
			l.lookAhead(c)
		}
		r := l.recordAt(c.at)
		s := r.shape()
		size := location(s.shortBytes())
		// The last record is left too, since its segment is then freed.
		if s >= dead || c.at+size >= c.end || int(size) > l.shortBytes || r.deadline(s) <= now {
			break
		}
		hash := c.hash()
		i := l.bucketOf(hash)
		b := l.bucketAt(i)
		ln.bucket = i
		if !b.latch.TryLock(l.env.Mode, q.id) {
			break
		}
		// Should another slot match first, the general path looks further.
		place := b.first(b.tags().front(uint8(hash)) + 8*b.tags().back(uint8(hash)))
		old := slot(place.Load())
		if old&^stampMask != liveSlot(hash, c.at, 0) {
			b.latch.Unlock()
			break
		}
		atomics.StoreRelease(place, uint64(ghost|(old+oneStamp)&(stampMask|tagMask)))
		l.count(ln, -1, -int64(s.keyBytes()+s.valueBytes()))
		b.latch.Unlock()
		c.at, c.out, bytes, ln.owed = c.at+size, c.out+1, bytes+int64(size), ln.owed-int64(size)
	}
	c.passed += bytes
	ln.tally.Evicted[queue] += int32(victims)
	if queue == policy.Main {
		ln.tally.Passed += int32(victims)
	}
	l.env.Counters.AddPinned(q.processor, engine.Evictions, victims)
	if ln.tally.Due(int(sh.entries.Load())) {
		l.settle(ln)
	}
	return ln.owed <= l.credit && !l.crowded(ln)
}
