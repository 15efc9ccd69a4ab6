package typed_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/offheap/offheap/cache"
	"github.com/offheap/offheap/cache/typed"
)

func keyed[K comparable, V any](t testing.TB, c *cache.Cache, namespace string, codec typed.Codec[V]) *typed.Keyed[K, V] {
	t.Helper()
	view, err := typed.NewKeyed[K](c, namespace, codec)
	if err != nil {
		t.Fatal(err)
	}
	return view
}

type shelf struct {
	Shop string
	Row  int8
}

// A mirror is a view, and a map of what it should have.
type mirror struct {
	view *typed.Keyed[shelf, int]
	want map[shelf]int
}

// step makes a random call, and returns an error if its result is not the map's.
func (m mirror) step(r *rand.Rand) error {
	shops := []string{"", "a", "ab", "a\x00", "b"}
	pick := func() shelf { return shelf{shops[r.IntN(len(shops))], int8(r.IntN(2))} }
	ctx, key, fresh := context.Background(), pick(), 1+r.IntN(1000)
	old, had := m.want[key]
	load := func(_ context.Context, k shelf) (int, time.Duration, error) {
		if k != key {
			return 0, 0, fmt.Errorf("the loader was given %v", k)
		}
		return fresh, time.Hour, nil
	}
	got, ok, err, call := old, had, error(nil), r.IntN(14)
	switch call {
	case 0:
		got, ok, err = m.view.Get(key)
	case 1:
		got, ok, err = m.view.Peek(key)
	case 2:
		got, _, ok, err = m.view.GetTTL(key)
	case 3:
		got, ok, err = m.view.GetAndTouch(key, time.Hour)
	case 4:
		ok = m.view.Has(key)
	case 5:
		m.want[key], err = fresh, m.view.Set(key, fresh)
	case 6:
		m.want[key], err = fresh, m.view.Refresh(ctx, key, load)
	case 7:
		ok, err = m.view.SetIfAbsent(key, fresh, time.Hour)
		if ok = !ok; !had {
			m.want[key] = fresh
		}
	case 8:
		got, err = m.view.Update(key, time.Hour, func(n int, _ bool) (int, cache.Action) { return n + 1, cache.Store })
		m.want[key], got = old+1, got-1
	case 9:
		if got, err = m.view.GetOrLoad(ctx, key, load); !had {
			m.want[key], old = fresh, fresh
		}
	case 10:
		ok = m.view.Delete(key)
		delete(m.want, key)
	case 11:
		old, got = len(m.want), m.view.DeletePrefix(key.Shop)
		maps.DeleteFunc(m.want, func(k shelf, _ int) bool { return strings.HasPrefix(k.Shop, key.Shop) })
		old -= len(m.want)
	case 12:
		return m.batch([]shelf{key, pick(), pick(), key}, fresh)
	case 13:
		if r.IntN(4) == 0 {
			m.view.Clear()
			clear(m.want)
		}
	}
	if got != old || ok != had || err != nil {
		return fmt.Errorf("call %d of %#v: got %v, %v, %v; want %v, %v", call, key, got, ok, err, old, had)
	}
	return nil
}

// batch reads the keys, and then loads those of row 0.
func (m mirror) batch(keys []shelf, fresh int) error {
	values, found := make([]int, len(keys)), make([]bool, len(keys))
	check := func(err error) error {
		for i, key := range keys {
			if want, ok := m.want[key]; values[i] != want || found[i] != ok {
				return fmt.Errorf("a batch of %#v got %v, %v, %v", keys, values, found, err)
			}
		}
		return err
	}
	if err := check(m.view.GetBatch(keys, values, found)); err != nil {
		return err
	}
	return check(m.view.GetOrLoadBatch(context.Background(), keys, values, found, func(_ context.Context, missing []shelf, found func(shelf, int, time.Duration)) error {
		for _, key := range missing {
			if _, ok := m.want[key]; ok {
				return fmt.Errorf("the loader was given %#v, which is not missing", key)
			} else if key.Row == 0 {
				m.want[key] = fresh
				found(key, fresh, time.Hour)
			}
		}
		return nil
	}))
}

func TestEachNamespaceIsAMapOfItsOwn(t *testing.T) {
	for seed := range uint64(20) {
		r, c := rand.New(rand.NewPCG(seed, 0)), newCache(t)
		var mirrors []mirror
		for _, namespace := range []string{"", "shop", "shops"} {
			mirrors = append(mirrors, mirror{keyed[shelf](t, c, namespace, structOf[int](t)), map[shelf]int{}})
		}
		c.Set("shop", []byte("nobody's"))
		for range 300 {
			if err := mirrors[r.IntN(len(mirrors))].step(r); err != nil {
				t.Fatalf("seed %d: %v", seed, err)
			}
		}
		entries := 1
		for _, m := range mirrors {
			if got := maps.Collect(m.view.All()); !maps.Equal(got, m.want) || len(slices.Collect(m.view.Keys())) != len(got) {
				t.Fatalf("seed %d: got %v, want %v", seed, got, m.want)
			}
			entries += len(m.want)
		}
		if c.Len() != entries {
			t.Fatalf("seed %d: the cache has %d entries, want %d", seed, c.Len(), entries)
		}
	}
}

func TestKeysOfAnotherTypeAreOtherKeysUntilClear(t *testing.T) {
	c := newCache(t)
	signed, unsigned := keyed[int64](t, c, "n", typed.String()), keyed[uint64](t, c, "n", typed.String())
	signed.Set(1, "signed")
	unsigned.Set(2, "unsigned")
	if unsigned.Has(1) || !slices.Equal(slices.Collect(unsigned.Keys()), []uint64{2}) || unsigned.DeletePrefix("\x02") != 0 {
		t.Error("a view has a key of another type, or a number has a prefix")
	}
	if unsigned.Clear(); c.Len() != 0 {
		t.Errorf("Clear left %d entries", c.Len())
	}
}

func TestNewKeyedSaysWhatIsWrong(t *testing.T) {
	c := newCache(t)
	for want, err := range map[string]error{
		"field At.loc ": errOf(typed.NewKeyed[struct{ At time.Time }](c, "n", typed.String())),
		"field ID[i] ":  errOf(typed.NewKeyed[struct{ ID [1]any }](c, "n", typed.String())),
		"type *int":     errOf(typed.NewKeyed[*int](c, "n", typed.String())),
		"zero byte":     errOf(typed.NewKeyed[int](c, "a\x00", typed.String())),
		"whole key":     errOf(typed.NewKeyed[int](c, strings.Repeat("n", 1<<16), typed.String())),
		"cache is nil":  errOf(typed.NewKeyed[int](nil, "n", typed.String())),
		"lacks":         errOf(typed.NewKeyed[int](c, "n", typed.Codec[int]{})),
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q in %v", want, err)
		}
	}
}

func errOf[T any](_ T, err error) error { return err }

func TestAZeroOrClosedViewIsClosed(t *testing.T) {
	c := newCache(t)
	open := keyed[string](t, c, "n", typed.JSON[float64]())
	c.Close()
	for _, view := range []*typed.Keyed[string, float64]{{}, open} {
		view.Clear()
		if _, ok, err := view.Get("k"); ok || err != nil || view.DeletePrefix("") != 0 {
			t.Errorf("Get: %v, %v", ok, err)
		}
		for i, err := range []error{
			view.Set("k", 1), errOf(view.GetOrLoad(t.Context(), "k", loadOf(1))), view.Refresh(t.Context(), "k", loadOf(1)),
			view.GetOrLoadBatch(t.Context(), []string{"k"}, make([]float64, 1), make([]bool, 1), loadLengths),
		} {
			if !errors.Is(err, cache.ErrClosed) {
				t.Errorf("call %d: %v", i, err)
			}
		}
	}
}
