// Package httpprof serves the profile of off-heap memory over HTTP.
//
// Importing it registers [Handler] with http.DefaultServeMux, beside the
// profiles of net/http/pprof:
//
//	import _ "github.com/offheap/offheap/arena/httpprof"
//
// Then, to see which functions hold the memory:
//
//	go tool pprof -top http://localhost:6060/debug/pprof/offheap
//
// The index page of net/http/pprof does not list it. A profile reveals function
// names and source paths, so serve it only where you would serve the others.
package httpprof

import (
	"net/http"
	"net/url"

	"github.com/offheap/offheap/arena"
)

const path = "/debug/pprof/offheap"

func init() { http.Handle(pattern(), Handler()) }

// pattern names the method, without which it would conflict with the pattern of
// net/http/pprof. Under GODEBUG=httpmuxgo121=1 patterns have no methods. That can
// also be set when building, so it is a mux that is asked.
func pattern() string {
	mux := http.NewServeMux()
	mux.Handle("GET "+path, Handler())
	if _, pattern := mux.Handler(&http.Request{Method: http.MethodGet, URL: &url.URL{Path: path}}); pattern != "" {
		return pattern
	}
	return path
}

// Handler returns a handler that responds with [arena.WriteProfile], for a
// server that has a mux of its own.
func Handler() http.Handler { return http.HandlerFunc(serve) }

func serve(w http.ResponseWriter, _ *http.Request) {
	h := w.Header()
	h.Set("Content-Type", "application/octet-stream")
	h.Set("Content-Disposition", `attachment; filename="offheap"`)
	h.Set("X-Content-Type-Options", "nosniff")
	// Only the write can fail, and then the client is gone.
	_ = arena.WriteProfile(w)
}
