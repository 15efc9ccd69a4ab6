package cache_test

import (
	"os"
	"testing"
	"time"

	"github.com/offheap/offheap/arena"
	"github.com/offheap/offheap/cache"
	"github.com/offheap/offheap/internal/testenv"
	"github.com/offheap/offheap/platform"
)

func needPrefault(t *testing.T) {
	if err := platform.Populate(make([]byte, 1)); err != nil || testenv.Emulated() {
		t.Skip("pages cannot be faulted ahead")
	}
}

// A latestMapping is a System that keeps the first size bytes of the latest mapping that has so many. Entries
// fill that from its start. A Table's buckets, which are resident anyway, are at its end.
type latestMapping struct {
	platform.System
	size  int
	start []byte
}

func (m *latestMapping) Map(size int, o platform.MapOptions) ([]byte, error) {
	b, err := m.System.Map(size, o)
	if len(b) >= m.size {
		m.start = b[:m.size]
	}
	return b, err
}

// The first fault of a huge page takes milliseconds, which no count of work shows.
func TestAColdFillFindsItsPagesResident(t *testing.T) {
	const budget, written, lead = 256 << 20, 32 << 20, 12 << 20
	needPrefault(t)
	type value [1016]byte
	for name, fill := range map[string]func(*testing.T, arena.Options) func() error{
		"Cache": func(t *testing.T, m arena.Options) func() error {
			c := newCache(t, cache.Options{MaxBytes: budget, Memory: m})
			return func() error { return c.Set(numbered(uint64(c.Len())), make([]byte, len(value{}))) }
		},
		"Table": func(t *testing.T, m arena.Options) func() error {
			table := newTable(t, cache.TableOptions[int, value]{MaxEntries: budget / 1024, Memory: m})
			return func() error { return table.Set(table.Len(), value{}) }
		},
		"Table after Reset": func(t *testing.T, m arena.Options) func() error {
			table := newTable(t, cache.TableOptions[int, value]{MaxEntries: budget / 1024, Memory: m})
			must(t, table.Reset())
			return func() error { return table.Set(table.Len(), value{}) }
		},
	} {
		t.Run(name, func(t *testing.T) {
			entries := &latestMapping{System: platform.Default(), size: budget / 2}
			add := fill(t, arena.Options{System: entries})
			for range written / 1024 {
				must(t, add())
			}
			// Writes go on, since one that finds the last pre-fault under way starts no other.
			for extra := 0; residentBytes(t, entries.start) < written+extra+lead; extra += 256 << 10 {
				if extra > written {
					t.Fatalf("%d MiB are resident after %d MiB of entries", residentBytes(t, entries.start)>>20, (written+extra)>>20)
				}
				for range 256 {
					must(t, add())
				}
				time.Sleep(20 * time.Millisecond)
			}
		})
	}
}

func TestATablesWritesMeetFewFaults(t *testing.T) {
	needPrefault(t)
	const entries, mostPages = 400_000, 16
	for _, policy := range []cache.Policy{cache.Adaptive, cache.FIFO} {
		watch := newRAMWatch(t)
		table := newTable(t, cache.TableOptions[int, int]{MaxEntries: entries, Policy: policy, Memory: arena.Options{System: watch}})
		check := func(name string, write func()) {
			before := watch.resident()
			write()
			if pages := (watch.resident() - before) / int64(os.Getpagesize()); pages > mostPages {
				t.Errorf("%v: %s made %d pages resident", policy, name, pages)
			}
		}
		check("a fill", func() {
			for key := range 2 * entries {
				must(t, table.Set(key, 0))
			}
		})
		check("the first TTL", func() { must(t, table.SetTTL(-1, 0, time.Hour)) })
		must(t, table.Close())
	}
}
