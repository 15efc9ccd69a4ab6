package offheap

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"testing"

	"github.com/offheap/offheap/arena"
	"github.com/offheap/offheap/lockfree"
)

// The real pprof reads the profile, and shows memory that was mapped several
// calls deep in the library under the user's own function.
func TestPprofTop(t *testing.T) {
	if os.Getenv("CI") == "" {
		t.Skip("builds pprof; set CI=true to run")
	}
	before := arena.Mapped()
	q, err := lockfree.NewQueue[[64]byte](lockfree.Options{Capacity: 1 << 16})
	if err != nil {
		t.Fatal(err)
	}
	defer q.Close()
	size := arena.Mapped() - before

	var profile bytes.Buffer
	if err := arena.WriteProfile(&profile); err != nil {
		t.Fatal(err)
	}
	file := filepath.Join(t.TempDir(), "offheap.pprof")
	if err := os.WriteFile(file, profile.Bytes(), 0o666); err != nil {
		t.Fatal(err)
	}
	// This is go tool pprof, without building the standard library a second time.
	top := runGo(t, "run", "cmd/pprof", "-top", "-unit=bytes", "-nodefraction=0", file)
	if !regexp.MustCompile(fmt.Sprintf(`(?m)^ *%dB .*\.TestPprofTop$`, size)).MatchString(top) {
		t.Errorf("want %d flat bytes under this test:\n%s", size, top)
	}
	t.Log(top)
	if runtime.GOOS != "darwin" {
		runGo(t, "run", "cmd/pprof", "-top", "-sample_index=resident_space", file)
	}
}
