package cache_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/offheap/offheap/cache"
	"github.com/offheap/offheap/cache/internal/snapshot"
)

func saved(t testing.TB, s interface{ Save(io.Writer) error }) []byte {
	var b bytes.Buffer
	must(t, s.Save(&b))
	return b.Bytes()
}

var saveTime = time.Date(2026, 12, 25, 0, 0, 0, 0, time.UTC)

func setWallClock(t testing.TB, sinceSave time.Duration) {
	cache.SetWallClock(t, func() time.Time { return saveTime.Add(sinceSave) })
}

func TestSnapshotRoundTrip(t *testing.T) {
	forBoth(t, func(t *testing.T, open opener) {
		from := open(t, config{entries: 3000, mixed: true})
		fill(t, from, 0, 5000, cache.Forever)
		path := filepath.Join(t.TempDir(), "snapshot")
		wantIs(t, from.LoadFile(path), fs.ErrNotExist)
		must(t, from.SaveFile(path))

		to := open(t, config{entries: 3000, mixed: true, policy: cache.FIFO, singleOwner: true})
		must(t, to.LoadFile(path))
		want, got := maps.Collect(from.All()), maps.Collect(to.All())
		if len(want) < 100 || !maps.Equal(got, want) {
			t.Errorf("saved %d entries and loaded %d", len(want), len(got))
		}
	})
}

func TestLoadKeepsWhatFitsAndWhatIsNewer(t *testing.T) {
	forBoth(t, func(t *testing.T, open opener) {
		from := open(t, config{entries: 5000})
		fill(t, from, 0, 3000, cache.Forever)
		small := open(t, config{entries: 800, noEvict: true})
		r := bytes.NewReader(append(saved(t, from), "more"...))
		if must(t, small.Load(r)); present(small, 0, 3000) < 640 || r.Len() != 4 {
			t.Errorf("%d entries were loaded, and %d bytes left unread", small.Len(), r.Len())
		}
		newer := open(t, config{entries: 5000})
		must(t, newer.Set(1, 99))
		must(t, newer.Load(bytes.NewReader(saved(t, from))))
		if value, _ := newer.Get(1); value != 99 || newer.Len() != 3000 {
			t.Errorf("key 1 has %d, and Len is %d", value, newer.Len())
		}
	})
}

func TestTimeOnDiskCountsAgainstTTLs(t *testing.T) {
	forBoth(t, func(t *testing.T, open opener) {
		clock := new(fakeClock)
		from := open(t, config{entries: 10, clock: clock})
		for key, ttl := range []time.Duration{time.Second, time.Minute, time.Hour, cache.Forever} {
			must(t, from.SetTTL(uint64(key), 0, ttl))
		}
		clock.advance(time.Second)
		setWallClock(t, 0)
		data := saved(t, from)
		for onDisk, want := range map[time.Duration][4]time.Duration{
			59 * time.Second: {0, 0, 59 * time.Minute, cache.Forever},
			-time.Hour:       {0, 59 * time.Second, time.Hour - time.Second, cache.Forever},
		} {
			setWallClock(t, onDisk)
			to := open(t, config{entries: 10, clock: new(fakeClock)})
			must(t, to.Load(bytes.NewReader(data)))
			var got [4]time.Duration
			for key := range got {
				_, got[key], _ = to.GetTTL(uint64(key))
			}
			if got != want {
				t.Errorf("after %v: got %v, want %v", onDisk, got, want)
			}
		}
	})
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(b []byte) (int, error) { return f(b) }

func TestSnapshotOfLargeValues(t *testing.T) {
	options := cache.Options{MaxBytes: 32 << 20, EntryBytes: 1 << 20}
	from, to := newCache(t, options), newCache(t, options)
	values := map[string][]byte{"a": randomBytes(1, 1<<20), "b": randomBytes(2, 1<<20+1), "c": randomBytes(3, 3<<20), "d": {1}}
	for key, value := range values {
		must(t, from.Set(key, value))
	}
	data := saved(t, from)
	must(t, to.Load(bytes.NewReader(data)))
	for key, value := range values {
		wantValue(t, to, key, value)
	}
	small := newCache(t, cache.Options{MaxBytes: 1 << 20})
	if must(t, small.Load(bytes.NewReader(data))); small.Len() != 1 {
		t.Errorf("a small cache took %d entries", small.Len())
	}

	// A value that changes while it is written is left out, not mixed.
	var b bytes.Buffer
	must(t, from.Save(writerFunc(func(p []byte) (int, error) {
		if b.Len()/(64<<10)%8 == 0 {
			must(t, from.Set("c", values["c"]))
		}
		return b.Write(p)
	})))
	to.Clear()
	must(t, to.Load(&b))
	if _, ok := to.Get(nil, "c"); ok || to.Len() != 3 {
		t.Errorf("found %v, and Len is %d", ok, to.Len())
	}
	must(t, to.Audit())

	type large [1<<20 + 5]byte
	tables := cache.TableOptions[uint8, large]{MaxEntries: 1}
	first, second, want := newTable(t, tables), newTable(t, tables), large(values["c"])
	must(t, first.Set(1, want))
	must(t, second.Load(bytes.NewReader(saved(t, first))))
	if got, _ := second.Get(1); got != want {
		t.Error("a Table's large value changed")
	}
}

func TestCutsAndFlipsAreReported(t *testing.T) {
	forBoth(t, func(t *testing.T, open opener) {
		from, to := open(t, config{entries: 5000}), open(t, config{entries: 5000})
		fill(t, from, 0, 1500, time.Hour)
		data := saved(t, from)
		const secondBlock = 16 + 12 + 64<<10
		for i := range data {
			if i > 60 && (i < secondBlock-2 || i > secondBlock+13) && i < len(data)-3 && i%9973 != 0 {
				continue
			}
			err := to.Load(bytes.NewReader(data[:i]))
			wantIs(t, err, cache.ErrCorrupt)
			wantIs(t, err, io.ErrUnexpectedEOF)
			wantError(t, err, "cut short")

			data[i] ^= 1 << (i % 8)
			err = to.Load(bytes.NewReader(data))
			wantIs(t, err, cache.ErrCorrupt)
			wantError(t, err, "damaged")
			data[i] ^= 1 << (i % 8)
		}
		for key, value := range to.All() {
			if value != key {
				t.Fatalf("key %d has %d", key, value)
			}
		}
	})
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// framed returns a snapshot of one block, built as the format's page describes.
func framed(version uint32, stream []byte) []byte {
	le := binary.LittleEndian
	b := le.AppendUint32([]byte("\x89offheap"), version)
	b = le.AppendUint32(b, crc32.Checksum(b, castagnoli))
	b = le.AppendUint32(le.AppendUint32(b, uint32(len(stream))), crc32.Checksum(stream, castagnoli))
	return append(le.AppendUint32(b, crc32.Checksum(b[16:], castagnoli)), stream...)
}

const (
	streamStart = "\x05bytes\x00\x00\x00\x00\x00\x00\x00\x00"
	hugeNumber  = "\xff\xff\xff\xff\xff\xff\xff\xff\x7f"
)

func TestForeignSnapshots(t *testing.T) {
	c := newCache(t, cache.Options{MaxBytes: 64 << 20})
	must(t, c.Load(bytes.NewReader(framed(1, []byte(streamStart+"\x01\x01\x02\x00kvv\x00")))))
	wantValue(t, c, "k", []byte("vv"))

	newer := c.Load(bytes.NewReader(framed(3, nil)))
	wantIs(t, newer, cache.ErrIncompatible)
	wantError(t, newer, "version 3 is newer")
	wantError(t, c.Load(strings.NewReader("these are not the bytes of a snapshot")), "does not begin")

	ints := newTable(t, cache.TableOptions[int, int]{MaxEntries: 1})
	floats := newTable(t, cache.TableOptions[float64, int]{MaxEntries: 1})
	for _, err := range []error{floats.Load(bytes.NewReader(saved(t, ints))), c.Load(bytes.NewReader(saved(t, ints))), ints.Load(bytes.NewReader(saved(t, c)))} {
		wantIs(t, err, cache.ErrIncompatible)
		wantError(t, err, "layout", fmt.Sprint("int", strconv.IntSize))
	}

	for _, forged := range []string{
		hugeNumber, streamStart + "\x01" + hugeNumber + "\x00\x00", streamStart + "\x01\x01" + hugeNumber + "\x00k",
		streamStart + "\x01\x01\xff\xff\xff\x03\x00k", streamStart + "\x02", streamStart + "\x01\xff" + hugeNumber,
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		wantIs(t, c.Load(bytes.NewReader(framed(1, []byte(forged)))), cache.ErrCorrupt)
		if runtime.ReadMemStats(&after); after.TotalAlloc-before.TotalAlloc > 1<<20 {
			t.Errorf("%q allocated %d bytes", forged, after.TotalAlloc-before.TotalAlloc)
		}
	}
}

func TestAFailedSaveLeavesTheEarlierFile(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "snapshot")
	must(t, os.WriteFile(path, []byte("earlier"), 0o666))
	check := func(files int) {
		t.Helper()
		got, _ := os.ReadFile(path)
		if all, _ := os.ReadDir(dir); string(got) != "earlier" || len(all) != files {
			t.Errorf("the file has %q, among %v", got, all)
		}
	}
	s := openCache(t, config{entries: 5000})
	fill(t, s, 0, 3000, cache.Forever)
	full := errors.New("disk full")
	wantIs(t, snapshot.WriteFile(path, func(w io.Writer) error {
		return s.Save(writerFunc(func(b []byte) (int, error) {
			w.Write(b)
			if check(2); len(b) > 1000 { // what a kill at this point would leave
				return 0, full
			}
			return len(b), nil
		}))
	}), full)
	check(1)
	wantIs(t, snapshot.WriteFile(path, func(w io.Writer) error {
		return s.Save(writerFunc(func(b []byte) (int, error) { s.Close(); return w.Write(b) }))
	}), cache.ErrClosed)
	check(1)
}

// The files in testdata were saved by version 1, and must load for good.
func TestGoldenSnapshots(t *testing.T) {
	setWallClock(t, time.Minute)
	c := newCache(t, cache.Options{MaxBytes: 16 << 20, Clock: new(fakeClock).option()})
	must(t, c.LoadFile("testdata/cache-v1.snapshot"))
	for key, value := range goldenEntries() {
		wantValue(t, c, key, value)
	}
	if _, left, _ := c.GetTTL(nil, "hour"); left != 59*time.Minute || c.Len() != len(goldenEntries())+1 {
		t.Errorf("%v is left, and Len is %d", left, c.Len())
	}
	table := newTable(t, cache.TableOptions[goldenKey, float64]{MaxEntries: 100})
	must(t, table.LoadFile("testdata/table-v1.snapshot"))
	for i := range 100 {
		if got, ok := table.Get(goldenKey{[4]byte{10, 0, 0, byte(i)}, uint16(i * 600)}); !ok || got != float64(i)/4 {
			t.Errorf("key %d: got %v, %v", i, got, ok)
		}
	}
}

type goldenKey struct {
	addr [4]byte
	port uint16
}

func goldenEntries() map[string][]byte {
	entries := map[string][]byte{"": []byte("the empty key"), "empty": {}, "two pieces": bytes.Repeat([]byte("0123456"), 150_000)}
	for i := range 100 {
		entries[fmt.Sprint("key ", i)] = bytes.Repeat([]byte{byte(i)}, 3*i)
	}
	return entries
}

// FuzzLoad tries its input as a file, and as a stream whose checksums are right.
func FuzzLoad(f *testing.F) {
	table := newTable(f, cache.TableOptions[uint32, uint32]{MaxEntries: 4})
	must(f, table.SetTTL(1, 2, time.Hour))
	f.Add(saved(f, table))
	f.Add(saved(f, table)[28:])
	f.Add([]byte(streamStart + "\x01\x01\x02\x00kvv\x00"))
	f.Fuzz(func(t *testing.T, data []byte) {
		c := newCache(t, cache.Options{MaxBytes: 64 << 10})
		for _, file := range [][]byte{data, framed(1, data), framed(2, data)} {
			for _, err := range []error{c.Load(bytes.NewReader(file)), table.Load(bytes.NewReader(file))} {
				if err != nil && !errors.Is(err, cache.ErrCorrupt) && !errors.Is(err, cache.ErrIncompatible) {
					t.Fatal(err)
				}
			}
		}
		for key, value := range c.All() {
			if !bytes.Contains(data, append([]byte(key), value...)) {
				t.Fatalf("%q, %q is not in the input", key, value)
			}
		}
		must(t, errors.Join(c.Audit(), table.Audit()))
	})
}

func TestASnapshotDoesNotKeepOutARefresh(t *testing.T) {
	forBoth(t, func(t *testing.T, open opener) {
		s := open(t, config{entries: 1000})
		var saved bytes.Buffer
		noError(t, s.Set(1, 1), s.Save(&saved))
		s.Delete(1)
		must(t, s.Set(2, 2)) // which opens a segment, for the short path
		must(t, s.refresh(t.Context(), 1, func(context.Context) (uint64, time.Duration, error) { return 2, time.Hour, s.Load(&saved) }))
		wantStored(t, s, 1, 2)
	})
}

func TestASnapshotLoadsWholeWithTheOptionsThatSavedIt(t *testing.T) {
	for seed := range uint64(24) {
		r := rand.New(rand.NewPCG(seed, 17))
		size := []int{9, 9, 0, 116, 1000, 5000, 40_000, r.IntN(100_000)}[seed%8]
		o := cache.Options{MaxBytes: 1<<20 + r.Int64N(1<<20), Policy: pick(r, policies...), EntryBytes: pick(r, 0, 8+size)}
		if testing.Short() && seed > 4 {
			break
		}
		c, value, ttl := newCache(t, o), make([]byte, size), pick(r, time.Hour, cache.Forever)
		fits := fillUp(t, c, value, ttl)
		for i := fits; i < 3*fits; i++ {
			must(t, c.SetTTL(numbered(i), value, ttl))
			c.Get(value[:0], numbered(i-r.Uint64N(fits)))
		}
		again := newCache(t, o)
		must(t, again.Load(bytes.NewReader(saved(t, c))))
		if again.Len() != c.Len() {
			t.Errorf("seed %d: %d of %d entries of %d bytes were loaded", seed, again.Len(), c.Len(), 8+size)
		}
		must(t, again.Audit())
	}
}

func TestALoadWinsOverASnapshotThatArrivesMeanwhile(t *testing.T) {
	forBoth(t, func(t *testing.T, open opener) {
		var snapshot bytes.Buffer
		s := open(t, config{entries: 10})
		must(t, errors.Join(s.Set(1, 5), s.Save(&snapshot)))
		s.Clear()
		h := holdLoad(t.Context(), s)
		must(t, s.Load(&snapshot))
		wantStored(t, s, 1, 5)
		h.finish <- loadOf(7)
		wantLoaded(t, h.result, 7, nil)
		wantStored(t, s, 1, 7)
	})
}
