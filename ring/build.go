package ring

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"math/bits"
	"slices"

	"github.com/offheap/offheap/arena"
	"github.com/offheap/offheap/internal/search"
)

// hugeTableBytes is the size from which a table asks for huge pages: about what
// a TLB covers with small ones.
const hugeTableBytes = 4 << 20

// build returns a new store with the points of s, or nil if there are none.
func (f *fleet) build(s selection) (*store, error) {
	if s.points == 0 {
		return nil, nil
	}
	return f.buildShape(s.nodes, shapeOf(f.options.placement(), len(f.members), s.points))
}

// buildShape maps and fills a table of shape s with the points of the given nodes.
func (f *fleet) buildShape(nodes nodeSet, s shape) (*store, error) {
	if limit := f.options.MaxPoints; s.points > int64(limit) {
		return nil, fmt.Errorf("%w: %d points would need %s, and MaxPoints is %d", ErrTooLarge, s.points, s.needs(), limit)
	}
	if s.buildBytes() > math.MaxInt {
		return nil, fmt.Errorf("%w: %d points would need %s, beyond the address space", ErrTooLarge, s.points, s.needs())
	}
	size, kept := int(s.buildBytes()), int(s.bytes())
	memory := f.options.Memory
	if memory.HugePages == arena.HugeAuto && kept >= hugeTableBytes {
		memory.HugePages = arena.HugeAlways
	}
	a, err := arena.New(size, memory)
	if err != nil {
		return nil, fmt.Errorf("ring: %d points need %s: %w", s.points, s.needs(), err)
	}
	off, err := a.Alloc(size, 64)
	if err != nil {
		return nil, errors.Join(fmt.Errorf("ring: %w", err), a.Close())
	}
	t := newBuilder(f, nodes, s, a.Bytes(off, size)).run()
	if err := a.Release(off+arena.Offset(kept), a.Size()-int(off)-kept); err != nil {
		return nil, errors.Join(fmt.Errorf("ring: %w", err), a.Close())
	}
	return newStore(a, t, s), nil
}

func (s shape) needs() string {
	return fmt.Sprintf("%.1f MiB (%d bytes)", float64(s.buildBytes())/(1<<20), s.buildBytes())
}

// A builder sorts points inside the memory that will hold them.
//
// Generating a point costs less than storing it, so it generates them twice:
// once to count how many fall in each partition of the circle, and once to put
// them there, as | rest of hash | node: partBits |. A partition fits in the
// CPU's cache, where it is sorted and rewritten as the table's entries.
type builder struct {
	table
	fleet     *fleet
	placement *placement
	nodes     nodeSet
	work      []uint32 // the entries' memory, as words
	partBits  uint8    // at least the bits of a node, and at most dirBits
	scratch   []uint32 // as long as the longest partition
	chunk     chunk
	offsets   [2][1 << maxDigitBits]uint32
}

const maxDigitBits = 11

func newBuilder(f *fleet, nodes nodeSet, s shape, memory []byte) *builder {
	// More partitions than this would be too many places to write to at once.
	const partitionPoints, maxPartBits = 4096, 11
	entries := memory[s.directoryBytes():]
	b := &builder{
		table: table{
			Buckets:  search.Buckets{Directory: wordsOf(memory)[:1<<s.dirBits+1], Bits: uint8(s.dirBits)},
			count:    int(s.points),
			nodeMask: 1<<s.nodeBits - 1,
		},
		fleet:     f,
		placement: f.options.placement(),
		nodes:     nodes,
		work:      wordsOf(entries),
		partBits:  uint8(max(s.nodeBits, min(bits.Len64(uint64(s.points/partitionPoints)), maxPartBits, s.dirBits))),
	}
	switch {
	case s.entryBytes == 3:
		b.narrow = entries[:3*b.count+4]
	case s.lowBytes == 0:
		b.Entries = b.work
	default:
		b.Entries, b.lows = b.work[:b.count+1], b.work[b.count+1:]
	}
	return b
}

func (b *builder) run() table {
	var start uint32
	for part, end := range b.partition() {
		b.sort(uint32(part), b.work[start:end])
		b.encode(uint32(part), start, end)
		start = end
	}
	// An empty bucket ends where the one before it does.
	start = 0
	for i, end := range b.Directory {
		start = max(start, end)
		b.Directory[i] = start
	}
	if b.lows != nil {
		b.addLows()
	}
	if b.Entries != nil {
		b.Entries[b.count] = b.Entries[0]
	} else {
		copy(b.narrow[3*b.count:], b.narrow[:3])
	}
	return b.table
}

// partition puts every point in its partition, and returns where each ends.
func (b *builder) partition() []uint32 {
	next := make([]uint32, 1<<b.partBits)
	b.generate(func(_ uint32, points []uint32) { tally(next, points, b.partBits) })
	b.scratch = make([]uint32, slices.Max(next))
	countsToOffsets(next)
	b.generate(func(node uint32, points []uint32) { scatter(b.work, next, points, node, b.partBits) })
	return next
}

func (b *builder) generate(emit func(node uint32, points []uint32)) {
	for i := range b.fleet.members {
		if b.nodes.has(i) {
			b.placement.generate(&b.fleet.members[i], &b.chunk, func(points []uint32) { emit(uint32(i), points) })
		}
	}
}

func tally(counts, points []uint32, partBits uint8) {
	for _, p := range points {
		counts[uint64(p)<<(partBits&63)>>32]++
	}
}

func scatter(work, next, points []uint32, node uint32, partBits uint8) {
	for _, p := range points {
		x := uint64(p) << (partBits & 63)
		pos := next[x>>32]
		next[x>>32] = pos + 1
		work[pos] = uint32(x) | node
	}
}

func countsToOffsets(counts []uint32) {
	var sum uint32
	for i, n := range counts {
		counts[i] = sum
		sum += n
	}
}

// sort orders one partition. A radix sort on enough of the top bits leaves few
// points that agree in all of them. Those are compared in full, which also
// settles ties, and bounds the time however skewed the points are.
func (b *builder) sort(part uint32, points []uint32) {
	const fewPoints, spareBits = 8, 5
	shift := b.partBits & 31
	compare := func(x, y uint32) int {
		if x>>shift != y>>shift {
			return cmp.Compare(x, y)
		}
		hash := uint32((uint64(part)<<32 | uint64(x)) >> shift)
		return b.placement.order(b.fleet.members, int(x&b.nodeMask), int(y&b.nodeMask), hash)
	}
	if len(points) <= fewPoints {
		slices.SortFunc(points, compare)
		return
	}
	sortedBits := min(bits.Len(uint(len(points)))+spareBits, 32-int(shift), 2*maxDigitBits)
	b.radixSort(points, sortedBits)
	for unsorted := uint32(math.MaxUint32) >> sortedBits; ; {
		points = points[firstAlike(points, unsorted):]
		if len(points) < 2 {
			return
		}
		n := 2
		for n < len(points) && points[0]^points[n] <= unsorted {
			n++
		}
		if n > 2 {
			slices.SortFunc(points[:n], compare)
		} else if compare(points[0], points[1]) > 0 {
			points[0], points[1] = points[1], points[0]
		}
		points = points[n:]
	}
}

// firstAlike returns the index of the first point that differs from the next only
// in the low bits of mask, or len(points).
func firstAlike(points []uint32, mask uint32) int {
	for i := 1; i < len(points); i++ {
		if points[i-1]^points[i] <= mask {
			return i - 1
		}
	}
	return len(points)
}

// radixSort orders points by their top n bits, as two digits.
func (b *builder) radixSort(points []uint32, n int) {
	highBits := n / 2
	lowBits := n - highBits
	low, high := &b.offsets[0], &b.offsets[1]
	clear(low[:1<<lowBits])
	clear(high[:1<<highBits])
	// Masking with the arrays' last index spares the loops their bounds checks.
	const last = 1<<maxDigitBits - 1
	lowShift, lowMask, highShift := uint(32-n)&31, uint32(1<<lowBits-1)&last, uint(32-highBits)
	for _, p := range points {
		low[p>>lowShift&lowMask]++
		high[uint64(p)>>(highShift&63)&last]++
	}
	countsToOffsets(low[:1<<lowBits])
	countsToOffsets(high[:1<<highBits])
	scratch := b.scratch[:len(points)]
	radixPass(scratch, points, low, lowShift, lowMask)
	radixPass(points, scratch, high, highShift, 1<<highBits-1)
}

func radixPass(dst, src []uint32, offsets *[1 << maxDigitBits]uint32, shift uint, mask uint32) {
	mask &= uint32(len(offsets) - 1)
	for _, p := range src {
		next := &offsets[p>>(shift&31)&mask]
		pos := *next
		*next = pos + 1
		dst[pos] = p
	}
}

// encode rewrites a sorted partition as entries, and notes where its buckets end.
// A narrow entry is written no further on than the word just read, so the
// entries close up in place.
func (b *builder) encode(part, start, end uint32) {
	shift, nodeMask := (b.Bits-b.partBits)&31, b.nodeMask
	ends := b.Directory[part<<shift+1:]
	points := b.work[start:end]
	if b.Entries != nil {
		for i, p := range points {
			x := uint64(p&^nodeMask) << shift
			ends[x>>32] = start + uint32(i) + 1
			points[i] = uint32(x) | p&nodeMask
		}
		return
	}
	narrow := b.narrow[3*int(start):]
	for i, p := range points {
		x := uint64(p&^nodeMask) << shift
		ends[x>>32] = start + uint32(i) + 1
		binary.LittleEndian.PutUint32(narrow[3*i:3*i+4], uint32(x)>>8|p&nodeMask)
	}
}
