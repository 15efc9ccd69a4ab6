// Package testenv gives tests what depends on the machine: public data sets,
// the resident size, a wait for the collector, and an operating system that
// fails on demand.
package testenv

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/offheap/offheap/internal/race"
)

const modulePath = "github.com/offheap/offheap"

// Root returns the directory of the library's module, also from a test in a
// nested module.
func Root(t testing.TB) string {
	t.Helper()
	dir, err := os.Getwd()
	if err != nil {
		t.Fatal(err)
	}
	for {
		mod, _ := os.ReadFile(filepath.Join(dir, "go.mod"))
		if words := strings.Fields(string(mod)); len(words) > 1 && words[1] == modulePath {
			return dir
		}
		if dir == filepath.Dir(dir) {
			t.Fatalf("the working directory is not inside module %s", modulePath)
		}
		dir = filepath.Dir(dir)
	}
}

// Shared returns the path of rel in the folder of public data, named shared,
// beside the module's root. If it is absent the test is skipped, or fails when
// OFFHEAP_REQUIRE_SHARED is 1.
func Shared(t testing.TB, rel string) string {
	t.Helper()
	path := filepath.Join(Root(t), "..", "shared", filepath.FromSlash(rel))
	if _, err := os.Stat(path); err != nil {
		if os.Getenv("OFFHEAP_REQUIRE_SHARED") == "1" {
			t.Fatalf("public data is required: %v", err)
		}
		t.Skipf("no public data: %v", err)
	}
	return path
}

// RSS returns the resident size of the process in bytes. It skips the test
// where that cannot be read, or includes an emulator or the race detector.
func RSS(t testing.TB) int64 {
	t.Helper()
	if race.Enabled {
		t.Skip("the resident size includes the race detector's memory")
	}
	status, err := os.ReadFile("/proc/self/status")
	if err != nil {
		t.Skipf("cannot read the resident size: %v", err)
	}
	if Emulated() {
		t.Skip("the resident size includes the emulator's memory")
	}
	var kib int64
	_, rest, _ := strings.Cut(string(status), "VmRSS:")
	if _, err := fmt.Sscan(rest, &kib); err != nil {
		t.Fatalf("VmRSS in /proc/self/status: %v", err)
	}
	return kib << 10
}

// Emulated reports whether the test runs under qemu-user or Wine. Either one,
// rather than the test, is then the executable that Linux knows the process by.
func Emulated() bool {
	// qemu disguises /proc/self/exe, but not the link of a thread.
	host, err := os.Stat("/proc/thread-self/exe")
	if err != nil {
		return false
	}
	path, err := os.Executable()
	if err != nil {
		return true
	}
	self, err := os.Stat(path)
	return err != nil || !os.SameFile(host, self)
}
