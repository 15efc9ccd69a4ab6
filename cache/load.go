package cache

import (
	"bytes"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/offheap/offheap/cache/internal/engine"
	"github.com/offheap/offheap/cache/internal/expiry"
)

// GetOrLoad appends the key's value to dst, and on a miss calls load for it.
// Callers that miss the same key share one load, and its error, which is not
// cached. The processes of a shared cache share the load too, but not its error.
//
// The value is stored for the TTL that load returns, which may be Forever. It is
// returned without being stored if that TTL is zero or less, if it does not fit,
// or if the key is written or deleted during the load.
//
// A caller whose context ends returns at once, and the load goes on for the
// others. So load's context has the values of the first caller's but not its
// deadline; it is cancelled when no caller is left, after LoadTimeout, by Close,
// and once load has returned. If load panics, so does the caller that started it,
// and the others get an error. It may use the cache. If it would wait for itself,
// by loading its own key directly or through others, that call returns an error
// that names the cycle, provided that it is given load's context. Give work that
// load does not wait for a context that cannot end, such as context.WithoutCancel's.
//
// A load may have stalled once any caller's deadline has passed, or after ten
// seconds. Another caller then starts a load beside it, and so on at doubling
// intervals. The first to succeed serves every caller and cancels the rest.
//
// With RefreshAhead, a hit on a value that is about to expire also starts one
// reload, as by Refresh, and does not wait for it. If that fails or panics, the
// old value stays, and the next try waits for up to a second.
//
// With SingleOwner, load runs in the caller's goroutine under the caller's
// context.
func (c *Cache) GetOrLoad(ctx context.Context, dst []byte, key string, load func(ctx context.Context, key string) ([]byte, time.Duration, error)) ([]byte, error) {
	if dst, left, ok := c.GetTTL(dst, key); ok {
		if left < c.loads.RefreshAhead() && c.loads.WantsReload(key, c.keyHash(key), c.log.Load().WholeHash(key), left) {
			c.loads.Reload(ctx, cacheLoads{c}, strings.Clone(key), left, load)
		}
		return dst, nil
	}
	value, err := c.loads.Load(ctx, cacheLoads{c}, strings.Clone(key), load)
	return append(dst, value...), err
}

// Refresh calls load now, whatever the cache holds, and waits until its value is
// stored. It joins no earlier load, and none can overwrite its value. Readers get
// the old value meanwhile, and those that miss share this load.
//
// If load fails, the old value stays. If the key is written or deleted meanwhile,
// that wins, and Refresh returns nil. A TTL of zero or less removes the old value,
// and so does a new one that returns ErrTooLarge. The other rules are GetOrLoad's.
func (c *Cache) Refresh(ctx context.Context, key string, load func(ctx context.Context, key string) ([]byte, time.Duration, error)) error {
	return c.loads.Refresh(ctx, cacheLoads{c}, strings.Clone(key), load)
}

// GetOrLoadBatch is like GetBatch, but calls load once with the keys that are
// missing, each once, leaving out those that another call is already loading. It
// waits for those afterwards. Only a key whose load stalls, brings nothing in another
// process, or is stored and removed again during the call, needs a second load. It panics if values
// is shorter than keys.
//
// load calls found for each key that has a value. found copies the value, stores
// it as GetOrLoad would, and may be called concurrently. It ignores other keys, a
// key's second value, and calls after load has returned.
//
// A key that is not reported is nil in values, here and in any batch that was
// waiting for it; a GetOrLoad that was waiting loads it itself. With an error,
// values still has the hits and what was reported. The other rules are
// GetOrLoad's, except that a hit starts no reload.
func (c *Cache) GetOrLoadBatch(ctx context.Context, dst []byte, keys []string, values [][]byte,
	load func(ctx context.Context, missing []string, found func(key string, value []byte, ttl time.Duration)) error,
) ([]byte, error) {
	dst = c.GetBatch(dst, keys, values)
	var m misses[string]
	for i, key := range keys {
		if values[i] == nil {
			m.add(strings.Clone(key), i)
		}
	}
	if m.keys == nil {
		return dst, nil
	}
	err := c.loads.LoadBatch(ctx, cacheLoads{c}, m.keys, load, func(miss int, value []byte) {
		for _, i := range m.places[miss] {
			dst = append(dst, value...)
			values[i] = slices.Clip(dst[len(dst)-len(value):])
			if values[i] == nil {
				values[i] = []byte{}
			}
		}
	})
	return dst, err
}

// GetOrLoad returns the key's value, and on a miss calls load for it. See
// [Cache.GetOrLoad] for the rules.
func (t *Table[K, V]) GetOrLoad(ctx context.Context, key K, load func(ctx context.Context, key K) (V, time.Duration, error)) (V, error) {
	if ahead := t.loads.RefreshAhead(); ahead == 0 {
		if value, ok := t.Get(key); ok {
			return value, nil
		}
	} else if value, left, ok := t.GetTTL(key); ok {
		if left < ahead && t.loads.WantsReload(key, t.keyHash(key), t.current.Load().WholeHash(&key), left) {
			t.loads.Reload(ctx, tableLoads[K, V]{t}, key, left, load)
		}
		return value, nil
	}
	return t.loads.Load(ctx, tableLoads[K, V]{t}, key, load)
}

// Refresh calls load now, and waits until its value is stored. See [Cache.Refresh]
// for the rules. It returns ErrFull if there was no room for the value.
func (t *Table[K, V]) Refresh(ctx context.Context, key K, load func(ctx context.Context, key K) (V, time.Duration, error)) error {
	return t.loads.Refresh(ctx, tableLoads[K, V]{t}, key, load)
}

// GetOrLoadBatch is like GetBatch, but calls load once with the keys that are
// missing. found[i] is false for a key that it does not report. See
// [Cache.GetOrLoadBatch] for the rules.
func (t *Table[K, V]) GetOrLoadBatch(ctx context.Context, keys []K, values []V, found []bool,
	load func(ctx context.Context, missing []K, found func(key K, value V, ttl time.Duration)) error,
) error {
	t.GetBatch(keys, values, found)
	var m misses[K]
	for i, key := range keys {
		if !found[i] {
			m.add(key, i)
		}
	}
	if m.keys == nil {
		return nil
	}
	return t.loads.LoadBatch(ctx, tableLoads[K, V]{t}, m.keys, load, func(miss int, value V) {
		for _, i := range m.places[miss] {
			values[i], found[i] = value, true
		}
	})
}

// misses are the distinct keys that a batch missed, and where in it each stands.
type misses[K comparable] struct {
	keys   []K
	places [][]int
	index  map[K]int // into both
}

func (m *misses[K]) add(key K, place int) {
	if i, ok := m.index[key]; ok {
		m.places[i] = append(m.places[i], place)
		return
	}
	if m.index == nil {
		m.index = map[K]int{}
	}
	m.index[key] = len(m.keys)
	m.keys, m.places = append(m.keys, key), append(m.places, []int{place})
}

// cacheLoads and tableLoads show a load.Group what it needs, without exporting it.
type cacheLoads struct{ c *Cache }

func (s cacheLoads) Hash(key string) uint64 { return s.c.keyHash(key) }

func (s cacheLoads) WholeHash(key string) uint64 { return s.c.log.Load().WholeHash(key) }

func (cacheLoads) Keep(value []byte) []byte { return bytes.Clone(value) }

func (s cacheLoads) Look(key string) ([]byte, engine.Revision, expiry.Deadline) {
	return s.c.lookAt(nil, key)
}

func (s cacheLoads) Put(key string, value []byte, due expiry.Deadline, when *engine.Precondition) (bool, error) {
	return s.c.putIf(key, value, due, when)
}

func (s cacheLoads) Remove(key string, when *engine.Precondition) error {
	return s.c.removeIf(key, when)
}

type tableLoads[K comparable, V any] struct{ t *Table[K, V] }

func (s tableLoads[K, V]) Hash(key K) uint64 { return s.t.keyHash(key) }

func (s tableLoads[K, V]) WholeHash(key K) uint64 { return s.t.current.Load().WholeHash(&key) }

func (tableLoads[K, V]) Keep(value V) V { return value }

func (s tableLoads[K, V]) Look(key K) (V, engine.Revision, expiry.Deadline) { return s.t.lookAt(key) }

func (s tableLoads[K, V]) Put(key K, value V, due expiry.Deadline, when *engine.Precondition) (bool, error) {
	return s.t.putIf(key, value, due, when)
}

func (s tableLoads[K, V]) Remove(key K, when *engine.Precondition) error {
	return s.t.removeIf(key, when)
}
