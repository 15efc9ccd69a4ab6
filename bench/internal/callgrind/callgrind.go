// Package callgrind counts the instructions of parts of this program, by running
// it again under Valgrind's Callgrind. A count does not depend on what else the
// machine is doing. It leaves out the kernel's work.
package callgrind

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
)

// Available reports whether instructions can be counted here.
func Available() bool {
	_, err := exec.LookPath("valgrind")
	return canRequest && err == nil
}

// Env is what the counted program needs in its environment: Callgrind cannot
// follow the signals that preempt goroutines.
const Env = "GODEBUG=asyncpreemptoff=1"

// Command returns the words that run self, this program, with its counts going
// into dir. Nothing is instrumented outside Count, so setting up is quick.
func Command(self, dir string) []string {
	return []string{
		"valgrind", "--tool=callgrind", "--quiet", "--fair-sched=yes", "--instr-atstart=no",
		"--dump-instr=yes", "--dump-line=no", "--compress-pos=no",
		"--callgrind-out-file=" + filepath.Join(dir, "counts"), self,
	}
}

// The client requests of callgrind.h.
const (
	dumpStats            = 'C'<<24 | 'T'<<16
	zeroStats            = dumpStats + 1
	startInstrumentation = dumpStats + 4
	stopInstrumentation  = dumpStats + 5
)

// Count calls f. In a program that Command started, it also saves a Profile of
// what every thread did meanwhile.
func Count(f func()) {
	request(startInstrumentation)
	request(zeroStats)
	f()
	request(dumpStats)
	request(stopInstrumentation)
}

// A Profile says how often the instruction at each address ran.
type Profile map[uintptr]int64

// Read returns the profile of the nth call of Count, from 1.
func Read(dir string, n int) (Profile, error) {
	f, err := os.Open(filepath.Join(dir, fmt.Sprintf("counts.%d", n)))
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return parse(f)
}

func parse(r io.Reader) (Profile, error) {
	p := make(Profile)
	lines := bufio.NewScanner(r)
	for lines.Scan() {
		switch line := lines.Text(); {
		case strings.HasPrefix(line, "calls="):
			lines.Scan() // the callee's cost, which is also given at its own addresses
		case strings.HasPrefix(line, "0x"):
			address, count, _ := strings.Cut(line, " ")
			pc, err1 := strconv.ParseUint(address, 0, 64)
			n, err2 := strconv.ParseInt(count, 10, 64)
			if err1 != nil || err2 != nil {
				return nil, fmt.Errorf("callgrind wrote %q, which is not an address and a count", line)
			}
			p[uintptr(pc)] += n
		}
	}
	return p, lines.Err()
}

// A Place is where an instruction came from.
type Place struct {
	Function string // that holds it, after inlining
	File     string
	Line     int
}

// Locate uses this program's own tables, which go run does not strip, and so
// needs it to be linked at a fixed address, as it is by default.
func Locate(pc uintptr) Place {
	f := runtime.FuncForPC(pc)
	if f == nil {
		return Place{Function: "(not Go)"}
	}
	file, line := f.FileLine(pc)
	return Place{runtime.FuncForPC(f.Entry()).Name(), file, line}
}
