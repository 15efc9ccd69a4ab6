package measure

import (
	"errors"
	"os"
	"regexp"
	"runtime"
	"runtime/debug"
	"strconv"
	"strings"
)

// Pages says which size of page the contenders are timed on. This library asks
// for huge pages and the Go heap does not, which alone is worth a good part of a
// large cache's speed.
type Pages string

const (
	HugePages  Pages = "huge"  // for everyone, wherever a mapping is large enough
	SmallPages Pages = "small" // for everyone
	OwnPages   Pages = "own"   // whatever each library gets by itself
)

func (p *Pages) String() string { return string(*p) }

// Set makes Pages a flag.
func (p *Pages) Set(s string) error {
	if *p = Pages(strings.ToLower(s)); *p != HugePages && *p != SmallPages && *p != OwnPages {
		return errors.New("want huge, small or own")
	}
	return nil
}

// preparePages runs before a timed job opens its store. For huge pages it maps
// all the heap that a contender could grow into, without touching it, so that
// what is allocated while the clock runs gets them too.
func (s *session) preparePages() error {
	switch s.Pages {
	case SmallPages:
		return forbidHugePages()
	case HugePages:
		const overheadBytes, mostBytes = 256, 1<<31 - 1
		runtime.KeepAlive(make([]byte, min(3*int64(s.Size)*int64(s.KeyBytes+s.ValueBytes+overheadBytes), mostBytes)))
		debug.FreeOSMemory()
		return s.levelPages()
	}
	return nil
}

// levelPages moves what the process has touched onto huge pages, if the job asks
// for them. The system may refuse; recordPages shows what it did.
func (s *session) levelPages() error {
	if s.Pages != HugePages {
		return nil
	}
	return collapse()
}

var smapsLine = regexp.MustCompile(`(?s)\nAnonymous: *(\d+) kB.*\nAnonHugePages: *(\d+) kB`)

// recordPages records the share of the process's own memory that is on huge
// pages, where the system tells.
func (s *session) recordPages() {
	smaps, _ := os.ReadFile("/proc/self/smaps_rollup")
	if m := smapsLine.FindSubmatch(smaps); m != nil {
		all, _ := strconv.ParseFloat(string(m[1]), 64) // the pattern admits only digits
		huge, _ := strconv.ParseFloat(string(m[2]), 64)
		s.record(Huge, 100*huge/max(all, 1))
	}
}
