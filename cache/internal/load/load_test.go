package load

import (
	"context"
	"maps"
	"testing"
	"time"

	"github.com/offheap/offheap/cache/internal/engine"
	"github.com/offheap/offheap/cache/internal/expiry"
)

// A sharedMap is a Store, with Leases, for one goroutine at a time.
type sharedMap struct {
	values map[int]int
	stands map[uint64]bool // by lease, until its release
	last   uint64
	refuse bool
}

func (m *sharedMap) WholeHash(key int) uint64                     { return uint64(key) }
func (m *sharedMap) Hash(key int) uint64                          { return uint64(key) }
func (m *sharedMap) Remove(key int, _ *engine.Precondition) error { delete(m.values, key); return nil }
func (m *sharedMap) Withdrawn(lease uint64) uint64                { return ^lease }
func (m *sharedMap) Stands(lease uint64) bool                     { return m.stands[lease] }

func (m *sharedMap) Keep(value int) int { return value }

func (m *sharedMap) Look(key int) (int, engine.Revision, expiry.Deadline) {
	return m.values[key], engine.Revision{Version: uint64(m.values[key]), Live: m.values[key] != 0}, expiry.Never
}

func (m *sharedMap) Put(key, value int, _ expiry.Deadline, when *engine.Precondition) (bool, error) {
	_, seen, _ := m.Look(key)
	if !when.Allows(seen) || when.Lease != 0 && !m.stands[when.Lease] {
		return false, nil
	}
	m.values[key] = value
	return true, nil
}

func (m *sharedMap) Acquire(uint64, bool) (uint64, bool) {
	if m.refuse {
		return 0, false
	}
	m.last++
	m.stands[m.last] = true
	return m.last, true
}

func (m *sharedMap) Release(lease uint64) { delete(m.stands, lease) }

func newShared(o Options, clock func() time.Duration) (*Group[int, int], *sharedMap) {
	m := &sharedMap{values: map[int]int{}, stands: map[uint64]bool{}}
	return NewGroup[int, int](&engine.Env{Clock: expiry.NewClock(clock, 0), Counters: engine.NewCounters(false)}, o, m), m
}

// SetSpawn makes f take the place of the go statement until the test ends.
func SetSpawn(t *testing.T, f func(func())) {
	old := spawn
	spawn = f
	t.Cleanup(func() { spawn = old })
}

func TestLeases(t *testing.T) {
	SetSpawn(t, func(f func()) { f() })
	for name, refuse := range map[string]bool{"revoked": false, "refused": true} {
		g, m := newShared(Options{}, nil)
		m.refuse = refuse
		ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
		defer cancel()
		// The loader stands in for a second caller, which would hang if it joined.
		got, err := g.Load(context.Background(), m, 1, func(context.Context, int) (int, time.Duration, error) {
			m.stands[m.last] = false
			second, err := g.Load(ctx, m, 1, func(context.Context, int) (int, time.Duration, error) { return 2, 0, nil })
			return 10 + second, time.Hour, err
		})
		if got != 12 || err != nil || len(m.values) != 0 || !refuse && len(m.stands) != 0 {
			t.Errorf("%s: got %d, %v, with %+v", name, got, err, m)
		}
	}
}

func TestEachKeyOfABatchHasALease(t *testing.T) {
	g, m := newShared(Options{}, nil)
	err := g.LoadBatch(context.Background(), m, []int{1, 2, 3}, func(_ context.Context, _ []int, found func(int, int, time.Duration)) error {
		m.stands[2] = false
		found(1, 10, time.Hour)
		found(2, 20, time.Hour)
		return nil
	}, func(int, int) {})
	if err != nil || !maps.Equal(m.values, map[int]int{1: 10}) || m.last != 3 || len(m.stands) != 0 {
		t.Errorf("got %v, with %+v", err, m)
	}
	m.refuse = true
	err = g.Refresh(context.Background(), m, 1, func(context.Context, int) (int, time.Duration, error) { return 11, time.Hour, nil })
	if err != errNoLease || m.values[1] != 0 {
		t.Errorf("with no lease, Refresh returned %v and left %d", err, m.values[1])
	}
}

func TestDelaysAreBoundedAndNoneIsLost(t *testing.T) {
	const keys, ttl = 3 * numLists * delaysPerList, time.Minute
	var now time.Duration
	g, _ := newShared(Options{RefreshAhead: time.Hour}, func() time.Duration { return now })
	for key := range uint64(keys) {
		g.delayIfShort(key+1, ttl)
	}
	for i := range numLists {
		if n := len(items(g.delays.lists.Load()[i].Load())); n > delaysPerList+1 {
			t.Fatalf("a list has %d delays", n)
		}
	}
	for key := range uint64(keys) {
		if !g.delayed(key+1, ttl) || g.delayed(key+1, ttl/2-1) {
			t.Fatalf("key %d is delayed for the wrong half of its life", key)
		}
	}
	if now = ttl / 2; g.delayed(1, ttl) || g.delayed(keys+1, ttl) {
		t.Error("a delay has outlasted its time")
	}
}
