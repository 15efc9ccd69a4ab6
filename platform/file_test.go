package platform_test

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"
	"time"

	"github.com/offheap/offheap/internal/testenv"
	"github.com/offheap/offheap/platform"
)

var sharing = platform.Default().(platform.SharingSystem)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func tempPath(t *testing.T) string { return filepath.Join(t.TempDir(), "shared") }

func share(t *testing.T, path string) platform.File {
	t.Helper()
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	check(t, err)
	f, err := sharing.Share(file)
	check(t, err)
	t.Cleanup(func() { f.Close() })
	return f
}

func mapFile(t *testing.T, f platform.File, size int, o platform.MapOptions) []byte {
	t.Helper()
	check(t, f.Reserve(int64(size), o.HugePages))
	b, err := f.Map(size, o)
	check(t, err)
	t.Cleanup(func() { check(t, f.Unmap(b)) })
	return b
}

func wantLock(t *testing.T, f platform.File, n int, want bool) {
	t.Helper()
	if got, err := f.TryLock(n); got != want || err != nil {
		t.Fatalf("TryLock(%d) = %v, %v; want %v", n, got, err, want)
	}
}

// A child is another process that has mapped a file, stored 1 in its first byte
// and taken lock 7. It lives until it is killed or the test ends.
type child struct {
	*exec.Cmd
	uptime time.Duration
	bootID string
}

func TestChild(t *testing.T) {
	path := os.Getenv("OFFHEAP_CHILD_FILE")
	if path == "" {
		t.Skip("runs only as the child of another test")
	}
	f := share(t, path)
	mapFile(t, f, page, platform.MapOptions{})[0] = 1
	wantLock(t, f, 7, true)
	id, err := sharing.BootID()
	check(t, err)
	fmt.Printf("%d %x\n", sharing.Uptime(), id)
	io.Copy(io.Discard, os.Stdin)
}

func startChild(t *testing.T, path string, wrapper ...string) child {
	t.Helper()
	if runtime.GOOS == "linux" && testenv.Emulated() {
		t.Skip("the emulator cannot start the test again")
	}
	self, err := os.Executable()
	check(t, err)
	args := append(wrapper, self, "-test.run=^TestChild$")
	c := child{Cmd: exec.Command(args[0], args[1:]...)}
	c.Env = append(os.Environ(), "OFFHEAP_CHILD_FILE="+path)
	_, err = c.StdinPipe()
	check(t, err)
	out, err := c.StdoutPipe()
	check(t, err)
	check(t, c.Start())
	t.Cleanup(c.kill)
	line, _ := bufio.NewReader(out).ReadString('\n')
	if _, err := fmt.Sscan(line, &c.uptime, &c.bootID); err != nil {
		t.Fatalf("the child said %q", line)
	}
	return c
}

func (c child) kill() {
	c.Process.Kill()
	c.Wait()
}

func TestKilledProcessLeavesItsBytesAndNoLock(t *testing.T) {
	path := tempPath(t)
	f := share(t, path)
	b := mapFile(t, f, page, platform.MapOptions{})
	c := startChild(t, path)
	if b[0] != 1 {
		t.Error("the child's store is not visible")
	}
	wantLock(t, f, 7, false)
	wantLock(t, f, 6, true)
	wantLock(t, f, 8, true)
	c.kill()
	for deadline := time.Now().Add(10 * time.Second); ; time.Sleep(time.Millisecond) {
		took, err := f.TryLock(7)
		check(t, err)
		if took {
			break
		}
		if time.Now().After(deadline) {
			t.Fatal("the dead child still has its lock")
		}
	}
	if got, err := os.ReadFile(path); err != nil || got[0] != 1 {
		t.Errorf("the file lost the child's store: %v", err)
	}
}

func wantSameClockAndBoot(t *testing.T, wrapper ...string) {
	before := sharing.Uptime()
	c := startChild(t, tempPath(t), wrapper...)
	if after := sharing.Uptime(); c.uptime < before || c.uptime > after {
		t.Errorf("the child read %v between %v and %v", c.uptime, before, after)
	}
	if id, err := sharing.BootID(); err != nil || fmt.Sprintf("%x", id) != c.bootID {
		t.Errorf("BootID() = %x, %v; the child got %s", id, err, c.bootID)
	}
}

func TestProcessesAgreeOnClockAndBoot(t *testing.T) { wantSameClockAndBoot(t) }

func TestUptimeKeepsPaceWithGo(t *testing.T) {
	outer, first, inner := time.Now(), sharing.Uptime(), time.Now()
	time.Sleep(50 * time.Millisecond)
	least, got, most := time.Since(inner), sharing.Uptime()-first, time.Since(outer)
	if got < least-time.Microsecond || got > most+time.Microsecond {
		t.Errorf("Uptime advanced %v, and Go's clock %v to %v", got, least, most)
	}
}

func TestLocksBelongToTheOpenFile(t *testing.T) {
	path := tempPath(t)
	f, g := share(t, path), share(t, path)
	wantLock(t, f, 0, true)
	wantLock(t, f, 0, false)
	check(t, share(t, path).Close())
	if g.Unlock(0) == nil {
		t.Error("unlocked another's lock")
	}
	wantLock(t, g, 0, false)
	check(t, f.Unlock(0))
	wantLock(t, g, 0, true)
	if _, err := g.TryLock(-1); err == nil {
		t.Error("took lock -1")
	}
}

func TestCloseFreesLocksAndKeepsMappings(t *testing.T) {
	path := tempPath(t)
	f, g := share(t, path), share(t, path)
	closed, open := mapFile(t, f, page, platform.MapOptions{}), mapFile(t, g, page, platform.MapOptions{})
	wantLock(t, f, 0, true)
	wantLock(t, f, 1, true)
	check(t, f.Close())
	wantLock(t, g, 0, true)
	wantLock(t, g, 1, true)
	if open[9] = 9; closed[9] != 9 {
		t.Error("the closed file's mapping is no longer shared")
	}
	check(t, f.Release(closed))
	if _, err := f.TryLock(2); !errors.Is(err, fs.ErrClosed) {
		t.Errorf("TryLock after Close: %v", err)
	}
}

func TestMappingKeepsTheFilesBytes(t *testing.T) {
	for name, o := range mapOptions {
		t.Run(name, func(t *testing.T) {
			path := tempPath(t)
			want := bytes.Repeat([]byte{1}, 3*page+5)
			check(t, os.WriteFile(path, want[:page], 0o600))
			f := share(t, path)
			b := mapFile(t, f, len(want), o)
			if len(b) != 4*page {
				t.Fatalf("mapped %d bytes", len(b))
			}
			copy(b[page:], want[page:])
			check(t, f.Release(b))
			check(t, f.Reserve(1, platform.HugeAuto))
			check(t, f.Flush(b))
			if got, err := os.ReadFile(path); !bytes.Equal(got, want) || !bytes.HasPrefix(b, want) {
				t.Errorf("the file or the mapping has changed: %v", err)
			}
		})
	}
}

func TestFileRefusesBadArguments(t *testing.T) {
	path := tempPath(t)
	f := share(t, path)
	b := mapFile(t, f, page, platform.MapOptions{})
	for _, size := range []int{-1, 0, page + 1} {
		if _, err := f.Map(size, platform.MapOptions{}); err == nil {
			t.Errorf("mapped %d bytes", size)
		}
	}
	for _, size := range []int64{-1, 0, 1 << 61} {
		if f.Reserve(size, platform.HugeAuto) == nil {
			t.Errorf("reserved %d bytes", size)
		}
	}
	if f.Flush(b[1:]) == nil || f.Release(b[1:]) == nil {
		t.Error("accepted part of a page")
	}
	if info, err := os.Stat(path); err != nil || info.Size() != int64(page) {
		t.Errorf("the file's length changed: %v", err)
	}
	dir, err := os.Open(filepath.Dir(path))
	check(t, err)
	defer dir.Close()
	if _, err := sharing.Share(dir); err == nil {
		t.Error("shared a directory")
	}
}

func TestDetachLeavesTheFileAlone(t *testing.T) {
	f := share(t, tempPath(t))
	check(t, f.Reserve(1<<16, platform.HugeAuto))
	a, b := mapFile(t, f, 1<<16, platform.MapOptions{}), mapFile(t, f, 1<<16, platform.MapOptions{})
	a[0] = 1
	if err := f.Detach(a); errors.Is(err, errors.ErrUnsupported) {
		t.Skip(err)
	} else {
		check(t, err)
	}
	if a[1] = 2; a[0] != 0 || b[0] != 1 || b[1] != 0 {
		t.Errorf("the detached mapping has %v, and the file %v", a[:2], b[:2])
	}
}
