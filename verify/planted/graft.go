package main

import (
	"cmp"
	"fmt"
	"go/ast"
	"go/token"
	"path/filepath"
	"slices"
)

// bugVariable is the environment variable that names the one bug to switch on.
const bugVariable = "OFFHEAP_BUG"

// graft returns, by path, the texts of a library that has all the bugs at once, each
// switched off. A function with a bug begins by asking whether to run a faulty copy
// of itself. So the tests are compiled once, and not once for each bug.
func graft(guards map[string]guard, bugs []bug) (map[string]string, error) {
	sources, switches := map[string]*source{}, map[string][]edit{}
	for _, b := range bugs {
		places, edits := map[*ast.FuncDecl]*source{}, map[*ast.FuncDecl][]edit{}
		for _, f := range b.faults {
			g, ok := guards[f.guard]
			if !ok {
				return nil, fmt.Errorf("%s: no statement is marked %s%s", b.name, marker, f.guard)
			}
			e := f.edit(g)
			if e == (edit{}) {
				return nil, fmt.Errorf("%s: guard %s, in %s, lacks the part to be spoilt", b.name, f.guard, g.path)
			}
			places[g.function], edits[g.function] = g.source, append(edits[g.function], e)
		}
		for function, s := range places {
			sources[s.path] = s
			switches[s.path] = append(switches[s.path], switchFor(b.name, s, function, edits[function]))
		}
	}
	texts := map[string]string{}
	for path, s := range sources {
		texts[path] = s.apply(s.file.FileStart, s.file.FileEnd, switches[path])
		texts[filepath.Join(filepath.Dir(path), "planted_bug.go")] =
			fmt.Sprintf("package %s\n\nimport \"os\"\n\nvar plantedBug = os.Getenv(%q)\n", s.file.Name, bugVariable)
	}
	return texts, nil
}

// apply returns the text between two positions, with edits that do not overlap.
func (s *source) apply(from, to token.Pos, edits []edit) (text string) {
	slices.SortStableFunc(edits, func(a, b edit) int { return cmp.Compare(a.from, b.from) })
	for _, e := range edits {
		text, from = text+s.text[s.offset(from):s.offset(e.from)]+e.text, e.to
	}
	return text + s.text[s.offset(from):s.offset(to)]
}

// switchFor returns the statement that opens a function in which a bug lies.
func switchFor(name string, s *source, f *ast.FuncDecl, edits []edit) edit {
	body := s.apply(f.Body.Pos(), f.Body.End(), edits)
	faulty := fmt.Sprintf("func() %s()\nreturn", body)
	if f.Type.Results != nil {
		faulty = fmt.Sprintf("return func() %s %s()", s.textOf(f.Type.Results), body)
	}
	return edit{f.Body.Pos() + 1, f.Body.Pos() + 1, fmt.Sprintf("\nif plantedBug == %q {\n%s\n}\n", name, faulty)}
}
