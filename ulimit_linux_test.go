package offheap_test

import (
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/offheap/offheap/arena"
	"github.com/offheap/offheap/cache"
	"github.com/offheap/offheap/internal/testenv"
	"github.com/offheap/offheap/ring"
)

// limitAddressSpace does what ulimit -v does, leaving room for so many more bytes.
func limitAddressSpace(t *testing.T, room uint64) {
	testenv.RSS(t) // skips where the limit would also bind an emulator or the race detector
	var pages uint64
	var old unix.Rlimit
	statm, err := os.ReadFile("/proc/self/statm")
	if err == nil {
		_, err = fmt.Sscan(string(statm), &pages)
	}
	if err = errors.Join(err, unix.Getrlimit(unix.RLIMIT_AS, &old)); err != nil {
		t.Fatal(err)
	}
	limit := unix.Rlimit{Cur: min(old.Cur, pages*uint64(os.Getpagesize())+room), Max: old.Max}
	if err := unix.Setrlimit(unix.RLIMIT_AS, &limit); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { unix.Setrlimit(unix.RLIMIT_AS, &old) })
}

func TestWhatCannotBeMappedIsAnError(t *testing.T) {
	nodes := make([]ring.Node[int], 1000)
	for i := range nodes {
		nodes[i].Name = fmt.Sprint("node", i)
	}
	limitAddressSpace(t, 256<<20)
	before := arena.Mapped()
	_, cacheErr := cache.New(cache.Options{MaxBytes: 1 << 30})
	_, tableErr := cache.NewTable(cache.TableOptions[uint64, uint64]{MaxEntries: 1 << 23})
	_, ringErr := ring.New(nodes, ring.Options{PointsPerWeight: 100_000})
	for name, err := range map[string]error{"Cache": cacheErr, "Table": tableErr, "Ring": ringErr} {
		if !errors.Is(err, unix.ENOMEM) {
			t.Errorf("%s: got %v, want ENOMEM", name, err)
		}
	}
	if left := arena.Mapped() - before; left > 0 {
		t.Errorf("%d bytes were left mapped", left)
	}
}

func TestWhatIsClosedOrDroppedMakesRoom(t *testing.T) {
	const rounds = 8
	defer debug.SetGCPercent(debug.SetGCPercent(-1))
	limitAddressSpace(t, 400<<20)
	for i := range rounds {
		c, err := cache.New(cache.Options{MaxBytes: 256 << 20})
		if err != nil {
			t.Fatalf("cache %d: %v", i, err)
		}
		if i%2 == 1 {
			c.Close()
		}
	}
}
