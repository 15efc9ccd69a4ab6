// Package randtype makes random types and values for tests, and compares them.
package randtype

import (
	"fmt"
	"math"
	"math/rand/v2"
	"net/netip"
	"reflect"
	"slices"
	"time"
)

// A Source is seeded, so it repeats its types and values.
type Source struct{ *rand.Rand }

// New returns the source of a seed.
func New(seed uint64) Source { return Source{rand.New(rand.NewPCG(seed, 0))} }

// A tree stands in for the recursive types, which reflection cannot make.
type tree struct {
	Label string
	Left  *tree
	Rest  []tree
	Named map[int8]*tree
}

var (
	timeType, addrType = reflect.TypeFor[time.Time](), reflect.TypeFor[netip.Addr]()

	scalars = []reflect.Type{
		reflect.TypeFor[bool](), reflect.TypeFor[string](), reflect.TypeFor[string](), reflect.TypeFor[uintptr](),
		reflect.TypeFor[int](), reflect.TypeFor[int8](), reflect.TypeFor[int16](), reflect.TypeFor[int32](), reflect.TypeFor[int64](),
		reflect.TypeFor[uint](), reflect.TypeFor[uint8](), reflect.TypeFor[uint16](), reflect.TypeFor[uint32](), reflect.TypeFor[uint64](),
		reflect.TypeFor[float32](), reflect.TypeFor[float64](), reflect.TypeFor[complex64](), reflect.TypeFor[complex128](),
	}
	others = []reflect.Type{timeType, addrType, reflect.TypeFor[tree](), reflect.TypeFor[[]string]()}
)

// KeyType returns a type of numbers, strings, arrays and structs, nested at most so deep.
func (s Source) KeyType(depth int) reflect.Type { return s.composite(depth, s.KeyType) }

// Type returns a type of plain data, nested at most so deep.
func (s Source) Type(depth int) reflect.Type {
	switch n := s.IntN(10); {
	case n == 0:
		return others[s.IntN(len(others))]
	case depth == 0 || n > 4:
		return s.composite(depth, s.Type)
	case n == 1:
		return reflect.PointerTo(s.Type(depth - 1))
	case n == 2:
		return reflect.MapOf(s.KeyType(min(depth-1, 1)), s.Type(depth-1))
	}
	return reflect.SliceOf(s.Type(depth - 1))
}

func (s Source) composite(depth int, part func(int) reflect.Type) reflect.Type {
	switch n := s.IntN(6); {
	case depth == 0 || n == 0:
		return scalars[s.IntN(len(scalars))]
	case n == 1:
		return reflect.ArrayOf(s.IntN(4), part(depth-1))
	}
	fields := make([]reflect.StructField, s.IntN(6))
	for i := range fields {
		fields[i] = reflect.StructField{Name: fmt.Sprint("F", i), Type: part(s.IntN(depth))}
		if s.IntN(3) == 0 {
			fields[i].Name, fields[i].PkgPath = fmt.Sprint("f", i), "randtype"
		}
	}
	return reflect.StructOf(fields)
}

// Value returns an addressable value of one of the types. Many of its parts are at their edges.
func (s Source) Value(t reflect.Type) reflect.Value { return s.value(t, 4) }

func (s Source) value(t reflect.Type, depth int) reflect.Value {
	v := reflect.New(t).Elem()
	switch kind := t.Kind(); {
	case t == timeType:
		zone := oneOf(s, time.UTC, time.UTC, time.Local, time.FixedZone("", s.IntN(100_000)-50_000))
		v.Set(reflect.ValueOf(oneOf(s, time.Time{}, time.Unix(s.Int64()>>s.IntN(64)-1<<40, s.Int64N(1e9)).In(zone))))
	case t == addrType:
		v.Set(reflect.ValueOf(oneOf(s, netip.Addr{}, netip.AddrFrom4([4]byte{byte(s.Int())}), netip.IPv6Loopback().WithZone("eth0"))))
	case kind == reflect.Bool:
		v.SetBool(s.IntN(2) == 0)
	case v.CanInt():
		v.SetInt(int64(s.bits()))
	case v.CanUint():
		v.SetUint(s.bits())
	case v.CanFloat():
		v.SetFloat(s.float())
	case v.CanComplex():
		v.SetComplex(complex(s.float(), s.float()))
	case kind == reflect.String:
		text := make([]byte, oneOf(s, 0, 1, 2, s.IntN(20), 126+s.IntN(4)))
		for i := range text {
			text[i] = oneOf[byte](s, 0, 0xff, 'a')
		}
		v.SetString(string(text))
	case kind == reflect.Struct:
		for i := range v.NumField() {
			field(v, i).Set(s.value(t.Field(i).Type, depth))
		}
	case kind == reflect.Array:
		s.fill(v, depth)
	case depth == 0 || s.IntN(5) == 0: // nil
	case kind == reflect.Pointer:
		v.Set(s.value(t.Elem(), depth-1).Addr())
	case kind == reflect.Slice:
		n := s.IntN(4)
		if slices.Contains(scalars, t.Elem()) {
			n = oneOf(s, n, n, s.IntN(12), 125+s.IntN(4))
		}
		v.Set(reflect.MakeSlice(t, n, n))
		s.fill(v, depth-1)
	case kind == reflect.Map:
		v.Set(reflect.MakeMap(t))
		for range s.IntN(4) {
			v.SetMapIndex(s.value(t.Key(), depth-1), s.value(t.Elem(), depth-1))
		}
	}
	return v
}

func (s Source) fill(v reflect.Value, depth int) {
	for i := range v.Len() {
		v.Index(i).Set(s.value(v.Type().Elem(), depth))
	}
}

func (s Source) bits() uint64 { return oneOf(s, 0, 1, math.MaxUint64, s.Uint64()) }

func (s Source) float() float64 {
	return oneOf(s, 0, math.Copysign(0, -1), math.NaN(), math.Inf(1), s.NormFloat64())
}

func oneOf[T any](s Source, choices ...T) T { return choices[s.IntN(len(choices))] }

// field returns a field of an addressable struct, as if it were exported.
func field(v reflect.Value, i int) reflect.Value {
	return reflect.NewAt(v.Field(i).Type(), v.Field(i).Addr().UnsafePointer()).Elem()
}

// Show returns text that is the same for two values of a type exactly if Struct need not tell
// them apart. It tells nil from empty and 0 from -0, and a NaN is like itself.
func Show(v reflect.Value) string {
	own := reflect.New(v.Type()).Elem()
	own.Set(v)
	var parts []string
	switch kind := v.Kind(); {
	case v.Type() == timeType:
		t := v.Interface().(time.Time)
		_, offset := t.Zone()
		return fmt.Sprint(t.Unix(), t.Nanosecond(), offset, t.Location() == time.UTC)
	case v.Type() == addrType:
		return v.Interface().(netip.Addr).String()
	case kind == reflect.Struct:
		for i := range v.NumField() {
			parts = append(parts, Show(field(own, i)))
		}
	case kind <= reflect.Complex128, kind == reflect.String:
		return fmt.Sprintf("%#v", v)
	case kind != reflect.Array && v.IsNil():
		return "nil"
	case kind == reflect.Pointer:
		return "&" + Show(v.Elem())
	case kind == reflect.Map:
		for key, elem := range v.Seq2() {
			parts = append(parts, Show(key)+":"+Show(elem))
		}
		slices.Sort(parts)
	default:
		for i := range v.Len() {
			parts = append(parts, Show(own.Index(i)))
		}
	}
	return fmt.Sprint(parts)
}
