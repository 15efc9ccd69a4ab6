package offheap

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var goBlock = regexp.MustCompile("(?ms)^[ \t]*```go(?:lang)?[ \t]*\n(.*?)^[ \t]*```")

// unindent returns text with each line trimmed and set between newlines.
func unindent(text string) string {
	var b strings.Builder
	for line := range strings.Lines(strings.TrimSpace(text)) {
		b.WriteString("\n" + strings.TrimSpace(line))
	}
	return b.String() + "\n"
}

// Each Go block in the manual is whole lines of some Go file in the repository,
// up to indentation, or else a complete program that compiles.
func TestManualSnippets(t *testing.T) {
	var sources []string
	for _, src := range goFiles(t, true) {
		sources = append(sources, unindent(src))
	}
	pages, _ := filepath.Glob("docs/*.md")
	blocks := 0
	for _, page := range append(pages, "README.md") {
		text, err := os.ReadFile(page)
		if err != nil {
			t.Error(err)
		}
		for _, m := range goBlock.FindAllSubmatch(text, -1) {
			blocks++
			block := unindent(string(m[1]))
			switch {
			case strings.Contains(block, "\npackage main\n"):
				t.Run(filepath.Base(page), func(t *testing.T) { compileProgram(t, m[1]) })
			case !slices.ContainsFunc(sources, func(src string) bool { return strings.Contains(src, block) }):
				t.Errorf("%s has a block that is in no Go file:\n%s", page, m[1])
			}
		}
	}
	if blocks == 0 {
		t.Error("the manual has no Go block")
	}
}

func compileProgram(t *testing.T, src []byte) {
	file := filepath.Join(t.TempDir(), "main.go")
	if err := os.WriteFile(file, src, 0o666); err != nil {
		t.Fatal(err)
	}
	runGo(t, "build", "-o", os.DevNull, file)
}

var (
	link    = regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]*))?\)`)
	heading = regexp.MustCompile(`(?m)^#+ (.*)`)
	unsaid  = regexp.MustCompile(`[^\w -]`) // in an anchor
)

func TestManualLinks(t *testing.T) {
	pages, _ := filepath.Glob("docs/*.md")
	for _, page := range append(pages, "README.md", "CHANGELOG.md", "bench/README.md", "cache/internal/README.md") {
		text, err := os.ReadFile(page)
		if err != nil {
			t.Error(err)
		}
		for _, m := range link.FindAllStringSubmatch(goBlock.ReplaceAllString(string(text), ""), -1) {
			target, anchor := page, m[2]
			if m[1] != "" {
				target = filepath.Join(filepath.Dir(page), m[1])
			}
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s: %v", page, err)
			} else if anchor != "" && !slices.Contains(anchors(t, target), anchor) {
				t.Errorf("%s: %s has no heading for #%s", page, target, anchor)
			}
		}
	}
}

func anchors(t *testing.T, page string) (names []string) {
	text, err := os.ReadFile(page)
	if err != nil {
		t.Error(err)
	}
	for _, m := range heading.FindAllStringSubmatch(string(text), -1) {
		names = append(names, strings.ReplaceAll(unsaid.ReplaceAllString(strings.ToLower(m[1]), ""), " ", "-"))
	}
	return names
}
