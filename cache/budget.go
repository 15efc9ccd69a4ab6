package cache

import (
	"fmt"
	"math"
	"math/bits"
	"runtime"

	"github.com/offheap/offheap/atomicpool"
	"github.com/offheap/offheap/cache/internal/index"
	"github.com/offheap/offheap/lockfree"
	"github.com/offheap/offheap/platform"
)

const (
	minBudgetBytes = 64 << 10
	maxBudgetBytes = int64(index.MaxLocation) + 1

	defaultEntryBytes = 128

	minSegmentBytes = 1 << 10
	maxSegmentBytes = 1 << 20
	// laneSegments is the fewest segments on which the policy does as well as on
	// many.
	laneSegments = 256
	// reserveSegments is what a lane can hold beyond the room it has paid for:
	// the ends of two open segments, the passed parts of two that are being read,
	// and a debt of two.
	reserveSegments = 6
)

// A budget is the division of MaxBytes.
type budget struct {
	mappedBytes   int64
	maxEntryBytes int
	counters      lockfree.CounterOptions

	entries, buckets, cells       int // the index is planned for so many entries
	segmentBytes, segments, lanes int
}

func newBudget(o Options, s settings) (budget, error) {
	system := o.Memory.System
	if system == nil {
		system = platform.Default()
	}
	page := max(1, int64(system.PageSize()))
	switch least := (minBudgetBytes + page - 1) / page * page; {
	case o.MaxBytes < least:
		return budget{}, fmt.Errorf("cache: MaxBytes is %d, below the minimum of %d (%d KiB)", o.MaxBytes, least, least>>10)
	case o.MaxBytes > min(maxBudgetBytes, math.MaxInt):
		return budget{}, fmt.Errorf("cache: MaxBytes is %d, beyond the address space or the limit of 16 TiB", o.MaxBytes)
	case o.EntryBytes < 0:
		return budget{}, fmt.Errorf("cache: EntryBytes is %d, below zero", o.EntryBytes)
	}
	b := budget{mappedBytes: o.MaxBytes / page * page, maxEntryBytes: int(o.MaxBytes / 8)}
	b.counters = counterOptions(s, int(min(int64(runtime.GOMAXPROCS(0)), b.mappedBytes>>13)))
	left := b.mappedBytes - int64(lockfree.CountersBytes(b.counters))

	entryBytes := int64(defaultEntryBytes)
	if o.EntryBytes > 0 {
		entryBytes = int64(min(o.EntryBytes, b.maxEntryBytes))
	}
	// The log keeps enough of the budget for two of the largest entries in flight.
	const sample, fewest = 1 << 20, 64
	perEntry := b.planIndex(sample, s)/sample + 1
	mostIndex := min(left/5*3, left-40<<10)
	entries := max(fewest, min(left/(entryBytes+shapeBytes+perEntry), mostIndex/perEntry))
	b.planLog(left-b.planIndex(entries, s), s)
	return b, nil
}

// planIndex sizes the index and the history, and returns their bytes.
func (b *budget) planIndex(entries int64, s settings) int64 {
	b.entries, b.buckets = int(entries), int(entries/index.EntriesPerBucket)
	cells := entries/10 + 16
	if s.hash == PrefixHash {
		cells = entries
	}
	b.cells = int(min(cells, atomicpool.MaxNodes))
	return index.BucketsBytes(b.buckets) + index.CellsBytes(b.cells) + historyBytes(s.policy, b.entries)
}

// planLog cuts bytes into segments. It makes enough for a few lanes for each
// processor, but goes below 16 KiB only for the sake of the first lane, since
// small segments split many entries.
func (b *budget) planLog(bytes int64, s settings) {
	size := bytes / int64(laneSegments*laneCount(math.MaxInt, s.singleOwner))
	size = max(size, min(bytes/laneSegments, 16<<10))
	if s.singleOwner {
		size = min(size, max(bytes/(4*laneSegments), 16<<10)) // for a smaller reserve
	}
	b.segmentBytes = 1 << (bits.Len64(uint64(min(max(size, minSegmentBytes), maxSegmentBytes))) - 1)
	b.segments = int((bytes - logBytes(0, 0)) / (logBytes(1, b.segmentBytes) - logBytes(0, 0)))
	b.lanes = laneCount(b.segments/laneSegments, s.singleOwner)
}

// roomBytes returns how much the records and chunks may take together.
func (b *budget) roomBytes() int64 {
	return int64(b.segments-b.lanes*reserveSegments) * int64(b.segmentBytes)
}
