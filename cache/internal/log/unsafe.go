package log

import (
	"encoding/binary"
	"math/bits"
	"sync/atomic"
	"unsafe"

	"github.com/offheap/offheap/asm"
	"github.com/offheap/offheap/cache/internal/expiry"
	"github.com/offheap/offheap/internal/atomics"
)

// This file turns locations into pointers. A location may be garbage, so each is
// first brought into the data, no further than the last lane's scratch. The data
// is aligned, holds no Go pointers, and stays mapped while the Log is
// reachable.

const (
	lineBytes     = 64
	overreadBytes = 2 * lineBytes

	bucketBytes        = int64(unsafe.Sizeof(bucket{}))
	laneBytes          = int64(unsafe.Sizeof(lane{}))
	segmentHeaderBytes = int64(unsafe.Sizeof(segment{}))
	sharedStateBytes   = int64(unsafe.Sizeof(sharedState{}))
)

var (
	_ [pieceHeaderBytes]byte = [unsafe.Sizeof(piece{})]byte{}
	_ [headBytes]byte        = [unsafe.Sizeof(head{})]byte{}
	_ [lineBytes]byte        = [bucketBytes]byte{}
	_ [96]byte               = [segmentHeaderBytes]byte{}
	_ [0]byte                = [laneBytes % (2 * lineBytes)]byte{}
	_ [0]byte                = [sharedStateBytes % (2 * lineBytes)]byte{}
)

// A record is an aligned address in the data that has the largest short record's
// worth of data after it.
type record struct{ start unsafe.Pointer }

func (l *Log) recordAt(at location) record {
	return record{unsafe.Add(unsafe.Pointer(unsafe.SliceData(l.data)), min(at, l.lastLocation)&^7)}
}

// shape's load is atomic so that the compiler does not repeat it.
func (r record) shape() shape { return shape(atomic.LoadUint32((*uint32)(r.start))) }

func (l *Log) shapeAt(at location) shape { return l.recordAt(at).shape() }

// These methods take the shape of a short record, whose size the caller has shown to
// be within the Log's shortBytes.

func (r record) key(s shape) []byte { return r.bytes(shapeBytes, s.keyBytes()) }

func (r record) value(s shape) []byte { return r.bytes(shapeBytes+s.keyBytes(), s.valueBytes()) }

func (r record) bytes(offset, n int) []byte {
	return (*[1 << 14]byte)(unsafe.Add(r.start, offset))[:n:n]
}

// frontDiff and backDiff are both zero if a record's key, which has the length of one
// that keyhash.Fits, is that key.
func (r record) frontDiff(key string) uint64 {
	k, i := unsafe.Pointer(unsafe.StringData(key)), min(8, len(key)-8)
	return word(k, 0) ^ word(r.start, shapeBytes) | (word(k, i) ^ word(r.start, shapeBytes+i))
}

func (r record) backDiff(key string) uint64 {
	k, i := unsafe.Pointer(unsafe.StringData(key)), max(0, len(key)-16)
	return word(k, i) ^ word(r.start, shapeBytes+i) | (word(k, len(key)-8) ^ word(r.start, shapeBytes+len(key)-8))
}

func word(p unsafe.Pointer, offset int) uint64 {
	return binary.LittleEndian.Uint64((*[8]byte)(unsafe.Add(p, offset))[:])
}

func (r record) deadlineWord(s shape) *atomics.Int64 {
	return (*atomics.Int64)(unsafe.Add(r.start, s.deadlineOffset()))
}

func (r record) deadline(s shape) expiry.Deadline {
	if s&timed == 0 {
		return expiry.Never
	}
	return expiry.Deadline(r.deadlineWord(s).Load())
}

// setDeadline is a plain store, for a record that no slot leads to.
func (r record) setDeadline(s shape, d expiry.Deadline) {
	if s&timed != 0 {
		*(*expiry.Deadline)(unsafe.Add(r.start, s.deadlineOffset())) = d
	}
}

func (r record) put(s shape, key string, value []byte, d expiry.Deadline) {
	*(*shape)(r.start) = s
	r.setDeadline(s, d)
	if n := s.keyBytes(); n == len(key) && n >= 16 && n <= 32 { // spares a call
		from := unsafe.Pointer(unsafe.StringData(key))
		first, last := *(*[16]byte)(from), *(*[16]byte)(unsafe.Add(from, n-16))
		*(*[16]byte)(unsafe.Add(r.start, shapeBytes)), *(*[16]byte)(unsafe.Add(r.start, shapeBytes+n-16)) = first, last
	} else {
		copy(r.key(s), key)
	}
	atomics.Yield()
	copy(r.value(s), value)
}

// markDead comes after the caller's other stores.
func (l *Log) markDead(at location, s shape) {
	l.env.Mode.Store32((*atomics.Uint32)(l.recordAt(at).start), uint32(s|dead))
}

// headAt may also be used for a fragment, of which only the piece is then meant.
func (l *Log) headAt(at location) *head { return (*head)(l.recordAt(at).start) }

// bytesAt returns n bytes, or none if they are not all in the data.
func (l *Log) bytesAt(at location, n int) []byte {
	if at > location(len(l.data)) || uint(n) > uint(len(l.data)-int(at)) {
		return nil
	}
	return l.data[at:][:n:n]
}

// touch loads the lines that hold a record's second 64 bytes, whose misses would
// otherwise wait for that of its shape. The loads are atomic only so that the
// compiler keeps them.
func (r record) touch() {
	atomic.LoadUint32((*uint32)(unsafe.Add(r.start, lineBytes)))
	atomic.LoadUint32((*uint32)(unsafe.Add(r.start, overreadBytes-4)))
}

// prefetchRecord and prefetch read nothing that the program can see.
func (l *Log) prefetchRecord(at location) {
	p := l.recordAt(at).start
	asm.Prefetch(p)
	asm.Prefetch(unsafe.Add(p, lineBytes))
	asm.Prefetch(unsafe.Add(p, overreadBytes-1))
}

func (b *bucket) tags() *tags { return (*tags)(unsafe.Pointer(b)) }

// first returns the first slot of m, or of the bucket if m is empty.
func (b *bucket) first(m mask) *atomics.Uint64 {
	return (*atomics.Uint64)(unsafe.Add(unsafe.Pointer(b), bits.TrailingZeros32(uint32(m))&7*8))
}

func (b *bucket) prefetch() { asm.Prefetch(unsafe.Pointer(b)) }

// bucketAt returns bucket i, for an i that bucketOf gave.
func (l *Log) bucketAt(i uint64) *bucket {
	return (*bucket)(unsafe.Add(unsafe.Pointer(unsafe.SliceData(l.buckets)), i*lineBytes))
}

// view returns a string's bytes. Nothing in this package writes to them.
func view(s string) []byte { return unsafe.Slice(unsafe.StringData(s), len(s)) }

// text returns b as a string, for a callee that keeps it only if b never changes.
func text(b []byte) string { return *(*string)(unsafe.Pointer(&b)) }
