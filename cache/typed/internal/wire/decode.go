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

// A decoder reads one value into memory that is zero. Each method takes the offset in the body
// of what it reads, and returns that of what follows. After an error that is the body's end, so
// the next step fails too.
type decoder struct {
	err  error
	body []byte
	// claimed is how much of the body is needed by the elements that have been allocated. Each
	// adds its least length, so no nesting of false counts can claim a byte twice.
	claimed int
	depth   int
	// settled says that what is being read stays where it is, as behind a pointer or a slice.
	// The outermost value, and a map's keys and elements, are copied away.
	settled bool
	strings []string // allocated with the body, and not yet given to a slice
}

func (d *decoder) fail(err error) int {
	if d.err == nil {
		d.err = err
	}
	return len(d.body)
}

// value has the usual cases in line, since a call costs as much as any of them.
func (d *decoder) value(i int, p *program, base place) int {
	for s := p.first; s != nil; s = s.next {
		switch b, at := d.body, base.plus(s.offset); s.action {
		case doWord:
			if len(b)-i < 8 {
				return d.fail(errShort)
			}
			*at.eight(), i = *placeAt(b, i).eight(), i+8
		case doBool:
			if uint(i) >= uint(len(b)) || b[i] > 1 {
				return d.fail(errFlag)
			}
			*at.bool(), i = b[i] == 1, i+1
		case doString:
			if n := shortLength(b, i); n > 0 && n < len(b)-i {
				*at.string(), i = stringAt(b, i+1, n), i+1+n
			} else {
				i = d.string(i, at.string())
			}
		case doTime:
			if len(b)-i < timeBytes {
				return d.fail(errShort)
			}
			stored := placeAt(b, i).twelve()
			seconds, nanos := int64(binary.LittleEndian.Uint64(stored[:])), binary.LittleEndian.Uint32(stored[8:])
			if i += timeBytes; nanos < 1e9 {
				*at.time() = time.Unix(seconds, int64(nanos)).UTC()
			} else {
				i = d.zonedTime(i, seconds, nanos^hasOffset, at.time())
			}
		case doStrings:
			i = d.stringSlice(i, at)
		case doSlice:
			i = d.slice(i, s, at)
		case doCopy, doSwap, doPadding:
			i = d.fixed(i, s, at)
		case doInt, doUint:
			i = d.narrow(i, s, at)
		case doArray:
			i = d.elements(i, s.elem, at, s.n)
		case doPointer:
			i = d.pointer(i, s, at)
		case doMap:
			i = d.mapAt(i, s, at)
		case doAppend, doMarshal:
			i = d.unmarshal(i, s, at)
		}
	}
	return i
}

func (d *decoder) fixed(i int, s *step, at place) int {
	if len(d.body)-i < s.n {
		return d.fail(errShort)
	}
	if s.action != doPadding {
		copy(at.bytes(s.n), d.body[i:])
	}
	if s.action == doSwap {
		slices.Reverse(at.bytes(s.n))
	}
	return i + s.n
}

// narrow reads 64 bits into 32.
func (d *decoder) narrow(i int, s *step, at place) int {
	if len(d.body)-i < 8 {
		return d.fail(errShort)
	}
	n := binary.LittleEndian.Uint64(d.body[i:])
	if s.action == doInt && n != uint64(int32(n)) || s.action == doUint && n > math.MaxUint32 {
		return d.fail(errOverflow)
	}
	*at.uint32() = uint32(n)
	return i + 8
}

// shortLength returns the varint at b[i] if it takes one byte, and otherwise a negative number.
func shortLength(b []byte, i int) int {
	if uint(i) < uint(len(b)) {
		return int(int8(b[i]))
	}
	return -1
}

// count reads a varint that fits an int. After an error it is zero.
func (d *decoder) count(i int) (n, next int) {
	long, size := binary.Uvarint(d.body[i:])
	if size <= 0 || long > math.MaxInt {
		return 0, d.fail(errShort)
	}
	return int(long), i + size
}

// counted returns the bytes that follow their length, with no room to append.
func (d *decoder) counted(i int) (data []byte, next int) {
	n, i := d.count(i)
	if n > len(d.body)-i {
		return nil, d.fail(errShort)
	}
	return d.body[i : i+n : i+n], i + n
}

func (d *decoder) string(i int, to *string) int {
	text, i := d.counted(i)
	if len(text) > 0 {
		*to = stringAt(text, 0, len(text))
	}
	return i
}

// zonedTime reads the offset of a time that is not in UTC.
func (d *decoder) zonedTime(i int, seconds int64, nanos uint32, to *time.Time) int {
	offset, size := binary.Varint(d.body[i:])
	if nanos >= 1e9 || size <= 0 || offset != int64(int(offset)) {
		return d.fail(errTime)
	}
	t := time.Unix(seconds, int64(nanos))
	if _, local := t.Zone(); local != int(offset) {
		t = t.In(time.FixedZone("", int(offset)))
	}
	*to = t
	return i + size
}

// claim comes before the allocation of n elements of at least so many bytes each.
func (d *decoder) claim(n int, least uint64) bool {
	over, bytes := bits.Mul64(uint64(n), least)
	if over != 0 || bytes > uint64(len(d.body)-d.claimed) {
		return false
	}
	d.claimed += int(bytes)
	return true
}

// length reads the count of a slice. If that is nil or empty, it sets the slice too, and n is not positive.
func (d *decoder) length(i int, at place) (n, next int) {
	if n, i = d.count(i); n == 1 {
		*at.slice() = emptySlice(0)
	}
	return n - 1, i
}

func (d *decoder) stringSlice(i int, at place) int {
	n := shortLength(d.body, i) - 1
	if n > 0 {
		i++
	} else if n, i = d.length(i, at); n <= 0 {
		return i
	}
	var made []string
	if n <= len(d.strings) {
		made, d.strings = d.strings[:n], d.strings[n:]
	} else if d.claim(n, 1) {
		made = make([]string, n)
	} else {
		return d.fail(errShort)
	}
	*at.slice() = slice{placeOf(&made[0]), n, n}
	for j := range made {
		if n := shortLength(d.body, i); n > 0 && n < len(d.body)-i {
			made[j], i = stringAt(d.body, i+1, n), i+1+n
		} else {
			i = d.string(i, &made[j])
		}
	}
	return i
}

func (d *decoder) slice(i int, s *step, at place) int {
	n, elem := shortLength(d.body, i)-1, s.elem
	if n > 0 {
		i++
	} else if n, i = d.length(i, at); n <= 0 {
		return i
	}
	i += elem.paddingAt(i)
	switch size := n * int(elem.least); {
	case !d.claim(n, elem.least) || size > len(d.body)-i:
		return d.fail(errShort)
	case size == 0:
		*at.slice() = emptySlice(n)
		return i
	case elem.flat && placeAt(d.body, i).isAligned(elem.align):
		*at.slice() = slice{placeAt(d.body, i), n, n}
		return i + size
	}
	at.as(s.typ).Elem().Grow(n)
	made := at.slice()
	made.len, made.cap = n, n
	return d.follow(i, elem, made.first, n, true)
}

func (d *decoder) pointer(i int, s *step, at place) int {
	switch flag := shortLength(d.body, i); {
	case flag == 0:
		return i + 1
	case flag != 1:
		return d.fail(errFlag)
	case !d.claim(1, s.elem.least):
		return d.fail(errShort)
	}
	to := placeBehind(reflect.New(s.elem.typ))
	*at.pointer() = to
	return d.follow(i+1, s.elem, to, 1, true)
}

// follow reads the elements behind a pointer, slice or map.
func (d *decoder) follow(i int, p *program, first place, n int, settled bool) int {
	if d.depth == maxDepth {
		return d.fail(errDeep)
	}
	outer := d.settled
	d.depth, d.settled = d.depth+1, settled
	i = d.elements(i, p, first, n)
	d.depth, d.settled = d.depth-1, outer
	return i
}

func (d *decoder) elements(i int, p *program, first place, n int) int {
	for j := 0; j < n && d.err == nil; j++ {
		i = d.value(i, p, first.plus(uintptr(j)*p.size))
	}
	return i
}

func (d *decoder) mapAt(i int, s *step, at place) int {
	n, i := d.count(i)
	switch n--; {
	case n < 0:
		return i
	case n > 1 && s.key.least == 0:
		return d.fail(errTwice)
	case !d.claim(n, s.key.least+s.elem.least):
		return d.fail(errShort)
	}
	m, spare := reflect.MakeMapWithSize(s.typ, n), s.borrow()
	*at.pointer() = placeBehind(m) // a map is one pointer
	for j := 0; j < n && d.err == nil; j++ {
		i = d.follow(i, s.key, placeIn(spare.key), 1, false)
		i = d.follow(i, s.elem, placeIn(spare.elem), 1, false)
		if s.keyHasTime && m.MapIndex(spare.key).IsValid() {
			setApart(s.key, placeIn(spare.key))
		}
		m.SetMapIndex(spare.key, spare.elem)
		spare.clear()
	}
	s.giveBack(spare)
	if m.Len() != n {
		return d.fail(errTwice)
	}
	return i
}

// unmarshal calls the method of the value itself, if that is settled. Otherwise the result is a
// copy, and the original is left to it if it may point there.
func (d *decoder) unmarshal(i int, s *step, at place) int {
	if d.settled {
		return d.unmarshalOnHeap(i, s, at.onHeap())
	}
	spare := s.borrow()
	i = d.unmarshalOnHeap(i, s, placeIn(spare.whole))
	reflect.Copy(at.as(spare.whole.Type()).Elem(), spare.whole)
	if !s.mayPointToItself {
		s.giveBack(spare)
	}
	return i
}

// unmarshalOnHeap gives the method a part of the value's own copy, so one that keeps it does no harm.
func (d *decoder) unmarshalOnHeap(i int, s *step, at place) int {
	data, i := d.counted(i)
	if d.err != nil {
		return i
	}
	if err := at.as(s.typ).Interface().(encoding.BinaryUnmarshaler).UnmarshalBinary(data); err != nil {
		return d.fail(fmt.Errorf("a %v: %w", s.typ, err))
	}
	return i
}
