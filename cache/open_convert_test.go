package cache_test

import (
	"bytes"
	"errors"
	"math/bits"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/offheap/offheap/cache"
	"github.com/offheap/offheap/cache/internal/layout1"
	"github.com/offheap/offheap/cache/internal/layout2"
)

// fullOldFiles returns files that the last release with layout 1 filled until it had to evict, with
// entries of five kinds. They are as if in the given state since boot 1.
func fullOldFiles(t *testing.T, state uint32) (files [][]byte) {
	for b := range slices.Chunk(gunzip(t, "testdata/layout1-full.cache.gz"), 256<<10) {
		files = append(files, withHeader(t, b, func(h *layout1.Header) {
			h.WordBits, h.State, h.Boot = bits.UintSize, state, [16]byte{1}
			h.Origin, h.ClosedWall = int64(newHost(1).Uptime())-h.ClosedAt, time.Now().UnixNano()
		}))
	}
	return files
}

// wantConverted checks that c has the entries of an old file, after so much time.
func wantConverted(t *testing.T, c *cache.Cache, old []byte, passed time.Duration) {
	t.Helper()
	f, err := layout1.Parse(old)
	noError(t, err, c.Audit())
	entries := 0
	for e, err := range f.Entries() {
		noError(t, err)
		want := cache.Forever
		if entries++; e.Deadline != layout1.Never {
			want = time.Duration(e.Deadline-f.Header.ClosedAt) - passed
		}
		if value, left, ok := c.GetTTL(nil, e.Key); !ok || !bytes.Equal(value, e.Value) || (left-want).Abs() > 10*time.Minute {
			t.Fatalf("key %s has %d bytes for %v, want %d for %v", e.Key, len(value), left, len(e.Value), want)
		}
	}
	s := c.Stats()
	t.Logf("%d entries, in %.3f of the budget", entries, float64(s.BytesMapped)/float64(f.Header.MaxBytes))
	if int(s.Entries) != entries || s.Discarded {
		t.Errorf("Stats = %+v, want %d entries", s, entries)
	}
}

func TestAFullOldFileComesThroughWhole(t *testing.T) {
	for _, state := range []uint32{layout1.Clean, layout1.InUse} {
		for _, old := range fullOldFiles(t, state) {
			path, host := fileWith(t, old), newHost(1)
			host.ahead = time.Hour
			c := openFile(t, path, host.on(cache.Options{}))
			wantConverted(t, c, old, time.Hour)
			if b := fileBytes(t, path); headerOf(t, b).Version != 2 || int64(len(b)) != c.Stats().BytesMapped {
				t.Errorf("the file has %d bytes and the header %+v", len(b), headerOf(t, b))
			}
		}
	}
}

func TestAnOldFileThatWasOpenAtAPowerCutIsDiscarded(t *testing.T) {
	c := openFile(t, fileWith(t, fullOldFiles(t, layout1.InUse)[1]), newHost(2).on(cache.Options{}))
	if s := c.Stats(); s.Entries != 0 || !s.Discarded || c.Audit() != nil {
		t.Errorf("Stats = %+v", s)
	}
}

func TestAKillDuringAConversionLosesNothing(t *testing.T) {
	old := fullOldFiles(t, layout1.InUse)[3]
	path, host := fileWith(t, old), newHost(1)
	var stages [][]byte
	host.before = func(string) error {
		if b := fileBytes(t, path); len(stages) == 0 || !bytes.Equal(b, stages[len(stages)-1]) {
			stages = append(stages, b)
		}
		return nil
	}
	openFile(t, path, host.on(cache.Options{}))
	host.before = nil
	midway := 0
	for _, b := range stages {
		boot := byte(1)
		if h := headerOf(t, b); h.Version == 2 && h.State == layout2.Converting {
			midway, boot = midway+1, 2
			copy(b[4096:h.Source], randomBytes(1, int(h.Source)))
			// The copy was under way, or the header had yet to be written.
			for _, copied := range []int{100, len(old)} {
				early := slices.Concat(old, make([]byte, int(h.Source)-len(old)), old[:copied])
				wantConverted(t, openFile(t, fileWith(t, early), newHost(1).on(cache.Options{})), old, 0)
			}
		}
		path := fileWith(t, b)
		if headerOf(t, b).Version == 2 {
			adopt(t, path)
		}
		wantConverted(t, openFile(t, path, newHost(boot).on(cache.Options{})), old, 0)
	}
	if midway < 2 {
		t.Errorf("only %d of %d stages were in the conversion", midway, len(stages))
	}
}

func TestARefusedConversionChangesNothing(t *testing.T) {
	old := fullOldFiles(t, layout1.InUse)[0]
	path := fileWith(t, old)
	refuses := func(o cache.Options, want error, text string) {
		t.Helper()
		_, err := cache.Open(path, o)
		if !errors.Is(err, want) || !strings.Contains(err.Error(), text) || !bytes.Equal(fileBytes(t, path), old) {
			t.Errorf("Open = %v, want %q, or the file has changed", err, text)
		}
	}
	refuses(newHost(1).on(cache.Options{MaxBytes: 1 << 20}), cache.ErrIncompatible, "MaxBytes")

	full, errNoSpace := newHost(1), errors.New("no space")
	full.before = func(call string) error { return map[string]error{"Reserve": errNoSpace}[call] }
	refuses(full.on(cache.Options{}), errNoSpace, "needs room")

	f, err := os.OpenFile(path, os.O_RDWR, 0)
	noError(t, err)
	older, err := newHost(1).Share(f)
	noError(t, err)
	defer older.Close()
	_, err = older.TryLock(5)
	noError(t, err)
	refuses(newHost(1).on(cache.Options{}), cache.ErrIncompatible, "stop all of those")
}
