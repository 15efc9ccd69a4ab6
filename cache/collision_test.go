package cache_test

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"github.com/offheap/offheap/cache"
)

// collidingKeys returns how many keys to put in one bucket.
func collidingKeys() int {
	if testing.Short() {
		return 10_000
	}
	return 100_000
}

func TestPrefixHashLosesNoKey(t *testing.T) {
	check := func(t *testing.T, keys []string) {
		c := newCache(t, cache.Options{MaxBytes: 32 << 20, Hash: cache.PrefixHash})
		for _, key := range keys {
			must(t, c.Set(key, []byte(key[len(key)/2:])))
		}
		comparisons := 0
		for _, key := range keys {
			wantValue(t, c, key, []byte(key[len(key)/2:]))
			comparisons += c.Comparisons(key)
		}
		if t.Logf("%.1f comparisons a Get", float64(comparisons)/float64(len(keys))); comparisons > 60*len(keys) {
			t.Error("want at most 60")
		}
	}
	t.Run("common prefix", func(t *testing.T) {
		keys := make([]string, collidingKeys())
		for i := range keys {
			keys[i] = fmt.Sprint(keyPrefix, i)
		}
		check(t, keys)
	})
	t.Run("text", func(t *testing.T) {
		var keys []string
		for _, name := range []string{"test", "valid"} {
			for lines := sharedLines(t, "keys/wikitext2-"+name+".txt.gz"); lines.Scan(); {
				keys = append(keys, strings.Split(lines.Text(), ".")...)
			}
		}
		check(t, keys)
	})
	t.Run("short keys", func(t *testing.T) {
		c := newCache(t, cache.Options{MaxBytes: 1 << 20, Hash: cache.PrefixHash})
		for n := range 30 { // the bytes past each key differ between Set and Get
			must(t, c.Set(cache.Key(bytes.Repeat([]byte{7}, 64)[:n]), []byte{byte(n)}))
			wantValue(t, c, cache.Key(append(bytes.Repeat([]byte{7}, n), make([]byte, 64)...)[:n]), []byte{byte(n)})
		}
	})
}

func TestTableWithConstantHash(t *testing.T) {
	n := collidingKeys()
	s := openTable(t, config{entries: n, collide: true}).(tableStore)
	for key := range uint64(n) {
		must(t, s.Set(key, ^key))
	}
	comparisons := 0
	for key := range uint64(n) {
		if value, ok := s.Get(key); !ok || value != ^key {
			t.Fatalf("key %d: got %d, %v", key, value, ok)
		}
		comparisons += s.Comparisons(wide(key))
	}
	const near, list = 24, 56 // the slots of three buckets come before the skip list
	if t.Logf("%.1f comparisons a Get", float64(comparisons)/float64(n)); comparisons > (near+list)*n || cache.Audited && comparisons < (near+10)*n {
		t.Errorf("want at most %d, and enough to show that the keys collide", near+list)
	}
}
