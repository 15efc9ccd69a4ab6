package index

import (
	"math/bits"
	"unsafe"

	"github.com/offheap/offheap/asm"
	"github.com/offheap/offheap/cache/internal/record"
)

// These spare the lookups their bounds checks. A bucket holds no Go pointers.

var _ [record.BucketBytes]byte = [unsafe.Sizeof(Bucket{})]byte{}

// Tags are as large as the slots, with which a bucket begins.
func (b *Bucket) Tags() *Tags { return (*Tags)(unsafe.Pointer(b)) }

// First returns the first slot of m, or of the bucket if m is empty. Its offset is under 64.
func (b *Bucket) First(m Mask) *Place {
	return (*Place)(unsafe.Add(unsafe.Pointer(b), bits.TrailingZeros32(uint32(m))&7*8))
}

// Prefetch reads nothing that the program can see.
func (b *Bucket) Prefetch() { asm.Prefetch(unsafe.Pointer(b)) }

// At returns bucket i, for an i that is below Len, as those of BucketOf are.
func (x *Index) At(i uint64) *Bucket {
	return (*Bucket)(unsafe.Add(unsafe.Pointer(unsafe.SliceData(x.buckets)), i*record.BucketBytes))
}

// For returns the bucket of a hash.
func (x *Index) For(hash uint64) *Bucket {
	i, _ := bits.Mul64(hash, uint64(len(x.buckets)))
	return (*Bucket)(unsafe.Add(unsafe.Pointer(unsafe.SliceData(x.buckets)), i*record.BucketBytes))
}
