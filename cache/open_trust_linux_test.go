package cache_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/offheap/offheap/cache"
)

func TestAnOverlayAndItsUpperDirectoryShareNoFile(t *testing.T) {
	dir := t.TempDir()
	var in [4]string
	var upper, merged *cache.Cache
	withMount(t, "none", dir, "tmpfs", 0, "", func() {
		for i := range in {
			in[i] = filepath.Join(dir, fmt.Sprint(i))
			_ = os.Mkdir(in[i], 0o700)
		}
		if unix.Mount("overlay", in[3], "overlay", 0, fmt.Sprintf("lowerdir=%s,upperdir=%s,workdir=%s", in[0], in[1], in[2])) != nil {
			return
		}
		var err error
		if merged, err = cache.Open(in[3]+"/cache", smallFile); err == nil {
			merged.Set("key", []byte("first's"))
			upper, err = cache.Open(in[1]+"/cache", smallFile)
		}
		if err != nil {
			t.Error(err)
		}
	})
	if upper == nil {
		t.Skip("cannot mount an overlay")
	}
	defer upper.Close()
	wantSeparate(t, merged, upper)
}

func TestARestartStaysWarmThroughABindMount(t *testing.T) {
	path, other, host := cachePath(t), t.TempDir(), newHost(1)
	noError(t, openFile(t, path, host.on(smallFile)).Set("key", nil))
	host.kill()
	withMount(t, filepath.Dir(path), other, "", unix.MS_BIND, "", func() {
		if c, err := cache.Open(other+"/cache", newHost(1).on(smallFile)); err != nil || !c.Has("key") || c.Close() != nil {
			t.Errorf("the cache is cold: %v", err)
		}
	})
}

func TestAnUntrustedFileThatCannotBeReplacedIsRefused(t *testing.T) {
	path, point := cachePath(t), fileWith(t, nil)
	first := openFile(t, path, newHost(1).on(smallFile))
	withMount(t, path, point, "", unix.MS_BIND, "", func() {
		sandbox := newHost(2)
		sandbox.ownLocks = true
		if _, err := cache.Open(point, sandbox.on(smallFile)); err == nil || !strings.Contains(err.Error(), "must be replaced") {
			t.Errorf("Open = %v", err)
		}
	})
	noError(t, first.Set("key", nil), first.Audit())
}
