// Package freelist is a lock-free stack of small integers (Treiber, 1986), the
// list of free nodes behind the pools and lockfree.Stack.
package freelist

import (
	_ "sync/atomic" // lets the seam's operations inline

	"github.com/offheap/offheap/internal/atomics"
)

// A List is a stack of indexes below 2^32-1, threaded through a slice of links
// with one element for each index. Lists that never hold an index at the same
// time may share their links. The zero List is empty.
type List struct{ head atomics.Uint64 }

// head is the top of the stack: | tag:32 | index+1:32 |, with 0 for empty.
// Every update advances the tag, so a stale CAS fails unless its goroutine
// slept through an exact multiple of 2^32 updates.
type head uint64

func (h head) top() uint32             { return uint32(h) }
func (h head) replace(top uint32) head { return (h>>32+1)<<32 | head(top) } //guard:freelist-tag

// Push adds i, which must be in no list. It is lock-free.
func (l *List) Push(m atomics.Mode, links []atomics.Uint32, i uint32) {
	for {
		h := head(l.head.Load())
		m.Store32(&links[i], h.top())
		if m.CompareAndSwap(&l.head, uint64(h), uint64(h.replace(i+1))) {
			return
		}
	}
}

// Pop removes the newest index, or reports that the list is empty. It is
// lock-free. A link that is out of range ends the list, so the result is in range
// even if the links' pages have been released.
func (l *List) Pop(m atomics.Mode, links []atomics.Uint32) (uint32, bool) {
	for {
		h := head(l.head.Load())
		i := h.top() - 1 // out of range if the list is empty
		if uint(i) >= uint(len(links)) {
			return 0, false
		}
		next := links[i].Load()
		if m.CompareAndSwap(&l.head, uint64(h), uint64(h.replace(next))) {
			return i, true
		}
	}
}

// PushMany is Push for one index or more, with one update of the head.
func (l *List) PushMany(m atomics.Mode, links []atomics.Uint32, indexes []uint32) {
	for k, i := range indexes[1:] {
		atomics.Owned.Store32(&links[i], indexes[k]+1) // the CAS publishes them
	}
	for {
		h := head(l.head.Load())
		atomics.Owned.Store32(&links[indexes[0]], h.top())
		if m.CompareAndSwap(&l.head, uint64(h), uint64(h.replace(indexes[len(indexes)-1]+1))) {
			return
		}
	}
}

// PopMany is Pop for as many as fit in dst, with one update of the head. It returns how many.
func (l *List) PopMany(m atomics.Mode, links []atomics.Uint32, dst []uint32) int {
	for {
		h := head(l.head.Load())
		n, top := 0, h.top()
		for ; n < len(dst) && uint(top-1) < uint(len(links)); n++ {
			dst[n] = top - 1
			top = links[top-1].Load()
		}
		if n == 0 || m.CompareAndSwap(&l.head, uint64(h), uint64(h.replace(top))) {
			return n
		}
	}
}

// Len counts the indexes of a list that nobody is changing.
func (l *List) Len(links []atomics.Uint32) (n int) {
	for top := head(l.head.Load()).top(); top != 0 && n < len(links); top = links[top-1].Load() {
		n++
	}
	return n
}
