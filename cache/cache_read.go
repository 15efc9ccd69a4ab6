package cache

import (
	"bytes"
	"hash/maphash"
	"iter"
	"math"
	"runtime"
	"slices"
	"time"

	"github.com/offheap/offheap/asm"
	"github.com/offheap/offheap/atomicpool"
	"github.com/offheap/offheap/cache/internal/index"
	"github.com/offheap/offheap/internal/atomics"
)

// A sighting is an entry as a reader found it. Its header is good, but its bytes
// may be reused at any time.
type sighting struct {
	ref    index.Ref
	slot   index.Slot
	state  atomicpool.State // of the head's segment,
	tenant uint64           // and its tenant
	header
}

// stamp needs a sighting that has its version.
func (s *sighting) stamp() stamp { return stamp{What: s.version, When: uint64(s.due)} }

// sightSlot returns what r holds and the state of the segment that it points
// into, or a nil header if it is empty.
//
// The second look at the slot shows that the state is from this entry's time,
// and not from a later use of the segment.
func (c *Cache) sightSlot(r index.Ref) (index.Slot, *atomicpool.Header, atomicpool.State) {
	for {
		slot := r.Load()
		if slot == 0 || !c.segments.contains(slot.Location()) {
			return 0, nil, 0
		}
		h := c.segments.header(slot.Location())
		if state := h.State(); r.Load().Same(slot) {
			return slot, h, state
		}
	}
}

// sight reads the header of the entry at r, and reports whether there is one.
func (c *Cache) sight(r index.Ref, s *sighting) bool {
	for {
		slot, h, state := c.sightSlot(r)
		if h == nil {
			return false
		}
		s.ref, s.slot, s.state, s.tenant = r, slot, state, c.segments.tenant(c.segments.holding(slot.Location()))
		s.decode(c.segments.data[slot.Location():])
		atomics.Yield()
		if h.Unchanged(state) {
			return !c.gate.Closed() // which may have zeroed part of the header
		}
	}
}

// head and spill return the entry's pieces that are in the log.
func (c *Cache) head(s *sighting) []byte {
	return c.segments.data[s.slot.Location():][s.headerBytes():s.shape.recordBytes()]
}

func (c *Cache) spill(s *sighting) []byte {
	return c.segments.bytesOf(s.spill)[spillHeaderBytes:][:s.spillBytes]
}

// visit calls f with the pieces of the payload that lie in [from, to), and their
// offsets from from. It reports whether they were all the entry's own; until
// then f must treat them as garbage.
//
// The pieces in the log come first, since they are the first to be reused.
func (c *Cache) visit(s *sighting, from, to int, f func(piece []byte, offset int)) bool {
	clip := func(piece []byte, start int) {
		if lo, hi := max(from, start), min(to, start+len(piece)); lo < hi {
			f(piece[lo-start:hi-start], lo-from)
			atomics.Yield()
		}
	}
	pool, chunked := c.segments.pool, s.chunked()
	if to > chunked {
		if clip(c.head(s), chunked); s.spillBytes > 0 {
			clip(c.spill(s), chunked+s.headBytes())
		}
		if !c.unmoved(s) {
			return false
		}
	}
	for i, start := s.firstChunk, 0; from < chunked && start < min(to, chunked); start += c.segments.bytes {
		link := &pool.At(i).Value
		clip(c.segments.bytesOf(i)[:min(c.segments.bytes, chunked-start)], start)
		asm.LoadFence()
		i = atomicpool.Index(link.next.Load())
		if link.tenant.Load() != s.version || int64(i) >= int64(pool.Cap()) {
			return false
		}
	}
	return true
}

// appendPayload appends payload[from:to] to dst. On failure the result has dst's
// length, and keeps any capacity that it gained.
func (c *Cache) appendPayload(dst []byte, s *sighting, from, to int) ([]byte, bool) {
	dst = slices.Grow(dst, to-from)
	into := dst[len(dst):][:to-from]
	if !c.visit(s, from, to, func(piece []byte, offset int) { copy(into[offset:], piece) }) {
		return dst, false
	}
	return dst[:len(dst)+len(into)], true
}

// find looks for the key's entry, expired or not.
func (c *Cache) find(b *index.Bucket, key []byte, hash uint64, s *sighting) bool {
	for cs := (candidates{slots: b.Match(hash)}); ; {
		r := cs.next(&c.core, b, key, hash)
		if !r.Valid() {
			return false
		}
		for c.sight(r, s) && int(s.keyBytes) == len(key) {
			equal := true
			if c.visit(s, 0, len(key), func(piece []byte, offset int) {
				equal = equal && bytes.Equal(piece, key[offset:][:len(piece)])
			}) {
				if equal {
					return true
				}
				break
			}
		}
	}
}

// A span is the part of a value that a read wants.
type span struct {
	offset, length int
	versioned      bool // the read also wants a short record's version
}

var (
	wholeValue     = span{length: math.MaxInt}
	wholeVersioned = span{length: math.MaxInt, versioned: true}
	versionOnly    = span{versioned: true}
)

// within returns the span's bounds in the payload of an entry.
func (p span) within(h *header) (from, to int) {
	size, length := int(h.valueBytes), max(0, p.length)
	if p.offset < 0 {
		length = max(0, length+p.offset)
	}
	offset := min(max(0, p.offset), size)
	from = int(h.keyBytes) + offset
	return from, from + min(length, size-offset)
}

// maxLargeReads bounds a read's attempts on entries with chunks. Each takes long
// enough for a busy writer to spoil it.
const maxLargeReads = 8

// read appends part of a live value to dst, and returns its time left, which is
// zero on a miss.
func (c *Cache) read(dst, key []byte, hash uint64, want span, a access, s *sighting) ([]byte, time.Duration) {
	if c.counters == nil {
		return dst, 0
	}
	buf, ttl := dst, time.Duration(0)
	for failures := 0; failures < maxLargeReads && c.find(c.index.Bucket(hash), key, hash, s); {
		left := c.clock.Left(s.due)
		if left <= 0 {
			if c.stillThere(s) { // or it may have been renewed before the clock was read
				break
			}
			continue
		}
		if want.versioned && s.shape.isShort() {
			s.version = c.shortVersion(c.head(s)[s.keyBytes:])
		}
		from, to := want.within(&s.header)
		var ok bool
		if buf, ok = c.appendPayload(buf, s, from, to); ok && (!s.shape.isShort() || c.unmoved(s)) {
			if ttl = left; a == request && (s.chunked() > 0 || segmentMarkOf(s.state)&youngSegment == 0) {
				c.countHit(s.ref, s.slot)
			}
			break
		}
		if buf = buf[:len(dst)]; s.chunked() > 0 && a == request {
			failures++
		}
	}
	if !c.finishRead(ttl > 0, a) {
		return dst, 0
	}
	return buf, ttl
}

// unmoved reports whether the bytes of an entry's records are still its own.
func (c *Cache) unmoved(s *sighting) bool {
	if s.shape.isShort() {
		return c.segments.header(s.slot.Location()).Unchanged(s.state)
	}
	asm.LoadFence()
	return c.segments.tenant(c.segments.holding(s.slot.Location())) == s.tenant &&
		(s.spillBytes == 0 || c.segments.tenant(s.spill) == s.spillTenant)
}

// stillThere reports whether an entry is where it was sighted, in its slot too.
func (c *Cache) stillThere(s *sighting) bool { return s.ref.Load().Same(s.slot) && c.unmoved(s) }

// shortVersion returns the version of a value whose record has no room for one.
func (c *Cache) shortVersion(value []byte) uint64 { return maphash.Bytes(c.seed, value) }

func (c *Cache) countHit(r index.Ref, slot index.Slot) {
	if slot.Hits() < c.maxHits {
		r.CompareAndSwap(c.mode, slot, slot.WithHits(slot.Hits()+1))
	}
}

// get is read for a whole value, with a short cut for what nearly every lookup
// meets: no candidate, or a first one that is the key's short record. The fewer
// instructions a Get has, the more of its cache misses overlap with those of the
// next.
func (c *Cache) get(dst, key []byte, hash uint64, a access) ([]byte, time.Duration) {
	if c.counters == nil {
		return dst, 0
	}
	b := c.index.Bucket(hash)
	if m := b.Match(hash); m != 0 {
		r := b.First(m)
		if slot := r.Load(); slot != 0 && c.segments.contains(slot.Location()) {
			h := c.segments.header(slot.Location())
			if state := h.State(); r.Load().Same(slot) {
				at := int(slot.Location())
				start := (*[overreadBytes]byte)(bytesAt(c.segments.data, at, overreadBytes))
				touch(start)
				s := shapeAt(start[:])
				if s.isShort() && s.keyBytes() == len(key) && s.shortBytes() <= len(c.segments.data)-at &&
					string(bytesAt(c.segments.data, at+s.headerBytes(), len(key))) == string(key) {
					atomics.Yield()
					due, value := s.dueAt(start[:]), bytesAt(c.segments.data, at+s.headerBytes()+len(key), s.valueBytes())
					longer, ttl := append(dst, value...), Forever
					if h.Unchanged(state) && !c.gate.Closed() {
						if due != never {
							ttl = c.clock.Left(due)
						}
						if ttl > 0 {
							if a == request {
								if slot.Hits() < c.maxHits && segmentMarkOf(state)&youngSegment == 0 {
									c.countHit(r, slot)
								}
								c.counters.Add(countHits, 1)
							}
							c.observe()
							runtime.KeepAlive(c)
							return longer, ttl
						}
					}
				}
			}
		}
	} else if !b.HasList() {
		c.finishRead(false, a)
		return dst, 0
	}
	return c.getAny(dst, key, hash, a)
}

// getAny keeps a sighting out of get's frame.
func (c *Cache) getAny(dst, key []byte, hash uint64, a access) ([]byte, time.Duration) {
	var s sighting
	return c.read(dst, key, hash, wholeValue, a, &s)
}

func (c *Cache) prefetchRecord(at index.Location) {
	if data := c.segments.data; c.segments.contains(at) {
		prefetch(&data[at])
		prefetch(&data[at+64])
		prefetch(&data[at+127])
	}
}

// scan yields each entry, expired or not, with a copy of its key and of up to
// valueBytes of its value. The copy and the sighting are reused.
func (c *Cache) scan(valueBytes int) iter.Seq2[[]byte, *sighting] {
	return func(yield func([]byte, *sighting) bool) {
		var payload []byte
		var s sighting
		for b, r := range c.index.All(c.prefetchRecord) {
			ok := false
			for !ok && c.sight(r, &s) {
				payload, ok = c.appendPayload(payload[:0], &s, 0, int(s.keyBytes)+min(valueBytes, int(s.valueBytes)))
			}
			if !c.finishRead(true, look) {
				return
			}
			// A cell may have gone to another bucket since it was listed.
			if !ok || r.InList && c.index.Bucket(c.hasher.Hash(payload[:s.keyBytes])) != b {
				continue
			}
			if !yield(payload, &s) {
				return
			}
		}
		c.finishRead(true, look)
	}
}
