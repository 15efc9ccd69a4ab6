package wire

import (
	"reflect"
	"slices"
	"time"

	"github.com/offheap/offheap/cache/typed/internal/schema"
)

// Keys that differ in a map can be stored alike. Times are set apart again as they are read.
// Nothing can do that for the others, so a map that has such a pair is not written.

// hasPart reports whether f is true of t, or of a field or element that is stored within it.
func hasPart(t reflect.Type, f func(reflect.Type) bool) bool {
	switch {
	case f(t):
		return true
	case schema.FormOf(t) != schema.ByKind:
		return false
	case t.Kind() == reflect.Array:
		return hasPart(t.Elem(), f)
	}
	return t.Kind() == reflect.Struct &&
		slices.ContainsFunc(schema.Fields(t), func(field reflect.StructField) bool { return hasPart(field.Type, f) })
}

func isTime(t reflect.Type) bool { return schema.FormOf(t) == schema.Time }

// mayMerge reports whether two ts that differ can come back equal for good.
func mayMerge(t reflect.Type) bool {
	form := schema.FormOf(t)
	return (form == schema.Appended || form == schema.Marshaled) && !isNetip(t) || t.Kind() == reflect.Pointer && t.Elem().Size() == 0
}

// isNetip is true of types whose methods are known to keep all of a value, and no pointer into it.
func isNetip(t reflect.Type) bool { return t.PkgPath() == "net/netip" }

// hasRepeat sorts hashes.
func hasRepeat(hashes []uint64) bool {
	slices.Sort(hashes)
	return len(slices.Compact(hashes)) < len(hashes)
}

// setApart gives each time within a key a zone of its own, so that it is == to no other.
func setApart(p *program, key place) {
	for s := p.first; s != nil; s = s.next {
		switch at := key.plus(s.offset); s.action {
		case doTime:
			_, offset := at.time().Zone()
			zone := *time.FixedZone("", offset) // which shares those of whole hours
			*at.time() = at.time().In(&zone)
		case doArray:
			for i := range uintptr(s.n) {
				setApart(s.elem, at.plus(i*s.elem.size))
			}
		}
	}
}
