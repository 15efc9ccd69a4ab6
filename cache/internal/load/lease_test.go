//go:build go1.25 && !sched

package load

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/offheap/offheap/cache/internal/engine"
	"github.com/offheap/offheap/cache/internal/expiry"
	"github.com/offheap/offheap/internal/atomics"
	"github.com/offheap/offheap/internal/stripe"
)

// A slowStore has one key and one lease, and a write that takes a minute.
type slowStore struct {
	Store[int, int]
	Leases[int]
	leased, stored atomic.Bool
}

func (*slowStore) Hash(int) uint64      { return 1 }
func (*slowStore) WholeHash(int) uint64 { return 1 }
func (*slowStore) Keep(value int) int   { return value }

func (s *slowStore) Put(int, int, expiry.Deadline, *engine.Precondition) (bool, error) {
	time.Sleep(time.Minute)
	s.stored.Store(s.leased.Swap(false))
	return s.stored.Load(), nil
}

func (s *slowStore) Acquire(int, engine.Want) (engine.Grant, error) {
	s.leased.Store(true)
	return engine.Grant{Lease: 1}, nil
}

func (s *slowStore) Release(int, engine.Lease) { s.leased.Store(false) }

func TestATimeoutLeavesItsLeaseToAValueThatIsBeingStored(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, words := new(slowStore), make([]atomics.Int64, stripe.RowWords(engine.NumCounters))
		env := engine.Env{Clock: expiry.NewClock(nil, 0), Counters: stripe.NewCounters(words, engine.NumCounters, atomics.Shared)}
		err := NewGroup[int, int](&env, Options{Timeout: time.Second}, s).Refresh(t.Context(), s, 0,
			func(context.Context, int) (int, time.Duration, error) { return 1, time.Hour, nil })
		if err != nil || !s.stored.Load() {
			t.Errorf("Refresh returned %v, and has stored: %v", err, s.stored.Load())
		}
	})
}
