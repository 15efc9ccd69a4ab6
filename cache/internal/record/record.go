package record

import (
	_ "sync/atomic" // lets the seam's operations inline

	"github.com/offheap/offheap/cache/internal/expiry"
	"github.com/offheap/offheap/internal/atomics"
)

// A Location is an offset in the data. Being a multiple of 8, it needs LocationBits.
type Location uint64

const LocationBits = 41

// A Chain names the chunks of one entry. Package space gives it its meaning. Zero is none.
type Chain uint64

// A Shape is a record's first four bytes.
//
//	short     | 00 | dead:1 | timed:1 | valueBytes:14 | keyBytes:14 |
//	head      | 01 | dead:1 | 0       | bytes, with the header:28   |
//	fragment  | 10 | dead:1 | 0       | bytes, with the header:28   |
//	lease     | 11 | dead:1 | unawaited:1 | the same                |
//
// The dead bit only spares a cursor its visit to the index.
type Shape uint32

const (
	timed         Shape = 1 << 28
	dead          Shape = 1 << 29
	headShape     Shape = 1 << 30
	fragmentShape Shape = 2 << 30
	leaseShape    Shape = 3 << 30

	ShapeBytes       = 4
	DeadlineBytes    = 8
	PieceHeaderBytes = 24
	HeadBytes        = 64
	maxShortBytes    = 8 << 10

	// A value of at least VersionedBytes has a random version. A smaller one's is its
	// hash, which needs no room in a short record.
	VersionedBytes = maxShortBytes
)

// ShortShape returns the shape of an entry's short record.
func ShortShape(keyBytes, valueBytes int, deadline expiry.Deadline) Shape {
	s := Shape(valueBytes)<<14 | Shape(keyBytes)
	if deadline != expiry.Never {
		s |= timed
	}
	return s
}

// ShortBytes returns the size of the short record that an entry would have.
func ShortBytes(payloadBytes int, deadline expiry.Deadline) int {
	if deadline != expiry.Never {
		payloadBytes += DeadlineBytes
	}
	return Align(ShapeBytes + payloadBytes)
}

// Align returns the room that a record of n bytes takes.
func Align(n int) int { return (n + 7) &^ 7 }

func (s Shape) IsShort() bool     { return s < headShape }
func (s Shape) IsLiveShort() bool { return s < dead }
func (s Shape) IsHead() bool      { return s>>30 == 1 }
func (s Shape) IsFragment() bool  { return s>>30 == 2 }
func (s Shape) IsLease() bool     { return s >= leaseShape }
func (s Shape) IsDead() bool      { return s&dead != 0 }

// These are for the shape of a short record.

func (s Shape) IsTimed() bool       { return s&timed != 0 }
func (s Shape) KeyBytes() int       { return int(s & 0x3fff) }
func (s Shape) ValueBytes() int     { return int(s >> 14 & 0x3fff) }
func (s Shape) ShortBytes() int     { return s.deadlineOffset() + int(s&timed>>25) }
func (s Shape) deadlineOffset() int { return (ShapeBytes + 7 + int(s&0x3fff+s>>14&0x3fff)) &^ 7 }

// IsShortWithKey reports whether s is of a live short record with such a key.
func (s Shape) IsShortWithKey(keyBytes int) bool {
	return uint(s&^(timed|0x3fff<<14)) == uint(keyBytes)
}

// pieceBytes returns the size of a head or a fragment, without padding.
func (s Shape) pieceBytes() int { return int(s & (timed - 1)) }

// Bytes returns the room that any record takes, which is never none.
func (s Shape) Bytes() int {
	if s.IsShort() {
		return s.ShortBytes()
	}
	return max(PieceHeaderBytes, Align(s.pieceBytes()))
}

// A Header is a copy of what a record says of its entry.
type Header struct {
	Shape                Shape
	KeyBytes, ValueBytes int
	Deadline             expiry.Deadline

	InLog   int // the rest of the payload is in the chain
	Chain   Chain
	Version uint64 // of a long entry only
}

func (h *Header) PayloadBytes() int { return h.KeyBytes + h.ValueBytes }

// SetShort makes h that of a short record.
func (h *Header) SetShort(r Record, s Shape) {
	h.Shape, h.KeyBytes, h.ValueBytes, h.Deadline = s, s.KeyBytes(), s.ValueBytes(), r.Deadline(s)
	h.InLog, h.Chain, h.Version = h.PayloadBytes(), 0, 0
}

// Data is a view of the segments' bytes, and after them of a scratch record for each lane.
type Data struct {
	bytes      []byte
	last       Location // of the last scratch record
	shortBytes int

	scratch                     Location // of the first
	maxEntryBytes, segmentBytes uint64
}

// NewData returns a view of a plan's DataBytes, which begin a cache line.
func NewData(b []byte, p *Plan) Data {
	scratch := Location(p.Segments * p.SegmentBytes)
	return Data{b, scratch + Location((p.Lanes-1)*p.ShortBytes), int(p.ShortBytes), scratch, uint64(p.MaxEntryBytes), uint64(p.SegmentBytes)}
}

// Scratch returns the location of a lane's scratch record. Lanes count from 1.
func (d *Data) Scratch(lane uint8) Location {
	return d.scratch + Location(lane-1)*Location(d.shortBytes)
}

// ShortBytes returns the size of the largest short record.
func (d *Data) ShortBytes() int { return d.shortBytes }

// IsShort reports whether s is the shape of a short record that this data could have.
func (d *Data) IsShort(s Shape) bool { return s.IsShort() && s.ShortBytes() <= d.shortBytes }

func (d *Data) ShapeAt(at Location) Shape { return d.At(at).Shape() }

// BytesAt returns n bytes, or none if they are not all in the data.
func (d *Data) BytesAt(at Location, n int) []byte {
	if at > Location(len(d.bytes)) || uint(n) > uint(len(d.bytes)-int(at)) {
		return nil
	}
	return d.bytes[at:][:n:n]
}

// Copy copies a record of the given size.
func (d *Data) Copy(to, from Location, size int) { copy(d.BytesAt(to, size), d.BytesAt(from, size)) }

// Decode reads the header of the entry at a location, and reports whether it could be one.
// A lease is one with no payload.
func (d *Data) Decode(at Location, h *Header) bool {
	s := d.ShapeAt(at)
	if d.IsShort(s) {
		h.SetShort(d.At(at), s)
		return true
	}
	if s.IsLease() {
		*h = Header{Shape: s, Deadline: expiry.Never}
		return true
	}
	r := d.headAt(at)
	keyBytes, valueBytes, inLog := uint64(r.keyBytes), r.valueBytes, uint64(r.inLog)
	*h = Header{s, int(keyBytes), int(valueBytes), expiry.Deadline(r.deadline.Load()), int(inLog), r.chain, r.version}
	return s.IsHead() && keyBytes <= MaxKeyBytes && valueBytes <= d.maxEntryBytes && inLog <= min(keyBytes+valueBytes, d.segmentBytes)
}

// Expiry returns the deadline of a record of shape s, and the bytes of the log that expire then.
// A head speaks for its fragments. They, and dead records, never expire.
func (d *Data) Expiry(at Location, s Shape) (_ expiry.Deadline, bytes int) {
	switch {
	case s.IsDead():
	case d.IsShort(s):
		return d.At(at).Deadline(s), s.Bytes()
	case s.IsHead():
		return expiry.Deadline(d.headAt(at).deadline.Load()), max(s.Bytes(), int(d.headAt(at).inLog))
	}
	return expiry.Never, 0
}

// Renew changes the deadline of an entry that readers may be in. Its first record, of shape s,
// is a head or is timed.
func (d *Data) Renew(at Location, s Shape, deadline expiry.Deadline) {
	var word *atomics.Int64
	if s.IsShort() {
		word = d.At(at).deadlineWord(s)
	} else {
		word = &d.headAt(at).deadline
	}
	word.Store(int64(deadline))
}

// A Source is the bytes of two slices, one after the other.
type Source struct{ First, Second []byte }

// CopyTo fills dst with the bytes from offset on, as far as they go.
func (s Source) CopyTo(dst []byte, offset int) {
	n := copy(dst, s.First[min(offset, len(s.First)):])
	copy(dst[n:], s.Second[min(max(0, offset-len(s.First)), len(s.Second)):])
}
