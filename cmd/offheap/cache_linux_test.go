package main

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

func TestCacheOfAnotherUser(t *testing.T) {
	_, made := liveCache(t, map[string]string{"key": "value"})
	shm := t.TempDir()
	app, service := filepath.Join(shm, "app"), 61001
	if err := errors.Join(
		os.Chmod(shm, 0o777|os.ModeSticky), os.Mkdir(app, 0o700), os.Link(made, app+"/cache"), os.Link(made, shm+"/cache"),
		os.Symlink("app", shm+"/link"), os.Symlink(made, app+"/link"),
		os.Chown(app, service, service), os.Chown(made, service, service), os.Lchown(shm+"/link", service, service),
	); err != nil {
		t.Skipf("cannot make another user's files: %v", err)
	}
	before, _ := os.Getwd()
	if got := output(t, console{}, "cache", "get", app+"/cache", "key"); got != "value" {
		t.Errorf("got %q", got)
	}
	if after, _ := os.Getwd(); after != before {
		t.Errorf("the working directory is now %s", after)
	}
	for _, path := range []string{shm + "/cache", shm + "/link/cache", app + "/link"} {
		if _, stderr, status := invoke("", "cache stats "+path); status != 1 || !strings.Contains(stderr, "planted") || !strings.Contains(stderr, path) {
			t.Errorf("%s: status %d: %s", path, status, stderr)
		}
	}
}

func TestACopyHasItsOriginalsOwnerAndMode(t *testing.T) {
	live, path := liveCache(t, map[string]string{"key": "value"})
	live.Close()
	_ = os.Chown(path, 61001, 61002) // as only root may
	if err := os.Chmod(path, 0o660); err != nil {
		t.Fatal(err)
	}
	output(t, console{}, "cache", "copy", path, path+"2")
	var old, fresh syscall.Stat_t
	err := errors.Join(syscall.Stat(path, &old), syscall.Stat(path+"2", &fresh))
	if err != nil || fresh.Uid != old.Uid || fresh.Gid != old.Gid || fresh.Mode != old.Mode {
		t.Errorf("the copy is %d:%d with mode %o, and %v", fresh.Uid, fresh.Gid, fresh.Mode, err)
	}
}
