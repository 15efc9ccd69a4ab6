package log

import (
	"iter"
	"math/bits"

	"github.com/offheap/offheap/cache/internal/expiry"
	"github.com/offheap/offheap/cache/internal/index"
	"github.com/offheap/offheap/cache/internal/record"
	"github.com/offheap/offheap/cache/internal/space"
)

// An Item is a copy of an entry, which may have expired.
type Item struct {
	Key      []byte
	Value    []byte // nil unless it was asked for, and the entry is short
	Deadline expiry.Deadline

	isLease bool         // and so it has no key
	owner   record.Owner // of the lease
}

// Any wants every key.
func Any([]byte, expiry.Deadline) bool { return true }

// Keys yields each key that is wanted, as Items does.
func (l *Log) Keys(wanted func(key []byte, deadline expiry.Deadline) bool) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		s := scan{wanted: wanted}
		s.run(l, func(item *Item) bool { return yield(item.Key) })
	}
}

// Items yields every entry, in a buffer that it reuses. It holds nothing. A key that is
// there throughout is yielded once, even if engines replace each other, since it goes
// by ranges of the hash.
func (l *Log) Items() iter.Seq[*Item] {
	return func(yield func(*Item) bool) {
		s := scan{wanted: Any, withValues: true}
		s.run(l, yield)
	}
}

// A scan is one pass through the index.
type scan struct {
	wanted      func(key []byte, deadline expiry.Deadline) bool
	wantedLease func(name []byte) bool // nil for none
	withValues  bool
	items       []Item // of one range of hashes
	bytes       []byte // of those items
	stretch     index.Stretch
	found       index.Entry // what collect is looking at
}

// run goes through the buckets in strides. In the order of their hashes, keys that were stored as they
// came would all meet in a few buckets of a smaller index, as when a snapshot is loaded after a Reset.
func (s *scan) run(l *Log, yield func(*Item) bool) {
	const lead = 4
	buckets := bucketsOf(l)
	if buckets == 0 {
		return
	}
	stride := strideFor(buckets)
	apart := index.Part(stride%buckets, buckets).First // their hashes
	for n, i := uint64(0), uint64(0); n < buckets; n, i = n+1, (i+stride)%buckets {
		r := index.Part(i, buckets)
		middle := r.First + (r.Last-r.First)/2
		l.index.For(middle + 2*lead*apart).Prefetch()
		l.index.PrefetchRecords(l.index.Find(middle + lead*apart))
		for more := true; more; {
			for l != nil && l.state.Load() == retired {
				l = l.Successor()
			}
			if l == nil {
				return
			}
			done := l.index.Stretch(r).Range
			if !s.yieldRange(l, done, yield) {
				return
			}
			r.First, more = done.Last+1, done.Last != r.Last
		}
	}
}

// bucketsOf returns how many the first engine that has not retired has, or zero.
func bucketsOf(l *Log) uint64 {
	for ; l != nil; l = l.Successor() {
		buckets := l.index.Buckets(l.index.Shape().From())
		if l.state.Load() != retired {
			return buckets
		}
	}
	return 0
}

// strideFor returns a number near n over the golden ratio, whose multiples meet all below n.
func strideFor(n uint64) uint64 {
	stride, _ := bits.Mul64(n, space.Stride)
	for ; ; stride++ {
		a, b := n, stride
		for b != 0 {
			a, b = b, a%b
		}
		if a == 1 {
			return stride
		}
	}
}

func (s *scan) yieldRange(l *Log, r index.Range, yield func(*Item) bool) bool {
	s.items, s.bytes = s.items[:0], s.bytes[:0]
	s.collect(l, r)
	var seen map[string]bool // a key may have been collected before it moved, and after
	for next := l.Successor(); next != nil; next = next.Successor() {
		s.collect(next, r) //guard:scan-successors
		if len(s.items) > 1 {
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
			return false
		}
	}
	return true
}

// collect adds the wanted entries whose hashes are in a range.
func (s *scan) collect(l *Log, r index.Range) {
	before := len(s.items)
	for more := true; more && l.state.Load() != retired; {
		stretch, items, bytes := &s.stretch, len(s.items), len(s.bytes)
		*stretch = l.index.Stretch(r)
		// A value is stored before its lease ends, so one that has gone by then has left its entry.
		if s.wantedLease != nil && l.roster.Leased() { //guard:leases-first
			s.walk(l, stretch, s.addLease)
		}
		s.walk(l, stretch, s.addEntry)
		if l.index.Stands(stretch) { //guard:scan-route
			r.First, more = stretch.Last+1, stretch.Last != r.Last
		} else {
			s.items, s.bytes = s.items[:items], s.bytes[:bytes]
		}
	}
	l.env.Observe()
	if l.state.Load() == retired {
		s.items = s.items[:before]
	}
}

// walk calls add for each entry of a bucket, and undoes what must be.
func (s *scan) walk(l *Log, in *index.Stretch, add func(*Log, *index.Stretch, *index.Entry) bool) {
	standing, standingBytes := len(s.items), len(s.bytes)
	l.index.Walk(in.Bucket, func(e *index.Entry) bool { return add(l, in, e) }, &s.found, func(stands bool) {
		if stands {
			standing, standingBytes = len(s.items), len(s.bytes)
		}
		s.items, s.bytes = s.items[:standing], s.bytes[:standingBytes]
	})
}

func (s *scan) addEntry(l *Log, in *index.Stretch, e *index.Entry) bool {
	if e.Shape.IsLease() {
		return true
	}
	whole, n := s.withValues && e.Shape.IsShort(), e.KeyBytes
	if whole {
		n += e.ValueBytes
	}
	longer, ok := l.appendPayload(s.bytes, e, 0, n)
	payload := longer[len(s.bytes):]
	s.bytes = longer
	if !ok {
		return false
	}
	item := Item{Key: payload[:e.KeyBytes], Deadline: e.Deadline}
	if whole {
		item.Value = payload[e.KeyBytes:]
	}
	if (in.Exact || in.Has(l.env.Hasher.Hash(item.Key))) && s.wanted(item.Key, e.Deadline) { //guard:scan-range
		s.items = append(s.items, item)
	} else {
		s.bytes = longer[:len(longer)-n]
	}
	return true
}

func (s *scan) addLease(l *Log, _ *index.Stretch, e *index.Entry) bool {
	at := e.Slot.Location()
	if !e.Shape.IsLease() {
		return true
	}
	owner, wanted := l.data.OwnerAt(at), s.wantedLease(l.data.NameAt(at, e.Shape))
	if !e.Current() {
		return false
	} else if wanted {
		s.items = append(s.items, Item{isLease: true, owner: owner})
	}
	return true
}
