package wire

import (
	"encoding"
	"encoding/binary"
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/cespare/xxhash/v2"
)

const (
	// maxDepth bounds the pointers, slices and maps that lie one behind another, and so the stack.
	maxDepth = 10_000
	// maxBytes stops a value whose parts are shared many times over, and would fill the memory.
	maxBytes = 1 << 30

	timeBytes = 12
	hasOffset = 1 << 31 // in a time's nanoseconds
)

// An encoder appends one value. After an error, what it appends means nothing.
type encoder struct {
	err     error
	start   int // of the body, in the buffer
	strings int // in slices of strings
	depth   int
	// landmark is the visit on the way here whose depth was the last power of two. A
	// cycle comes back to one within a few laps (Brent's method).
	landmark visit
}

// A visit is what a pointer, slice or map leads to.
type visit struct {
	step *step
	to   place
	n    int
}

// value has the usual cases in line, since a call costs as much as any of them.
func (e *encoder) value(b []byte, p *program, base place) []byte {
	for s := p.first; s != nil; s = s.next {
		switch at := base.plus(s.offset); s.action {
		case doWord:
			b = binary.LittleEndian.AppendUint64(b, binary.LittleEndian.Uint64(at.eight()[:]))
		case doCopy:
			b = append(b, at.bytes(s.n)...)
		case doSwap:
			b = append(b, at.bytes(s.n)...)
			slices.Reverse(b[len(b)-s.n:])
		case doInt:
			b = binary.LittleEndian.AppendUint64(b, uint64(*at.int32()))
		case doUint:
			b = binary.LittleEndian.AppendUint64(b, uint64(*at.uint32()))
		case doBool:
			b = appendBool(b, *at.bool())
		case doString:
			b = appendString(b, *at.string())
		case doTime:
			t := at.time()
			b = binary.LittleEndian.AppendUint64(b, uint64(t.Unix()))
			if t.Location() == time.UTC {
				b = binary.LittleEndian.AppendUint32(b, uint32(t.Nanosecond()))
			} else {
				b = appendZoned(b, t)
			}
		case doStrings:
			b = e.stringSlice(b, at.slice())
		case doSlice:
			b = e.slice(b, s, at.slice())
		case doArray:
			b = e.elements(b, s.elem, at, s.n)
		case doPointer:
			to := *at.pointer()
			if b = appendBool(b, !to.isNil()); !to.isNil() {
				b = e.follow(b, visit{s, to, 1})
			}
		case doMap:
			b = e.mapAt(b, s, at)
		case doAppend, doMarshal:
			b = e.marshal(b, s, at)
		case doPadding:
			b = append(b, 0)
		}
	}
	return b
}

func appendBool(b []byte, v bool) []byte {
	if v {
		return append(b, 1)
	}
	return append(b, 0)
}

func appendString(b []byte, s string) []byte {
	return append(appendCount(b, uint(len(s))), s...)
}

// appendCount is binary.AppendUvarint with the usual case first.
func appendCount(b []byte, n uint) []byte {
	if n < 0x80 {
		return append(b, byte(n))
	}
	return binary.AppendUvarint(b, uint64(n))
}

// appendZoned appends what follows the seconds of a time that is not in UTC.
func appendZoned(b []byte, t *time.Time) []byte {
	_, offset := t.Zone()
	return binary.AppendVarint(binary.LittleEndian.AppendUint32(b, uint32(t.Nanosecond())|hasOffset), int64(offset))
}

func appendLength(b []byte, v *slice) []byte {
	if v.first.isNil() {
		return append(b, 0)
	}
	return appendCount(b, uint(v.len)+1)
}

func (e *encoder) stringSlice(b []byte, v *slice) []byte {
	b = appendLength(b, v)
	e.strings += v.len
	for _, text := range v.first.strings(v.len) {
		if b = appendString(b, text); len(b) > maxBytes && !e.goesOn(b) {
			break
		}
	}
	return b
}

func (e *encoder) slice(b []byte, s *step, v *slice) []byte {
	if b = appendLength(b, v); v.len == 0 {
		return b
	}
	b = binary.LittleEndian.AppendUint64(b, 0)[:len(b)+s.elem.paddingAt(len(b)-e.start)]
	if s.elem.flat && e.depth < maxDepth { // on another machine it may not be flat, and so be a level
		return append(b, v.first.bytes(v.len*int(s.elem.size))...)
	}
	return e.follow(b, visit{s, v.first, v.len})
}

func (e *encoder) elements(b []byte, p *program, first place, n int) []byte {
	for i := 0; i < n && e.goesOn(b); i++ {
		b = e.value(b, p, first.plus(uintptr(i)*p.size))
	}
	return b
}

func (e *encoder) goesOn(b []byte) bool {
	if len(b)-e.start > maxBytes {
		e.fail(errTooLong)
	}
	return e.err == nil
}

var errTooLong = fmt.Errorf("the value takes more than %d bytes", maxBytes)

func (e *encoder) fail(err error) {
	if e.err == nil {
		e.err = err
	}
}

// follow appends the elements behind a pointer or a slice.
func (e *encoder) follow(b []byte, v visit) []byte {
	outer := e.enter(v)
	b = e.elements(b, v.step.elem, v.to, v.n)
	e.leave(outer)
	return b
}

// enter goes one level down, or fails. Either way, its result is for leave.
func (e *encoder) enter(v visit) (outer visit) {
	switch {
	case e.err != nil:
	case v == e.landmark:
		e.err = fmt.Errorf("the value has a cycle, through a %v", v.step.typ)
	case e.depth == maxDepth:
		e.err = fmt.Errorf("the value has a cycle or is nested more than %d deep, at a %v", maxDepth, v.step.typ)
	}
	outer = e.landmark
	if e.depth++; e.depth&(e.depth-1) == 0 {
		e.landmark = v
	}
	return outer
}

func (e *encoder) leave(outer visit) { e.depth, e.landmark = e.depth-1, outer }

func (e *encoder) mapAt(b []byte, s *step, at place) []byte {
	to := *at.pointer() // a map is one pointer
	if to.isNil() {
		return append(b, 0)
	}
	spare := s.borrow()
	*placeIn(spare.whole).pointer() = to
	m := spare.whole.Index(0)
	if b = appendCount(b, uint(m.Len())+1); m.Len() > 0 {
		outer := e.enter(visit{s, to, 0})
		var it reflect.MapIter
		spare.hashes = spare.hashes[:0]
		for it.Reset(m); e.goesOn(b) && it.Next(); {
			spare.key.SetIterKey(&it)
			spare.elem.SetIterValue(&it)
			from := len(b)
			if b = e.value(b, s.key, placeIn(spare.key)); s.keyMayMerge {
				spare.hashes = append(spare.hashes, xxhash.Sum64(b[from:]))
			}
			b = e.value(b, s.elem, placeIn(spare.elem))
		}
		if hasRepeat(spare.hashes) {
			e.fail(fmt.Errorf("two keys of a %v are stored alike", s.typ))
		}
		spare.clear()
		e.leave(outer)
	}
	s.giveBack(spare)
	return b
}

// marshal calls the method of the value itself, which may have a lock, unless that is on the stack.
func (e *encoder) marshal(b []byte, s *step, at place) []byte {
	if e.depth > 0 {
		return e.marshalOnHeap(b, s, at.onHeap())
	}
	spare := s.borrow()
	reflect.Copy(spare.whole, at.as(spare.whole.Type()).Elem())
	b = e.marshalOnHeap(b, s, placeIn(spare.whole))
	s.giveBack(spare)
	return b
}

func (e *encoder) marshalOnHeap(b []byte, s *step, at place) []byte {
	var data []byte
	var err error
	if v := at.as(s.typ).Interface(); s.action == doAppend {
		data, err = v.(encoding.BinaryAppender).AppendBinary(b[len(b):])
	} else {
		data, err = v.(encoding.BinaryMarshaler).MarshalBinary()
	}
	if err != nil {
		e.fail(fmt.Errorf("a %v: %w", s.typ, err))
	}
	return appendCounted(b, data)
}

// appendCounted appends the length of data and then data, which may lie in b's spare capacity.
func appendCounted(b, data []byte) []byte {
	var buf [binary.MaxVarintLen64]byte
	length := binary.AppendUvarint(buf[:0], uint64(len(data)))
	longer := slices.Grow(b, len(length)+len(data))[:len(b)+len(length)+len(data)]
	copy(longer[len(b)+len(length):], data)
	copy(longer[len(b):], length)
	return longer
}
