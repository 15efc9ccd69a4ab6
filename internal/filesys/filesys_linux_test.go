package filesys

import (
	"os"
	"testing"

	"golang.org/x/sys/unix"
)

// No test mounts a network's file system, so these are the numbers of statfs(2).
func TestNetworkFileSystemsAreKnown(t *testing.T) {
	for magic, want := range map[uint32]bool{0x6969: true, 0x517b: true, 0xff534d42: true, 0xfe534d42: true, unix.TMPFS_MAGIC: false, unix.V9FS_MAGIC: false} {
		if isRemoteMagic(magic) != want {
			t.Errorf("%#x: want %v", magic, want)
		}
	}
	f, err := os.Open(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	defer f.Close()
	if err := CheckLocal(f); err != nil {
		t.Error(err)
	}
}
