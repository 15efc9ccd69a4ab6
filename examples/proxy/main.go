// Proxy is a caching reverse proxy on loopback, and an example of the library
// in a service. It routes by a ring with failover, caches through GetOrLoad,
// refreshes ahead, streams large bodies, swaps its backends while running, serves
// profiles and metrics, and restarts warm.
//
// It needs no arguments, and starts three backends of its own:
//
//	go run ./examples/proxy
//	curl -i http://127.0.0.1:8080/hello          # X-Cache: miss, and then hit
//	curl -i http://127.0.0.1:8080/private/hello  # X-Cache: pass
//	curl -O http://127.0.0.1:8080/large/hello    # 4 MiB, streamed in and out
//	curl -X POST http://127.0.0.1:8081/swap      # replace the oldest backend
//	curl http://127.0.0.1:8081/debug/vars
//	go tool pprof -top http://127.0.0.1:8081/debug/pprof/offheap
//
// On an interrupt it saves its cache, and the next run loads it. With -shared,
// the cache is in a file instead, and a new process can start beside the old one.
package main

import (
	"cmp"
	"context"
	"errors"
	"expvar"
	"flag"
	"fmt"
	"io/fs"
	"log"
	"net/http"
	_ "net/http/pprof"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"github.com/offheap/offheap/arena"
	_ "github.com/offheap/offheap/arena/httpprof"
	"github.com/offheap/offheap/cache"
	"github.com/offheap/offheap/ring"
)

// A config is the command's flags.
type config struct {
	port, adminPort  int
	snapshot, shared string // at most one is set
}

func main() {
	var c config
	flag.IntVar(&c.port, "port", 8080, "the proxy's port; 0 picks a free one")
	flag.IntVar(&c.adminPort, "admin-port", 8081, "the port of /swap, /debug/vars and /debug/pprof/; 0 picks a free one")
	flag.StringVar(&c.snapshot, "snapshot", "", "the `file` that keeps the cache between runs (default in the user's cache directory)")
	flag.StringVar(&c.shared, "shared", "", "keep the cache in this `file`, which other proxies may use at the same time")
	flag.Parse()
	log.SetFlags(0)
	log.SetPrefix("proxy: ")

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if err := run(ctx, c); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, c config) error {
	snapshot, err := c.snapshotFile()
	if err != nil {
		return err
	}
	responses, err := newResponseCache(c.shared)
	if err != nil {
		return err
	}
	defer responses.Close()

	backends := &pool{handler: http.HandlerFunc(site)}
	defer backends.close()
	if err := backends.rotate(3, 0); err != nil {
		return err
	}

	// The default mux already has /debug/vars and /debug/pprof/, from the imports.
	expvar.Publish("cache", expvar.Func(func() any { return responses.HandleStats() }))
	expvar.Publish("offheap_bytes", expvar.Func(func() any { return arena.Mapped() }))
	http.HandleFunc("POST /swap", func(w http.ResponseWriter, _ *http.Request) {
		if err := backends.rotate(1, 1); err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
			return
		}
		for _, node := range backends.ring.Nodes() {
			fmt.Fprintln(w, node.Name)
		}
	})
	admin, err := serve(c.adminPort, http.DefaultServeMux)
	if err != nil {
		return fmt.Errorf("%w (see -admin-port)", err)
	}
	defer admin.stop()

	if snapshot != "" {
		if err := responses.LoadFile(snapshot); err != nil && !errors.Is(err, fs.ErrNotExist) {
			log.Printf("not all of the snapshot was loaded: %v", err)
		}
	}
	loaded := responses.Len()
	front, err := serve(c.port, newProxy(responses, &backends.ring))
	if err != nil {
		return fmt.Errorf("%w (see -port)", err)
	}
	if snapshot != "" && loaded > 0 {
		// After a crash, this file would bring back responses that writes have since removed.
		os.Remove(snapshot)
	}
	fmt.Printf("proxy http://%s\nadmin http://%s\n%d responses loaded from %s\n", front.Addr, admin.Addr, loaded, cmp.Or(snapshot, c.shared))

	<-ctx.Done()
	front.stop()
	if snapshot == "" {
		return nil
	}
	return responses.SaveFile(snapshot)
}

// snapshotFile returns the snapshot's path, and makes its directory. A shared cache
// needs no snapshot.
func (c config) snapshotFile() (string, error) {
	path := c.snapshot
	switch {
	case c.shared != "" && path != "":
		return "", errors.New("give -shared or -snapshot, not both")
	case c.shared != "":
		return "", nil
	case path == "":
		dir, err := os.UserCacheDir()
		if err != nil {
			return "", fmt.Errorf("%w: set -snapshot", err)
		}
		path = filepath.Join(dir, "offheap-proxy", "responses.snapshot")
	}
	return path, os.MkdirAll(filepath.Dir(path), 0o700)
}

var responseOptions = cache.Options{
	MaxBytes:     64 << 20,
	RefreshAhead: 10 * time.Second,
	LoadTimeout:  30 * time.Second, // a refresh has no client to give up on it
}

func newResponseCache(shared string) (*cache.Cache, error) {
	if shared != "" {
		return cache.Open(shared, responseOptions)
	}
	return cache.New(responseOptions)
}

// newProxy returns a handler that tries the cache and then the ring.
func newProxy(responses *cache.Cache, backends *ring.Live[struct{}]) http.Handler {
	network := &http.Transport{
		DisableCompression:    true,
		MaxIdleConnsPerHost:   64,
		IdleConnTimeout:       time.Minute,
		ResponseHeaderTimeout: 10 * time.Second,
	}
	return &caching{responses, &routing{backends, network}}
}
