package offheap

import (
	"go/build"
	"go/parser"
	"go/token"
	"io"
	"path"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// layers lists the library's packages from the bottom up. A package may reach
// only those of lower layers. An internal helper that is not listed is bound by
// the packages that import it.
var layers = [][]string{
	{"internal/atomics", "internal/filesys", "internal/invariants", "internal/layout", "internal/prefetch", "internal/race"},
	{"asm", "platform"},
	{"arena"},
	{"atomicpool"},
	{"cache", "lockfree", "ring"},
	{"arena/httpprof", "cache/typed", "ring/ringclient", "."},
}

// programs holds the commands, which use the library as any user would.
var programs = []string{"cmd", "examples"}

func layerOf(pkg string) int {
	return slices.IndexFunc(layers, func(layer []string) bool { return slices.Contains(layer, pkg) })
}

func isTestFile(name string) bool { return strings.HasSuffix(name, "_test.go") }

func importsOf(t *testing.T, name, src string) []string {
	t.Helper()
	f, err := parser.ParseFile(token.NewFileSet(), name, src, parser.ImportsOnly)
	if err != nil {
		t.Fatal(err)
	}
	var paths []string
	for _, spec := range f.Imports {
		p, _ := strconv.Unquote(spec.Path.Value)
		paths = append(paths, p)
	}
	return paths
}

// An importGraph maps each package to those of this module that it imports on
// any platform, tests aside. All are named by directory.
type importGraph map[string][]string

func readImportGraph(t *testing.T) importGraph {
	g := importGraph{}
	for name, src := range goFiles(t, false) {
		if isTestFile(name) {
			continue
		}
		own := g[path.Dir(name)]
		for _, p := range importsOf(t, name, src) {
			if dir, ok := strings.CutPrefix(p, modulePath+"/"); ok {
				own = append(own, dir)
			}
		}
		g[path.Dir(name)] = own
	}
	return g
}

// reach returns what pkg imports, directly or not.
func (g importGraph) reach(pkg string) []string {
	seen := []string{pkg}
	for i := 0; i < len(seen); i++ {
		for _, dep := range g[seen[i]] {
			if !slices.Contains(seen, dep) {
				seen = append(seen, dep)
			}
		}
	}
	return seen[1:]
}

func TestImportsPointDown(t *testing.T) {
	g := readImportGraph(t)
	for pkg, direct := range g {
		switch layer := layerOf(pkg); {
		case within(pkg, programs...):
			if i := slices.IndexFunc(direct, func(dep string) bool { return within(dep, "internal") }); i >= 0 {
				t.Errorf("%s imports %s, which users cannot", pkg, direct[i])
			}
		case layer >= 0:
			for _, dep := range g.reach(pkg) {
				if layerOf(dep) >= layer || within(dep, programs...) || dep == "internal/testenv" {
					t.Errorf("%s depends on %s, which is not below it", pkg, dep)
				}
			}
		case !slices.Contains(strings.Split(pkg, "/"), "internal"):
			t.Errorf("public package %s has no layer", pkg)
		}
	}
}

// engineLayers is layers for the parts of a Cache's engine.
var engineLayers = [][]string{{"record"}, {"index", "roster", "space"}, {"log"}, {"logfile"}}

func TestTheEnginesPartsPointDown(t *testing.T) {
	layerOf := func(pkg string) int {
		return slices.IndexFunc(engineLayers, func(layer []string) bool { return slices.Contains(layer, strings.TrimPrefix(pkg, "cache/internal/")) })
	}
	for pkg, direct := range readImportGraph(t) {
		for _, dep := range direct {
			if within(pkg, "cache/internal") && layerOf(dep) >= max(0, layerOf(pkg)) {
				t.Errorf("%s imports %s, which is not below it", pkg, dep)
			}
		}
	}
}

func TestOnlyThreeDependencies(t *testing.T) {
	allowed := []string{modulePath, "golang.org/x/sys", "github.com/klauspost/cpuid/v2", "github.com/cespare/xxhash/v2"}
	for name, src := range goFiles(t, false) {
		for _, p := range importsOf(t, name, src) {
			host, _, _ := strings.Cut(p, "/")
			if standard := !strings.Contains(host, ".") && p != "C"; !standard && !within(p, allowed...) {
				t.Errorf("%s imports %s", name, p)
			}
		}
	}
}

func TestOnlyHttpprofPullsInHTTP(t *testing.T) {
	for pkg := range strings.Lines(runGo(t, "list", "-f", `{{$p := .ImportPath}}{{range .Deps}}{{if eq . "net/http"}}{{$p}}{{end}}{{end}}`, "./...")) {
		dir, ours := strings.CutPrefix(strings.TrimSpace(pkg), modulePath)
		if ours && dir != "/arena/httpprof" && !within(strings.TrimPrefix(dir, "/"), programs...) {
			t.Errorf("%s depends on net/http", strings.TrimSpace(pkg))
		}
	}
}

func TestOnlyPlatformKnowsTheOS(t *testing.T) {
	for name, src := range goFiles(t, false) {
		if within(name, "platform", "internal/filesys") || isTestFile(name) {
			continue
		}
		if strings.Contains(src, "runtime.GOOS") {
			t.Errorf("%s uses runtime.GOOS", name)
		}
		for _, p := range importsOf(t, name, src) {
			if within(p, "golang.org/x/sys/unix", "golang.org/x/sys/windows") {
				t.Errorf("%s imports %s", name, p)
			}
		}
		builtOn := func(goos string) bool {
			c := build.Default
			c.GOOS = goos
			c.OpenFile = func(string) (io.ReadCloser, error) { return io.NopCloser(strings.NewReader(src)), nil }
			ok, err := c.MatchFile(".", path.Base(name))
			if err != nil {
				t.Fatal(err)
			}
			return ok
		}
		if linux := builtOn("linux"); builtOn("windows") != linux || builtOn("darwin") != linux {
			t.Errorf("%s is built on some systems only", name)
		}
	}
}
