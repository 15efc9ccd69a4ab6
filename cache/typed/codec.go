package typed

import (
	"encoding"
	"fmt"

	"github.com/offheap/offheap/cache/typed/internal/wire"
)

// A Codec turns values into bytes and back. Neither function may keep the bytes
// that it is given.
type Codec[V any] struct {
	// Append appends the encoding of value to dst.
	Append func(dst []byte, value V) ([]byte, error)
	// Decode returns the value that data encodes.
	Decode func(data []byte) (V, error)

	_ [0]func()
}

// String returns the codec that stores a string's bytes.
func String() Codec[string] {
	return Codec[string]{
		Append: func(dst []byte, value string) ([]byte, error) { return append(dst, value...), nil },
		Decode: func(data []byte) (string, error) { return string(data), nil },
	}
}

// Struct returns a binary codec for V, or an error that names the field that it cannot keep.
//
// It keeps numbers, bools, strings, arrays, slices, maps, pointers and structs, with their
// unexported fields, and tells nil from empty. A [time.Time] keeps its instant and its offset.
// A type with binary marshalling of its own uses that, but an embedded field's does not count.
// What two pointers share is read back as two copies.
//
// Interfaces, functions, channels, unsafe.Pointer, time.Location, unique.Handle and the
// types of package sync are refused. A cycle, nesting more than 10,000 deep, an encoding of over
// 1 GiB, and a map with two keys that their own marshalling stores alike are errors from the write.
// Any bytes decode or fail, in time and memory in proportion to their length.
//
// Bytes that were written for a type with other field names, order or kinds never decode. The
// names of types do not count. Up to four such versions can share a key: a load stores its value
// beside the others', within their deadline, and every other write replaces them all.
//
// Struct is slow, and its codec is safe for concurrent use, so call it once.
func Struct[V any]() (Codec[V], error) {
	encode, decode, err := wire.New[V]()
	if err != nil {
		return Codec[V]{}, fmt.Errorf("typed: Struct cannot keep %w", err)
	}
	return Codec[V]{Append: encode, Decode: decode}, nil
}

// Binary returns the codec that uses a type's AppendBinary and UnmarshalBinary
// methods, as in Binary[time.Time]().
func Binary[V any, P interface {
	*V
	encoding.BinaryAppender
	encoding.BinaryUnmarshaler
}]() Codec[V] {
	return Codec[V]{
		Append: func(dst []byte, value V) ([]byte, error) { return P(&value).AppendBinary(dst) },
		Decode: func(data []byte) (value V, err error) {
			err = P(&value).UnmarshalBinary(data)
			return value, err
		},
	}
}
