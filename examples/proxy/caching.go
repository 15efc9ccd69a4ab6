package main

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"net/http/httputil"
	"time"

	"github.com/offheap/offheap/cache"
)

// A caching proxy answers from a cache what it can, and passes on the rest.
// It serves one site, so a response's key is its path and query.
type caching struct {
	responses *cache.Cache
	next      http.RoundTripper
}

// ServeHTTP leaves hop-by-hop headers, streaming and the 502 to ReverseProxy. It
// sends a large body itself, since WriteTo needs no buffer in between.
func (c *caching) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	var large *cache.Reader
	proxy := httputil.ReverseProxy{
		// Rewrite, unlike Director, drops the client's X-Forwarded headers, which
		// could otherwise shape a response that others are served.
		Rewrite:   func(*httputil.ProxyRequest) {},
		Transport: c,
		ModifyResponse: func(resp *http.Response) error {
			if large, _ = resp.Body.(*cache.Reader); large != nil {
				resp.Body = http.NoBody
			}
			return nil
		},
	}
	proxy.ServeHTTP(w, req)
	if large != nil {
		defer large.Close()
		large.WriteTo(w) // if this falls short of Content-Length, the server hangs up
	}
}

func (c *caching) RoundTrip(req *http.Request) (*http.Response, error) {
	key := req.URL.RequestURI()
	if !safe(req) {
		// Even a write that fails may have changed the resource. Delete also
		// keeps a load that began before the write from being stored.
		defer c.responses.Delete(key)
	}
	if !cacheable(req) {
		return c.pass(req)
	}

	// Of the requests that miss together, one fetches, and the others get its entry.
	// If it makes none, they fetch for themselves. A hit on an entry that is nearly
	// stale fetches too, but does not wait.
	done := make(chan fetched, 1)
	entry, _ := c.responses.GetOrLoad(req.Context(), nil, key, func(ctx context.Context, _ string) ([]byte, time.Duration, error) {
		return c.load(ctx, req, done)
	})
	var own fetched
	select {
	case own = <-done:
	default:
	}
	switch {
	case len(entry) > 0:
		resp, err := c.decode(entry, req)
		if err != nil { // its body has been evicted
			c.responses.Delete(key)
			break
		}
		resp.Header.Set("X-Cache", "hit")
		if bytes.Equal(entry, own.entry) {
			resp.Header.Set("X-Cache", "miss")
		}
		return resp, nil
	case own.unshared != nil || own.err != nil:
		return own.unshared, own.err
	}
	return c.pass(req)
}

// fetched is what came of sending a request on. At most one field is set.
type fetched struct {
	entry    []byte
	unshared *http.Response // for that request alone
	err      error
}

// load is the cache's loader, and tells req what came of it. The TTL is the time
// that the response stays fresh, so the cache never has a stale one to serve.
func (c *caching) load(loading context.Context, req *http.Request, done chan<- fetched) (entry []byte, ttl time.Duration, err error) {
	// The fetch belongs to the load, which may outlive req. What is left of it at the
	// end, the body of a response that is not shared, belongs to req.
	ctx, cancel := context.WithCancel(context.WithoutCancel(loading))
	detach := context.AfterFunc(loading, cancel)
	f, ttl := c.fetch(req.WithContext(ctx))
	if detach() {
		context.AfterFunc(req.Context(), cancel)
		done <- f
	}
	// In a refresh, an error keeps the old entry until it is stale. A TTL of zero
	// removes it now.
	if f.unshared != nil && f.unshared.StatusCode >= http.StatusInternalServerError {
		return nil, 0, fmt.Errorf("the backend says %q", f.unshared.Status)
	}
	return f.entry, ttl, f.err
}

// fetch sends req on, and makes an entry of the response if that may be shared.
func (c *caching) fetch(req *http.Request) (f fetched, ttl time.Duration) {
	sent := time.Now()
	resp, err := c.pass(req)
	if err != nil {
		return fetched{err: err}, 0
	}
	born, expires := freshness(resp, sent)
	if ttl = time.Until(expires); ttl <= 0 {
		return fetched{unshared: resp}, 0
	}
	prepareForStorage(resp.Header, time.Now())
	entry, err := c.encode(req.Context(), req.URL.RequestURI(), resp, born, ttl)
	if entry == nil && err == nil {
		return fetched{unshared: resp}, 0
	}
	resp.Body.Close()
	if ttl = time.Until(expires); err != nil || ttl <= 0 { // it may have gone stale on the way
		return fetched{err: err}, 0
	}
	return fetched{entry: entry}, ttl
}

// pass sends req on, and keeps nothing of the response.
func (c *caching) pass(req *http.Request) (*http.Response, error) {
	resp, err := c.next.RoundTrip(req)
	if err == nil {
		resp.Header.Set("X-Cache", "pass")
	}
	return resp, err
}
