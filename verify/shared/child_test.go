package shared

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"sync/atomic"
	"testing"
	"time"
	"unsafe"

	"github.com/offheap/offheap/cache"
	"github.com/offheap/offheap/platform"
)

const roleVar = "OFFHEAP_TEST_ROLE"

// roles are what a child can do. Each is given its number.
var roles = map[string]func(*site, int){
	"work": work, "create": create, "hammer": hammer, "record": record, "count": count, "obey": obey, "miss": miss,
}

func TestMain(m *testing.M) {
	role := roles[os.Getenv(roleVar)]
	if role == nil {
		os.Exit(m.Run())
	}
	role(must(visit(os.Args[1])), must(strconv.Atoi(os.Args[2])))
}

func must[T any](v T, err error) T {
	check(err)
	return v
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func await(t *testing.T, what string, happened func() bool) {
	t.Helper()
	for giveUp := time.Now().Add(time.Minute); !happened(); time.Sleep(time.Millisecond) {
		if time.Now().After(giveUp) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

// A board is what the processes of a test share apart from the cache.
type board struct {
	maxBytes, policy atomic.Int64 // of the cache
	clock            atomic.Int64
	arrived          atomic.Int64
	ledger
}

// A site is a directory with a cache and a board.
type site struct {
	dir string
	*board
	leave func()
}

func visit(dir string) (*site, error) {
	f, err := os.OpenFile(filepath.Join(dir, "board"), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	file := must(system.Share(f))
	defer file.Close()
	size := int(unsafe.Sizeof(board{}))
	check(file.Reserve(int64(size), platform.HugeAuto))
	b := must(file.Map(size, platform.MapOptions{}))
	// The mapping is aligned and long enough, and a board holds no pointers.
	return &site{dir, (*board)(unsafe.Pointer(&b[0])), func() { check(file.Unmap(b)) }}, nil
}

var system = platform.Default().(platform.SharingSystem)

func newSite(t testing.TB, maxBytes int64, policy cache.Policy) *site {
	// Windows cannot remove a closed cache's file until its mapping is collected, which
	// t.TempDir would take for a failure.
	dir := must(os.MkdirTemp("", "offheap"))
	s := must(visit(dir))
	t.Cleanup(func() {
		s.leave()
		os.RemoveAll(dir)
	})
	s.maxBytes.Store(maxBytes)
	s.policy.Store(int64(policy))
	return s
}

// open opens the cache of the given number.
func (s *site) open(number int, o cache.Options) *cache.Cache {
	o.MaxBytes, o.Policy = s.maxBytes.Load(), cache.Policy(s.policy.Load())
	return must(cache.Open(s.path(number), o))
}

func (s *site) path(number int) string { return filepath.Join(s.dir, fmt.Sprint("cache", number)) }

// A child is a process that has a role. It fails by writing to its standard error.
type child struct {
	t      testing.TB
	cmd    *exec.Cmd
	in     io.WriteCloser
	out    *bufio.Reader
	stderr bytes.Buffer
}

// start returns a child that the caller must end.
func (s *site) start(t testing.TB, role string, number int) *child {
	c := &child{t: t, cmd: exec.Command(must(os.Executable()), s.dir, strconv.Itoa(number))}
	c.cmd.Env, c.cmd.Stderr = append(os.Environ(), roleVar+"="+role), &c.stderr
	c.in, c.out = must(c.cmd.StdinPipe()), bufio.NewReader(must(c.cmd.StdoutPipe()))
	check(c.cmd.Start())
	return c
}

// line returns the child's next line, or nothing if it has ended.
func (c *child) line() string {
	line, _, _ := c.out.ReadLine()
	return string(line)
}

// end kills the child, unless it has ended already.
func (c *child) end() {
	if c == nil || c.cmd.ProcessState != nil {
		return
	}
	c.cmd.Process.Kill()
	if c.cmd.Wait(); c.stderr.Len() > 0 {
		c.t.Errorf("a child failed: %s", &c.stderr)
	}
}

// awaitParent returns when the parent has gone, so that no child outlives it.
func awaitParent() { io.Copy(io.Discard, os.Stdin) }
