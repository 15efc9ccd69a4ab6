package cache

import (
	"context"
	"io"
	"time"

	"github.com/offheap/offheap/cache/internal/engine"
	"github.com/offheap/offheap/cache/internal/expiry"
	"github.com/offheap/offheap/cache/internal/log"
)

// upload stores a value that takes time to arrive, unless its key is written meanwhile.
// Where a shared cache cannot tell whether it was, neither value may stay.
func (c *Cache) upload(ctx context.Context, key string, r io.Reader, size int, ttl time.Duration) error {
	l, hash := c.log.Load(), c.keyHash(key)
	u, err := c.loads.BeginUpload(key, hash)
	if err != nil {
		return err
	}
	defer c.loads.EndUpload(u)
	var watched uint64
	if u.When.Unplaced {
		watched = l.Leases().Watch(hash)
	}
	when := u.When
	stored, err := c.log.Load().Upload(ctx, key, r, size, func() expiry.Deadline {
		if when.Unplaced && l.Leases().Watch(hash) != watched {
			when.Unplaced = false // and so the lease does not stand
		}
		return c.clock.After(ttl)
	}, &when)
	if _, overLimit := err.(log.LimitError); overLimit { // and not a reader's error that wraps one
		return c.refuse(key, &engine.Precondition{}, err)
	} else if err != nil || stored {
		return err
	}
	when, needed := c.loads.Withdrawn(u.When)
	if needed { //guard:upload-withdrawn
		return c.removeIf(key, &when)
	}
	return nil
}
