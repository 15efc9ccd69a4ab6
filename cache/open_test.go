package cache_test

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/bits"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/offheap/offheap/arena"
	"github.com/offheap/offheap/cache"
	"github.com/offheap/offheap/cache/internal/layout1"
	"github.com/offheap/offheap/cache/internal/layout2"
	"github.com/offheap/offheap/platform"
)

var smallFile = cache.Options{MaxBytes: 1 << 20}

func TestOpenSharesAndKeepsEntries(t *testing.T) {
	path, large := cachePath(t), randomBytes(1, 100_000)
	a := openFile(t, path, smallFile)
	b := openFile(t, path, cache.Options{})
	noError(t, a.Set("small", []byte("v")), b.Set("large", large))
	wantValue(t, b, "small", []byte("v"))
	wantValue(t, a, "large", large)
	if err := a.Resize(2 << 20); !errors.Is(err, errors.ErrUnsupported) {
		t.Errorf("Resize = %v", err)
	}
	noError(t, a.Close(), b.Close())

	c := openFile(t, path, cache.Options{})
	wantValue(t, c, "small", []byte("v"))
	wantValue(t, c, "large", large)
	noError(t, c.Audit())
	info, err := os.Stat(path)
	noError(t, err)
	if info.Size() != smallFile.MaxBytes || runtime.GOOS != "windows" && info.Mode()&0o077 != 0 {
		t.Errorf("the file has %d bytes and mode %v", info.Size(), info.Mode())
	}
}

func TestOpenAfterTheLastHandleHasGone(t *testing.T) {
	for _, tc := range []struct {
		name          string
		killed        bool
		boot          byte
		ahead         time.Duration // how far the uptime has moved
		wall          time.Duration // and the wall clock
		passed        time.Duration
		wantDiscarded bool
	}{
		{name: "closed", boot: 1, ahead: 2 * time.Hour, wall: 5 * time.Hour, passed: 2 * time.Hour},
		{name: "killed", killed: true, boot: 1, ahead: 2 * time.Hour, passed: 2 * time.Hour},
		{name: "restart", boot: 2, ahead: -100 * time.Hour, wall: 2 * time.Hour, passed: 2 * time.Hour},
		{name: "restart with the clock set back", boot: 2, ahead: 7 * time.Hour, wall: -5 * time.Hour},
		{name: "power cut", killed: true, boot: 2, ahead: -100 * time.Hour, wantDiscarded: true},
	} {
		t.Run(tc.name, func(t *testing.T) {
			path, before, after := cachePath(t), newHost(1), newHost(tc.boot)
			before.ahead, after.ahead = 100*time.Hour, 100*time.Hour+tc.ahead
			c, large := openFile(t, path, before.on(smallFile)), randomBytes(1, 100_000)
			noError(t, c.Set("large", large), c.SetTTL("hour", nil, time.Hour), c.SetTTL("day", nil, 24*time.Hour))
			if tc.killed {
				before.kill()
			} else {
				noError(t, c.Close())
				path = fileWith(t, withHeader(t, fileBytes(t, path), func(h *layout2.Header) { h.ClosedWall -= int64(tc.wall) }))
			}
			if tc.wantDiscarded { // its pages have reached the disk in any order
				b := fileBytes(t, path)
				copy(b[4096:], randomBytes(2, len(b)))
				path = fileWith(t, b)
			}
			handles := []*cache.Cache{openFile(t, path, after.on(smallFile)), openFile(t, path, after.on(cache.Options{}))}
			for _, c := range handles {
				s := c.Stats()
				if s.Discarded != tc.wantDiscarded || tc.wantDiscarded && (s.Entries != 0 || s.Sets != 0 || c.Has("large")) {
					t.Fatalf("Stats = %+v", s)
				} else if tc.wantDiscarded {
					continue
				}
				wantValue(t, c, "large", large)
				_, left, _ := c.GetTTL(nil, "day")
				if want := 24*time.Hour - tc.passed; left > want+time.Second || left < want-10*time.Minute || c.Has("hour") != (tc.passed == 0) {
					t.Errorf("a day has %v left, want %v; an hour is live: %v", left, want, c.Has("hour"))
				}
			}
			noError(t, handles[0].Set("new", large), handles[1].Audit(), handles[0].Close(), handles[1].Close())
			c = openFile(t, path, newHost(3).on(smallFile))
			if wantValue(t, c, "new", large); c.Stats().Discarded {
				t.Error("a file that was closed is still Discarded")
			}
		})
	}
}

func TestFileIsCleanOnlyOnceFlushedAndLeft(t *testing.T) {
	path, host := cachePath(t), newHost(1)
	wantState := func(want uint32) {
		t.Helper()
		if got := headerOf(t, fileBytes(t, path)).State; got != want {
			t.Fatalf("the state is %d, want %d", got, want)
		}
	}
	a, b := openFile(t, path, host.on(smallFile)), openFile(t, path, host.on(smallFile))
	noError(t, a.Set("large", make([]byte, 100_000)), a.Close())
	wantState(layout1.InUse)
	r, _ := b.NewReader("large")
	noError(t, b.Close())
	wantState(layout1.InUse)
	noError(t, r.Close())
	wantState(layout1.Clean)

	c := openFile(t, path, host.on(smallFile))
	wantState(layout1.InUse)
	host.before = failing("Flush")
	if err := c.Close(); !errors.Is(err, errMock) {
		t.Errorf("Close = %v", err)
	}
	wantState(layout1.InUse)

	// A process that is killed in Close may lose the door's lock before its place's.
	noError(t, openFile(t, path, smallFile).Close())
	f, err := os.OpenFile(path, os.O_RDWR, 0)
	noError(t, err)
	dying, err := host.SharingSystem.Share(f)
	noError(t, err)
	defer dying.Close()
	_, err = dying.TryLock(0)
	noError(t, err)
	openFile(t, path, smallFile)
	wantState(layout1.InUse)
}

var errMock = errors.New("the mock refuses")

func failing(name string) func(string) error {
	return func(call string) error {
		if call == name {
			return errMock
		}
		return nil
	}
}

func TestOpenRefusesAndChangesNothing(t *testing.T) {
	path := cachePath(t)
	c := openFile(t, path, cache.Options{MaxBytes: 256 << 10, Policy: cache.Popular, Uselessness: 3})
	noError(t, c.Set("key", []byte("value")), c.Close())
	sound := fileBytes(t, path)
	edited := func(edit func(*layout2.Header)) []byte { return withHeader(t, sound, edit) }
	refuses := func(t *testing.T, file []byte, o cache.Options, want error, text string) {
		t.Helper()
		noError(t, os.WriteFile(path+"2", file, 0o600))
		if _, err := cache.Open(path+"2", o); !errors.Is(err, want) || !strings.Contains(err.Error(), text) || !strings.Contains(err.Error(), path) {
			t.Errorf("Open = %v, want %v and %q", err, want, text)
		}
		if !bytes.Equal(fileBytes(t, path+"2"), file) {
			t.Errorf("the file has changed, after %v and %q", want, text)
		}
	}
	for _, o := range []cache.Options{{}, {MaxBytes: 256 << 10}} {
		refuses(t, []byte("root:x:0:0\n"), o, cache.ErrCorrupt, "not a cache")
		refuses(t, make([]byte, len(sound)), o, cache.ErrCorrupt, "not a cache")
		for _, n := range []int{1, 16, 20, 259, 260, 4096, len(sound) - 1} {
			refuses(t, sound[:n], o, io.ErrUnexpectedEOF, "corrupt")
		}
		refuses(t, edited(func(h *layout2.Header) { h.Version = 3 }), o, cache.ErrIncompatible, "version 3")
		refuses(t, edited(func(h *layout2.Header) { h.WordBits = 96 - bits.UintSize }), o, cache.ErrIncompatible, "32-bit words")
		refuses(t, edited(func(h *layout2.Header) { h.WordBits = -64 }), o, cache.ErrIncompatible, "big-endian")
	}
	for i := range 276 { // every byte of the header, but for those of the version
		if damaged := bytes.Clone(sound[:4096]); i < 16 || i >= 20 {
			damaged[i] ^= 1 << (i % 8)
			refuses(t, damaged, cache.Options{}, cache.ErrCorrupt, map[bool]string{true: "not a cache", false: "damaged"}[i < 16])
		}
	}
	refuses(t, nil, cache.Options{}, fs.ErrNotExist, "empty")
	refuses(t, sound, cache.Options{MaxBytes: 1 << 20}, cache.ErrIncompatible, "MaxBytes is 1048576, and the file has 262144")
	noError(t, openFile(t, fileWith(t, sound), cache.Options{EntryBytes: 50}).Close())
	refuses(t, sound, cache.Options{Policy: cache.FIFO}, cache.ErrIncompatible, "Policy is fifo, and the file has popular")
	refuses(t, sound, cache.Options{Uselessness: 2}, cache.ErrIncompatible, "Uselessness is 2, and the file has 3")
	refuses(t, sound, cache.Options{Hash: cache.PrefixHash}, cache.ErrIncompatible, "Hash is prefix, and the file has full")
	refuses(t, sound, cache.Options{SingleOwner: true}, cache.ErrInvalid, "SingleOwner")
	refuses(t, sound, cache.Options{Clock: func() time.Duration { return 0 }}, cache.ErrInvalid, "Clock")
	refuses(t, sound, cache.Options{Memory: arena.Options{System: struct{ platform.System }{platform.Default()}}}, errors.ErrUnsupported, "SharingSystem")
	for _, call := range []string{"Share", "TryLock", "Reserve", "Map", "BootID"} {
		host := newHost(1)
		host.before = failing(call)
		refuses(t, sound, host.on(cache.Options{}), errMock, "mock")
	}
}

func TestFailedOpenCreatesNothing(t *testing.T) {
	path := cachePath(t)
	refuses := func(name string, o cache.Options, text string) {
		t.Helper()
		if _, err := cache.Open(name, o); err == nil || !strings.Contains(err.Error(), text) {
			t.Errorf("Open(%q) = %v, want %q", name, err, text)
		}
		if left, err := os.ReadDir(filepath.Dir(path)); err != nil || len(left) > 0 {
			t.Fatalf("after %q the directory has %v (%v)", text, left, err)
		}
	}
	if _, err := cache.Open(path, cache.Options{}); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("Open with no MaxBytes = %v", err)
	}
	refuses(filepath.Join(path, "below"), smallFile, "below")
	refuses(filepath.Dir(path), smallFile, "not a regular file")
	refuses(os.DevNull, smallFile, "not a regular file")
	refuses(path, cache.Options{MaxBytes: 64 << 10}, "below the minimum")
	refuses(path, cache.Options{MaxBytes: -1}, "below the minimum")
	refuses(path, cache.Options{MaxBytes: 1 << 62}, "beyond")
	for _, call := range []string{"Share", "TryLock", "Reserve", "Map", "BootID"} {
		host := newHost(1)
		host.before = failing(call)
		refuses(path, host.on(smallFile), "mock")
	}
}

func TestOpenFinishesAFileWhoseMakerDied(t *testing.T) {
	path, host := cachePath(t), newHost(1)
	var stages [][]byte
	host.before = func(string) error {
		if b := fileBytes(t, path); len(stages) == 0 || !bytes.Equal(b, stages[len(stages)-1]) {
			stages = append(stages, b)
		}
		return nil
	}
	openFile(t, path, host.on(smallFile))
	host.before = nil
	if len(stages) < 4 {
		t.Fatalf("the file had only %d stages", len(stages))
	}
	for _, b := range stages {
		for _, maxBytes := range []int64{512 << 10, 1 << 20, 2 << 20} {
			if len(b) > 0 && headerOf(t, b).State != layout1.Building {
				maxBytes = smallFile.MaxBytes
			}
			c := openFile(t, fileWith(t, b), host.on(cache.Options{MaxBytes: maxBytes}))
			noError(t, c.Set("large", make([]byte, 50_000)), c.Audit())
			if s := c.Stats(); s.Entries != 1 || s.BytesMapped != maxBytes || s.Discarded {
				t.Errorf("Stats = %+v", s)
			}
		}
	}
}

func TestOpenRefusesOneHandleTooMany(t *testing.T) {
	path := cachePath(t)
	var handles []*cache.Cache
	for i := range 128 {
		handles = append(handles, openFile(t, path, cache.Options{MaxBytes: 256 << 10}))
		noError(t, handles[i].Set(fmt.Sprint(i), nil))
	}
	before := fileBytes(t, path)
	if _, err := cache.Open(path, cache.Options{}); err == nil || !strings.Contains(err.Error(), "128 open handles") || !bytes.Equal(fileBytes(t, path), before) {
		t.Fatalf("Open = %v, or the file has changed", err)
	}
	noError(t, handles[77].Close())
	if s := openFile(t, path, cache.Options{}).Stats(); s.Entries != 128 || s.Sets != 128 {
		t.Errorf("Stats = %+v", s)
	}
}

// Handles race to create one file, and then to be the last to close it.
func TestOpenAndCloseAtOnce(t *testing.T) {
	const handles = 6
	for range 5 {
		path, host := cachePath(t), newHost(1)
		var opened, closed sync.WaitGroup
		opened.Add(handles)
		for i := range handles {
			goIn(&closed, func() {
				c, err := cache.Open(path, host.on(smallFile))
				opened.Done()
				if opened.Wait(); err == nil {
					err = errors.Join(c.Set(fmt.Sprint(i), nil), c.Close())
				}
				if err != nil {
					t.Error(err)
				}
			})
		}
		closed.Wait()
		if s := openFile(t, path, newHost(2).on(smallFile)).Stats(); s.Entries != handles || s.Discarded {
			t.Fatalf("after a restart, Stats = %+v", s)
		}
	}
}

func TestSharedCloseWithCallsUnderWay(t *testing.T) {
	path, filler := cachePath(t), randomBytes(1, 60_000)
	valueOf := func(n int) []byte { return filler[n:][:[]int{10, 100, 2000, 50_000}[n%4]] }
	stays := openFile(t, path, smallFile)
	for round := range 10 {
		c := openFile(t, path, smallFile)
		var busy, done sync.WaitGroup
		for g := range 3 {
			busy.Add(1)
			goIn(&done, func() {
				rng := rand.New(rand.NewPCG(uint64(round), uint64(g)))
				warm := sync.OnceFunc(busy.Done)
				defer warm()
				for i := 0; ; i++ {
					n := rng.IntN(200)
					key, want := fmt.Sprint(n), valueOf(n)
					err := c.SetFrom(key, bytes.NewReader(want), len(want), cache.Forever)
					if r, ok := c.NewReader(key); ok {
						if got, err := io.ReadAll(r); err == nil && !bytes.Equal(got, want) {
							t.Errorf("key %s has a wrong value in a Reader", key)
						}
						r.Close()
					}
					if got, ok := c.Get(nil, key); ok && !bytes.Equal(got, want) {
						t.Errorf("key %s has a wrong value", key)
					}
					if err = errors.Join(err, c.Set(key, want)); err != nil {
						if !errors.Is(err, cache.ErrClosed) {
							t.Error(err)
						}
						return
					} else if i == 10 {
						warm()
					}
				}
			})
		}
		busy.Wait()
		noError(t, c.Close())
		done.Wait()
	}
	for key, got := range stays.All() {
		var n int
		if fmt.Sscan(key, &n); !bytes.Equal(got, valueOf(n)) {
			t.Errorf("key %s has a wrong value", key)
		}
	}
	noError(t, openFile(t, path, smallFile).Audit())
}

func TestSharedCacheCountsAsMapped(t *testing.T) {
	const size = 64 << 20
	var with, without bytes.Buffer
	c := openFile(t, cachePath(t), newHost(1).on(cache.Options{MaxBytes: size}))
	open := arena.Mapped()
	noError(t, arena.WriteProfile(&with), c.Close(), arena.WriteProfile(&without))
	// Other tests' caches may be collected meanwhile.
	if closed := arena.Mapped(); open < size || closed > open-size {
		t.Errorf("Mapped is %d, and %d after Close", open, closed)
	}
	if !profileNames(t, &with, t.Name()) || profileNames(t, &without, t.Name()) {
		t.Error("the profile should name the test until Close")
	}
}

func TestSnapshotsMoveASharedCache(t *testing.T) {
	private, err := cache.New(cache.Options{MaxBytes: 32 << 20})
	noError(t, err)
	defer private.Close()
	host, large := newHost(1), randomBytes(1, 1<<20+1)
	from := openFile(t, cachePath(t), host.on(cache.Options{MaxBytes: 9 << 20}))
	noError(t, from.Set("large", large), from.SetTTL("timed", []byte("v"), time.Hour))
	for _, to := range []*cache.Cache{private, openFile(t, cachePath(t), host.on(cache.Options{MaxBytes: 12 << 20, Policy: cache.FIFO}))} {
		var b bytes.Buffer
		noError(t, from.Save(&b), to.Load(&b), to.Audit())
		wantValue(t, to, "large", large)
		if v, left, _ := to.GetTTL(nil, "timed"); string(v) != "v" || left > time.Hour+time.Second || left < 50*time.Minute {
			t.Errorf("GetTTL = %q, %v", v, left)
		}
		from = to
	}
}

func profileNames(t *testing.T, profile io.Reader, function string) bool {
	r, err := gzip.NewReader(profile)
	noError(t, err)
	b, err := io.ReadAll(r)
	noError(t, err)
	return bytes.Contains(b, []byte(function))
}

// goIn is WaitGroup.Go, which Go 1.24 lacks.
func goIn(group *sync.WaitGroup, f func()) {
	group.Add(1)
	go func() {
		defer group.Done()
		f()
	}()
}
