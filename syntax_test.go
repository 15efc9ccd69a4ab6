package offheap

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"path"
	"strings"
	"testing"
)

// eachLibraryNode visits the syntax of the library, whatever its build tags, without its tests.
func eachLibraryNode(t *testing.T, visit func(dir string, at token.Position, n ast.Node)) {
	files := token.NewFileSet()
	for name, src := range goFiles(t, false) {
		if isTestFile(name) {
			continue
		}
		f, err := parser.ParseFile(files, name, src, parser.SkipObjectResolution)
		if err != nil {
			t.Fatal(err)
		}
		for n := range ast.Preorder(f) {
			visit(path.Dir(name), files.Position(n.Pos()), n)
		}
	}
}

// A type with more methods than this has more than one job.
func TestNoTypeHasTooManyMethods(t *testing.T) {
	const most = 70
	methods := map[string]int{}
	eachLibraryNode(t, func(dir string, _ token.Position, n ast.Node) {
		if f, ok := n.(*ast.FuncDecl); ok && f.Recv != nil {
			name, _, _ := strings.Cut(strings.TrimPrefix(types.ExprString(f.Recv.List[0].Type), "*"), "[")
			methods[dir+"."+name]++
		}
	})
	for name, n := range methods {
		if n > most {
			t.Errorf("%s has %d methods", name, n)
		} else if n > 25 {
			t.Logf("%s has %d methods", name, n)
		}
	}
}

// A reader skips an if's initialiser, so in the engines it may only declare, or set an error.
func TestEnginesHideNoEffectInAnIf(t *testing.T) {
	eachLibraryNode(t, func(dir string, at token.Position, n ast.Node) {
		s, ok := n.(*ast.IfStmt)
		if !ok || s.Init == nil || !within(dir, "cache/internal") || dir == "cache/internal/layout1" || types.ExprString(s.Cond) == "err != nil" {
			return
		}
		if a, ok := s.Init.(*ast.AssignStmt); !ok || a.Tok != token.DEFINE {
			t.Errorf("%v: put the initialiser before the if", at)
		}
	})
}
