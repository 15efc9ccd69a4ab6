// Package latch is the word that guards a bucket: a lock for its writers, and a
// version for its readers, who take nothing.
package latch

import (
	_ "sync/atomic" // lets the seam's operations inline

	"github.com/offheap/offheap/asm"
	"github.com/offheap/offheap/internal/atomics"
)

// A Latch holds a State.
type Latch struct{ word atomics.Uint64 }

// A State is a latch at one instant.
//
//	| version:48 | filter:8 | holder:8 |
//
//	free -> held  any writer  CAS    the winner may change the bucket
//	held -> held  the holder  Store  Invalidate advances the version by Reach
//	held -> free  the holder  Store  advances the version by one
//
// A stale reader could be misled only by sleeping through a multiple of 2^48
// versions of one bucket. The filter is for the bucket's skip list.
type State uint64

const (
	holderMask State = 0xff
	filterMask State = 0xff << 8
	oneVersion State = 1 << 16

	// Reach is how many versions apart two states can be and not be Near.
	Reach = 30
)

// Holder returns who has the lock, or zero.
func (s State) Holder() uint8 { return uint8(s) }

// Filter returns the filter.
func (s State) Filter() uint8 { return uint8(s >> 8) }

// Near reports whether at most Reach writers have held the lock from earlier to
// s, and none of them has called Invalidate.
func (s State) Near(earlier State) bool { return s-earlier&^(oneVersion-1) < Reach*oneVersion }

// Load returns the state now.
func (l *Latch) Load() State { return State(l.word.Load()) }

// TryLock takes the lock, if it is free, for a holder other than zero.
func (l *Latch) TryLock(m atomics.Mode, holder uint8) bool {
	s := l.word.Load()
	return uint8(s) == 0 && m.CompareAndSwap(&l.word, s, s|uint64(holder)) //guard:latch-free
}

// Unlock gives the lock back.
func (l *Latch) Unlock() {
	atomics.StoreRelease(&l.word, (l.word.Load()+uint64(oneVersion))&^uint64(holderMask))
}

// Invalidate makes every later state not Near any earlier one. The holder calls
// it before memory that readers may be in is reused.
func (l *Latch) Invalidate() {
	atomics.StoreRelease(&l.word, uint64(l.Load()+Reach*oneVersion))
	asm.StoreFence()
}

// Signal is Invalidate that also changes the holder, which readers may take as a
// message: every state that is Near this one has it too, until the lock is free.
func (l *Latch) Signal(holder uint8) {
	atomics.StoreRelease(&l.word, uint64(l.Load()&^holderMask+Reach*oneVersion)|uint64(holder))
	asm.StoreFence()
}

// Publish is a Signal with which a write takes effect. Every reader can see it before the
// holder goes on to load anything, which is not so for the other stores.
func (l *Latch) Publish(holder uint8) {
	l.word.Store(uint64(l.Load()&^holderMask+Reach*oneVersion) | uint64(holder))
	asm.StoreFence()
}

// SetFilter is for the holder.
func (l *Latch) SetFilter(filter uint8) {
	atomics.StoreRelease(&l.word, uint64(l.Load()&^filterMask|State(filter)<<8))
}

// A View follows a latch for a reader.
type View struct {
	latch *Latch
	seen  State
}

// View begins a read.
func (l *Latch) View() View { return View{l, l.Load()} }

// State returns the state that the view saw last.
func (v *View) State() State { return v.seen }

// Keep reports whether the latch is Near what the view saw last, and if so moves
// the view on to now. So a reader that checks often outlasts any number of
// writers.
func (v *View) Keep() bool {
	asm.LoadFence()
	now := v.latch.Load()
	if !now.Near(v.seen) {
		return false
	}
	v.seen = now
	return true
}
