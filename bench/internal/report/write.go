package report

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"text/tabwriter"
	"unicode"

	"github.com/offheap/offheap/bench/internal/measure"
)

// Print writes every table as text, and the targets last.
func (r Results) Print(w io.Writer) error {
	s := summarize(r)
	var b bytes.Buffer
	for _, k := range measure.Cases() {
		for _, t := range caseTables(k, s[k.Name]) {
			t.text(&b)
		}
	}
	targetTable(s).text(&b)
	_, err := b.WriteTo(w)
	return err
}

func (t table) text(b *bytes.Buffer) {
	fmt.Fprintf(b, "\n%s\n", t.title)
	if len(t.lines) > 0 {
		w := tabwriter.NewWriter(b, 0, 0, 2, ' ', 0)
		for _, line := range append([][]string{t.header}, t.lines...) {
			fmt.Fprintf(w, "  %s\n", strings.Join(line, "\t"))
		}
		w.Flush()
	}
	if t.note != "" {
		fmt.Fprintf(b, "  %s\n", t.note)
	}
}

// Save writes the pages and plots into dir.
func (r Results) Save(dir string) error {
	s := summarize(r)
	return errors.Join(
		saveTables(dir, "comparison.md", comparison(s)...),
		saveTables(dir, "targets.md", targetTable(s)),
		r.saveDetails(dir, s))
}

func saveTables(dir, name string, tables ...table) error {
	var b bytes.Buffer
	for _, t := range tables {
		t.markdown(&b, "###")
	}
	return os.WriteFile(filepath.Join(dir, name), b.Bytes(), 0o666)
}

// saveDetails writes results.md, which has every figure, and its plots.
func (r Results) saveDetails(dir string, s summary) error {
	var b bytes.Buffer
	b.WriteString("# Benchmark results\n\n" +
		"Figures are medians over separate processes, and ± is half their range. Hit ratios stand beside rates.\n" +
		"A ratio is ours over theirs, so it should be high for a rate and low for a time.\n" +
		"A machine with few cores tells little about one with sixty-four.\n\n")
	for _, c := range tailCharts(s) {
		if err := c.save(dir); err != nil {
			return err
		}
		fmt.Fprintf(&b, "![%s](%s)\n\n", c.title, c.file)
	}
	b.WriteString("## Cases\n\n")
	for _, k := range measure.Cases() {
		for _, t := range caseTables(k, s[k.Name]) {
			t.markdown(&b, "###")
		}
		for _, c := range charts(k, s[k.Name]) {
			if err := c.save(dir); err != nil {
				return err
			}
			fmt.Fprintf(&b, "![%s](%s)\n\n", k.About, c.file)
		}
	}

	// An indented block keeps a fact as text, whatever it holds.
	b.WriteString("## Commands, versions and hardware\n")
	run := ""
	for _, f := range r.Facts {
		if f.Run != run {
			run = f.Run
			fmt.Fprintf(&b, "\nRun %s:\n\n", run)
		}
		fmt.Fprintf(&b, "    %-9s %s\n", f.Name, strings.Join(strings.Fields(f.Text), " "))
	}
	return os.WriteFile(filepath.Join(dir, "results.md"), b.Bytes(), 0o666)
}

// markdown escapes nothing: a cell holds numbers, our own words, and names that
// have passed CheckName.
func (t table) markdown(b *bytes.Buffer, heading string) {
	fmt.Fprintf(b, "%s %s\n\n", heading, t.title)
	if len(t.lines) > 0 {
		fmt.Fprintf(b, "| %s |\n|", strings.Join(t.header, " | "))
		for i := range t.header {
			if slices.ContainsFunc(t.lines, func(line []string) bool { return strings.IndexFunc(line[i], unicode.IsLetter) == 0 }) {
				b.WriteString("---|")
			} else {
				b.WriteString("--:|")
			}
		}
		b.WriteString("\n")
		for _, line := range t.lines {
			fmt.Fprintf(b, "| %s |\n", strings.Join(line, " | "))
		}
		b.WriteString("\n")
	}
	if t.note != "" {
		fmt.Fprintf(b, "%s\n\n", t.note)
	}
}
