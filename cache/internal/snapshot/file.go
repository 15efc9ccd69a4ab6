package snapshot

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/offheap/offheap/platform"
)

// WriteFile replaces the file at path with what write produces. The new file is
// written and synced beside the old one and then renamed over it, so that path
// is always one or the other, whole. If path is a symbolic link, the file is the
// one that it points to.
func WriteFile(path string, write func(io.Writer) error) error {
	old, err := os.Stat(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if old != nil && !old.Mode().IsRegular() {
		return &fs.PathError{Op: "save", Path: path, Err: errors.New("not a regular file")}
	}
	if path, err = followLinks(path); err != nil {
		return err
	}
	dir, name := filepath.Split(path) // filepath.Dir would take link/.. for .
	dir += "."
	f, err := os.CreateTemp(dir, name+".*.tmp")
	if err != nil {
		return err
	}
	defer func() { // also if write panics
		f.Close()
		os.Remove(f.Name())
	}()
	if old != nil {
		if err := f.Chmod(old.Mode().Perm()); err != nil {
			return err
		}
	}
	if err := write(f); err != nil {
		return err
	}
	if err := errors.Join(f.Sync(), f.Close()); err != nil {
		return err
	}
	if err := platform.Rename(f.Name(), path); err != nil {
		return err
	}
	// Not every system can sync a directory. Where it fails, a power cut may
	// bring the old file back, still whole.
	if d, err := os.Open(dir); err == nil {
		d.Sync()
		d.Close()
	}
	return nil
}

// followLinks returns the path that path's chain of symbolic links ends in.
// Unlike filepath.EvalSymlinks, it needs no file to be there.
func followLinks(path string) (string, error) {
	const maxLinks = 255
	for range maxLinks {
		if info, err := os.Lstat(path); err != nil || info.Mode()&fs.ModeSymlink == 0 {
			return path, nil
		}
		target, err := os.Readlink(path)
		if err != nil {
			return "", err
		}
		if !filepath.IsAbs(target) {
			dir, _ := filepath.Split(path)
			if dir, err = filepath.EvalSymlinks(dir + "."); err != nil {
				return "", err
			}
			target = dir + string(filepath.Separator) + target
		}
		path = target
	}
	return "", &fs.PathError{Op: "save", Path: path, Err: errors.New("too many links")}
}

// ReadFile calls read with the file at path, which WriteFile may replace meanwhile.
func ReadFile(path string, read func(io.Reader) error) error {
	f, err := platform.Open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	return read(f)
}
