package platform

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

func sysUptime() time.Duration {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &now) // fails only for an unknown clock
	return time.Duration(now.Nano()) - namespaceOffset()
}

// namespaceOffset returns how far a time namespace has shifted this process's
// monotonic clock from the host's. A kernel without the file has no such thing.
var namespaceOffset = sync.OnceValue(func() time.Duration {
	var seconds, nanoseconds time.Duration
	offsets, _ := os.ReadFile("/proc/self/timens_offsets")
	_, line, _ := strings.Cut(string(offsets), "monotonic")
	_, _ = fmt.Sscan(line, &seconds, &nanoseconds)
	return seconds*time.Second + nanoseconds
})

// sysBootName wraps no error, since the caller's own file is neither missing nor denied.
func sysBootName() ([]byte, error) {
	const path = "/proc/sys/kernel/random/boot_id"
	name, err := os.ReadFile(path)
	if err == nil && len(name) == 0 { // masked by /dev/null, which is the same in every boot
		err = errors.New(path + " is empty")
	}
	if err != nil {
		return nil, fmt.Errorf("/proc/sys is hidden, as by systemd's ProcSubset=pid, so a crash cannot be told from a power cut: %v", err)
	}
	return name, nil
}
