package search

// Buckets is a sorted set of 32-bit keys, cut into buckets by their top Bits bits.
// Since a key's bucket implies those bits, its entry holds only the others, shifted
// to the top. That leaves the low Bits bits of each entry to the caller.
type Buckets struct {
	_ [0]func()

	// Bucket b is Entries[Directory[b]:Directory[b+1]]. One more entry must follow
	// the last bucket.
	Directory []uint32
	Entries   []uint32

	Bits uint8 // from 0 to 32
}

// Search returns the index of the first entry whose key is at least key, or else
// of the one after the last bucket, and that entry. It is [Sorted32] on the key's
// bucket, in one step and so sooner, and as fast on a bucket that is short.
//
// If the key's bucket is not in Directory or does not lie within Entries, both
// results are 0.
func (b *Buckets) Search(key uint32) (index int, entry uint32) { return searchBuckets(b, key) }

func searchBucketsGo(b *Buckets, key uint32) (index int, entry uint32) {
	x := uint64(key) << (b.Bits & 63)
	bucket, rest := x>>32, uint32(x)
	if bucket+1 >= uint64(len(b.Directory)) {
		return 0, 0
	}
	lo, hi := uint(b.Directory[bucket]), uint(b.Directory[bucket+1])
	if lo > hi || hi >= uint(len(b.Entries)) {
		return 0, 0
	}
	index = int(lo) + search32Go(b.Entries[lo:hi], rest)
	return index, b.Entries[index]
}
