package platform_test

import (
	"errors"
	"fmt"
	"os"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/offheap/offheap/internal/testenv"
	"github.com/offheap/offheap/platform"
)

// hasFlag reports whether the kernel lists flag for the mapping that holds b.
func hasFlag(t *testing.T, b []byte, flag string) bool {
	t.Helper()
	return slices.Contains(smapsField(t, b, "VmFlags"), flag)
}

// smapsField returns the words of one line about the mapping that holds b.
func smapsField(t *testing.T, b []byte, name string) []string {
	t.Helper()
	if testenv.Emulated() {
		t.Skip("the emulator does not pass flags on")
	}
	smaps, err := os.ReadFile("/proc/self/smaps")
	if err != nil {
		t.Skip(err)
	}
	addr, inside := reflect.ValueOf(b).Pointer(), false
	for line := range strings.Lines(string(smaps)) {
		var start, end uintptr
		if _, err := fmt.Sscanf(line, "%x-%x", &start, &end); err == nil {
			inside = start <= addr && addr < end
		} else if inside && strings.HasPrefix(line, name+":") {
			return strings.Fields(line)[1:]
		}
	}
	t.Fatalf("no mapping holds %#x", addr)
	return nil
}

func TestHugePageAdvice(t *testing.T) {
	if _, err := os.Stat("/sys/kernel/mm/transparent_hugepage"); err != nil {
		t.Skip(err)
	}
	for _, h := range []platform.HugePages{platform.HugeAuto, platform.HugeAlways, platform.HugeNever} {
		b := mustMap(t, 4<<20, platform.MapOptions{HugePages: h})
		if huge, never := hasFlag(t, b, "hg"), hasFlag(t, b, "nh"); huge != (h == platform.HugeAlways) || never != (h == platform.HugeNever) {
			t.Errorf("HugePages %d: advised huge %v, not huge %v", h, huge, never)
		}
	}
}

func TestReleaseUnlocks(t *testing.T) {
	b := mustMap(t, page, platform.MapOptions{Lock: true})
	if !hasFlag(t, b, "lo") {
		t.Fatal("the page is not locked")
	}
	if err := system.Release(b); err != nil || hasFlag(t, b, "lo") {
		t.Errorf("the page is still locked: %v", err)
	}
}

func TestPrefault(t *testing.T) {
	const size = 32 << 20
	before := testenv.RSS(t)
	mustMap(t, size, platform.MapOptions{Prefault: true})
	if grew := testenv.RSS(t) - before; grew < size*3/4 {
		t.Errorf("%d of %d bytes are resident", grew, size)
	}
}

func TestSparseMappingLargerThanRAM(t *testing.T) {
	mode, _ := os.ReadFile("/proc/sys/vm/overcommit_memory")
	if strconv.IntSize < 64 || string(mode) == "2\n" {
		t.Skip("needs 64 bits and a kernel that overcommits")
	}
	before, gib := testenv.RSS(t), 1<<30
	b := mustMap(t, 200*gib, platform.MapOptions{HugePages: platform.HugeNever})
	for i := 0; i < len(b); i += gib {
		b[i] = 1
	}
	if grew := testenv.RSS(t) - before; grew > int64(200*page+8<<20) {
		t.Errorf("touching 200 pages made %d bytes resident", grew)
	}
}

func TestAddressSpaceLimit(t *testing.T) {
	if strconv.IntSize < 64 {
		t.Skip("needs 64 bits")
	}
	testenv.RSS(t) // skips where the limit would also bind an emulator or the race detector
	var old unix.Rlimit
	if err := unix.Getrlimit(unix.RLIMIT_AS, &old); err != nil {
		t.Fatal(err)
	}
	gib := 1 << 30
	if err := unix.Setrlimit(unix.RLIMIT_AS, &unix.Rlimit{Cur: min(old.Cur, 32<<30), Max: old.Max}); err != nil {
		t.Fatal(err)
	}
	defer unix.Setrlimit(unix.RLIMIT_AS, &old)
	if _, err := system.Map(64*gib, platform.MapOptions{}); !errors.Is(err, unix.ENOMEM) {
		t.Errorf("Map beyond ulimit -v = %v, want ENOMEM", err)
	}
}
