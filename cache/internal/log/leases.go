package log

import (
	"runtime"
	"time"

	"github.com/offheap/offheap/cache/internal/engine"
	"github.com/offheap/offheap/cache/internal/index"
	"github.com/offheap/offheap/cache/internal/record"
)

// Leases are those of a shared Log, as load.Leases describes them.
type Leases struct{ log *Log }

func (l *Log) Leases() Leases { return Leases{l} }

// Acquire takes a lease, unless what is wanted allows it to wait for another's.
func (s Leases) Acquire(key string, want engine.Want) (g engine.Grant, err error) {
	l := s.log
	l.roster.NoteLease()
	w := writer{log: l}
	defer w.finish()
	a := application{change: change{hash: l.Hash(key)}, want: want}
	a.key.set(l, key, a.hash)
	for {
		if !w.lock(a.hash, open) {
			return engine.Grant{}, l.whyClosed()
		}
		var holder uint64
		g, holder, err = a.try(&w)
		if err == nil {
			w.unlock()
			if holder == 0 || l.roster.StillLoads(holder) {
				return g, nil
			}
			continue
		}
		err = a.prepareRetry(&w, err)
		w.finish() // now, since an OnRemove that panicked after the grant would lose the lease
		if err != nil && err != errSealed {
			return engine.Grant{}, err
		}
	}
}

// An application is one call of Acquire.
type application struct {
	change // which carries what a retry must remember
	key    leaseKey
	want   engine.Want
}

// A crowd is the other leases that a key has.
type crowd struct {
	serial uint32        // the latest
	latest *record.Lease // of the other members' loads, the one that was last tried
	orphan *record.Lease // one of a dead member's
}

// try is Acquire under the latch. If it says to wait, it also returns for whom.
func (a *application) try(w *writer) (_ engine.Grant, holder uint64, _ error) {
	l := w.log
	w.readClock()
	now, others := time.Duration(w.time()), a.survey(l)
	patience := engine.NewPatience(now)
	if others.latest != nil && a.want < engine.ToFillNow {
		patience = others.latest.Patience
		due := patience.Due()
		if a.want == engine.ToFillYet {
			due = patience.DueYet()
		}
		if now < due && patience.Last < now+time.Second { //guard:await-lease
			return engine.Grant{Awaited: engine.Lease(others.latest.Word.Load()).ID(), Wait: due - now}, others.latest.Holder.Load(), nil
		}
		patience.Tried(now)
	}
	lease, err := a.place(w, &others, patience)
	if err == nil && others.latest != nil && a.want < engine.ToFillNow {
		others.latest.Patience = patience // which outlasts this attempt
	}
	return engine.Grant{Lease: lease}, 0, err
}

func (a *application) survey(l *Log) (c crowd) {
	var e index.Entry
	for r := range a.key.all(l, &e) {
		if serial := engine.Lease(r.Word.Load()).Serial(); c.serial == 0 || serial != 0 && int32(serial-c.serial) > 0 {
			c.serial = serial
		}
		switch holder := r.Holder.Load(); {
		case !e.Shape.IsAwaited() || holder == l.roster.Token(): // the handle's own loads wait for each other by themselves
		case !l.roster.Loads(holder):
			c.orphan = r
		case c.latest == nil || r.Patience.Last > c.latest.Patience.Last:
			c.latest = r
		}
	}
	return c
}

// place writes the lease. It takes over a dead member's, with its ID, so that others go on waiting.
func (a *application) place(w *writer, others *crowd, patience engine.Patience) (engine.Lease, error) {
	l, ln, serial := w.log, w.lane, uint32(0)
	if a.want >= engine.ToRefresh {
		serial = max(1, others.serial+1)
	}
	fill := func(r *record.Lease, id uint32) engine.Lease {
		r.Patience = patience
		r.Word.Store(uint64(engine.NewLease(id, serial)))
		r.Holder.Store(l.roster.Token())
		return engine.NewLease(id, serial)
	}
	if r := others.orphan; r != nil && a.want != engine.ToUpload {
		return fill(r, engine.Lease(r.Word.Load()).ID()|1<<31), nil
	}
	if a.inDebt(w) {
		return 0, errInDebt
	}
	size, t := record.Location(record.LeaseBytes(a.key.n)), &ln.tails[l.firstQueue&1]
	if size > t.Room() && !w.rotateSegment(l.firstQueue, l.reserve) {
		return 0, errNoRoom
	}
	place, evicted := w.vacancy(a.key.owner.Order)
	if evicted { // perhaps one of the others
		return 0, errAgain
	}
	at := t.Next()
	ln.leaseSerial++
	lease := fill(l.data.PutLease(at, a.key.owner, a.key.name(), a.want != engine.ToUpload), 1<<31|ln.leaseSerial<<7|uint32(w.id-1))
	t.Advance(at + size)
	ln.addDebt(l, size)
	place.Publish(l.env.Mode, index.LiveSlot(a.key.owner.Hash, at, 0))
	ln.cell = 0
	ln.countLease(1, int64(size))
	return lease, nil
}

// Hasten tells a key's loads that a caller has waited so long in vain. That caller is late
// already, so it gives up sooner than sleep for a lane or the latch.
func (s Leases) Hasten(key string, waited time.Duration) {
	var k leaseKey
	var e index.Entry
	l := s.log
	w, hash := writer{log: l}, l.Hash(key)
	k.set(l, key, hash)
	l.env.Announce()
	for done := false; !done && w.backoff.Spinning() && l.state.Load() == open && !l.roster.Deposed(); w.backoff.Wait() {
		for i := 0; i < len(l.lanes) && !w.tryLane(i); i++ {
		}
		done = w.lane != nil && w.tryLatch(hash)
		if done && l.state.Load() == open {
			for r := range k.all(l, &e) {
				r.Patience.Lower(waited)
			}
		}
		w.unlock()
	}
	runtime.KeepAlive(l)
}

// Release ends a lease, unless it has been revoked.
func (s Leases) Release(key string, lease engine.Lease) {
	var k leaseKey
	var e index.Entry
	w, hash := writer{log: s.log}, s.log.Hash(key)
	k.set(s.log, key, hash)
	if k.findOwn(s.log, lease, &e) && w.lock(hash, open) {
		if k.findOwn(s.log, lease, &e) {
			w.removeLease(&e)
		}
		w.unlock()
	}
	runtime.KeepAlive(s.log)
}

// Stands reports whether a lease has been neither revoked nor released. It is lock-free.
func (s Leases) Stands(key string, lease engine.Lease) bool {
	var k leaseKey
	var e index.Entry
	k.set(s.log, key, s.log.Hash(key))
	return k.findOwn(s.log, lease, &e) && s.log.state.Load() == open
}

// Fate says what has become of the lease of another member.
func (s Leases) Fate(key string, id uint32) engine.Fate {
	var k leaseKey
	var e index.Entry
	var holder uint64
	k.set(s.log, key, s.log.Hash(key))
	found := k.find(s.log, &e, func(r *record.Lease) bool {
		holder = r.Holder.Load()
		return engine.Lease(r.Word.Load()).ID() == id
	})
	defer runtime.KeepAlive(s.log)
	if found && s.log.state.Load() == open {
		if s.log.roster.StillLoads(holder) {
			return engine.Going
		}
		return engine.Orphaned
	}
	var v Value
	s.log.Read(nil, key, Nothing, engine.Look, &v)
	if v.Left > 0 {
		return engine.Stored
	}
	return engine.Ended
}
