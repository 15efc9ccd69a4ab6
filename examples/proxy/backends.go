package main

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/offheap/offheap/ring"
)

// A server is an HTTP server on loopback.
type server struct {
	http.Server
}

// serve starts a server on the given port, or on a free one for 0.
func serve(port int, h http.Handler) (*server, error) {
	l, err := net.Listen("tcp", fmt.Sprintf("127.0.0.1:%d", port))
	if err != nil {
		return nil, err
	}
	s := &server{http.Server{Addr: l.Addr().String(), Handler: h, ReadHeaderTimeout: 10 * time.Second}}
	go s.Serve(l)
	return s, nil
}

// stop gives the requests in progress a moment to finish.
func (s *server) stop() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	s.Shutdown(ctx)
	s.Close()
}

// site is what the example's own backends serve.
func site(w http.ResponseWriter, req *http.Request) {
	if strings.HasPrefix(req.URL.Path, "/private/") {
		w.Header().Set("Cache-Control", "private")
	} else {
		w.Header().Set("Cache-Control", "max-age=600")
	}
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	body := fmt.Sprintf("%s from %s\n", req.URL.RequestURI(), req.Host)
	if strings.HasPrefix(req.URL.Path, "/large/") {
		body = strings.Repeat(body, 4<<20/len(body))
	}
	w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	io.WriteString(w, body)
}

// A pool is some backends and the ring that routes to them. It stands where a
// real service has service discovery.
type pool struct {
	ring    ring.Live[struct{}]
	handler http.Handler

	mu      sync.Mutex
	servers []*server // the oldest first
}

// rotate starts some backends and stops as many of the oldest as given.
// Requests in flight are not disturbed.
func (p *pool) rotate(start, stop int) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	for range start {
		s, err := serve(0, p.handler)
		if err != nil {
			return err
		}
		p.servers = append(p.servers, s)
	}
	stop = min(stop, len(p.servers))

	var nodes []ring.Node[struct{}]
	for _, s := range p.servers[stop:] {
		nodes = append(nodes, ring.Node[struct{}]{Name: s.Addr})
	}
	next, err := ring.New(nodes, ring.Options{})
	if err != nil {
		return err
	}
	if err := p.ring.Swap(next); err != nil {
		next.Close()
		return err
	}

	// A request that is still walking the old ring fails over to the others.
	for _, s := range p.servers[:stop] {
		s.stop()
	}
	p.servers = slices.Delete(p.servers, 0, stop)
	return nil
}

func (p *pool) close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.ring.Close()
	for _, s := range p.servers {
		s.stop()
	}
	p.servers = nil
}
