package arena_test

import (
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"errors"
	"io"
	"maps"
	"path"
	"runtime"
	"slices"
	"testing"

	"github.com/offheap/offheap/arena"
	"github.com/offheap/offheap/internal/testenv"
)

// fields is a decoded protocol buffer, by field number.
type fields struct {
	ints  map[uint64][]uint64
	bytes map[uint64][][]byte
}

func decode(b []byte) fields {
	f := fields{map[uint64][]uint64{}, map[uint64][][]byte{}}
	for len(b) > 0 {
		key, n := binary.Uvarint(b)
		v, m := binary.Uvarint(b[n:])
		if b = b[n+m:]; key&7 == 0 {
			f.ints[key>>3] = append(f.ints[key>>3], v)
		} else {
			f.bytes[key>>3], b = append(f.bytes[key>>3], b[:v]), b[v:]
		}
	}
	return f
}

// flatBytes returns what go tool pprof -top calls flat: bytes by leaf function.
func flatBytes(t *testing.T) map[string]int { return flatValues(t, "inuse_space") }

const sampleType, sample, location, function, stringTable = 1, 2, 4, 5, 6

func (f fields) text(index uint64) string { return string(f.bytes[stringTable][index]) }

func readProfile(t *testing.T) fields {
	t.Helper()
	var buf bytes.Buffer
	if err := arena.WriteProfile(&buf); err != nil {
		t.Fatal(err)
	}
	z, err := gzip.NewReader(&buf)
	if err != nil {
		t.Fatal(err)
	}
	raw, err := io.ReadAll(z)
	if err != nil {
		t.Fatal(err)
	}
	return decode(raw)
}

// flatValues returns one type of value by leaf function, or nil if there is none.
func flatValues(t *testing.T, name string) map[string]int {
	profile := readProfile(t)
	column := slices.IndexFunc(profile.bytes[sampleType], func(b []byte) bool { return profile.text(decode(b).ints[1][0]) == name })
	if column < 0 {
		return nil
	}
	names, functions, flat := map[uint64]string{}, map[uint64]uint64{}, map[string]int{}
	for _, b := range profile.bytes[function] {
		f := decode(b)
		names[f.ints[1][0]] = path.Base(profile.text(f.ints[2][0]))
	}
	for _, b := range profile.bytes[location] {
		l := decode(b)
		functions[l.ints[1][0]] = decode(l.bytes[4][0]).ints[1][0]
	}
	for _, b := range profile.bytes[sample] {
		s := decode(b)
		flat[names[functions[s.ints[1][0]]]] += int(s.ints[2][column])
	}
	return flat
}

func TestProfile(t *testing.T) {
	expect := func(want map[string]int) {
		t.Helper()
		if got := flatBytes(t); !maps.Equal(got, want) {
			t.Errorf("the profile has %v, want %v", got, want)
		}
	}
	big, err := arena.New(100*page, arena.Options{})
	if err != nil {
		t.Fatal(err)
	}
	small := []*arena.Arena{newArena(t, page), newArena(t, 2*page)}
	expect(map[string]int{"arena_test.TestProfile": 100 * page, "arena_test.newArena": 3 * page})

	big.Release(0, 40*page)
	small[0].Close()
	small[1].Release(0, 2*page)
	expect(map[string]int{"arena_test.TestProfile": 60 * page})

	big.Close()
	expect(nil)
}

func TestProfileHasAPeriodAndADefault(t *testing.T) {
	const periodType, period, defaultSampleType = 11, 12, 14
	p := readProfile(t)
	if p.bytes[periodType] == nil || p.ints[period] == nil || p.ints[defaultSampleType] == nil {
		t.Fatal("a field is missing")
	}
	unit := decode(p.bytes[periodType][0])
	got := [...]string{p.text(unit.ints[1][0]), p.text(unit.ints[2][0]), p.text(p.ints[defaultSampleType][0])}
	if got != [...]string{"space", "bytes", "inuse_space"} {
		t.Errorf("got %q", got)
	}
}

func TestProfileShowsResidentBytes(t *testing.T) {
	if runtime.GOOS == "darwin" || runtime.GOOS == "linux" && testenv.Emulated() {
		t.Skip("the system does not tell")
	}
	const pages = 20_000 // more than the system is asked about at once
	a, err := arena.New(pages*page, arena.Options{HugePages: arena.HugeNever})
	if err != nil {
		t.Fatal(err)
	}
	defer a.Close()
	b, _ := arena.MakeSlice[byte](a, pages*page)
	b[0], b[page], b[len(b)-1] = 1, 1, 1
	a.Release(0, page)
	if got := flatValues(t, "resident_space")["arena_test."+t.Name()]; got != 2*page {
		t.Errorf("%d bytes are resident, want %d", got, 2*page)
	}
}

func TestProfileWriteError(t *testing.T) {
	r, w := io.Pipe()
	r.Close()
	if err := arena.WriteProfile(w); !errors.Is(err, io.ErrClosedPipe) {
		t.Errorf("WriteProfile = %v, want the writer's error", err)
	}
}
