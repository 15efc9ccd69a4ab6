package space

import (
	_ "sync/atomic" // lets the seam's operations inline

	"github.com/offheap/offheap/cache/internal/record"
	"github.com/offheap/offheap/internal/atomics"
)

// A page is a segment that the index has. There is a table of them for each use, which has
// their offsets in the data, in cache lines. A segment is a page only while its header and the
// counted part of a table agree that it is.

// A Use is what a page is for.
type Use uint8

const (
	Buckets Use = iota
	Cells
)

// Table returns all of a table. An entry stays the same while it is among the first Pages.
func (s *Space) Table(u Use) []uint64 { return s.tables[u] }

// Pages returns how many there are.
func (s *Space) Pages(u Use) int64 {
	return min(int64(s.state.pages[u].Load()), int64(len(s.tables[u])))
}

// LogSegments returns how many segments are not pages.
func (s *Space) LogSegments() int64 { return s.plan.Segments - s.Pages(Buckets) - s.Pages(Cells) }

// AddPage reports false if the table is full, or no more than floor segments are free. The
// page may hold anything.
func (q Queues) AddPage(u Use, floor int64) bool {
	s, n := q.space, q.space.Pages(u)
	if n == int64(len(s.tables[u])) {
		return false
	}
	id := q.allocate(floor)
	if id == 0 {
		return false
	}
	seg := s.segment(id)
	seg.kind, seg.order, seg.size = page, uint32(u), uint32(n)
	s.tables[u][n] = uint64(s.StartOf(id) / record.LineBytes)
	atomics.Yield()
	q.setPages(u, n+1)
	return true
}

// DropPage frees the last page of buckets, to which no writer can come any more.
func (q Queues) DropPage() {
	s, n := q.space, q.space.Pages(Buckets)
	id := s.SegmentOf(record.Location(s.tables[Buckets][n-1] * record.LineBytes))
	was := s.isPage(id) && int64(s.segment(id).size) == n-1
	q.setPages(Buckets, n-1)
	if was {
		q.free(id)
	}
}

func (q Queues) setPages(u Use, n int64) {
	s := q.space
	s.state.pages[u].Store(uint32(n))
	s.state.deadLimit.Store(s.LogSegments() * s.plan.Part(DeadShare))
}

func (s *Space) isPage(id ID) bool {
	seg := s.segment(id)
	u := Use(seg.order & 1)
	return seg.kind == page && int64(seg.size) < s.Pages(u) && //guard:page-counted
		s.tables[u][seg.size] == uint64(s.StartOf(id)/record.LineBytes)
}
