package cache_test

import (
	"bytes"
	"testing"
	"time"

	"github.com/offheap/offheap/cache"
)

// So the release before can still load them, after a deploy is rolled back.
func TestSnapshotsWithoutFieldsStayAtVersion1(t *testing.T) {
	for _, b := range [][]byte{
		saved(t, newCache(t, cache.Options{MaxBytes: 1 << 20})),
		saved(t, newTable(t, cache.TableOptions[[16]byte, int]{MaxEntries: 1})),
	} {
		if !bytes.HasPrefix(b, framed(1, nil)[:16]) {
			t.Errorf("it begins with %q", b[:16])
		}
	}
}

func TestGoldenFieldNames(t *testing.T) {
	setWallClock(t, time.Minute)
	type swapped struct{ Max, Min int32 }
	other := newTable(t, cache.TableOptions[goldenKey, swapped]{MaxEntries: 1})
	wantIs(t, other.LoadFile("testdata/table-v2.snapshot"), cache.ErrIncompatible)
	if other.Len() != 0 {
		t.Errorf("a refused snapshot left %d entries", other.Len())
	}

	type span struct{ Min, Max int32 }
	table := newTable(t, cache.TableOptions[goldenKey, span]{MaxEntries: 100, Clock: new(fakeClock).option()})
	must(t, table.LoadFile("testdata/table-v2.snapshot"))
	for i := range int32(100) {
		got, left, ok := table.GetTTL(goldenKey{[4]byte{10, 0, 0, byte(i)}, uint16(i * 600)})
		if !ok || got != (span{-i, i}) || left != 59*time.Minute {
			t.Errorf("key %d: got %v for %v, %v", i, got, left, ok)
		}
	}
	wantIs(t, other.Load(bytes.NewReader(saved(t, table))), cache.ErrIncompatible) // Save still writes the names
}
