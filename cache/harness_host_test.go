package cache_test

import (
	"encoding/binary"
	"hash/crc32"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/offheap/offheap/arena"
	"github.com/offheap/offheap/cache"
	"github.com/offheap/offheap/cache/internal/layout1"
	"github.com/offheap/offheap/cache/internal/layout2"
	"github.com/offheap/offheap/internal/filesys"
	"github.com/offheap/offheap/internal/testenv"
	"github.com/offheap/offheap/platform"
)

func cachePath(t testing.TB) string { return testenv.MappedPath(t) }

// openFile opens a handle that is closed with the test, if not before.
func openFile(t testing.TB, path string, o cache.Options) *cache.Cache {
	t.Helper()
	c, err := cache.Open(path, o)
	noError(t, err)
	t.Cleanup(func() {
		c.Close()
		c = nil // since t keeps this function
	})
	return c
}

func noError(t testing.TB, errs ...error) {
	t.Helper()
	for _, err := range errs {
		if err != nil {
			t.Fatal(err)
		}
	}
}

func fileBytes(t testing.TB, path string) []byte {
	t.Helper()
	b, err := os.ReadFile(path)
	noError(t, err)
	return b
}

// fileWith returns the path of a new file that has the given bytes.
func fileWith(t testing.TB, b []byte) string {
	t.Helper()
	path := cachePath(t)
	noError(t, os.WriteFile(path, b, 0o600))
	return path
}

func headerOf(t testing.TB, b []byte) (h layout2.Header) {
	t.Helper()
	_, err := binary.Decode(b, binary.LittleEndian, &h)
	noError(t, err)
	return h
}

// withHeader returns a file's bytes with another header, whose checksum is right.
func withHeader[H layout1.Header | layout2.Header](t testing.TB, b []byte, edit func(*H)) []byte {
	t.Helper()
	var h H
	_, err := binary.Decode(b, binary.LittleEndian, &h)
	noError(t, err)
	edit(&h)
	head, err := binary.Append(nil, binary.LittleEndian, h)
	noError(t, err)
	head = head[:len(head)-4]
	head = binary.LittleEndian.AppendUint32(head, crc32.Checksum(head, crc32.MakeTable(crc32.Castagnoli)))
	return append(head, b[len(head):]...)
}

// A mockHost is the real system with a boot and an uptime of the test's choosing.
type mockHost struct {
	platform.SharingSystem
	boot     byte
	ahead    time.Duration        // of the real uptime
	uptime   func() time.Duration // if set, stands in for the real one
	ownLocks bool                 // no lock of another host's is seen
	// before, if set, is told the name of each call that is about to be made on a file,
	// and may fail it.
	before func(call string) error

	mu      sync.Mutex
	mapping []byte // the latest
	files   []platform.File
	opened  string
}

func newHost(boot byte) *mockHost {
	return &mockHost{SharingSystem: platform.Default().(platform.SharingSystem), boot: boot}
}

// on returns o for a handle on this host.
func (h *mockHost) on(o cache.Options) cache.Options {
	o.Memory = arena.Options{System: h}
	return o
}

func (h *mockHost) BootID() ([16]byte, error) { return [16]byte{h.boot}, h.call("BootID") }

func (h *mockHost) Uptime() time.Duration {
	if h.uptime != nil {
		return h.uptime()
	}
	return h.SharingSystem.Uptime() + h.ahead
}

func (h *mockHost) call(name string) error {
	if h.before == nil {
		return nil
	}
	return h.before(name)
}

func (h *mockHost) Share(f *os.File) (platform.File, error) {
	if err := h.call("Share"); err != nil {
		return nil, err
	}
	file, err := h.SharingSystem.Share(f)
	h.mu.Lock()
	defer h.mu.Unlock()
	h.files, h.opened = append(h.files, file), f.Name()
	return mockFile{file, h}, err
}

// kill does to the host's handles, which are at rest, what the death of their process would.
func (h *mockHost) kill() {
	for _, f := range h.files {
		f.Close()
	}
}

type mockFile struct {
	platform.File
	host *mockHost
}

func (f mockFile) Reserve(size int64, huge platform.HugePages) error {
	if err := f.host.call("Reserve"); err != nil {
		return err
	}
	return f.File.Reserve(size, huge)
}

func (f mockFile) Map(size int, o platform.MapOptions) ([]byte, error) {
	if err := f.host.call("Map"); err != nil {
		return nil, err
	}
	b, err := f.File.Map(size, o)
	f.host.mu.Lock()
	defer f.host.mu.Unlock()
	f.host.mapping = b
	return b, err
}

// Flush skips the disk, since no test loses its power for real.
func (f mockFile) Flush([]byte) error { return f.host.call("Flush") }

func (f mockFile) TryLock(n int) (bool, error) {
	if err := f.host.call("TryLock"); err != nil {
		return false, err
	}
	return f.File.TryLock(f.host.lockNumber(n))
}

func (f mockFile) Unlock(n int) error { return f.File.Unlock(f.host.lockNumber(n)) }

func (h *mockHost) lockNumber(n int) int {
	if h.ownLocks {
		return n + 1000
	}
	return n
}

// adopt makes a copy of a file pass for its original.
func adopt(t testing.TB, path string) {
	f, err := os.OpenFile(path, os.O_RDWR, 0)
	noError(t, err)
	id, err := filesys.Identify(f)
	noError(t, err)
	b := withHeader(t, fileBytes(t, path), func(h *layout2.Header) { h.Identity = id })
	clear(b[2048:2056])
	_, err = f.WriteAt(b[:4096], 0)
	noError(t, err, f.Close())
}
