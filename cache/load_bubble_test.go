//go:build go1.25 && !sched

package cache_test

// The tests of loads that involve time run in a bubble, whose clock is exact. A
// bubble also fails if a goroutine is left in it. This file has what they share.

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"
)

var errSource = errors.New("the source is down")

// A loadingStore is a store with the rest of the calls that load.
type loadingStore interface {
	store
	refresh(ctx context.Context, key uint64, load loadFunc) error
	// loadBatch returns 0 for a key with no value.
	loadBatch(ctx context.Context, keys []uint64, load batchFunc) ([]uint64, error)
}

type (
	foundFunc = func(key, value uint64, ttl time.Duration)
	batchFunc = func(ctx context.Context, missing []uint64, found foundFunc) error
)

// inBubble runs a test on a Cache and on a Table.
func inBubble(t *testing.T, c config, test func(*testing.T, loadingStore)) {
	forBoth(t, func(t *testing.T, open opener) {
		synctest.Test(t, func(t *testing.T) {
			c.entries = max(c.entries, 100)
			test(t, open(t, c).(loadingStore))
		})
	})
}

// loadAfter returns a loader that takes so long, unless it is cancelled.
func loadAfter(d time.Duration, value uint64, ttl time.Duration, err error) loadFunc {
	return func(ctx context.Context) (uint64, time.Duration, error) {
		select {
		case <-time.After(d):
			return value, ttl, err
		case <-ctx.Done():
			return 0, 0, ctx.Err()
		}
	}
}

var stall = loadAfter(1000*time.Hour, 0, 0, nil)

// pass lets time go by, and everything that is due happen.
func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func within(t *testing.T, d time.Duration) context.Context {
	ctx, cancel := context.WithTimeout(context.Background(), d)
	t.Cleanup(cancel)
	return ctx
}

func (s tableStore) refresh(ctx context.Context, key uint64, load loadFunc) error {
	return s.Refresh(ctx, wide(key), func(ctx context.Context, k tableKey) (tableValue, time.Duration, error) {
		value, ttl, err := load(ctx)
		return vouch(k[3], value), ttl, err
	})
}

func (s *cacheStore) refresh(ctx context.Context, key uint64, load loadFunc) error {
	return s.Refresh(ctx, s.key(key), func(ctx context.Context, k string) ([]byte, time.Duration, error) {
		value, ttl, err := load(ctx)
		return s.encode(s.number(k), value), ttl, err
	})
}

func convert[A, B any](from []A, f func(A) B) (to []B) {
	for _, a := range from {
		to = append(to, f(a))
	}
	return to
}

func (s tableStore) loadBatch(ctx context.Context, keys []uint64, load batchFunc) (got []uint64, err error) {
	values, found := make([]tableValue, len(keys)), make([]bool, len(keys))
	err = s.GetOrLoadBatch(ctx, convert(keys, wide), values, found, func(ctx context.Context, missing []tableKey, found func(tableKey, tableValue, time.Duration)) error {
		return load(ctx, convert(missing, func(k tableKey) uint64 { return k[3] }), func(key, value uint64, ttl time.Duration) {
			found(wide(key), vouch(key, value), ttl)
		})
	})
	for i, key := range keys {
		got = append(got, values[i].of(key, found[i]))
	}
	return got, err
}

func (s *cacheStore) loadBatch(ctx context.Context, keys []uint64, load batchFunc) (got []uint64, err error) {
	values := make([][]byte, len(keys))
	dst, err := s.GetOrLoadBatch(ctx, []byte("dst"), convert(keys, s.key), values, func(ctx context.Context, missing []string, found func(string, []byte, time.Duration)) error {
		return load(ctx, convert(missing, s.number), func(key, value uint64, ttl time.Duration) {
			b := s.encode(key, value)
			found(s.key(key), b, ttl)
			clear(b) // found must have copied it
		})
	})
	after(dst)
	for i, key := range keys {
		got = append(got, s.decode(key, values[i], values[i] != nil))
	}
	return got, err
}
