package trace

import (
	"fmt"
	"slices"
	"strings"

	"github.com/offheap/offheap/cmd/offheap/internal/rows"
)

// separators is in order of preference. Each is more likely than the one before
// it to occur inside a cell.
var separators = []rune{'\t', ';', ',', '|', rows.Blanks}

// A table is the first lines of a trace, split at one separator.
type table struct {
	separator rune
	rows      []rows.Row
	width     int // the commonest
	regular   int // how many rows have it
}

// splitSample returns a table for each separator that makes columns of the lines,
// in order of preference, and always the one for blanks. If only is not 0, it
// returns that separator's alone.
func splitSample(lines []string, only rune) (tables []table) {
	if only != 0 {
		return []table{newTable(lines, only)}
	}
	for _, separator := range separators {
		tables = append(tables, newTable(lines, separator))
	}
	blanks := tables[len(tables)-1]
	return slices.DeleteFunc(tables, func(t table) bool {
		aligned := t.separator == '\t' && t.regular < blanks.regular && t.hasGaps()
		return t.separator != rows.Blanks && (t.width < 2 || aligned)
	})
}

func newTable(lines []string, separator rune) table {
	t := table{separator: separator}
	var splitter rows.Reader
	counts := make(map[int]int)
	for i, line := range lines {
		// A line that does not split is reported when it is read.
		if r, _ := splitter.Split(line, separator, i+1); r.Cells != nil {
			t.rows = append(t.rows, r)
			if counts[r.Width]++; counts[r.Width] >= t.regular {
				t.width, t.regular = r.Width, counts[r.Width]
			}
		}
	}
	return t
}

// hasGaps reports whether a row has an empty cell before another, as when tabs are
// repeated to line the columns up.
func (t table) hasGaps() bool {
	return slices.ContainsFunc(t.rows, func(r rows.Row) bool { return slices.Contains(r.Cells, "") })
}

// isNumeric reports whether t has columns, and most of its later rows a number.
func (t table) isNumeric() bool {
	return t.width > 1 && most(t.rows[len(t.rows)/2:], hasNumber)
}

func (t table) rowsAfter(line int) []rows.Row {
	return slices.DeleteFunc(slices.Clone(t.rows), func(r rows.Row) bool { return r.Line <= line })
}

// describeStart shows the row that would be the header.
func (t table) describeStart() string {
	for _, r := range t.rows {
		if r.Width == t.width {
			return fmt.Sprintf("; line %d has %.30q", r.Line, r.Cells[:min(len(r.Cells), 20)])
		}
	}
	return ""
}

// uncomment drops the mark that opens a header such as "# time key size", or the
// label of one such as "Columns: time key size".
func (t table) uncomment(r rows.Row) []string {
	if t.separator == rows.Blanks && (r.Cells[0] == "#" || r.Width > t.width && strings.HasSuffix(r.Cells[0], ":")) {
		return r.Cells[1:]
	}
	return r.Cells
}

// headingOf returns a cell of a header without a comment's mark.
func headingOf(cell string) string { return strings.TrimLeft(cell, "# ") }

// findHeading returns the index of the first of the headings that cells has, or -1.
func findHeading(cells []string, headings ...string) int {
	for _, h := range headings {
		if i := slices.IndexFunc(cells, func(cell string) bool { return strings.EqualFold(headingOf(cell), headingOf(h)) }); i >= 0 {
			return i
		}
	}
	return -1
}

func hasNumber(r rows.Row) bool { return slices.ContainsFunc(r.Cells, isNumber) }

// most reports whether f is true of more than half of the items.
func most[T any](items []T, f func(T) bool) bool {
	n := 0
	for _, item := range items {
		if f(item) {
			n++
		}
	}
	return 2*n > len(items)
}
