// Package layout2 lists the entries of a cache's file of layout 2.
//
// Like layout1, it follows docs/file-format.md and shares no code with the engine. The two
// layouts have the same records and slots, so it only finds the parts.
package layout2

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"iter"
	"math"
	"math/bits"

	"github.com/offheap/offheap/cache/internal/layout1"
)

// A Header is the start of a file.
type Header struct {
	Magic                        [16]byte
	Version                      uint32
	WordBits                     int32
	State, Discarded             uint32
	Boot                         [16]byte
	Origin, ClosedAt, ClosedWall int64
	Source                       int64
	Identity                     [2]uint64
	Sum                          uint64

	MaxBytes, Policy, Uselessness, Hash int64
	Secrets                             [6]uint64
	Processors, WideMembers             uint64

	MappedBytes, MaxEntryBytes, Segments, SegmentBytes, Lanes, ShortBytes, PieceBytes uint64
	StartPages, MinPages, MaxPages, PageBuckets, CellPages, Cells, Levels, MaxEntries uint64

	Checksum uint32
}

// Converting is the value of State that layout 1 does not have.
const Converting = 4

// A File is the bytes of a file, part by part.
type File struct {
	layout1.File
	Header Header
	Common []byte
	// BucketPages and CellPages are the tables. Index is its shape and frontier.
	Dues, BucketPages, CellPages, Index []byte
}

// Parse divides the bytes of a whole file, which it does not copy.
func Parse(b []byte) (*File, error) {
	f := new(File)
	h := &f.Header
	n, err := binary.Decode(b, binary.LittleEndian, h)
	switch {
	case err != nil || h.Checksum != crc32.Checksum(b[:n-4], crc32.MakeTable(crc32.Castagnoli)):
		return nil, errors.New("layout2: the header is damaged")
	case h.Version != 2 || h.WordBits < 0 || h.State != layout1.InUse && h.State != layout1.Clean:
		return nil, fmt.Errorf("layout2: the file has version %d, WordBits %d and state %d", h.Version, h.WordBits, h.State)
	case h.MappedBytes > uint64(len(b)):
		return nil, errors.New("layout2: the file is cut short")
	}
	f.File.Header = layout1.Header{MaxEntryBytes: h.MaxEntryBytes, Levels: h.Levels, Segments: h.Segments, SegmentBytes: h.SegmentBytes}
	end := uint64(4096)
	next := func(align, size uint64) []byte {
		start := (end + align - 1) / align * align
		end = start + size
		return b[start:end]
	}
	f.Members = next(1, 128*64)
	f.Counts = next(1, (128+h.WideMembers*h.Processors)*128)
	f.Common = next(1, 128)
	f.Data = next(1, h.Segments*h.SegmentBytes+h.Lanes*h.ShortBytes+128)
	f.Segments = next(1, (h.Segments+1)*96)
	f.State = next(128, 512)
	f.Dues = next(1, 8*treeWords(h.Segments+1))
	f.BucketPages = next(1, h.MaxPages*8)
	f.CellPages = next(1, h.CellPages*8)
	f.Lanes = next(128, h.Lanes*1280)
	f.Index = next(1, 128)
	return f, nil
}

// Entries is layout1's, for a file in which no writer was killed since its last repair.
func (f *File) Entries() iter.Seq2[layout1.Entry, error] {
	h, le, flat := &f.Header, binary.LittleEndian, f.File
	page := func(table []byte, n uint64) []byte { return f.Data[le.Uint64(table[8*n:])*64:][:h.SegmentBytes] }

	shape, frontier := le.Uint64(f.Index), le.Uint64(f.Index[8:])
	from, to := shape&0xffff*h.PageBuckets, shape>>16&0xffff*h.PageBuckets
	beyond, _ := bits.Mul64(frontier+1, max(from, to)) // the first bucket with hashes past the frontier
	for i := range max(from, to) {
		if i < min(from, to) || frontier != math.MaxUint64 && i >= beyond {
			flat.Buckets = append(flat.Buckets, page(f.BucketPages, i/h.PageBuckets)[i%h.PageBuckets*64:][:64]...)
		}
	}
	cellBytes := 8 * (2 + h.Levels/2)
	flat.Header.Cells = uint64(le.Uint32(f.State[196:]))
	flat.Cells = make([]byte, cellBytes)
	for c, each := uint64(1), h.SegmentBytes/cellBytes; c <= flat.Header.Cells; c++ {
		flat.Cells = append(flat.Cells, page(f.CellPages, c/each)[c%each*cellBytes:][:cellBytes]...)
	}
	for _, part := range []struct {
		b      []byte
		stride uint64
	}{{flat.Buckets, 8}, {flat.Cells, cellBytes}} {
		for i := uint64(0); i < uint64(len(part.b)); i += part.stride {
			if slot := le.Uint64(part.b[i:]); slot>>63 == 1 && (part.stride != 8 || i%64 != 56) && le.Uint32(f.Data[slot<<1>>23*8:])>>30 == 3 {
				le.PutUint64(part.b[i:], 0) // a lease
			}
		}
	}
	return flat.Entries()
}

// Pages returns those of the buckets and of the cells.
func (f *File) Pages() (pages [][]byte) {
	for use, table := range [][]byte{f.BucketPages, f.CellPages} {
		for n := range binary.LittleEndian.Uint32(f.State[72+4*use:]) {
			pages = append(pages, f.Data[binary.LittleEndian.Uint64(table[8*n:])*64:][:f.Header.SegmentBytes])
		}
	}
	return pages
}

func treeWords(leaves uint64) uint64 {
	if leaves == 1 {
		return 1
	}
	return leaves + treeWords((leaves+15)/16)
}
