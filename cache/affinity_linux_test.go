package cache_test

import (
	"runtime"

	"golang.org/x/sys/unix"
)

// spread keeps the calling goroutine, until it ends, on the nth of the CPUs that
// the process may use. A busy scheduler can leave all the threads of a test on
// one CPU for seconds. A refusal only makes the wait for overlap longer.
func spread(n int) {
	runtime.LockOSThread() // for good, so that the thread ends with the goroutine
	var allowed, chosen unix.CPUSet
	if unix.SchedGetaffinity(0, &allowed) != nil {
		return
	}
	var cpus []int
	for cpu := 0; len(cpus) < allowed.Count(); cpu++ {
		if allowed.IsSet(cpu) {
			cpus = append(cpus, cpu)
		}
	}
	chosen.Set(cpus[n%len(cpus)])
	_ = unix.SchedSetaffinity(0, &chosen)
}
