package ring

import (
	"encoding/binary"
	"math/bits"
	"slices"

	"github.com/offheap/offheap/internal/search"
)

// A table is a ring's points, sorted, in one arena:
//
//	| directory: 2^D + 1 positions | entries | the first entry again | low halves |
//
// The top D bits of a hash choose a bucket, whose entries run from directory[b]
// to directory[b+1]. An entry holds the other bits above its node's number:
//
//	wide    | rest of hash: 32-D | node: D   |  a uint32
//	narrow  | rest of hash: 32-D | node: D-8 |  three bytes, least significant first
//
// So the entries of a bucket sort as their hashes do. Equal points all stay, the
// winner first. A search that runs off the end of a bucket stops at the first
// entry of the next, which is the answer; the copy at the end closes the circle.
// Only 64-bit points have low halves; see point64.go.
//
// A table never changes until it is released, and from then on holds anything.
// Its methods must stay in bounds and come to an end whatever they read.
type table struct {
	search.Buckets // its Entries are nil if they are narrow

	narrow   []byte   // has a byte to spare, so that an entry is one load
	lows     []uint32 // nil unless the points have 64 bits
	count    int
	nodeMask uint32
}

// A shape is the dimensions of a table.
type shape struct {
	points            int64
	nodeBits, dirBits int
	entryBytes        int64 // 4 or 3
	lowBytes          int64 // 4 for 64-bit points, or 0
}

// shapeOf chooses the dimensions for points that belong to a fleet of nodes.
func shapeOf(p *placement, nodes int, points int64) shape {
	const (
		// The most points in an average bucket: few enough for the windows of
		// the searches, and enough to keep the directory small.
		wideBucket, narrowBucket = 128, 56
		// Narrow entries need 256 buckets a node. With fewer points in each
		// than this, the directory would take back most of the saving.
		leastNarrowBucket = 8
		leastNarrowPoints = 1 << 18
	)
	bitsFor := func(bucket int64) int { return min(bits.Len64(uint64(max(points-1, 0)/bucket)), 31) }
	nodeBits := nodeBitsFor(nodes)
	s := shape{points: points, nodeBits: nodeBits, dirBits: max(nodeBits, bitsFor(wideBucket)), entryBytes: 4}
	if d := max(nodeBits+8, bitsFor(narrowBucket)); p.point64 != nil {
		s.lowBytes = 4
	} else if points >= leastNarrowPoints && points>>d >= leastNarrowBucket {
		s.dirBits, s.entryBytes = d, 3
	}
	return s
}

// pointBits is how much is stored for each point.
func (s shape) pointBits() int { return 8 * int(s.entryBytes+s.lowBytes) }

// directoryBytes is rounded up, so that the entries start a cache line.
func (s shape) directoryBytes() int64 { return (4<<s.dirBits + 4 + 63) &^ 63 }

// bytes is the size of the finished table.
func (s shape) bytes() int64 {
	if s.points == 0 {
		return 0
	}
	return s.directoryBytes() + (s.entryBytes+s.lowBytes)*s.points + 4
}

// buildBytes is its size during the build, when all entries are wide.
func (s shape) buildBytes() int64 { return s.bytes() + (4-s.entryBytes)*s.points }

// split returns the bucket of a hash, and the rest of its bits as a wide entry.
func (t *table) split(hash uint32) (bucket uint, rest uint32) {
	x := uint64(hash) << (t.Bits & 63)
	return uint(x >> 32), uint32(x)
}

// entry returns the entry at a position from 0 to t.count, with a narrow one in
// the low 24 bits.
func (t *table) entry(pos int) uint32 {
	if t.Entries != nil {
		return t.Entries[pos]
	}
	return binary.LittleEndian.Uint32(t.narrow[3*pos:3*pos+4]) & (1<<24 - 1)
}

func (t *table) nodeAt(pos int) int { return int(t.entry(pos) & t.nodeMask) }

// restAt returns the rest of the hash at pos, as split would.
func (t *table) restAt(pos int) uint32 {
	if t.Entries != nil {
		return t.Entries[pos] &^ t.nodeMask
	}
	return binary.LittleEndian.Uint32(t.narrow[3*pos:3*pos+4]) &^ t.nodeMask << 8
}

// hashAt returns the hash of the point at pos, which lies in the given bucket.
func (t *table) hashAt(bucket, pos int) uint32 {
	return uint32((uint64(bucket)<<32 | uint64(t.restAt(pos))) >> (t.Bits & 63))
}

// bucketOf returns the bucket in which pos lies, looking outwards from near.
func (t *table) bucketOf(pos, near int) int {
	for near > 0 && uint(t.Directory[near]) > uint(pos) {
		near--
	}
	for near+2 < len(t.Directory) && uint(t.Directory[near+1]) <= uint(pos) {
		near++
	}
	return near
}

// tiedWithPrevious reports whether the points at pos-1 and pos are equal.
func (t *table) tiedWithPrevious(pos int) bool {
	if t.entry(pos-1)^t.entry(pos) > t.nodeMask {
		return false
	}
	_, startsBucket := slices.BinarySearch(t.Directory, uint32(pos))
	return !startsBucket
}

// prefetchBucket starts to load what find reads first.
func (t *table) prefetchBucket(hash uint32) {
	bucket, _ := t.split(hash)
	prefetch(&t.Directory[bucket])
}

// prefetchEntries starts to load the window that find's search will compare. The
// table must be pinned.
func (t *table) prefetchEntries(hash uint32) {
	bucket, rest := t.split(hash)
	lo, hi := int(t.Directory[bucket]), int(t.Directory[bucket+1])
	guess := lo + int(uint64(hi-lo)*uint64(rest)>>32)
	if t.Entries != nil {
		start := max(min(guess-search.Window32/2, hi-search.Window32), lo)
		prefetch(&t.Entries[start])
		prefetch(&t.Entries[min(start+search.Window32/2, hi)])
		prefetch(&t.Entries[min(start+search.Window32-1, hi)])
	} else {
		start := max(min(guess-search.Window24/2, hi-search.Window24), lo)
		prefetch(&t.narrow[3*start])
		prefetch(&t.narrow[min(3*(start+search.Window24)-1, 3*hi)])
	}
}
