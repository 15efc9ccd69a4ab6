//go:build sched

package load_test

import (
	"context"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/offheap/offheap/arena"
	"github.com/offheap/offheap/cache"
	"github.com/offheap/offheap/cache/internal/load"
	"github.com/offheap/offheap/internal/atomics"
	"github.com/offheap/offheap/internal/sched"
)

// A subject is a Cache or a Table that maps bytes to bytes. No value is 0.
type subject struct {
	peek      func(key byte) byte
	set       func(key, value byte, ttl time.Duration) error
	delete    func(key byte) bool
	getOrLoad func(key byte, load func() byte) (byte, error)
	refresh   func(key byte, load func() byte) error
	batch     func(keys []byte, load func(key byte) byte) ([]byte, error)
}

const refreshAhead = time.Minute

var (
	ctx    = context.Background()
	memory = arena.Options{System: sched.System{}}
)

func stoppedClock() time.Duration { return 0 }

func orPanic[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func openTable() subject {
	t := orPanic(cache.NewTable(cache.TableOptions[byte, byte]{
		MaxEntries: 4, Policy: cache.FIFO, RefreshAhead: refreshAhead, Clock: stoppedClock, Memory: memory,
	}))
	loader := func(load func() byte) func(context.Context, byte) (byte, time.Duration, error) {
		return func(context.Context, byte) (byte, time.Duration, error) { return load(), cache.Forever, nil }
	}
	return subject{
		peek: func(key byte) byte { value, _ := t.Peek(key); return value },
		set:  t.SetTTL, delete: t.Delete,
		getOrLoad: func(key byte, load func() byte) (byte, error) { return t.GetOrLoad(ctx, key, loader(load)) },
		refresh:   func(key byte, load func() byte) error { return t.Refresh(ctx, key, loader(load)) },
		batch: func(keys []byte, load func(byte) byte) ([]byte, error) {
			values := make([]byte, len(keys))
			return values, t.GetOrLoadBatch(ctx, keys, values, make([]bool, len(keys)), func(_ context.Context, missing []byte, found func(byte, byte, time.Duration)) error {
				for _, key := range missing {
					if value := load(key); value != 0 {
						found(key, value, cache.Forever)
					}
				}
				return nil
			})
		},
	}
}

func openCache() subject {
	c := orPanic(cache.New(cache.Options{
		MaxBytes: 64 << 10, Policy: cache.FIFO, RefreshAhead: refreshAhead, Clock: stoppedClock, Memory: memory,
	}))
	only := func(value []byte) byte { return append(value, 0)[0] }
	loader := func(load func() byte) func(context.Context, string) ([]byte, time.Duration, error) {
		return func(context.Context, string) ([]byte, time.Duration, error) {
			return []byte{load()}, cache.Forever, nil
		}
	}
	return subject{
		peek:   func(key byte) byte { value, _ := c.Peek(nil, string(key)); return only(value) },
		set:    func(key, value byte, ttl time.Duration) error { return c.SetTTL(string(key), []byte{value}, ttl) },
		delete: func(key byte) bool { return c.Delete(string(key)) },
		getOrLoad: func(key byte, load func() byte) (byte, error) {
			value, err := c.GetOrLoad(ctx, nil, string(key), loader(load))
			return only(value), err
		},
		refresh: func(key byte, load func() byte) error { return c.Refresh(ctx, string(key), loader(load)) },
		batch: func(keys []byte, load func(byte) byte) (got []byte, err error) {
			values := make([][]byte, len(keys))
			_, err = c.GetOrLoadBatch(ctx, nil, strings.Split(string(keys), ""), values, func(_ context.Context, missing []string, found func(string, []byte, time.Duration)) error {
				for _, key := range missing {
					if value := load(key[0]); value != 0 {
						found(key, []byte{value}, cache.Forever)
					}
				}
				return nil
			})
			for _, value := range values {
				got = append(got, only(value))
			}
			return got, err
		},
	}
}

// A world is a subject in front of a source, whose values count up from 1.
type world struct {
	subject
	run     *sched.Run
	source  byte
	floor   byte // the source's value when the last write of key a that has returned began
	served  byte // by the last get
	loads   map[byte]int
	spawned []func()
}

func (w *world) read(key byte) byte {
	atomics.Yield()
	w.loads[key]++
	defer atomics.Yield()
	return w.source
}

// do makes one call, such as "get:a" or "batch:ab". A write is of key a, and first
// changes the source. A reload that the call starts then runs on the same thread.
func (w *world) do(call string) {
	verb, keys, _ := strings.Cut(call, ":")
	readA := func() byte { return w.read('a') }
	atomics.Yield()
	floor, got, err := w.floor, []byte{0}, error(nil)
	switch verb {
	case "get":
		got[0], err = w.getOrLoad('a', readA)
		w.served = got[0]
	case "batch":
		got, err = w.batch([]byte(keys), w.read)
	case "nothing":
		_, err = w.batch([]byte(keys), func(byte) byte { atomics.Yield(); return 0 })
		got = nil
	default:
		w.source++
		floor, got = w.source, nil
		switch verb {
		case "set":
			err = w.set('a', 9, cache.Forever) // which no load gives
		case "delete":
			w.delete('a')
		case "refresh":
			err = w.refresh('a', readA)
			got = []byte{w.peek('a')}
		}
		w.floor = max(w.floor, floor)
	}
	for i, value := range got {
		if value == 0 || value < floor && (keys == "" || keys[i] == 'a') {
			w.run.Failf("%s gave %v after the source had %d", call, got, floor)
		}
	}
	if err != nil {
		w.run.Failf("%s: %v", call, err)
	}
	for len(w.spawned) > 0 {
		next := w.spawned[0]
		w.spawned = w.spawned[1:]
		next()
	}
}

var scenarios = []struct {
	name     string
	expiring bool     // key a starts with a value that is due for a reload
	threads  []string // each one's calls
	ends     string   // the values that key a may end with, besides a 2 that a get was given
	loads    int      // the most of each key
}{
	{"getAndDelete", false, []string{"get", "delete"}, "0", 1},
	{"lateJoiner", false, []string{"get", "delete get"}, "2", 2},
	{"batchAndDelete", false, []string{"batch:ab", "delete"}, "02", 1},
	{"batchAndSet", false, []string{"batch:ba", "set"}, "9", 1},
	{"batchAndGet", false, []string{"batch:ab", "get"}, "1", 1},
	{"crossedBatches", false, []string{"batch:ab", "batch:ba"}, "1", 1},
	{"leftOut", false, []string{"nothing:a", "get"}, "1", 1},
	{"twoReloads", true, []string{"get", "get"}, "1", 1},
	{"reloadAndDelete", true, []string{"get", "delete"}, "0", 1},
	{"reloadAndSet", true, []string{"get", "set"}, "9", 1},
	{"reloadAndRefresh", true, []string{"get", "refresh"}, "2", 2},
	{"batchAndRefresh", false, []string{"batch:a", "refresh"}, "2", 2},
	{"twoRefreshes", false, []string{"refresh", "refresh"}, "3", 2},
}

// No load may hang, repeat another, or put back what a write has made stale.
func TestSchedLoads(t *testing.T) {
	for kind, open := range map[string]func() subject{"Cache": openCache, "Table": openTable} {
		for _, s := range scenarios {
			t.Run(kind+"/"+s.name, func(t *testing.T) {
				var w *world
				load.SetSpawn(t, func(f func()) { w.spawned = append(w.spawned, f) })
				sched.Explore(t, sched.Options{Preemptions: 2, MinSchedules: 50, MaxSteps: 1000}, func(r *sched.Run) {
					w = &world{subject: open(), run: r, source: 1, loads: map[byte]int{}}
					if s.expiring {
						w.set('a', 1, refreshAhead/2)
					}
					for _, calls := range s.threads {
						r.Go(func() {
							for call := range strings.FieldsSeq(calls) {
								w.do(call)
							}
						})
					}
					r.Check(func() {
						end := w.peek('a')
						allowed := strings.Contains(s.ends, strconv.Itoa(int(end))) || end == 2 && w.served == 2
						if !allowed || max(w.loads['a'], w.loads['b']) > s.loads {
							r.Failf("key a ends with %d, after loads %v", end, w.loads)
						}
					})
				})
			})
		}
	}
}
