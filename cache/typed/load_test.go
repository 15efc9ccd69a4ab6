package typed_test

import (
	"context"
	"errors"
	"math"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/offheap/offheap/cache"
	"github.com/offheap/offheap/cache/internal/hook"
	"github.com/offheap/offheap/cache/typed"
)

func loadOf(value float64) func(context.Context, string) (float64, time.Duration, error) {
	return func(context.Context, string) (float64, time.Duration, error) { return value, time.Hour, nil }
}

func TestGetOrLoadReplacesBytesThatDoNotDecode(t *testing.T) {
	bytes := newCache(t)
	c := typed.New(bytes, typed.JSON[float64]())
	bytes.Set("k", []byte("an old schema"))
	for range 2 {
		if got, err := c.GetOrLoad(t.Context(), "k", loadOf(1)); got != 1 || err != nil || bytes.Stats().Loads != 1 {
			t.Errorf("got %v, %v, after %d loads", got, err, bytes.Stats().Loads)
		}
	}
}

func TestGetOrLoadSparesANewerValue(t *testing.T) {
	bytes := newCache(t)
	codec := typed.JSON[float64]()
	decode := codec.Decode
	codec.Decode = func(data []byte) (float64, error) {
		if string(data) == "old" {
			bytes.Set("k", []byte("2"))
		}
		return decode(data)
	}
	bytes.Set("k", []byte("old"))
	if got, err := typed.New(bytes, codec).GetOrLoad(t.Context(), "k", loadOf(1)); got != 2 || err != nil {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestABrokenCodecEndsALoadWithAnError(t *testing.T) {
	bytes, broken := newCache(t), errors.New("broken")
	codec := typed.JSON[float64]()
	codec.Decode = func([]byte) (float64, error) { return 0, broken }
	c := typed.New(bytes, codec)
	_, err := c.GetOrLoad(t.Context(), "k", loadOf(1))
	batchErr := c.GetOrLoadBatch(t.Context(), []string{"k"}, make([]float64, 1), make([]bool, 1), loadLengths)
	if !errors.Is(err, broken) || !errors.Is(batchErr, broken) {
		t.Errorf("got %v and %v", err, batchErr)
	}
	bytes.Set("k", []byte("7"))
	_, err = typed.New(bytes, typed.Codec[float64]{Append: codec.Append}).GetOrLoad(t.Context(), "k", loadOf(1))
	if kept, _ := bytes.Get(nil, "k"); err == nil || string(kept) != "7" {
		t.Errorf("with no Decode: %v, and the key has %q", err, kept)
	}
}

func TestRefresh(t *testing.T) {
	c := typed.New(newCache(t), typed.JSON[float64]())
	c.Set("k", 1)
	err := c.Refresh(t.Context(), "k", loadOf(2))
	if got, _, _ := c.Get("k"); got != 2 || err != nil {
		t.Errorf("got %v, after %v", got, err)
	}
	if err := c.Refresh(t.Context(), "k", loadOf(math.NaN())); err == nil || c.Has("k") {
		t.Errorf("a value that cannot be encoded gave %v, and the old one is there: %v", err, c.Has("k"))
	}
}

func TestARefusedSetIfAbsentKeepsOutALoad(t *testing.T) {
	c := typed.New(newCache(t), typed.JSON[float64]())
	c.GetOrLoad(t.Context(), "k", func(context.Context, string) (float64, time.Duration, error) {
		c.SetIfAbsent("k", math.NaN(), time.Hour)
		return 1, time.Hour, nil
	})
	if c.Has("k") {
		t.Error("the earlier load was stored")
	}
}

func loadLengths(_ context.Context, missing []string, found func(string, float64, time.Duration)) error {
	for _, key := range missing {
		if key == "nan" {
			found(key, math.NaN(), time.Hour)
		} else if key != "none" {
			found(key, float64(len(key)), time.Hour)
		}
	}
	return nil
}

func TestGetOrLoadBatch(t *testing.T) {
	bytes := newCache(t)
	c := typed.New(bytes, typed.JSON[float64]())
	c.Set("hit", 9)
	bytes.Set("stale", []byte("an old schema"))
	values, found := make([]float64, 5), make([]bool, 5)
	err := c.GetOrLoadBatch(t.Context(), []string{"hit", "stale", "none", "a", "stale"}, values, found, loadLengths)
	if err != nil || !slices.Equal(values, []float64{9, 5, 0, 1, 5}) || !slices.Equal(found, []bool{true, true, false, true, true}) {
		t.Errorf("got %v, %v, %v", values, found, err)
	}
	loads := bytes.Stats().Loads
	err = c.GetOrLoadBatch(t.Context(), []string{"nan", "bb", "none"}, values, found, loadLengths)
	if loads = bytes.Stats().Loads - loads; err != nil || !math.IsNaN(values[0]) || values[1] != 2 || !slices.Equal(found[:3], []bool{true, true, false}) || c.Has("nan") || loads != 1 {
		t.Errorf("got %v, %v, %v, after %d loads", values, found, err, loads)
	}
}

func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	for start := time.Now(); !done(); time.Sleep(time.Millisecond) {
		if time.Since(start) > 20*time.Second {
			t.Fatal("gave up waiting until", what)
		}
	}
}

func TestALoadedValueThatCannotBeEncodedIsReturned(t *testing.T) {
	c := typed.New(newCache(t), typed.JSON[float64]())
	if got, err := c.GetOrLoad(t.Context(), "k", loadOf(math.Inf(1))); !math.IsInf(got, 1) || err != nil || c.Has("k") {
		t.Errorf("got %v, %v, and it was stored: %v", got, err, c.Has("k"))
	}
}

// shareLoad has four callers, two of them batches, miss one key while the first of them is loading
// it. It returns what they got, and how many loads that took.
func shareLoad[V any](t *testing.T, first int, codec typed.Codec[V], source func() V) (values []V, loads int64) {
	bytes, values, found := newCache(t), make([]V, 4), make([]bool, 4)
	c, release := typed.New(bytes, codec), make(chan struct{})
	var calls atomic.Int64
	load := func(context.Context, string) (V, time.Duration, error) {
		calls.Add(1)
		<-release
		return source(), time.Hour, nil
	}
	errs := make(chan error, len(values))
	for n := range values {
		go func() {
			var err error
			if i := (first + n) % len(values); i%2 == 0 {
				values[i], err = c.GetOrLoad(t.Context(), "k", load)
			} else {
				err = c.GetOrLoadBatch(t.Context(), []string{"k"}, values[i:], found[i:], func(ctx context.Context, _ []string, found func(string, V, time.Duration)) error {
					value, ttl, err := load(ctx, "k")
					found("k", value, ttl)
					return err
				})
			}
			errs <- err
		}()
		group, _ := hook.Loads(bytes)
		eventually(t, "the caller waits", func() bool { return group.Waiters() > int64(n) })
	}
	close(release)
	for range values {
		if err := <-errs; err != nil {
			t.Error(err)
		}
	}
	return values, calls.Load()
}

func TestCallersShareALoadButNoMemory(t *testing.T) {
	for first := range 2 {
		for _, number := range []float64{1, math.Inf(1)} { // JSON has no infinity
			values, loads := shareLoad(t, first, typed.JSON[[]float64](), func() []float64 { return []float64{number} })
			for i, value := range values {
				if !slices.Equal(value, []float64{number}) || number == 1 && loads != 1 {
					t.Fatalf("caller %d got %v, after %d loads", i, value, loads)
				}
				value[0] = 0
			}
		}
	}
	values, loads := shareLoad(t, 0, typed.JSON[float64](), func() float64 { return math.Inf(1) })
	if slices.Min(values) != math.Inf(1) || loads != 1 {
		t.Errorf("a value that refers to nothing: got %v, after %d loads", values, loads)
	}
}

func TestAReloadThatCannotBeEncodedRemovesTheOldValue(t *testing.T) {
	c := typed.New(newCacheWith(t, cache.Options{RefreshAhead: time.Hour}), typed.JSON[float64]())
	c.SetTTL("k", 1, 30*time.Minute)
	if got, err := c.GetOrLoad(t.Context(), "k", loadOf(math.NaN())); got != 1 || err != nil {
		t.Errorf("got %v, %v", got, err)
	}
	eventually(t, "the old value has gone", func() bool { return !c.Has("k") })
}

func TestALoadersErrorIsReturned(t *testing.T) {
	c, down := typed.New(newCache(t), typed.JSON[float64]()), errors.New("down")
	_, err := c.GetOrLoad(t.Context(), "k", func(context.Context, string) (float64, time.Duration, error) { return 1, time.Hour, down })
	values, found := make([]float64, 3), make([]bool, 3)
	batchErr := c.GetOrLoadBatch(t.Context(), []string{"a", "nan", "none"}, values, found, func(ctx context.Context, missing []string, found func(string, float64, time.Duration)) error {
		return errors.Join(loadLengths(ctx, missing, found), down)
	})
	if err != down || c.Has("k") || !errors.Is(batchErr, down) || !slices.Equal(found, []bool{true, true, false}) {
		t.Errorf("got %v, and %v with %v", err, batchErr, found)
	}
}
