//go:build sched

package cache

import (
	"context"
	"fmt"
	"iter"
	"time"

	"github.com/offheap/offheap/cache/internal/table"
)

type tinyTable struct {
	*Table[[25]byte, [3]int]
	keys spread
}

func (y tiny) openTable(s settings, removed func(int, Cause)) subject {
	o := TableOptions[[25]byte, [3]int]{
		MaxEntries: y.entries, NoEvict: y.noEvict, Policy: s.policy, Hash: s.hash, Clock: s.clock, Memory: s.memory,
	}
	if !y.silent {
		o.OnRemove = func(k [25]byte, v [3]int, cause Cause) { removed(wordsID(int(k[24]), v, true), cause) }
	}
	inner := table.Options[[25]byte, [3]int]{Lanes: max(1, y.lanes)}
	if y.keys == twoBuckets {
		inner.Buckets = 2
	}
	t := orPanic(newTable(o, inner))
	return tinyTable{t, y.keys}
}

func itemWords(key, id int) [3]int { return [3]int{id, key, ^id} }

func wordsID(key int, v [3]int, found bool) int {
	if found && (v[0] == 0 || v != itemWords(key, v[0])) || !found && v != [3]int{} {
		panic(fmt.Sprintf("key %d, found %v: wrong value %v", key, found, v))
	}
	return v[0]
}

func (t tinyTable) getTTL(key int) (int, time.Duration) {
	v, ttl, ok := t.GetTTL(t.keys.name(key))
	return wordsID(key, v, ok), ttl
}

func (t tinyTable) getBatch(keys []int) (ids []int) {
	names, values, found := make([][25]byte, len(keys)), make([][3]int, len(keys)), make([]bool, len(keys))
	for i, key := range keys {
		names[i] = t.keys.name(key)
	}
	t.GetBatch(names, values, found)
	for i, key := range keys {
		ids = append(ids, wordsID(key, values[i], found[i]))
	}
	return ids
}

func (t tinyTable) getOrLoad(key int, load func() item) (int, error) {
	v, err := t.GetOrLoad(context.Background(), t.keys.name(key), func(context.Context, [25]byte) ([3]int, time.Duration, error) {
		return itemWords(key, load().id), Forever, nil
	})
	return wordsID(key, v, err == nil), err
}

func (t tinyTable) setTTL(key int, v item, ttl time.Duration) error {
	return t.SetTTL(t.keys.name(key), itemWords(key, v.id), ttl)
}

func (t tinyTable) setIfAbsent(key int, v item, ttl time.Duration) (bool, error) {
	return t.SetIfAbsent(t.keys.name(key), itemWords(key, v.id), ttl)
}

func (t tinyTable) swap(key int, v item, ttl time.Duration, a Action) (old int, err error) {
	_, err = t.Update(t.keys.name(key), ttl, func(was [3]int, found bool) ([3]int, Action) {
		old = wordsID(key, was, found)
		return itemWords(key, v.id), a
	})
	return old, err
}

func (t tinyTable) touch(key int, ttl time.Duration) bool { return t.Touch(t.keys.name(key), ttl) }
func (t tinyTable) delete(key int) bool                   { return t.Delete(t.keys.name(key)) }

func (t tinyTable) all() iter.Seq2[int, int] {
	return func(yield func(int, int) bool) {
		t.All()(func(k [25]byte, v [3]int) bool { return yield(int(k[24]), wordsID(int(k[24]), v, true)) })
	}
}
