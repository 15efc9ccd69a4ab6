package arena_test

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/offheap/offheap/arena"
	"github.com/offheap/offheap/platform"
)

// fileArena maps the file at path, and closes the file at once.
func fileArena(t *testing.T, path string, size int) *arena.Arena {
	t.Helper()
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		t.Fatal(err)
	}
	f, err := platform.Default().(platform.SharingSystem).Share(file)
	if err != nil {
		t.Fatal(err)
	}
	defer f.Close()
	a, err := arena.MapFile(f, size, arena.Options{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { a.Close() })
	return a
}

func TestNoMethodChangesAFile(t *testing.T) {
	path, want := filepath.Join(t.TempDir(), "file"), bytes.Repeat([]byte{1}, 2*page+1)
	if err := os.WriteFile(path, want, 0o600); err != nil {
		t.Fatal(err)
	}
	a, other := fileArena(t, path, len(want)), fileArena(t, path, len(want))
	if got := flatBytes(t)["arena_test.fileArena"]; got != 6*page {
		t.Errorf("the profile has %d bytes, want %d", got, 6*page)
	}
	theirs, _ := arena.MakeSlice[byte](other, len(want))
	for i := range 3 {
		ours, _ := arena.MakeSlice[byte](a, len(want))
		ours[i], want[i] = 2, 2
		if err := a.Release(0, a.Size()); err != nil {
			t.Fatal(err)
		}
		if !bytes.Equal(ours, want) || !bytes.Equal(theirs, want) {
			t.Fatalf("round %d: a view differs from what was stored", i)
		}
		a.Reset()
	}
	if err := a.Close(); err != nil {
		t.Fatal(err)
	}
	if got, err := os.ReadFile(path); !bytes.Equal(got, want) {
		t.Errorf("the file differs from what was stored: %v", err)
	}
}
