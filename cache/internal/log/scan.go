package log

import (
	"iter"

	"github.com/offheap/offheap/cache/internal/expiry"
	"github.com/offheap/offheap/cache/internal/index"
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

func (s *scan) run(l *Log, yield func(*Item) bool) {
	for from := uint64(0); l != nil; {
		if l.state.Load() == retired {
			l = l.Successor()
			continue
		}
		first, last := l.index.HashRange(l.index.BucketOf(from))
		s.items, s.bytes = s.items[:0], s.bytes[:0]
		s.collect(l, from, last, from == first)
		var seen map[string]bool // a key may have been collected before it moved, and after
		for next := l.Successor(); next != nil; next = next.Successor() {
			s.collect(next, from, last, false) //guard:scan-successors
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
				return
			}
		}
		from = last + 1
		if from == 0 {
			return
		}
	}
}

// collect adds the wanted entries whose hashes are from first to last. If exact is set,
// those are one bucket's.
func (s *scan) collect(l *Log, first, last uint64, exact bool) {
	before := len(s.items)
	standing, standingBytes := before, len(s.bytes)
	for i := l.index.BucketOf(first); i <= l.index.BucketOf(last); i++ {
		l.index.Walk(i, func(e *index.Entry) bool {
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
			if (exact || l.env.Hasher.Hash(item.Key)-first <= last-first) && s.wanted(item.Key, e.Deadline) {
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
	l.env.Observe()
	if l.state.Load() == retired {
		s.items = s.items[:before]
	}
}
