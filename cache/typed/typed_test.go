package typed_test

import (
	"context"
	"errors"
	"maps"
	"math"
	"net/netip"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/offheap/offheap/cache"
	"github.com/offheap/offheap/cache/typed"
)

func newCache(t *testing.T) *cache.Cache { return newCacheWith(t, cache.Options{}) }

func newCacheWith(t *testing.T, o cache.Options) *cache.Cache {
	o.MaxBytes = 1 << 20
	c, err := cache.New(o)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { c.Close() })
	return c
}

func roundTrip[V any](t *testing.T, codec typed.Codec[V], a, b V) {
	t.Helper()
	bytes := newCache(t)
	c := typed.New(bytes, codec)
	if err := c.SetTTL("a", a, time.Hour); err != nil {
		t.Fatal(err)
	}
	first, ok, err := c.Get("a")
	for range 2 {
		second, loadErr := c.GetOrLoad(t.Context(), "b", func(context.Context, string) (V, time.Duration, error) { return b, time.Hour, nil })
		// The first value must outlast the reuse of the buffer that it came from.
		if !ok || err != nil || loadErr != nil || !reflect.DeepEqual(first, a) || !reflect.DeepEqual(second, b) {
			t.Errorf("got %.40v, %v, %v and %.40v, %v", first, ok, err, second, loadErr)
		}
	}
	if _, left, _ := bytes.GetTTL(nil, "a"); left > time.Hour || bytes.Stats().Loads != 1 || !c.Delete("a") {
		t.Errorf("%v is left, with %+v", left, bytes.Stats())
	}
	if _, ok, err := c.Get("a"); ok || err != nil {
		t.Errorf("after Delete: %v, %v", ok, err)
	}
}

func TestCodecs(t *testing.T) {
	roundTrip(t, typed.String(), "first", "")
	roundTrip(t, typed.String(), strings.Repeat("x", 100_000), "other")
	roundTrip(t, typed.JSON[map[string][]int](), map[string][]int{"a": {1}}, map[string][]int{"b": {2}})
	roundTrip(t, structOf[[]string](t), []string{"first"}, []string{strings.Repeat("x", 100_000)})
	roundTrip(t, typed.Binary[netip.Addr](), netip.MustParseAddr("2001:db8::1"), netip.MustParseAddr("192.0.2.1"))
}

func TestCodecErrors(t *testing.T) {
	bytes := newCache(t)
	c := typed.New(bytes, typed.JSON[float64]())
	c.Set("k", 1)
	if err := c.Set("k", math.NaN()); err == nil || bytes.Len() != 0 {
		t.Errorf("got %v, and Len is %d", err, bytes.Len())
	}
	bytes.Set("k", []byte("not JSON"))
	if _, ok, err := c.Get("k"); ok || err == nil {
		t.Errorf("got %v, %v", ok, err)
	}
	if err := typed.New(bytes, typed.Codec[int]{}).Set("k", 1); err == nil {
		t.Error("a zero codec encoded")
	}
	var zero typed.Cache[int]
	if _, ok, _ := zero.Get("k"); ok || !errors.Is(zero.Set("k", 1), cache.ErrClosed) {
		t.Error("the zero Cache is not closed")
	}
}

func TestReads(t *testing.T) {
	bytes := newCache(t)
	c := typed.New(bytes, typed.JSON[int]())
	c.SetTTL("a", 1, time.Hour)
	bytes.Set("bad", []byte("not JSON"))
	if got, ok, err := c.Peek("a"); got != 1 || !ok || err != nil || bytes.Stats().Hits != 0 {
		t.Errorf("Peek: %v, %v, %v, with %+v", got, ok, err, bytes.Stats())
	}
	if got, ttl, ok, err := c.GetTTL("a"); got != 1 || ttl <= 0 || ttl > time.Hour || !ok || err != nil {
		t.Errorf("GetTTL: %v, %v, %v, %v", got, ttl, ok, err)
	}
	values, found := []int{9, 9, 9}, []bool{true, true, false}
	err := c.GetBatch([]string{"bad", "none", "a"}, values, found)
	if err == nil || !strings.Contains(err.Error(), `"bad"`) || !slices.Equal(values, []int{0, 0, 1}) || !slices.Equal(found, []bool{false, false, true}) {
		t.Errorf("GetBatch: %v, %v, %v", values, found, err)
	}
	if got := maps.Collect(c.All()); !maps.Equal(got, map[string]int{"a": 1}) {
		t.Errorf("All: %v", got)
	}
}

func TestKeysAndSlidingExpiry(t *testing.T) {
	bytes := newCache(t)
	c := typed.New(bytes, typed.JSON[int]())
	c.Set("a/1", 1)
	c.Set("b/1", 2)
	bytes.Set("a/bad", []byte("not JSON"))
	if keys := slices.Sorted(c.Keys()); !slices.Equal(keys, []string{"a/1", "a/bad", "b/1"}) || !c.Has("a/bad") || c.Has("none") {
		t.Errorf("the keys are %q", keys)
	}
	got, ok, err := c.GetAndTouch("b/1", time.Hour)
	if _, ttl, _, _ := c.GetTTL("b/1"); got != 2 || !ok || err != nil || ttl > time.Hour {
		t.Errorf("GetAndTouch: %v, %v, %v, and %v is left", got, ok, err, ttl)
	}
	if _, ok, err := c.GetAndTouch("a/bad", time.Hour); ok || err == nil {
		t.Errorf("GetAndTouch of bad bytes: %v, %v", ok, err)
	}
	if n := c.DeletePrefix("a/"); n != 2 || c.Has("a/1") || !c.Has("b/1") {
		t.Errorf("DeletePrefix deleted %d", n)
	}
	var zero typed.Cache[int]
	if _, ok, _ := zero.GetAndTouch("a", 1); ok || zero.Has("a") || zero.DeletePrefix("") != 0 || slices.Collect(zero.Keys()) != nil {
		t.Error("the zero Cache has something")
	}
}

func TestSetIfAbsent(t *testing.T) {
	c := typed.New(newCache(t), typed.JSON[float64]())
	for i, value := range []float64{1, 2, math.NaN()} {
		stored, err := c.SetIfAbsent("k", value, time.Hour)
		if got, _, _ := c.Get("k"); got != 1 || stored != (i == 0) || (err != nil) != (i == 2) {
			t.Errorf("%v: %v, %v, and the key has %v", value, stored, err, got)
		}
	}
}

func TestUpdate(t *testing.T) {
	bytes := newCache(t)
	c := typed.New(bytes, typed.JSON[float64]())
	for i, step := range []struct {
		add    float64
		action cache.Action
		want   float64 // 0 for no value
	}{
		{1, cache.Keep, 0}, {1, cache.Store, 1}, {1, cache.Renew, 2}, {1, cache.Keep, 2}, {1, cache.Remove, 0},
		{1, cache.Store, 1}, {math.NaN(), cache.Store, 0},
	} {
		got, err := c.Update("k", time.Hour, func(old float64, _ bool) (float64, cache.Action) { return old + step.add, step.action })
		if kept, ok, _ := c.Get("k"); got != step.want || kept != got || ok != (got != 0) || (err != nil) != math.IsNaN(step.add) {
			t.Errorf("step %d: got %v, %v, and the key has %v", i, got, err, kept)
		}
	}
	bytes.Set("k", []byte("not JSON"))
	if _, err := c.Update("k", time.Hour, nil); err == nil || bytes.Len() != 1 {
		t.Errorf("got %v, and Len is %d", err, bytes.Len())
	}
}
