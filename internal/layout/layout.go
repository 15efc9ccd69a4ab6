// Package layout answers questions about how a Go type lies in memory.
package layout

import (
	"encoding/binary"
	"errors"
	"fmt"
	"reflect"
	"strings"
)

// ErrPointers is exported as arena.ErrPointers.
var ErrPointers = errors.New("off-heap memory cannot hold Go pointers")

// Check returns nil if T holds no pointers. Otherwise its error wraps
// ErrPointers, and names the first field at fault and what to store instead.
func Check[T any]() error {
	t := reflect.TypeFor[T]()
	switch path, culprit := findPointer(t); {
	case culprit == nil:
		return nil
	case path == "":
		return fmt.Errorf("%w: type %v holds one; %s", ErrPointers, t, remedy(culprit))
	default:
		return fmt.Errorf("%w: field %s of %v has type %v; %s", ErrPointers, strings.TrimPrefix(path, "."), t, culprit, remedy(culprit))
	}
}

// remedies covers types whose pointers are not their users' to remove.
var remedies = map[string]string{
	"net/netip.Addr":     "store its As16() as a [16]byte",
	"net/netip.AddrPort": "store its Addr().As16() and Port()",
	"net/netip.Prefix":   "store its Addr().As16() and Bits()",
	"time.Time":          "store its UnixNano() as an int64",
}

func fullName(t reflect.Type) string { return t.PkgPath() + "." + t.Name() }

func remedy(t reflect.Type) string {
	if r, ok := remedies[fullName(t)]; ok {
		return r
	}
	if k := t.Kind(); k == reflect.String || k == reflect.Slice {
		return "use an array of fixed size"
	}
	return "store the value itself, or an index"
}

// findPointer returns the first part of t that holds a pointer, or nil, and the
// selectors that lead to it.
func findPointer(t reflect.Type) (path string, culprit reflect.Type) {
	if t.Size() == 0 {
		return "", nil
	}
	if _, ok := remedies[fullName(t)]; ok {
		return "", t
	}
	switch t.Kind() {
	case reflect.Array:
		path, culprit = findPointer(t.Elem())
		return "[0]" + path, culprit
	case reflect.Struct:
		for i := range t.NumField() {
			if path, culprit = findPointer(t.Field(i).Type); culprit != nil {
				return "." + t.Field(i).Name + path, culprit
			}
		}
		return "", nil
	case reflect.Float32, reflect.Float64, reflect.Complex64, reflect.Complex128:
		return "", nil
	}
	if isInteger(t) {
		return "", nil
	}
	return "", t
}

// isInteger reports whether t is an integer or a bool.
func isInteger(t reflect.Type) bool { return reflect.Bool <= t.Kind() && t.Kind() <= reflect.Uintptr }

// Plain reports whether two values of T are equal exactly when all their bytes
// are: T has no padding, blank fields, floats or pointers.
func Plain[T any]() bool { return plain(reflect.TypeFor[T]()) }

func plain(t reflect.Type) bool {
	switch {
	case t.Size() == 0:
		return true
	case t.Kind() == reflect.Array:
		return plain(t.Elem())
	case t.Kind() == reflect.Struct:
		var compared uintptr
		for i := range t.NumField() {
			if f := t.Field(i); f.Name != "_" && plain(f.Type) {
				compared += f.Type.Size()
			}
		}
		return compared == t.Size()
	}
	return isInteger(t)
}

// Describe returns the layout of a pointer-free T as text, such as
//
//	le {0:[16]uint8 16:uint16}18
//
// It gives the byte order, then the kinds, with each field's offset and each
// struct's size. Blank fields are left out, and int, uint and uintptr appear as
// the sized kind that they equal. The fields' names come apart, in the same order.
// Snapshots store both, so their form must not change.
func Describe[T any]() (kinds string, names []string) {
	order := "be "
	if binary.NativeEndian.Uint16([]byte{1, 0}) == 1 {
		order = "le "
	}
	kinds = order + describe(reflect.TypeFor[T](), &names)
	return kinds, names
}

func describe(t reflect.Type, names *[]string) string {
	switch t.Kind() {
	case reflect.Int:
		return fmt.Sprint("int", t.Bits())
	case reflect.Uint, reflect.Uintptr:
		return fmt.Sprint("uint", t.Bits())
	case reflect.Array:
		return fmt.Sprintf("[%d]%s", t.Len(), describe(t.Elem(), names))
	case reflect.Struct:
		var fields []string
		for i := range t.NumField() {
			if f := t.Field(i); f.Name != "_" && f.Type.Size() > 0 {
				*names = append(*names, f.Name)
				fields = append(fields, fmt.Sprintf("%d:%s", f.Offset, describe(f.Type, names)))
			}
		}
		return fmt.Sprintf("{%s}%d", strings.Join(fields, " "), t.Size())
	}
	return t.Kind().String()
}
