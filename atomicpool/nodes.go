package atomicpool

import (
	"errors"
	"fmt"
	"math"
	_ "sync/atomic" // lets the seam's operations inline

	"github.com/offheap/offheap/arena"
	"github.com/offheap/offheap/asm"
	"github.com/offheap/offheap/internal/atomics"
	"github.com/offheap/offheap/internal/freelist"
	"github.com/offheap/offheap/internal/invariants"
)

// MaxNodes is the most nodes that one pool holds.
const MaxNodes = math.MaxUint32 - 1

func checkCount(count int) error {
	if count < 1 || uint64(count) > MaxNodes {
		return fmt.Errorf("atomicpool: Count %d is outside 1 to %d", count, uint64(MaxNodes))
	}
	return nil
}

// An Index numbers a node of a [Nodes], from 0.
type Index uint32

// A State is a node's header word at one instant.
//
//	| generation:46 | listed:1 | inUse:1 | mark:16 |
//
//	free   -> in use  any acquirer  CAS  the winner owns the node
//	in use -> in use  its owner     CAS  Renew advances the generation
//	in use -> in use  anyone        CAS  SetMark, if nothing has changed
//	in use -> free    its owner     CAS  advances the generation, clears the mark
//
// The listed bit says that the node is on the pool's free list, or about to be.
// The list only says where to look: the in-use flag decides, so a listed node
// may be in use. A generation repeats after 2^46 reuses of one node, which
// takes more than a week of doing nothing else.
type State uint64

const (
	markMask      State = 1<<16 - 1
	inUse         State = 1 << 16
	listed        State = 1 << 17
	oneGeneration State = 1 << 18
)

// InUse reports whether the node had an owner.
func (s State) InUse() bool { return s&inUse != 0 }

// Generation counts the times that the node was released or renewed.
func (s State) Generation() uint64 { return uint64(s / oneGeneration) }

// Mark returns 16 bits that are the user's to define. They change atomically
// with the generation, so a late SetMark cannot land on a node's next owner.
func (s State) Mark() uint16 { return uint16(s) }

func (s State) withMark(mark uint16) State { return s&^markMask | State(mark) }

// A Header holds a node's State. It lies outside the bytes that are reused.
type Header struct{ word atomics.Uint64 }

// State returns the node's state now.
func (h *Header) State() State { return State(h.word.Load()) }

// Unchanged reports whether the node has been neither released nor renewed
// since s. If so, whatever the caller read from it since s is of that
// generation; until then it must be treated as garbage.
func (h *Header) Unchanged(s State) bool {
	asm.LoadFence()
	return State(h.word.Load())^s < oneGeneration
}

// A Node is a header and the user's value.
type Node[T any] struct {
	Header
	Value T
}

// NodeOptions configures a [Nodes].
type NodeOptions struct {
	// Count is the number of nodes, from 1 to MaxNodes.
	Count int
	// SingleOwner promises that one goroutine uses the pool at a time, and so
	// does without atomic writes.
	SingleOwner bool

	_ [0]func()
}

// Nodes is an array of nodes inside a caller's arena, for building structures
// that link nodes by index and read them without owning them. [Pool] is the
// safer choice for anything else.
//
// A Nodes is a view of its arena: using it after the arena's Reset or Close
// corrupts memory or faults. All its methods are lock-free. Those that take an
// Index panic if it is out of range.
type Nodes[T any] struct {
	nodes []Node[T]
	core  core
}

// NewNodes allocates [NodesBytes] from a. T must not hold pointers.
func NewNodes[T any](a *arena.Arena, o NodeOptions) (*Nodes[T], error) {
	if a == nil {
		return nil, errors.New("atomicpool: the arena is nil")
	}
	if err := checkCount(o.Count); err != nil {
		return nil, err
	}
	if _, err := a.Alloc(0, lineBytes); err != nil {
		return nil, err
	}
	nodes, err := arena.MakeSlice[Node[T]](a, o.Count)
	if err != nil {
		return nil, err
	}
	links, err := arena.MakeSlice[atomics.Uint32](a, o.Count)
	if err != nil {
		return nil, err
	}
	p := &Nodes[T]{nodes: nodes}
	p.core.headers, p.core.links, p.core.mode = headersOf(nodes), links, atomics.ModeOf(o.SingleOwner)
	return p, nil
}

// Cap returns the number of nodes, in use or not.
func (p *Nodes[T]) Cap() int { return len(p.nodes) }

// At returns node i, whether or not the caller owns it.
func (p *Nodes[T]) At(i Index) *Node[T] { return &p.nodes[i] }

// Acquire takes a free node, or reports that each one is in use or in the hands
// of another call. It prefers the node released last, and so touches no more
// memory than the most nodes ever in use at once.
func (p *Nodes[T]) Acquire() (Index, bool) { return p.core.acquire() }

// AcquireOldest is like Acquire, but prefers the next free node that the pool's
// cursor meets on its way round, which tends to be the one released first.
func (p *Nodes[T]) AcquireOldest() (Index, bool) { return p.core.acquireOldest() }

// TryAcquire takes node i if it is free.
func (p *Nodes[T]) TryAcquire(i Index) bool { return p.core.take(&p.nodes[i].Header) }

// Release frees node i if it is in use at the given generation. Otherwise the
// caller's claim is stale: nothing changes, and the result is false.
func (p *Nodes[T]) Release(i Index, generation uint64) bool {
	n := &p.nodes[i]
	if invariants.Enabled {
		return p.core.poisonAndRelease(&n.Header, i, generation, bytesOf(&n.Value))
	}
	return p.core.release(&n.Header, i, generation)
}

// Renew advances the generation of a node that the caller owns and sets its
// mark, if its state is still old. The caller may then rewrite the value:
// readers that began earlier will find it changed.
func (p *Nodes[T]) Renew(h *Header, old State, mark uint16) bool {
	return p.core.renew(h, old, mark)
}

// SetMark sets a node's mark if its state is still old.
func (p *Nodes[T]) SetMark(h *Header, old State, mark uint16) bool {
	return p.core.setMark(h, old, mark)
}

// core holds the algorithms. It is not generic, so that its atomic operations
// inline whichever package instantiates Nodes.
type core struct {
	headers headers
	links   []atomics.Uint32
	mode    atomics.Mode

	_      [lineBytes]byte // keeps the words below off the line that readers share
	cursor atomics.Int64   // nodes at or past it have never been offered; only grows, until stop
	freed  freelist.List
	_      [lineBytes]byte
}

func (c *core) swap(h *Header, old, s State) bool {
	return c.mode.CompareAndSwap(&h.word, uint64(old), uint64(s))
}

func (c *core) setMark(h *Header, old State, mark uint16) bool {
	return c.swap(h, old, old.withMark(mark))
}

func (c *core) take(h *Header) bool {
	for {
		s := h.State()
		if s.InUse() {
			return false
		}
		if c.swap(h, s, s.withMark(0)|inUse) {
			asm.StoreFence()
			return true
		}
	}
}

// advance moves the cursor by one node, and takes that node if it is free.
func (c *core) advance() (Index, bool) {
	i := Index(uint64(c.mode.Add(&c.cursor, 1)-1) % uint64(len(c.links)))
	return i, c.take(c.headers.at(i))
}

func (c *core) acquire() (Index, bool) {
	for {
		// The cursor is read first. If it had gone round by then, an empty list
		// means that there was an instant with no node to be had.
		cursor := c.cursor.Load()
		if cursor < 0 {
			return 0, false
		}
		if i, ok := c.freed.Pop(c.mode, c.links); ok {
			if c.unlist(c.headers.at(Index(i))) {
				return Index(i), true
			}
		} else if cursor >= int64(len(c.links)) {
			return 0, false
		} else if i, ok := c.advance(); ok {
			return i, true
		}
	}
}

// stop makes the cursor negative for good, which ends every acquire. It must come
// before the pages are released, since the links may then form a cycle.
func (c *core) stop() { c.cursor.Store(math.MinInt64) }

func (c *core) acquireOldest() (Index, bool) {
	const maxProbes = 128
	for range min(maxProbes, len(c.links)) {
		if i, ok := c.advance(); ok {
			return i, true
		}
	}
	return c.acquire()
}

// unlist notes that a node has left the free list, and takes it if it is free.
// If it is not, its next release lists it again.
func (c *core) unlist(h *Header) bool {
	for {
		if s := h.State(); c.swap(h, s, s&^listed|inUse) {
			asm.StoreFence()
			return !s.InUse() //guard:pool-in-use
		}
	}
}

func (c *core) release(h *Header, i Index, generation uint64) bool {
	for {
		s := h.State()
		if !s.InUse() || s.Generation() != generation {
			return false
		}
		if c.swap(h, s, (s+oneGeneration).withMark(0)&^inUse|listed) { //guard:pool-generation
			if s&listed == 0 {
				c.freed.Push(c.mode, c.links, uint32(i))
			}
			return true
		}
	}
}

// poisonAndRelease spends one more generation than release does, so that it can
// write to the value after readers have been warned and before another owner
// can arrive.
func (c *core) poisonAndRelease(h *Header, i Index, generation uint64, value []byte) bool {
	for {
		s := h.State()
		if !s.InUse() || s.Generation() != generation {
			return false
		}
		if c.renew(h, s, 0) {
			invariants.Poison(value)
			return c.release(h, i, (s + oneGeneration).Generation())
		}
	}
}

func (c *core) renew(h *Header, old State, mark uint16) bool {
	ok := c.swap(h, old, (old + oneGeneration).withMark(mark))
	asm.StoreFence()
	return ok
}
