package log

import (
	"slices"

	"github.com/offheap/offheap/cache/internal/index"
	"github.com/offheap/offheap/cache/internal/record"
	"github.com/offheap/offheap/cache/internal/space"
	"github.com/offheap/offheap/internal/atomics"
)

// This file reads the bytes of an entry, wherever they lie.

// find looks for a key's entry, expired or not. It is lock-free.
func (l *Log) find(key []byte, hash uint64, e *index.Entry) bool {
	return l.index.Search(record.Owner{Hash: hash, Order: l.env.Hasher.Order(key, hash)}, e, func() bool {
		equal := e.KeyBytes == len(key) && !e.Shape.IsLease()
		return equal && l.visit(e, 0, len(key), func(part []byte, offset int) {
			equal = equal && string(part) == string(key[offset:][:len(part)])
		}) && equal
	})
}

// versionOf returns an entry's version, which means something if it is still current.
func (l *Log) versionOf(e *index.Entry) uint64 {
	if e.Shape.IsShort() {
		return l.env.Hasher.Whole(l.data.At(e.Slot.Location()).Value(e.Shape))
	}
	return e.Version
}

// appendPayload appends payload[from:to] to dst. On failure the result has dst's
// length, and keeps any capacity that it gained.
func (l *Log) appendPayload(dst []byte, e *index.Entry, from, to int) ([]byte, bool) {
	dst = slices.Grow(dst, to-from)
	if !l.copyPayload(dst[len(dst):][:to-from], e, from) {
		return dst, false
	}
	return dst[:len(dst)+to-from], true
}

func (l *Log) copyPayload(dst []byte, e *index.Entry, from int) bool {
	return l.visit(e, from, from+len(dst), func(part []byte, offset int) { copy(dst[offset:], part) })
}

// visit calls f with the parts of the payload that lie in [from, to), and their
// offsets from from. It reports whether they were all the entry's own; until then
// f must treat them as garbage.
func (l *Log) visit(e *index.Entry, from, to int, f func(part []byte, offset int)) bool {
	// Checking this often keeps the latch Near, however busy the bucket is.
	const stride = 4 << 10
	reached := from
	inLog := func(b []byte, start int) bool {
		for end := min(to, e.InLog, start+len(b)); reached < end; {
			n := min(stride, end-reached)
			f(b[reached-start:][:n], reached-from)
			atomics.Yield()
			reached += n
			if !e.Current() {
				return false
			}
		}
		return true
	}
	if at := e.Slot.Location(); e.Shape.IsShort() {
		return inLog(l.data.BytesAt(at+record.ShapeBytes, e.InLog), 0) && reached == to
	} else if from < e.InLog {
		for p, more := l.data.FirstPiece(at), true; more; more = l.data.NextPiece(&p, min(to, e.InLog)) {
			if !inLog(p.Payload, p.Offset) {
				return false
			}
		}
		if reached < min(to, e.InLog) {
			return false
		}
	}
	// A chunk stays the chain's until it is reused, so a large read outlasts a move
	// of the head, and often a replacement.
	size, ok := int(l.plan.SegmentBytes), true
	for id, start := space.First(e.Chain), e.InLog; ok && reached < to; start += size {
		if n := min(to, start+size) - reached; n > 0 {
			chunk := l.chunk(id)
			if chunk == nil {
				return false
			}
			f(chunk[reached-start:][:n], reached-from)
			atomics.Yield()
			reached += n
		}
		id, ok = l.space.NextChunk(id, e.Chain)
	}
	return ok
}

// chunk returns the bytes of a segment, or none if there is no such segment.
func (l *Log) chunk(id space.ID) []byte {
	return l.data.BytesAt(l.space.StartOf(id), int(l.plan.SegmentBytes))
}

// chunksOf returns the bytes in [from, to) of a chain to which the caller has a reference.
func (l *Log) chunksOf(c record.Chain, from, to int) (chunks [][]byte) {
	size := int(l.plan.SegmentBytes)
	for id := range l.space.Chunks(c, (to+size-1)/size) {
		b := l.chunk(id)
		end := min(len(b), to)
		chunks = append(chunks, b[min(max(0, from), end):end:end])
		from, to = from-size, to-size
	}
	return chunks
}
