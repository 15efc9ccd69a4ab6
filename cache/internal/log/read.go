package log

import (
	"math"
	"runtime"
	"time"

	"github.com/offheap/offheap/asm"
	"github.com/offheap/offheap/cache/internal/engine"
	"github.com/offheap/offheap/cache/internal/expiry"
	"github.com/offheap/offheap/cache/internal/index"
	"github.com/offheap/offheap/cache/internal/keyhash"
	"github.com/offheap/offheap/cache/internal/record"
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
// So it loads the engine itself, which leaves its callers small enough to inline.
func Get(current *atomics.Pointer[Log], dst []byte, key string, a engine.Access) ([]byte, time.Duration) {
	l := current.Load()
	if l == nil {
		return dst, 0
	}
	var hash uint64
	if h := &l.env.Hasher; keyhash.Fits(len(key)) && !h.Prefix {
		hash = keyhash.Join(h.Front(keyhash.Front(key)), h.Back(keyhash.Back(key)), len(key))
	} else {
		hash = h.Hash(view(key))
	}
	route := l.index.Route(hash)
	b := l.index.At(l.index.Address(route, hash))
	seen := b.Latch.Load()
	m := b.Tags().Front(uint8(hash)) + b.Tags().Back(uint8(hash))<<index.FrontSlots
	if m == 0 {
		asm.LoadFence() // see index.Search
		if seen.Filter() != 0 && (l.env.Hasher.Prefix || skiplist.MayHold(seen, keyhash.OrderOf(hash))) || l.state.Load() != open {
			return l.getAny(dst, key, hash, a)
		} else if l.index.Route(hash) != route { //guard:miss-route
			return l.getAny(dst, key, hash, a)
		}
		l.env.Observe()
		if a == engine.Request {
			l.env.Counters.AddPinned(stripe.Pin(), engine.Misses, 1)
			stripe.Unpin()
		}
		runtime.KeepAlive(l)
		return dst, 0
	}
	place := b.First(m)
	s := place.Load()
	if !s.MayHold(hash) {
		return l.getAny(dst, key, hash, a)
	}
	r := l.data.At(s.Location())
	r.Warm()
	shape := r.Shape()
	if !shape.IsShortWithKey(len(key)) || len(key)+shape.ValueBytes() > l.data.ShortBytes() {
		return l.getAny(dst, key, hash, a)
	}
	if keyhash.Fits(len(key)) {
		if r.FrontDiff(key)|r.BackDiff(key) != 0 {
			return l.getAny(dst, key, hash, a)
		}
	} else if string(r.Key(shape)) != key {
		return l.getAny(dst, key, hash, a)
	}
	deadline := r.Deadline(shape)
	atomics.Yield()
	longer := append(dst, r.ValueAfter(len(key), shape)...)
	asm.LoadFence()
	if !place.Load().Same(s) { //guard:get-slot
		return l.getAny(dst, key, hash, a)
	} else if !b.Latch.Load().Near(seen) {
		return l.getAny(dst, key, hash, a)
	} else if !l.index.SameShape(route) { //guard:get-shape
		return l.getAny(dst, key, hash, a)
	} else if l.state.Load() != open { //guard:get-open
		return l.getAny(dst, key, hash, a)
	}
	left := expiry.Forever
	if deadline != expiry.Never {
		left = l.env.Clock.Left(deadline)
		if left <= 0 {
			return l.getAny(dst, key, hash, a)
		}
	}
	l.env.Observe()
	if a == engine.Request {
		if s.Hits() < l.env.Rules.MaxHits && !l.space.IsYoung(s.Location()) {
			place.CountHit(l.env.Mode, s)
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
func (l *Log) getAny(dst []byte, key string, hash uint64, a engine.Access) ([]byte, time.Duration) {
	var v Value
	dst = l.readHashed(dst, key, hash, Whole, a, &v)
	return dst, v.Left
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
func (p Span) within(h *record.Header) (from, to int) {
	length := max(0, p.Length)
	if p.Offset < 0 {
		length = max(0, length+p.Offset)
	}
	offset := min(max(0, p.Offset), h.ValueBytes)
	from = h.KeyBytes + offset
	return from, from + min(length, h.ValueBytes-offset)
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
func (v *Value) Unique() bool { return v.Size >= record.VersionedBytes }

// Revision returns the one that a Versioned read saw.
func (v *Value) Revision() engine.Revision {
	return engine.Revision{Version: v.Version, Live: v.Left > 0}
}

// Read appends part of a key's live value to dst, and describes it in v. It is
// lock-free.
func (l *Log) Read(dst []byte, key string, want Span, a engine.Access, v *Value) []byte {
	if l == nil {
		*v = Value{}
		return dst
	}
	return l.readHashed(dst, key, l.Hash(key), want, a, v)
}

// readHashed is Read for a caller that has the hash.
func (l *Log) readHashed(dst []byte, key string, hash uint64, want Span, a engine.Access, v *Value) []byte {
	counter := engine.Misses
	for {
		longer := l.read(dst, view(key), hash, want, a, v)
		if v.Left > 0 && l.state.Load() != retired && !l.Closed() { //guard:read-open
			dst, counter = longer, engine.Hits
			break
		}
		*v = Value{}
		next := l.Successor()
		if next == nil { //guard:miss-goes-on
			if a == engine.Request && l.state.Load() == open {
				ghost, first := l.index.CountGhost(l.env.Mode, hash)
				if first {
					l.space.Balance().Returned(ghost)
				}
			}
			break
		}
		l = next
	}
	l.env.Observe()
	if a == engine.Request {
		l.env.Counters.Add(counter, 1)
	}
	runtime.KeepAlive(l)
	return dst
}

// maxChainReads bounds a read's attempts on an entry with chunks. Each takes long
// enough for a busy writer to spoil it.
const maxChainReads = 8

// read is Read within one engine.
func (l *Log) read(dst, key []byte, hash uint64, want Span, a engine.Access, v *Value) []byte {
	var e index.Entry
	var last record.Chain
	*v = Value{}
	for spoiled := 0; spoiled < maxChainReads && l.state.Load() != retired && l.find(key, hash, &e); {
		left := l.env.Clock.Left(e.Deadline)
		if left <= 0 {
			// It may have been renewed before the clock was read.
			if e.Current() { //guard:read-renewed
				break
			}
			continue
		}
		if want.Versioned {
			e.Version = l.versionOf(&e)
		}
		if !e.Current() {
			continue
		}
		from, to := want.within(&e.Header)
		longer, ok := l.appendPayload(dst, &e, from, to)
		if ok {
			*v = Value{e.ValueBytes, e.Deadline, left, e.Version}
			if a == engine.Request && e.Slot.Hits() < l.env.Rules.MaxHits && (e.Chain != 0 || !l.space.IsYoung(e.Slot.Location())) {
				e.Place.CountHit(l.env.Mode, e.Slot)
			}
			return longer
		}
		dst = longer
		if e.Current() { // so the memory is damaged
			break
		}
		if a == engine.Request && e.Chain != 0 && e.Chain != last {
			spoiled, last = spoiled+1, e.Chain
		}
	}
	return dst
}
