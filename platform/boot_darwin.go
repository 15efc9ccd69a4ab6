package platform

import (
	"time"

	"golang.org/x/sys/unix"
)

// sysUptime reads mach_absolute_time, as Go's monotonic clock does.
func sysUptime() time.Duration {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_UPTIME_RAW, &now) // fails only for an unknown clock
	return time.Duration(now.Nano())
}

func sysBootName() ([]byte, error) { return unix.SysctlRaw("kern.bootsessionuuid") }
