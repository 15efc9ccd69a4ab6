package cache_test

import (
	"bytes"
	"context"
	"testing"
	"time"

	"github.com/offheap/offheap/cache"
)

func TestCacheAllocatesNothing(t *testing.T) {
	for _, o := range []cache.Options{{}, {Policy: cache.Popular, Hash: cache.PrefixHash}, {SingleOwner: true}} {
		o.MaxBytes = 1 << 20
		c := newCache(t, o)
		large, dst, values := make([]byte, 30_000), make([]byte, 0, 100_000), make([][]byte, 2)
		r := bytes.NewReader(nil)
		load := func(context.Context, string) ([]byte, time.Duration, error) { return nil, 0, nil }
		var i int
		// The race detector makes a sync.Pool drop one buffer in four, which alone comes to
		// under one allocation a run. Uploads' records are made once, and so need a warm-up.
		calls := func() {
			i++
			b, value := [40]byte{byte(i), byte(i >> 8)}, [100]byte{}
			c.Set(cache.Key(b[:]), value[:])
			c.Get(value[:0], cache.Key(b[:]))
			c.GetOrLoad(context.Background(), dst, cache.Key(b[:]), load)
			c.SetTTL(cache.Key(b[:9]), large, time.Hour)
			c.GetRange(dst, cache.Key(b[:9]), 5, 20_000)
			c.GetBatch(dst, []string{cache.Key(b[:]), cache.Key(b[:9])}, values)
			c.Update(dst, cache.Key(b[:]), time.Hour, func(old []byte, _ bool) ([]byte, cache.Action) { return append(old, 1), cache.Store })
			c.Touch(cache.Key(b[:]), time.Hour)
			r.Reset(large)
			c.SetFrom(cache.Key(b[:5]), r, len(large), time.Hour)
			c.Delete(cache.Key(b[:5]))
		}
		for range 2000 {
			calls()
		}
		if n := testing.AllocsPerRun(2000, calls); n != 0 {
			t.Errorf("%+v: %v allocations", o, n)
		}
	}
}

func TestTableAllocatesNothing(t *testing.T) {
	for _, o := range []cache.TableOptions[[3]uint64, uint64]{{}, {Policy: cache.FIFO, Hash: cache.PrefixHash}, {SingleOwner: true}} {
		o.MaxEntries = 100
		table := newTable(t, o)
		var i uint64
		if n := testing.AllocsPerRun(1000, func() {
			i++
			key := [3]uint64{i}
			table.Set(key, i)
			table.SetTTL(key, i, time.Hour)
			table.SetIfAbsent([3]uint64{i, 1}, i, time.Hour)
			table.Get(key)
			table.Touch(key, time.Minute)
			table.Update(key, time.Hour, func(old uint64, _ bool) (uint64, cache.Action) { return old + i, cache.Store })
			table.GetBatch([][3]uint64{key, {i - 1}}, make([]uint64, 2), make([]bool, 2))
			table.Delete([3]uint64{i - 3})
		}); n != 0 {
			t.Errorf("%+v: %v allocations", o, n)
		}
	}
}

func TestLoadsThatHitAllocateNothing(t *testing.T) {
	const ahead = time.Minute
	ctx, clock := t.Context(), new(fakeClock).option()
	c := newCache(t, cache.Options{MaxBytes: 1 << 20, RefreshAhead: ahead, Clock: clock})
	table := newTable(t, cache.TableOptions[[2]int, int]{MaxEntries: 10, RefreshAhead: ahead, Clock: clock})
	// Key 0 is fresh, 1 has a short TTL, and 2 is being reloaded.
	ttlOf := func(ctx context.Context, key int) time.Duration {
		if key == 2 {
			<-ctx.Done()
		}
		return []time.Duration{time.Hour, time.Second, 0}[key]
	}
	loadBytes := func(ctx context.Context, key string) ([]byte, time.Duration, error) {
		return []byte("value"), ttlOf(ctx, int(key[1])), nil
	}
	loadInt := func(ctx context.Context, key [2]int) (int, time.Duration, error) { return 1, ttlOf(ctx, key[1]), nil }
	must(t, c.SetTTL("k\x02", nil, time.Second))
	must(t, table.SetTTL([2]int{0, 2}, 1, time.Second))
	dst, names, values := make([]byte, 0, 16), []string{"k\x00", "k\x01", "k\x02"}, make([][]byte, 1)
	for key := range 3 {
		if n := testing.AllocsPerRun(100, func() {
			var buf [16]byte
			name := string([]byte{'k', byte(key)})
			c.GetOrLoad(ctx, buf[:0], name, loadBytes)
			c.GetOrLoadBatch(ctx, dst, names[key:][:1], values, nil)
			table.GetOrLoad(ctx, [2]int{0, key}, loadInt)
			table.GetOrLoadBatch(ctx, [][2]int{{0, key}}, make([]int, 1), make([]bool, 1), nil)
		}); n != 0 {
			t.Errorf("key %d: %v allocations", key, n)
		}
	}
}

func TestHasKeysAndDeletePrefixCopyNoValue(t *testing.T) {
	const n, size = 5000, 400
	c := newCache(t, cache.Options{MaxBytes: 8 << 20})
	for key := range uint64(n) {
		must(t, c.Set([]string{"a/", "b/"}[key%2]+decimal(key), noiseOf(key, size)))
	}
	must(t, c.Set("large", noiseOf(0, 500_000)))
	if allocs := testing.AllocsPerRun(10, func() { c.Has("large"); c.Has("a/0"); c.Has("absent") }); allocs != 0 {
		t.Errorf("Has allocates %v times", allocs)
	}
	var keys, deleted int
	if got := allocated(func() {
		for range c.Keys() {
			keys++
		}
	}); keys != n+1 || got > n*size/10 {
		t.Errorf("Keys yields %d keys, and allocates %d bytes", keys, got)
	}
	prefix := "none/" // for the run that warms up, which is not counted
	if allocs := testing.AllocsPerRun(1, func() { deleted, prefix = deleted+c.DeletePrefix(prefix), "b/" }); deleted != n/2 || allocs > 30 {
		t.Errorf("DeletePrefix deletes %d keys, and allocates %v times", deleted, allocs)
	}
	if s := c.Stats(); s.Hits+s.Misses != 0 || s.Entries != n/2+1 || !c.Has("a/0") || c.Has("b/1") {
		t.Errorf("%+v", s)
	}
}
