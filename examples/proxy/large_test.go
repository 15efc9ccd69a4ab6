package main

import (
	"io"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

// text returns size bytes in which a piece that is out of place shows.
func text(size int) string { return strings.Repeat("0123456789abcdefghijklm", size/23+1)[:size] }

// declare starts a response that may be stored, and says how long it is.
func declare(w http.ResponseWriter, size int) {
	addHeaders(w.Header(), fresh+"|Content-Length: "+strconv.Itoa(size))
}

func serving(body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		declare(w, len(body))
		io.WriteString(w, body)
	}
}

func TestBodiesAreStoredUpToTheCachesLimit(t *testing.T) {
	for size, stored := range map[int]bool{0: true, largeBodyBytes: true, largeBodyBytes + 1: true, 3 << 20: true, 8 << 20: false} {
		body := text(size)
		r := newRig(t, serving(body))
		if !stored {
			r.want(t, "/", "pass", body)
			continue
		}
		r.want(t, "/", "miss", body)
		r.want(t, "/", "hit", body)
		if h := r.get("/").Header(); r.fetches.Load() != 1 || h.Get(bodyField) != "" || h.Get("Content-Length") != strconv.Itoa(size) {
			t.Errorf("%d bytes: %d fetches, and %v", size, r.fetches.Load(), h)
		}
	}
}

// A sink is a client that keeps no body.
type sink struct {
	*httptest.ResponseRecorder
	bytes int
}

func (s *sink) Write(p []byte) (int, error) {
	s.bytes += len(p)
	return len(p), nil
}

func TestLargeBodyStaysOffTheHeap(t *testing.T) {
	body := text(6 << 20)
	r := newRig(t, serving(body))
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	client := &sink{ResponseRecorder: httptest.NewRecorder()}
	for range 3 {
		r.proxy.ServeHTTP(client, httptest.NewRequestWithContext(t.Context(), "GET", "/", nil))
	}
	runtime.ReadMemStats(&after)
	if garbage := after.TotalAlloc - before.TotalAlloc; client.bytes != 3*len(body) || r.fetches.Load() != 1 || garbage > 2<<20 {
		t.Errorf("%d fetches served %d bytes, and allocated %d", r.fetches.Load(), client.bytes, garbage)
	}
}

func TestEvictedBodyIsFetchedAgain(t *testing.T) {
	body := text(100_000)
	r := newRig(t, serving(body))
	r.want(t, "/", "miss", body)
	r.responses.DeletePrefix("body ")
	for _, xCache := range []string{"pass", "miss", "hit"} {
		r.want(t, "/", xCache, body)
	}
}

func TestBackendCannotNameABody(t *testing.T) {
	r := newRig(t, func(w http.ResponseWriter, req *http.Request) {
		addHeaders(w.Header(), fresh+"|"+bodyField+": /a")
		io.WriteString(w, req.URL.Path)
	})
	r.want(t, "/a", "miss", "/a")
	r.want(t, "/b", "miss", "/b")
}

func TestBrokenLargeBodyIsNotStored(t *testing.T) {
	r := newRig(t, func(w http.ResponseWriter, _ *http.Request) {
		declare(w, 200_000)
		io.WriteString(w, text(100_000))
	})
	if w := r.get("/"); w.Code != http.StatusBadGateway || r.responses.Len() != 0 {
		t.Errorf("status %d, and %d entries", w.Code, r.responses.Len())
	}
}

func TestWriteDuringALargeDownloadWins(t *testing.T) {
	old, written := text(200_000), new(atomic.Bool)
	var r *rig
	r = newRig(t, func(w http.ResponseWriter, req *http.Request) {
		if written.Swap(true) {
			serving("new")(w, req)
			return
		}
		declare(w, len(old))
		io.WriteString(w, old[:100_000])
		r.do(t.Context(), "PUT", "/", "")
		io.WriteString(w, old[100_000:])
	})
	r.want(t, "/", "miss", old)
	r.want(t, "/", "miss", "new")
}

func TestResponseThatGoesStaleOnTheWayIsNotShared(t *testing.T) {
	if testing.Short() {
		t.Skip("waits for a second")
	}
	body, late := text(100_000), new(atomic.Bool)
	r := newRig(t, func(w http.ResponseWriter, _ *http.Request) {
		declare(w, len(body))
		addHeaders(w.Header(), "Age: 599")
		w.Header()["Date"] = nil
		if w.(http.Flusher).Flush(); !late.Swap(true) {
			time.Sleep(time.Second)
		}
		io.WriteString(w, body)
	})
	r.want(t, "/", "pass", body)
}
