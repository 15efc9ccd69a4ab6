package index

import (
	"math/bits"
	"unsafe"

	"github.com/offheap/offheap/asm"
	"github.com/offheap/offheap/cache/internal/record"
	"github.com/offheap/offheap/internal/atomics"
)

// These spare the lookups their bounds checks. The segments are aligned, and hold no Go pointers.

var (
	_ [record.BucketBytes]byte     = [unsafe.Sizeof(Bucket{})]byte{}
	_ [record.IndexStateBytes]byte = [unsafe.Sizeof(state{})]byte{}
)

// Tags are as large as the slots, with which a bucket begins.
func (b *Bucket) Tags() *Tags { return (*Tags)(unsafe.Pointer(b)) }

// First returns the first slot of m, or of the bucket if m is empty. Its offset is under 64.
func (b *Bucket) First(m Mask) *Place {
	return (*Place)(unsafe.Add(unsafe.Pointer(b), bits.TrailingZeros32(uint32(m))&7*8))
}

// Prefetch reads nothing that the program can see.
func (b *Bucket) Prefetch() { asm.Prefetch(unsafe.Pointer(b)) }

// reset empties a bucket that no writer can reach. A stalled reader may remember one that lay here
// before, so each epoch starts its latches far from any other's.
func (b *Bucket) reset(epoch uint64) {
	*(*[8]uint64)(unsafe.Pointer(b)) = [8]uint64{7: epoch << 40}
}

// page returns the start of any page, or some other line that has a page's worth after it.
func (x *Index) page(n uint64) Address {
	if n < uint64(len(x.pages)) {
		if a := Address(x.pages[n]); a <= x.lastPage { // one load, since the table may be released under a reader
			return a
		}
	}
	return 0
}

// At returns the bucket at an address that this package has returned.
func (x *Index) At(a Address) *Bucket {
	return (*Bucket)(unsafe.Add(unsafe.Pointer(unsafe.SliceData(x.segments)), a*record.BucketBytes))
}

// root returns that of a bucket's list. A page's roots follow its buckets.
func (x *Index) root(a Address) *atomics.Uint32 {
	a = x.Bound(a)
	offset := uint64(a&^x.lineMask+Address(x.pageBuckets))*record.BucketBytes + uint64(a&x.lineMask)*record.RootBytes
	return (*atomics.Uint32)(unsafe.Pointer(&x.segments[offset]))
}

func wordsOf(segments []byte) []atomics.Uint64 {
	return unsafe.Slice((*atomics.Uint64)(unsafe.Pointer(unsafe.SliceData(segments))), len(segments)/8)
}
