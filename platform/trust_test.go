package platform_test

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/offheap/offheap/platform"
)

const createNew = os.O_RDWR | os.O_CREATE | os.O_EXCL

func TestOpenTrustedTakesPathsAsTheSystemDoes(t *testing.T) {
	dir := t.TempDir()
	t.Chdir(dir)
	long := strings.Repeat(strings.Repeat("d", 100)+"/", 3)
	check(t, os.MkdirAll(long, 0o700))
	check(t, os.Mkdir("sub", 0o700))
	for _, path := range []string{"f", "./sub//f", "sub/../f", "../" + filepath.Base(dir) + "/f", dir + "/f", dir[len(filepath.VolumeName(dir)):] + "/f", long + "f"} {
		if _, info, err := platform.Resolve(path); info != nil || err != nil {
			t.Errorf("Resolve(%q) = %v, %v", path, info, err)
		}
		for _, step := range []struct {
			flag int
			want error
		}{
			{os.O_RDWR, fs.ErrNotExist}, {os.O_RDWR | os.O_CREATE, fs.ErrInvalid},
			{createNew, nil}, {createNew, fs.ErrExist}, {os.O_RDWR, nil}, {os.O_RDONLY, nil},
		} {
			f, err := platform.OpenTrusted(path, step.flag)
			if f.Close(); !errors.Is(err, step.want) {
				t.Errorf("OpenTrusted(%q, %#x) = %v, want %v", path, step.flag, err, step.want)
			}
		}
		check(t, os.Remove(path))
	}
	for _, path := range []string{"", "missing/f", "sub/", ".", "a\x00"} {
		if f, err := platform.OpenTrusted(path, createNew); err == nil {
			f.Close()
			t.Errorf("%q was made, as %s", path, f.Name())
		}
	}
	if _, _, err := platform.Resolve("missing/"); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a missing directory: %v", err)
	}
}
