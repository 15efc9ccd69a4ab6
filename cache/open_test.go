package cache_test

import (
	"path/filepath"
	"testing"

	"github.com/offheap/offheap/cache"
)

func cachePath(t testing.TB) string { return filepath.Join(t.TempDir(), "cache") }

// openFile opens a handle that is closed with the test, if not before.
func openFile(t testing.TB, path string, o cache.Options) *cache.Cache {
	t.Helper()
	c, err := cache.Open(path, o)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { c.Close() })
	return c
}

func noError(t testing.TB, errs ...error) {
	t.Helper()
	for _, err := range errs {
		if err != nil {
			t.Fatal(err)
		}
	}
}

func TestOpenSharesAndKeepsEntries(t *testing.T) {
	path, large := cachePath(t), randomBytes(1, 100_000)
	a := openFile(t, path, cache.Options{MaxBytes: 1 << 20})
	b := openFile(t, path, cache.Options{})
	noError(t, a.Set("small", []byte("v")), b.Set("large", large))
	wantValue(t, b, "small", []byte("v"))
	wantValue(t, a, "large", large)
	noError(t, a.Close(), b.Close())

	c := openFile(t, path, cache.Options{})
	wantValue(t, c, "small", []byte("v"))
	wantValue(t, c, "large", large)
	noError(t, c.Audit())
}
