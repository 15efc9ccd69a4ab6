// Package schema says how the Struct codec sees a Go type: which parts it stores, in what
// form, and under what description. docs/struct-format.md specifies all three.
package schema

import (
	"encoding"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"time"
)

// A Form is the way in which a type is stored.
type Form uint8

const (
	ByKind    Form = iota // as its kind and its parts say
	Time                  // as an instant and an offset
	Appended              // by its AppendBinary and UnmarshalBinary
	Marshaled             // by its MarshalBinary and UnmarshalBinary
	Padding               // a struct whose memory is all in blank fields
)

var timeType = reflect.TypeFor[time.Time]()

// FormOf returns the form of t.
func FormOf(t reflect.Type) Form {
	switch {
	case t == timeType:
		return Time
	case unmarshalBinary.belongsTo(t) && appendBinary.belongsTo(t):
		return Appended
	case unmarshalBinary.belongsTo(t) && marshalBinary.belongsTo(t):
		return Marshaled
	case t.Kind() != reflect.Struct:
		return ByKind
	case t.ConvertibleTo(timeType):
		return Time
	case t.Size() > 0 && !slices.ContainsFunc(Fields(t), func(f reflect.StructField) bool { return f.Type.Size() > 0 }):
		return Padding
	}
	return ByKind
}

// Fields returns the fields of a struct that are not blank.
func Fields(t reflect.Type) (fields []reflect.StructField) {
	for i := range t.NumField() {
		if f := t.Field(i); f.Name != "_" {
			fields = append(fields, f)
		}
	}
	return fields
}

// WidestNumber returns the most bytes that any number in t is stored in, counting each half of a
// complex one. It is negative if t has anything but numbers, and zero if it has nothing.
func WidestNumber(t reflect.Type) (widest int) {
	switch kind := t.Kind(); {
	case FormOf(t) != ByKind, kind == reflect.Bool:
	case kind == reflect.Int, kind == reflect.Uint, kind == reflect.Uintptr:
		return 8
	case kind <= reflect.Float64:
		return int(t.Size())
	case kind <= reflect.Complex128:
		return int(t.Size() / 2)
	case kind == reflect.Array && t.Len() == 0:
		return 0
	case kind == reflect.Array:
		return WidestNumber(t.Elem())
	case kind == reflect.Struct:
		for _, f := range Fields(t) {
			own := WidestNumber(f.Type)
			if own < 0 {
				return own
			}
			widest = max(widest, own)
		}
		return widest
	}
	return -1
}

// IsSelfContained reports whether t has only what a key may have, so that copies of a value
// share nothing that can change.
func IsSelfContained(t reflect.Type) bool {
	_, bad := FirstReference(t)
	return bad == nil
}

// FirstReference returns the first part of t that a key may not have, or nil, and the way to it.
func FirstReference(t reflect.Type) (path string, bad reflect.Type) {
	switch kind := t.Kind(); {
	case kind <= reflect.Complex128, kind == reflect.String:
		return "", nil
	case kind == reflect.Array:
		path, bad = FirstReference(t.Elem())
		return "[i]" + path, bad
	case kind == reflect.Struct:
		for _, f := range Fields(t) {
			if path, bad = FirstReference(f.Type); bad != nil {
				return "." + f.Name + path, bad
			}
		}
		return "", nil
	}
	return "", t
}

// A method is one of those of binary marshalling.
type method struct {
	only reflect.Type // the interface that has only this method
	// find names the method by a constant. Otherwise the linker would keep every
	// exported method in the user's program.
	find func(reflect.Type) (reflect.Method, bool)
}

var (
	appendBinary = method{
		reflect.TypeFor[encoding.BinaryAppender](),
		func(t reflect.Type) (reflect.Method, bool) { return t.MethodByName("AppendBinary") },
	}
	marshalBinary = method{
		reflect.TypeFor[encoding.BinaryMarshaler](),
		func(t reflect.Type) (reflect.Method, bool) { return t.MethodByName("MarshalBinary") },
	}
	unmarshalBinary = method{
		reflect.TypeFor[encoding.BinaryUnmarshaler](),
		func(t reflect.Type) (reflect.Method, bool) { return t.MethodByName("UnmarshalBinary") },
	}
)

// belongsTo reports whether t has the method, and not merely from an embedded field, whose
// method would leave out the other fields.
func (m method) belongsTo(t reflect.Type) bool {
	if !reflect.PointerTo(t).Implements(m.only) {
		return false
	}
	if t.Kind() != reflect.Struct {
		return true
	}
	lends := func(f reflect.StructField) bool {
		return f.Anonymous && (f.Type.Implements(m.only) || reflect.PointerTo(f.Type).Implements(m.only))
	}
	return !slices.ContainsFunc(Fields(t), lends) || m.isDeclared(t, t.Name()) || m.isDeclared(reflect.PointerTo(t), "(*"+t.Name()+")")
}

// isDeclared reports whether the method was written for a receiver, which reflection does not
// tell. The compiler gives a promoted method no source file, unless it begins with inlined code,
// and then it has that code's name. In doubt the answer is no, which loses no field.
func (m method) isDeclared(receiver reflect.Type, spelled string) bool {
	found, ok := m.find(receiver)
	if !ok {
		return false
	}
	pc := found.Func.Pointer()
	f := runtime.FuncForPC(pc)
	if f == nil {
		return false
	}
	if receiver.Kind() == reflect.Pointer {
		receiver = receiver.Elem()
	}
	file, _ := f.FileLine(pc)
	name := strings.ReplaceAll(f.Name(), "%2e", ".") // a symbol escapes the dot in a path such as yaml.v3
	return file != "<autogenerated>" && name == receiver.PkgPath()+"."+spelled+"."+found.Name
}
