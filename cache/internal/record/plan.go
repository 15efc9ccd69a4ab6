package record

import (
	"math"
	"math/bits"

	"github.com/offheap/offheap/cache/internal/engine"
	"github.com/offheap/offheap/cache/internal/skiplist"
)

const (
	MinBytes    = 64 << 10
	MaxBytes    = 1 << (LocationBits + 3)
	MaxKeyBytes = 1<<16 - 1

	// MaxMembers is the most handles that one mapping has at a time.
	MaxMembers = 128

	maxLanes = 128
	// laneSegments keeps what the lanes hide, five segments each, to about 5%.
	laneSegments = 96
)

// These are the sizes of what lies beside the data. Their owners check them.
const (
	LineBytes          = 64
	BucketBytes        = LineBytes
	SegmentHeaderBytes = 96
	RootBytes          = 4
	tablesBytes        = 9 + 8 // of the tree of dues and the tables of pages, for each segment
	StateBytes         = 512
	IndexStateBytes    = 128
	LaneBytes          = 1280
)

// A Budget is what a Plan is made from.
type Budget struct {
	MaxBytes   int64
	PageBytes  int64 // the mapping is a whole number of these
	Reserved   int64 // bytes of the mapping that are the caller's
	EntryBytes int   // a guess at the mean, or zero
	Writers    int   // how many may run at once
	PrefixHash bool
}

// A Plan is the division of a budget. It holds no pointers, and is stored in a
// cache's file.
type Plan struct {
	MappedBytes            int64
	MaxEntryBytes          int64
	Segments, SegmentBytes int64
	Lanes                  int64
	// ShortBytes and PieceBytes bound the records of short and of long entries, and
	// so what is wasted at the end of a segment.
	ShortBytes, PieceBytes int64

	// The index takes its pages from the segments. These are for its buckets,
	StartPages, MinPages, MaxPages, PageBuckets int64
	// and these for the cells of its lists.
	CellPages, Cells, Levels int64
	// MaxEntries is how many entries the largest index holds, whatever their hashes.
	MaxEntries int64
}

// MaxEntryBytes returns the limit on a key plus its value.
func MaxEntryBytes(maxBytes int64) int64 { return maxBytes / 8 }

// NewPlan divides a budget.
func NewPlan(b Budget) (Plan, error) {
	switch least := roundUp(MinBytes+b.Reserved, b.PageBytes); {
	case b.MaxBytes < least:
		return Plan{}, engine.Invalid("MaxBytes is %d, below the minimum of %d (%d KiB)", b.MaxBytes, least, least>>10)
	case b.MaxBytes > min(MaxBytes, math.MaxInt):
		return Plan{}, engine.Invalid("MaxBytes is %d, beyond the address space or the limit of 16 TiB", b.MaxBytes)
	case b.EntryBytes < 0:
		return Plan{}, engine.Invalid("EntryBytes is %d, below zero", b.EntryBytes)
	}
	p := Plan{MappedBytes: b.MaxBytes / b.PageBytes * b.PageBytes, MaxEntryBytes: MaxEntryBytes(b.MaxBytes)}
	left := p.MappedBytes - b.Reserved
	p.planLog(left, b.Writers)
	p.Levels = 1
	if b.PrefixHash {
		p.Levels = skiplist.MaxLevels
	}
	p.Fit(left)
	if b.PrefixHash {
		const usual = 128
		b.EntryBytes = max(b.EntryBytes, usual)
	}
	if b.EntryBytes > 0 {
		p.StartWith(left / (roundUp(min(int64(b.EntryBytes), p.MaxEntryBytes)+ShapeBytes, 8) + IndexEntryBytes))
	}
	return p, nil
}

// planLog chooses segments that are many enough for the policy and for the lanes. Small
// ones make more entries long, and need the queues' lock more often. So many processors
// make them half the size at most, and share the lanes.
func (p *Plan) planLog(bytes int64, writers int) {
	lanes := int64(1)
	if writers > 1 {
		lanes = min(maxLanes, floorPowerOfTwo(4*int64(writers)-1))
	}
	size := bytes / min(max(768, 128*lanes), 1536)
	size = max(size, min(bytes/(2*laneSegments), 16<<10), min(bytes/72, 4<<10))
	size = min(size, max(256<<10, bytes/8192))
	p.SegmentBytes = floorPowerOfTwo(min(max(size, 1<<10), 256<<20))
	p.Lanes = floorPowerOfTwo(max(1, min(lanes, bytes/p.SegmentBytes/laneSegments)))
	p.ShortBytes = min(max(p.SegmentBytes/12&^7, 256), maxShortBytes)
	p.PieceBytes = max(p.SegmentBytes/16, 256)
}

// Fit gives the segments whatever the rest leaves of so many bytes.
func (p *Plan) Fit(bytes int64) {
	p.Segments = 0
	p.Segments = (bytes - p.Bytes()) / (p.SegmentBytes + SegmentHeaderBytes + tablesBytes)
	p.planIndex(p.StartPages)
}

// DataBytes returns the size of what locations point into: the segments, a
// scratch record for each lane, and room for a reader to look too far.
func (p *Plan) DataBytes() int64 {
	return p.Segments*p.SegmentBytes + p.Lanes*p.ShortBytes + overreadBytes
}

// Bytes returns the most that an engine takes from its arena.
func (p *Plan) Bytes() int64 {
	const padding = 5 * LineBytes
	return p.DataBytes() + padding + StateBytes + IndexStateBytes + p.Lanes*LaneBytes + (p.Segments+1)*(SegmentHeaderBytes+tablesBytes)
}

// Reserve returns the free segments that only the cursors may take, to move live
// records into.
func (p *Plan) Reserve() int64 { return 2*p.Lanes + 1 }

// LowWater returns the number of free segments below which writes pay for their
// room. Those above Reserve let them pay a little at a time, even if every lane opens both its
// tails at once.
func (p *Plan) LowWater() int64 { return p.Reserve() + 2*p.Lanes + 2 }

// IdleSegments returns how many segments may be taken before what an idle lane or a dead
// member holds is taken back.
func (p *Plan) IdleSegments() uint64 { return uint64(p.Segments/8 + 2*p.Lanes) }

// MaxInLog returns the most payload that an entry has outside chunks. With its
// headers that fits in a segment, however it is cut.
func (p *Plan) MaxInLog() int64 {
	return p.SegmentBytes - HeadBytes - (p.SegmentBytes/p.PieceBytes+1)*PieceHeaderBytes
}

// InLog returns how much of a payload lies in the log. The rest is in chunks.
func (p *Plan) InLog(payloadBytes int) int {
	if rest := payloadBytes & int(p.SegmentBytes-1); int64(rest) <= p.MaxInLog() {
		return rest
	}
	return 0
}

// Chunks returns how many chunks a payload has.
func (p *Plan) Chunks(payloadBytes int) int {
	return int(roundUp(int64(payloadBytes-p.InLog(payloadBytes)), p.SegmentBytes) / p.SegmentBytes)
}

// What no cursor can evict is held to shares of the segments. These are in thirty-seconds.
const (
	CopiesShare  = 4
	ReadersShare = 4
	UploadsShare = 7
)

// Share returns the bytes in n thirty-seconds of the segments, or in the largest entry if that is more.
func (p *Plan) Share(n int64) int64 {
	return max(p.Segments*n/32*p.SegmentBytes, roundUp(p.MaxEntryBytes, p.SegmentBytes))
}

// Part returns the bytes in so many thirty-seconds of a segment.
func (p *Plan) Part(share int64) int64 { return p.SegmentBytes / 32 * share }

// MaxWaste returns the room that may stay unused at the end of a segment. An entry that does not
// fit in more is cut into pieces.
func (p *Plan) MaxWaste() int64 { return max(p.SegmentBytes/128, 256) }

func roundUp(n, unit int64) int64   { return (n + unit - 1) / unit * unit }
func floorPowerOfTwo(n int64) int64 { return 1 << (bits.Len64(uint64(n)) - 1) }
