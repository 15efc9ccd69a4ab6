package main

import (
	"cmp"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// bugVariable is the environment variable that names the one bug to switch on.
const bugVariable = "OFFHEAP_BUG"

// graft returns, by path, the texts of a library that has all the bugs at once, each
// switched off. A function with a bug begins by asking whether to run a faulty copy
// of itself. So the tests are compiled once, and not once for each bug.
func graft(root string, bugs []bug) (map[string]string, error) {
	byFile := map[string][]bug{}
	for _, b := range bugs {
		byFile[b.file] = append(byFile[b.file], b)
	}
	texts := map[string]string{}
	for name, bugs := range byFile {
		path := filepath.Join(root, name)
		source, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		text := strings.ReplaceAll(string(source), "\r\n", "\n")
		files := token.NewFileSet()
		file, err := parser.ParseFile(files, path, text, parser.SkipObjectResolution)
		if err != nil {
			return nil, err
		}
		var switches []insertion
		for _, b := range bugs {
			s, err := switchFor(b, text, file)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", b.name, err)
			}
			switches = append(switches, s)
		}
		slices.SortFunc(switches, func(a, b insertion) int { return cmp.Compare(b.offset, a.offset) })
		for _, s := range switches {
			text = text[:s.offset] + s.text + text[s.offset:]
		}
		texts[path] = text
		texts[filepath.Join(filepath.Dir(path), "planted_bug.go")] =
			fmt.Sprintf("package %s\n\nimport \"os\"\n\nvar plantedBug = os.Getenv(%q)\n", file.Name, bugVariable)
	}
	return texts, nil
}

type insertion struct {
	offset int
	text   string
}

// switchFor returns the statement that opens the function in which a bug lies.
func switchFor(b bug, text string, file *ast.File) (insertion, error) {
	if n := strings.Count(text, b.old); n != 1 {
		return insertion{}, fmt.Errorf("%s has %q %d times, want once", b.file, b.old, n)
	}
	offset := func(p token.Pos) int { return int(p - file.FileStart) }
	at := strings.Index(text, b.old)
	for _, d := range file.Decls {
		f, ok := d.(*ast.FuncDecl)
		if !ok || f.Body == nil || at < offset(f.Body.Pos()) || at+len(b.old) > offset(f.Body.End()) {
			continue
		}
		body := text[offset(f.Body.Pos()):at] + b.new + text[at+len(b.old):offset(f.Body.End())]
		call := fmt.Sprintf("func() %s()\nreturn", body)
		if r := f.Type.Results; r != nil {
			call = fmt.Sprintf("return func() %s %s()", text[offset(r.Pos()):offset(r.End())], body)
		}
		return insertion{offset(f.Body.Pos()) + 1, fmt.Sprintf("\nif plantedBug == %q {\n%s\n}\n", b.name, call)}, nil
	}
	return insertion{}, fmt.Errorf("%q is not within the body of one function of %s", b.old, b.file)
}
