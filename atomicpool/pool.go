package atomicpool

import (
	"errors"
	"fmt"
	"math"
	"runtime"

	"github.com/offheap/offheap/arena"
	"github.com/offheap/offheap/internal/layout"
)

// ErrClosed reports a second Close.
var ErrClosed = errors.New("atomicpool: closed")

// A Handle names one loan of one node. Handles are comparable and hold no
// pointers. The zero Handle is no node.
type Handle struct {
	pool       uint32
	index      Index
	generation uint64
}

// Options configures a [Pool].
type Options struct {
	// Count is the number of nodes, from 1 to MaxNodes.
	Count int
	// Memory says how they are mapped.
	Memory arena.Options

	_ [0]func()
}

// A Pool lends a fixed number of values of type T. It is safe for concurrent use.
type Pool[T any] struct {
	lender lender
	nodes  []Node[T]
}

// New returns a pool whose nodes are all free. T must not hold pointers.
func New[T any](o Options) (*Pool[T], error) {
	if err := layout.Check[T](); err != nil {
		return nil, fmt.Errorf("atomicpool: %w", err)
	}
	p := new(Pool[T])
	if err := p.init(o, 0); err != nil {
		return nil, err
	}
	return p, nil
}

// init maps the nodes, and leaves extraBytes of the arena to the caller.
func (p *Pool[T]) init(o Options, extraBytes int) error {
	if err := checkCount(o.Count); err != nil {
		return err
	}
	size := NodesBytes[T](o.Count)
	if size >= math.MaxInt-extraBytes {
		return fmt.Errorf("atomicpool: %d nodes of this size exceed the address space", o.Count)
	}
	a, err := arena.New(size+extraBytes, o.Memory)
	if err != nil {
		return err
	}
	nodes, err := NewNodes[T](a, NodeOptions{Count: o.Count})
	if err != nil {
		return errors.Join(err, a.Close())
	}
	p.nodes = nodes.nodes
	p.lender.init(a, &nodes.core, o.Count)
	return nil
}

// Acquire lends a zeroed value, or reports that none is free: the pool is
// closed, or each node is lent or in the hands of another call. It is lock-free,
// and takes effect when it sets the node's in-use flag.
//
// The pointer must not be used after Release or Close.
func (p *Pool[T]) Acquire() (Handle, *T, bool) {
	h := p.lender.acquire()
	if h.pool == 0 {
		return Handle{}, nil, false
	}
	v := &p.nodes[h.index].Value
	var zero T
	*v = zero
	runtime.KeepAlive(p)
	return h, v, true
}

// Get returns the value that was lent as h, or reports that h is not on loan
// from this pool. It is wait-free.
//
// The pointer must not be used after Release or Close.
func (p *Pool[T]) Get(h Handle) (*T, bool) {
	if !p.lender.lent(h) {
		return nil, false
	}
	return &p.nodes[h.index].Value, true
}

// Release ends a loan, or reports that h is not on loan from this pool and does
// nothing. Of two calls with one handle, one succeeds. It is lock-free, and takes
// effect when it advances the node's generation.
func (p *Pool[T]) Release(h Handle) bool {
	return p.lender.issued(h) && p.lender.release(h, bytesOf(&p.nodes[h.index].Value))
}

// Cap returns the number of nodes that the pool was made with.
func (p *Pool[T]) Cap() int { return len(p.nodes) }

// Close ends every loan and returns the memory to the OS. The address range is
// freed when the pool is collected. A second Close returns ErrClosed.
func (p *Pool[T]) Close() error { return p.lender.close() }
