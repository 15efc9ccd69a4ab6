// Package layout1 lists the entries of a cache's file of layout 1.
//
// It follows docs/file-format.md and shares no code with the engine, so it will still
// read such a file when the engine has another layout. It must not change with the
// engine. It reads the files of little-endian machines, while no handle writes to them.
package layout1

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"iter"
	"math"
	"math/bits"
)

var le = binary.LittleEndian

// A Header is the start of a file.
type Header struct {
	Magic                        [16]byte
	Version                      uint32
	WordBits                     int32
	State, Discarded             uint32
	Boot                         [16]byte
	Origin, ClosedAt, ClosedWall int64

	MaxBytes, EntryBytes, Policy, Uselessness, Hash int64
	Secrets                                         [6]uint64
	CounterRows, LeaseSets                          uint64

	MappedBytes, MaxEntryBytes, PlannedEntryBytes, MaxEntries uint64
	Buckets, Cells, Levels, Segments, SegmentBytes, Lanes     uint64
	ShortBytes, PieceBytes                                    uint64

	Checksum uint32
}

// The values of State. A file that is InUse is whole only during the boot in its header.
const (
	Building = iota + 1
	InUse
	Clean
)

// Never is the deadline of an entry with no TTL.
const Never = math.MaxInt64

// A File is the bytes of a file, part by part.
type File struct {
	Header  Header
	Members []byte
	Counts  []byte
	Leases  []byte
	Data    []byte
	// Segments are the segments' headers, from number 0.
	Segments []byte
	State    []byte
	Lanes    []byte
	Buckets  []byte
	Roots    []byte
	// Cells are from number 0.
	Cells []byte
}

// Parse divides the bytes of a whole file, which it does not copy.
func Parse(b []byte) (*File, error) {
	f := new(File)
	h := &f.Header
	n, err := binary.Decode(b, le, h)
	switch {
	case err != nil || string(h.Magic[:]) != "offheap cache\r\n\x00":
		return nil, errors.New("layout1: not a cache's file")
	case h.Version != 1:
		return nil, fmt.Errorf("layout1: the file's layout is version %d", h.Version)
	case h.Checksum != crc32.Checksum(b[:n-4], crc32.MakeTable(crc32.Castagnoli)):
		return nil, errors.New("layout1: the header is damaged")
	case h.WordBits < 0:
		return nil, errors.New("layout1: the file is big-endian")
	case h.State != InUse && h.State != Clean:
		return nil, errors.New("layout1: the file is still being built")
	}
	end := uint64(4096)
	next := func(align, size uint64) []byte {
		start := (end + align - 1) / align * align
		end = start + size
		return within(b, start, size)
	}
	f.Members = next(1, 128*64)
	f.Counts = next(1, 128*h.CounterRows*128)
	f.Leases = next(1, 128+h.LeaseSets*64)
	f.Data = next(1, h.Segments*h.SegmentBytes+h.Lanes*h.ShortBytes+128)
	f.Segments = next(1, (h.Segments+1)*segmentHeaderBytes)
	f.State = next(128, 512)
	f.Lanes = next(1, h.Lanes*640)
	f.Buckets = next(1, h.Buckets*64)
	f.Roots = next(1, h.Buckets*4)
	f.Cells = next(16, (h.Cells+1)*f.cellBytes())
	if end > uint64(len(b)) {
		return nil, errors.New("layout1: the file is cut short")
	}
	return f, nil
}

const segmentHeaderBytes = 96

func (f *File) cellBytes() uint64 { return 8 * (2 + f.Header.Levels/2) }

// within returns n bytes of b, or nil if it does not have them all.
func within(b []byte, offset, n uint64) []byte {
	if end, carry := bits.Add64(offset, n, 0); carry == 0 && end <= uint64(len(b)) {
		return b[offset:end:end]
	}
	return nil
}

// An Entry is a copy of one in a file. It may have expired.
type Entry struct {
	Key   string
	Value []byte
	// Deadline is in nanoseconds of the cache's clock, or is Never. In a Clean file that
	// clock read ClosedAt at the Unix time ClosedWall.
	Deadline int64

	// These say how it is stored. A short entry has no pieces.
	Pieces, Chunks int
	Listed         bool // in a skip list
}

var errDamaged = errors.New("layout1: an entry is damaged")

// Entries yields each entry, or an error in place of one that cannot be read.
func (f *File) Entries() iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) {
		visit := func(b []byte, listed bool) bool {
			slot := le.Uint64(b)
			if slot>>63 == 0 {
				return true
			}
			e, err := f.entry(slot << 1 >> 23 * 8)
			e.Listed = listed
			return yield(e, err)
		}
		for i := 0; i < len(f.Buckets); i += 8 {
			if isLatch := i%64 == 56; !isLatch && !visit(f.Buckets[i:], false) {
				return
			}
		}
		// A cell is live only while it is in a list, so no link need be followed.
		for cell := uint64(1); cell <= f.Header.Cells; cell++ {
			if !visit(f.Cells[cell*f.cellBytes():], true) {
				return
			}
		}
	}
}

// entry reads the entry whose first record is at a location.
func (f *File) entry(at uint64) (Entry, error) {
	r := within(f.Data, at, 64) // the data ends with 128 spare bytes
	if r == nil {
		return Entry{}, errDamaged
	}
	shape := uint64(le.Uint32(r))
	if shape>>30 != 0 {
		return f.long(at, r)
	}
	keyBytes, valueBytes, timed := shape&0x3fff, shape>>14&0x3fff, shape>>28&1
	if r = within(f.Data, at, (4+keyBytes+valueBytes+7)&^7+8*timed); r == nil {
		return Entry{}, errDamaged
	}
	e := Entry{Key: string(r[4:][:keyBytes]), Value: append([]byte{}, r[4+keyBytes:][:valueBytes]...), Deadline: Never}
	if timed != 0 {
		e.Deadline = int64(le.Uint64(r[len(r)-8:]))
	}
	return e, nil
}

// long reads the entry that has the given head.
func (f *File) long(at uint64, head []byte) (Entry, error) {
	h := &f.Header
	e := Entry{Deadline: int64(le.Uint64(head[24:]))}
	valueBytes, keyBytes, inLog := le.Uint64(head[40:]), uint64(le.Uint32(head[48:])), uint64(le.Uint32(head[52:]))
	chain, size := le.Uint64(head[56:]), keyBytes+valueBytes
	if valueBytes > h.MaxEntryBytes || size > h.MaxEntryBytes || inLog > size {
		return Entry{}, errDamaged
	}
	payload := make([]byte, 0, size)
	for kind, headerBytes := uint32(1), uint64(64); e.Pieces == 0 || uint64(len(payload)) < inLog; kind, headerBytes = 2, 24 {
		r := within(f.Data, at, headerBytes)
		if r == nil || le.Uint32(r)>>30 != kind {
			return Entry{}, errDamaged
		}
		part := within(f.Data, at+headerBytes, uint64(le.Uint32(r)&(1<<28-1))-headerBytes)
		if part == nil || len(part) == 0 && inLog != 0 || uint64(len(payload)+len(part)) > inLog {
			return Entry{}, errDamaged
		}
		payload, at = append(payload, part...), le.Uint64(r[16:])
		e.Pieces++
	}
	for id := chain & (1<<24 - 1); uint64(len(payload)) < size; e.Chunks++ {
		if id == 0 || id > h.Segments || le.Uint64(f.Segments[id*segmentHeaderBytes+56:]) != chain {
			return Entry{}, errDamaged
		}
		payload = append(payload, f.Data[(id-1)*h.SegmentBytes:][:min(h.SegmentBytes, size-uint64(len(payload)))]...)
		id = uint64(le.Uint32(f.Segments[id*segmentHeaderBytes+64:]))
	}
	e.Key, e.Value = string(payload[:keyBytes]), payload[keyBytes:]
	return e, nil
}
