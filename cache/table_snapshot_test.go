package cache_test

import (
	"bytes"
	"testing"
	"time"

	"github.com/offheap/offheap/cache"
)

// loadAs loads a snapshot of one entry into a Table of other types. It returns the error, or
// checks that the entry came.
func loadAs[K comparable, V any](t *testing.T, snapshot []byte) error {
	t.Helper()
	table := newTable(t, cache.TableOptions[K, V]{MaxEntries: 1})
	err := table.Load(bytes.NewReader(snapshot))
	if (table.Len() == 1) != (err == nil) {
		t.Errorf("%d entries, with the error %v", table.Len(), err)
	}
	return err
}

func TestASnapshotRefusesAFieldThatHasMoved(t *testing.T) {
	type (
		key   struct{ User, Item int32 }
		span  struct{ Min, Max int64 }
		value struct {
			Old, New [2]span
		}
	)
	table := newTable(t, cache.TableOptions[key, value]{MaxEntries: 1})
	must(t, table.Set(key{1, 2}, value{}))
	b := saved(t, table)

	noError(t,
		loadAs[key, value](t, b),
		loadAs[struct{ Account, Item int32 }, struct{ A, B [2]struct{ Low, High int64 } }](t, b),
		loadAs[struct{ Min, Max int32 }, value](t, b), // those of the value have stayed
	)
	for _, c := range []struct {
		field string
		err   error
	}{
		{"Item", loadAs[struct{ Item, User int32 }, value](t, b)},
		{"Item", loadAs[struct{ Item, Shop int32 }, value](t, b)},
		{"New", loadAs[key, struct{ New, Old [2]span }](t, b)},
		{"Max", loadAs[key, struct {
			Old [2]span
			New [2]struct{ Max, Min int64 }
		}](t, b)},
	} {
		wantIs(t, c.err, cache.ErrIncompatible)
		wantError(t, c.err, "field "+c.field)
	}
}

// So the release before can still load them, after a deploy is rolled back.
func TestSnapshotsWithoutFieldsStayAtVersion1(t *testing.T) {
	for _, b := range [][]byte{
		saved(t, newCache(t, cache.Options{MaxBytes: 1 << 20})),
		saved(t, newTable(t, cache.TableOptions[[4]byte, int64]{MaxEntries: 1})),
	} {
		if !bytes.HasPrefix(b, framed(1, nil)[:16]) {
			t.Errorf("it begins with %q", b[:16])
		}
	}
}

func TestGoldenFieldNames(t *testing.T) {
	setWallClock(t, time.Minute)
	type swapped struct{ Max, Min int32 }
	wantIs(t, newTable(t, cache.TableOptions[goldenKey, swapped]{MaxEntries: 1}).LoadFile("testdata/table-v2.snapshot"), cache.ErrIncompatible)

	type span struct{ Min, Max int32 }
	table := newTable(t, cache.TableOptions[goldenKey, span]{MaxEntries: 100, Clock: new(fakeClock).option()})
	must(t, table.LoadFile("testdata/table-v2.snapshot"))
	for i := range int32(100) {
		got, left, ok := table.GetTTL(goldenKey{[4]byte{10, 0, 0, byte(i)}, uint16(i * 600)})
		if !ok || got != (span{-i, i}) || left != 59*time.Minute {
			t.Errorf("key %d: got %v for %v, %v", i, got, left, ok)
		}
	}
}
