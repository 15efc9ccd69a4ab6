package log

import (
	"errors"
	"runtime"

	"github.com/offheap/offheap/arena"
	"github.com/offheap/offheap/cache/internal/engine"
	"github.com/offheap/offheap/cache/internal/record"
	"github.com/offheap/offheap/cache/internal/space"
	"github.com/offheap/offheap/internal/atomics"
)

// A memory is a Log's mapping, and this handle's references to chains in it. A reference is
// a use of a chain's bytes outside any lane: by a write that fills it, or a Reader. It may
// outlast the Log's retirement, and then its pages must too.
type memory struct {
	log                    *Log
	arena                  *arena.Arena
	dataOffset, headersEnd arena.Offset
	ahead                  engine.Prefaulter
	leave                  func(deposed bool) error // nil for a private cache; see Mapping

	references []atomics.Int32 // by first chunk; they change under the queues' lock
	// users counts all references, and the Log itself until it retires.
	users atomics.Int64
}

func (m *memory) init(l *Log, a *arena.Arena) {
	m.log, m.arena, m.references = l, a, make([]atomics.Int32, l.plan.Segments+1)
	m.users.Store(1)
}

// prefault has the pages of a new engine made resident before writers come to them.
func (m *memory) prefault() {
	m.ahead.Init(m.arena.Bytes(m.dataOffset, int(m.log.plan.DataBytes())))
	m.ahead.Start(int64(m.log.space.Touched()))
	rest := m.dataOffset + arena.Offset(m.log.plan.DataBytes())
	engine.Prefault(m.arena.Bytes(rest, m.arena.Used()-int(rest)))
}

// lingers is for a handle that has retired, and reports whether it may still touch the lanes.
// A shared one stays a member until its last reference ends, as when a Reader is still open.
// Others see it as alive meanwhile, so it must itself give back what its last writes had taken.
func (m *memory) lingers() bool {
	return m.leave != nil && m.users.Load() != 0 //guard:lingers
}

// hasLeft reports whether the handle has retired, and does not linger.
func (m *memory) hasLeft() bool { return m.log.state.Load() == retired && !m.lingers() }

// ref counts a reference that the caller has just been given, under the queues' lock.
func (m *memory) ref(c record.Chain) {
	m.users.Add(1)
	m.references[space.First(c)].Add(1)
}

// pin takes a reference for a Reader, unless Readers have their share already.
func (m *memory) pin(w *writer, c record.Chain) bool {
	l, q := m.log, w.lockQueues()
	defer q.Unlock()
	pinned, full := q.Pin(c, l.roster.Number(), l.plan.Share(record.ReadersShare))
	if pinned {
		m.ref(c)
	} else if full {
		w.reap = l.roster.Suspects()
	}
	return pinned
}

// unref ends a reference, and does nothing for no chain.
func (m *memory) unref(c record.Chain) {
	if c == 0 {
		return
	}
	w := writer{log: m.log, releasing: true}
	if w.lockLane() {
		q := w.lockQueues()
		if m.references[space.First(c)].Add(-1) == 0 {
			q.Unref(c, m.log.roster.Number())
		}
		q.Unlock()
		w.unlock()
	} else if m.leave == nil {
		m.releaseChain(c)
	}
	_ = m.endUse() // Close has returned, so nobody is left to tell of a failure
}

// retire ends the Log's own use.
func (m *memory) retire() error {
	m.awaitLanes()
	m.ahead.Wait()
	m.log.roster.Retire()
	var err error
	if m.leave == nil && m.users.Load() > 1 {
		err = m.releaseUnreferenced()
	}
	return errors.Join(err, m.endUse())
}

// awaitLanes waits until each lane that this handle held has been let go.
func (m *memory) awaitLanes() {
	for i := range m.log.lanes {
		var backoff atomics.Backoff
		for m.log.lanes[i].lock.Load() == m.log.roster.Token() { //guard:await-lanes
			backoff.Wait()
		}
	}
}

// endUse gives all the memory back after the last.
func (m *memory) endUse() (err error) {
	if m.users.Add(-1) == 0 {
		if m.leave != nil {
			m.awaitLanes()
			err = m.leave(m.log.roster.Deposed())
		}
		err = errors.Join(err, m.arena.Release(0, m.arena.Size()))
	}
	runtime.KeepAlive(m.log)
	return err
}

// releaseChain is unref in a private Log that has retired, which gives back the chain's pages with
// its last reference. Otherwise the Readers of one value could keep every other that was open.
func (m *memory) releaseChain(c record.Chain) {
	m.awaitLanes() // one of whose holders may be taking another reference
	if m.references[space.First(c)].Add(-1) == 0 {
		for id := range m.log.space.Chunks(c, m.log.space.ChainLength(c)) {
			_ = m.releasePages(id, id+1) // the last use tries again
		}
	}
}

// releaseUnreferenced gives back the pages of a retired Log, except for the chains that
// have references and the headers that link them.
func (m *memory) releaseUnreferenced() error {
	err := m.arena.Release(m.headersEnd, m.arena.Size()-int(m.headersEnd))
	from, end := space.ID(1), space.ID(m.log.plan.Segments+1)
	for id := from; id < end; id++ {
		if c := m.log.space.ChainOf(id); c != 0 && m.references[space.First(c)].Load() > 0 { //guard:keep-pages
			err, from = errors.Join(err, m.releasePages(from, id)), id+1
		}
	}
	return errors.Join(err, m.releasePages(from, end))
}

// releasePages gives back the whole pages of the segments in [from, to).
func (m *memory) releasePages(from, to space.ID) error {
	start, end := m.log.space.StartOf(from), m.log.space.StartOf(to)
	return m.arena.Release(m.dataOffset+arena.Offset(start), int(end-start))
}
