package cache

import (
	"fmt"
	"time"

	"github.com/offheap/offheap/cache/internal/engine"
	"github.com/offheap/offheap/cache/internal/expiry"
)

func errTTL(ttl time.Duration) error { return fmt.Errorf("%w: %v", ErrExpired, ttl) }

// An updater is the part of Update that differs between Cache and Table.
type updater[V any] struct {
	closed func() bool
	read   func() (V, engine.Revision)
	put    func(V, expiry.Deadline, engine.Precondition) (bool, error)
	remove func(engine.Precondition) (bool, error)
}

// update runs f until its result can be committed to the value that it saw.
// The clock is no part of u, whose functions would otherwise escape to the heap.
func update[V any](clock *expiry.Clock, u updater[V], ttl time.Duration, f func(V, bool) (V, Action)) (V, error) {
	var zero V
	for {
		old, seen := u.read()
		if u.closed() {
			return zero, ErrClosed
		}
		unchanged := engine.Precondition{If: engine.Unchanged, Seen: seen, Retries: true}
		value, action := f(old, seen.Live)
		var done bool
		var err error
		switch {
		case action == Keep:
			return old, nil
		case action == Remove:
			value = zero
			done, err = u.remove(unchanged)
		case action != Store && action != Renew:
			err = fmt.Errorf("cache: unknown action %d: use Keep, Store, Remove or Renew", action)
		case seen.Live && action == Store:
			unchanged.KeepsDeadline = true
			done, err = u.put(value, expiry.Never, unchanged)
		case ttl <= 0:
			done, err = u.remove(unchanged)
			if done { // the old value would be stale
				err = errTTL(ttl)
			}
		default:
			done, err = u.put(value, clock.After(ttl), unchanged)
		}
		if err != nil {
			return zero, err
		}
		if done {
			return value, nil
		}
	}
}
