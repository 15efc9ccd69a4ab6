package log

import (
	"iter"
	"math"
	"math/bits"

	"github.com/offheap/offheap/cache/internal/engine"
	"github.com/offheap/offheap/cache/internal/expiry"
	"github.com/offheap/offheap/cache/internal/skiplist"
)

// walk calls visit for each entry of bucket i, as skiplist's Walk does for cells.
// It is lock-free.
func (l *Log) walk(i uint64, visit func(*entry) bool, e *entry, end func(stands bool)) {
	ahead := l.bucketAt(min(i+4, uint64(len(l.buckets)-1)))
	b := l.bucketAt(i)
	for j := range b.slots {
		if s := slot(ahead.slots[j].Load()); s&live != 0 {
			l.prefetchRecord(s.location())
		}
		for stands := false; !stands; end(stands) {
			e.view = b.latch.View()
			s := slot(b.slots[j].Load())
			if s&live == 0 {
				break
			}
			stands = l.load(&b.slots[j], s, 0, e) && visit(e) || e.current()
		}
	}
	if b.latch.Load().Filter() == 0 {
		return
	}
	l.listOf(i).Walk(func(c skiplist.Cell, p *skiplist.Probe) bool {
		s := slot(l.lists.Slot(c).Load())
		if e.view = p.View; s&live == 0 {
			return p.View.Keep()
		}
		return l.load(l.lists.Slot(c), s, c, e) && visit(e) || e.current()
	}, end)
}

// An Item is a copy of an entry, which may have expired.
type Item struct {
	Key      []byte
	Value    []byte // nil unless it was asked for, and the entry is short
	Deadline expiry.Deadline
}

// A scan is the state of one pass through the index.
type scan struct {
	wanted     func(key []byte, deadline expiry.Deadline) bool
	withValues bool
	items      []Item // of one range of hashes
	bytes      []byte // of those items
	found      entry  // what collect is looking at
}

// hashRange returns the first and last hashes of bucket i.
func (l *Log) hashRange(i uint64) (first, last uint64) {
	start := func(i uint64) uint64 {
		quotient, remainder := bits.Div64(i, 0, uint64(len(l.buckets)))
		return quotient + min(remainder, 1)
	}
	if i+1 == uint64(len(l.buckets)) {
		return start(i), math.MaxUint64
	}
	return start(i), start(i+1) - 1
}

// collect adds the wanted entries whose hashes are from first to last. If exact is set,
// those are one bucket's.
func (l *Log) collect(s *scan, first, last uint64, exact bool) {
	before := len(s.items)
	standing, standingBytes := before, len(s.bytes)
	for i := l.bucketOf(first); i <= l.bucketOf(last); i++ {
		l.walk(i, func(e *entry) bool {
			whole, n := s.withValues && e.shape.isShort(), e.keyBytes
			if whole {
				n += e.valueBytes
			}
			longer, ok := l.appendPayload(s.bytes, e, 0, n)
			payload := longer[len(s.bytes):]
			if s.bytes = longer; !ok {
				return false
			}
			item := Item{Key: payload[:e.keyBytes], Deadline: e.deadline}
			if whole {
				item.Value = payload[e.keyBytes:]
			}
			if (exact || l.env.Hasher.Hash(item.Key)-first <= last-first) && s.wanted(item.Key, e.deadline) {
				s.items = append(s.items, item)
			} else {
				s.bytes = longer[:len(longer)-n]
			}
			return true
		}, &s.found, func(stands bool) {
			if stands {
				standing, standingBytes = len(s.items), len(s.bytes)
			}
			s.items, s.bytes = s.items[:standing], s.bytes[:standingBytes]
		})
	}
	if l.env.Observe(); l.state.Load() == retired {
		s.items = s.items[:before]
	}
}

// Any wants every key.
func Any([]byte, expiry.Deadline) bool { return true }

// Keys yields each key that is wanted, as Items does.
func (l *Log) Keys(wanted func(key []byte, deadline expiry.Deadline) bool) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		l.scan(&scan{wanted: wanted}, func(item *Item) bool { return yield(item.Key) })
	}
}

// Items yields every entry, in a buffer that it reuses. It holds nothing. A key that is
// there throughout is yielded once, even if engines replace each other, since it goes
// by ranges of the hash.
func (l *Log) Items() iter.Seq[*Item] {
	return func(yield func(*Item) bool) { l.scan(&scan{wanted: Any, withValues: true}, yield) }
}

func (l *Log) scan(s *scan, yield func(*Item) bool) {
	for from := uint64(0); l != nil; {
		if l.state.Load() == retired {
			l = l.Successor()
			continue
		}
		first, last := l.hashRange(l.bucketOf(from))
		s.items, s.bytes = s.items[:0], s.bytes[:0]
		l.collect(s, from, last, from == first)
		var seen map[string]bool // a key may have been collected before it moved, and after
		for next := l.Successor(); next != nil; next = next.Successor() {
			if next.collect(s, from, last, false); len(s.items) > 1 {
				seen = map[string]bool{}
			}
		}
		for i := range s.items {
			item := &s.items[i]
			if seen != nil {
				if seen[string(item.Key)] {
					continue
				}
				seen[string(item.Key)] = true
			}
			if !yield(item) {
				return
			}
		}
		if from = last + 1; from == 0 {
			return
		}
	}
}

// DeleteExpired removes every expired entry, and returns how many there were.
func (l *Log) DeleteExpired() (n int) {
	earliest := l.earliest()
	if earliest == expiry.Never {
		return 0
	}
	now := l.env.Clock.Now()
	if earliest > now {
		return 0
	}
	reaping, rest := l.beginReaping(), expiry.Never
	for key := range l.Keys(func(_ []byte, d expiry.Deadline) bool {
		if d > now {
			rest = min(rest, d)
		}
		return d <= now
	}) {
		allowed, cause, _ := l.Delete(text(key), &engine.IfNotLive)
		if cause == engine.Expired {
			n++
		} else if !allowed { // it has been renewed, until who knows when
			rest = now
		}
	}
	var w writer
	if l.lockLane(&w) {
		if l.lockQueues(&w); l.shared.reapings.Load() == reaping {
			l.shared.earliest.Store(int64(rest))
		}
		l.unlockQueues()
		l.unlock(&w)
	}
	return n
}

// earliest returns a time before which no entry expires.
func (l *Log) earliest() expiry.Deadline {
	earliest := int64(expiry.Never)
	for ; l != nil; l = l.Successor() {
		own := earliest
		for i := range l.lanes {
			own = min(own, l.lanes[i].earliest.Load())
		}
		if own = min(own, l.shared.earliest.Load()); l.state.Load() != retired {
			earliest = own
		}
	}
	return expiry.Deadline(earliest)
}

// beginReaping takes the free lanes' earliest deadlines into the engine's, which a
// scan that starts now may then raise. It returns the number of this reaping.
func (l *Log) beginReaping() uint64 {
	var w writer
	if !l.lockLane(&w) {
		return 0
	}
	defer l.unlock(&w)
	l.lockQueues(&w)
	defer l.unlockQueues()
	reaping := l.shared.reapings.Add(1)
	for i := range l.lanes {
		var other writer
		if ln := &l.lanes[i]; ln == w.lane || l.tryLane(&other, i) {
			l.shared.earliest.Store(min(l.shared.earliest.Load(), ln.earliest.Load()))
			ln.earliest.Store(int64(expiry.Never))
			l.unlock(&other)
		}
	}
	return reaping
}
