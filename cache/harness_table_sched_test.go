//go:build sched

package cache

import (
	"context"
	"fmt"
	"iter"
	"time"

	"github.com/offheap/offheap/cache/internal/table"
)

// An entryLayout says how large a tiny Table's values are.
type entryLayout uint8

const (
	inSlots entryLayout = iota
	inNodes
	oneWord // which is overwritten in place
)

// A tinyValue repeats one word, which has the item's id and its key.
type tinyValue interface {
	[1]uint64 | [2]uint64 | [3]uint64
}

type tinyTable[V tinyValue] struct {
	*Table[[25]byte, V]
	keys spread
}

var _ resizable = tinyTable[[1]uint64]{}

func (y tiny) openTable(s settings, removed func(int, Cause)) subject {
	switch y.layout {
	case inNodes:
		return openTinyTable[[3]uint64](y, s, removed)
	case oneWord:
		return openTinyTable[[1]uint64](y, s, removed)
	}
	return openTinyTable[[2]uint64](y, s, removed)
}

func openTinyTable[V tinyValue](y tiny, s settings, removed func(int, Cause)) subject {
	o := TableOptions[[25]byte, V]{
		MaxEntries: y.entries, NoEvict: y.noEvict, Policy: s.policy, Hash: s.hash, Clock: s.clock, Memory: s.memory,
	}
	if !y.silent {
		o.OnRemove = func(k [25]byte, v V, cause Cause) { removed(wordsID(int(k[24]), v, true), cause) }
	}
	shape := table.Shape{Lanes: max(1, y.lanes), Slots: y.slots, Credits: y.credits, NearWrap: y.nearWrap}
	if y.keys == twoBuckets {
		shape.Homes = 2
	}
	return tinyTable[V]{orPanic(newTable(o, shape)), y.keys}
}

func itemWords[V tinyValue](key, id int) (v V) {
	for i := range len(v) {
		v[i] = uint64(key<<16 | id)
	}
	return v
}

func wordsID[V tinyValue](key int, v V, found bool) int {
	id := int(uint16(v[0]))
	if found && (id == 0 || v != itemWords[V](key, id)) || !found && v != *new(V) {
		panic(fmt.Sprintf("key %d, found %v: wrong value %x", key, found, v))
	}
	return id
}

func (t tinyTable[V]) getTTL(key int) (int, time.Duration) {
	v, ttl, ok := t.GetTTL(t.keys.name(key))
	return wordsID(key, v, ok), ttl
}

func (t tinyTable[V]) getBatch(keys []int) (ids []int) {
	names, values, found := make([][25]byte, len(keys)), make([]V, len(keys)), make([]bool, len(keys))
	for i, key := range keys {
		names[i] = t.keys.name(key)
	}
	t.GetBatch(names, values, found)
	for i, key := range keys {
		ids = append(ids, wordsID(key, values[i], found[i]))
	}
	return ids
}

func (t tinyTable[V]) getOrLoad(key int, load func() item) (int, error) {
	v, err := t.GetOrLoad(context.Background(), t.keys.name(key), func(context.Context, [25]byte) (V, time.Duration, error) {
		return itemWords[V](key, load().id), Forever, nil
	})
	return wordsID(key, v, err == nil), err
}

func (t tinyTable[V]) setTTL(key int, v item, ttl time.Duration) error {
	return t.SetTTL(t.keys.name(key), itemWords[V](key, v.id), ttl)
}

func (t tinyTable[V]) setIfAbsent(key int, v item, ttl time.Duration) (bool, error) {
	return t.SetIfAbsent(t.keys.name(key), itemWords[V](key, v.id), ttl)
}

func (t tinyTable[V]) swap(key int, v item, ttl time.Duration, a Action) (old int, err error) {
	_, err = t.Update(t.keys.name(key), ttl, func(was V, found bool) (V, Action) {
		old = wordsID(key, was, found)
		return itemWords[V](key, v.id), a
	})
	return old, err
}

func (t tinyTable[V]) touch(key int, ttl time.Duration) bool { return t.Touch(t.keys.name(key), ttl) }
func (t tinyTable[V]) delete(key int) bool                   { return t.Delete(t.keys.name(key)) }

func (t tinyTable[V]) all() iter.Seq2[int, int] {
	return func(yield func(int, int) bool) {
		t.All()(func(k [25]byte, v V) bool { return yield(int(k[24]), wordsID(int(k[24]), v, true)) })
	}
}

func (t tinyTable[V]) resize(entries int) error { return t.Resize(entries) }
func (t tinyTable[V]) has(key int) bool         { return t.Has(t.keys.name(key)) }
func (t tinyTable[V]) purge(key int) {
	t.DeleteFunc(func(k [25]byte) bool { return int(k[24]) == key })
}

func (t tinyTable[V]) getAndTouch(key int, ttl time.Duration) int {
	v, ok := t.GetAndTouch(t.keys.name(key), ttl)
	return wordsID(key, v, ok)
}
