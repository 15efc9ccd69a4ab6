package wire

import (
	"encoding"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"math/bits"
	"reflect"
	"slices"
	"time"
)

var (
	errShort    = errors.New("the bytes end before the value does")
	errLong     = errors.New("there are bytes after the value")
	errFlag     = errors.New("a byte that should be 0 or 1 is missing, or is neither")
	errTime     = errors.New("a time is out of range")
	errOverflow = errors.New("a number is too large for this machine's int")
	errDeep     = fmt.Errorf("the value is nested more than %d deep", maxDepth)
	errTwice    = errors.New("a map has a key twice")
)

// A decoder reads one value into memory that is zero. Each method takes the rest of the body,
// and returns what it leaves. After an error that is nothing, so the next step fails too.
type decoder struct {
	err       error
	bodyBytes int
	// unclaimed is how much of the body is not needed by the elements that have been allocated. Each
	// takes its least length from it, so no nesting of false counts can claim a byte twice.
	unclaimed uint64
	depth     int
	strings   []string // allocated with the body, and not yet given to a slice
}

func (d *decoder) fail(err error) []byte {
	if d.err == nil {
		d.err = err
	}
	return nil
}

// value has the usual cases in line, since a call costs as much as any of them.
func (d *decoder) value(b []byte, p *program, base place) []byte {
	for s := p.first; s != nil; s = s.next {
		switch at := base.plus(s.offset); s.action {
		case doWord:
			if len(b) < 8 {
				return d.fail(errShort)
			}
			*at.eight(), b = [8]byte(b), b[8:]
		case doBool:
			if len(b) == 0 || b[0] > 1 {
				return d.fail(errFlag)
			}
			*at.bool(), b = b[0] == 1, b[1:]
		case doString:
			if n, ok := shortLength(b); ok {
				*at.string(), b = stringOf(b[1:1+n]), b[1+n:]
			} else {
				b = d.string(b, at.string())
			}
		case doTime:
			if len(b) < timeBytes {
				return d.fail(errShort)
			}
			if nanos := binary.LittleEndian.Uint32(b[8:]); nanos < 1e9 {
				*at.time(), b = time.Unix(int64(binary.LittleEndian.Uint64(b)), int64(nanos)).UTC(), b[timeBytes:]
			} else {
				b = d.zonedTime(b, at.time())
			}
		case doStrings:
			b = d.stringSlice(b, at)
		case doSlice:
			b = d.slice(b, s, at)
		case doCopy, doSwap, doPadding:
			b = d.fixed(b, s, at)
		case doInt, doUint:
			b = d.narrow(b, s, at)
		case doArray:
			b = d.elements(b, s.elem, at, s.n)
		case doPointer:
			b = d.pointer(b, s, at)
		case doMap:
			b = d.mapAt(b, s, at)
		case doAppend, doMarshal:
			b = d.unmarshal(b, s, at)
		}
	}
	return b
}

func (d *decoder) fixed(b []byte, s *step, at place) []byte {
	if len(b) < s.n {
		return d.fail(errShort)
	}
	if s.action != doPadding {
		copy(at.bytes(s.n), b)
	}
	if s.action == doSwap {
		slices.Reverse(at.bytes(s.n))
	}
	return b[s.n:]
}

// narrow reads 64 bits into 32.
func (d *decoder) narrow(b []byte, s *step, at place) []byte {
	if len(b) < 8 {
		return d.fail(errShort)
	}
	n := binary.LittleEndian.Uint64(b)
	if s.action == doInt && n != uint64(int32(n)) || s.action == doUint && n > math.MaxUint32 {
		return d.fail(errOverflow)
	}
	*at.uint32() = uint32(n)
	return b[8:]
}

// count reads a varint that fits an int. After an error it is zero.
func (d *decoder) count(b []byte) (int, []byte) {
	n, size := binary.Uvarint(b)
	if size <= 0 || n > math.MaxInt {
		return 0, d.fail(errShort)
	}
	return int(n), b[size:]
}

// shortLength reports whether b begins with a length of one byte, and has that many more.
func shortLength(b []byte) (n int, ok bool) {
	if len(b) == 0 {
		return 0, false
	}
	return int(b[0]), b[0] < 0x80 && int(b[0]) < len(b)
}

// counted returns the bytes that follow their length, with no room to append.
func (d *decoder) counted(b []byte) (counted, rest []byte) {
	n, b := d.count(b)
	if n > len(b) {
		return nil, d.fail(errShort)
	}
	return b[:n:n], b[n:]
}

func (d *decoder) string(b []byte, to *string) []byte {
	text, b := d.counted(b)
	*to = stringOf(text)
	return b
}

// zonedTime reads a time that is not in UTC. b has at least timeBytes.
func (d *decoder) zonedTime(b []byte, to *time.Time) []byte {
	nanos := binary.LittleEndian.Uint32(b[8:]) ^ hasOffset
	offset, size := binary.Varint(b[timeBytes:])
	if nanos >= 1e9 || size <= 0 || offset != int64(int(offset)) {
		return d.fail(errTime)
	}
	t := time.Unix(int64(binary.LittleEndian.Uint64(b)), int64(nanos))
	if _, local := t.Zone(); local != int(offset) {
		t = t.In(time.FixedZone("", int(offset)))
	}
	*to = t
	return b[timeBytes+size:]
}

// claim comes before the allocation of n elements of at least so many bytes each.
func (d *decoder) claim(n int, least uint64) bool {
	over, bytes := bits.Mul64(uint64(n), least)
	if over != 0 || bytes > d.unclaimed {
		d.fail(errShort)
		return false
	}
	d.unclaimed -= bytes
	return true
}

// length reads the count of a slice. If that has no elements to read, it sets the slice too.
func (d *decoder) length(b []byte, at place) (n int, rest []byte) {
	if len(b) > 0 && b[0] < 0x80 {
		n, b = int(b[0]), b[1:]
	} else {
		n, b = d.count(b)
	}
	if n == 1 {
		*at.slice() = emptySlice(0)
	}
	return n - 1, b
}

func (d *decoder) stringSlice(b []byte, at place) []byte {
	n, b := d.length(b, at)
	if n <= 0 {
		return b
	}
	var made []string
	if n <= len(d.strings) {
		made, d.strings = d.strings[:n], d.strings[n:]
	} else if d.claim(n, 1) {
		made = make([]string, n)
	} else {
		return nil
	}
	*at.slice() = sliceOf(made, n)
	for i := range made {
		if n, ok := shortLength(b); ok {
			made[i], b = stringOf(b[1:1+n]), b[1+n:]
		} else {
			b = d.string(b, &made[i])
		}
	}
	return b
}

func (d *decoder) slice(b []byte, s *step, at place) []byte {
	n, b := d.length(b, at)
	if n <= 0 {
		return b
	}
	elem := s.elem
	padding := elem.paddingAt(d.bodyBytes - len(b))
	if padding > len(b) || !d.claim(n, elem.least) {
		return d.fail(errShort)
	}
	b = b[padding:]
	switch size := n * int(elem.least); {
	case size > len(b):
		return d.fail(errShort)
	case size == 0:
		*at.slice() = emptySlice(n)
		return b
	case elem.flat && isAligned(b, elem.align):
		*at.slice() = sliceOf(b, n)
		return b[size:]
	}
	at.as(s.typ).Elem().Grow(n)
	made := at.slice()
	made.len, made.cap = n, n
	return d.follow(b, elem, made.first, n)
}

func (d *decoder) pointer(b []byte, s *step, at place) []byte {
	switch {
	case len(b) == 0 || b[0] > 1:
		return d.fail(errFlag)
	case b[0] == 0:
		return b[1:]
	case !d.claim(1, s.elem.least):
		return nil
	}
	to := placeBehind(reflect.New(s.elem.typ))
	*at.pointer() = to
	return d.follow(b[1:], s.elem, to, 1)
}

// follow reads the elements behind a pointer or a slice.
func (d *decoder) follow(b []byte, p *program, first place, n int) []byte {
	d.enter()
	b = d.elements(b, p, first, n)
	d.depth--
	return b
}

func (d *decoder) enter() {
	if d.depth++; d.depth > maxDepth {
		d.fail(errDeep)
	}
}

func (d *decoder) elements(b []byte, p *program, first place, n int) []byte {
	for i := 0; i < n && d.err == nil; i++ {
		b = d.value(b, p, first.plus(uintptr(i)*p.size))
	}
	return d.unlessFailed(b)
}

func (d *decoder) unlessFailed(b []byte) []byte {
	if d.err != nil {
		return nil
	}
	return b
}

func (d *decoder) mapAt(b []byte, s *step, at place) []byte {
	n, b := d.count(b)
	if n == 0 {
		return b
	}
	if n--; n > 1 && s.key.least == 0 {
		return d.fail(errTwice)
	}
	if !d.claim(n, s.key.least+s.elem.least) {
		return nil
	}
	m := reflect.MakeMapWithSize(s.typ, n)
	*at.pointer() = placeBehind(m) // a map is one pointer
	if n == 0 {
		return b
	}
	spare := s.borrow()
	d.enter()
	for i := 0; i < n && d.err == nil; i++ {
		b = d.value(d.value(b, s.key, placeIn(spare.key)), s.elem, placeIn(spare.elem))
		m.SetMapIndex(spare.key, spare.elem)
		spare.clear()
	}
	d.depth--
	s.giveBack(spare)
	if m.Len() != n {
		d.fail(errTwice)
	}
	return d.unlessFailed(b)
}

// unmarshal gives the method a part of the value's own copy, so one that keeps it does no harm.
func (d *decoder) unmarshal(b []byte, s *step, at place) []byte {
	data, b := d.counted(b)
	if d.err != nil {
		return nil
	}
	spare := s.borrow()
	err := spare.whole.Index(0).Addr().Interface().(encoding.BinaryUnmarshaler).UnmarshalBinary(data)
	reflect.Copy(at.as(spare.whole.Type()).Elem(), spare.whole)
	s.giveBack(spare)
	if err != nil {
		return d.fail(fmt.Errorf("a %v: %w", s.typ, err))
	}
	return b
}
