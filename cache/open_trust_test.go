package cache_test

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"os"
	"runtime"
	"testing"
	"time"

	"github.com/offheap/offheap/cache"
	"github.com/offheap/offheap/cache/internal/layout2"
	"github.com/offheap/offheap/internal/filesys"
)

func wantDiscarded(t *testing.T, c *cache.Cache) {
	t.Helper()
	if s := c.Stats(); !s.Discarded || s.Entries != 0 || c.Has("key") {
		t.Errorf("%+v", s)
	}
	noError(t, c.Set("other", nil), c.Audit())
}

func TestOnlyACopyOfACleanFileIsTrusted(t *testing.T) {
	path := cachePath(t)
	c := openFile(t, path, smallFile)
	noError(t, c.Set("key", []byte("value")))
	wantDiscarded(t, openFile(t, fileWith(t, fileBytes(t, path)), cache.Options{}))
	noError(t, c.Set("key", []byte("later")), c.Close())
	c.Get(nil, "key")
	wantValue(t, openFile(t, fileWith(t, fileBytes(t, path)), newHost(2).on(cache.Options{})), "key", []byte("later"))
}

// A file system such as ext4 gives a new file the inode of the last that was removed.
func TestACopyThatTakesItsOriginalsInodeIsNotTrusted(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux is asked when a file was made")
	}
	path := cachePath(t)
	noError(t, openFile(t, path, newHost(1).on(smallFile)).Set("key", nil))
	backup := fileBytes(t, path)
	for range 5 { // since other processes may be making files too
		original := fileWith(t, backup) // which is not mapped, so that its inode can go
		adopt(t, original)
		copied := fileBytes(t, original)
		time.Sleep(20 * time.Millisecond) // a file's times have coarse ticks
		noError(t, os.Remove(original), os.WriteFile(original, copied, 0o600))
		wantDiscarded(t, openFile(t, original, newHost(1).on(cache.Options{})))
	}
}

func TestAFlippedBitInACleanFileIsFoundAfterARestart(t *testing.T) {
	path, r := cachePath(t), rand.New(rand.NewPCG(1, 26))
	c := openFile(t, path, newHost(1).on(smallFile))
	noError(t, c.Set("key", []byte("value")), c.Close())
	sound := fileBytes(t, path)
	f, err := layout2.Parse(sound)
	noError(t, err)
	data := cap(sound) - cap(f.Data)
	for _, at := range []int{bytes.Index(sound, []byte("keyvalue")) + 5, data, len(sound) - 1, data + r.IntN(len(sound)-data)} {
		b := bytes.Clone(sound)
		b[at] ^= 1 << r.IntN(8)
		path := fileWith(t, b)
		adopt(t, path)
		wantDiscarded(t, openFile(t, path, newHost(2).on(cache.Options{})))
	}
}

// wantSeparate requires a handle whose file another has taken over to read its own values, until it writes.
func wantSeparate(t *testing.T, first, second *cache.Cache) {
	t.Helper()
	wantDiscarded(t, second)
	noError(t, second.Set("key", []byte("second's")))
	if got, _ := first.Get(nil, "key"); string(got) != "first's" {
		t.Errorf("the first has %q", got)
	}
	wantDeposed(t, first)
	if got, _ := second.Get(nil, "key"); string(got) != "second's" {
		t.Errorf("the second has %q", got)
	}
}

func wantDeposed(t *testing.T, c *cache.Cache) {
	t.Helper()
	if err := c.Set("key", []byte("first's")); !errors.Is(err, cache.ErrClosed) || err == cache.ErrClosed || c.Has("key") {
		t.Errorf("a write returned %v", err)
	}
}

func TestASandboxWithItsOwnLocksGetsAFileOfItsOwn(t *testing.T) {
	if filesys.LocksAreHostWide {
		t.Skip("there are no such sandboxes")
	}
	for _, state := range []uint32{0, 1, 3} { // the last two if both were at the door at once
		path, sandbox := cachePath(t), newHost(2)
		sandbox.ownLocks = true
		first := openFile(t, path, newHost(1).on(smallFile))
		noError(t, first.Set("key", []byte("first's")), os.Chmod(path, 0o640))
		if state != 0 {
			f, err := os.OpenFile(path, os.O_RDWR, 0)
			noError(t, err)
			_, err = f.WriteAt(withHeader(t, fileBytes(t, path), func(h *layout2.Header) { h.State, h.Discarded = state, 1 })[:512], 0)
			noError(t, err, f.Close())
		}
		noError(t, os.Link(path, path+".old"))
		before := headerOf(t, fileBytes(t, path))
		wantSeparate(t, first, openFile(t, path, sandbox.on(smallFile)))
		if after := headerOf(t, fileBytes(t, path+".old")); after != before {
			t.Errorf("the header of a file in use went from %+v to %+v", before, after)
		}
		if info, err := os.Stat(path); err != nil || info.Mode().Perm() != 0o640 {
			t.Errorf("the new file is %v, %v", info, err)
		}
	}
}

func TestAHandleThatIsTakenForDeadStops(t *testing.T) {
	path, blind := cachePath(t), newHost(1)
	blind.ownLocks = true
	first := openFile(t, path, newHost(1).on(smallFile))
	noError(t, first.Set("key", []byte("first's")))
	second := openFile(t, path, blind.on(smallFile))
	wantDeposed(t, first)
	if noError(t, second.Set("key", nil), second.Audit()); headerOf(t, fileBytes(t, path)).State != 2 {
		t.Error("the file was marked clean")
	}
}
