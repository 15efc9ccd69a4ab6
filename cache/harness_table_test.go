package cache_test

import (
	"context"
	"fmt"
	"iter"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/offheap/offheap/cache"
)

// The keys of both stores differ only past their first 24 bytes, so PrefixHash
// gives them all one hash.
type (
	tableKey   [4]uint64
	tableValue struct{ value, key, check uint64 }
)

type tableStore struct {
	*cache.Table[tableKey, tableValue]
}

func (s tableStore) Get(key uint64) (uint64, bool) {
	v, ok := s.Table.Get(wide(key))
	return v.of(key, ok), ok
}

func (s tableStore) Peek(key uint64) (uint64, bool) {
	v, ok := s.Table.Peek(wide(key))
	return v.of(key, ok), ok
}

func (s tableStore) GetTTL(key uint64) (uint64, time.Duration, bool) {
	v, ttl, ok := s.Table.GetTTL(wide(key))
	return v.of(key, ok), ttl, ok
}

func (s tableStore) GetBatch(keys, values []uint64, found []bool) {
	wideKeys, vs := make([]tableKey, len(keys)), make([]tableValue, len(keys))
	for i, key := range keys {
		wideKeys[i], vs[i].check = wide(key), 1
	}
	s.Table.GetBatch(wideKeys, vs, found)
	for i, key := range keys {
		values[i] = vs[i].of(key, found[i])
	}
}

func (s tableStore) GetOrLoad(ctx context.Context, key uint64, load loadFunc) (uint64, error) {
	v, err := s.Table.GetOrLoad(ctx, wide(key), func(ctx context.Context, k tableKey) (tableValue, time.Duration, error) {
		value, ttl, err := load(ctx)
		return vouch(k[3], value), ttl, err
	})
	return v.of(key, err == nil), err
}

func (s tableStore) Set(key, value uint64) error { return s.Table.Set(wide(key), vouch(key, value)) }

func (s tableStore) SetTTL(key, value uint64, ttl time.Duration) error {
	return s.Table.SetTTL(wide(key), vouch(key, value), ttl)
}

func (s tableStore) SetIfAbsent(key, value uint64, ttl time.Duration) (bool, error) {
	return s.Table.SetIfAbsent(wide(key), vouch(key, value), ttl)
}

func (s tableStore) Update(key uint64, ttl time.Duration, f func(uint64, bool) (uint64, cache.Action)) (uint64, error) {
	v, err := s.Table.Update(wide(key), ttl, func(old tableValue, found bool) (tableValue, cache.Action) {
		value, action := f(old.of(key, found), found)
		return vouch(key, value), action
	})
	return v.of(key, v != tableValue{}), err
}

func (s tableStore) Touch(key uint64, ttl time.Duration) bool { return s.Table.Touch(wide(key), ttl) }

func (s tableStore) Delete(key uint64) bool { return s.Table.Delete(wide(key)) }

func (s tableStore) All() iter.Seq2[uint64, uint64] {
	return func(yield func(uint64, uint64) bool) {
		for k, v := range s.Table.All() {
			if !yield(k[3], v.of(k[3], true)) {
				return
			}
		}
	}
}

func (s tableStore) has(key uint64) bool { return s.Has(wide(key)) }

func (s tableStore) resize(entries int) error { return s.Resize(entries) }

func (s tableStore) stream(key uint64) (uint64, bool) { return s.Get(key) }

func (s tableStore) keys() iter.Seq[uint64] {
	return func(yield func(uint64) bool) { s.Keys()(func(k tableKey) bool { return yield(k[3]) }) }
}

func (s tableStore) getAndTouch(key uint64, ttl time.Duration) (uint64, bool) {
	v, ok := s.GetAndTouch(wide(key), ttl)
	return v.of(key, ok), ok
}

func (s tableStore) inFamily(key, of uint64) bool {
	return strings.HasPrefix(strconv.FormatUint(key, 10), strconv.FormatUint(of, 10))
}

func (s tableStore) purge(key uint64) int {
	return s.DeleteFunc(func(k tableKey) bool { return s.inFamily(k[3], key) })
}

func (s tableStore) refresh(ctx context.Context, key uint64, load loadFunc) error {
	return s.Refresh(ctx, wide(key), func(ctx context.Context, k tableKey) (tableValue, time.Duration, error) {
		value, ttl, err := load(ctx)
		return vouch(k[3], value), ttl, err
	})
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

func openTable(t testing.TB, c config) store {
	o := cache.TableOptions[tableKey, tableValue]{
		MaxEntries: c.entries, NoEvict: c.noEvict, Policy: c.policy, Uselessness: c.uselessness, Hash: c.hash(),
		SingleOwner: c.singleOwner, Clock: c.clock.option(), Memory: c.memory,
		LoadTimeout: c.loadTimeout, RefreshAhead: c.refreshAhead, MaxReloads: c.maxReloads,
	}
	if c.onRemove != nil {
		o.OnRemove = func(k tableKey, v tableValue, cause cache.Cause) { c.onRemove(k[3], v.of(k[3], true), cause) }
	}
	return tableStore{newTable(t, o)}
}

func wide(key uint64) tableKey { return tableKey{3: key} }

func vouch(key, value uint64) tableValue { return tableValue{value, key, scramble(key ^ value)} }

func (v tableValue) of(key uint64, found bool) uint64 {
	if found && v != vouch(key, v.value) || !found && v != (tableValue{}) {
		panic(fmt.Sprintf("key %d, found %v: wrong value %v", key, found, v))
	}
	return v.value
}

// A numbers is a Table whose entries lie in their slots. Those of a tableStore lie in nodes.
type numbers = cache.Table[uint64, uint64]

// A resizer is either.
type resizer interface {
	numberMap
	Resize(int) error
	Cap() int
}

func forLayouts(t *testing.T, test func(t *testing.T, open func(config) resizer)) {
	t.Run("nodes", func(t *testing.T) { test(t, func(c config) resizer { return openTable(t, c).(tableStore) }) })
	t.Run("slots", func(t *testing.T) { test(t, func(c config) resizer { return openNumbers(t, c) }) })
}

func openNumbers(t testing.TB, c config) *numbers {
	return newTable(t, cache.TableOptions[uint64, uint64]{
		MaxEntries: c.entries, NoEvict: c.noEvict, Policy: c.policy, SingleOwner: c.singleOwner,
		OnRemove: c.onRemove, Clock: c.clock.option(), Memory: c.memory,
	})
}

func pourKeys(t testing.TB, s numberMap, from, to uint64) {
	for key := from; key < to; key++ {
		must(t, s.Set(key, ^key))
	}
}

func keysHeld(s numberMap, from, to uint64) (n uint64) {
	for key := from; key < to; key++ {
		if value, ok := s.Peek(key); ok && value == ^key {
			n++
		}
	}
	return n
}
