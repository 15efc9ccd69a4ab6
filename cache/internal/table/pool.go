package table

import (
	_ "sync/atomic" // lets the seam's operations inline

	"github.com/offheap/offheap/arena"
	"github.com/offheap/offheap/internal/atomics"
	"github.com/offheap/offheap/internal/freelist"
)

// A pool lends the numbers of nodes, cells or blocks. It prefers those that it has
// lent before, so memory that is never needed is never touched. Each pool is made
// large enough never to run out.
type pool struct {
	// links thread the numbers that have come back. That of a lent one is unused.
	links []atomics.Uint32
	mode  atomics.Mode

	_     [64]byte
	fresh atomics.Uint64 // numbers from here on have never been lent
	back  freelist.List
	_     [64]byte
}

func poolBytes(n int64) int64 { return 4*n + 4 }

func (p *pool) init(a *arena.Arena, n int64, mode atomics.Mode) (err error) {
	p.mode = mode
	p.links, err = arena.MakeSlice[atomics.Uint32](a, int(n))
	return err
}

// take is lock-free: it tries again only if a number came back meanwhile.
func (p *pool) take() uint32 {
	for {
		if n, ok := p.back.Pop(p.mode, p.links); ok {
			return n
		}
		if n := p.fresh.Load(); n < uint64(len(p.links)) && p.mode.CompareAndSwap(&p.fresh, n, n+1) {
			return uint32(n)
		}
	}
}

func (p *pool) put(n uint32) { p.back.Push(p.mode, p.links, n) }
