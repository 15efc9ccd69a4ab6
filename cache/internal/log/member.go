package log

import (
	"runtime"

	"github.com/offheap/offheap/arena"
	"github.com/offheap/offheap/cache/internal/engine"
	"github.com/offheap/offheap/cache/internal/expiry"
	"github.com/offheap/offheap/cache/internal/load"
	"github.com/offheap/offheap/cache/internal/record"
	"github.com/offheap/offheap/cache/internal/roster"
	"github.com/offheap/offheap/internal/atomics"
	"github.com/offheap/offheap/internal/stripe"
)

// A Mapping is memory that processes share.
type Mapping struct {
	Arena  *arena.Arena // with the roster and the Log still to be allocated
	Roster roster.Plan
	Plan   record.Plan
	Locks  roster.Locks
	// Empty is set if the memory is all zeros. Alone is set if it has no member.
	Empty, Alone bool
	// Leave gives up the Locks. It is called once, when the Log has retired and its
	// references have ended.
	Leave func(deposed bool) error
}

// Wipe makes the bytes of a roster and a Log as good as zeros. It leaves out the
// records, which mean nothing once no slot leads to them.
func Wipe(b []byte, r roster.Plan, p record.Plan) {
	clear(b[:r.Bytes()+p.StartPages*p.SegmentBytes])
	clear(b[r.Bytes()+p.DataBytes():])
}

// Join returns a handle on a shared mapping. The caller keeps others from joining
// meanwhile. The Config's counters are replaced by the member's own, and then
// complete sets the rest of it.
func Join(c Config, m Mapping, complete func(*Log, *Config)) (*Log, error) {
	r, counters, err := roster.Attach(m.Arena, m.Roster, m.Locks, m.Plan.IdleSegments())
	if err != nil {
		return nil, err
	}
	c.Counters = counters
	l, err := attach(c, m.Plan, m.Arena, r)
	if err != nil {
		return nil, err
	}
	l.memory.leave = m.Leave
	for i := range l.countedBefore {
		l.countedBefore[i] = counters.Sum(i)
	}
	if !atomics.Explored {
		l.laneOffset = r.Number() * runtime.GOMAXPROCS(0)
	}
	complete(l, &l.env)
	if m.Empty {
		l.format()
	}
	if m.Empty && c.Prefaults(m.Plan.MappedBytes) {
		l.memory.prefault()
	}
	l.roster.Enter()
	recovery{l}.rescueLanes()
	recovery{l}.forget(r.Number(), m.Alone) //guard:heir-forgets
	recovery{l}.reapDeadMembers()
	return l, nil
}

// Fill makes a Log in memory that Wipe has been over, and gives entries a function that restores
// one. It reports whether they have all fitted. The memory is then ready for a Join.
func Fill(c Config, p record.Plan, a *arena.Arena, entries func(restore func(string, []byte, expiry.Deadline) bool)) (whole bool, err error) {
	c.OnRemove, c.Counters = nil, stripe.NewCounters(make([]atomics.Int64, stripe.RowWords(engine.NumCounters)), engine.NumCounters, atomics.Shared)
	c.Loads = load.NewGroup[string, []byte](&c.Env, load.Options{}, nil)
	l, err := attach(c, p, a, roster.Alone(c.Counters))
	if err != nil {
		return false, err
	}
	l.format()
	whole = true
	entries(func(key string, value []byte, deadline expiry.Deadline) bool {
		err = l.Restore(key, value, deadline)
		whole = err == nil && c.Counters.Sum(engine.Evictions) == 0
		return whole
	})
	return whole, err
}

// Shared reports whether the Log came from Join.
func (l *Log) Shared() bool { return l.roster.Shared() }

// Members returns how many handles are open on the Log.
func (l *Log) Members() int {
	defer runtime.KeepAlive(l)
	return l.roster.Count()
}

// peers shares a Log's quotas with the other members, under the queues' lock.
type peers struct{ log *Log }

func (p peers) Request(quota *roster.Quota, bytes int64) bool {
	w := writer{log: p.log}
	if !w.lockLane() {
		return false
	}
	defer w.unlock()
	q := w.lockQueues()
	defer q.Unlock()
	return p.log.roster.Request(quota, bytes, q.NextSerial)
}

func (p peers) Report(quota *roster.Quota, waiting bool) {
	w := writer{log: p.log, releasing: true}
	if !w.lockLane() {
		return
	}
	defer w.unlock()
	q := w.lockQueues()
	defer q.Unlock()
	p.log.roster.Report(quota, waiting)
}

func (p peers) ReapDead() bool { return recovery(p).reapDeadMembers() }
