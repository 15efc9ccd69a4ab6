package interop

import (
	"bufio"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/bradfitz/gomemcache/memcache"

	"github.com/offheap/offheap/cache"
)

// These benchmarks use a cache in /dev/shm, with 24-byte keys and 100-byte values. Keys are
// chosen uniformly, every Get hits, and every Set replaces a value.
const (
	sharedKeys     = 1 << 17
	sharedKeyBytes = 24
	sharedBytes    = 64 << 20
)

var sharedKeyText = sync.OnceValue(func() string {
	var text []byte
	for i := range sharedKeys {
		text = fmt.Appendf(text, "user:%019d", i)
	}
	return string(text)
})

func must(tb testing.TB, err error) {
	if err != nil {
		tb.Helper()
		tb.Fatal(err)
	}
}

func memoryDir(b *testing.B) string {
	dir, err := os.MkdirTemp("/dev/shm", "offheap-bench")
	if err != nil {
		b.Skip(err)
	}
	b.Cleanup(func() { os.RemoveAll(dir) })
	return dir
}

// An operation is a Get or a Set, and reports whether it went as it should.
type operation func(key string) bool

func cacheOperation(c *cache.Cache, name string) operation {
	value := make([]byte, 100)
	if name == "Set" {
		return func(key string) bool { return c.Set(key, value) == nil }
	}
	return func(key string) bool {
		got, _ := c.Get(value[:0], key)
		return len(got) == len(value)
	}
}

func (op operation) onEveryKey(tb testing.TB) {
	for text := sharedKeyText(); text != ""; text = text[sharedKeyBytes:] {
		if !op(text[:sharedKeyBytes]) {
			tb.Fatalf("key %s failed", text[:sharedKeyBytes])
		}
	}
}

func (op operation) repeat(tb testing.TB, n int) {
	text, x := sharedKeyText(), rand.Uint64()
	for range n {
		x = x*6364136223846793005 + 1442695040888963407
		if key := text[x>>40%sharedKeys*sharedKeyBytes:][:sharedKeyBytes]; !op(key) {
			tb.Errorf("key %s failed", key)
			return
		}
	}
}

// filledCache returns a private cache if the path is empty.
func filledCache(b *testing.B, path string) (c *cache.Cache) {
	var err error
	if o := (cache.Options{MaxBytes: sharedBytes}); path == "" {
		c, err = cache.New(o)
	} else {
		c, err = cache.Open(path, o)
	}
	must(b, err)
	b.Cleanup(func() { c.Close() })
	cacheOperation(c, "Set").onEveryKey(b)
	return c
}

// BenchmarkSharedWorkers has two workers make b.N calls each.
func BenchmarkSharedWorkers(b *testing.B) {
	path := filepath.Join(memoryDir(b), "cache")
	private, shared := filledCache(b, ""), filledCache(b, path)
	for _, name := range []string{"Get", "Set"} {
		goroutines := func(c *cache.Cache) func(*testing.B) {
			return func(b *testing.B) {
				var wg sync.WaitGroup
				for range 2 {
					wg.Go(func() { cacheOperation(c, name).repeat(b, b.N) })
				}
				wg.Wait()
			}
		}
		b.Run(name+"/goroutines/private", goroutines(private))
		b.Run(name+"/goroutines/shared", goroutines(shared))
		orders, replies := make([]io.Writer, 2), make([]*bufio.Scanner, 2)
		for i := range orders {
			orders[i], replies[i] = startWorker(b, path)
		}
		round := func(b *testing.B, n int) {
			for _, w := range orders {
				fmt.Fprintln(w, name, n)
			}
			for _, r := range replies {
				if r.Scan(); r.Text() != "done" {
					b.Fatalf("a worker says %q", r.Text())
				}
			}
		}
		round(b, 4*sharedKeys) // which maps their pages
		b.Run(name+"/processes/shared", func(b *testing.B) { round(b, b.N) })
	}
}

func startWorker(b *testing.B, path string) (orders io.Writer, replies *bufio.Scanner) {
	cmd := exec.Command(os.Args[0], "-test.run=^$", "-test.bench=^BenchmarkWorkerProcess$", "-test.benchtime=1x")
	r, w, err := os.Pipe()
	must(b, err)
	defer w.Close()
	cmd.Env, cmd.ExtraFiles = append(os.Environ(), "OFFHEAP_WORKER="+path), []*os.File{w}
	in, err := cmd.StdinPipe()
	must(b, err)
	must(b, cmd.Start())
	b.Cleanup(func() {
		in.Close()
		cmd.Wait()
		r.Close()
	})
	return in, bufio.NewScanner(r)
}

// BenchmarkWorkerProcess is the other end of startWorker.
func BenchmarkWorkerProcess(b *testing.B) {
	path := os.Getenv("OFFHEAP_WORKER")
	if path == "" {
		b.Skip("only BenchmarkSharedWorkers runs it")
	}
	c, err := cache.Open(path, cache.Options{})
	must(b, err)
	defer c.Close()
	for replies := os.NewFile(3, "replies"); !b.Failed(); {
		var name string
		var n int
		if _, err := fmt.Scanln(&name, &n); err != nil {
			return
		}
		if cacheOperation(c, name).repeat(b, n); !b.Failed() {
			fmt.Fprintln(replies, "done")
		}
	}
}

// BenchmarkSharedMemcached has one goroutine make one call at a time.
func BenchmarkSharedMemcached(b *testing.B) {
	if _, err := exec.LookPath("memcached"); err != nil {
		b.Skip(err)
	}
	dir := memoryDir(b)
	socket := filepath.Join(dir, "socket")
	server := exec.Command("memcached", "-s", socket, "-u", "root", "-m", fmt.Sprint(sharedBytes>>20)) // only root heeds -u
	must(b, server.Start())
	defer server.Wait()
	defer server.Process.Kill()
	client := memcache.New(socket)
	client.Timeout = 10 * time.Second
	defer client.Close()
	for deadline := time.Now().Add(client.Timeout); client.Ping() != nil; time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			b.Fatal("memcached does not answer")
		}
	}
	value := make([]byte, 100)
	remote := map[string]operation{
		"Set": func(key string) bool { return client.Set(&memcache.Item{Key: key, Value: value}) == nil },
		"Get": func(key string) bool {
			item, err := client.Get(key)
			return err == nil && len(item.Value) == len(value)
		},
	}
	remote["Set"].onEveryKey(b)
	c := filledCache(b, filepath.Join(dir, "cache"))
	for _, name := range []string{"Get", "Set"} {
		b.Run(name+"/offheap", func(b *testing.B) { cacheOperation(c, name).repeat(b, b.N) })
		b.Run(name+"/memcached", func(b *testing.B) { remote[name].repeat(b, b.N) })
	}
}

// BenchmarkSharedOpen times Open and a first Get, for a full cache of 1 GiB.
func BenchmarkSharedOpen(b *testing.B) {
	path := filepath.Join(memoryDir(b), "cache")
	timeOpen := func(b *testing.B, before func()) {
		var total time.Duration
		for b.Loop() {
			before()
			start := time.Now()
			c, err := cache.Open(path, cache.Options{MaxBytes: 1 << 30})
			must(b, err)
			c.Has("0")
			total += time.Since(start)
			must(b, c.Close())
		}
		b.ReportMetric(float64(total)/float64(b.N), "ns/op")
	}
	b.Run("new", func(b *testing.B) { timeOpen(b, func() { os.Remove(path) }) })
	c, err := cache.Open(path, cache.Options{MaxBytes: 1 << 30})
	must(b, err)
	value := make([]byte, 1000)
	for i := range 1_200_000 {
		must(b, c.Set(fmt.Sprint(i), value))
	}
	b.Run("beside", func(b *testing.B) { timeOpen(b, func() {}) })
	must(b, c.Close())
	b.Run("alone", func(b *testing.B) { timeOpen(b, func() {}) })
}
