package typed_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/offheap/offheap/cache"
	"github.com/offheap/offheap/cache/typed"
	"github.com/offheap/offheap/internal/testenv"
)

// A version is a view of texts, each version of which has a schema of its own.
type version = *typed.Keyed[int, string]

// asVersion stores a text in a struct whose other field, a T, sets its schema apart.
func asVersion[T any](t *testing.T) typed.Codec[string] {
	type stored struct {
		Mark T
		Text string
	}
	codec := structOf[stored](t)
	return typed.Codec[string]{
		Append: func(dst []byte, text string) ([]byte, error) { return codec.Append(dst, stored{Text: text}) },
		Decode: func(data []byte) (string, error) {
			value, err := codec.Decode(data)
			return value.Text, err
		},
	}
}

// eachHost runs a test with five versions in one private cache, and with a handle of a shared
// cache for each. It also gives it the first version's cache.
func eachHost(t *testing.T, o cache.Options, test func(t *testing.T, c *cache.Cache, v []version)) {
	o.MaxBytes = 2 << 20
	for _, host := range []string{"private", "shared"} {
		t.Run(host, func(t *testing.T) {
			var caches []*cache.Cache
			var versions []version
			path := testenv.MappedPath(t)
			for i, codec := range []typed.Codec[string]{asVersion[int8](t), asVersion[uint8](t), asVersion[bool](t), asVersion[int16](t), asVersion[uint16](t)} {
				if host == "shared" {
					c, err := cache.Open(path, o)
					if err != nil {
						t.Fatal(err)
					}
					t.Cleanup(func() {
						c.Close()
						c = nil // since t keeps this function
					})
					caches = append(caches, c)
				} else if i == 0 {
					caches = append(caches, newCacheWith(t, o))
				}
				versions = append(versions, keyed[int](t, caches[len(caches)-1], "texts", codec))
			}
			test(t, caches[0], versions)
		})
	}
}

// loadWith reads a key through a loader that calls source, by GetOrLoad or in a batch.
func loadWith(t *testing.T, v version, key int, inBatch bool, ttl time.Duration, source func() string) string {
	values, found := make([]string, 1), make([]bool, 1)
	var err error
	if inBatch {
		err = v.GetOrLoadBatch(t.Context(), []int{key}, values, found, func(_ context.Context, _ []int, found func(int, string, time.Duration)) error {
			found(key, source(), ttl)
			return nil
		})
	} else {
		values[0], err = v.GetOrLoad(t.Context(), key, func(context.Context, int) (string, time.Duration, error) { return source(), ttl, nil })
	}
	if err != nil || inBatch && !found[0] {
		t.Errorf("loading %d: %v, %v", key, found, err)
	}
	return values[0]
}

func loadText(t *testing.T, v version, text string, ttl time.Duration) {
	if got := loadWith(t, v, 0, false, ttl, func() string { return text }); got != text {
		t.Errorf("loaded %.20q, and got %.20q", text, got)
	}
}

func has(v version) bool {
	_, ok, _ := v.Peek(0)
	return ok
}

func TestEachVersionLoadsOnceAndAWriteReachesAll(t *testing.T) {
	eachHost(t, cache.Options{}, func(t *testing.T, _ *cache.Cache, versions []version) {
		for seed := range 30 {
			r, want := rand.New(rand.NewPCG(uint64(seed), 0)), map[version]string{}
			for step := range 100 {
				v, text := versions[r.IntN(4)], fmt.Sprint(step)
				replaced := map[version]string{v: text}
				switch r.IntN(16) {
				case 0:
					v.Set(seed, text)
					want = replaced
				case 1:
					v.Refresh(t.Context(), seed, func(context.Context, int) (string, time.Duration, error) { return text, time.Hour, nil })
					want = replaced
				case 2:
					_, err := v.Update(seed, time.Hour, func(string, bool) (string, cache.Action) { return text, cache.Store })
					if foreign := len(want) > 0 && want[v] == ""; foreign != (err != nil) {
						t.Fatalf("seed %d, step %d: Update returned %v", seed, step, err)
					} else if !foreign {
						want = replaced
					}
				case 3:
					v.Delete(seed)
					clear(want)
				default:
					if want[v] == "" {
						want[v] = text
					}
					if got := loadWith(t, v, seed, r.IntN(2) == 0, time.Hour, func() string { return text }); got != want[v] {
						t.Fatalf("seed %d, step %d: loaded %q, want %q", seed, step, got, want[v])
					}
				}
				for i, v := range versions {
					if got, _, err := v.Get(seed); got != want[v] || (err != nil) != (len(want) > 0 && got == "") {
						t.Fatalf("seed %d, step %d: version %d has %q, %v; want %q", seed, step, i, got, err, want[v])
					}
				}
			}
		}
	})
}

func TestAWriteKeepsOutALoadBesideAnother(t *testing.T) {
	eachHost(t, cache.Options{}, func(t *testing.T, _ *cache.Cache, v []version) {
		for _, inBatch := range []bool{false, true} {
			v[0].Set(0, "same")
			got := loadWith(t, v[1], 0, inBatch, time.Hour, func() string {
				v[0].Set(0, "same") // the source has changed in a field that this version lacks
				return "stale"
			})
			if got != "stale" || has(v[1]) || !has(v[0]) {
				t.Errorf("got %q, and the versions have values: %v, %v", got, has(v[0]), has(v[1]))
			}
		}
	})
}

// A codec sees the other version's bytes just before its own are stored beside them.
func TestAWriteAtAnyMomentOfALoadBesideAnotherStands(t *testing.T) {
	eachHost(t, cache.Options{}, func(t *testing.T, c *cache.Cache, v []version) {
		codec, moment := asVersion[uint8](t), 0
		decode := codec.Decode
		codec.Decode = func(data []byte) (string, error) {
			if moment--; moment == 0 {
				v[2].Set(0, "newer")
			}
			return decode(data)
		}
		slow := keyed[int](t, c, "texts", codec)
		for first := 1; moment <= 0; first++ {
			v[0].Set(0, "older")
			moment = first
			loadText(t, slow, "loaded", time.Hour)
			// The first is the caller's own look, before its load began.
			if moment <= 0 && (has(v[0]) || !has(v[2]) || has(v[1]) != (first == 1)) {
				t.Errorf("after a write at moment %d, the versions have values: %v, %v, %v", first, has(v[0]), has(v[1]), has(v[2]))
			}
			if moment > 0 && first < 4 {
				t.Errorf("the load had only %d moments", first-1)
			}
		}
	})
}

func TestAVersionThatExpiresDuringALoadStaysGone(t *testing.T) {
	var now time.Duration
	c, codec, moment := newCacheWith(t, cache.Options{Clock: func() time.Duration { return now }}), asVersion[uint8](t), 0
	decode := codec.Decode
	codec.Decode = func(data []byte) (string, error) {
		if moment--; moment == 0 {
			now += time.Minute
		}
		return decode(data)
	}
	older, newer := keyed[int](t, c, "texts", asVersion[int8](t)), keyed[int](t, c, "texts", codec)
	for first := 1; first <= 3; first++ {
		older.SetTTL(0, "older", time.Second)
		moment = first
		if loadText(t, newer, "newer", time.Hour); has(older) || !has(newer) {
			t.Errorf("at moment %d, the versions have values: %v, %v", first, has(older), has(newer))
		}
	}
}

func TestVersionsShareTheEarlierDeadline(t *testing.T) {
	eachHost(t, cache.Options{}, func(t *testing.T, _ *cache.Cache, v []version) {
		for _, ttls := range [][2]time.Duration{{time.Minute, time.Hour}, {time.Hour, time.Minute}, {cache.Forever, time.Minute}, {time.Minute, cache.Forever}} {
			v[0].SetTTL(0, "first", ttls[0])
			loadText(t, v[1], "second", ttls[1])
			for _, v := range v[:2] {
				if _, left, ok, _ := v.GetTTL(0); !ok || left > time.Minute {
					t.Errorf("with TTLs of %v: %v, and %v is left", ttls, ok, left)
				}
			}
		}
	})
}

func TestTheOldestVersionMakesRoom(t *testing.T) {
	eachHost(t, cache.Options{}, func(t *testing.T, c *cache.Cache, v []version) {
		for _, v := range v {
			loadText(t, v, "small", time.Hour)
		}
		if has(v[0]) || !has(v[1]) || !has(v[4]) {
			t.Error("the key does not have the last four versions")
		}
		loadText(t, v[0], strings.Repeat("x", c.MaxEntryBytes()), time.Hour)
		if has(v[0]) || !has(v[1]) {
			t.Error("a value that is too large was stored, or removed the others")
		}
		half := strings.Repeat("x", c.MaxEntryBytes()/2)
		v[0].Set(0, half)
		if loadText(t, v[1], half, time.Hour); has(v[0]) || !has(v[1]) {
			t.Error("of two values that do not fit together, the key does not have the later")
		}
	})
}

func TestVersionsThatMissAtOnceEachStoreTheirOwn(t *testing.T) {
	eachHost(t, cache.Options{}, func(t *testing.T, _ *cache.Cache, versions []version) {
		for key := range 50 {
			var wg sync.WaitGroup
			for i := range 9 {
				wg.Add(1)
				go func() {
					defer wg.Done()
					want := fmt.Sprint(i % 3)
					got := loadWith(t, versions[i%3], key, i%2 == 0, time.Hour, func() string {
						time.Sleep(100 * time.Microsecond)
						return want
					})
					if got != want {
						t.Errorf("version %s read %q", want, got)
					}
				}()
			}
			wg.Wait()
			for i, v := range versions[:3] {
				if got, _, err := v.Get(key); got != fmt.Sprint(i) {
					t.Fatalf("key %d: version %d has %q, %v", key, i, got, err)
				}
			}
		}
	})
}

// A writer changes the source and then deletes the key, so no later read may be older.
func TestNoVersionReadsAValueFromBeforeADelete(t *testing.T) {
	eachHost(t, cache.Options{}, func(t *testing.T, _ *cache.Cache, versions []version) {
		var source, deleted atomic.Int64
		var wg sync.WaitGroup
		text := func(n int64) string { return fmt.Sprintf("%09d", n) }
		for i := range 6 {
			wg.Add(1)
			go func() {
				defer wg.Done()
				for n := range 500 {
					if i == 0 {
						now := source.Add(1)
						versions[n%3].Delete(0)
						deleted.Store(now)
					}
					least := text(deleted.Load())
					if got := loadWith(t, versions[i%3], 0, n%2 == 0, time.Hour, func() string { return text(source.Load()) }); got < least {
						t.Errorf("read %s after the Delete of %s", got, least)
						return
					}
				}
			}()
		}
		wg.Wait()
	})
}

// While a load is being stored, every caller is given its value, and this one would wait for ever.
func TestOnRemoveMayLoadAnotherVersion(t *testing.T) {
	var second version
	var got string
	c := newCacheWith(t, cache.Options{OnRemove: func(string, []byte, cache.Cause) {
		if got == "" {
			got = "loading"
			got = loadWith(t, second, 0, false, time.Hour, func() string { return "second" }) +
				loadWith(t, second, 0, true, time.Hour, func() string { return " again" })
		}
	}})
	second = keyed[int](t, c, "texts", asVersion[uint8](t))
	keyed[int](t, c, "texts", asVersion[bool](t)).Set(0, "old")
	if loadText(t, keyed[int](t, c, "texts", asVersion[int8](t)), "first", time.Hour); got != "second again" {
		t.Errorf("got %q", got)
	}
}

func TestAReloadRenewsTheKey(t *testing.T) {
	eachHost(t, cache.Options{RefreshAhead: time.Minute}, func(t *testing.T, _ *cache.Cache, v []version) {
		v[0].SetTTL(0, "first", 50*time.Second)
		loadText(t, v[1], "second", time.Hour)
		if got := loadWith(t, v[1], 0, false, time.Hour, func() string { return "reloaded" }); got != "second" {
			t.Errorf("the hit was %q", got)
		}
		eventually(t, "the reload is stored", func() bool {
			got, left, _, _ := v[1].GetTTL(0)
			return got == "reloaded" && left > time.Minute
		})
		if has(v[0]) {
			t.Error("the other version's value has outlived its TTL")
		}
	})
}
