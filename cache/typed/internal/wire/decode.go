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
	errFlag     = errors.New("a byte that should be 0 or 1 is not")
	errTime     = errors.New("a time is out of range")
	errOverflow = errors.New("a number is too large for this machine's int")
	errDeep     = fmt.Errorf("the value is nested more than %d deep", MaxDepth)
	errTwice    = errors.New("a map has a key twice")
)

// A decoder reads one value into memory that is zero. Its methods report whether
// they could, and if not leave the reason in err.
type decoder struct {
	err  error
	data []byte
	next int // in data
	// unclaimed is how much of data is not needed by the elements that have been allocated. Each
	// takes its least length from it, so no nesting of false counts can claim a byte twice.
	unclaimed uint64
	depth     int
	room      room
}

func (d *decoder) fail(err error) bool {
	d.err = err
	return false
}

func (d *decoder) left() int { return len(d.data) - d.next }

func (d *decoder) take(n int) (b []byte, ok bool) {
	if n > d.left() {
		return nil, d.fail(errShort)
	}
	d.next += n
	return d.data[d.next-n : d.next], true
}

// count reads a varint that fits an int.
func (d *decoder) count() (int, bool) {
	if i := d.next; uint(i) < uint(len(d.data)) && d.data[i] < 0x80 {
		d.next++
		return int(d.data[i]), true
	}
	return d.longCount()
}

func (d *decoder) longCount() (int, bool) {
	n, size := binary.Uvarint(d.data[d.next:])
	if size <= 0 || n > math.MaxInt {
		return 0, d.fail(errShort)
	}
	d.next += size
	return int(n), true
}

func (d *decoder) value(p *program, base place) bool {
	for i := range p.steps {
		s, ok := &p.steps[i], false
		switch at := base.plus(s.offset); s.action {
		case doCopy, doSwap:
			var b []byte
			if b, ok = d.take(s.n); len(b) == 8 {
				*at.eight() = [8]byte(b)
			} else {
				copy(at.bytes(s.n), b)
			}
			if s.action == doSwap {
				slices.Reverse(at.bytes(s.n))
			}
		case doInt, doUint:
			ok = d.narrow(s, at)
		case doBool:
			*at.bool(), ok = d.flag()
		case doString:
			ok = d.string(at.string())
		case doTime:
			ok = d.time(at.time())
		case doStrings, doSlice:
			ok = d.slice(s, at)
		case doArray:
			ok = d.elements(s.elem, at, s.n)
		case doPointer:
			ok = d.pointer(s, at)
		case doMap:
			ok = d.mapAt(s, at)
		case doAppend, doMarshal:
			ok = d.unmarshal(s, at)
		case doPadding:
			_, ok = d.take(1)
		}
		if !ok {
			return false
		}
	}
	return true
}

// narrow reads 64 bits into 32.
func (d *decoder) narrow(s *step, at place) bool {
	b, ok := d.take(8)
	if !ok {
		return false
	}
	n := binary.LittleEndian.Uint64(b)
	if s.action == doInt && n != uint64(int32(n)) || s.action == doUint && n > math.MaxUint32 {
		return d.fail(errOverflow)
	}
	*at.uint32() = uint32(n)
	return true
}

func (d *decoder) flag() (set, ok bool) {
	b, ok := d.take(1)
	if !ok {
		return false, false
	}
	return b[0] == 1, b[0] <= 1 || d.fail(errFlag)
}

// counted returns a copy of the bytes that follow their length.
func (d *decoder) counted() ([]byte, bool) {
	n, ok := d.count()
	if n == 0 {
		return nil, ok
	}
	b, ok := d.take(n)
	if !ok {
		return nil, false
	}
	return d.room.keep(b, d.left()), true
}

func (d *decoder) string(to *string) bool {
	b, ok := d.counted()
	*to = stringOf(b)
	return ok
}

func (d *decoder) time(to *time.Time) bool {
	b, ok := d.take(timeBytes)
	if !ok {
		return false
	}
	seconds, word := int64(binary.LittleEndian.Uint64(b)), binary.LittleEndian.Uint32(b[8:])
	nanos := int64(word &^ hasOffset)
	if nanos >= 1e9 {
		return d.fail(errTime)
	}
	if word&hasOffset == 0 {
		*to = time.Unix(seconds, nanos).UTC()
		return true
	}
	offset, size := binary.Varint(d.data[d.next:])
	if size <= 0 || offset != int64(int(offset)) {
		return d.fail(errTime)
	}
	d.next += size
	*to = time.Unix(seconds, nanos)
	if _, local := to.Zone(); local != int(offset) {
		*to = to.In(time.FixedZone("", int(offset)))
	}
	return true
}

// claim comes before the allocation of n elements, one level down, of at least so many bytes each.
func (d *decoder) claim(n int, least uint64) bool {
	if d.depth == MaxDepth {
		return d.fail(errDeep)
	}
	over, bytes := bits.Mul64(uint64(n), least)
	if over != 0 || bytes > d.unclaimed {
		return d.fail(errShort)
	}
	d.unclaimed -= bytes
	return true
}

func (d *decoder) slice(s *step, at place) bool {
	n, ok := d.count()
	if n == 0 {
		return ok
	}
	switch n--; {
	case n > 0 && !d.claim(n, s.elem.least):
		return false
	case n == 0 || s.elem.least == 0:
		*at.slice() = emptySlice(n)
		return true
	case s.action == doStrings:
		made := d.room.makeStrings(n, d.left())
		*at.slice() = sliceOf(made, n)
		for i := range made {
			if !d.string(&made[i]) {
				return false
			}
		}
		return true
	case s.elem.flat:
		b, ok := d.take(n * int(s.elem.size))
		if ok {
			*at.slice() = sliceOf(d.room.keepAligned(b, d.left(), s.elem.align), n)
		}
		return ok
	}
	at.as(s.typ).Elem().Grow(n)
	made := at.slice()
	made.len, made.cap = n, n
	return d.follow(s.elem, made.first, n)
}

func (d *decoder) pointer(s *step, at place) bool {
	set, ok := d.flag()
	if !set {
		return ok
	}
	if !d.claim(1, s.elem.least) {
		return false
	}
	*at.pointer() = placeBehind(reflect.New(s.elem.typ))
	return d.follow(s.elem, *at.pointer(), 1)
}

// follow reads the elements behind a pointer or a slice.
func (d *decoder) follow(p *program, first place, n int) bool {
	d.depth++
	ok := d.elements(p, first, n)
	d.depth--
	return ok
}

func (d *decoder) elements(p *program, first place, n int) bool {
	for i := range n {
		if !d.value(p, first.plus(uintptr(i)*p.size)) {
			return false
		}
	}
	return true
}

func (d *decoder) mapAt(s *step, at place) bool {
	n, ok := d.count()
	if n == 0 {
		return ok
	}
	if n--; n > 1 && s.key.least == 0 {
		return d.fail(errTwice)
	}
	if n > 0 && !d.claim(n, s.key.least+s.elem.least) {
		return false
	}
	m, entry := reflect.MakeMapWithSize(s.typ, n), s.entries.Get().(*mapEntry)
	*at.pointer() = placeBehind(m) // a map is one pointer
	d.depth++
	for i := 0; i < n && ok; i++ {
		if ok = d.value(s.key, placeIn(entry.key)) && d.value(s.elem, placeIn(entry.elem)); ok {
			m.SetMapIndex(entry.key, entry.elem)
		}
		entry.clear()
	}
	d.depth--
	s.entries.Put(entry)
	return ok && (m.Len() == n || d.fail(errTwice))
}

// unmarshal gives the method a copy, so that one which keeps its argument does no harm.
func (d *decoder) unmarshal(s *step, at place) bool {
	b, ok := d.counted()
	if !ok {
		return false
	}
	if err := at.as(s.typ).Interface().(encoding.BinaryUnmarshaler).UnmarshalBinary(b); err != nil {
		return d.fail(fmt.Errorf("a %v: %w", s.typ, err))
	}
	return true
}
