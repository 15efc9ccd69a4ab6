package platform

import (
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

func sysBootName() ([]byte, error) { return os.ReadFile("/proc/sys/kernel/random/boot_id") }
