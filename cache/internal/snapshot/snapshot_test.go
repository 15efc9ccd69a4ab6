package snapshot

import (
	"bytes"
	"fmt"
	"slices"
	"testing"
	"time"
)

// The rest of the format is tested through package cache.

func TestUpcomingNamesTheNextKeys(t *testing.T) {
	var file bytes.Buffer
	var keys [][]byte
	w := NewWriter(&file, Layout{Kinds: "bytes"}, time.Unix(0, 0))
	for i := range 2000 { // many blocks, so some entries straddle two
		key, value := fmt.Append(nil, i), make([]byte, i%300)
		w.Begin(Entry{int64(len(key)), int64(len(value)), time.Duration(i)}, key, value)
		keys = append(keys, key)
	}
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	r, err := NewReader(&file, Layout{Kinds: "bytes"})
	if err != nil {
		t.Fatal(err)
	}
	var scratch []byte
	short := 0
	for i := range keys {
		got := slices.Collect(r.Upcoming(3))
		if len(got) > 3 || !slices.EqualFunc(got, keys[i:][:len(got)], bytes.Equal) {
			t.Fatalf("before entry %d, Upcoming(3) = %q", i, got)
		}
		if len(got) < 3 {
			short++
		}
		e, err := r.Next(4)
		if err != nil {
			t.Fatal(err)
		}
		if got := slices.Collect(r.Upcoming(3)); got != nil {
			t.Fatalf("within entry %d, Upcoming(3) = %q", i, got)
		}
		if _, err := r.Take(int(e.KeyBytes+e.ValueBytes), &scratch); err != nil {
			t.Fatal(err)
		}
	}
	if short > 20 {
		t.Errorf("Upcoming fell short %d times, and should only at the end of a block", short)
	}
}
