package cache_test

import (
	"errors"
	"math"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/offheap/offheap/arena"
	"github.com/offheap/offheap/cache"
	"github.com/offheap/offheap/internal/testenv"
)

func wantError(t *testing.T, err error, words ...string) {
	t.Helper()
	for _, word := range words {
		if err == nil || !strings.Contains(err.Error(), word) {
			t.Errorf("got error %v, want one with %q", err, word)
		}
	}
}

func wantIs(t *testing.T, err, target error) {
	t.Helper()
	if !errors.Is(err, target) {
		t.Errorf("got error %v, want %v", err, target)
	}
}

func tableError[K comparable, V any](o cache.TableOptions[K, V]) error {
	_, err := cache.NewTable(o)
	return err
}

func TestBadOptions(t *testing.T) {
	for _, c := range []struct {
		o    cache.Options
		want string
	}{
		{cache.Options{}, "minimum of 65536"},
		{cache.Options{MaxBytes: -1}, "minimum of 65536"},
		{cache.Options{MaxBytes: 64<<10 - 1}, "minimum of 65536"},
		{cache.Options{MaxBytes: math.MaxInt64}, "address space"},
		{cache.Options{MaxBytes: 1 << 20, EntryBytes: -1}, "EntryBytes"},
		{cache.Options{MaxBytes: 1 << 20, Policy: 3}, "unknown policy"},
		{cache.Options{MaxBytes: 1 << 20, Hash: 2}, "unknown hash"},
		{cache.Options{MaxBytes: 1 << 20, Uselessness: 16}, "Uselessness"},
	} {
		_, err := cache.New(c.o)
		wantError(t, err, c.want)
		wantIs(t, err, cache.ErrInvalid)
	}
	type options = cache.TableOptions[int, int]
	wantError(t, tableError(options{}), "MaxEntries")
	wantError(t, tableError(options{MaxEntries: -1}), "MaxEntries")
	wantError(t, tableError(options{MaxEntries: math.MaxInt}), "cache: ")
	wantError(t, tableError(options{MaxEntries: 1, Policy: 9}), "unknown policy")
	for _, o := range []options{{}, {MaxEntries: -1}, {MaxEntries: 1, Policy: 9}} {
		wantIs(t, tableError(o), cache.ErrInvalid)
	}
	wantError(t, tableError(cache.TableOptions[uint8, [1<<20 + 5]byte]{MaxEntries: math.MaxInt32}), "cache: ")
}

func TestTypesWithPointers(t *testing.T) {
	type client struct{ Addr netip.Addr }
	type visit struct{ When time.Time }
	wantError(t, tableError(cache.TableOptions[client, int]{MaxEntries: 1}), "key", "Addr", "As16")
	wantError(t, tableError(cache.TableOptions[int, visit]{MaxEntries: 1}), "value", "When", "UnixNano")
	wantIs(t, tableError(cache.TableOptions[client, int]{MaxEntries: 1}), arena.ErrPointers)
}

func TestFailingSystemLeavesNothingMapped(t *testing.T) {
	for name, open := range map[string]func(arena.Options) error{
		"Cache": func(m arena.Options) error {
			_, err := cache.New(cache.Options{MaxBytes: 1 << 20, Memory: m})
			return err
		},
		"Table": func(m arena.Options) error {
			return tableError(cache.TableOptions[int, int]{MaxEntries: 100, Memory: m})
		},
	} {
		for failAt := 1; ; failAt++ {
			system := &testenv.System{FailAt: failAt}
			err := open(arena.Options{System: system})
			if err == nil && failAt > 1 {
				break
			}
			if !errors.Is(err, testenv.ErrInjected) || system.Live() != 0 {
				t.Fatalf("%s, call %d failing: error %v, %d mappings left", name, failAt, err, system.Live())
			}
		}
	}
}

func TestEveryBudgetWorks(t *testing.T) {
	for budget := int64(64 << 10); budget < int64(unlessShort(40<<20, 2<<20)); budget = budget*3/2 + 1 {
		for i, entryBytes := range []int{0, 1, 32, 4096, math.MaxInt} {
			for _, hash := range []cache.Hash{cache.FullHash, cache.PrefixHash} {
				c := newCache(t, cache.Options{MaxBytes: budget, EntryBytes: entryBytes, Hash: hash, Policy: policies[i%3]})
				if mapped := c.Stats().BytesMapped; mapped > budget || c.MaxEntryBytes() != int(budget/8) {
					t.Fatalf("a budget of %d maps %d bytes, and takes entries of %d", budget, mapped, c.MaxEntryBytes())
				}
				value := make([]byte, c.MaxEntryBytes()-1)
				for key := 0; key < 10 && budget < 1<<20; key++ {
					must(t, c.Set(string(rune('a'+key)), value))
				}
				must(t, c.Audit())
				must(t, c.Close())
			}
		}
	}
}

func TestNames(t *testing.T) {
	for _, want := range policies {
		text, err := want.MarshalText()
		must(t, err)
		got := cache.Policy(99)
		if err := got.UnmarshalText([]byte(strings.ToUpper(string(text)))); err != nil || got != want {
			t.Errorf("%s came back as %v, %v", text, got, err)
		}
	}
	wantError(t, new(cache.Policy).UnmarshalText([]byte("lru")), `"lru"`, "adaptive, fifo, popular")
	var hash cache.Hash
	must(t, hash.UnmarshalText([]byte("Prefix")))
	if text, _ := hash.MarshalText(); string(text) != "prefix" {
		t.Errorf("prefix came back as %s", text)
	}
	_, err := cache.Policy(9).MarshalText()
	wantError(t, err, "unknown policy 9")
	if got := cache.Replaced.String() + cache.PrefixHash.String() + cache.Cause(9).String(); got != "replacedprefixCause(9)" {
		t.Error(got)
	}
}
