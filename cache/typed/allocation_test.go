package typed_test

import (
	"context"
	"encoding/binary"
	"testing"
	"time"

	"github.com/offheap/offheap/cache"
	"github.com/offheap/offheap/cache/typed"
	"github.com/offheap/offheap/internal/race"
)

// checkAllocations requires that a write makes none, and each kind of hit so many.
func checkAllocations[V any](t *testing.T, value V, want float64) {
	t.Helper()
	bytes, codec, ctx := newCacheWith(t, cache.Options{RefreshAhead: time.Minute}), structOf[V](t), t.Context()
	plain, view, key := typed.New(bytes, codec), keyed[shelf](t, bytes, "shelves", codec), shelf{"a shop whose name is not short", 1}
	loadPlain := func(context.Context, string) (V, time.Duration, error) { return value, time.Hour, nil }
	load := func(context.Context, shelf) (V, time.Duration, error) { return value, time.Hour, nil }
	for i, call := range []func(){
		func() { plain.SetTTL(cache.Key([]byte{'k'}), value, time.Hour) },
		func() { view.SetTTL(key, value, time.Hour) },
		func() { plain.Get(cache.Key([]byte{'k'})) },
		func() { view.Get(key) },
		func() { plain.GetOrLoad(ctx, cache.Key([]byte{'k'}), loadPlain) },
		func() { view.GetOrLoad(ctx, key, load) },
	} {
		if got := testing.AllocsPerRun(100, call); got != want*float64(min(i/2, 1)) {
			t.Errorf("%T: call %d makes %v allocations", value, i, got)
		}
	}
	if s := bytes.Stats(); s.Misses != 0 || s.Hits == 0 {
		t.Errorf("%T: %d hits and %d misses", value, s.Hits, s.Misses)
	}
}

func TestAllocations(t *testing.T) {
	if race.Enabled {
		t.Skip("a sync.Pool drops what it is given at random")
	}
	now := time.Now().UTC()
	checkAllocations(t, someNumbers, 0)
	checkAllocations(t, struct {
		Short, Long string
		At          time.Time
	}{"short", string(make([]byte, 5000)), now}, 1)
	if binary.NativeEndian.Uint16([]byte{1, 0}) != 1 {
		return // a slice of numbers cannot point into the copy
	}
	checkAllocations(t, struct {
		ID               int64
		Name, Seller     string
		Tags             []string
		Sizes            []int32
		Created, Updated time.Time
		InStock          bool
	}{1, "kettle", "Acme", []string{"kitchen", "sale"}, []int32{1, 2}, now, now, true}, 1)
}
