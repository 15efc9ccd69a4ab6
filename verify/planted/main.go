// Planted checks that the schedule tests can find the faults that they are there
// to find. It takes one guard at a time out of the library, through go's -overlay
// flag, so the checkout never changes. A guard is a statement with a comment that
// names it, and a bug says what to do to it. Planted fails unless:
//
//   - each guard has a bug, and each bug its guards,
//   - the bug's test fails, with a schedule,
//   - and that schedule alone fails at the same step.
//
// That the tests pass with every guard is for go test -tags sched to show.
//
// Usage, in the verify directory:
//
//	go run ./planted [-run regexp]
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"
)

// A bug is faults in one guard or a few, and the test that must notice.
type bug struct {
	name   string
	test   string // as for go test -run, without the anchors
	faults []fault
}

func plant(name, test string, faults ...fault) bug { return bug{name, test, faults} }

func (b bug) uses(guard string) bool {
	return slices.ContainsFunc(b.faults, func(f fault) bool { return f.guard == guard })
}

func main() {
	log.SetFlags(0)
	log.SetPrefix("planted: ")
	only := regexp.MustCompile("")
	flag.TextVar(only, "run", regexp.MustCompile(""), "plant only the bugs whose names match this `regexp`")
	flag.Parse()
	if flag.NArg() > 0 {
		log.Fatalf("unexpected argument %q: choose bugs with -run", flag.Arg(0))
	}
	if err := run(only); err != nil {
		log.Fatal(err)
	}
}

func run(only *regexp.Regexp) error {
	var chosen []bug
	for _, b := range bugs {
		if only.MatchString(b.name) {
			chosen = append(chosen, b)
		}
	}
	if len(chosen) == 0 {
		return fmt.Errorf("no bug's name matches %q", only)
	}
	root, err := libraryRoot()
	if err != nil {
		return err
	}
	scratch, err := os.MkdirTemp("", "planted")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	l := lab{root: root, scratch: scratch}
	if l.guards, err = findGuards(root); err != nil {
		return err
	}
	for name, g := range l.guards {
		if !slices.ContainsFunc(bugs, func(b bug) bool { return b.uses(name) }) {
			return fmt.Errorf("guard %s, in %s, has no bug", name, g.path)
		}
	}
	if l.texts, err = graft(l.guards, chosen); err != nil {
		return err
	}

	reports := make([]chan error, len(chosen))
	schedules := make([]string, len(chosen))
	next := make(chan int, len(chosen))
	for i := range chosen {
		reports[i] = make(chan error, 1)
		next <- i
	}
	close(next)
	for range runtime.GOMAXPROCS(0) {
		go func() {
			for i := range next {
				var err error
				schedules[i], err = l.plant(chosen[i])
				reports[i] <- err
			}
		}()
	}
	failed := 0
	for i, b := range chosen {
		if err := <-reports[i]; err != nil {
			failed++
			fmt.Printf("FAIL    %s: %v\n", b.name, err)
		} else {
			fmt.Printf("caught  %-44s %-40s %s\n", b.name, b.test, schedules[i])
		}
	}
	if failed > 0 {
		return fmt.Errorf("%d of %d bugs were not caught", failed, len(chosen))
	}
	fmt.Printf("all %d bugs were caught and replayed\n", len(chosen))
	return nil
}

func libraryRoot() (string, error) {
	out, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}", "github.com/offheap/offheap").Output()
	if err != nil {
		return "", fmt.Errorf("cannot find the library; run this in its verify directory: %w", err)
	}
	return strings.TrimSpace(string(out)), nil
}

// A lab builds and runs the library's tests.
type lab struct {
	root, scratch string
	guards        map[string]guard
	texts         map[string]string // of the files that have bugs, by path
	programs      sync.Map          // from a package to a func() (string, error): its tests
}

// plant returns the schedule under which b is caught.
func (l *lab) plant(b bug) (schedule string, err error) {
	pkg := l.packageOf(b)
	if pkg == "" {
		return "", fmt.Errorf("no package has %s", b.test)
	}
	build, _ := l.programs.LoadOrStore(pkg, sync.OnceValues(func() (string, error) { return l.build(pkg) }))
	program, err := build.(func() (string, error))()
	if err != nil {
		return "", err
	}
	pattern := "^" + strings.ReplaceAll(b.test, "/", "$/^") + "$"
	out, err := runTest(program, b.name, pattern, "")
	if err == nil {
		return "", fmt.Errorf("%s passes, or does not exist", b.test)
	}
	first, ok := parseFailure(out)
	if !ok {
		return "", fmt.Errorf("%s fails with no schedule: %w\n%s", b.test, err, out)
	}
	out, _ = runTest(program, b.name, first.pattern, first.schedule)
	if again, _ := parseFailure(out); again.schedule != first.schedule {
		return "", fmt.Errorf("schedule %s does not replay %q:\n%s", first.schedule, first.message, out)
	}
	return first.schedule, nil
}

// packageOf returns the directory of a bug's test: the nearest to its guard that has one of
// that name.
func (l *lab) packageOf(b bug) (pkg string) {
	name, _, _ := strings.Cut(b.test, "/")
	for dir := filepath.Dir(l.guards[b.faults[0].guard].path); pkg == "" && strings.HasPrefix(dir, l.root); dir = filepath.Dir(dir) {
		filepath.WalkDir(dir, func(path string, _ fs.DirEntry, _ error) error {
			if strings.HasSuffix(path, "_sched_test.go") {
				if text, _ := os.ReadFile(path); strings.Contains(string(text), "func "+name+"(") {
					pkg = filepath.Dir(path)
					return fs.SkipAll
				}
			}
			return nil
		})
	}
	return pkg
}

// build compiles a package's tests with the bugs, and returns the program. It does
// without optimization, which would take longer than the tests do.
func (l *lab) build(pkg string) (string, error) {
	dir, err := os.MkdirTemp(l.scratch, "")
	if err != nil {
		return "", err
	}
	replace, err := needless(pkg)
	if err != nil {
		return "", err
	}
	for file, text := range l.texts {
		replace[file] = filepath.Join(dir, fmt.Sprint(len(replace), ".go"))
		if err := os.WriteFile(replace[file], []byte(text), 0o666); err != nil {
			return "", err
		}
	}
	overlay, program := filepath.Join(dir, "overlay.json"), filepath.Join(dir, "test.exe")
	encoded, err := json.Marshal(struct{ Replace map[string]string }{replace})
	if err := errors.Join(err, os.WriteFile(overlay, encoded, 0o666)); err != nil {
		return "", err
	}
	cmd := exec.Command("go", "test", "-C", pkg, "-c", "-o", program, "-tags=sched", "-overlay", overlay,
		"-vet=off", "-gcflags=-N -l -dwarf=false", "-ldflags=-s -w")
	if out, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("the tests do not compile: %w\n%s", err, out)
	}
	return program, nil
}

// needless returns an overlay that leaves out a package's external tests, if no
// schedule test is among them. They can be most of what there is to compile.
func needless(pkg string) (map[string]string, error) {
	out, err := exec.Command("go", "list", "-C", pkg, "-tags=sched", "-f", `{{join .XTestGoFiles " "}}`).Output()
	if err != nil {
		return nil, fmt.Errorf("listing the tests of %s: %w", pkg, err)
	}
	overlay := map[string]string{}
	if files := string(out); !strings.Contains(files, "_sched_test.go") {
		for _, file := range strings.Fields(files) {
			overlay[filepath.Join(pkg, file)] = ""
		}
	}
	return overlay, nil
}

// runTest runs the tests that match with a bug, under one schedule unless that is empty.
func runTest(program, bug, pattern, schedule string) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, program, "-test.run", pattern, "-test.failfast")
	cmd.Env = append(os.Environ(), bugVariable+"="+bug, "OFFHEAP_SCHEDULE="+schedule)
	out, err := cmd.CombinedOutput()
	return string(out), err
}

// A failure is what the explorer says of a schedule that failed.
type failure struct {
	message           string // its first line
	schedule, pattern string
}

var failureText = regexp.MustCompile(`schedule \d+: (.*)\n(?s:.*?)replay: OFFHEAP_SCHEDULE=(\S+) go test .* -run '(.*)'`)

func parseFailure(output string) (failure, bool) {
	m := failureText.FindStringSubmatch(output)
	if m == nil {
		return failure{}, false
	}
	return failure{m[1], m[2], m[3]}, true
}
