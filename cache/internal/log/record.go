package log

import (
	"github.com/offheap/offheap/cache/internal/expiry"
	"github.com/offheap/offheap/internal/atomics"
)

// Records begin at multiples of 8 bytes and never cross the end of a segment. Most
// entries are short, and have one:
//
//	| shape:4 bytes | key | value | padding | deadline:8, if timed |
//
// A long entry's payload is in pieces, the head and then fragments, and goes on in
// its chain if it is larger than a segment:
//
//	| head | payload | -> | piece | payload | -> ...     | chunk | -> | chunk |
//
// Each piece moves by itself. So no size of entry wastes much of a segment, and
// emptying a segment never takes more room than it frees.

// A location is an offset in the log's data.
type location uint64

// A shape is a record's first four bytes.
//
//	short     | 00 | dead:1 | timed:1 | valueBytes:14 | keyBytes:14 |
//	head      | 01 | dead:1 | 0       | bytes, with the header:28   |
//	fragment  | 10 | dead:1 | 0       | bytes, with the header:28   |
//
// The dead bit only spares a cursor its visit to the index.
type shape uint32

const (
	timed         shape = 1 << 28
	dead          shape = 1 << 29
	headShape     shape = 1 << 30
	fragmentShape shape = 1 << 31

	shapeBytes    = 4
	deadlineBytes = 8
	maxShortBytes = 8 << 10

	// A value of at least hashedBytes has a random version. A smaller one's is its
	// hash, which needs no room in a short record.
	hashedBytes = maxShortBytes
)

func shortShape(keyBytes, valueBytes int, deadline expiry.Deadline) shape {
	s := shape(valueBytes)<<14 | shape(keyBytes)
	if deadline != expiry.Never {
		s |= timed
	}
	return s
}

// shortBytes returns the size of the short record that an entry would have.
func shortBytes(payloadBytes int, deadline expiry.Deadline) int {
	if deadline != expiry.Never {
		payloadBytes += deadlineBytes
	}
	return align(shapeBytes + payloadBytes)
}

func align(n int) int { return (n + 7) &^ 7 }

func (s shape) isShort() bool    { return s < headShape }
func (s shape) isHead() bool     { return s>>30 == 1 }
func (s shape) isFragment() bool { return s >= fragmentShape }
func (s shape) keyBytes() int    { return int(s & 0x3fff) }
func (s shape) valueBytes() int  { return int(s >> 14 & 0x3fff) }

// isShortWithKey reports whether s is of a live short record with such a key.
func (s shape) isShortWithKey(keyBytes int) bool {
	return uint(s&^(timed|0x3fff<<14)) == uint(keyBytes)
}

func (s shape) deadlineOffset() int { return (shapeBytes + 7 + int(s&0x3fff+s>>14&0x3fff)) &^ 7 }
func (s shape) shortBytes() int     { return s.deadlineOffset() + int(s&timed>>25) }

// pieceBytes returns the size of a head or a fragment, without padding.
func (s shape) pieceBytes() int { return int(s & (timed - 1)) }

func (s shape) recordBytes() int {
	if s.isShort() {
		return s.shortBytes()
	}
	return max(pieceHeaderBytes, align(s.pieceBytes()))
}

// A piece begins each record of a long entry. Its hash and order lead a cursor to
// the entry's slot.
type piece struct {
	shape shape
	order uint32
	hash  uint64
	next  atomics.Uint64 // the location of the next fragment, if the entry has more
}

// A head is a long entry's first piece.
type head struct {
	piece
	deadline   atomics.Int64
	version    uint64
	valueBytes uint64
	keyBytes   uint32
	inLog      uint32 // bytes of payload in the pieces
	chain      chainID
}

const (
	pieceHeaderBytes = 24
	headBytes        = 64
)

// A header is what a record says of its entry.
type header struct {
	shape                shape
	keyBytes, valueBytes int
	deadline             expiry.Deadline

	inLog   int     // the rest of the payload is in the chain
	chain   chainID // zero for none
	version uint64  // of a long entry only
}

func (h *header) payloadBytes() int { return h.keyBytes + h.valueBytes }

func (h *header) setShort(r record, s shape) {
	h.shape, h.keyBytes, h.valueBytes, h.deadline = s, s.keyBytes(), s.valueBytes(), r.deadline(s)
	h.inLog, h.chain, h.version = h.payloadBytes(), 0, 0
}

// isShort reports whether s is the shape of a short record that this engine could have.
func (l *Log) isShort(s shape) bool { return s.isShort() && s.shortBytes() <= l.shortBytes }

// decode reads the header of the entry at a location, and reports whether it could
// be one.
func (l *Log) decode(at location, h *header) bool {
	s := l.shapeAt(at)
	if l.isShort(s) {
		h.setShort(l.recordAt(at), s)
		return true
	}
	r := l.headAt(at)
	keyBytes, valueBytes, inLog := uint64(r.keyBytes), r.valueBytes, uint64(r.inLog)
	*h = header{s, int(keyBytes), int(valueBytes), expiry.Deadline(r.deadline.Load()), int(inLog), r.chain, r.version}
	return s.isHead() && keyBytes <= MaxKeyBytes && valueBytes <= uint64(l.plan.MaxEntryBytes) &&
		inLog <= min(keyBytes+valueBytes, uint64(l.plan.SegmentBytes))
}

// A pieceWalk goes through the records of a long entry.
type pieceWalk struct {
	at      location
	link    *atomics.Uint64 // what leads to at, or nil for the head
	payload []byte
	offset  int // of payload, in the entry's
}

// firstPiece begins a walk at a head.
func (l *Log) firstPiece(at location) pieceWalk {
	return pieceWalk{at: at, payload: l.bytesAt(at+headBytes, l.shapeAt(at).pieceBytes()-headBytes)}
}

// nextPiece moves on, unless the entry's first inLog bytes have been passed.
func (l *Log) nextPiece(p *pieceWalk, inLog int) bool {
	if p.offset += len(p.payload); p.offset >= inLog {
		return false
	}
	p.link = &l.headAt(p.at).next
	p.at = location(p.link.Load())
	atomics.Yield()
	p.payload = l.bytesAt(p.at+pieceHeaderBytes, l.shapeAt(p.at).pieceBytes()-pieceHeaderBytes)
	return len(p.payload) > 0
}

// A source is the bytes of two slices, one after the other.
type source struct{ first, second []byte }

// copyTo fills dst with the bytes from offset on, as far as they go.
func (s source) copyTo(dst []byte, offset int) {
	n := copy(dst, s.first[min(offset, len(s.first)):])
	copy(dst[n:], s.second[min(max(0, offset-len(s.first)), len(s.second)):])
}
