package record

import (
	"math"

	"github.com/offheap/offheap/cache/internal/skiplist"
)

// This file is the part of a Plan that bounds the index.

const (
	// PlannedLoad is the entries a bucket in a full cache. That leaves the other slots to ghosts.
	PlannedLoad = 3.3
	// MaxLoad is the most. Steady turnover then keeps 0.6 a bucket in cells, by Erlang's loss formula.
	MaxLoad = 5
	// IndexEntryBytes is what an entry takes of buckets, roots and cells at the PlannedLoad.
	IndexEntryBytes = 22
)

// StartWith plans the first pages for so many entries.
func (p *Plan) StartWith(entries int64) {
	p.planIndex(int64(math.Ceil(float64(entries) / PlannedLoad / float64(p.PageBuckets))))
}

// planIndex lets the index take half of the segments, and less if the log could then not
// have the largest entries written, uploaded and read at the same time.
func (p *Plan) planIndex(startPages int64) {
	const mostStartBytes = 2 << 20
	shares := (p.Share(CopiesShare) + p.Share(ReadersShare) + p.Share(UploadsShare)) / p.SegmentBytes
	most := max(2, min(p.Segments/2, p.Segments-shares-p.LowWater()-2*p.Lanes-2, math.MaxUint16))
	p.PageBuckets = p.SegmentBytes / (BucketBytes + RootBytes)
	p.MinPages, p.MaxPages = max(1, min(p.Segments/256, mostStartBytes/p.SegmentBytes)), most*17/20
	if p.Levels > 1 { // all entries may fall in one bucket, which no one write could move
		p.MinPages = max(1, min(startPages, most/2))
		p.MaxPages = p.MinPages
	}
	p.StartPages = min(max(startPages, p.MinPages), p.MaxPages)
	p.CellPages = min(most-p.MaxPages, math.MaxUint32/p.PageCells())
	p.Cells = p.CellPages*p.PageCells() - 1
	p.MaxEntries = MaxLoad * p.MaxPages * p.PageBuckets
	if p.Levels > 1 {
		p.MaxEntries = p.Cells - p.Cells/64 - 8
	}
}

// PageCells returns how many cells a page has.
func (p *Plan) PageCells() int64 { return p.SegmentBytes / skiplist.CellBytes(int(p.Levels)) }
