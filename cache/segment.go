package cache

import (
	"github.com/offheap/offheap/arena"
	"github.com/offheap/offheap/asm"
	"github.com/offheap/offheap/atomicpool"
	"github.com/offheap/offheap/cache/internal/index"
	"github.com/offheap/offheap/internal/atomics"
)

// segments is a Cache's memory for entries. Each segment is a node of a pool,
// and is either part of one lane's log or a chunk of one entry. A Location is an
// offset into data.
type segments struct {
	pool  *atomicpool.Nodes[tenancy]
	info  []segmentInfo
	data  []byte // with overreadBytes past the last segment
	shift uint8
	bytes int
}

// A tenancy tells one use of a segment from every other.
//
// The generation advances whenever a short record of the segment is rewritten,
// so readers of long records and of chunks, who take longer, check the tenant. A
// chunk keeps its tenant until it is used again, so that a read can finish after
// its entry has been replaced.
type tenancy struct {
	tenant atomics.Uint64 // for a chunk, its entry's version
	next   atomics.Uint32 // that entry's next chunk
}

// A segmentInfo is what a lane knows of a segment in its log. Apart from dead,
// only the lane's holder uses it.
type segmentInfo struct {
	// dead counts the bytes of records that no slot points to. It is a hint: a
	// late remover may add to the segment's next use.
	dead         atomics.Int64
	latest       deadline // of the records that have a TTL,
	timedBytes   int32    // and their size
	fill         int32    // where the records end
	born         int64    // its queue's count of bytes appended when it was opened
	older, newer segmentRef
}

// A segmentRef is a segment's index plus one. Zero is no segment.
type segmentRef uint32

func (r segmentRef) index() atomicpool.Index { return atomicpool.Index(r - 1) }

// A segmentMark is the mark in the header of a segment that is in a log.
//
//	| lane:12 | young:1 | window:1 | stage:2 |
//
//	open -> closed  when a record does not fit in it
//	open or closed -> taken  when a cursor starts on it
//
// Only the lane's holder changes it. Readers get it with the generation.
type segmentMark uint16

const (
	stageOpen segmentMark = iota + 1
	stageClosed
	stageTaken
	stageMask     segmentMark = 3
	windowSegment segmentMark = 1 << 2
	youngSegment  segmentMark = 1 << 3 // hits in it do not count
	laneShift                 = 4
)

func segmentMarkOf(s atomicpool.State) segmentMark { return segmentMark(s.Mark()) }

func (m segmentMark) stage() segmentMark                  { return m & stageMask }
func (m segmentMark) withStage(s segmentMark) segmentMark { return m&^stageMask | s }
func (m segmentMark) lane() int                           { return int(m >> laneShift) }

const (
	dataAlign = 128
	// overreadBytes may be read from any location before its record's size is known.
	overreadBytes = 128
)

// logBytes returns the most that init takes for n segments.
func logBytes(n, segmentBytes int) int64 {
	return int64(atomicpool.NodesBytes[tenancy](n)) + int64(n)*(sizeOf[segmentInfo]()+int64(segmentBytes)) +
		8 + dataAlign + overreadBytes
}

func (s *segments) init(a *arena.Arena, b *budget, singleOwner bool) (err error) {
	for s.bytes = b.segmentBytes; 1<<s.shift < s.bytes; {
		s.shift++
	}
	if s.pool, err = atomicpool.NewNodes[tenancy](a, atomicpool.NodeOptions{Count: b.segments, SingleOwner: singleOwner}); err != nil {
		return err
	}
	if s.info, err = arena.MakeSlice[segmentInfo](a, b.segments); err != nil {
		return err
	}
	size := b.segments*s.bytes + overreadBytes
	offset, err := a.Alloc(size, dataAlign)
	if err != nil {
		return err
	}
	s.data = a.Bytes(offset, size)
	return nil
}

func (s *segments) start(i atomicpool.Index) index.Location { return index.Location(i) << s.shift }
func (s *segments) holding(at index.Location) atomicpool.Index {
	return atomicpool.Index(at >> (s.shift & 63))
}

func (s *segments) header(at index.Location) *atomicpool.Header {
	return &s.pool.At(s.holding(at)).Header
}

// contains reports whether a slot's location, which may be garbage, is in range.
func (s *segments) contains(at index.Location) bool {
	return uint64(at)+overreadBytes < uint64(len(s.data))
}

func (s *segments) bytesOf(i atomicpool.Index) []byte { return s.data[s.start(i):][:s.bytes:s.bytes] }

// roundUp returns the size of the segments that n bytes need.
func (s *segments) roundUp(n int) int { return (n + s.bytes - 1) &^ (s.bytes - 1) }

func (s *segments) mark(i atomicpool.Index) segmentMark { return segmentMarkOf(s.pool.At(i).State()) }

func (s *segments) setMark(i atomicpool.Index, m segmentMark) {
	for h := &s.pool.At(i).Header; !s.pool.SetMark(h, h.State(), uint16(m)); {
	}
}

// acquire takes a segment that the caller has paid for, so there is one.
func (s *segments) acquire(mode atomics.Mode, tenant uint64) atomicpool.Index {
	for wait := (atomics.Backoff{}); ; wait.Wait() {
		if i, ok := s.pool.AcquireOldest(); ok {
			mode.Store(&s.pool.At(i).Value.tenant, tenant)
			asm.StoreFence()
			return i
		}
	}
}

func (s *segments) tenant(i atomicpool.Index) uint64 { return s.pool.At(i).Value.tenant.Load() }

// renew tells the readers of a segment's short records that one is about to change.
func (s *segments) renew(i atomicpool.Index) {
	for h := &s.pool.At(i).Header; ; {
		if state := h.State(); s.pool.Renew(h, state, state.Mark()) {
			return
		}
	}
}

func (s *segments) release(i atomicpool.Index) { s.pool.Release(i, s.pool.At(i).State().Generation()) }
