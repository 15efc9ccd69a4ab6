package log

import (
	"iter"
	"math/bits"

	"github.com/offheap/offheap/cache/internal/expiry"
	"github.com/offheap/offheap/cache/internal/index"
	"github.com/offheap/offheap/cache/internal/space"
)

// An Item is a copy of an entry, which may have expired.
type Item struct {
	Key      []byte
	Value    []byte // nil unless it was asked for, and the entry is short
	Deadline expiry.Deadline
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
	wanted     func(key []byte, deadline expiry.Deadline) bool
	withValues bool
	items      []Item      // of one range of hashes
	bytes      []byte      // of those items
	found      index.Entry // what collect is looking at
}

// blockBuckets is how many a scan visits in the order of their hashes. It goes through the blocks
// in strides. Otherwise keys that were stored in its order would all meet in a few buckets of a
// smaller index, as when a snapshot is loaded after a Reset.
const blockBuckets = 32

func (s *scan) run(l *Log, yield func(*Item) bool) {
	if l == nil {
		return
	}
	buckets := l.index.Buckets(l.index.Shape().From())
	blocks := (buckets + blockBuckets - 1) / blockBuckets
	stride := strideFor(blocks)
	for n := range blocks {
		first := n * stride % blocks * blockBuckets
		r := index.Range{First: index.Part(first, buckets).First, Last: index.Part(min(first+blockBuckets, buckets)-1, buckets).Last}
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
	for more := true; more; {
		stretch, items, bytes := l.index.Stretch(r), len(s.items), len(s.bytes)
		s.collectBucket(l, &stretch)
		if l.index.Stands(&stretch) { //guard:scan-route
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

func (s *scan) collectBucket(l *Log, in *index.Stretch) {
	standing, standingBytes := len(s.items), len(s.bytes)
	l.index.Walk(in.Bucket, func(e *index.Entry) bool {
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
	}, &s.found, func(stands bool) {
		if stands {
			standing, standingBytes = len(s.items), len(s.bytes)
		}
		s.items, s.bytes = s.items[:standing], s.bytes[:standingBytes]
	})
}
