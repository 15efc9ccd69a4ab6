package table

import (
	_ "sync/atomic" // lets the seam's operations inline
	"unsafe"

	"github.com/offheap/offheap/internal/atomics"
	"github.com/offheap/offheap/internal/prefetch"
)

// Every size here is a constant in each instantiation, so the branches on sizes
// cost nothing.

// An entry is a key and its value, neither of which holds a pointer.
type entry[K comparable, V any] struct {
	value V // first, since a last field of size zero would be padded
	key   K
}

// mostInlineBytes is the largest entry that lies in its slot.
const mostInlineBytes = 48

var _ [headerBytes]byte = [unsafe.Sizeof(bucket{})]byte{}

func sizeOf[T any]() int64 {
	var p *T
	return int64(unsafe.Sizeof(*p))
}

// bytesOf returns the bytes of *p, which holds no pointers.
func bytesOf[T any](p *T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(p)), unsafe.Sizeof(*p))
}

// unsigned returns the same word, for the operations that only Uint64 has.
func unsigned(p *atomics.Int64) *atomics.Uint64 { return (*atomics.Uint64)(unsafe.Pointer(p)) }

// A grid is a view of an engine's buckets, the annex's included, and of its nodes.
type grid[K comparable, V any] struct {
	buckets unsafe.Pointer
	nodes   []entry[K, V] // empty if the entries lie in their slots
	// large is set if the buckets are unlikely to be in the processor's cache.
	large bool
	// coldBytes is how much of a bucket is worth fetching: all if large, or else the header.
	coldBytes uintptr
}

func (g *grid[K, V]) setBuckets(b []byte) { g.buckets = unsafe.Pointer(unsafe.SliceData(b)) }

func (g *grid[K, V]) inline() bool { return unsafe.Sizeof(g.nodes[0]) <= mostInlineBytes }

// bucketBytes returns the distance between buckets, which is whole cache lines.
func (g *grid[K, V]) bucketBytes() uintptr { return strideFor(unsafe.Sizeof(g.nodes[0])) }

func strideFor(entryBytes uintptr) uintptr {
	if entryBytes > mostInlineBytes {
		return 2 * headerBytes
	}
	return headerBytes + (bucketSlots*entryBytes+63)&^63
}

// bucket returns bucket n, which the caller has from a hash, a queue or a list, all
// of which keep it in bounds.
func (g *grid[K, V]) bucket(n uint) *bucket {
	return (*bucket)(unsafe.Add(g.buckets, uintptr(n)*strideFor(unsafe.Sizeof(g.nodes[0]))))
}

// node returns the number of the node of slot i, where entries are not inline.
func (b *bucket) node(i uint) *uint32 {
	return (*uint32)(unsafe.Add(unsafe.Pointer(b), headerBytes+i%bucketSlots*4))
}

// entry returns the entry of slot i, which is below bucketSlots. For a reader it
// may be any entry.
func (g *grid[K, V]) entry(b *bucket, i uint) *entry[K, V] {
	if unsafe.Sizeof(g.nodes[0]) > mostInlineBytes {
		return &g.nodes[min(uint(*b.node(i)), uint(len(g.nodes)-1))]
	}
	return (*entry[K, V])(unsafe.Add(unsafe.Pointer(b), headerBytes+uintptr(i)*unsafe.Sizeof(g.nodes[0])))
}

// prefetchLine starts to load *p. It reads nothing that the program can see.
func prefetchLine[T any](p *T) { prefetch.Line(unsafe.Pointer(p)) }

// prefetchBucket starts to load a bucket's slots with its header, so that their cache
// misses overlap.
func (g *grid[K, V]) prefetchBucket(b *bucket) { prefetch.ToRead(unsafe.Pointer(b), g.coldBytes) }

// prefetchEntry starts to load the first lines of an entry that is not inline.
func (g *grid[K, V]) prefetchEntry(p *entry[K, V]) {
	prefetch.ToRead(unsafe.Pointer(p), min(unsafe.Sizeof(*p), 7*64))
}

// prefetchForWrite starts to load a bucket whose header will be written, and its slots too
// unless they are likely to be in some processor's cache.
func (g *grid[K, V]) prefetchForWrite(b *bucket) { prefetch.ToWrite(unsafe.Pointer(b), g.coldBytes) }

// prefetchVictim starts to load what the eviction of a slot needs, and one more header.
func (g *grid[K, V]) prefetchVictim(s, other slot) {
	b, likelyHome := g.bucket(s.bucket()), g.bucket(max(1, s.bucket())-1) // if it is away
	prefetch.Each(unsafe.Pointer(b), g.endOf(b, s.index()), unsafe.Pointer(g.bucket(other.bucket())), unsafe.Pointer(likelyHome))
}

// endOf returns an address in the last line of a slot, which has its key or its node's number.
func (g *grid[K, V]) endOf(b *bucket, i uint) unsafe.Pointer {
	if unsafe.Sizeof(g.nodes[0]) > mostInlineBytes {
		return unsafe.Add(unsafe.Pointer(b), headerBytes)
	}
	return unsafe.Add(unsafe.Pointer(b), headerBytes+uintptr(i+1)*unsafe.Sizeof(g.nodes[0])-1)
}

// isWordy reports whether a key is one to four words. Such a key is hashed in
// registers. Each processor that we support can load a word from any address.
func isWordy[K any](key *K) bool { return unsafe.Sizeof(*key)%8 == 0 && unsafe.Sizeof(*key)-1 < 32 }

// wordsOf returns the words of a wordy key, and zero for those that it lacks.
func wordsOf[K any](key *K) (a, b, c, d uint64) {
	p := unsafe.Pointer(key)
	if unsafe.Sizeof(*key) > 8 {
		b = *(*uint64)(unsafe.Add(p, 8))
	}
	if unsafe.Sizeof(*key) > 16 {
		c = *(*uint64)(unsafe.Add(p, 16))
	}
	if unsafe.Sizeof(*key) > 24 {
		d = *(*uint64)(unsafe.Add(p, 24))
	}
	return *(*uint64)(p), b, c, d
}

// isWord reports whether a value is one aligned machine word, which one store can
// replace under its readers.
func isWord[V any](value *V) bool {
	return unsafe.Sizeof(*value) == 8 && unsafe.Alignof(*value) == 8 && unsafe.Sizeof(value) == 8
}

// storeWord replaces a value that isWord. A mere release would not do: the writer's next
// read could come before it.
func storeWord[V any](m atomics.Mode, to, from *V) {
	m.Store((*atomics.Uint64)(unsafe.Pointer(to)), *(*uint64)(unsafe.Pointer(from)))
}

// valueOf copies a value that may be changing. One that isWord is never torn.
func valueOf[V any](value *V) V {
	if isWord(value) {
		word := (*atomics.Uint64)(unsafe.Pointer(value)).Load()
		return *(*V)(unsafe.Pointer(&word))
	}
	return *value
}
