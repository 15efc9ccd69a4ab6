package engine

import (
	"slices"
	"sync/atomic"

	"github.com/offheap/offheap/arena"
	"github.com/offheap/offheap/internal/atomics"
	"github.com/offheap/offheap/platform"
)

// A Prefaulter keeps writers from meeting the first fault of a huge page, which takes up to
// several milliseconds. It is for memory that is used from its start onwards, and makes
// it resident a little ahead of them. The zero Prefaulter does nothing.
type Prefaulter struct {
	memory  []byte
	reached atomic.Int64 // what lies before it is resident, or is being made so
	running atomic.Bool
}

const (
	hugePageBytes = 2 << 20
	leastLead     = 2 * hugePageBytes
	mostLead      = 8 * hugePageBytes
	// mostAtOnce bounds what a constructor makes resident of memory that is used all over.
	mostAtOnce = 1 << 30
)

// Prefaults reports whether the Env's mappings of a size have huge pages that are faulted late.
func (e *Env) Prefaults(size int64) bool {
	huge := e.Memory.HugePages
	if huge == arena.HugeAuto {
		huge = PagesFor(size, true)
	}
	return huge == arena.HugeAlways && !e.Memory.Prefault && !e.Memory.Lock && !atomics.Explored
}

// Prefault is for memory that the first few writes would touch all over.
func Prefault(b []byte) {
	if len(b) <= mostAtOnce {
		_ = platform.Populate(b) // failing that, the writers fault it
	}
}

// Init gives p its memory, and touches none of it.
func (p *Prefaulter) Init(b []byte) { p.memory = b }

// Start readies the memory for the first writer. So many bytes are in use already.
func (p *Prefaulter) Start(used int64) {
	p.reached.Store(min(used+leastLead, int64(len(p.memory))))
	Prefault(p.memory[:p.reached.Load()])
}

// Note is told how much of the memory is in use. It may start a goroutine, which ends by itself.
func (p *Prefaulter) Note(used int64) {
	from, to := max(used, p.reached.Load()), min(used+min(max(used, leastLead), mostLead), int64(len(p.memory)))
	if from >= to || !p.running.CompareAndSwap(false, true) {
		return
	}
	to = min(to+hugePageBytes, int64(len(p.memory)))
	p.reached.Store(to)
	go func() {
		// One page at a time, since the call holds up the process's other mappings.
		for part := range slices.Chunk(p.memory[from:to], hugePageBytes) {
			Prefault(part)
		}
		p.running.Store(false)
	}()
}

// Wait comes after the last Note, and before the memory is released.
func (p *Prefaulter) Wait() {
	for wait := (atomics.Backoff{}); p.running.Load(); {
		wait.Wait()
	}
}
