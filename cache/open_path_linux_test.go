package cache_test

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/offheap/offheap/cache"
	"github.com/offheap/offheap/internal/testenv"
)

// Each of these is a user, and a group that has only that user. The service is also in the team.
const root, service, stranger, team = 0, 61001, 61002, 61003

// A node is a directory if its name ends in a slash, and else a link or a file.
type node struct {
	name         string
	mode         uint32
	user, group  int
	link, sameAs string // the target of a symbolic link, or of a hard one
}

// plant makes the nodes in a new directory, and gives each file the same bytes.
func plant(t *testing.T, contents []byte, nodes ...node) string {
	t.Helper()
	if os.Geteuid() != root || testenv.Emulated() {
		t.Skip("needs to act as other users")
	}
	dir, err := os.MkdirTemp("", "offheap")
	noError(t, err, os.Chmod(dir, 0o755))
	t.Cleanup(func() { os.RemoveAll(dir) })
	for _, n := range nodes {
		path := filepath.Join(dir, n.name)
		switch {
		case n.sameAs != "":
			noError(t, os.Link(filepath.Join(dir, n.sameAs), path))
			continue
		case n.link != "":
			noError(t, os.Symlink(strings.Replace(n.link, "$DIR", dir, 1), path))
		case strings.HasSuffix(n.name, "/"):
			noError(t, os.Mkdir(path, 0), unix.Chmod(path, n.mode))
		default:
			noError(t, os.WriteFile(path, contents, 0), unix.Chmod(path, n.mode))
		}
		if n.group == 0 {
			n.group = n.user
		}
		if err := os.Lchown(path, n.user, n.group); err != nil {
			t.Skip(err)
		}
	}
	return dir
}

// asUser calls f with the whole process acting as a member of the team.
func asUser(t *testing.T, user int, f func()) {
	t.Helper()
	groups, err := syscall.Getgroups()
	noError(t, err)
	group := os.Getegid()
	defer func() { noError(t, syscall.Seteuid(root), syscall.Setegid(group), syscall.Setgroups(groups)) }()
	noError(t, syscall.Setgroups([]int{team}), syscall.Setegid(user), syscall.Seteuid(user))
	f()
}

// A pathCall takes a path, at which a file would have the given contents.
type pathCall struct {
	name     string
	contents []byte
	call     func(path string) error
}

func pathCalls(t *testing.T) []pathCall {
	path, o := cachePath(t), cache.Options{MaxBytes: 128 << 10}
	noError(t, openFile(t, path, o).Close())
	open := func(o cache.Options) func(string) error {
		return func(path string) error {
			c, err := cache.Open(path, o)
			if err != nil {
				return err
			}
			return c.Close()
		}
	}
	var snapshot bytes.Buffer
	c := openFile(t, cachePath(t), o)
	noError(t, c.Set("key", nil), c.Save(&snapshot))
	return []pathCall{
		{"Open", fileBytes(t, path), open(o)},
		{"Open with no MaxBytes", fileBytes(t, path), open(cache.Options{})},
		{"LoadFile", snapshot.Bytes(), c.LoadFile},
		{"SaveFile", snapshot.Bytes(), c.SaveFile},
	}
}

// listing describes everything under dir.
func listing(t *testing.T, dir string) (s string) {
	noError(t, filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		if err == nil {
			s += fmt.Sprintln(path, info.Mode(), info.Size(), info.ModTime(), info.Sys().(*syscall.Stat_t).Ino)
		}
		return err
	}))
	return s
}

func TestPlantedPathsAreRefused(t *testing.T) {
	home, own := node{name: "home/", mode: 0o700, user: service}, node{name: "home/f", mode: 0o600, user: service}
	calls := pathCalls(t)
	for _, tc := range []struct {
		name, path, culprit string
		nodes               []node
	}{
		{"file", "tmp/f", "tmp/f", []node{{name: "tmp/f", mode: 0o666, user: stranger}}},
		{"file of the team", "tmp/f", "tmp/f", []node{{name: "tmp/f", mode: 0o660, user: stranger, group: team}}},
		{"link", "tmp/f", "tmp/f", []node{{name: "tmp/f", link: "../home/f", user: stranger}}},
		{"dangling link", "tmp/f", "tmp/f", []node{{name: "tmp/f", link: "../home/new", user: stranger}}},
		{"link to a directory", "tmp/app/f", "tmp/app", []node{{name: "tmp/app", link: "../home", user: stranger}}},
		{"link within a chain", "home/a", "tmp/b", []node{
			{name: "home/a", link: "$DIR/tmp/b", user: service}, {name: "tmp/b", link: "../home/f", user: stranger}}},
		{"file at the end of a chain", "home/a", "tmp/f", []node{
			{name: "home/a", link: "../tmp/f", user: service}, {name: "tmp/f", mode: 0o666, user: stranger}}},
		{"hard link", "tmp/f", "tmp/f", []node{{name: "open", mode: 0o666}, {name: "tmp/f", sameAs: "open"}}},
		{"empty directory", "tmp/app/f", "tmp/app", []node{{name: "tmp/app/", mode: 0o777, user: stranger}}},
		{"directory and file", "tmp/app/f", "tmp/app", []node{
			{name: "tmp/app/", mode: 0o755, user: stranger}, {name: "tmp/app/f", mode: 0o666, user: stranger}}},
		{"directory and link", "tmp/app/f", "tmp/app", []node{
			{name: "tmp/app/", mode: 0o755, user: stranger}, {name: "tmp/app/f", link: "$DIR/home/f", user: stranger}}},
		{"directory further up", "tmp/app/v1/f", "tmp/app", []node{
			{name: "tmp/app/", mode: 0o755, user: stranger}, {name: "tmp/app/v1/", mode: 0o777, user: stranger}}},
	} {
		for _, mode := range []uint32{0o1777, 0o777} {
			for _, user := range []int{root, service} {
				for _, c := range calls {
					t.Run(fmt.Sprintf("%s/%o/%d/%s", tc.name, mode, user, c.name), func(t *testing.T) {
						dir := plant(t, c.contents, append([]node{{name: "tmp/", mode: mode}, home, own}, tc.nodes...)...)
						before := listing(t, dir)
						asUser(t, user, func() {
							err := c.call(filepath.Join(dir, tc.path))
							if !errors.Is(err, fs.ErrPermission) || errors.Is(err, fs.ErrNotExist) ||
								!strings.Contains(err.Error(), tc.culprit+" may have been planted") {
								t.Errorf("got %v", err)
							}
						})
						if after := listing(t, dir); after != before {
							t.Errorf("before:\n%safter:\n%s", before, after)
						}
					})
				}
			}
		}
	}
}

func TestPathsThatNobodyPlantedAreUsed(t *testing.T) {
	calls := pathCalls(t)
	for _, tc := range []struct {
		name  string
		user  int
		path  string
		nodes []node
	}{
		{"own file", service, "tmp/f", []node{{name: "tmp/f", mode: 0o600, user: service}}},
		{"emptyDir", service, "volume/f", []node{{name: "volume/", mode: 0o777}, {name: "volume/f", mode: 0o600, user: service}}},
		{"volume with one owner", service, "volume/f", []node{
			{name: "volume/", mode: 0o777, user: stranger}, {name: "volume/f", mode: 0o777, user: stranger}}},
		{"own links", service, "tmp/a/../app/b", []node{
			{name: "tmp/deep/", mode: 0o700, user: service}, {name: "tmp/deep/app/", mode: 0o700, user: service},
			{name: "tmp/a", link: "deep/app/", user: service}, {name: "tmp/deep/app/b", link: "$DIR/tmp/c", user: service},
			{name: "tmp/c", link: "f"}, {name: "tmp/f", mode: 0o600, user: service}}},
		{"own hard link", service, "tmp/f", []node{{name: "tmp/f", mode: 0o600, user: service}, {name: "tmp/backup", sameAs: "tmp/f"}}},
		{"root in a service's directory", root, "app/f", []node{
			{name: "app/", mode: 0o700, user: service}, {name: "app/f", mode: 0o600, user: service}}},
		{"root's directory for a team", service, "tmp/app/f", []node{
			{name: "tmp/app/", mode: 0o770, group: team}, {name: "tmp/app/f", mode: 0o660, user: stranger, group: team}}},
		{"a teammate's directory", service, "tmp/app/f", []node{
			{name: "tmp/app/", mode: 0o770, user: stranger, group: team}, {name: "tmp/app/f", mode: 0o660, user: stranger, group: team}}},
		{"a teammate's file", service, "tmp/app/f", []node{
			{name: "tmp/app/", mode: 0o711, user: stranger}, {name: "tmp/app/f", mode: 0o660, user: stranger, group: team}}},
		{"a team's directory in an emptyDir", service, "volume/app/f", []node{{name: "volume/", mode: 0o777},
			{name: "volume/app/", mode: 0o770, group: team}, {name: "volume/app/f", mode: 0o660, user: stranger, group: team}}},
	} {
		for _, c := range calls {
			t.Run(tc.name+"/"+c.name, func(t *testing.T) {
				if tc.name == "a teammate's file" && c.name == "SaveFile" {
					t.Skip("needs to write the directory")
				}
				if on, _ := os.ReadFile("/proc/sys/fs/protected_hardlinks"); tc.name == "own hard link" && string(on) != "1\n" {
					t.Skip("anyone could have made the link")
				}
				dir := plant(t, c.contents, append([]node{{name: "tmp/", mode: 0o1777}}, tc.nodes...)...)
				asUser(t, tc.user, func() { noError(t, c.call(dir+"/"+tc.path)) })
			})
		}
	}
}

// Without the sticky bit, a name can change hands between any two calls.
func TestPathSwappedForAPlantedOne(t *testing.T) {
	o := cache.Options{MaxBytes: 128 << 10}
	var good, bad bytes.Buffer
	c := openFile(t, cachePath(t), o)
	noError(t, c.Save(&good), c.Set("planted", nil), c.Save(&bad))
	c.Clear()
	for _, tc := range []struct{ swapped, path string }{{"/f", "/v/a/f"}, {"", "/v/a/f"}, {"", "/v/a/./f"}} {
		dir := plant(t, bad.Bytes(), node{name: "v/", mode: 0o777},
			node{name: "v/a/", mode: 0o755}, node{name: "v/b/", mode: 0o755, user: stranger},
			node{name: "v/b/f", mode: 0o666, user: stranger})
		noError(t, os.WriteFile(dir+"/v/a/f", good.Bytes(), 0o600))
		var stop atomic.Bool
		var swaps atomic.Int64
		var swapper sync.WaitGroup
		goIn(&swapper, func() {
			for !stop.Load() {
				if unix.Renameat2(unix.AT_FDCWD, dir+"/v/a"+tc.swapped, unix.AT_FDCWD, dir+"/v/b"+tc.swapped, unix.RENAME_EXCHANGE) == nil {
					swaps.Add(1)
				}
			}
		})
		for i, start := 0, time.Now(); i < 3000 || swaps.Load() == 0; i++ {
			if swaps.Load() == 0 && time.Since(start) > time.Minute {
				t.Error("the names were never swapped")
				break
			}
			if err := c.LoadFile(dir + tc.path); err != nil && !errors.Is(err, fs.ErrPermission) || c.Has("planted") {
				t.Errorf("LoadFile = %v; it loaded the planted file: %v", err, c.Has("planted"))
				break
			}
		}
		stop.Store(true)
		swapper.Wait()
		c.Clear()
	}
}

// These links lead to what has no path, or to another view of the file system.
func TestPathsThroughProc(t *testing.T) {
	fd, err := unix.MemfdCreate("cache", unix.MFD_CLOEXEC)
	noError(t, err)
	defer unix.Close(fd)
	c := openFile(t, fmt.Sprint("/proc/self/fd/", fd), smallFile)

	r, w, err := os.Pipe()
	noError(t, err)
	defer r.Close()
	noError(t, c.Save(w), w.Close(), c.LoadFile(fmt.Sprint("/proc/self/fd/", r.Fd())))

	path := fileWith(t, nil)
	f, err := os.Open(path)
	noError(t, err)
	defer f.Close()
	noError(t, c.SaveFile(fmt.Sprint("/proc/self/fd/", f.Fd())), c.LoadFile("/proc/self/root"+path))
}

func TestFailedOpenRemovesOnlyWhatItMade(t *testing.T) {
	link, target, host := cachePath(t), cachePath(t), newHost(1)
	noError(t, os.Symlink(target, link))
	for _, call := range []string{"Share", "TryLock", "Reserve", "Map", "BootID"} {
		host.before = failing(call)
		_, err := cache.Open(link, host.on(smallFile))
		_, linkErr := os.Readlink(link)
		if _, targetErr := os.Lstat(target); !errors.Is(err, errMock) || linkErr != nil || targetErr == nil {
			t.Fatalf("without %s, Open = %v; the link: %v; its target: %v", call, err, linkErr, targetErr)
		}
	}
	openFile(t, link, smallFile)
	if info, err := os.Lstat(target); err != nil || info.Size() != smallFile.MaxBytes {
		t.Errorf("the cache is not at the link's target: %v", err)
	}
}

func TestFailedOpenLeavesAFileThatTookItsPlace(t *testing.T) {
	path, other, host := cachePath(t), fileWith(t, []byte("other")), newHost(1)
	host.before = func(call string) error {
		if call != "Reserve" {
			return nil
		}
		return errors.Join(errMock, os.Rename(other, path))
	}
	if _, err := cache.Open(path, host.on(smallFile)); !errors.Is(err, errMock) || string(fileBytes(t, path)) != "other" {
		t.Errorf("Open = %v", err)
	}
}
