package typed

import (
	"context"
	"errors"
	"maps"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/offheap/offheap/cache/typed/internal/fill"
)

// GetOrLoadBatch is like GetBatch, but calls load for the keys that are missing,
// as [cache.Cache.GetOrLoadBatch] does. found[i] is false for a key that it does
// not report. Bytes that do not decode, and values that cannot be encoded, are
// treated as by GetOrLoad, which may take a further call of load.
func (c *Keyed[K, V]) GetOrLoadBatch(ctx context.Context, keys []K, values []V, found []bool,
	load func(ctx context.Context, missing []K, found func(key K, value V, ttl time.Duration)) error,
) error {
	b := batch[K, V]{view: c, values: values, found: found}
	c.readBatch(keys, values, found, b.addMiss)
	if len(b.pending) > 0 {
		if err := b.load(ctx, &batchLoader[K, V]{view: c, load: load}); err != nil {
			return err
		}
	}
	return errors.Join(b.errs...)
}

// A batch is a call of GetOrLoadBatch. Only the caller's goroutine uses it.
type batch[K comparable, V any] struct {
	view    *Keyed[K, V]
	values  []V
	found   []bool
	misses  map[string]*miss // by stored key
	pending []*miss          // those that the next round loads
	errs    []error
}

// A miss is one of a batch's distinct keys.
type miss struct {
	stored    string
	places    []int // in the batch
	discarded bool
	answered  bool // in this round, with bytes
}

func (b *batch[K, V]) addMiss(place int, stored string, data []byte, why error) {
	m := b.misses[stored]
	if m == nil {
		if b.misses == nil {
			b.misses = map[string]*miss{}
		}
		m = &miss{stored: strings.Clone(stored)}
		b.misses[m.stored] = m
		b.retry(m, data, why)
	}
	m.places = append(m.places, place)
}

// retry puts a key in the next round, unless it has bytes that no load would mend.
func (b *batch[K, V]) retry(m *miss, data []byte, why error) {
	if why == nil || b.view.mayLoadOver(&m.discarded, m.stored, data, why) {
		b.pending = append(b.pending, m)
	} else {
		b.errs = append(b.errs, b.view.errOfKey(m.stored, why))
	}
}

func (b *batch[K, V]) load(ctx context.Context, l *batchLoader[K, V]) error {
	var alone []*miss
	for range fill.Rounds {
		round := b.pending
		b.pending = nil
		err := b.view.filler.LoadBatch(ctx, storedKeys(round), l.loadBytes, func(i int, data []byte) { b.answer(round[i], data) })
		for _, m := range round {
			if m.answered {
				m.answered = false
			} else if value, ok := l.own.take(err, m.stored); ok {
				b.give(m, value)
			} else if isUnencoded(err) && !l.isAbsent(m.stored) { // that error hides how its load ended
				alone = append(alone, m)
			}
		}
		if err != nil && !isUnencoded(err) {
			return err
		}
		if len(b.pending) == 0 {
			break
		}
	}
	if alone = append(alone, b.pending...); len(alone) == 0 {
		return nil
	}
	missing := storedKeys(alone)
	err := b.view.filler.Alone(ctx, func(ctx context.Context) error {
		return l.call(ctx, missing, func(stored string, value V, _ time.Duration) { l.own.put(stored, value, nil) })
	})
	for _, m := range alone {
		if value, ok := l.own.get(m.stored); ok {
			b.give(m, value)
		}
	}
	return err
}

func storedKeys(misses []*miss) []string {
	stored := make([]string, len(misses))
	for i, m := range misses {
		stored[i] = m.stored
	}
	return stored
}

func (b *batch[K, V]) answer(m *miss, data []byte) {
	m.answered = true
	for _, i := range m.places {
		var err error
		if b.found[i], err = b.view.decodeTo(&b.values[i], true, data); err != nil {
			b.retry(m, data, err)
			return
		}
	}
}

func (b *batch[K, V]) give(m *miss, value V) {
	for _, i := range m.places {
		b.values[i], b.found[i] = value, true
	}
}

// A batchLoader is the user's loader of one batch. It may be called twice at once, and may
// outlast the batch.
type batchLoader[K comparable, V any] struct {
	view *Keyed[K, V]
	load func(context.Context, []K, func(K, V, time.Duration)) error
	own  unencoded[V]

	mu     sync.Mutex
	absent map[string]string // the stored keys that a call has succeeded without
}

func (l *batchLoader[K, V]) isAbsent(stored string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	_, ok := l.absent[stored]
	return ok
}

// loadBytes is a fill.BatchFunc.
func (l *batchLoader[K, V]) loadBytes(ctx context.Context, missing []string, found func(string, []byte, time.Duration)) error {
	var unstored atomic.Pointer[error]
	err := l.call(ctx, missing, func(stored string, value V, ttl time.Duration) {
		if data, err := l.view.encodeLoaded(&l.own, stored, value); err == nil {
			found(stored, data, ttl)
		} else {
			unstored.Store(&err)
		}
	})
	if why := unstored.Load(); err == nil && why != nil {
		return *why // or other batches would take those keys to have no value
	}
	return err
}

// call calls the loader, and passes on the first value for each missing key that comes before it returns.
func (l *batchLoader[K, V]) call(ctx context.Context, missing []string, found func(string, V, time.Duration)) error {
	keys, open := make([]K, len(missing)), make(map[string]string, len(missing))
	for i, stored := range missing {
		keys[i], _ = l.view.keyOf(stored)
		open[stored] = stored
	}
	err := l.load(ctx, keys, func(key K, value V, ttl time.Duration) {
		s := borrow()
		defer s.giveBack()
		l.mu.Lock()
		stored, ok := open[l.view.stored(s, &key)]
		if ok {
			delete(open, stored)
		}
		l.mu.Unlock()
		if ok {
			found(stored, value, ttl)
		}
	})
	l.mu.Lock()
	defer l.mu.Unlock()
	if err == nil {
		if l.absent == nil {
			l.absent = map[string]string{}
		}
		maps.Copy(l.absent, open)
	}
	clear(open)
	return err
}
