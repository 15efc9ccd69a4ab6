package cache

import (
	"encoding/binary"

	"github.com/offheap/offheap/atomicpool"
	"github.com/offheap/offheap/cache/internal/index"
)

// A Cache's entries are records in a log of segments, packed with no alignment
// and never changed while a slot points to them. An entry's payload is its key
// and then its value. Most records are short:
//
//	| shape:4 bytes | deadline:8, if it has one | payload |
//
// An entry that is too large for a shape to describe, or for the rest of its
// segment, has a long record. Its payload fills whole segments, its chunks, then
// the head, and then a spill at the start of the next segment:
//
//	| chunk | -> | chunk |    | longHeader | head |    | spillHeader | spill |
//
// So no size of entry wastes much of a segment, and moving an entry of any size
// copies less than one. None of this is a stored format.

// A shape is a record's first word.
//
//	short  | valueBytes:13 | keyBytes:16 | timed:1 | 00 |
//	long   | recordBytes:30                        | 01 |
//	spill  | recordBytes:30                        | 10 |
type shape uint32

const (
	longRecord  shape = 1
	spillRecord shape = 2
	timed       shape = 4

	shapeBytes    = 4
	deadlineBytes = 8
	maxKeyBytes   = 1<<16 - 1
	maxShortValue = 1<<13 - 1
)

func shortShape(keyBytes, valueBytes int, due deadline) shape {
	s := shape(valueBytes)<<19 | shape(keyBytes)<<3
	if due != never {
		s |= timed
	}
	return s
}

func sizedShape(kind shape, recordBytes int) shape { return shape(recordBytes)<<2 | kind }

func shapeAt(b []byte) shape { return shape(binary.NativeEndian.Uint32(b)) }

func (s shape) kind() shape     { return s & 3 }
func (s shape) isShort() bool   { return s.kind() == 0 }
func (s shape) keyBytes() int   { return int(uint16(s >> 3)) }
func (s shape) valueBytes() int { return int(s >> 19) }

// headerBytes returns where a short record's payload begins.
func (s shape) headerBytes() int { return shapeBytes + int(s&timed)*(deadlineBytes/int(timed)) }

func (s shape) shortBytes() int { return s.headerBytes() + s.keyBytes() + s.valueBytes() }

func (s shape) recordBytes() int {
	if s.isShort() {
		return s.shortBytes()
	}
	return int(s >> 2)
}

// dueAt returns the deadline of the short record that b begins with.
func (s shape) dueAt(b []byte) deadline {
	if s&timed == 0 {
		return never
	}
	return deadline(binary.NativeEndian.Uint64(b[shapeBytes:]))
}

// A header describes an entry. A long record begins with one, and for a short
// record decode fills in what applies.
type header struct {
	shape      shape
	keyBytes   uint32
	valueBytes int64
	due        deadline

	// The rest is for long records only.
	version     uint64 // as GetRange reports it; it also names the chunks' tenant
	hash        uint64 // with order, spares the hand from gathering the key
	spillTenant uint64
	order       uint32
	spillBytes  uint32
	spill       atomicpool.Index
	firstChunk  atomicpool.Index
}

// A spillHeader leads from a spill back to its head, which is earlier in the
// same lane unless its segment's tenant has changed.
type spillHeader struct {
	shape      shape
	_          uint32
	head       index.Location
	headTenant uint64
}

const (
	longHeaderBytes  = 64
	spillHeaderBytes = 24
)

func (h *header) payloadBytes() int { return int(h.keyBytes) + int(h.valueBytes) }

func (h *header) headerBytes() int {
	if h.shape.isShort() {
		return h.shape.headerBytes()
	}
	return longHeaderBytes
}

// headBytes returns how much of the payload is in the record itself.
func (h *header) headBytes() int { return h.shape.recordBytes() - h.headerBytes() }

// chunked returns how much of the payload is in chunks.
func (h *header) chunked() int { return h.payloadBytes() - h.headBytes() - int(h.spillBytes) }

// decode reads the header of the record that b begins with. The bytes may be
// garbage, and b has room for any header.
func (h *header) decode(b []byte) {
	if s := shapeAt(b); s.isShort() {
		*h = header{shape: s, keyBytes: uint32(s.keyBytes()), valueBytes: int64(s.valueBytes()), due: s.dueAt(b)}
	} else {
		copy(bytesOf(h), b)
	}
}

// encode writes the header at the start of b, and returns what follows it.
func (h *header) encode(b []byte) []byte {
	if !h.shape.isShort() {
		return b[copy(b, bytesOf(h)):]
	}
	binary.NativeEndian.PutUint32(b, uint32(h.shape))
	if h.due != never {
		binary.NativeEndian.PutUint64(b[shapeBytes:], uint64(h.due))
	}
	return b[h.shape.headerBytes():]
}

// pieces are the bytes of two slices, one after the other.
type pieces struct{ first, second []byte }

func (p *pieces) len() int { return len(p.first) + len(p.second) }

// read moves the first bytes of p into dst.
func (p *pieces) read(dst []byte) {
	n := copy(dst, p.first)
	m := copy(dst[n:], p.second)
	p.first = p.first[n:]
	p.second = p.second[m:]
}
