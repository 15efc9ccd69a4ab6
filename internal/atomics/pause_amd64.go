//go:build !purego && !sched

package atomics

// pause idles for some 20 ns, n times, and leaves the core to its other thread meanwhile.
func pause(n int)
