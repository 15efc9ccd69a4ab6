package wire

import (
	"encoding/binary"
	"math"
	"reflect"
	"sync"

	"github.com/cespare/xxhash/v2"

	"github.com/offheap/offheap/cache/typed/internal/schema"
)

// A plan is all of a Codec that does not depend on its type parameter.
type plan struct {
	root   *program
	schema uint64
}

func newPlan(t reflect.Type) (plan, error) {
	root, err := compile(t)
	if err != nil {
		return plan{}, err
	}
	return plan{root, xxhash.Sum64String(schema.Describe(t))}, nil
}

// append appends the frame of a value.
func (p *plan) append(dst []byte, at place) ([]byte, error) {
	b := append(binary.LittleEndian.AppendUint64(append(dst, version), p.schema), 0, 0)
	body := len(b) - 1
	e := encoder{start: body}
	if b = e.value(b, p.root, at); len(b)-body > maxBytes {
		e.fail(errTooLong)
	}
	if e.err != nil {
		return dst, e.err
	}
	b[body] = byte(min(e.strings, math.MaxUint8))
	return putLength(b, body), nil
}

// decode reads a value into memory that is zero.
func (p *plan) decode(data []byte, at place) error {
	body, err := findBody(data, p.schema)
	if err != nil {
		return err
	}
	if len(body) == 0 {
		return errShort
	}
	var d decoder
	d.data, d.next, d.unclaimed, d.room.expected = body, 1, uint64(len(body)), int(body[0])
	if d.value(p.root, at) && d.left() != 0 {
		return errLong
	}
	return d.err
}

// A Codec stores Vs. It is safe for concurrent use.
type Codec[V any] struct {
	plan plan
	// spares are zero Vs on the heap. Reflection and a type's own methods are given addresses
	// in a value, so one on the stack would be allocated each time.
	spares sync.Pool
}

// New returns a codec, or an error that names the field that it cannot keep.
func New[V any]() (*Codec[V], error) {
	p, err := newPlan(reflect.TypeFor[V]())
	if err != nil {
		return nil, err
	}
	return &Codec[V]{plan: p, spares: sync.Pool{New: func() any { return new(V) }}}, nil
}

// Append appends the encoding of value to dst.
func (c *Codec[V]) Append(dst []byte, value V) ([]byte, error) {
	spare := c.spares.Get().(*V)
	*spare = value
	dst, err := c.plan.append(dst, placeOf(spare))
	*spare = *new(V)
	c.spares.Put(spare)
	return dst, err
}

// Decode returns the value that data encodes, which shares no memory with it.
func (c *Codec[V]) Decode(data []byte) (value V, err error) {
	spare := c.spares.Get().(*V)
	if err = c.plan.decode(data, placeOf(spare)); err == nil {
		value = *spare
	}
	*spare = *new(V)
	c.spares.Put(spare)
	return value, err
}
