package trace

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/offheap/offheap/cmd/offheap/internal/rows"
)

const noColumn = -1

// separators is in order of preference. Each is more likely than the one before
// it to occur inside a cell.
var separators = []rune{'\t', ';', ',', '|', rows.Blanks}

// A layout is how the rows of one trace are to be read.
type layout struct {
	separator                rune
	key, size, time, ttl, op int // indexes of cells, or noColumn
	timeUnit                 time.Duration

	skipLines   int      // the title and the header
	header      []string // nil if there is none
	headerWidth int
	note        string // on what is skipped
}

// findLayout tries each separator on the first lines of a trace, and takes the
// one under which the most of them are requests in regular columns.
func findLayout(lines []string, c Columns) (best layout, err error) {
	candidates := separators
	if c.Separator != 0 {
		candidates = []rune{c.Separator}
	}
	var bestScore []int
	var likeliest table
	for _, separator := range candidates {
		t := splitSample(lines, separator)
		if likeliest.rows == nil || slices.Compare(t.score(), likeliest.score()) > 0 {
			likeliest = t
		}
		l, missing := t.layout(c)
		if missing != "" {
			continue
		}
		// Under a wrong separator each line is one cell, which passes for a key.
		score := t.score()
		score = slices.Insert(score, 1, l.countRequests(t))
		if slices.Compare(score, bestScore) > 0 {
			best, bestScore = l, score
		}
	}
	if bestScore == nil {
		_, missing := likeliest.layout(c)
		return best, fmt.Errorf("no header has a column %q%s", missing, likeliest.describeStart())
	}
	return best, nil
}

// A table is the first lines of a trace, split at one separator.
type table struct {
	separator rune
	rows      []rows.Row
	width     int // the commonest
	regular   int // how many rows have it
}

func splitSample(lines []string, separator rune) table {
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

// score ranks separators: first by whether they make columns at all, and then by
// how regular those are.
func (t table) score() []int { return []int{min(t.width, 2), t.regular} }

// describeStart shows the row that would be the header.
func (t table) describeStart() string {
	for _, r := range t.rows {
		if r.Width == t.width {
			return fmt.Sprintf("; line %d has %.30q", r.Line, r.Cells[:min(len(r.Cells), 20)])
		}
	}
	return ""
}

// layout finds the columns in t, or names a heading that it lacks.
func (t table) layout(c Columns) (l layout, missing Column) {
	l = layout{separator: t.separator, timeUnit: c.TimeUnit}
	indexes := []*int{&l.key, &l.size, &l.time, &l.ttl, &l.op}
	columns := []Column{c.Key, c.Size, c.Time, c.TTL, c.Op}
	var headings []Column
	for i, column := range columns {
		n, err := strconv.Atoi(string(column))
		if *indexes[i] = n - 1; err != nil && column != "" {
			headings = append(headings, column)
		}
	}
	if headings == nil {
		l.skipWords(t)
		return l, ""
	}

	at, missing := t.findHeader(headings)
	if missing != "" {
		return l, missing
	}
	header := t.rows[at]
	for i, column := range columns {
		if slices.Contains(headings, column) {
			*indexes[i] = findHeading(t.uncomment(header), string(column))
		}
	}
	l.setHeader(header, t)
	if at > 0 {
		l.note = fmt.Sprintf("line %d is the header; the text above it is skipped", header.Line)
	}
	return l, ""
}

// findHeader returns the index of the row that has all the headings, or else one
// that the closest row lacks. A title may have the words too, so it takes the last
// such row before the requests.
func (t table) findHeader(headings []Column) (at int, missing Column) {
	fewest, numeric := headings, t.isNumeric()
	for i, r := range t.rows {
		absent := slices.DeleteFunc(slices.Clone(headings), func(h Column) bool { return findHeading(t.uncomment(r), string(h)) >= 0 })
		if len(fewest) == 0 && (hasNumber(r) || !numeric && len(absent) > 0) {
			break
		}
		if len(absent) <= len(fewest) {
			at, fewest = i, absent
		}
	}
	if len(fewest) > 0 {
		return 0, fewest[0]
	}
	return at, ""
}

func (l *layout) setHeader(r rows.Row, t table) {
	l.skipLines, l.header, l.headerWidth = r.Line, r.Cells, max(r.Width, t.width)
}

// skipWords skips a title and a header where no heading is given to find them by.
// They are the first rows that have words where the others have numbers, or that
// could not be requests. A bad row that has a number is left to be reported.
func (l *layout) skipWords(t table) {
	numeric, keyOnly := t.isNumeric(), max(l.size, l.time, l.ttl, l.op) == noColumn
	for _, r := range t.rows {
		request := l.isRequest(r)
		if hasNumber(r) {
			if r.Width == t.width || request && t.separator != rows.Blanks {
				break
			}
			continue // a title such as "March 2024", if a header follows
		}
		alone := len(r.Cells) == 1 && t.width > 1
		heading := l.key < len(r.Cells) && findHeading(r.Cells[l.key:l.key+1], keyHeadings...) >= 0
		if request && !alone && !heading && (!numeric || !keyOnly) {
			break
		}
		l.skipLines = r.Line
		l.note = fmt.Sprintf("line %d is read as a header or a title, and the requests begin below it", r.Line)
		if !alone {
			l.setHeader(r, t)
			if !numeric {
				break
			}
		}
	}
}

// isNumeric reports whether t has columns, and most of its rows a number.
func (t table) isNumeric() bool {
	return t.width > 1 && most(t.rows[len(t.rows)/2:], hasNumber)
}

func (l *layout) isRequest(r rows.Row) bool {
	_, err := (&columnReader{layout: *l}).parse(r)
	return err == nil
}

func (l *layout) countRequests(t table) (n int) {
	for _, r := range t.rows {
		if r.Line > l.skipLines && l.isRequest(r) {
			n++
		}
	}
	return n
}

// uncomment drops the mark that opens a header such as "# time key size".
func (t table) uncomment(r rows.Row) []string {
	if t.separator == rows.Blanks && r.Cells[0] == "#" {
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
