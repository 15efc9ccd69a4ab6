package wire

import (
	"encoding"
	"encoding/binary"
	"fmt"
	"reflect"
	"slices"
	"time"
)

const (
	// MaxDepth bounds the pointers, slices and maps that lie one behind another, and so the stack.
	MaxDepth = 10_000
	// maxBytes stops a value whose parts are shared many times over, and would fill the memory.
	maxBytes = 1 << 30

	timeBytes = 12
	hasOffset = 1 << 31 // in a time's nanoseconds
)

// An encoder appends one value. After an error, what it appends means nothing.
type encoder struct {
	err     error
	start   int // of the value, in the buffer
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

func (e *encoder) value(b []byte, p *program, base place) []byte {
	for i := range p.steps {
		s := &p.steps[i]
		switch at := base.plus(s.offset); s.action {
		case doCopy:
			if s.n == 8 {
				b = binary.LittleEndian.AppendUint64(b, binary.LittleEndian.Uint64(at.eight()[:]))
			} else {
				b = append(b, at.bytes(s.n)...)
			}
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
			b = e.time(b, at.time())
		case doStrings, doSlice:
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
	return append(binary.AppendUvarint(b, uint64(len(s))), s...)
}

func (e *encoder) time(b []byte, t *time.Time) []byte {
	b = binary.LittleEndian.AppendUint64(b, uint64(t.Unix()))
	if t.Location() == time.UTC {
		return binary.LittleEndian.AppendUint32(b, uint32(t.Nanosecond()))
	}
	_, offset := t.Zone()
	return binary.AppendVarint(binary.LittleEndian.AppendUint32(b, uint32(t.Nanosecond())|hasOffset), int64(offset))
}

func (e *encoder) slice(b []byte, s *step, v *slice) []byte {
	if v.first.isNil() {
		return append(b, 0)
	}
	b = binary.AppendUvarint(b, uint64(v.len)+1)
	switch {
	case v.len == 0 || !e.mayDescend(b, s):
	case s.action == doStrings:
		e.strings += v.len
		for _, text := range v.first.strings(v.len) {
			b = appendString(b, text)
		}
	case s.elem.flat:
		b = append(b, v.first.bytes(v.len*int(s.elem.size))...)
	default:
		b = e.follow(b, visit{s, v.first, v.len})
	}
	return b
}

func (e *encoder) elements(b []byte, p *program, first place, n int) []byte {
	for i := 0; i < n && e.err == nil; i++ {
		b = e.value(b, p, first.plus(uintptr(i)*p.size))
	}
	return b
}

func (e *encoder) mayDescend(b []byte, s *step) bool {
	if e.depth == MaxDepth || len(b)-e.start > maxBytes {
		e.overLimit(s)
	}
	return e.err == nil
}

func (e *encoder) overLimit(s *step) {
	if e.depth == MaxDepth {
		e.fail(fmt.Errorf("the value has a cycle or is nested more than %d deep, at a %v", MaxDepth, s.typ))
	} else {
		e.fail(errTooLong)
	}
}

var errTooLong = fmt.Errorf("the value takes more than %d bytes", maxBytes)

func (e *encoder) fail(err error) {
	if e.err == nil {
		e.err = err
	}
}

// follow appends the elements behind a pointer or a slice.
func (e *encoder) follow(b []byte, v visit) []byte {
	outer := e.enter(b, v)
	b = e.elements(b, v.step.elem, v.to, v.n)
	e.leave(outer)
	return b
}

// enter goes one level down, or fails. Either way, its result is for leave.
func (e *encoder) enter(b []byte, v visit) (outer visit) {
	if e.mayDescend(b, v.step) && v == e.landmark {
		e.fail(fmt.Errorf("the value has a cycle, through a %v", v.step.typ))
	}
	outer = e.landmark
	if e.depth++; e.depth&(e.depth-1) == 0 {
		e.landmark = v
	}
	return outer
}

func (e *encoder) leave(outer visit) { e.depth, e.landmark = e.depth-1, outer }

func (e *encoder) mapAt(b []byte, s *step, at place) []byte {
	m := at.as(s.typ).Elem()
	if m.IsNil() {
		return append(b, 0)
	}
	if b = binary.AppendUvarint(b, uint64(m.Len())+1); m.Len() == 0 {
		return b
	}
	outer, entry := e.enter(b, visit{s, placeBehind(m), 0}), s.entries.Get().(*mapEntry)
	var it reflect.MapIter
	for it.Reset(m); e.err == nil && it.Next(); {
		entry.key.SetIterKey(&it)
		entry.elem.SetIterValue(&it)
		b = e.value(e.value(b, s.key, placeIn(entry.key)), s.elem, placeIn(entry.elem))
	}
	entry.clear()
	s.entries.Put(entry)
	e.leave(outer)
	return b
}

func (e *encoder) marshal(b []byte, s *step, at place) []byte {
	var data []byte
	var err error
	b = append(b, 0)
	if v := at.as(s.typ).Interface(); s.action == doAppend {
		data, err = v.(encoding.BinaryAppender).AppendBinary(b[len(b):])
	} else {
		data, err = v.(encoding.BinaryMarshaler).MarshalBinary()
	}
	if err != nil {
		e.fail(fmt.Errorf("a %v: %w", s.typ, err))
	}
	return putLength(append(b, data...), len(b))
}

// putLength puts the length of b[from:] before it, where one byte has been left for that.
func putLength(b []byte, from int) []byte {
	n := len(b) - from
	if n < 0x80 {
		b[from-1] = byte(n)
		return b
	}
	var buf [binary.MaxVarintLen64]byte
	length := binary.AppendUvarint(buf[:0], uint64(n))
	b = append(b, length[1:]...)
	copy(b[from-1+len(length):], b[from:from+n])
	copy(b[from-1:], length)
	return b
}
