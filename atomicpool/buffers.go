package atomicpool

import (
	"errors"
	"fmt"
	"math"

	"github.com/offheap/offheap/arena"
)

// BufferOptions configures a [Buffers].
type BufferOptions struct {
	// Count is the number of buffers, from 1 to MaxNodes.
	Count int
	// Size is the length of each in bytes, at least 1.
	Size int
	// Memory says how they are mapped.
	Memory arena.Options

	_ [0]func()
}

// Buffers lends a fixed number of byte buffers of one size. It is safe for
// concurrent use.
//
// Each buffer starts on a 64-byte boundary, and on a 4,096-byte one if the size
// is a multiple of that.
type Buffers struct {
	// headers has a node for each buffer, padded so that no two share a line.
	headers      Pool[[lineBytes - 8]byte]
	data         []byte
	size, stride int
}

// NewBuffers returns a pool whose buffers are all free.
func NewBuffers(o BufferOptions) (*Buffers, error) {
	const align = 4096
	if o.Size < 1 {
		return nil, fmt.Errorf("atomicpool: Size %d is less than 1", o.Size)
	}
	if o.Size > (math.MaxInt-align)/max(1, o.Count)-lineBytes {
		return nil, fmt.Errorf("atomicpool: %d buffers of %d bytes exceed the address space", o.Count, o.Size)
	}
	b := &Buffers{size: o.Size, stride: (o.Size + lineBytes - 1) &^ (lineBytes - 1)}
	if err := b.headers.init(Options{Count: o.Count, Memory: o.Memory}, o.Count*b.stride+align); err != nil {
		return nil, err
	}
	a := b.headers.lender.arena
	offset, err := a.Alloc(o.Count*b.stride, align)
	if err != nil {
		return nil, errors.Join(err, a.Close())
	}
	b.data = a.Bytes(offset, o.Count*b.stride)
	return b, nil
}

// Acquire is like [Pool.Acquire], but lends a buffer whose length and capacity
// are Size. The buffer is not cleared: it may hold an earlier borrower's bytes.
//
// The slice must not be used after Release or Close.
func (b *Buffers) Acquire() (Handle, []byte, bool) {
	h := b.headers.lender.acquire()
	if h.pool == 0 {
		return Handle{}, nil, false
	}
	return h, b.at(h.index), true
}

// Get is like [Pool.Get]. The slice must not be used after Release or Close.
func (b *Buffers) Get(h Handle) ([]byte, bool) {
	if !b.headers.lender.lent(h) {
		return nil, false
	}
	return b.at(h.index), true
}

// Release is like [Pool.Release].
func (b *Buffers) Release(h Handle) bool {
	return b.headers.lender.issued(h) && b.headers.lender.release(h, b.at(h.index))
}

// Cap returns the number of buffers that the pool was made with.
func (b *Buffers) Cap() int { return b.headers.Cap() }

// Close is like [Pool.Close].
func (b *Buffers) Close() error { return b.headers.Close() }

func (b *Buffers) at(i Index) []byte {
	return b.data[int(i)*b.stride:][:b.size:b.size]
}
