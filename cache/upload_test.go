//go:build go1.25 && !sched

package cache_test

import (
	"bytes"
	"context"
	"io"
	"runtime"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/offheap/offheap/arena"
	"github.com/offheap/offheap/cache"
)

// An upload is a SetFrom whose first Read waits to be let go.
type upload struct {
	value            io.Reader
	reading, proceed chan struct{}
	result           chan error
}

func startUpload(ctx context.Context, c *cache.Cache, key string, value []byte) *upload {
	u := &upload{bytes.NewReader(value), make(chan struct{}), make(chan struct{}), make(chan error, 1)}
	go func() { u.result <- c.SetFromContext(ctx, key, u, len(value), time.Hour) }()
	return u
}

func (u *upload) Read(b []byte) (int, error) {
	if !u.isReading() {
		close(u.reading)
		<-u.proceed
	}
	return u.value.Read(b)
}

func (u *upload) isReading() bool {
	select {
	case <-u.reading:
		return true
	default:
		return false
	}
}

func (u *upload) finish() error {
	close(u.proceed)
	return <-u.result
}

// wantWaiting checks that uploads are in line, and have not touched their readers. No time
// passes, so the others have not stalled.
func wantWaiting(t *testing.T, uploads ...*upload) {
	t.Helper()
	synctest.Wait()
	for i, u := range uploads {
		if u.isReading() || len(u.result) > 0 {
			t.Fatalf("upload %d is not waiting", i)
		}
	}
}

// privateAndShared runs a test in a bubble on a private cache, and on two handles of a file.
// In the first, other is c.
func privateAndShared(t *testing.T, o cache.Options, test func(t *testing.T, c, other *cache.Cache)) {
	t.Run("private", func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			c := newCache(t, o)
			test(t, c, c)
		})
	})
	t.Run("shared", func(t *testing.T) {
		path := cachePath(t)
		synctest.Test(t, func(t *testing.T) {
			o := newHost(1).on(o)
			test(t, openFile(t, path, o), openFile(t, path, o))
		})
	})
}

func TestUploadsAreServedInTurn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCache(t, cache.Options{MaxBytes: 64 << 20})
		value, ctx := randomBytes(1, 7<<20), t.Context()
		var early []*upload
		for i := range 48 {
			early = append(early, startUpload(ctx, c, strconv.Itoa(i), value[:256<<10]))
			<-early[i].reading
		}
		large := startUpload(ctx, c, "large", value)
		wantWaiting(t, large)
		late := startUpload(ctx, c, "late", value[:100_000]) // which would fit
		wantWaiting(t, large, late)
		must(t, c.Set("set", value))   // waits for no upload
		for _, u := range early[:10] { // for longer than a stall, but they are moving
			must(t, u.finish())
			time.Sleep(200 * time.Millisecond)
			wantWaiting(t, large, late)
		}
		for _, u := range early[10:] {
			must(t, u.finish())
		}
		must(t, large.finish())
		must(t, late.finish())
		wantValue(t, c, "large", value)
		must(t, c.Audit())
	})
}

func TestAContextEndsAnUploadsWaitButNotItsRead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCache(t, cache.Options{MaxBytes: 1 << 20})
		value := randomBytes(2, 100<<10)
		ctx, cancel := context.WithCancel(t.Context())
		first, second := startUpload(ctx, c, "first", value), startUpload(ctx, c, "second", value)
		<-first.reading
		<-second.reading
		must(t, c.Set("kept", []byte("old")))
		head := startUpload(ctx, c, "kept", value)
		wantWaiting(t, head)
		behind := startUpload(ctx, c, "kept", value)
		wantWaiting(t, behind)
		smaller := startUpload(t.Context(), c, "smaller", value[:10_000])
		wantWaiting(t, smaller)

		cancel()
		wantIs(t, <-head.result, context.Canceled)
		wantIs(t, <-behind.result, context.Canceled)
		wantValue(t, c, "kept", []byte("old"))
		must(t, smaller.finish())
		must(t, first.finish())
		wantValue(t, c, "first", value)

		third := startUpload(t.Context(), c, "third", value)
		<-third.reading
		waiting := startUpload(t.Context(), c, "waiting", value)
		wantWaiting(t, waiting)
		must(t, c.Close())
		wantIs(t, <-waiting.result, cache.ErrClosed)
		wantIs(t, second.finish(), cache.ErrClosed)
		wantIs(t, third.finish(), cache.ErrClosed)
	})
}

// promptly fails the test unless f has returned nil within a time, by the bubble's clock.
func promptly(t *testing.T, what string, limit time.Duration, f func() error) {
	t.Helper()
	result := make(chan error, 1)
	go func() { result <- f() }()
	select {
	case err := <-result:
		must(t, err)
	case <-time.After(limit):
		t.Errorf("%s is still waiting after %v", what, limit)
	}
}

func TestStalledUploadsHoldUpNoOtherCall(t *testing.T) {
	const budget, size = 16 << 20, 3 << 19
	value := randomBytes(1, size)
	var saved bytes.Buffer
	source := newCache(t, cache.Options{MaxBytes: budget})
	noError(t, source.Set("saved", value), source.Save(&saved))
	for sent, stalled := range map[int]int{0: 40, size - 1: 3} {
		privateAndShared(t, cache.Options{MaxBytes: budget}, func(t *testing.T, c, other *cache.Cache) {
			resume := make(chan struct{})
			for i := range stalled {
				go other.SetFrom(strconv.Itoa(i), io.MultiReader(bytes.NewReader(value[:sent]), readerFunc(func([]byte) (int, error) {
					<-resume
					return 0, errSource
				})), size, time.Hour)
				synctest.Wait()
			}
			promptly(t, "a small SetFrom", time.Millisecond, func() error { return c.SetFrom("small", bytes.NewReader(value), 5, time.Hour) })
			promptly(t, "Load", time.Millisecond, func() error { return c.Load(bytes.NewReader(saved.Bytes())) })
			promptly(t, "a large SetFrom", time.Second, func() error { return c.SetFrom("large", bytes.NewReader(value), size, time.Hour) })
			close(resume)
			pass(time.Second)
			for key, want := range map[string][]byte{"small": value[:5], "saved": value, "large": value} {
				wantValue(t, c, key, want)
			}
			must(t, c.Audit())
		})
	}
}

func TestALaterWriteWinsOverAnUpload(t *testing.T) {
	later := []byte("later")
	for name, w := range map[string]struct {
		write func(*cache.Cache)
		want  []byte
	}{
		"Set":          {func(c *cache.Cache) { c.Set("key", later) }, later},
		"SetFrom":      {func(c *cache.Cache) { c.SetFrom("key", bytes.NewReader(later), len(later), time.Hour) }, later},
		"Delete":       {func(c *cache.Cache) { c.Delete("key") }, nil},
		"refused":      {func(c *cache.Cache) { c.SetTTL("key", later, 0) }, nil},
		"DeletePrefix": {func(c *cache.Cache) { c.DeletePrefix("k") }, nil},
		"Clear":        {(*cache.Cache).Clear, nil},
		"Reset":        {func(c *cache.Cache) { c.Reset() }, nil},
		"Refresh": {func(c *cache.Cache) {
			c.Refresh(context.Background(), "key", func(context.Context, string) ([]byte, time.Duration, error) { return later, time.Hour, nil })
		}, later},
	} {
		t.Run(name, func(t *testing.T) {
			privateAndShared(t, cache.Options{MaxBytes: 1 << 20}, func(t *testing.T, c, other *cache.Cache) {
				for i, size := range []int{1, 1, 3000, 3000, 100_000, 100_000} {
					if c.Delete("key"); i%2 == 1 {
						must(t, c.Set("key", []byte("old")))
					}
					u := startUpload(t.Context(), c, "key", noiseOf(1, size))
					<-u.reading
					w.write(other)
					must(t, u.finish())
					if got, _ := c.Get(nil, "key"); !bytes.Equal(got, w.want) {
						t.Errorf("after an upload of %d bytes, the key has %d, want %q", size, len(got), w.want)
					}
				}
				must(t, c.Audit())
			})
		})
	}
}

func TestWhatIsNoLaterWriteLeavesAnUploadAlone(t *testing.T) {
	privateAndShared(t, cache.Options{MaxBytes: 1 << 20, Hash: cache.PrefixHash}, func(t *testing.T, c, other *cache.Cache) {
		const key = keyPrefix + "key"
		value := noiseOf(1, 50_000)
		must(t, c.Set(key, nil))
		earlier := startUpload(t.Context(), other, key, []byte("earlier"))
		<-earlier.reading
		u := startUpload(t.Context(), c, key, value)
		<-u.reading
		must(t, earlier.finish())
		other.Touch(key, 1)
		pass(1)
		other.GetOrLoad(t.Context(), nil, key, func(context.Context, string) ([]byte, time.Duration, error) { return nil, time.Hour, nil })
		other.Delete(key + "2")
		c.DeletePrefix("other")
		wantIs(t, other.SetFrom(key, bytes.NewReader(nil), 1, time.Hour), io.ErrUnexpectedEOF)
		must(t, u.finish())
		wantValue(t, c, key, value)
	})
}

func TestTheLastOfManyUploadsOfAKeyWins(t *testing.T) {
	privateAndShared(t, cache.Options{MaxBytes: 1 << 20}, func(t *testing.T, c, other *cache.Cache) {
		for _, n := range []int{8, 30} {
			var uploads []*upload
			for i := range n {
				uploads = append(uploads, startUpload(t.Context(), []*cache.Cache{c, other}[i%2], "key", []byte{byte(i)}))
				<-uploads[i].reading
			}
			for i := range uploads {
				must(t, uploads[i*7%n].finish())
			}
			if got, _ := c.Get(nil, "key"); !bytes.Equal(got, []byte{byte(n - 1)}) {
				t.Errorf("after %d uploads, the key has %v", n, got)
			}
		}
	})
}

func TestUploadsAreStoredAndKeptOutAmongManyLoads(t *testing.T) {
	privateAndShared(t, cache.Options{MaxBytes: 1 << 20}, func(t *testing.T, c, other *cache.Cache) {
		keys := make([]string, 5000)
		for i := range keys {
			keys[i] = strconv.Itoa(i)
		}
		_, err := other.GetOrLoadBatch(t.Context(), nil, keys, make([][]byte, len(keys)), func(context.Context, []string, func(string, []byte, time.Duration)) error {
			for i, meanwhile := range []func(){func() {}, func() { other.Delete("key") }, func() { other.DeletePrefix("key") }} {
				c.Delete("key")
				u := startUpload(t.Context(), c, "key", []byte("value"))
				<-u.reading
				meanwhile()
				if err := u.finish(); err != nil || c.Has("key") != (i == 0) {
					t.Errorf("case %d: the upload returned %v, and was stored: %v", i, err, c.Has("key"))
				}
			}
			return nil
		})
		must(t, err)
	})
}

// The source may have the old value until the upload, which is also sent there, has ended.
func TestAnUploadWinsOverAReload(t *testing.T) {
	for _, takes := range []time.Duration{time.Second, 3 * time.Second} {
		privateAndShared(t, cache.Options{MaxBytes: 1 << 20, RefreshAhead: time.Hour}, func(t *testing.T, c, other *cache.Cache) {
			must(t, c.SetTTL("key", []byte("old"), time.Minute))
			u := startUpload(t.Context(), c, "key", []byte("new"))
			<-u.reading
			other.GetOrLoad(t.Context(), nil, "key", func(context.Context, string) ([]byte, time.Duration, error) {
				time.Sleep(takes)
				return []byte("old"), time.Hour, nil
			})
			pass(2 * time.Second)
			must(t, u.finish())
			pass(2 * time.Second)
			wantValue(t, c, "key", []byte("new"))
		})
	}
}

func TestAnUploadHasOneCopyAcrossResizes(t *testing.T) {
	const budget, size, pieces = 16 << 20, 2_000_000, 20
	value := randomBytes(1, size)
	for name, replace := range map[string]func(*cache.Cache) error{
		"Reset": (*cache.Cache).Reset, "Resize": func(c *cache.Cache) error { return c.Resize(budget) },
	} {
		c, rest := newCache(t, cache.Options{MaxBytes: budget}), value
		before, most := heapBytes()+arena.Mapped(), int64(0)
		must(t, c.SetFrom("key", readerFunc(func(b []byte) (int, error) {
			if len(rest)%(size/pieces) == 0 {
				must(t, replace(c))
				most = max(most, heapBytes()+arena.Mapped()-before)
			}
			n := copy(b, rest[:(len(rest)-1)%(size/pieces)+1])
			rest = rest[n:]
			return n, nil
		}), size, time.Hour))
		if most > 3*size/2 {
			t.Errorf("%s: an upload of %d bytes held %d", name, size, most)
		}
		if name == "Resize" {
			wantValue(t, c, "key", value)
		}
	}
}

// A closed handle stays a member of its file for as long as a Reader is open.
func TestNothingWaitsForTheReaderOfAClosedHandle(t *testing.T) {
	const budget = 16 << 20
	for _, during := range []string{"Set", "SetFrom"} {
		path := cachePath(t)
		synctest.Test(t, func(t *testing.T) {
			o := newHost(1).on(cache.Options{MaxBytes: budget})
			old, next := openFile(t, path, o), openFile(t, path, o)
			large := make([]byte, old.MaxEntryBytes()-10)
			r := setAndOpen(t, old, 1, 100_000)
			defer r.Close()
			if during == "SetFrom" {
				uploads := []*upload{startUpload(t.Context(), old, "a", large[:len(large)*7/8]), startUpload(t.Context(), old, "b", large[:len(large)*7/8])}
				synctest.Wait()
				must(t, old.Close())
				for _, u := range uploads {
					wantIs(t, u.finish(), cache.ErrClosed)
				}
			} else {
				go func() {
					for old.Set("a", large) == nil {
					}
				}()
				for next.Stats().Sets < 3 {
					runtime.Gosched()
				}
				must(t, old.Close())
				synctest.Wait()
			}
			promptly(t, "a large Set", time.Millisecond, func() error { return next.Set("c", large) })
			promptly(t, "a large SetFrom", time.Millisecond, func() error { return next.SetFrom("d", bytes.NewReader(large), len(large), time.Hour) })
			must(t, next.Audit())
		})
	}
}

func TestADeadHandlesMemoryComesBackUnderLargeWrites(t *testing.T) {
	const budget, size = 16 << 20, 1 << 18
	path, doomed := cachePath(t), newHost(1)
	dead := openFile(t, path, doomed.on(cache.Options{MaxBytes: budget}))
	survivor := openFile(t, path, newHost(1).on(cache.Options{}))
	holds := func() int {
		for i := range 2 * budget / size {
			must(t, survivor.Set(strconv.Itoa(1000+i), make([]byte, size)))
		}
		return survivor.Len()
	}
	want, large := holds(), make([]byte, budget/11)
	must(t, dead.Set("read", large))
	r, _ := dead.NewReader("read")
	defer r.Close()
	stalled := make(chan struct{})
	for _, key := range []string{"a", "b"} {
		go dead.SetFrom(key, io.MultiReader(bytes.NewReader(large[1:]), readerFunc(func([]byte) (int, error) {
			stalled <- struct{}{}
			<-t.Context().Done() // until then, as in a process that has gone
			return 0, io.EOF
		})), len(large), time.Hour)
		<-stalled
	}
	survivor.Delete("read")
	doomed.kill()
	if got := holds(); got < want-2 {
		t.Errorf("the cache holds %d entries, and held %d before", got, want)
	}
}

func TestSmallStalledUploadsTakeNoRoom(t *testing.T) {
	c, divisor := scaled(t, nil)
	value := make([]byte, 100)
	fillUp(t, c, value, cache.Forever)
	before := c.Stats().Evictions
	uploads := make([]*upload, 10_000/divisor)
	for i := range uploads {
		uploads[i] = startUpload(t.Context(), c, strconv.Itoa(i), value)
		<-uploads[i].reading
	}
	if evicted := c.Stats().Evictions - before; evicted > 0 {
		t.Errorf("%d entries were evicted", evicted)
	}
	for _, u := range uploads {
		must(t, u.finish())
	}
}
