package interop

import (
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/offheap/offheap/ring"
)

const keysPerFleet = 10_000

var seed = flag.Uint64("seed", 0, "the seed of weights and keys; 0 picks one")

func newRand(t *testing.T) *rand.Rand {
	s := *seed
	if s == 0 {
		s = rand.Uint64()
	}
	t.Logf("-seed %d", s)
	return rand.New(rand.NewPCG(s, 0))
}

// newKeys returns distinct keys that every protocol here can carry. A third of
// them have a hash tag.
func newKeys(rng *rand.Rand) []string {
	keys := make([]string, keysPerFleet)
	for i := range keys {
		if i%3 == 0 {
			keys[i] = fmt.Sprintf("cart:{%d}:%d", rng.IntN(1000), i)
		} else {
			keys[i] = fmt.Sprintf("user:%x:%d", rng.Uint64()>>rng.IntN(64), i)
		}
	}
	return keys
}

type node = ring.Node[struct{}]

func newRing(t *testing.T, nodes []node, o ring.Options) *ring.Ring[struct{}] {
	t.Helper()
	t.Logf("fleet: %+v", nodes)
	r, err := ring.New(nodes, o)
	check(t, err)
	t.Cleanup(func() { r.Close() })
	return r
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// program returns the path of an installed program.
func program(t *testing.T, name string) string {
	t.Helper()
	for _, candidate := range []string{name, "/usr/sbin/" + name} { // not on an ordinary user's PATH
		if path, err := exec.LookPath(candidate); err == nil {
			return path
		}
	}
	missing(t, name)
	return ""
}

// missing ends a test that needs something that is not installed.
func missing(t *testing.T, name string) {
	t.Helper()
	if os.Getenv("CI") != "" {
		t.Fatalf("%s is not installed", name)
	}
	t.Skipf("%s is not installed", name)
}

// build compiles a command of the library's module.
func build(t *testing.T, dir string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), filepath.Base(dir))
	output(t, exec.Command("go", "build", "-C", "..", "-o", path, "./"+dir))
	return path
}

// output runs cmd to its end and returns its standard output.
func output(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	out, err := cmd.Output()
	if exit, ok := err.(*exec.ExitError); ok {
		t.Fatalf("%v: %v\n%s%s", cmd, err, out, exit.Stderr)
	}
	check(t, err)
	return string(out)
}

// ringGet returns the node that the command prints for each key.
func ringGet(t *testing.T, offheap string, keys []string, args ...string) (nodes []string) {
	t.Helper()
	get := exec.Command(offheap, append([]string{"ring", "get"}, args...)...)
	get.Stdin = strings.NewReader(strings.Join(keys, "\n"))
	lines := strings.Split(output(t, get), "\n")
	for i, key := range keys {
		node, ok := strings.CutPrefix(lines[i], key+"\t")
		if !ok {
			t.Fatalf("for %s, the command printed %q", key, lines[i])
		}
		nodes = append(nodes, node)
	}
	return nodes
}

func writeFile(t *testing.T, dir, name, text string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	check(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// freePorts returns n distinct ports on which nothing listened a moment ago.
func freePorts(t *testing.T, n int) []string {
	t.Helper()
	ports := make([]string, n)
	for i := range ports {
		l, err := net.Listen("tcp", "127.0.0.1:0")
		check(t, err)
		defer l.Close()
		_, ports[i], _ = net.SplitHostPort(l.Addr().String())
	}
	return ports
}

func loopback(port string) string { return "127.0.0.1:" + port }

// start launches a server and waits until it listens on port.
func start(t *testing.T, port, path string, args ...string) (stop func() error) {
	t.Helper()
	return launch(t, func(string) bool {
		c, err := net.Dial("tcp", loopback(port))
		if err == nil {
			c.Close()
		}
		return err == nil
	}, path, args...)
}

// launch runs a server and waits until it is ready. The server is killed when the
// test ends. Before that, stop asks it to exit and returns how it did.
func launch(t *testing.T, ready func(printed string) bool, path string, args ...string) (stop func() error) {
	t.Helper()
	log, err := os.Create(filepath.Join(t.TempDir(), "log"))
	check(t, err)
	defer log.Close()
	cmd := exec.Command(path, args...)
	cmd.Stdout, cmd.Stderr = log, log
	check(t, cmd.Start())

	exited := make(chan struct{})
	var status error
	go func() { status = cmd.Wait(); close(exited) }()
	stop = func() error {
		cmd.Process.Signal(syscall.SIGTERM)
		defer time.AfterFunc(20*time.Second, func() { cmd.Process.Kill() }).Stop()
		<-exited
		return status
	}
	t.Cleanup(func() {
		cmd.Process.Kill()
		<-exited
		if text, _ := os.ReadFile(log.Name()); t.Failed() && len(text) > 0 {
			t.Logf("%v printed:\n%.2000s", cmd, text)
		}
	})
	eventually(t, path+" listens", func() bool {
		select {
		case <-exited:
			t.Fatalf("%v: %v", cmd, status)
		default:
		}
		printed, err := os.ReadFile(log.Name())
		check(t, err)
		return ready(string(printed))
	})
	return stop
}

func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !done(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

var client = &http.Client{Timeout: 30 * time.Second}

// fetch makes a request that must succeed.
func fetch(t *testing.T, method, url string) (body string, header http.Header) {
	t.Helper()
	req, err := http.NewRequest(method, url, nil)
	check(t, err)
	resp, err := client.Do(req)
	check(t, err)
	defer resp.Body.Close()
	b, err := io.ReadAll(resp.Body)
	check(t, err)
	if resp.StatusCode != http.StatusOK {
		t.Fatalf("%s %s: %s\n%s", method, url, resp.Status, b)
	}
	return string(b), resp.Header
}
