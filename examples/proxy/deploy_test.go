package main

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/offheap/offheap/internal/testenv"
)

// beProxy is the variable that makes the test's program run main.
const beProxy = "OFFHEAP_TEST_BE_PROXY"

// A process is a running proxy.
type process struct {
	*exec.Cmd
	url    string
	client *http.Client
}

func startProcess(t *testing.T, shared string) *process {
	t.Helper()
	p := &process{
		Cmd:    exec.Command(os.Args[0], "-port", "0", "-admin-port", "0", "-shared", shared),
		client: &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 8}},
	}
	p.Env = append(os.Environ(), beProxy+"=1")
	out, err := p.StdoutPipe()
	if err == nil {
		p.Stderr = p.Stdout
		err = p.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		p.Process.Kill()
		p.Wait()
	})
	line, _ := bufio.NewReader(out).ReadString('\n')
	if _, err := fmt.Sscanf(line, "proxy %s", &p.url); err != nil {
		t.Fatalf("the proxy did not start: %s", line)
	}
	return p
}

func (p *process) do(method, path string) (xCache, body string, err error) {
	req, err := http.NewRequest(method, p.url+path, nil)
	if err != nil {
		return "", "", err
	}
	resp, err := p.client.Do(req)
	if err != nil {
		return "", "", err
	}
	defer resp.Body.Close()
	var b strings.Builder
	if _, err = io.Copy(&b, resp.Body); err == nil && resp.StatusCode != http.StatusOK {
		err = fmt.Errorf("status %s", resp.Status)
	}
	return resp.Header.Get("X-Cache"), b.String(), err
}

// A body names the backend that made it, and each process has its own backends. So
// a page that is still the same has come from the first process, through the cache.
func TestDeployFailsNoRequestAndLosesNoHit(t *testing.T) {
	if runtime.GOOS == "linux" && testenv.Emulated() {
		t.Skip("a program under qemu-user cannot start itself")
	}
	shared := filepath.Join(t.TempDir(), "responses")
	current := startProcess(t, shared)
	pages := map[string]string{"/large/page": ""}
	for i := range 100 {
		pages[fmt.Sprint("/page/", i)] = ""
	}
	for path := range pages {
		xCache, body, err := current.do("GET", path)
		if pages[path] = body; xCache != "miss" || err != nil {
			t.Fatalf("%s: X-Cache is %q at first: %v", path, xCache, err)
		}
	}

	// The lock is a load balancer, which drains a process before it is stopped.
	var balancer sync.RWMutex
	var hits atomic.Int64
	var over atomic.Bool
	var clients sync.WaitGroup
	defer clients.Wait()
	defer over.Store(true)
	for range 4 {
		clients.Add(1)
		go func() {
			defer clients.Done()
			for !over.Load() {
				for path, want := range pages {
					balancer.RLock()
					xCache, body, err := current.do("GET", path)
					balancer.RUnlock()
					if xCache != "hit" || body != want || err != nil {
						t.Errorf("%s: X-Cache is %q, with %.40q: %v", path, xCache, body, err)
						return
					}
					hits.Add(1)
				}
			}
		}()
	}
	traffic := func() {
		enough := hits.Load() + 2*int64(len(pages))
		eventually(t, "requests are served", func() bool { return hits.Load() > enough || t.Failed() })
	}

	for _, signal := range []os.Signal{os.Interrupt, os.Kill} {
		traffic()
		old, next := current, startProcess(t, shared)

		// A write through either process removes the response for both.
		for _, step := range []struct {
			*process
			method, xCache string
		}{{old, "GET", "miss"}, {next, "GET", "hit"}, {old, "PUT", "pass"}, {next, "GET", "miss"}, {old, "GET", "hit"}} {
			if xCache, _, err := step.do(step.method, "/"+signal.String()); xCache != step.xCache || err != nil {
				t.Errorf("%s: X-Cache is %q, want %s: %v", step.method, xCache, step.xCache, err)
			}
		}

		balancer.Lock()
		current = next
		balancer.Unlock()
		if runtime.GOOS == "windows" {
			signal = os.Kill // it has no other
		}
		old.client.CloseIdleConnections()
		if err := old.Process.Signal(signal); err != nil {
			t.Fatal(err)
		}
		if err := old.Wait(); err != nil && signal != os.Kill {
			t.Errorf("the old process: %v", err)
		}
	}
	traffic()
	t.Logf("%d requests, all hits", hits.Load())
}

func TestSharedExcludesSnapshot(t *testing.T) {
	dir := t.TempDir()
	err := run(t.Context(), config{snapshot: filepath.Join(dir, "a"), shared: filepath.Join(dir, "b")})
	if made, _ := os.ReadDir(dir); err == nil || len(made) > 0 {
		t.Errorf("got %v, and the files %v", err, made)
	}
}
