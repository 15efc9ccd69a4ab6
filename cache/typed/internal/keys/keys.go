// Package keys turns the keys of a typed.Keyed into a Cache's, and back.
// docs/struct-format.md specifies the bytes:
//
//	| namespace | 0 | hash of the key's type:4 | each number and string of the key |
package keys

import (
	"encoding/binary"
	"fmt"
	"reflect"
	"strings"

	"github.com/cespare/xxhash/v2"

	"github.com/offheap/offheap/cache/typed/internal/schema"
)

// A Codec stores the Ks of one namespace. Equal keys have the same bytes, and others differ.
type Codec[K comparable] struct{ layout }

// A layout is all of a Codec that does not depend on its type parameter.
type layout struct {
	prefix string // all that comes before the parts
	parts  []part
}

const (
	hashBytes = 4
	// maxBytes is the limit on a Cache's key. No part takes less than an eighth of its memory, as a string can.
	maxBytes = 1<<16 - 1
)

// New returns a codec, or an error that names what is wrong with the namespace or with K.
func New[K comparable](namespace string) (*Codec[K], error) {
	l, err := newLayout(reflect.TypeFor[K](), namespace)
	if err != nil {
		return nil, err
	}
	return &Codec[K]{*l}, nil
}

func newLayout(t reflect.Type, namespace string) (*layout, error) {
	if strings.Contains(namespace, "\x00") {
		return nil, fmt.Errorf("the namespace %q has a zero byte, which is what ends it", namespace)
	}
	if len(namespace)+1+hashBytes > maxBytes {
		return nil, fmt.Errorf("the namespace has %d bytes, and a whole key may have %d", len(namespace), maxBytes)
	}
	if path, bad := schema.FirstReference(t); bad != nil {
		return nil, schema.Refusal(t, path, bad, "a key has only numbers, strings, and arrays and structs of those")
	}
	if t.Size() > 8*maxBytes {
		return nil, fmt.Errorf("type %v is too large for a key of %d bytes", t, maxBytes)
	}
	l := new(layout)
	l.add(t, 0)
	l.prefix = string(binary.LittleEndian.AppendUint32([]byte(namespace+"\x00"), uint32(xxhash.Sum64String(describe(t)))))
	return l, nil
}

// describe differs from schema.Describe in that methods do not count, as they do not in a comparison.
func describe(t reflect.Type) string {
	switch t.Kind() {
	case reflect.Array:
		return fmt.Sprintf("[%d]%s", t.Len(), describe(t.Elem()))
	case reflect.Struct:
		var fields []string
		for _, f := range schema.Fields(t) {
			fields = append(fields, f.Name+" "+describe(f.Type))
		}
		return "{" + strings.Join(fields, ";") + "}"
	}
	return t.Kind().String()
}

func (l *layout) add(t reflect.Type, offset uintptr) {
	switch kind, size := t.Kind(), t.Size(); {
	case size == 0:
	case kind == reflect.Struct:
		for _, f := range schema.Fields(t) {
			l.add(f.Type, offset+f.Offset)
		}
	case kind == reflect.Array && t.Elem().Kind() != reflect.Uint8:
		for i := range uintptr(t.Len()) {
			l.add(t.Elem(), offset+i*t.Elem().Size())
		}
	case kind == reflect.Complex64:
		l.add(reflect.TypeFor[[2]float32](), offset)
	case kind == reflect.Complex128:
		l.add(reflect.TypeFor[[2]float64](), offset)
	default:
		l.parts = append(l.parts, part{partKind(kind, size), offset, size})
	}
}

func partKind(kind reflect.Kind, size uintptr) reflect.Kind {
	switch {
	case kind == reflect.Int && size == 4:
		return reflect.Int
	case (kind == reflect.Uint || kind == reflect.Uintptr) && size == 4:
		return reflect.Uint
	case reflect.Int <= kind && kind <= reflect.Uintptr:
		return [...]reflect.Kind{1: reflect.Uint8, 2: reflect.Uint16, 4: reflect.Uint32, 8: reflect.Uint64}[size]
	}
	return kind
}

// Append appends the stored form of a key.
func (c *Codec[K]) Append(dst []byte, key *K) []byte { return c.append(dst, placeOf(key)) }

// Decode returns the key that has a stored form, if it is one of this codec's. Its strings
// may point into stored.
func (c *Codec[K]) Decode(stored string) (key K, ok bool) {
	ok = c.decode(stored, placeOf(&key))
	return key, ok
}

// Namespace returns what begins every stored key of the namespace, whatever its type, and no other's.
func (l *layout) Namespace() string { return l.prefix[:len(l.prefix)-hashBytes] }

// Prefix returns what begins the stored keys whose first part is a string that begins with text.
// Every key begins with the empty text. ok is false if none can match.
func (l *layout) Prefix(text string) (prefix string, ok bool) {
	return string(appendEscaped([]byte(l.prefix), text)), text == "" || len(l.parts) > 0 && l.parts[0].kind == reflect.String
}
