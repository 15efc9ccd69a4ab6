package cache_test

import (
	"bytes"
	"errors"
	"io"
	"math"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/offheap/offheap/cache"
)

func TestEverySizeIsAHitStraightAfterSet(t *testing.T) {
	for _, p := range policies {
		c := newCache(t, cache.Options{MaxBytes: 64 << 10, Policy: p})
		data := randomBytes(1, 2*c.MaxEntryBytes())
		for size := range c.MaxEntryBytes() + 1 {
			keyBytes := int(scramble(uint64(size)) % uint64(size+1))
			if size%3 > 0 {
				keyBytes %= 20
			}
			key, value := string(data[size:][:keyBytes]), data[size/2:][:size-keyBytes]
			if size%2 == 0 {
				must(t, c.Set(key, value))
			} else {
				must(t, c.SetFrom(key, bytes.NewReader(value), len(value), time.Hour))
			}
			wantValue(t, c, key, value)
		}
		must(t, c.Audit())
	}
}

func TestEmptyKeyAndValue(t *testing.T) {
	c := newCache(t, cache.Options{MaxBytes: 1 << 20})
	if _, ok := c.Get(nil, ""); ok {
		t.Error("the empty key was there from the start")
	}
	must(t, c.Set("", nil))
	wantValue(t, c, "", nil)
	values := make([][]byte, 2)
	if c.GetBatch(nil, []string{"", "absent"}, values); values[0] == nil || values[1] != nil {
		t.Errorf("a batch gave %#v", values)
	}
}

func TestTooLargeRemovesOnlyTheOldValue(t *testing.T) {
	c := newCache(t, cache.Options{MaxBytes: 1 << 20})
	longest := strings.Repeat("k", 65535)
	must(t, c.Set(longest, []byte("v")))
	wantIs(t, c.Set(longest+"k", nil), cache.ErrTooLarge)
	over := make([]byte, c.MaxEntryBytes())
	for _, write := range []func() error{
		func() error { return c.Set("k", over) },
		func() error { return c.SetFrom("k", iotest.ErrReader(io.ErrClosedPipe), math.MaxInt, time.Hour) },
		func() error {
			_, err := c.Update(nil, "k", time.Hour, func([]byte, bool) ([]byte, cache.Action) { return over, cache.Store })
			return err
		},
	} {
		must(t, c.Set("k", over[1:]))
		_, err := c.SetIfAbsent("k", over, time.Hour)
		wantIs(t, err, cache.ErrTooLarge)
		wantValue(t, c, "k", over[1:])
		wantIs(t, write(), cache.ErrTooLarge)
		if _, ok := c.Get(nil, "k"); ok || c.Len() != 1 {
			t.Errorf("found %v, and Len is %d", ok, c.Len())
		}
		wantValue(t, c, longest, []byte("v"))
	}
}

func TestGetRange(t *testing.T) {
	c := newCache(t, cache.Options{MaxBytes: 1 << 20})
	for _, size := range []int{0, 10, 1500, 8191, 8192, 100_000} {
		value := randomBytes(uint64(size), size)
		must(t, c.Set("k", value))
		_, first, _ := c.GetRange(nil, "k", 0, 0)
		for _, offset := range []int{math.MinInt, -3, 0, 1, 2047, size - 1, size, size + 1, math.MaxInt} {
			for _, length := range []int{math.MinInt, 0, 1, 5, 4097, size, math.MaxInt} {
				var want []byte
				for i, b := range value {
					if i >= offset && uint(i)-uint(offset) < uint(max(0, length)) {
						want = append(want, b)
					}
				}
				c.Touch("k", time.Hour) // moves the entry, and now and then splits it
				got, info, ok := c.GetRange([]byte("dst"), "k", offset, length)
				if !ok || !bytes.Equal(after(got), want) || info.Size != size || info.Version != first.Version {
					t.Fatalf("size %d, range %d+%d: got %d bytes, %+v, %v; want %d, %+v", size, offset, length, len(got)-3, info, ok, len(want), first)
				}
			}
		}
		must(t, c.Set("k", append(randomBytes(99, max(0, size-1)), 1)))
		if _, info, _ := c.GetRange(nil, "k", 0, 0); info.Version == first.Version {
			t.Errorf("size %d: a new value has the old version", size)
		}
	}
	if got, info, ok := c.GetRange([]byte("dst"), "absent", 0, 1); ok || info.Size != 0 || string(got) != "dst" {
		t.Errorf("a miss gave %q, %+v", got, info)
	}
}

func TestSetFromStoresNothingIfTheReaderFails(t *testing.T) {
	c := newCache(t, cache.Options{MaxBytes: 1 << 20})
	must(t, c.Set("k", []byte("old")))
	broken := errors.New("broken")
	for _, good := range []int{0, 1, 2047, 50_000} {
		start := func() io.Reader { return bytes.NewReader(make([]byte, good)) }
		wantIs(t, c.SetFrom("k", io.MultiReader(start(), iotest.ErrReader(broken)), good+1, time.Hour), broken)
		wantIs(t, c.SetFrom("k", start(), good+1, time.Hour), io.ErrUnexpectedEOF)
		wantPanic(t, func() {
			c.SetFrom("k", io.MultiReader(start(), readerFunc(func([]byte) (int, error) { panic(errPanic) })), good+1, time.Hour)
		})
		wantValue(t, c, "k", []byte("old"))
		must(t, c.Audit())
	}
	wantError(t, c.SetFrom("k", nil, -1, time.Hour), "below zero")
	r := strings.NewReader("new and more")
	must(t, c.SetFrom("k", iotest.OneByteReader(r), 3, time.Hour))
	if wantValue(t, c, "k", []byte("new")); r.Len() != 9 {
		t.Errorf("%d bytes were left unread, want 9", r.Len())
	}
}

func TestSetsCountsEveryValueStored(t *testing.T) {
	c, value := newCache(t, cache.Options{MaxBytes: 1 << 20}), noiseOf(0, 50_000)
	c.Set("a", nil)
	c.Set("a", nil)
	c.SetTTL("b", value, time.Hour)
	c.SetFrom("c", bytes.NewReader(value), len(value), time.Hour)
	c.SetIfAbsent("d", value, time.Hour)
	// None of these stores one.
	c.SetIfAbsent("d", value, time.Hour)
	c.Set(strings.Repeat("e", 1<<16), nil)
	c.Touch("a", time.Hour)
	if must(t, c.Resize(2<<20)); c.Stats().Sets != 5 {
		t.Errorf("%+v", c.Stats())
	}
}
