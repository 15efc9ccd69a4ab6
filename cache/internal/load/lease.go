package load

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/offheap/offheap/cache/internal/engine"
	"github.com/offheap/offheap/internal/atomics"
)

// This file shares loads with the other processes of a shared cache. A handle's callers meet
// on a flight as ever. Its attempt then either gets a lease, or waits for another process's.

// Leases say which keys are being loaded, and keep a load out when its key is written.
type Leases[K comparable] interface {
	// Acquire is called before an attempt looks at the cache again. The lease goes in the
	// precondition of its write, which ends the lease.
	Acquire(key K, want engine.Want) (engine.Grant, error)
	// Hasten lowers the patience of a key's loads, if it can without waiting.
	Hasten(key K, waited time.Duration)
	// Release ends a lease whose value was not stored.
	Release(key K, lease engine.Lease)
	// Stands reports whether a lease has been neither revoked nor ended.
	Stands(key K, lease engine.Lease) bool
	Fate(key K, awaited uint32) engine.Fate
}

// A tenancy is an attempt's lease, or its wait for another's.
type tenancy struct {
	lease atomics.Uint64 // stays set once it has ended
	held  atomics.Bool
	// delivers is set, under the flight's mutex, once the attempt has a value to store.
	delivers atomic.Bool

	// These are its run's goroutine's.
	want       engine.Want
	awaited    uint32
	until      time.Time
	passedOver bool
}

// claim returns the attempts whose keys the loader must be asked for, appended to wanted, and those that
// another process is loading. It lands the rest.
func (r *run[K, V]) claim(wanted, attempts []*attempt[K, V]) (_, awaited []*attempt[K, V], _ error) {
	g := r.group
	for _, a := range attempts {
		leased := true
		if g.leases != nil {
			var err error
			leased, err = a.acquire()
			if err != nil {
				return nil, nil, err
			}
		}
		switch {
		case !leased && r.purpose == reload: // but hits should not ask again at once
			g.delay(a.flight.wholeHash, min(g.options.RefreshAhead/8, 10*time.Millisecond), 0)
			a.landNeedless()
		case !leased:
			awaited = append(awaited, a)
		case r.needs(a.flight):
			wanted = append(wanted, a)
		default:
			a.landNeedless()
		}
	}
	return wanted, awaited, nil
}

func (a *attempt[K, V]) landNeedless() {
	a.release()
	if a.settle(needless, nil) {
		a.flight.land(a)
	}
}

// acquire reports whether the attempt has got a lease.
func (a *attempt[K, V]) acquire() (bool, error) {
	f := a.flight
	if a.run.purpose == refresh {
		a.want = engine.ToRefresh
	}
	grant, err := f.group.leases.Acquire(f.key, a.want)
	if grant.Lease == 0 {
		a.want, a.awaited, a.until = engine.ToFillYet, grant.Awaited, time.Now().Add(grant.Wait)
		return false, err
	}
	a.lease.Store(uint64(grant.Lease))
	a.held.Store(true)
	return true, nil
}

func (a *attempt[K, V]) release() {
	if leases := a.run.group.leases; leases != nil && a.held.CompareAndSwap(true, false) {
		leases.Release(a.flight.key, engine.Lease(a.lease.Load()))
	}
}

// releaseIdle is for an attempt that can no longer settle its flight. One that is storing its value
// keeps its lease, since a Refresh would take the loss for a newer write and leave the old value.
func (a *attempt[K, V]) releaseIdle() {
	if !a.delivers.Load() {
		a.release()
	}
}

func (r *run[K, V]) releaseIdle() {
	for _, a := range r.attempts {
		a.releaseIdle()
	}
}

// awaitOthers returns once some of the attempts should be claimed again, or none is left. The
// run holds no lease meanwhile, so that nobody who waits for it can be waited for.
//
// It polls, since a load takes far longer than a sleep, and Windows can wake no other process.
func (r *run[K, V]) awaitOthers(ctx context.Context, awaited []*attempt[K, V]) (again, rest []*attempt[K, V], _ error) {
	const firstPause, mostPause, perKey = 50 * time.Microsecond, time.Millisecond, time.Microsecond
	timer := time.NewTimer(firstPause)
	defer timer.Stop()
	for pause := firstPause; ; pause = min(2*pause, mostPause) {
		before := len(again)
		awaited = slices.DeleteFunc(awaited, func(a *attempt[K, V]) bool {
			over, wanted := a.poll()
			if wanted {
				again = append(again, a)
			}
			return over
		})
		// A batch's leases end one by one, and its keys should be asked for together.
		if len(awaited) == 0 || len(again) > 0 && len(again) == before {
			return again, awaited, nil
		}
		if ctx.Err() != nil {
			r.hastenIfLate(ctx)
			return nil, nil, r.whyEnded(ctx)
		}
		if atomics.Explored {
			new(atomics.Backoff).Wait()
			continue
		}
		timer.Reset(pause + time.Duration(len(awaited))*perKey)
		select {
		case <-timer.C:
		case <-ctx.Done():
		}
	}
}

// poll reports whether an attempt's wait is over, and if so whether its key may still need a load.
func (a *attempt[K, V]) poll() (over, wanted bool) {
	r, f := a.run, a.flight
	fate := r.group.leases.Fate(f.key, a.awaited) // before the look, since a value is stored before its lease ends
	switch {
	case !f.isPending():
		return true, false
	case !r.needs(f):
		a.landNeedless()
		return true, false
	case fate == engine.Stored && !a.passedOver: // but not for this Store, which may have another schema
		a.passedOver = true
	case fate == engine.Ended || fate == engine.Stored: // with nothing stored, so the waiters must not go one after another
		a.want = engine.ToFillNow
	}
	over = fate != engine.Going || !atomics.Explored && !time.Now().Before(a.until)
	return over, over
}

// hasten tells the loads of other processes that a deadline has passed. It comes before the late
// caller returns, since the next call must find them stalled.
func (f *flight[K, V]) hasten(waited time.Duration) {
	if leases := f.group.leases; leases != nil && f.isPending() {
		leases.Hasten(f.key, waited)
	}
}

// hastenIfLate is hasten for a run whose context has ended.
func (r *run[K, V]) hastenIfLate(ctx context.Context) {
	if ctx.Err() == context.DeadlineExceeded {
		for _, a := range r.attempts {
			a.flight.hasten(r.group.options.Timeout)
		}
	}
}

// stands reports whether no other process has outdated f.
func (g *Group[K, V]) stands(f *flight[K, V]) bool {
	return g.leases == nil || !slices.ContainsFunc(f.running(), func(a *attempt[K, V]) bool {
		lease := engine.Lease(a.lease.Load())
		return lease != 0 && !g.leases.Stands(f.key, lease) //guard:join-revoked
	})
}
