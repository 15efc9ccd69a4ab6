package log

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"

	"github.com/offheap/offheap/arena"
	"github.com/offheap/offheap/cache/internal/engine"
	"github.com/offheap/offheap/internal/atomics"
	"github.com/offheap/offheap/internal/stripe"
)

// MaxMembers is the most handles that one mapping has at a time.
const MaxMembers = 128

// Locks are the members' locks, numbered from 0, which the OS frees when a process
// dies. TryLock reports false if anyone has the lock, even the caller.
type Locks interface {
	TryLock(n int) (bool, error)
	Unlock(n int) error
}

// A Roster describes what members keep in the mapping, before the Log itself. It
// is stored in a cache's file.
type Roster struct {
	CounterRows int64 // for each member
	LeaseSets   int64 // a power of two
}

// NewRoster returns the roster that suits a budget.
func NewRoster(maxBytes int64, processors int) Roster {
	return Roster{
		CounterRows: 1 + min(max(1, maxBytes>>21), int64(processors)),
		LeaseSets:   floorPowerOfTwo(min(max(maxBytes>>17, 64), 1024)),
	}
}

func (r Roster) counterWords() int { return int(r.CounterRows) * stripe.RowWords(engine.NumCounters) }

// Bytes returns what the roster takes.
func (r Roster) Bytes() int64 {
	return MaxMembers*(lineBytes+8*int64(r.counterWords())) + (2+r.LeaseSets)*lineBytes
}

// A memberRow is one place in the roster. Its member has the lock of that number.
type memberRow struct {
	// token is | 1 | random:55 | 0 | place:7 | while the place has a member.
	//
	//	any   -> token     whoever has just taken the lock, to join
	//	token -> departed  whoever finds the lock free, while holding it
	//	departed -> 0      the same, once the member's holds and leases are undone
	token  atomics.Uint64
	claims [2]claim // by quotaKind
	_      uint64
}

const departed = 1

// A memberSet is a set of places.
type memberSet [MaxMembers / 64]uint64

func (s *memberSet) add(place int)      { s[place/64] |= 1 << (place % 64) }
func (s *memberSet) remove(place int)   { s[place/64] &^= 1 << (place % 64) }
func (s *memberSet) has(place int) bool { return s[place/64]>>(place%64)&1 != 0 }
func (s *memberSet) empty() bool        { return *s == memberSet{} }

// A member is the part of a Log that only a shared one has.
type member struct {
	place    int
	locks    Locks
	rows     []memberRow
	counters stripe.Counters // of all members
	leases   leaseTable
	leave    func() error
	refusals atomics.Int64
}

func (l *Log) place() int {
	if l.member == nil {
		return 0
	}
	return l.member.place
}

// ErrCrowded reports that a mapping has MaxMembers already.
var ErrCrowded = fmt.Errorf("the cache has %d open handles, which is the limit", MaxMembers)

// A Mapping is memory that processes share.
type Mapping struct {
	Arena  *arena.Arena // with the roster and the Log still to be allocated
	Roster Roster
	Plan   Plan
	Locks  Locks
	// Empty is set if the memory is all zeros. Alone is set if it has no member.
	Empty, Alone bool
	// Leave gives up the Locks. It is called once, when the Log has retired and its
	// holds have ended.
	Leave func() error
}

// Wipe makes the bytes of a roster and a Log as good as zeros. It leaves out the
// records, which mean nothing once no slot leads to them.
func Wipe(b []byte, r Roster, p Plan) {
	clear(b[:r.Bytes()])
	clear(b[r.Bytes()+p.dataBytes():])
}

// Join returns a handle on a shared mapping. The caller keeps others from joining
// meanwhile. The Config's counters are replaced by the member's own, and then
// complete sets the rest of it.
func Join(c Config, m Mapping, complete func(*Log, *Config)) (*Log, error) {
	me := &member{locks: m.Locks, leave: m.Leave, place: -1}
	for place := 0; me.place < 0; place++ {
		if place == MaxMembers {
			return nil, ErrCrowded
		} else if ok, err := m.Locks.TryLock(place); err != nil {
			return nil, err
		} else if ok {
			me.place = place
		}
	}
	n := m.Roster.counterWords()
	var errs [5]error
	var words []atomics.Int64
	var l *Log
	me.rows, errs[0] = arena.MakeSlice[memberRow](m.Arena, MaxMembers)
	words, errs[1] = arena.MakeSlice[atomics.Int64](m.Arena, MaxMembers*n)
	me.leases.used, errs[2] = arena.Make[leaseFlag](m.Arena)
	me.leases.sets, errs[3] = arena.MakeSlice[leaseSet](m.Arena, int(m.Roster.LeaseSets))
	l, errs[4] = attach(c, m.Plan, m.Arena)
	if err := errors.Join(errs[:]...); err != nil {
		return nil, err
	}
	me.counters = stripe.NewCounters(words, engine.NumCounters, c.Mode)
	l.env.Counters = stripe.NewCounters(words[me.place*n:][:n], engine.NumCounters, c.Mode)
	l.member, l.token, l.laneOffset = me, newToken(me.place), me.place*runtime.GOMAXPROCS(0)
	if atomics.Explored {
		l.laneOffset = 0
	}
	complete(l, &l.env)
	if m.Empty {
		l.format()
	}
	// The place's last member may have left things behind. With a new token there,
	// its lanes are anyone's to take over.
	me.rows[me.place].token.Store(l.token)
	l.rescueLanes()
	l.forget(me.place, m.Alone)
	l.patrol()
	return l, nil
}

func newToken(place int) uint64 { return (1<<63|rand.Uint64())&^0xff | uint64(place) }

// Sum returns one of the Env's counters, over all members.
func (l *Log) Sum(counter int) int64 {
	defer runtime.KeepAlive(l)
	if l.member != nil {
		return l.member.counters.Sum(counter)
	}
	return l.env.Counters.Sum(counter)
}

// Shared reports whether the Log came from Join.
func (l *Log) Shared() bool { return l.member != nil }

// suspects reports, now and then, that a refusal may be the doing of a dead member.
func (m *member) suspects() bool { return m.refusals.Add(1)%64 == 1 }

// countForPatrol counts a segment that has been taken, for records or as a chunk. Once
// enough have been since anyone's last patrol, the writer makes the next.
func (l *Log) countForPatrol(w *writer) {
	if l.member != nil && uint64(l.member.leases.used.turns.Add(1)) > l.plan.idleSegments() {
		w.patrol = true
	}
}

// ifDead calls f, while nobody can join there, if a place has no live member.
func (m *member) ifDead(place int, f func(*memberRow)) bool {
	if ok, _ := m.locks.TryLock(place); !ok { // a lock that cannot be tried counts as held
		return false
	}
	f(&m.rows[place])
	_ = m.locks.Unlock(place) // it fails only if the file has been closed, which unlocks
	return true
}

// alive reports whether the member that had a token may still act.
func (m *member) alive(token uint64) bool {
	place := int(token % MaxMembers)
	return token != departed && m.rows[place].token.Load() == token &&
		!m.ifDead(place, func(r *memberRow) { r.token.CompareAndSwap(token, departed) })
}

// patrol undoes whatever dead members have left, and reports whether it found any.
// The caller holds nothing.
func (l *Log) patrol() (found bool) {
	defer runtime.KeepAlive(l)
	l.member.leases.used.turns.Store(0)
	found = l.rescueLanes()
	for place := range l.member.rows {
		if token := l.member.rows[place].token.Load(); token != 0 && place != l.place() {
			l.member.ifDead(place, func(r *memberRow) {
				// A Close of this handle frees the lock too, and then another may join there.
				if r.token.CompareAndSwap(token, departed) && l.forget(place, false) {
					r.token.CompareAndSwap(departed, 0)
					found = true
				}
			})
		}
	}
	return found
}

// forget ends the holds, claims and leases of a place whose lock the caller has. If
// the mapping has no other member, it ends everyone's, and rebuilds the queues in
// case of damage. It reports false if the Log has retired.
func (l *Log) forget(place int, alone bool) bool {
	var w writer
	var order []segmentID
	if alone {
		order = make([]segmentID, 0, l.plan.Segments)
	}
	if !l.lockLane(&w) {
		return false
	}
	defer l.unlock(&w)
	for set := range l.member.leases.each {
		set.revoke(func(lease uint64) bool { return alone || leaseOwner(lease) == place })
	}
	l.lockQueues(&w)
	defer l.unlockQueues()
	for i := range l.member.rows {
		if alone || i == place {
			l.member.rows[i].claims = [2]claim{}
		}
	}
	for id := range l.eachUsed {
		if s := l.segment(id); alone {
			s.holders = memberSet{}
		} else if (s.kind == loose || s.kind == queued) && s.holders.has(place) {
			s.holders.remove(place)
			l.freeIfUnused(id)
		}
	}
	if alone {
		l.rebuild(order)
	}
	return true
}
