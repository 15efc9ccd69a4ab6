package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/offheap/offheap/cache"
)

func TestMain(m *testing.M) {
	if os.Getenv(beProxy) != "" {
		main()
		return
	}
	log.SetOutput(io.Discard) // ReverseProxy logs each 502
	os.Exit(m.Run())
}

// A rig is the proxy in front of three backends.
type rig struct {
	proxy     http.Handler
	responses *cache.Cache
	now       atomic.Int64 // the cache's clock
	backends  *pool
	fetches   atomic.Int64
}

func newRig(t *testing.T, backend http.HandlerFunc) *rig {
	t.Helper()
	r, options := new(rig), responseOptions
	options.Clock = func() time.Duration { return time.Duration(r.now.Load()) }
	responses, err := cache.New(options)
	if err != nil {
		t.Fatal(err)
	}
	r.responses = responses
	r.backends = &pool{handler: http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		r.fetches.Add(1)
		backend(w, req)
	})}
	t.Cleanup(func() {
		for _, s := range r.backends.servers {
			s.Close() // without waiting for spare connections
		}
		r.backends.close()
		responses.Close()
	})
	if err := r.backends.rotate(3, 0); err != nil {
		t.Fatal(err)
	}
	r.proxy = newProxy(responses, &r.backends.ring)
	return r
}

// addHeaders adds lines such as "Vary: Cookie", which are separated by "|".
func addHeaders(h http.Header, lines string) {
	for line := range strings.SplitSeq(lines, "|") {
		if name, value, ok := strings.Cut(line, ": "); ok {
			h.Add(name, value)
		}
	}
}

func (r *rig) do(ctx context.Context, method, target, headers string) *httptest.ResponseRecorder {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel() // as a server does
	req := httptest.NewRequestWithContext(ctx, method, target, nil)
	addHeaders(req.Header, headers)
	w := httptest.NewRecorder()
	r.proxy.ServeHTTP(w, req)
	return w
}

func (r *rig) get(target string) *httptest.ResponseRecorder {
	return r.do(context.Background(), "GET", target, "")
}

const fresh = "Cache-Control: max-age=600"

func TestWhichResponsesAreStored(t *testing.T) {
	for headers, want := range map[string]bool{
		fresh:                                           true,
		`Cache-Control: Public, MAX-AGE="600"`:          true,
		"Cache-Control: max-age=0, s-maxage=600":        true,
		"Cache-Control: max-age=99999999999999999":      true,
		fresh + "|Age: 100":                             true,
		`Cache-Control: ext="a, no-store", max-age=600`: true,
		`Cache-Control: , ext="a\"b",, max-age=600 ,`:   true,

		"":                                       false,
		"Cache-Control: max-age=600, s-maxage=0": false,
		"Cache-Control: max-age=soon":            false,
		"Cache-Control: max-age=1, max-age=600":  false,
		fresh + "|Cache-Control: Private":        false,
		fresh + `, private="X-User"`:             false,
		fresh + ", no-store":                     false,
		fresh + ", no-cache":                     false,
		fresh + "|Set-Cookie: id=1":              false,
		fresh + "|Vary: Accept-Language":         false,
		fresh + "|Content-Encoding: br":          false,
		fresh + "|Trailer: X-Sum":                false,
		fresh + "|Age: 600":                      false,
		fresh + "|X-Fail: yes":                   false,

		fresh + "|Age: 7200, 0":                           false,
		fresh + "|Age: 0|Age: 7200":                       false,
		fresh + "|Age: -1":                                false,
		fresh + "|Age: 7200.0":                            false,
		fresh + "|Date: yesterday":                        false,
		fresh + ", no-store;":                             false,
		fresh + ", no-store private":                      false,
		fresh + ", private =1":                            false,
		fresh + ", s-maxage":                              false,
		fresh + `, ext="a|Cache-Control: no-store, b"`:    false,
		fresh + "|Authentication-Info: nextnonce=1":       false,
		fresh + "|Proxy-Authentication-Info: nextnonce=1": false,
		fresh + "|Proxy-Authenticate: Basic":              false,
		fresh + "|Connection: Cache-Control":              false,

		`Cache-Control: ext="a, s-maxage=3600", max-age=0`: false,
		`Cache-Control: ext="a\", max-age=600, b"`:         false,
		`Cache-Control: max-age="600`:                      false,
		"Cache-Control: max-age=99999999999999999999x":     false,
		fresh + "|Date: Sat, 01 Jan 2000 00:00:00 GMT":     false,
	} {
		r := newRig(t, func(w http.ResponseWriter, _ *http.Request) {
			addHeaders(w.Header(), headers)
			if w.Header().Get("X-Fail") != "" {
				w.WriteHeader(http.StatusInternalServerError)
			}
			io.WriteString(w, "body")
		})
		first, second := r.get("/"), r.get("/")
		hit := second.Header().Get("X-Cache") == "hit"
		if hit != want || hit != (r.fetches.Load() == 1) || first.Body.String() != "body" || second.Body.String() != "body" {
			t.Errorf("%q: hit %v after %d fetches, with bodies %q and %q", headers, hit, r.fetches.Load(), first.Body, second.Body)
		}
	}
}

func TestHitKeepsHeadersAndAge(t *testing.T) {
	r := newRig(t, func(w http.ResponseWriter, req *http.Request) {
		addHeaders(w.Header(), fresh+"|Age: 100|Link: <a>|Link: <b>|Connection: X-Hop|X-Hop: 1")
		w.(http.Flusher).Flush() // so that the body is chunked
		io.WriteString(w, req.URL.RequestURI())
	})
	r.get("/a?x=1")
	w := r.get("/a?x=1")
	h := w.Header()
	age, _ := strconv.Atoi(h.Get("Age"))
	if w.Body.String() != "/a?x=1" || h.Get("X-Cache") != "hit" || len(h["Link"]) != 2 || h.Get("X-Hop") != "" || age < 100 {
		t.Errorf("got %q with %v", w.Body, h)
	}
	if got := r.get("/a?x=2").Body.String(); got != "/a?x=2" {
		t.Errorf("another query got %q", got)
	}
}

func TestPersonalRequestsNeitherReadNorFillTheCache(t *testing.T) {
	for _, header := range []string{"Authorization: Bearer x", "Cookie: id=1", "Range: bytes=0-1", "Cache-Control: no-store", `If-None-Match: "x"`} {
		name, value, _ := strings.Cut(header, ": ")
		r := newRig(t, func(w http.ResponseWriter, req *http.Request) {
			addHeaders(w.Header(), fresh)
			io.WriteString(w, "for "+req.Header.Get(name))
		})
		before, anyone, after := r.do(t.Context(), "GET", "/", header), r.get("/"), r.do(t.Context(), "GET", "/", header)
		if before.Body.String() != "for "+value || anyone.Body.String() != "for " || after.Body.String() != "for "+value {
			t.Errorf("%s: got %q, %q and %q", header, before.Body, anyone.Body, after.Body)
		}
	}
}

func TestClientsHostDoesNotReachTheBackend(t *testing.T) {
	r := newRig(t, func(w http.ResponseWriter, req *http.Request) { fmt.Fprint(w, req.Host, req.Header) })
	if w := r.do(t.Context(), "GET", "http://other.invalid/", "X-Forwarded-Host: other.invalid"); w.Code != 200 || strings.Contains(w.Body.String(), "other") {
		t.Errorf("status %d; the backend saw %s", w.Code, w.Body)
	}
}

func TestOnlyWritesInvalidate(t *testing.T) {
	r := newRig(t, site)
	r.do(t.Context(), "HEAD", "/a", "")
	if w := r.get("/a"); w.Body.Len() == 0 {
		t.Fatal("GET was answered with HEAD's empty body")
	}
	for method, want := range map[string]string{"HEAD": "hit", "POST": "miss", "PUT": "miss", "DELETE": "miss"} {
		r.do(t.Context(), method, "/a", "")
		if got := r.get("/a").Header().Get("X-Cache"); got != want {
			t.Errorf("after %s: %s, want %s", method, got, want)
		}
	}
}

func TestLongChunkedAndBrokenBodiesAreNotStored(t *testing.T) {
	large := strings.Repeat("x", maxBufferedBytes+5000)
	r := newRig(t, func(w http.ResponseWriter, req *http.Request) {
		addHeaders(w.Header(), fresh)
		if req.URL.Path == "/large" {
			io.WriteString(w, large)
		} else {
			w.Header().Set("Content-Length", "10")
			io.WriteString(w, "half")
		}
	})
	for range 2 {
		if w := r.get("/large"); w.Body.String() != large || w.Header().Get("X-Cache") != "pass" {
			t.Errorf("large: %d bytes with %v", w.Body.Len(), w.Header())
		}
		if w := r.get("/broken"); w.Code != http.StatusBadGateway {
			t.Errorf("broken: status %d with %q", w.Code, w.Body)
		}
	}
}

// crowd makes 20 requests for one page while the first of them is held at the
// backend, and returns each one's body.
func crowd(t *testing.T, headers string, cancelFirst bool) (bodies []string, fetches int64) {
	arrived, release := make(chan struct{}), make(chan struct{})
	arrive := sync.OnceFunc(func() { close(arrived) })
	r := newRig(t, func(w http.ResponseWriter, req *http.Request) {
		arrive()
		<-release
		addHeaders(w.Header(), headers)
		io.WriteString(w, req.Header.Get("X-User"))
	})
	first, cancel := context.WithCancel(t.Context())
	defer cancel()
	bodies = make([]string, 20)
	var wg sync.WaitGroup
	for i := range bodies {
		ctx := t.Context()
		if i == 0 {
			ctx = first
		}
		wg.Add(1)
		go func() {
			defer wg.Done()
			bodies[i] = r.do(ctx, "GET", "/", fmt.Sprint("X-User: ", i)).Body.String()
		}()
		<-arrived
	}
	time.Sleep(20 * time.Millisecond) // lets the others join; the results hold even if they do not
	if cancelFirst {
		cancel()
	}
	close(release)
	wg.Wait()
	return bodies, r.fetches.Load()
}

func TestCrowdSharesOneFetch(t *testing.T) {
	if bodies, fetches := crowd(t, fresh, false); fetches != 1 || strings.Join(bodies, "") != strings.Repeat("0", len(bodies)) {
		t.Errorf("%d fetches gave %q", fetches, bodies)
	}
}

func TestCrowdDoesNotShareAPrivateResponse(t *testing.T) {
	bodies, fetches := crowd(t, "Cache-Control: private", false)
	for i, body := range bodies {
		if body != fmt.Sprint(i) || fetches != int64(len(bodies)) {
			t.Fatalf("%d fetches gave %q", fetches, bodies)
		}
	}
}

func TestCrowdOutlivesItsFirstRequest(t *testing.T) {
	if bodies, _ := crowd(t, fresh, true); slices.Contains(bodies[1:], "") {
		t.Errorf("some requests failed: %q", bodies)
	}
}

func TestFailover(t *testing.T) {
	r := newRig(t, site)
	owner := func() string { return strings.Fields(r.get("/private/a").Body.String())[2] }
	for range 2 {
		was := owner()
		for _, s := range r.backends.servers {
			if s.Addr == was {
				s.Close()
			}
		}
		if now := owner(); now == was {
			t.Fatalf("%s answered after it stopped", now)
		}
	}
	if w := r.do(t.Context(), "POST", "/private/a", ""); w.Code != http.StatusBadGateway {
		t.Errorf("a write was sent to another backend: status %d", w.Code)
	}
}

func TestRotateReplacesBackends(t *testing.T) {
	r := newRig(t, site)
	var old []string
	for _, s := range r.backends.servers {
		old = append(old, s.Addr)
	}
	if err := r.backends.rotate(3, 3); err != nil {
		t.Fatal(err)
	}
	for i := range 20 {
		w := r.get(fmt.Sprint("/", i))
		if w.Code != http.StatusOK || slices.Contains(old, strings.Fields(w.Body.String())[2]) {
			t.Fatalf("status %d with %q; the old backends were %v", w.Code, w.Body, old)
		}
	}
}
