package typed_test

import (
	"context"
	"errors"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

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
	err = c.GetOrLoadBatch(t.Context(), []string{"nan", "bb"}, values, found, loadLengths)
	if err == nil || !strings.Contains(err.Error(), `"nan"`) || found[0] || values[1] != 2 {
		t.Errorf("got %v, %v, %v", values, found, err)
	}
}
