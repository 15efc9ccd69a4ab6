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
func (c *Cache) upload(ctx context.Context, key string, r io.Reader, size int, ttl time.Duration) error {
	l := c.log.Load()
	u, err := c.loads.BeginUpload(key, c.keyHash(key))
	if err != nil {
		return err
	}
	defer c.loads.EndUpload(u)
	when := u.When
	if l.Shared() {
		grant, err := l.Leases().Acquire(key, engine.ToUpload)
		if err != nil {
			return c.refuse(key, err)
		}
		when.Lease = grant.Lease
		defer l.Leases().Release(key, grant.Lease)
	}
	_, err = c.log.Load().Upload(ctx, key, r, size, func() expiry.Deadline { return c.clock.After(ttl) }, &when)
	if _, overLimit := err.(log.LimitError); overLimit { // and not a reader's error that wraps one
		return c.refuse(key, err)
	}
	return err
}
