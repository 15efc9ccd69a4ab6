package expiry

import (
	"testing"
	"time"
	"unsafe"
)

// stepWallClock makes it look as if the wall clock had been set ahead by d, in whole
// seconds, since the process started. A test cannot set the machine's, and package time
// has no way to move a Time's wall reading without its monotonic one.
func stepWallClock(t *testing.T, d time.Duration) {
	was := processStart
	t.Cleanup(func() { processStart = was })
	// A Time begins with | has a monotonic reading:1 | seconds:33 | nanoseconds:30 |.
	*(*int64)(unsafe.Pointer(&processStart)) -= int64(d/time.Second) << 30
	if wall, monotonic := was.Round(0).Sub(processStart), was.Sub(processStart); wall != d || monotonic != 0 {
		t.Fatalf("a step of %v moved the wall reading by %v, and the monotonic one by %v", d, wall, monotonic)
	}
}

func TestTheDefaultClockIgnoresTheWallClock(t *testing.T) {
	const start, year = Deadline(time.Hour), 365 * 24 * time.Hour
	for _, step := range []time.Duration{year, time.Minute, -time.Minute, -year} {
		t.Run(step.String(), func(t *testing.T) {
			before := time.Now()
			c := NewClock(nil, start)
			stepWallClock(t, step)
			if passed, most := time.Duration(c.Now()-start), time.Since(before); passed < 0 || passed > most {
				t.Errorf("the clock advanced by %v within %v", passed, most)
			}
		})
	}
}
