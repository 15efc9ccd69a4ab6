package cache_test

import (
	"testing"
	"time"

	"github.com/offheap/offheap/cache"
	"github.com/offheap/offheap/internal/testenv"
	"github.com/offheap/offheap/platform"
)

// The first fault of a huge page takes milliseconds, which no count of work shows.
func TestAColdFillFindsItsPagesResident(t *testing.T) {
	const budget, written, lead = 256 << 20, 32 << 20, 12 << 20
	if err := platform.Populate(make([]byte, 1)); err != nil || testenv.Emulated() {
		t.Skip("pages cannot be faulted ahead")
	}
	type value [1016]byte
	for name, fill := range map[string]func(*testing.T) func() error{
		"Cache": func(t *testing.T) func() error {
			c := newCache(t, cache.Options{MaxBytes: budget})
			return func() error { return c.Set(numbered(uint64(c.Len())), make([]byte, len(value{}))) }
		},
		"Table": func(t *testing.T) func() error {
			table := newTable(t, cache.TableOptions[int, value]{MaxEntries: budget / 1024})
			return func() error { return table.Set(table.Len(), value{}) }
		},
	} {
		t.Run(name, func(t *testing.T) {
			before, add := quietRSS(t), fill(t)
			for range written / 1024 {
				must(t, add())
			}
			// Writes go on, since one that finds the last pre-fault under way starts no other.
			for extra := int64(0); settledRSS(t)-before < written+extra+lead; extra += 256 << 10 {
				if extra > written {
					t.Fatalf("%d MiB are resident after %d MiB of entries", (settledRSS(t)-before)>>20, (written+extra)>>20)
				}
				for range 256 {
					must(t, add())
				}
				time.Sleep(20 * time.Millisecond)
			}
		})
	}
}
