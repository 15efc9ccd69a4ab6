package cache_test

import (
	"bytes"
	"compress/gzip"
	"flag"
	"fmt"
	"io"
	"math/bits"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/offheap/offheap/cache"
	"github.com/offheap/offheap/cache/internal/layout1"
	"github.com/offheap/offheap/cache/internal/layout2"
)

const (
	goldenFile = "testdata/layout2.cache.gz"
	goldenTTL  = 200 * 365 * 24 * time.Hour
)

var makeGoldenFile = flag.Bool("make-golden-file", false, "make "+goldenFile+", which must not exist")

// goldenFileEntries are short, long and chained. Those whose keys begin with "timed" have a
// TTL, and those that are "listed" have one hash.
func goldenFileEntries() map[string][]byte {
	entries := map[string][]byte{"": []byte("no key"), "no value": {}, strings.Repeat("long key ", 600): []byte("v")}
	add := func(key string, size int) {
		var value []byte
		for i := 0; len(value) < size; i++ {
			value = fmt.Appendf(value, "%d:%d ", len(key)+size, i)
		}
		entries[key] = value[:size]
	}
	for _, size := range []int{1, 100, 300, 1500, 2048, 4080, 20_000} {
		add(fmt.Sprint("plain ", size), size)
		add(fmt.Sprint("timed ", size), size)
	}
	for i := range 40 {
		add(fmt.Sprint("listed, since these begin alike ", i), i*i*2)
	}
	return entries
}

// goldenBytes returns a file that today's engine makes of goldenFileEntries.
func goldenBytes(t *testing.T, hash cache.Hash) []byte {
	path := cachePath(t)
	c := openFile(t, path, newHost(1).on(cache.Options{MaxBytes: 1 << 20, Hash: hash}))
	for key, value := range goldenFileEntries() {
		ttl := cache.Forever
		if strings.HasPrefix(key, "timed") {
			ttl = goldenTTL
		}
		noError(t, c.Set(key+" was deleted", value), c.Set(key, []byte("replaced")), c.SetTTL(key, value, ttl))
		c.Delete(key + " was deleted")
	}
	noError(t, c.Close())
	return fileBytes(t, path)
}

func wantGoldenListing(t *testing.T, b []byte) {
	t.Helper()
	f, err := layout1.Parse(b)
	entries := f.Entries
	if h := headerOf(t, b); h.Version == 2 {
		f2, err := layout2.Parse(b)
		noError(t, err)
		f, entries = &f2.File, f2.Entries
		f.Header.ClosedAt, f.Header.Hash = h.ClosedAt, h.Hash
	} else {
		noError(t, err)
	}
	want, forms := goldenFileEntries(), map[[3]bool]bool{}
	listed := 0
	for e, err := range entries() {
		noError(t, err)
		left, timed := time.Duration(e.Deadline-f.Header.ClosedAt), e.Deadline != layout1.Never
		if value, ok := want[e.Key]; !ok || !bytes.Equal(e.Value, value) {
			t.Errorf("key %.40q is listed with %d bytes, want %d, %v", e.Key, len(e.Value), len(value), ok)
		} else if timed != strings.HasPrefix(e.Key, "timed") || timed && (left-goldenTTL).Abs() > time.Hour {
			t.Errorf("key %.40q had %v left", e.Key, left)
		}
		delete(want, e.Key)
		if forms[[3]bool{timed, e.Pieces > 0, e.Chunks > 0}] = true; e.Listed {
			listed++
		}
	}
	if len(want) > 0 || len(forms) != 6 || f.Header.Hash == int64(cache.PrefixHash) && listed < 33 {
		t.Errorf("%d entries are missing, %d are in lists, and the forms are %v", len(want), listed, forms)
	}
}

func TestLayout2ListsWhatTheEngineWrites(t *testing.T) {
	wantGoldenListing(t, goldenBytes(t, cache.FullHash))
	wantGoldenListing(t, goldenBytes(t, cache.PrefixHash))
}

func gunzip(t *testing.T, path string) []byte {
	r, err := gzip.NewReader(bytes.NewReader(fileBytes(t, path)))
	noError(t, err)
	b, err := io.ReadAll(r)
	noError(t, err)
	return b
}

// A golden file holds two caches, one after the other: one for each Hash.
func TestGoldenFile(t *testing.T) {
	if *makeGoldenFile {
		f, err := os.OpenFile(goldenFile, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
		noError(t, err)
		w := gzip.NewWriter(f)
		_, err = w.Write(append(goldenBytes(t, cache.FullHash), goldenBytes(t, cache.PrefixHash)...))
		noError(t, err, w.Close(), f.Close())
	}
	for b := range slices.Chunk(append(gunzip(t, "testdata/layout1.cache.gz"), gunzip(t, goldenFile)...), 1<<20) {
		wantGoldenListing(t, b)
		// Nothing but this field depends on the size of a word.
		if headerOf(t, b).Version == 1 {
			b = withHeader(t, b, func(h *layout1.Header) { h.WordBits = bits.UintSize })
		} else {
			b = withHeader(t, b, func(h *layout2.Header) { h.WordBits = bits.UintSize })
		}
		c := openFile(t, fileWith(t, b), newHost(2).on(cache.Options{}))
		for key, value := range goldenFileEntries() {
			wantValue(t, c, key, value)
		}
		noError(t, c.Audit())
		for i := range 1000 {
			noError(t, c.Set(fmt.Sprint(i), make([]byte, 3*i)))
		}
		noError(t, c.Audit())
	}
}
