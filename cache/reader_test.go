package cache_test

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"math"
	"net/http"
	"net/http/httptest"
	"runtime"
	"sync"
	"testing"
	"testing/iotest"
	"time"

	"github.com/offheap/offheap/cache"
	"github.com/offheap/offheap/internal/testenv"
)

var _ interface {
	io.ReadSeekCloser
	io.ReaderAt
	io.WriterTo
} = (*cache.Reader)(nil)

// setAndOpen stores noise under a key, and returns a Reader of it.
func setAndOpen(t *testing.T, c *cache.Cache, key uint64, size int) *cache.Reader {
	t.Helper()
	must(t, c.Set(decimal(key), noiseOf(key, size)))
	r, ok := c.NewReader(decimal(key))
	if !ok {
		t.Fatalf("key %d is missing", key)
	}
	return r
}

func wantContent(t *testing.T, r *cache.Reader, want []byte) {
	t.Helper()
	var got bytes.Buffer
	if n, err := r.WriteTo(&got); err != nil || n != r.Size() || !bytes.Equal(got.Bytes(), want) {
		t.Fatalf("got %d bytes and error %v, want %d others", n, err, len(want))
	}
}

// lent reports whether a Reader of a key gets the cache's own memory, and not a copy.
func lent(c *cache.Cache, key uint64) bool {
	r, _ := c.NewReader(decimal(key))
	defer r.Close()
	return r.Lent()
}

func TestReaderOfEverySize(t *testing.T) {
	c := newCache(t, cache.Options{MaxBytes: 256 << 10})
	for _, keyBytes := range []int{0, 9, 1024, 5000} {
		key := string(noiseOf(1, keyBytes))
		for _, size := range []int{0, 1, 300, 900, 1015, 1024, 2048, 3000, 9000, c.MaxEntryBytes() - keyBytes} {
			want, before := noiseOf(2, size), c.Stats()
			must(t, c.Set(key, want))
			r, ok := c.NewReader(key)
			if s := c.Stats(); !ok || r.Size() != int64(size) || s.Hits != before.Hits+1 || s.Misses != before.Misses {
				t.Fatalf("a key of %d bytes and a value of %d: found %v, with %+v", keyBytes, size, ok, s)
			}
			wantContent(t, r, want)
			_, err := r.Seek(0, io.SeekStart)
			if must(t, err); size <= 3000 { // it reads a byte at a time
				must(t, iotest.TestReader(r, want))
			}
			must(t, r.Close())
		}
	}
	if r, ok := c.NewReader("absent"); r != nil || ok || c.Stats().Misses != 1 {
		t.Errorf("an absent key: found %v, with %+v", ok, c.Stats())
	}
	must(t, c.Audit())
}

func TestReaderErrors(t *testing.T) {
	c := newCache(t, cache.Options{MaxBytes: 1 << 20})
	r, b := setAndOpen(t, c, 1, 50_000), make([]byte, 10)
	errorOf := func(_ int64, err error) error { return err }
	_, err := r.ReadAt(b, -1)
	wantError(t, err, "below zero")
	_, err = r.ReadAt(b, math.MaxInt64)
	wantIs(t, err, io.EOF)
	wantError(t, errorOf(r.Seek(-1, io.SeekStart)), "below zero")
	wantError(t, errorOf(r.Seek(math.MaxInt64, io.SeekEnd)), "below zero")
	wantError(t, errorOf(r.Seek(0, 3)), "whence")
	wantIs(t, errorOf(r.WriteTo(writerFunc(func([]byte) (int, error) { return 3, nil }))), io.ErrShortWrite)
	wantIs(t, errorOf(r.WriteTo(writerFunc(func([]byte) (int, error) { return 2, errSource }))), errSource)
	wantPanic(t, func() { r.WriteTo(writerFunc(func([]byte) (int, error) { panic(errPanic) })) })
	if n, err := r.Read(b); n != len(b) || err != nil || !bytes.Equal(b, noiseOf(1, 15)[5:]) {
		t.Errorf("after 5 bytes were written: %d, %v", n, err)
	}

	wantEach := func(r *cache.Reader, want error) {
		t.Helper()
		_, read := r.Read(b)
		_, readAt := r.ReadAt(b, 0)
		for _, err := range []error{read, readAt, errorOf(r.Seek(0, io.SeekStart)), errorOf(r.WriteTo(io.Discard))} {
			wantIs(t, err, want)
		}
	}
	must(t, r.Close())
	for _, r := range []*cache.Reader{r, new(cache.Reader)} {
		wantEach(r, fs.ErrClosed)
		wantIs(t, r.Close(), fs.ErrClosed)
	}
	open := []*cache.Reader{setAndOpen(t, c, 2, 10), setAndOpen(t, c, 3, 50_000)}
	must(t, errors.Join(c.Audit(), c.Close()))
	for _, r := range open {
		wantEach(r, cache.ErrClosed)
		must(t, r.Close())
	}
}

func TestServeContentOfAReader(t *testing.T) {
	c := newCache(t, cache.Options{MaxBytes: 4 << 20})
	want := noiseOf(1, 300_000)
	for ranges, want := range map[string][]byte{"": want, "bytes=20000-99999": want[20_000:100_000], "bytes=-7": want[len(want)-7:]} {
		r, w, request := setAndOpen(t, c, 1, 300_000), httptest.NewRecorder(), httptest.NewRequest("GET", "/", nil)
		request.Header.Set("Range", ranges)
		c.Delete(decimal(1))
		http.ServeContent(w, request, "", time.Time{}, r)
		if must(t, r.Close()); !bytes.Equal(w.Body.Bytes(), want) {
			t.Errorf("Range %q: status %d, and %d bytes", ranges, w.Code, w.Body.Len())
		}
	}
}

// What a Write has been lent stays as it is, and so does the rest of the value.
func TestAReaderOutlastsItsEntry(t *testing.T) {
	const size = 100_000
	for name, event := range map[string]struct {
		do   func(*cache.Cache, *cache.Reader) error
		want error
	}{
		"Set":            {func(c *cache.Cache, _ *cache.Reader) error { return c.Set(decimal(1), noiseOf(2, size)) }, nil},
		"Delete":         {func(c *cache.Cache, _ *cache.Reader) error { c.Delete(decimal(1)); return nil }, nil},
		"eviction":       {func(*cache.Cache, *cache.Reader) error { return nil }, nil},
		"Reset":          {func(c *cache.Cache, _ *cache.Reader) error { return c.Reset() }, nil},
		"grow":           {func(c *cache.Cache, _ *cache.Reader) error { return c.Resize(2 << 20) }, nil},
		"shrink":         {func(c *cache.Cache, _ *cache.Reader) error { return c.Resize(256 << 10) }, nil},
		"Close":          {func(c *cache.Cache, _ *cache.Reader) error { return c.Close() }, cache.ErrClosed},
		"Reader's Close": {func(_ *cache.Cache, r *cache.Reader) error { return r.Close() }, fs.ErrClosed},
	} {
		c := newCache(t, cache.Options{MaxBytes: 1 << 20, Policy: cache.FIFO, Memory: scribbled})
		r, happened := setAndOpen(t, c, 1, size), false
		var got []byte
		_, err := r.WriteTo(writerFunc(func(b []byte) (int, error) {
			if len(got) > size/4 && !happened {
				happened = true
				if must(t, event.do(c, r)); event.want != cache.ErrClosed {
					pour(t, c, 3<<20, noise(), fixed(20_000))
				}
			}
			got = append(got, b...)
			return len(b), nil
		}))
		if !happened || !errors.Is(err, event.want) || !bytes.HasPrefix(noiseOf(1, size), got) || err == nil && len(got) != size {
			t.Errorf("%s: error %v, after %d bytes that may be wrong", name, err, len(got))
		}
		if r.Close(); event.want != cache.ErrClosed {
			must(t, c.Audit())
		}
	}
}

func TestReadersHoldAnEighthAndThenCopy(t *testing.T) {
	const budget, size = 4 << 20, 100_000
	c := newCache(t, cache.Options{MaxBytes: budget})
	var readers []*cache.Reader
	held := 0
	for key := range uint64(2 * budget / size) {
		if readers = append(readers, setAndOpen(t, c, key, size)); lent(c, key) {
			held += size
		}
	}
	if held < budget/8-size || held > budget/8+size {
		t.Errorf("readers hold %d bytes of %d", held, budget)
	}
	pour(t, c, 2*budget, noise(), fixed(c.MaxEntryBytes()))
	must(t, c.Audit())
	for key, r := range readers {
		wantContent(t, r, noiseOf(uint64(key), size))
		must(t, r.Close())
	}
	if must(t, setAndOpen(t, c, 0, size).Close()); !lent(c, 0) {
		t.Error("the share was not given back")
	}
	must(t, c.Audit())
}

func TestADroppedReaderIsReleased(t *testing.T) {
	c := newCache(t, cache.Options{MaxBytes: 1 << 20})
	size := c.MaxEntryBytes() - 1
	r := setAndOpen(t, c, 1, size)
	if must(t, c.Set(decimal(2), noiseOf(2, size))); lent(c, 2) {
		t.Fatal("the first Reader does not hold the share")
	}
	runtime.KeepAlive(r)
	for !lent(c, 2) {
		runtime.GC()
		time.Sleep(time.Millisecond)
	}
}

// The collector would release a dropped one from another goroutine.
func TestASingleOwnersReadersAreCopies(t *testing.T) {
	c := newCache(t, cache.Options{MaxBytes: 1 << 20, SingleOwner: true})
	if wantContent(t, setAndOpen(t, c, 1, 100_000), noiseOf(1, 100_000)); lent(c, 1) {
		t.Error("the cache's memory was lent")
	}
}

func TestReadAtMayOverlapClose(t *testing.T) {
	c := newCache(t, cache.Options{MaxBytes: 1 << 20, Memory: scribbled})
	for range 10 {
		r := setAndOpen(t, c, 1, 100_000)
		must(t, c.Reset()) // so the last use gives the pages back
		var started, ended sync.WaitGroup
		for range 2 {
			started.Add(1)
			ended.Add(1)
			go func() {
				defer ended.Done()
				b := make([]byte, r.Size())
				for started.Done(); ; runtime.Gosched() {
					if _, err := r.ReadAt(b, 0); err != nil || !bytes.Equal(b, noiseOf(1, len(b))) {
						wantIs(t, err, fs.ErrClosed)
						return
					}
				}
			}()
		}
		started.Wait()
		must(t, r.Close())
		ended.Wait()
	}
}

func TestCloseKeepsOnlyWhatAReaderHolds(t *testing.T) {
	const budget, size = 32 << 20, 1 << 20
	noise()
	empty := quietRSS(t)
	c := newCache(t, cache.Options{MaxBytes: budget})
	pour(t, c, budget, noise(), fixed(size))
	r := setAndOpen(t, c, 1, size)
	must(t, c.Close())
	if held := testenv.RSS(t) - empty; held > budget/4 {
		t.Errorf("a Reader of %d bytes keeps %d resident", size, held)
	}
	must(t, r.Close())
}

func TestReadersOfOneValueShareIt(t *testing.T) {
	const budget, size, readers = 16 << 20, 1_300_000, 100
	for _, singleOwner := range []bool{false, true} {
		c := newCache(t, cache.Options{MaxBytes: budget, SingleOwner: singleOwner})
		values := [][]byte{randomBytes(0, size), randomBytes(1, size)} // the second is past the Readers' share
		before := heapBytes()
		var open []*cache.Reader
		for key, value := range values {
			must(t, c.Set(decimal(uint64(key)), value))
			for i := range readers {
				if i == readers/2 {
					must(t, c.Resize(budget))
				}
				r, _ := c.NewReader(decimal(uint64(key)))
				open = append(open, r)
			}
		}
		if held := heapBytes() - before; held > 5*size/2 {
			t.Errorf("the Readers of two values of %d bytes hold %d on the heap", size, held)
		}
		must(t, c.Set(decimal(1), values[0]))
		newer, _ := c.NewReader(decimal(1))
		wantContent(t, newer, values[0])
		must(t, newer.Close())
		for i, r := range open {
			wantContent(t, r, values[i/readers])
			must(t, r.Close())
		}
		if held := heapBytes() - before; held > size/2 {
			t.Errorf("closed Readers hold %d bytes", held)
		}
		runtime.KeepAlive(open)
		runtime.KeepAlive(values)
		must(t, c.Audit())
	}
}
