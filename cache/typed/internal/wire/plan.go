package wire

import (
	"encoding/binary"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/cespare/xxhash/v2"

	"github.com/offheap/offheap/cache/typed/internal/schema"
)

// A plan is all that a codec knows of its type.
type plan struct {
	root *program
	tag  uint64
	// pointsIntoBody says that a decoded value may, so it needs a copy of its own.
	pointsIntoBody bool
}

// A program stores the values of one type. Those of nested structs are part of it.
type program struct {
	typ         reflect.Type
	size, align uintptr
	first, last *step
	// least is the length of the shortest encoding. It is zero only if size is too.
	least uint64
	// flat says that the type's memory is its encoding, so any bytes are a value.
	flat bool
	// widest is the most bytes that any of its numbers is stored in, if it has nothing but
	// numbers, and otherwise 1. Unlike align and flat, it is the same on every machine.
	widest int
}

// paddingAt returns how many bytes come before the elements of a slice, at an offset in the body.
func (p *program) paddingAt(offset int) int { return -offset & (p.widest - 1) }

// A step stores the part of a value that lies at an offset.
type step struct {
	next      *step
	action    action
	offset    uintptr
	n         int // bytes for doCopy, doSwap and doPadding, and elements for doArray
	typ       reflect.Type
	key, elem *program
	spares    *sync.Pool // for doMap, doAppend and doMarshal

	keyHasTime, keyMayMerge bool // for doMap
	mayPointToItself        bool // for doAppend and doMarshal
}

func (s *step) pointsIntoBody() bool {
	return s.action == doString || s.action == doStrings || s.action == doAppend || s.action == doMarshal ||
		s.action == doSlice && s.elem.flat
}

type action uint8

const (
	doCopy action = iota // numbers whose memory is their encoding
	doWord               // eight bytes of those
	doSwap               // a number on a big-endian machine
	doInt                // an int of 32 bits, which is stored in 64
	doUint               // likewise a uint or a uintptr
	doBool
	doString
	doTime
	doStrings // a slice of them
	doSlice
	doArray
	doPointer
	doMap
	doAppend
	doMarshal
	doPadding
)

var littleEndian = binary.NativeEndian.Uint16([]byte{1, 0}) == 1

// A compiler makes the programs for a type. What lies behind a pointer, slice or map is
// put off until the type that leads to it is done, since it may contain that type.
type compiler struct {
	root     reflect.Type
	programs map[reflect.Type]*program
	putOff   []pending
	steps    []*step // of all the programs
}

type pending struct {
	program *program
	path    string
}

func compile(t reflect.Type) (*plan, error) {
	c := compiler{root: t, programs: map[reflect.Type]*program{}}
	root := c.later(t, "")
	for i := 0; i < len(c.putOff); i++ {
		if err := c.fill(c.putOff[i].program, c.putOff[i].path); err != nil {
			return nil, err
		}
	}
	return &plan{root, tagOf(xxhash.Sum64String(schema.Describe(t))), slices.ContainsFunc(c.steps, (*step).pointsIntoBody)}, nil
}

// later returns the program for t, which may have no steps yet.
func (c *compiler) later(t reflect.Type, path string) *program {
	if c.programs[t] == nil {
		c.programs[t] = &program{typ: t}
		c.putOff = append(c.putOff, pending{c.programs[t], path})
	}
	return c.programs[t]
}

func (c *compiler) fill(p *program, path string) error {
	p.size, p.align = p.typ.Size(), uintptr(p.typ.Align())
	err := c.add(p, p.typ, 0, path)
	p.flat = p.least == uint64(p.size) && (p.size == 0 || p.first == p.last && p.first.action == doCopy)
	p.widest = max(1, schema.WidestNumber(p.typ))
	for s := p.first; s != nil; s = s.next {
		if s.action == doCopy && s.n == 8 {
			s.action = doWord
		}
		c.steps = append(c.steps, s)
	}
	return err
}

// add gives p the steps for a part of type t.
func (c *compiler) add(p *program, t reflect.Type, offset uintptr, path string) error {
	s := step{offset: offset, typ: t}
	switch schema.FormOf(t) {
	case schema.Time:
		p.add(s, doTime, timeBytes)
		return nil
	case schema.Appended:
		s.spares, s.mayPointToItself = newSpares(t, false), !schema.IsSelfContained(t) && !isNetip(t)
		p.add(s, doAppend, 1)
		return nil
	case schema.Marshaled:
		s.spares, s.mayPointToItself = newSpares(t, false), !schema.IsSelfContained(t) && !isNetip(t)
		p.add(s, doMarshal, 1)
		return nil
	case schema.Padding:
		s.n = 1
		p.add(s, doPadding, 1)
		return nil
	}
	if why := whyRefused(t); why != "" {
		return schema.Refusal(c.root, path, t, why)
	}
	switch t.Kind() {
	case reflect.Bool:
		p.add(s, doBool, 1)
	case reflect.String:
		p.add(s, doString, 1)
	case reflect.Pointer:
		s.elem = c.later(t.Elem(), path)
		p.add(s, doPointer, 1)
	case reflect.Slice:
		s.elem = c.later(t.Elem(), path+"[i]")
		if t.Elem().Kind() == reflect.String && schema.FormOf(t.Elem()) == schema.ByKind {
			p.add(s, doStrings, 1)
		} else {
			p.add(s, doSlice, 1)
		}
	case reflect.Map:
		s.key, s.elem = c.later(t.Key(), path+"[key]"), c.later(t.Elem(), path+"[k]")
		s.spares = newSpares(t, true)
		s.keyHasTime, s.keyMayMerge = hasPart(t.Key(), isTime), hasPart(t.Key(), mayMerge)
		p.add(s, doMap, 1)
	case reflect.Array:
		return c.addArray(p, s, path)
	case reflect.Struct:
		for _, f := range schema.Fields(t) {
			if err := c.add(p, f.Type, offset+f.Offset, path+"."+f.Name); err != nil {
				return err
			}
		}
	default:
		p.addNumber(s)
	}
	return nil
}

func (c *compiler) addArray(p *program, s step, path string) error {
	if s.n = s.typ.Len(); s.n == 0 {
		return nil
	}
	s.elem = &program{typ: s.typ.Elem()}
	if err := c.fill(s.elem, path+"[i]"); err != nil {
		return err
	}
	if s.elem.flat {
		p.addBytes(s.offset, s.typ.Size())
	} else {
		p.add(s, doArray, uint64(s.n)*s.elem.least)
	}
	return nil
}

// whyRefused returns why a copy of t's memory would not be the same value, or "".
func whyRefused(t reflect.Type) string {
	switch pkg, kind := t.PkgPath(), t.Kind(); {
	case kind == reflect.Interface:
		return "an interface does not say which type to read"
	case kind == reflect.Func, kind == reflect.Chan, kind == reflect.UnsafePointer:
		return "it is not data"
	case pkg == "sync":
		return "a copy could be locked for good"
	case pkg == "time" && t.Name() == "Location":
		return "store the zone's name"
	case pkg == "unique" && strings.HasPrefix(t.Name(), "Handle["):
		return "a copy would equal no other handle"
	}
	return ""
}

func (p *program) add(s step, a action, least uint64) {
	s.action = a
	if p.last == nil {
		p.first = &s
	} else {
		p.last.next = &s
	}
	p.last, p.least = &s, p.least+least
}

func (p *program) addNumber(s step) {
	switch kind, size := s.typ.Kind(), s.typ.Size(); {
	case kind == reflect.Int && size == 4:
		p.add(s, doInt, 8)
	case (kind == reflect.Uint || kind == reflect.Uintptr) && size == 4:
		p.add(s, doUint, 8)
	case littleEndian || size == 1:
		p.addBytes(s.offset, size)
	case kind == reflect.Complex64 || kind == reflect.Complex128:
		p.add(step{offset: s.offset, n: int(size / 2)}, doSwap, uint64(size/2))
		p.add(step{offset: s.offset + size/2, n: int(size / 2)}, doSwap, uint64(size/2))
	default:
		s.n = int(size)
		p.add(s, doSwap, uint64(size))
	}
}

// addBytes joins neighbouring numbers into one copy.
func (p *program) addBytes(offset, size uintptr) {
	if size == 0 {
		return
	}
	if last := p.last; last != nil && last.action == doCopy && last.offset+uintptr(last.n) == offset {
		last.n += int(size)
		p.least += uint64(size)
		return
	}
	p.add(step{offset: offset, n: int(size)}, doCopy, uint64(size))
}
