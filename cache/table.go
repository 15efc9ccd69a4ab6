package cache

import (
	"cmp"
	"time"

	"github.com/offheap/offheap/cache/internal/engine"
	"github.com/offheap/offheap/cache/internal/expiry"
	"github.com/offheap/offheap/cache/internal/load"
	"github.com/offheap/offheap/cache/internal/table"
	"github.com/offheap/offheap/internal/layout"
)

// A Table maps fixed-size, pointer-free keys to such values. Keys are equal when
// == says so. Its methods are safe for concurrent use, unless SingleOwner is set.
// The zero Table behaves as a closed one.
type Table[K comparable, V any] struct {
	current engine.Current[table.Engine[K, V], *table.Engine[K, V]]
	loads   *load.Group[K, V]
}

// These instances let users' packages inline the engine's helpers. See package table.
var _, _ = NewTable[[32]byte, uintptr], NewTable[[5]byte, [64]byte]

// NewTable returns an empty table. It maps memory for all the entries at once. On Linux a
// large table's index is resident from the start. Other pages become so as they are used.
func NewTable[K comparable, V any](o TableOptions[K, V]) (*Table[K, V], error) {
	return newTable(o, table.Shape{})
}

// newTable takes a shape too, which only tests set.
func newTable[K comparable, V any](o TableOptions[K, V], shape table.Shape) (*Table[K, V], error) {
	s := o.settings()
	if err := s.check(); err != nil {
		return nil, err
	}
	if err := layout.Check[K](); err != nil {
		return nil, engine.Invalid("key type: %w", err)
	}
	if err := layout.Check[V](); err != nil {
		return nil, engine.Invalid("value type: %w", err)
	}
	inner := table.Options[K, V]{Env: s.env(), NoEvict: o.NoEvict, Shape: shape}
	inner.Loads = load.NewGroup[K, V](&inner.Env, s.loads, nil)
	if onRemove := o.OnRemove; onRemove != nil {
		inner.OnRemove = func(key K, value V, cause engine.Cause) { onRemove(key, value, Cause(cause)) }
	}
	e, err := table.New(inner, o.MaxEntries)
	if err != nil {
		return nil, err
	}
	t := &Table[K, V]{loads: inner.Loads}
	t.current.Store(e)
	return t, nil
}

// Get returns the key's value, if it has one that has not expired. It is
// lock-free.
func (t *Table[K, V]) Get(key K) (value V, ok bool) { return table.Get(&t.current.Pointer, &key) }

// Peek is like Get, but neither the policy nor the statistics count it.
func (t *Table[K, V]) Peek(key K) (value V, ok bool) {
	ok = t.current.Load().Read(&key, &value, engine.Look, nil).Left > 0
	return value, ok
}

// Has reports whether Peek would find a value, and copies none.
func (t *Table[K, V]) Has(key K) bool {
	return t.current.Load().Read(&key, nil, engine.Look, nil).Left > 0
}

// GetTTL is like Get, and also returns the time that the value has left, which
// is positive, or Forever.
func (t *Table[K, V]) GetTTL(key K) (value V, ttl time.Duration, ok bool) {
	ttl = t.current.Load().Read(&key, &value, engine.Request, nil).Left
	return value, ttl, ttl > 0
}

// GetBatch is a Get of each key, into values[i] and found[i], that overlaps
// their cache misses. The batch is not one atomic read. It panics if values or
// found is shorter than keys.
func (t *Table[K, V]) GetBatch(keys []K, values []V, found []bool) {
	if len(values) < len(keys) || len(found) < len(keys) {
		panic("cache: GetBatch has more keys than places for results")
	}
	table.GetBatch(&t.current.Pointer, keys, values, found)
}

// Set stores the value with no expiry, replacing any other and its TTL. Like all
// writes, it can wait for another: docs/guarantees.md says when.
func (t *Table[K, V]) Set(key K, value V) error {
	return table.Set(&t.current.Pointer, &key, &value, Forever)
}

// SetTTL is like Set for a value that expires after ttl. A ttl of zero or less
// returns ErrExpired and removes the key's old value, which would be stale.
func (t *Table[K, V]) SetTTL(key K, value V, ttl time.Duration) error {
	if ttl > 0 {
		return table.Set(&t.current.Pointer, &key, &value, ttl)
	}
	if _, _, err := t.current.Load().Remove(&key, nil); err != nil {
		return err
	}
	return errTTL(ttl)
}

// SetIfAbsent is like SetTTL, but never disturbs a live value. It reports whether
// it stored this one.
func (t *Table[K, V]) SetIfAbsent(key K, value V, ttl time.Duration) (stored bool, err error) {
	e := t.current.Load()
	if e == nil {
		return false, ErrClosed
	}
	if ttl <= 0 {
		return false, cmp.Or(t.removeIf(key, &engine.IfAbsent), errTTL(ttl))
	}
	return e.Put(&key, &value, e.Env.Clock.After(ttl), &engine.IfAbsent)
}

// Update changes one key atomically, and returns the value that it then has. See
// [Cache.Update] for the rules.
func (t *Table[K, V]) Update(key K, ttl time.Duration, f func(old V, found bool) (V, Action)) (V, error) {
	e := t.current.Load()
	if e == nil {
		return *new(V), ErrClosed
	}
	return update(&e.Env.Clock, updater[V]{
		closed: func() bool { return e.Closed() },
		read: func() (V, engine.Revision) {
			value, seen, _ := t.lookAt(key)
			return value, seen
		},
		put: func(value V, due expiry.Deadline, when engine.Precondition) (bool, error) {
			return e.Put(&key, &value, due, &when)
		},
		remove: func(when engine.Precondition) (bool, error) {
			allowed, _, err := e.Remove(&key, &when)
			return allowed, err
		},
	}, ttl, f)
}

// Touch makes a live entry expire after ttl, or never for Forever, and reports
// whether there was one. With a ttl of zero or less, it is Delete. See
// [Cache.Touch] for a deadline that passes during the call.
func (t *Table[K, V]) Touch(key K, ttl time.Duration) bool {
	if ttl <= 0 {
		return t.Delete(key)
	}
	return t.current.Load().Touch(&key, nil, ttl)
}

// GetAndTouch is Get and Touch in one atomic step, for entries that should last
// until they go unused. Unlike Get, it can wait as Set does.
func (t *Table[K, V]) GetAndTouch(key K, ttl time.Duration) (value V, ok bool) {
	if ttl <= 0 {
		ok = t.current.Load().Take(&key, &value)
	} else {
		ok = t.current.Load().Touch(&key, &value, ttl)
	}
	return value, ok
}

// Delete removes the key, and reports whether a Get would have hit.
func (t *Table[K, V]) Delete(key K) bool {
	_, cause, _ := t.current.Load().Remove(&key, nil)
	return cause == engine.Deleted
}

// Len returns the number of entries. It counts expired ones until they are
// reclaimed.
func (t *Table[K, V]) Len() int {
	entries, _ := t.current.Load().Size()
	return entries
}

// Cap returns MaxEntries, as NewTable or Resize last set it. After Close it is 0.
func (t *Table[K, V]) Cap() int { return t.current.Load().Cap() }

// Stats returns the table's statistics.
func (t *Table[K, V]) Stats() Stats {
	e := t.current.Load()
	entries, mapped := e.Size()
	if mapped == 0 {
		return Stats{}
	}
	s := statsOf(e.Count)
	s.Entries, s.BytesUsed, s.BytesMapped = int64(entries), int64(entries)*(sizeOf[K]()+sizeOf[V]()), mapped
	return s
}

// Resize changes MaxEntries while other goroutines go on reading and writing. No
// read misses because its entry is moving, and entries keep their TTLs.
//
// Growing loses nothing. Shrinking keeps the entries with the most hits, and then
// the newest; it evicts the rest, and their memory has gone when it returns. A
// NoEvict table with more live entries than would fit returns ErrFull. That, a bad
// size and a mapping that the OS refuses leave the table as it was.
func (t *Table[K, V]) Resize(maxEntries int) error {
	e := t.current.Load()
	if e.Closed() {
		return ErrClosed
	}
	if err := table.CheckCapacity(maxEntries); err != nil {
		return err
	}
	if t.Len() > maxEntries {
		if live := 0; e.NoEvict {
			for range t.Keys() {
				live++
			}
			if live > maxEntries {
				return table.TooMany(live, maxEntries)
			}
		}
		e.DeleteExpired()
	}
	return t.current.Resize(func(e *table.Engine[K, V]) error { return e.Seal(maxEntries) })
}

// Reset empties the table in one atomic step and gives its memory back to the OS. The
// table goes on working, and Stats goes on counting. Reset calls no OnRemove, and
// keeps out the loads that are under way. If it cannot map the new memory, it changes
// nothing.
func (t *Table[K, V]) Reset() error {
	return t.current.Reset(func(e *table.Engine[K, V]) (*table.Engine[K, V], error) {
		fresh, err := e.Fresh()
		if err == nil {
			t.loads.OutdateAll()
		}
		return fresh, err
	})
}

// Close gives the table's memory back to the OS. See [Cache.Close].
func (t *Table[K, V]) Close() error {
	defer t.loads.Close()
	return t.current.Close()
}

// keyHash, lookAt, putIf and removeIf are what loads need of a Table.
func (t *Table[K, V]) keyHash(key K) uint64 { return t.current.Load().Hash(&key) }

// lookAt returns the key's live value, or the zero Revision. It counts no hit.
func (t *Table[K, V]) lookAt(key K) (value V, seen engine.Revision, due expiry.Deadline) {
	due = t.current.Load().Read(&key, &value, engine.Look, &seen).Due
	return value, seen, due
}

func (t *Table[K, V]) putIf(key K, value V, due expiry.Deadline, when *engine.Precondition) (stored bool, err error) {
	return t.current.Load().Put(&key, &value, due, when)
}

func (t *Table[K, V]) removeIf(key K, when *engine.Precondition) error {
	_, _, err := t.current.Load().Remove(&key, when)
	return err
}
