package cache_test

import (
	"errors"
	"runtime"
	"testing"

	"github.com/offheap/offheap/arena"
	"github.com/offheap/offheap/internal/testenv"
	"github.com/offheap/offheap/platform"
)

// scribbling is memory whose released pages are filled with a pattern.
type scribbling struct{ platform.System }

func (scribbling) Release(b []byte) error {
	for i := range b {
		b[i] = 0xDB
	}
	return nil
}

var scribbled = arena.Options{System: scribbling{platform.Default()}}

// rationed is memory that refuses all but so many mappings.
type rationed struct {
	testenv.System
	mappingsLeft int
}

func (r *rationed) Map(size int, o platform.MapOptions) ([]byte, error) {
	if r.mappingsLeft--; r.mappingsLeft < 0 {
		return nil, testenv.ErrInjected
	}
	return r.System.Map(size, o)
}

// A ramWatch is memory that knows how much of it is resident, and notes that at its
// highest, which is just before each release. The process's RSS would also count what
// earlier tests have left to the runtime. It never unmaps, so it can always look.
type ramWatch struct {
	platform.System
	t        *testing.T
	mappings [][]byte
	peak     int64
	garbage  int64 // that the watching has made
}

func (w *ramWatch) Map(size int, o platform.MapOptions) ([]byte, error) {
	b, err := w.System.Map(size, o)
	w.mappings = append(w.mappings, b)
	return b, err
}

func (w *ramWatch) Unmap([]byte) error { return nil }

func (w *ramWatch) Release(b []byte) error {
	w.garbage += allocated(func() { w.peak = max(w.peak, w.resident()) })
	return w.System.Release(b)
}

func (w *ramWatch) resident() (sum int64) {
	for _, b := range w.mappings {
		sum += int64(residentBytes(w.t, b))
	}
	return sum
}

// residentBytes skips the test where the OS cannot tell.
func residentBytes(t *testing.T, b []byte) int {
	n, err := platform.Resident(b)
	if errors.Is(err, errors.ErrUnsupported) {
		t.Skip(err)
	}
	must(t, err)
	return n
}

func newRAMWatch(t *testing.T) *ramWatch { return &ramWatch{System: platform.Default(), t: t} }

// allocated returns the bytes that f allocates on the heap.
func allocated(f func()) int64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	f()
	runtime.ReadMemStats(&after)
	return int64(after.TotalAlloc - before.TotalAlloc)
}
