package atomicpool

import (
	"math"
	"math/bits"
	"unsafe"
)

// lineBytes is a cache line. An array of nodes starts on one, and so does each buffer.
const lineBytes = 64

// NodesBytes returns the most that [NewNodes] takes from an arena for count
// nodes, or math.MaxInt if that is more than an int holds.
func NodesBytes[T any](count int) int {
	const linkBytes = 4
	hi, n := bits.Mul(uint(count), uint(unsafe.Sizeof(Node[T]{}))+linkBytes)
	if hi != 0 || n > math.MaxInt-lineBytes {
		return math.MaxInt
	}
	return int(n) + lineBytes
}

// headers reaches the headers of a []Node[T] without knowing T.
type headers struct {
	first  *Header
	stride uintptr
}

func headersOf[T any](nodes []Node[T]) headers {
	return headers{&nodes[0].Header, unsafe.Sizeof(nodes[0])}
}

// at returns node i's header. Only the cursor and the free list supply i, and
// both stay below the number of nodes.
func (h headers) at(i Index) *Header {
	return (*Header)(unsafe.Add(unsafe.Pointer(h.first), uintptr(i)*h.stride))
}

// bytesOf returns the bytes of *p. The arena has checked that they hold no
// pointer, so any pattern may be written to them.
func bytesOf[T any](p *T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(p)), unsafe.Sizeof(*p))
}
