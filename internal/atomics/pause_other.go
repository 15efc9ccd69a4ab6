//go:build (!amd64 || purego) && !sched

package atomics

import "sync/atomic"

var never atomic.Uint32

// pause idles for some 20 ns, n times. The loads are atomic only so that the compiler keeps them.
func pause(n int) {
	for range 32 * n {
		never.Load()
	}
}
