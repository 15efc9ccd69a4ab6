package log

import (
	"runtime"

	"github.com/offheap/offheap/asm"
	"github.com/offheap/offheap/cache/internal/engine"
	"github.com/offheap/offheap/cache/internal/expiry"
	"github.com/offheap/offheap/cache/internal/index"
	"github.com/offheap/offheap/cache/internal/keyhash"
	"github.com/offheap/offheap/cache/internal/policy"
	"github.com/offheap/offheap/cache/internal/record"
	"github.com/offheap/offheap/cache/internal/skiplist"
	"github.com/offheap/offheap/internal/atomics"
	"github.com/offheap/offheap/internal/stripe"
	"github.com/offheap/offheap/internal/work"
)

// A quickSet is what nearly every Set does, in a straight line. Whatever else it meets, it
// leaves untouched for a change and the reclaimer, which can do all of this too.
//
// It stays pinned to its processor, so that Go does not deschedule it while it holds a
// lock. So nothing here waits, allocates or runs the user's code.
type quickSet struct {
	key           string
	value         []byte
	hash          uint64
	deadline, now expiry.Deadline
	id            uint8 // of its lane
	restoring     bool  // see Restore
	paid          bool  // it has paid its lane's debt
	processor     int
}

// try reports whether it has stored the entry.
func (q *quickSet) try(l *Log) (stored bool) {
	l.env.Announce()
	q.processor = stripe.Pin()
	number := (q.processor + l.laneOffset) & (len(l.lanes) - 1)
	ln := &l.lanes[number]
	q.id = uint8(number + 1)
	if l.state.Load() != open || !ln.tryLock(l) {
		stripe.Unpin()
		return false
	}
	route := l.index.Route(q.hash)
	at := l.index.Address(route, q.hash)
	if ln.reclaimDebt > l.credit || ln.indexDue(l) {
		l.index.At(at).Prefetch()
		q.paid = true
		left := q.evict(l, ln)
		if left > 0 {
			if !q.pay(l, ln, left) {
				return false
			}
			route = l.index.Route(q.hash)
			at = l.index.Address(route, q.hash)
		}
	}
	ln.bucket = at
	b := l.index.At(at)
	if !b.Latch.TryLock(l.env.Mode, q.id) { //guard:quick-latch
		(&writer{log: l, lane: ln, pinned: true}).unlock()
		return false
	}
	var place *index.Place
	for m := b.Tags().Front(uint8(q.hash)) + b.Tags().Back(uint8(q.hash))<<index.FrontSlots; m != 0; m = m.Rest() {
		if p := b.First(m); p.Load().HasTag(q.hash) {
			place = p
			break
		}
	}
	switch {
	case l.state.Load() != open:
	case l.roster.Shared() && !q.isUncontested(l, b):
	case place == nil:
		stored = l.index.Route(q.hash) == route && q.insert(l, ln, b) //guard:insert-route
	case !q.restoring:
		stored = q.overwrite(l, ln, place)
	}
	if !stored {
		(&writer{log: l, lane: ln, bucket: b, pinned: true}).unlock()
		return false
	}
	l.env.Counters.AddPinned(q.processor, engine.Sets, 1)
	if !q.restoring && l.env.Loads.Busy(q.hash) { //guard:quick-outdate
		stripe.Unpin()
		l.env.Loads.Outdate(q.key, q.hash, l.env.Hasher.WholeOf(q.key, q.hash))
		stripe.Pin()
	}
	b.Latch.Unlock()
	atomics.StoreRelease(&ln.lock, 0)
	stripe.Unpin()
	l.env.Observe()
	runtime.KeepAlive(l)
	return true
}

// isUncontested reports whether the member may go on writing, and the key has no lease.
func (q *quickSet) isUncontested(l *Log, b *index.Bucket) bool {
	leased := l.mayHaveLeases(b, q.key, q.hash) //guard:quick-leases
	return !leased && !l.roster.Deposed()
}

// insert is for a key that has neither a slot nor a ghost.
func (q *quickSet) insert(l *Log, ln *lane, b *index.Bucket) bool {
	if state := b.Latch.Load(); state.Filter() != 0 && skiplist.MayHold(state, l.env.Hasher.Order(view(q.key), q.hash)) {
		return false
	}
	place := b.Vacancy(l.space.Balance().Now()) // first, so that little is kept across the call
	size, t := record.Location(record.ShortBytes(len(q.key)+len(q.value), q.deadline)), &ln.tails[l.firstQueue&1]
	if size > t.Room() {
		return false
	}
	if place == nil {
		place = q.listVacancy(l, ln)
		if place == nil {
			return false
		}
	}
	if q.deadline != expiry.Never {
		t.NoteDeadline(q.deadline)
		ln.noteDeadline(q.deadline)
	}
	ln.addDebt(l, size)
	ln.count(1, int64(len(q.key)+len(q.value)))
	if uint64(ln.unreportedEntries+leastSlack) > 2*leastSlack {
		ln.reportEntries(l)
	}
	at := t.Next()
	l.data.At(at).Put(record.ShortShape(len(q.key), len(q.value), q.deadline), q.key, q.value, q.deadline)
	t.Advance(at + size)
	place.Publish(l.env.Mode, index.LiveSlot(q.hash, at, 0))
	ln.cell = 0
	return true
}

func (q *quickSet) listVacancy(l *Log, ln *lane) *index.Place {
	w := writer{log: l, lane: ln, id: q.id, pinned: true}
	place := w.listVacancy(l.env.Hasher.Order(view(q.key), q.hash))
	if !w.pinned {
		q.processor = stripe.Pin()
	}
	return place
}

// overwrite is for a key that may be in the given slot, with a value of the same
// size that has not expired and will not do so sooner.
func (q *quickSet) overwrite(l *Log, ln *lane, place *index.Place) bool {
	old := place.Load()
	if !old.IsLive() {
		return false
	}
	r, s := l.data.At(old.Location()), record.ShortShape(len(q.key), len(q.value), q.deadline)
	r.Warm()
	if r.Shape() != s {
		return false
	}
	if d := r.Deadline(s); d > q.deadline || d <= q.now {
		return false
	}
	if keyhash.Fits(len(q.key)) {
		if r.FrontDiff(q.key)|r.BackDiff(q.key) != 0 {
			return false
		}
	} else if string(r.Key(s)) != q.key {
		return false
	}
	q.rewrite(l, ln, place, old, s)
	return true
}

// rewrite gives a short record, of the given slot and shape, a new value where it lies,
// which leaves no garbage, and counts a hit. Readers must neither see it half written nor
// wait. So meanwhile the slot points to a copy of the new record in the lane's scratch.
func (q *quickSet) rewrite(l *Log, ln *lane, place *index.Place, old index.Slot, s record.Shape) {
	if old.Hits() < l.env.Rules.MaxHits {
		old = old.WithHit()
	}
	if !l.env.Mode.IsOwned() { //guard:rewrite-scratch
		scratch := l.data.Scratch(q.id)
		l.data.At(scratch).Put(s, q.key, q.value, q.deadline)
		ln.rewritten, old = old.Location(), old.After(old)
		place.SetStamped(old.MovedTo(scratch))
		asm.StoreFence()
	}
	r := l.data.At(old.Location())
	r.SetDeadline(s, q.deadline)
	atomics.Yield()
	copy(r.Value(s), q.value)
	place.PublishStamped(l.env.Mode, old.After(old))
}

// evict pays a lane's debt by evicting short entries that have had no hits, while
// garbage is scarce. If that was not enough, it returns what is left of the allowance.
func (q *quickSet) evict(l *Log, ln *lane) (left int) {
	left = allowanceFor(len(q.key) + len(q.value))
	queue := l.firstQueue & 1
	if l.space.WindowShort() {
		queue = policy.Main
	}
	now := q.now
	if now == unread { // so any deadline may have passed
		now = expiry.Never - 1
	}
	if l.space.NextDue() <= max(now, l.space.Latest()) || !l.nearlyFull() || ln.muchDead(l) || ln.cursors[compactor].busy() {
		return left
	}
	c := &ln.cursors[queue]
	from, first := c.at, c.out
	q.evictUnread(l, ln, c, queue, now, first+uint32(left))
	victims, bytes := int64(c.out-first), int64(c.at-from)
	c.passed += bytes
	ln.victimBytes += bytes - 2*record.ShapeBytes*victims // about
	work.Add(work.Records, int(victims))
	ln.tally.Evicted[queue] += int32(victims)
	if queue == policy.Main {
		ln.tally.Passed += int32(victims)
	}
	l.env.Counters.AddPinned(q.processor, engine.Evictions, victims)
	if ln.tally.Due(int(l.space.Entries())) {
		ln.settle(l)
	}
	if ln.reclaimDebt <= l.credit && !ln.indexDue(l) {
		return 0
	}
	return max(1, left-int(victims))
}

// evictUnread moves a cursor over such entries, until it has paid the debt or its count is at most.
func (q *quickSet) evictUnread(l *Log, ln *lane, c *cursor, queue policy.Queue, now expiry.Deadline, most uint32) {
	ghost, small := ghostOf(l, queue), int64(0)
	if queue == policy.Main { // see policy's rule 11
		small = l.space.Sizes().Small() - entryOverhead + 2*record.ShapeBytes
	}
	for ln.reclaimDebt > 0 && c.out != most {
		if c.in-c.out <= lookahead/2 {
			c.lookAhead(l)
		}
		r := l.data.At(c.at)
		s := r.Shape()
		size := record.Location(s.ShortBytes())
		// The last record is left too, since its segment is then freed.
		if !s.IsLiveShort() || c.at+size >= c.end || int(size) > l.data.ShortBytes() || int64(size) < small {
			return
		} else if s.IsTimed() {
			if r.Deadline(s) <= now {
				return
			}
		}
		hash := c.hash()
		// If the route changes meanwhile, the slot will not be there.
		ln.bucket = l.index.Address(l.index.Route(hash), hash)
		b := l.index.At(ln.bucket)
		if !b.Latch.TryLock(l.env.Mode, q.id) {
			return
		}
		// Should another slot match first, the reclaimer looks further.
		place := b.First(b.Tags().Front(uint8(hash)) + b.Tags().Back(uint8(hash))<<index.FrontSlots)
		old := place.Load()
		if !old.LeadsToUnread(hash, c.at) { //guard:quick-victim
			b.Latch.Unlock()
			return
		}
		place.SetStamped(ghost.InPlaceOf(old))
		ln.count(-1, -int64(s.KeyBytes()+s.ValueBytes()))
		b.Latch.Unlock()
		c.at += size
		c.out++
		ln.reclaimDebt -= int64(size)
	}
}

// pay does the rest as any writer does. It has no removals to report. If it must wait, it lets
// go of everything and reports false.
func (q *quickSet) pay(l *Log, ln *lane, allowance int) bool {
	w := writer{log: l, lane: ln, id: q.id, now: q.now + 1, pinned: true}
	if !l.pins {
		w.unpin()
	}
	q.paid = reclaimer{&w}.pay(len(q.key)+len(q.value), allowance, q.restoring) == nil
	if !q.paid {
		w.unlock()
	} else if !w.pinned {
		q.processor = stripe.Pin()
	}
	return q.paid
}
