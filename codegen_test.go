package offheap

import (
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"
)

// An atomic operation should be one instruction. It silently becomes a call in a
// package that reaches it only through an alias or another package's generic
// code, because the compiler then lacks the method's body.
func TestAtomicsAreInlined(t *testing.T) {
	if os.Getenv("CI") == "" {
		t.Skip("compiles the library again; set CI=true to run")
	}
	if runtime.GOARCH != "amd64" && runtime.GOARCH != "arm64" {
		t.Skip("atomic operations are calls on this architecture")
	}
	t.Run("library", func(t *testing.T) {
		var packages []string
		for pkg := range readImportGraph(t) {
			if !within(pkg, programs...) {
				packages = append(packages, "./"+pkg)
			}
		}
		checkAtomicCalls(t, packages...)
	})

	// Each of these files is a user's package that instantiates our generics.
	users, _ := filepath.Glob("testdata/users/*.go")
	if len(users) == 0 {
		t.Fatal("testdata/users is empty")
	}
	for _, file := range users {
		t.Run(filepath.Base(file), func(t *testing.T) { checkAtomicCalls(t, file) })
	}
}

var (
	atomicCall = regexp.MustCompile(`\tCALL\t(sync/atomic\..*)\(SB\)`)

	// Writing a pointer is always a call, for the collector's write barrier.
	pointerWrite = regexp.MustCompile(`^sync/atomic\.(Store|Swap|CompareAndSwap)Pointer$`)

	// The compiler inlines nothing into a closure that it has copied by inlining its
	// function. Such closures are in iterators, in Resize and in the making of room.
	copiedClosure = regexp.MustCompile(`\.\w+\.\(\*.*\)\.\w+\.(func)?\d|\.deferwrap\d`)
)

func checkAtomicCalls(t *testing.T, targets ...string) {
	var function string
	for line := range strings.Lines(runGo(t, append([]string{"build", "-gcflags=-S"}, targets...)...)) {
		if name, _, ok := strings.Cut(line, " STEXT"); ok {
			function = name
		}
		if !strings.Contains(line, "\tCALL\t") || strings.HasPrefix(function, "sync/atomic.") || copiedClosure.MatchString(function) {
			continue
		}
		if m := atomicCall.FindStringSubmatch(line); m != nil && !pointerWrite.MatchString(m[1]) {
			t.Errorf("%s calls %s", function, m[1])
		}
	}
	if function == "" {
		t.Error("the compiler listed no function")
	}
}
