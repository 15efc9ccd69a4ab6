//go:build !unix

package measure

import "time"

var processStart = time.Now()

// cpuTime is the time that has passed, which is what one busy goroutine uses.
// Windows counts CPU time only in ticks of 16 ms.
func cpuTime() time.Duration { return time.Since(processStart) }
