package record

import (
	"sync/atomic"
	"unsafe"

	"github.com/offheap/offheap/asm"
	"github.com/offheap/offheap/cache/internal/expiry"
	"github.com/offheap/offheap/internal/atomics"
	"github.com/offheap/offheap/internal/prefetch"
)

// This file turns locations into pointers. A location may be garbage, so each is
// first brought into the data, no further than the last lane's scratch. The data
// is aligned and holds no Go pointers, and its owner keeps it mapped.

// overreadBytes end the data, so that a header or a prefetch at the last location is in it.
const overreadBytes = 2 * LineBytes

var (
	_ [PieceHeaderBytes]byte = [unsafe.Sizeof(piece{})]byte{}
	_ [HeadBytes]byte        = [unsafe.Sizeof(head{})]byte{}
	_ [LeaseHeaderBytes]byte = [unsafe.Sizeof(Lease{})]byte{}
)

// A Record is an aligned address in the data that has the largest short record's
// worth of data after it.
type Record struct{ start unsafe.Pointer }

// At returns the record at a location.
func (d *Data) At(at Location) Record {
	return Record{unsafe.Add(unsafe.Pointer(unsafe.SliceData(d.bytes)), min(at, d.last)&^7)}
}

// Shape's load is atomic so that the compiler does not repeat it.
func (r Record) Shape() Shape { return Shape(atomic.LoadUint32((*uint32)(r.start))) }

// These methods take the shape of a short record, whose size the caller has shown to
// be within the data's ShortBytes.

func (r Record) Key(s Shape) []byte { return r.bytes(ShapeBytes, s.KeyBytes()) }

func (r Record) Value(s Shape) []byte { return r.bytes(ShapeBytes+s.KeyBytes(), s.ValueBytes()) }

// ValueAfter is Value for a caller that has the key's length at hand.
func (r Record) ValueAfter(keyBytes int, s Shape) []byte {
	return r.bytes(ShapeBytes+keyBytes, s.ValueBytes())
}

func (r Record) bytes(offset, n int) []byte {
	return (*[1 << 14]byte)(unsafe.Add(r.start, offset))[:n:n]
}

// FrontDiff and BackDiff are both zero if a record's key, which has the length of one
// that keyhash.Fits, is that key. They are two so that each inlines.
func (r Record) FrontDiff(key string) uint64 {
	k, i := unsafe.Pointer(unsafe.StringData(key)), min(8, len(key)-8)
	return word(k, 0) ^ word(r.start, ShapeBytes) | (word(k, i) ^ word(r.start, ShapeBytes+i))
}

func (r Record) BackDiff(key string) uint64 {
	k, i := unsafe.Pointer(unsafe.StringData(key)), max(0, len(key)-16)
	return word(k, i) ^ word(r.start, ShapeBytes+i) | (word(k, len(key)-8) ^ word(r.start, ShapeBytes+len(key)-8))
}

// Each processor that we support can load a word from any address.
func word(p unsafe.Pointer, offset int) uint64 { return *(*uint64)(unsafe.Add(p, offset)) }

func (r Record) deadlineWord(s Shape) *atomics.Int64 {
	return (*atomics.Int64)(unsafe.Add(r.start, s.deadlineOffset()))
}

func (r Record) Deadline(s Shape) expiry.Deadline {
	if s&timed == 0 {
		return expiry.Never
	}
	return expiry.Deadline(r.deadlineWord(s).Load())
}

// SetDeadline is a plain store, for a record that no slot leads to.
func (r Record) SetDeadline(s Shape, d expiry.Deadline) {
	if s&timed != 0 {
		*(*expiry.Deadline)(unsafe.Add(r.start, s.deadlineOffset())) = d
	}
}

// Put writes a whole short record.
func (r Record) Put(s Shape, key string, value []byte, d expiry.Deadline) {
	*(*Shape)(r.start) = s
	r.SetDeadline(s, d)
	if n := s.KeyBytes(); n == len(key) && n >= 16 && n <= 32 { // spares a call
		from := unsafe.Pointer(unsafe.StringData(key))
		*(*[16]byte)(unsafe.Add(r.start, ShapeBytes)) = *(*[16]byte)(from)
		*(*[16]byte)(unsafe.Add(r.start, ShapeBytes+n-16)) = *(*[16]byte)(unsafe.Add(from, n-16))
	} else {
		copy(r.Key(s), key)
	}
	atomics.Yield()
	copy(r.Value(s), value)
}

// MarkDead is for a record of any shape, and comes after the caller's other stores.
func (r Record) MarkDead(m atomics.Mode, s Shape) {
	m.Store32((*atomics.Uint32)(r.start), uint32(s|dead))
}

// headAt may also be used for a fragment, of which only the piece is then meant.
func (d *Data) headAt(at Location) *head { return (*head)(d.At(at).start) }

// LeaseAt returns the lease at a location.
func (d *Data) LeaseAt(at Location) *Lease { return (*Lease)(d.At(at).start) }

// Warm loads the lines that hold a record's second 64 bytes, whose misses would
// otherwise wait for that of its shape. The loads are atomic only so that the
// compiler keeps them.
func (r Record) Warm() {
	atomic.LoadUint32((*uint32)(unsafe.Add(r.start, LineBytes)))
	atomic.LoadUint32((*uint32)(unsafe.Add(r.start, overreadBytes-4)))
}

// Prefetch reads nothing that the program can see.
func (d *Data) Prefetch(at Location) {
	p := d.At(at).start
	asm.Prefetch(p)
	asm.Prefetch(unsafe.Add(p, LineBytes))
	asm.Prefetch(unsafe.Add(p, overreadBytes-1))
}

// PrefetchRun starts to load up to seven lines from a location. They may go beyond the data,
// but the engine's state follows that in the same mapping.
func (d *Data) PrefetchRun(at Location, lines uintptr) {
	prefetch.ToRead(d.At(at).start, lines*LineBytes)
}
