package log

import (
	"math"
	"runtime"
	"slices"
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

// Hash returns the hash by which a key is looked up.
func (l *Log) Hash(key string) uint64 {
	if l == nil {
		return 0
	}
	return l.env.Hasher.Hash(view(key))
}

// WholeHash is a hash of all of a key, even under PrefixHash.
func (l *Log) WholeHash(key string) uint64 {
	if l == nil {
		return 0
	}
	return l.env.Hasher.Whole(view(key))
}

// Get appends a key's live value to dst, and returns its time left, which is zero
// on a miss. It is lock-free.
//
// It is Read with a short cut for what nearly every lookup meets: no candidate, or a
// first one that is the key's short record. The fewer instructions a Get has, the more
// of its cache misses overlap with those of the next. Each call would cost about twenty.
func (l *Log) Get(dst []byte, key string, a engine.Access) ([]byte, time.Duration) {
	if l == nil {
		return dst, 0
	}
	var hash uint64
	if h := &l.env.Hasher; keyhash.Fits(len(key)) && !h.Prefix {
		hash = keyhash.Join(h.Front(keyhash.Front(key)), h.Back(keyhash.Back(key)), len(key))
	} else {
		hash = h.Hash(view(key))
	}
	b := l.bucketAt(l.bucketOf(hash))
	seen := b.latch.Load()
	m := b.tags().front(uint8(hash)) + 8*b.tags().back(uint8(hash))
	if m == 0 {
		asm.LoadFence() // see search
		if seen.Filter() != 0 && (l.env.Hasher.Prefix || skiplist.MayHold(seen, keyhash.OrderOf(hash))) || l.state.Load() != open {
			return l.getAny(dst, key, a)
		}
		if l.env.Observe(); a == engine.Request {
			l.env.Counters.AddPinned(stripe.Pin(), engine.Misses, 1)
			stripe.Unpin()
		}
		runtime.KeepAlive(l)
		return dst, 0
	}
	place := b.first(m)
	s := slot(place.Load())
	if !s.mayHold(hash) {
		return l.getAny(dst, key, a)
	}
	r := l.recordAt(s.location())
	r.touch()
	shape := r.shape()
	if !shape.isShortWithKey(len(key)) || len(key)+shape.valueBytes() > l.shortBytes {
		return l.getAny(dst, key, a)
	}
	if keyhash.Fits(len(key)) {
		if r.frontDiff(key)|r.backDiff(key) != 0 {
			return l.getAny(dst, key, a)
		}
	} else if string(r.key(shape)) != key {
		return l.getAny(dst, key, a)
	}
	deadline := r.deadline(shape)
	atomics.Yield()
	longer := append(dst, r.bytes(shapeBytes+len(key), shape.valueBytes())...)
	asm.LoadFence()
	if !slot(place.Load()).same(s) {
		return l.getAny(dst, key, a)
	} else if !b.latch.Load().Near(seen) {
		return l.getAny(dst, key, a)
	} else if l.state.Load() != open {
		return l.getAny(dst, key, a)
	}
	left := expiry.Forever
	if deadline != expiry.Never {
		if left = l.env.Clock.Left(deadline); left <= 0 {
			return l.getAny(dst, key, a)
		}
	}
	if l.env.Observe(); a == engine.Request {
		if s.hits() < l.env.Rules.MaxHits && !l.isYoung(s.location()) {
			l.countHit(place, s)
		}
		l.env.Counters.AddPinned(stripe.Pin(), engine.Hits, 1)
		stripe.Unpin()
	}
	runtime.KeepAlive(l)
	return longer, left
}

// getAny keeps a Value out of Get's frame.
//
//go:noinline
func (l *Log) getAny(dst []byte, key string, a engine.Access) ([]byte, time.Duration) {
	var v Value
	dst = l.Read(dst, key, Whole, a, &v)
	return dst, v.Left
}

func (l *Log) countRead(counter int, a engine.Access) {
	l.env.Observe()
	if a == engine.Request {
		l.env.Counters.Add(counter, 1)
	}
	runtime.KeepAlive(l)
}

func (l *Log) countHit(place *atomics.Uint64, s slot) {
	l.env.Mode.CompareAndSwap(place, uint64(s), uint64(s+oneHit))
}

// A Span is the part of a value that a read wants.
type Span struct {
	Offset, Length int
	Versioned      bool // the read also wants the value's version
}

// The usual spans.
var (
	WholeVersioned = Span{Length: math.MaxInt, Versioned: true}
	Whole          = Span{Length: math.MaxInt}
	Nothing        = Span{}
)

// within returns the span's bounds in the payload of an entry.
func (p Span) within(h *header) (from, to int) {
	length := max(0, p.Length)
	if p.Offset < 0 {
		length = max(0, length+p.Offset)
	}
	offset := min(max(0, p.Offset), h.valueBytes)
	from = h.keyBytes + offset
	return from, from + min(length, h.valueBytes-offset)
}

// A Value describes what a read found. It is zero after a miss.
type Value struct {
	Size     int
	Deadline expiry.Deadline
	Left     time.Duration
	// Version is set for a Versioned span, and for any value of 8 KiB or more.
	Version uint64
}

// Unique reports whether the version is a random one, which no other value of any key has.
func (v *Value) Unique() bool { return v.Size >= hashedBytes }

// Stamp returns the stamp that a Versioned read saw.
func (v *Value) Stamp() engine.Stamp { return engine.Stamp{Version: v.Version, Live: v.Left > 0} }

// Read appends part of a key's live value to dst, and describes it in v. It is
// lock-free.
func (l *Log) Read(dst []byte, key string, want Span, a engine.Access, v *Value) []byte {
	if l == nil {
		*v = Value{}
		return dst
	}
	hash := l.Hash(key)
	for {
		longer := l.read(dst, view(key), hash, want, a, v)
		if v.Left > 0 && l.state.Load() != retired && !l.Closed() {
			l.countRead(engine.Hits, a)
			return longer
		}
		if *v = (Value{}); l.Successor() == nil {
			if a == engine.Request && l.state.Load() == open {
				l.consultGhost(hash)
			}
			l.countRead(engine.Misses, a)
			return dst
		}
		l = l.Successor()
	}
}

// maxChainReads bounds a read's attempts on an entry with chunks. Each takes long
// enough for a busy writer to spoil it.
const maxChainReads = 8

// read is Read within one engine.
func (l *Log) read(dst, key []byte, hash uint64, want Span, a engine.Access, v *Value) []byte {
	var e entry
	var last chainID
	*v = Value{}
	for spoiled := 0; spoiled < maxChainReads && l.state.Load() != retired && l.find(key, hash, &e); {
		left := l.env.Clock.Left(e.deadline)
		if left <= 0 {
			if e.current() { // or it may have been renewed before the clock was read
				break
			}
			continue
		}
		if want.Versioned {
			e.version = l.versionOf(&e)
		}
		if !e.current() {
			continue
		}
		from, to := want.within(&e.header)
		longer, ok := l.appendPayload(dst, &e, from, to)
		if ok {
			*v = Value{e.valueBytes, e.deadline, left, e.version}
			if a == engine.Request && e.slot.hits() < l.env.Rules.MaxHits && (e.chain != 0 || !l.isYoung(e.slot.location())) {
				l.countHit(e.place, e.slot)
			}
			return longer
		}
		if dst = longer; e.current() { // so the memory is damaged
			break
		}
		if a == engine.Request && e.chain != 0 && e.chain != last {
			spoiled, last = spoiled+1, e.chain
		}
	}
	return dst
}

// versionOf returns an entry's version, which means something if it is still current.
func (l *Log) versionOf(e *entry) uint64 {
	if e.shape.isShort() {
		return l.env.Hasher.Whole(l.recordAt(e.slot.location()).value(e.shape))
	}
	return e.version
}

// consultGhost tells the policy of a miss, if the key has a ghost that it has not
// yet heard of.
func (l *Log) consultGhost(hash uint64) {
	b := l.bucketAt(l.bucketOf(hash))
	place, s := b.ghostOf(b.match(hash), hash)
	if place != nil && s.ghost()&policy.Counted == 0 &&
		l.env.Mode.CompareAndSwap(place, uint64(s), uint64(s^slot(policy.Counted)<<restShift)) {
		l.shared.balance.Returned(s.ghost())
	}
}

// appendPayload appends payload[from:to] to dst. On failure the result has dst's
// length, and keeps any capacity that it gained.
func (l *Log) appendPayload(dst []byte, e *entry, from, to int) ([]byte, bool) {
	dst = slices.Grow(dst, to-from)
	if !l.copyPayload(dst[len(dst):][:to-from], e, from) {
		return dst, false
	}
	return dst[:len(dst)+to-from], true
}

func (l *Log) copyPayload(dst []byte, e *entry, from int) bool {
	return l.visit(e, from, from+len(dst), func(part []byte, offset int) { copy(dst[offset:], part) })
}

// visit calls f with the parts of the payload that lie in [from, to), and their
// offsets from from. It reports whether they were all the entry's own; until then
// f must treat them as garbage.
func (l *Log) visit(e *entry, from, to int, f func(part []byte, offset int)) bool {
	// Checking this often keeps the latch Near, however busy the bucket is.
	const stride = 4 << 10
	reached := from
	inLog := func(b []byte, start int) bool {
		for end := min(to, e.inLog, start+len(b)); reached < end; {
			n := min(stride, end-reached)
			f(b[reached-start:][:n], reached-from)
			atomics.Yield()
			if reached += n; !e.current() {
				return false
			}
		}
		return true
	}
	if at := e.slot.location(); e.shape.isShort() {
		return inLog(l.bytesAt(at+shapeBytes, e.inLog), 0) && reached == to
	} else if from < e.inLog {
		for p, more := l.firstPiece(at), true; more; more = l.nextPiece(&p, min(to, e.inLog)) {
			if !inLog(p.payload, p.offset) {
				return false
			}
		}
		if reached < min(to, e.inLog) {
			return false
		}
	}
	// A chunk stays the chain's until it is reused, so a large read outlasts a move
	// of the head, and often a replacement.
	size := int(l.plan.SegmentBytes)
	for id, start := e.chain.first(), e.inLog; reached < to; start += size {
		if n := min(to, start+size) - reached; n > 0 {
			chunk := l.bytesOf(id)
			if chunk == nil {
				return false
			}
			f(chunk[reached-start:][:n], reached-from)
			atomics.Yield()
			reached += n
		}
		next := segmentID(l.segment(id).nextChunk.Load())
		if asm.LoadFence(); chainID(l.segment(id).chain.Load()) != e.chain {
			return false
		}
		id = next
	}
	return true
}
