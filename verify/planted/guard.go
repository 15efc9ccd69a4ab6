package main

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// marker begins the comment that names the statement which starts on its line.
const marker = "//guard:"

// A guard is a marked statement of the library.
type guard struct {
	*source
	function *ast.FuncDecl
	stmt     ast.Stmt
	next     ast.Stmt // in the same block, or nil
}

// A source is a parsed file.
type source struct {
	path, text string
	file       *ast.File
}

func (s *source) offset(p token.Pos) int { return int(p - s.file.FileStart) }

func (s *source) textOf(n ast.Node) string { return s.text[s.offset(n.Pos()):s.offset(n.End())] }

// findGuards returns the library's guards by name.
func findGuards(root string) (map[string]guard, error) {
	guards := map[string]guard{}
	return guards, filepath.WalkDir(root, func(path string, d fs.DirEntry, err error) error {
		if err == nil && d.IsDir() && path != root {
			if _, err := os.Stat(filepath.Join(path, "go.mod")); err == nil {
				return fs.SkipDir
			}
		}
		if err != nil || filepath.Ext(path) != ".go" {
			return err
		}
		text, err := os.ReadFile(path)
		if err != nil || !strings.Contains(string(text), marker) {
			return err
		}
		return addGuards(guards, path, strings.ReplaceAll(string(text), "\r\n", "\n"))
	})
}

func addGuards(guards map[string]guard, path, text string) error {
	files := token.NewFileSet()
	file, err := parser.ParseFile(files, path, text, parser.ParseComments|parser.SkipObjectResolution)
	if err != nil {
		return err
	}
	for _, group := range file.Comments {
		for _, c := range group.List {
			_, name, marked := strings.Cut(c.Text, marker)
			if !marked {
				continue
			}
			at := files.Position(c.Pos())
			g := guardOnLine(files, file, at.Line)
			if _, twice := guards[name]; twice || g.stmt == nil {
				return fmt.Errorf("%v: guard %q is named twice, or no statement of a function starts here", at, name)
			}
			g.source = &source{path, text, file}
			guards[name] = g
		}
	}
	return nil
}

// guardOnLine returns the outermost statement that starts on a line.
func guardOnLine(files *token.FileSet, file *ast.File, line int) (g guard) {
	for _, d := range file.Decls {
		f, ok := d.(*ast.FuncDecl)
		if !ok || f.Body == nil {
			continue
		}
		following := map[ast.Stmt]ast.Stmt{}
		for n := range ast.Preorder(f.Body) {
			if block, ok := n.(*ast.BlockStmt); ok {
				for i := 1; i < len(block.List); i++ {
					following[block.List[i-1]] = block.List[i]
				}
			} else if s, ok := n.(ast.Stmt); ok && files.Position(s.Pos()).Line == line {
				return guard{function: f, stmt: s, next: following[s]}
			}
		}
	}
	return guard{}
}

// head returns the nodes of a guard in the order of the source, without the block that it
// governs, if it has one.
func (g guard) head() (nodes []ast.Node) {
	root := ast.Node(g.stmt)
	switch s := g.stmt.(type) {
	case *ast.IfStmt:
		root = s.Cond
	case *ast.ForStmt:
		root = s.Cond
	case *ast.CaseClause:
		root = s.List[0]
	}
	for n := range ast.Preorder(root) {
		nodes = append(nodes, n)
	}
	return nodes
}

// value returns what a guard decides: its condition, or the last thing that it returns or assigns.
func (g guard) value() ast.Expr {
	for _, n := range g.head() {
		switch n := n.(type) {
		case *ast.ReturnStmt:
			return n.Results[len(n.Results)-1]
		case *ast.AssignStmt:
			return n.Rhs[len(n.Rhs)-1]
		}
	}
	e, _ := g.head()[0].(ast.Expr)
	return e
}
