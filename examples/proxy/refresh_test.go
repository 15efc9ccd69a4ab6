package main

import (
	"io"
	"net/http"
	"sync/atomic"
	"testing"
	"time"
)

// eventually waits for something that happens in the background.
func eventually(t *testing.T, what string, happened func() bool) {
	t.Helper()
	for limit := time.Now().Add(30 * time.Second); !happened(); time.Sleep(time.Millisecond) {
		if time.Now().After(limit) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func (r *rig) want(t *testing.T, target, xCache, body string) {
	t.Helper()
	if w := r.get(target); w.Header().Get("X-Cache") != xCache || w.Body.String() != body {
		t.Fatalf("%s: got %d bytes, %.20q, with %v; want a %s of %d bytes, %.20q", target, w.Body.Len(), w.Body, w.Header(), xCache, len(body), body)
	}
}

// nearlyStale returns a rig that has "old" under "/", with five seconds left. Its
// backend answers later requests with then.
func nearlyStale(t *testing.T, then http.HandlerFunc) *rig {
	var served atomic.Bool
	r := newRig(t, func(w http.ResponseWriter, req *http.Request) {
		if served.Swap(true) {
			then(w, req)
			return
		}
		addHeaders(w.Header(), fresh)
		w.Header()["Date"] = nil // whose whole seconds would blur the TTL
		io.WriteString(w, "old")
	})
	r.want(t, "/", "miss", "old")
	_, left, _ := r.responses.GetTTL(nil, "/")
	r.now.Add(int64(left - 5*time.Second))
	return r
}

func TestRefreshOutlivesItsRequestAndDelaysNobody(t *testing.T) {
	release := make(chan struct{})
	r := nearlyStale(t, func(w http.ResponseWriter, _ *http.Request) {
		<-release
		addHeaders(w.Header(), fresh)
		io.WriteString(w, "new")
	})
	for range 5 {
		r.want(t, "/", "hit", "old")
	}
	close(release)
	eventually(t, "the refresh is stored", func() bool { return r.responses.Stats().Sets == 2 })
	r.now.Add(int64(time.Minute))
	if r.want(t, "/", "hit", "new"); r.fetches.Load() != 2 {
		t.Errorf("%d fetches, want 2", r.fetches.Load())
	}
}

func TestFailedRefreshKeepsAResponseOnlyWhileItIsFresh(t *testing.T) {
	r := nearlyStale(t, func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "down", http.StatusServiceUnavailable) })
	r.want(t, "/", "hit", "old")
	eventually(t, "the refresh fails", func() bool { return r.responses.Stats().LoadErrors == 1 })
	r.want(t, "/", "hit", "old")
	r.now.Add(int64(5 * time.Second))
	r.want(t, "/", "pass", "down\n")
}

func TestRefreshThatMayNotBeStoredRemovesTheResponse(t *testing.T) {
	asked, hungUp := make(chan struct{}), make(chan struct{})
	r := nearlyStale(t, func(w http.ResponseWriter, req *http.Request) {
		<-asked
		addHeaders(w.Header(), "Cache-Control: private")
		w.(http.Flusher).Flush()
		<-req.Context().Done() // nobody wants this body
		close(hungUp)
	})
	r.want(t, "/", "hit", "old")
	close(asked)
	eventually(t, "the response is removed", func() bool { return !r.responses.Has("/") })
	<-hungUp
}
