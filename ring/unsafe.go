package ring

import (
	"hash/crc32"
	"unsafe"

	"github.com/offheap/offheap/asm"
)

// stringOf views a key as a string for one call. Lookups keep no key.
func stringOf(key []byte) string { return unsafe.String(unsafe.SliceData(key), len(key)) }

// bytesOf views a key as bytes, for a hash function that only reads them.
func bytesOf(key string) []byte { return unsafe.Slice(unsafe.StringData(key), len(key)) }

// libraryChecksum is crc32.ChecksumIEEE without its cost to escape analysis. That
// function keeps nothing, but it calls through a variable, so the compiler would
// move every caller's key to the heap. The address is a number only between two
// statements with no call, where the stack cannot move, and key keeps it alive.
func libraryChecksum(key string) uint32 {
	address := uintptr(unsafe.Pointer(unsafe.StringData(key)))
	data := *(**byte)(unsafe.Pointer(&address))
	return crc32.ChecksumIEEE(unsafe.Slice(data, len(key)))
}

// wordsOf views arena memory, which is aligned to a cache line, as words.
func wordsOf(b []byte) []uint32 {
	return unsafe.Slice((*uint32)(unsafe.Pointer(unsafe.SliceData(b))), len(b)/4)
}

// A nodeList is a []Node[T] without its type, so that a whole lookup can be in
// code that is not generic, and leave its caller one copy to make.
//
// A view's list is made from the nodes of its Ring[T], and a view is reached only
// through that Ring, or a Live[T] or Balancer[T] over it. So the T that reads a
// list is the T that made it. The list keeps the nodes alive.
type nodeList struct {
	first  unsafe.Pointer
	count  uint
	stride uint
}

// A nodeRef is the address of a Node[T], and may be converted to a pointer to one.
type nodeRef unsafe.Pointer

func listOf[T any](nodes []Node[T]) nodeList {
	return nodeList{unsafe.Pointer(unsafe.SliceData(nodes)), uint(len(nodes)), uint(unsafe.Sizeof(Node[T]{}))}
}

// at returns the node of that number, or nil if there is none.
func (l *nodeList) at(node int) nodeRef {
	if uint(node) >= l.count {
		return nil
	}
	return nodeRef(unsafe.Add(l.first, uint(node)*l.stride))
}

// nodeOf returns a copy of one of v's nodes.
func nodeOf[T any](v *view, node int) Node[T] { return *(*Node[T])(v.list.at(node)) }

// prefetch starts to load the cache line that holds *p.
func prefetch[E byte | uint32](p *E) { asm.Prefetch(unsafe.Pointer(p)) }
