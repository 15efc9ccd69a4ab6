package wire

import (
	"encoding/binary"
	"math"
	"reflect"
)

// New returns the two functions of a codec, or an error that names the field that it cannot
// keep. They are safe for concurrent use, and a decoded value shares no memory with data.
//
// Both work on a V that is on their stack. It stays there only while no step lets a place
// escape, which TestAllocations checks.
func New[V any]() (encode func(dst []byte, value V) ([]byte, error), decode func(data []byte) (V, error), err error) {
	p, err := compile(reflect.TypeFor[V]())
	if err != nil {
		return nil, nil, err
	}
	encode = func(dst []byte, value V) ([]byte, error) { return p.append(dst, placeOf(&value)) }
	decode = func(data []byte) (value V, err error) {
		if err = p.decode(data, placeOf(&value)); err != nil {
			value = *new(V)
		}
		return value, err
	}
	return encode, decode, nil
}

// append appends the frame of a value.
func (p *plan) append(dst []byte, at place) ([]byte, error) {
	b := append(binary.LittleEndian.AppendUint64(dst, p.tag), 0, 0, 0, 0, 0)
	var e encoder
	e.start = len(b) - 1
	if b = e.value(b, p.root, at); !e.goesOn(b) {
		return dst, e.err
	}
	binary.LittleEndian.PutUint32(b[e.start-4:e.start], uint32(len(b)-e.start))
	b[e.start] = byte(min(e.strings, math.MaxUint8))
	return b, nil
}

// decode reads a value into memory that is zero.
func (p *plan) decode(data []byte, at place) error {
	body, ok := onlyBody(data, p.tag)
	if !ok {
		var err error
		if body, err = findBody(data, p.tag); err != nil {
			return err
		}
	}
	if len(body) == 0 {
		return errShort
	}
	var d decoder
	if d.body = body; p.pointsIntoBody {
		d.body, d.strings = copyBody(body, int(body[0]))
	}
	if d.value(1, p.root, at) != len(body) {
		d.fail(errLong)
	}
	return d.err
}
