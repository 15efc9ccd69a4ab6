package cache_test

import (
	"bytes"
	"context"
	"io"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"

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

// awaitSleepers returns once so many goroutines are asleep in line for an upload's room.
func awaitSleepers(t *testing.T, n int) {
	t.Helper()
	stacks := make([]byte, 1<<20)
	for start := time.Now(); time.Since(start) < time.Minute; time.Sleep(time.Millisecond) {
		asleep := 0
		for stack := range strings.SplitSeq(string(stacks[:runtime.Stack(stacks, true)]), "\n\n") {
			if strings.Contains(stack, " [select") && strings.Contains(stack, "reserveQuota") && strings.Contains(stack, "startUpload") {
				asleep++
			}
		}
		if asleep == n {
			return
		}
	}
	t.Fatalf("%d uploads never slept", n)
}

func TestUploadsAreServedInTurn(t *testing.T) {
	c := newCache(t, cache.Options{MaxBytes: 64 << 20})
	value, ctx := randomBytes(1, 7<<20), t.Context()
	var early []*upload
	for i := range 48 {
		early = append(early, startUpload(ctx, c, strconv.Itoa(i), value[:256<<10]))
		<-early[i].reading
	}
	large := startUpload(ctx, c, "large", value)
	awaitSleepers(t, 1)
	late := startUpload(ctx, c, "late", value[:100]) // which would fit
	awaitSleepers(t, 2)
	must(t, c.Set("set", value)) // waits for no upload
	must(t, early[0].finish())
	awaitSleepers(t, 2)
	for _, u := range early[1:] {
		must(t, u.finish())
	}
	must(t, large.finish())
	must(t, late.finish())
	wantValue(t, c, "large", value)
	must(t, c.Audit())
}

func TestAContextEndsAnUploadsWaitButNotItsRead(t *testing.T) {
	c := newCache(t, cache.Options{MaxBytes: 1 << 20})
	value := randomBytes(2, 100<<10)
	ctx, cancel := context.WithCancel(t.Context())
	first, second := startUpload(ctx, c, "first", value), startUpload(ctx, c, "second", value)
	<-first.reading
	<-second.reading
	must(t, c.Set("kept", []byte("old")))
	head := startUpload(ctx, c, "kept", value)
	awaitSleepers(t, 1)
	behind := startUpload(ctx, c, "kept", value)
	awaitSleepers(t, 2)
	small := startUpload(t.Context(), c, "small", value[:10])
	awaitSleepers(t, 3)

	cancel()
	wantIs(t, <-head.result, context.Canceled)
	wantIs(t, <-behind.result, context.Canceled)
	wantValue(t, c, "kept", []byte("old"))
	must(t, small.finish())
	must(t, first.finish())
	wantValue(t, c, "first", value)

	third := startUpload(t.Context(), c, "third", value)
	<-third.reading
	waiting := startUpload(t.Context(), c, "waiting", value)
	awaitSleepers(t, 1)
	must(t, c.Close())
	wantIs(t, <-waiting.result, cache.ErrClosed)
	wantIs(t, second.finish(), cache.ErrClosed)
	wantIs(t, third.finish(), cache.ErrClosed)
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
