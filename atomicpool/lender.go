package atomicpool

import (
	"math/bits"
	"runtime"
	"sync/atomic"

	"github.com/offheap/offheap/arena"
	"github.com/offheap/offheap/internal/atomics"
	"github.com/offheap/offheap/internal/invariants"
	"github.com/offheap/offheap/internal/race"
	"github.com/offheap/offheap/internal/stripe"
)

// lastPool numbers the pools. A number repeats after 2^32-1 more are made.
var lastPool atomic.Uint32

// A lender issues and checks the handles of a Nodes. It is not generic, so that
// its atomic operations inline whichever package instantiates Pool.
//
// Close only releases the pages, so a call that is under way cannot fault as long
// as it keeps the lender alive. It may find any node free, so acquire looks at
// the pool's number again before it lends one.
type lender struct {
	number atomics.Uint32 // in this pool's handles; 0 when closed
	count  uint32
	window uint32 // nodes in each stripe's window, a power of two
	nodes  *core
	hints  []hint
	arena  *arena.Arena
	token  race.Token
}

// A hint is where the goroutines of one stripe look for a free node.
type hint struct {
	last atomics.Uint32 // the node that they acquired last
	home uint32         // the start of their window, whose nodes others seldom take
	_    [stripe.Bytes - 8]byte
}

func (l *lender) init(a *arena.Arena, nodes *core, count int) {
	l.arena, l.nodes, l.count = a, nodes, uint32(count)
	l.hints = make([]hint, stripe.Count())
	const maxWindow = 32
	l.window = 1 << (bits.Len(uint(min(max(1, count/len(l.hints)), maxWindow))) - 1)
	for i := range l.hints {
		h := &l.hints[i]
		h.home = uint32(uint64(i) * uint64(count) / uint64(len(l.hints)))
		h.last.Store(h.home)
	}
	for l.number.Load() == 0 {
		l.number.Store(lastPool.Add(1))
	}
}

// acquire returns the zero Handle if no node is free.
func (l *lender) acquire() Handle {
	if l.number.Load() == 0 {
		return Handle{}
	}
	hint := &l.hints[stripe.Hint()&uint32(len(l.hints)-1)]
	i := Index(hint.last.Load())
	if !l.nodes.take(l.nodes.headers.at(i)) {
		var ok bool
		if i, ok = l.acquireOther(hint, i); !ok {
			runtime.KeepAlive(l)
			return Handle{}
		}
		hint.last.Store(uint32(i))
	}
	l.token.Acquire()
	generation := l.nodes.headers.at(i).State().Generation()
	return Handle{l.number.Load(), i, generation}
}

// acquireOther goes on round the stripe's window before it turns to the shared
// list and cursor, which give neighbouring nodes to different goroutines.
func (l *lender) acquireOther(h *hint, last Index) (Index, bool) {
	const probes = 4
	for n := range min(probes, l.window) {
		if i := Index(h.home + (uint32(last)+1+n-h.home)&(l.window-1)); l.nodes.take(l.nodes.headers.at(i)) {
			return i, true
		}
	}
	return l.nodes.acquire()
}

// issued reports whether h came from this pool, which is still open.
func (l *lender) issued(h Handle) bool {
	return h.pool == l.number.Load() && h.pool != 0 && uint32(h.index) < l.count
}

func (l *lender) lent(h Handle) bool {
	if !l.issued(h) {
		return false
	}
	s := l.nodes.headers.at(h.index).State()
	runtime.KeepAlive(l)
	return s.InUse() && s.Generation() == h.generation
}

// release frees the node of an issued handle, whose bytes are value.
func (l *lender) release(h Handle, value []byte) (ok bool) {
	l.token.Release()
	if header := l.nodes.headers.at(h.index); invariants.Enabled {
		ok = l.nodes.poisonAndRelease(header, h.index, h.generation, value)
	} else {
		ok = l.nodes.release(header, h.index, h.generation)
	}
	runtime.KeepAlive(l)
	return ok
}

func (l *lender) close() error {
	if l.number.Swap(0) == 0 {
		return ErrClosed
	}
	l.nodes.stop()
	err := l.arena.Release(0, l.arena.Size())
	runtime.AddCleanup(l, func(a *arena.Arena) { a.Close() }, l.arena)
	return err
}
