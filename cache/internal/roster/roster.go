package roster

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"github.com/offheap/offheap/arena"
	"github.com/offheap/offheap/cache/internal/engine"
	"github.com/offheap/offheap/cache/internal/record"
	"github.com/offheap/offheap/internal/atomics"
	"github.com/offheap/offheap/internal/stripe"
)

// Locks are the members' locks, numbered from 0, which the OS frees when a process
// dies. TryLock reports false if anyone has the lock, even the caller.
type Locks interface {
	TryLock(n int) (bool, error)
	Unlock(n int) error
}

// A Plan is the sizes of a roster. It is stored in a cache's file.
//
// Each member has a row of counters. As many as the budget allows also have one for each
// processor. Those are the first, and most files have no others.
type Plan struct {
	Processors, WideMembers int64
}

// NewPlan returns the plan that suits a budget.
func NewPlan(maxBytes int64, processors int) Plan {
	p := Plan{Processors: min(int64(processors), 128)}
	p.WideMembers = min(max(maxBytes>>14, 128)/p.Processors, record.MaxMembers)
	return p
}

// counterWords returns how many the members before one have.
func (p Plan) counterWords(member int) int {
	return (member + min(member, int(p.WideMembers))*int(p.Processors)) * stripe.RowWords(engine.NumCounters)
}

// Bytes returns what the roster takes.
func (p Plan) Bytes() int64 {
	return 8*int64(p.counterWords(record.MaxMembers)) + (record.MaxMembers+2)*record.LineBytes
}

// SupersededAt returns the offset of 4 bytes that depose every member, if they are not zero.
func (p Plan) SupersededAt() int64 { return p.Bytes() - 2*record.LineBytes }

// A row is for the member that has the lock of its number.
type row struct {
	// token is | 1 | random:55 | 0 | number:7 | while the row has a member.
	//
	//	any   -> token     whoever has just taken the lock, to join
	//	token -> departed  whoever finds the lock free, while holding it
	//	departed -> 0      the same, once all that the member had is undone
	token        atomics.Uint64
	reservations [2]reservation // by Kind
	// retired is the token of a member that stays only for its Readers and uploads.
	retired atomics.Uint64
}

const departed = 1

// common is what belongs to no one member.
type common struct {
	// Every write reads these. superseded is set by one who has put another file in this one's place.
	superseded atomics.Bool
	leased     atomics.Bool
	_          [record.LineBytes - 8]byte

	received atomics.Int64 // see Flow
	// taken counts the segments that have been taken since anyone last looked for dead members.
	taken atomics.Uint32
	_     [record.LineBytes - 12]byte
}

// A Roster is one member's view.
type Roster struct {
	token    uint64
	number   int
	locks    Locks
	rows     []row // none in a private cache
	common   *common
	counters stripe.Counters // of all members
	// reapEvery is how many segments may be taken before a member looks for dead ones.
	reapEvery uint64
	refusals  *atomics.Int64
	// seenAlive is when each member was last found to be, in the time since joined.
	seenAlive *[record.MaxMembers]atomic.Int64
	joined    time.Time
}

// Alone returns the roster of a private cache, which has the given counters.
func Alone(counters stripe.Counters) Roster {
	return Roster{token: 1, common: new(common), counters: counters, reapEvery: math.MaxUint64, refusals: new(atomics.Int64)}
}

// ErrCrowded reports that a mapping has MaxMembers already.
var ErrCrowded = fmt.Errorf("the cache has %d open handles, which is the limit", record.MaxMembers)

// Attach takes the first free lock, and allocates from a without changing its bytes. It also
// returns the member's own counters. The caller then calls Enter.
func Attach(a *arena.Arena, p Plan, locks Locks, reapEvery uint64) (Roster, stripe.Counters, error) {
	number, err := takeAnyLock(locks)
	if err != nil {
		return Roster{}, stripe.Counters{}, err
	}
	r := Roster{token: newToken(number), number: number, locks: locks, reapEvery: reapEvery, refusals: new(atomics.Int64)}
	r.seenAlive, r.joined = new([record.MaxMembers]atomic.Int64), time.Now()
	var errs [3]error
	var words []atomics.Int64
	r.rows, errs[0] = arena.MakeSlice[row](a, record.MaxMembers)
	words, errs[1] = arena.MakeSlice[atomics.Int64](a, p.counterWords(record.MaxMembers))
	r.common, errs[2] = arena.Make[common](a)
	if err := errors.Join(errs[:]...); err != nil {
		return Roster{}, stripe.Counters{}, err
	}
	r.counters = stripe.NewCounters(words, engine.NumCounters, atomics.Shared)
	return r, stripe.NewCounters(words[p.counterWords(number):p.counterWords(number+1)], engine.NumCounters, atomics.Shared), nil
}

func newToken(number int) uint64 { return (1<<63|rand.Uint64())&^0xff | uint64(number) }

func takeAnyLock(locks Locks) (int, error) {
	for number := range record.MaxMembers {
		took, err := locks.TryLock(number)
		if took || err != nil {
			return number, err
		}
	}
	return 0, ErrCrowded
}

// Enter puts the member's token in its row. That of the row's last member is then dead, and the
// caller must undo what it has left.
func (r *Roster) Enter() { r.rows[r.number].token.Store(r.token) }

// Shared reports whether there can be other members.
func (r *Roster) Shared() bool { return r.rows != nil }

// Token returns what this member puts in the locks that it takes, and Number its row.
func (r *Roster) Token() uint64 { return r.token }
func (r *Roster) Number() int   { return r.number }

// Sum returns one of the counters, over all members past and present.
func (r *Roster) Sum(counter int) int64 { return r.counters.Sum(counter) }

// Suspects counts a refusal for want of room, and now and then reports that it may be the doing
// of a dead member.
func (r *Roster) Suspects() bool { return r.Shared() && r.refusals.Add(1)%64 == 1 }

// CountSegment counts one that has been taken, and reports whether it is time to ReapDead.
func (r *Roster) CountSegment() bool { return uint64(r.common.taken.Add(1)) > r.reapEvery }

// ifDead calls f, while nobody can join there, if a row has no live member.
func (r *Roster) ifDead(number int, f func(*row)) bool {
	took, _ := r.locks.TryLock(number) // a lock that cannot be tried counts as held
	if !took {
		return false
	}
	f(&r.rows[number])
	_ = r.locks.Unlock(number) // it fails only if the file has been closed, which unlocks
	return true
}

// Alive reports whether the other member that had a token may still act.
func (r *Roster) Alive(token uint64) bool {
	number := int(token % record.MaxMembers)
	return token != departed && r.rows[number].token.Load() == token &&
		!r.ifDead(number, func(row *row) { row.token.CompareAndSwap(token, departed) })
}

// Deposed reports whether the member must stop, since the file has been replaced, or another has taken
// it for dead. Both are the doing of a process that shares the pages but cannot see the locks.
func (r *Roster) Deposed() bool {
	return r.Shared() && (r.rows[r.number].token.Load() != r.token || r.common.superseded.Load())
}

// Leased reports whether there has ever been a lease. NoteLease comes before each.
func (r *Roster) Leased() bool { return r.common.leased.Load() }

func (r *Roster) NoteLease() {
	if !r.Leased() {
		r.common.leased.Store(true)
	}
}

// Retire tells the others that this member's loads will store nothing.
func (r *Roster) Retire() {
	if r.Shared() {
		r.rows[r.number].retired.Store(r.token) //guard:retire-leases
	}
}

// Loads reports whether the member that had a token has not retired, and is not known to be dead.
func (r *Roster) Loads(token uint64) bool {
	row := &r.rows[token%record.MaxMembers]
	return token > departed && row.token.Load() == token && row.retired.Load() != token
}

// StillLoads is Loads that also asks the OS, unless it has in the last few milliseconds.
func (r *Roster) StillLoads(token uint64) bool {
	const trusted = 4 * time.Millisecond
	seen, now := &r.seenAlive[token%record.MaxMembers], time.Since(r.joined)+trusted
	if !r.Loads(token) {
		return false
	} else if now-time.Duration(seen.Load()) < trusted && !atomics.Explored {
		return true
	}
	seen.Store(int64(now))
	return r.Alive(token) //guard:loader-alive
}

// Count returns how many members are alive.
func (r *Roster) Count() int {
	n := 1
	for i := range r.rows {
		if token := r.rows[i].token.Load(); token != 0 && i != r.number && r.Alive(token) {
			n++
		}
	}
	return n
}

// Flow returns the count of the bytes that all members' uploads have received.
func (r *Roster) Flow() *atomics.Int64 { return &r.common.received }

// ReapDead calls forget for each dead member, while nobody can join in its row, and frees the row
// if that succeeds. It reports whether any did.
func (r *Roster) ReapDead(forget func(number int) bool) (found bool) {
	r.common.taken.Store(0)
	for number := range r.rows {
		token := r.rows[number].token.Load()
		if token == 0 || number == r.number {
			continue
		}
		r.ifDead(number, func(row *row) {
			// A Close of this handle frees the lock too, and then another may join there.
			if row.token.CompareAndSwap(token, departed) && forget(number) { //guard:depose
				row.token.CompareAndSwap(departed, 0)
				found = true
			}
		})
	}
	return found
}
