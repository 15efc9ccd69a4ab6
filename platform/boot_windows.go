package platform

import (
	"fmt"
	"sync/atomic"
	"time"
	"unsafe"

	"golang.org/x/sys/windows"
)

// sharedData loads a word of KUSER_SHARED_DATA, a page that the kernel maps at
// one address in every process.
func sharedData(offset uintptr) uint32 {
	return atomic.LoadUint32((*uint32)(unsafe.Add(nil, 0x7ffe0000+offset)))
}

// sysUptime reads the interrupt time, as Go's monotonic clock does. The kernel
// stores its high half twice, so that a torn read shows.
func sysUptime() time.Duration {
	const low, high, highAgain = 0x8, 0xc, 0x10
	for {
		if hi, lo := sharedData(high), sharedData(low); hi == sharedData(highAgain) {
			return time.Duration(uint64(hi)<<32|uint64(lo)) * 100
		}
	}
}

// sysBootName returns the count of boots and the time of this one. Setting the
// clock moves that time, and its bias by as much.
func sysBootName() ([]byte, error) {
	const bootCount = 0x2c4
	var info struct { // SYSTEM_TIMEOFDAY_INFORMATION
		bootTime     int64
		_            [3]int64
		bootTimeBias int64
		_            int64
	}
	err := windows.NtQuerySystemInformation(windows.SystemTimeOfDayInformation, unsafe.Pointer(&info), uint32(unsafe.Sizeof(info)), nil)
	return fmt.Append(nil, sharedData(bootCount), info.bootTime-info.bootTimeBias), err
}
