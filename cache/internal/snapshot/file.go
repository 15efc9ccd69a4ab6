package snapshot

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"

	"github.com/offheap/offheap/platform"
)

// WriteFile replaces the file at path with what write produces. The new file is
// written and synced beside the old one and then renamed over it, so that path
// is always one or the other, whole. If path is a symbolic link, the file is the
// one that it points to. A path that another user may have planted is refused.
func WriteFile(path string, write func(io.Writer) error) error {
	target, old, err := platform.Resolve(path)
	if err != nil {
		return err
	}
	if old != nil && !old.Mode().IsRegular() {
		return &fs.PathError{Op: "save", Path: path, Err: errors.New("not a regular file")}
	}
	f, err := createBeside(target)
	if err != nil {
		return err
	}
	defer func() { // also if write panics
		f.Close()
		os.Remove(f.Name())
	}()
	if old != nil {
		if err := platform.CopyAccess(f, old); err != nil {
			return err
		}
	}
	if err := write(f); err != nil {
		return err
	}
	if err := errors.Join(f.Sync(), f.Close()); err != nil {
		return err
	}
	if err := platform.Rename(f.Name(), target); err != nil {
		return err
	}
	// Not every system can sync a directory. Where it fails, a power cut may
	// bring the old file back, still whole.
	dir, _ := filepath.Split(target) // filepath.Dir would take link/.. for .
	if d, err := os.Open(dir + "."); err == nil {
		d.Sync()
		d.Close()
	}
	return nil
}

// createBeside makes a private file named path.*.tmp.
func createBeside(path string) (f *os.File, err error) {
	const tries = 100
	for range tries {
		f, err = platform.OpenTrusted(fmt.Sprintf("%s.%d.tmp", path, rand.Uint32()), os.O_RDWR|os.O_CREATE|os.O_EXCL)
		if !errors.Is(err, fs.ErrExist) {
			break
		}
	}
	return f, err
}

// ReadFile calls read with the file at path, which WriteFile may replace meanwhile.
// A path that another user may have planted is refused.
func ReadFile(path string, read func(io.Reader) error) error {
	f, err := platform.OpenTrusted(path, os.O_RDONLY)
	if err != nil {
		return err
	}
	defer f.Close()
	return read(f)
}
