package cache_test

import (
	"testing"

	"github.com/offheap/offheap/cache"
)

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
