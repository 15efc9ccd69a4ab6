package measure

import (
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

func forbidHugePages() error { return unix.Prctl(unix.PR_SET_THP_DISABLE, 1, 0, 0, 0) }

// collapse asks for huge pages in every private, anonymous mapping: for later
// faults, and at once (from Linux 6.1) for what is resident.
func collapse() error {
	maps, err := os.ReadFile("/proc/self/maps")
	if err != nil {
		return err
	}
	for line := range strings.Lines(string(maps)) {
		f := strings.Fields(line)
		if f[1] != "rw-p" || len(f) > 5 && !strings.HasPrefix(f[5], "[anon:") {
			continue
		}
		var start, end uintptr
		if _, err := fmt.Sscanf(f[0], "%x-%x", &start, &end); err != nil {
			return fmt.Errorf("/proc/self/maps: %w", err)
		}
		// One page at a time, since a range stops at the first that is refused,
		// as an untouched one is.
		const huge = 2 * mib
		unix.Syscall(unix.SYS_MADVISE, start, end-start, unix.MADV_HUGEPAGE)
		for at := (start + huge - 1) &^ (huge - 1); at+huge <= end; at += huge {
			unix.Syscall(unix.SYS_MADVISE, at, huge, unix.MADV_COLLAPSE)
		}
	}
	return nil
}
