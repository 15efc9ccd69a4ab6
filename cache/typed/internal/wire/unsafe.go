package wire

import (
	"reflect"
	"runtime"
	"time"
	"unsafe"
)

// A place is the address of a value. All of this file is sound for these reasons:
//
//   - Offsets, sizes and types come from reflection, and a step opens a place only as the
//     type that it was compiled from, or one of the same layout. So each access is aligned.
//   - Pointers are stored through pointer types, so the collector's barriers run. Bytes are
//     written only over numbers.
//   - No place lies past the end of its object: elements are reached by an index below their
//     count, and Go pads a struct that ends in a field of no size.
//   - A place on a stack is never held as an integer, so it moves with that stack.
type place struct{ p unsafe.Pointer }

func placeOf[T any](p *T) place { return place{unsafe.Pointer(p)} }

// placeIn returns the place of a value that is addressable.
func placeIn(v reflect.Value) place { return place{unsafe.Pointer(v.UnsafeAddr())} }

// placeBehind returns what a pointer or a map refers to.
func placeBehind(v reflect.Value) place { return place{v.UnsafePointer()} }

func (at place) isNil() bool               { return at.p == nil }
func (at place) plus(offset uintptr) place { return place{unsafe.Add(at.p, offset)} }

func (at place) bytes(n int) []byte     { return unsafe.Slice((*byte)(at.p), n) }
func (at place) strings(n int) []string { return unsafe.Slice((*string)(at.p), n) }
func (at place) eight() *[8]byte        { return (*[8]byte)(at.p) }
func (at place) twelve() *[12]byte      { return (*[12]byte)(at.p) }
func (at place) bool() *bool            { return (*bool)(at.p) }
func (at place) int32() *int32          { return (*int32)(at.p) }
func (at place) uint32() *uint32        { return (*uint32)(at.p) }
func (at place) string() *string        { return (*string)(at.p) }
func (at place) time() *time.Time       { return (*time.Time)(at.p) }
func (at place) pointer() *place        { return (*place)(at.p) }
func (at place) slice() *slice          { return (*slice)(at.p) }

// onHeap returns a place that lies behind a pointer, slice or map, and hides it from escape
// analysis, which cannot tell it from a place in the outermost value. It is on the heap, since
// the decoder put it there or it was passed to a func value, so it does not move meanwhile.
func (at place) onHeap() place {
	address := uintptr(at.p)
	hidden := *(*place)(unsafe.Pointer(&address))
	runtime.KeepAlive(at.p)
	return hidden
}

// as returns a pointer to the t at this place. It can be set through, even if the field is unexported.
func (at place) as(t reflect.Type) reflect.Value { return reflect.NewAt(t, at.p) }

// A slice has the layout of any slice.
type slice struct {
	first    place
	len, cap int
}

var nothing [0]uint64

// emptySlice returns one that is not nil, and has n elements of no size or else none.
func emptySlice(n int) slice { return slice{placeOf(&nothing), n, n} }

// placeAt returns the place of b[i], for a caller that has checked that b has all that it will
// read there. It opens it only as bytes, unless it is aligned.
func placeAt(b []byte, i int) place { return placeOf(unsafe.SliceData(b)).plus(uintptr(i)) }

// isAligned is for a place on the heap, where nothing moves.
func (at place) isAligned(align uintptr) bool { return uintptr(at.p)&(align-1) == 0 }

// stringAt returns b[i:i+n] as a string, for a caller that has checked that b has those bytes,
// and that n is positive. b is in a value's own copy of its body, each byte of which goes to
// one string, slice or method, so nothing can change them. A string is laid out as a slice begins.
func stringAt(b []byte, i, n int) string {
	return *placeOf(&slice{first: placeAt(b, i), len: n}).string()
}

// A block is one allocation for a value's body and for the elements of its slices of
// strings. S is an array of strings, so the collector sees whatever a caller later stores in
// those slices, and B is an array of bytes.
type block[S, B any] struct {
	strings S
	bytes   B
}

func newBlock[S, B any]() ([]byte, []string) {
	b := new(block[S, B])
	return placeOf(&b.bytes).bytes(int(unsafe.Sizeof(b.bytes))), placeOf(&b.strings).strings(int(unsafe.Sizeof(b.strings) / unsafe.Sizeof("")))
}
