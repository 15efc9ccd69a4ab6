package typed_test

import (
	"maps"
	"slices"
	"strings"
	"testing"
	"time"
)

// These times are distinct as keys, and some of them are stored alike.
func TestStructKeepsTimeKeysApart(t *testing.T) {
	now := time.Now()
	times := []time.Time{now, now.Round(0), now.UTC()}
	for _, offset := range []int{0, 3600, 5400} {
		times = append(times, now.In(time.FixedZone("A", offset)), now.In(time.FixedZone("B", offset)), now.In(time.FixedZone("B", offset)))
	}
	type nested struct {
		Name string
		At   [2]struct{ time.Time }
	}
	checkTimeKeys(t, times, func(at time.Time) time.Time { return at }, func(k time.Time) time.Time { return k })
	checkTimeKeys(t, times, func(at time.Time) (k nested) { k.At[1].Time = at; return k }, func(k nested) time.Time { return k.At[1].Time })
}

func checkTimeKeys[K comparable](t *testing.T, times []time.Time, keyOf func(time.Time) K, timeOf func(K) time.Time) {
	t.Helper()
	want := map[K]int{}
	for i, at := range times {
		want[keyOf(at)] = i
	}
	got, err := convert[map[K]int](t, want)
	if err != nil || !slices.Equal(slices.Sorted(maps.Values(got)), slices.Sorted(maps.Values(want))) {
		t.Fatalf("got %v, %v; want %v", got, err, want)
	}
	for key, i := range got {
		if got, want := timeOf(key).Format(time.RFC3339Nano), times[i].Format(time.RFC3339Nano); got != want {
			t.Errorf("key %d is %s, not %s", i, got, want)
		}
	}
}

// A folded is stored in lower case.
type folded string

func (f folded) MarshalBinary() ([]byte, error)  { return []byte(strings.ToLower(string(f))), nil }
func (f *folded) UnmarshalBinary(b []byte) error { *f = folded(b); return nil }

func TestStructWritesNoMapThatItCannotRead(t *testing.T) {
	type inner = map[[1]folded]int
	comesBack(t, map[folded]inner{"a": {{"a"}: 1, {"b"}: 2}, "b": {{"a"}: 3}})
	one, another := new(int), new(int)
	if got, err := convert[map[*int]bool](t, map[*int]bool{one: true, another: true}); len(got) != 2 {
		t.Errorf("two pointers to equal numbers: %v, %v", got, err)
	}

	if _, err := structOf[inner](t).Append(nil, inner{{"a"}: 1, {"b"}: 2, {"A"}: 3}); err == nil {
		t.Error("keys that their methods store alike were written")
	}
	var holders [2]struct {
		none struct{}
		_    int
	}
	empties := map[*struct{}]int{&holders[0].none: 1, &holders[1].none: 2}
	if _, err := structOf[map[*struct{}]int](t).Append(nil, empties); len(empties) == 2 && err == nil {
		t.Error("pointers to nothing, which come back equal, were written")
	}
}
