package interop

// The recipe of docs/production.md for a container that runs short of memory.

import (
	"fmt"
	"io/fs"
	"regexp"
	"runtime/debug"
	"strconv"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/offheap/offheap/cache"
	"github.com/offheap/offheap/internal/testenv"
)

// fitCache halves or doubles the cache's budget, from least to most, so that the
// container stays under 80% of its limit.
func fitCache(c *cache.Cache, cgroup fs.FS, least, most int64) error {
	used, limit, err := memoryOf(cgroup)
	if err != nil {
		return err
	}
	switch budget := c.Stats().BytesMapped; {
	case used > limit/10*8 && budget/2 >= least:
		return c.Resize(budget / 2)
	case used+budget < limit/10*7 && budget*2 <= most:
		return c.Resize(budget * 2)
	}
	return nil
}

// memoryOf leaves out the page cache, which the kernel takes back by itself.
func memoryOf(cgroup fs.FS) (used, limit int64, err error) {
	text, err := fs.ReadFile(cgroup, "memory.max")
	if err != nil {
		return 0, 0, err
	}
	if limit, err = strconv.ParseInt(strings.TrimSpace(string(text)), 10, 64); err != nil {
		return 0, 0, fmt.Errorf("the container has no memory limit: %w", err)
	}
	text, err = fs.ReadFile(cgroup, "memory.stat")
	for _, m := range regexp.MustCompile(`(?m)^(?:anon|shmem) (\d+)$`).FindAllSubmatch(text, -1) {
		n, _ := strconv.ParseInt(string(m[1]), 10, 64)
		used += n
	}
	return used, limit, err
}

// The container's files are made up, from the RAM that the cache really has.
func TestPressureRecipe(t *testing.T) {
	const least, most, limit = 16 << 20, 64 << 20, 128 << 20
	debug.FreeOSMemory() // so that the heap does not shrink meanwhile
	before := testenv.RSS(t)
	c, err := cache.New(cache.Options{MaxBytes: most})
	check(t, err)
	defer c.Close()
	value := make([]byte, 1000)
	for i := range 100_000 {
		check(t, c.Set(strconv.Itoa(i), value))
	}
	check(t, c.Set("hot", value))

	for _, step := range []struct{ others, budget int64 }{
		{20 << 20, 64 << 20}, {55 << 20, 32 << 20}, {55 << 20, 32 << 20}, {95 << 20, 16 << 20}, {95 << 20, 16 << 20},
		{0, 32 << 20}, {0, 64 << 20}, {0, 64 << 20},
	} {
		debug.FreeOSMemory()
		stat := fmt.Sprintf("anon %d\nfile %d\nshmem %d\nanon_thp %[2]d\n", max(0, testenv.RSS(t)-before), limit, step.others)
		cgroup := fstest.MapFS{"memory.max": {Data: fmt.Appendln(nil, limit)}, "memory.stat": {Data: []byte(stat)}}
		c.Get(nil, "hot")
		check(t, fitCache(c, cgroup, least, most))
		if got := c.Stats().BytesMapped; got != step.budget || !c.Has("hot") {
			t.Fatalf("the budget is %d, want %d; hot key kept: %v; after:\n%s", got, step.budget, c.Has("hot"), stat)
		}
	}
	if fitCache(c, fstest.MapFS{"memory.max": {Data: []byte("max\n")}}, least, most) == nil {
		t.Error("a container without a limit was accepted")
	}
}
