package trace

import (
	"fmt"
	"slices"

	"github.com/offheap/offheap/cmd/offheap/internal/rows"
)

// A layout is how the rows of one trace are to be read.
type layout struct {
	columns   Columns
	separator rune
	places

	skipLines   int      // the title and the header
	header      []string // nil if there is none
	headerWidth int
	notes       []string // on what was guessed
}

// findLayout takes the first separator that cuts most of a trace's first lines into
// requests in columns. If none does, it takes the likeliest, whose errors then say
// what is wrong.
func findLayout(lines []string, c Columns) (layout, error) {
	tables := splitSample(lines, c.Separator)
	for _, t := range tables {
		if l, err := t.layout(c); err == nil && most(t.rowsAfter(l.skipLines), l.isRequest) {
			if blanks := tables[len(tables)-1]; blanks.width > t.width && blanks.regular == len(blanks.rows) {
				l.notes = append(l.notes, fmt.Sprintf("columns are split at %q; if blanks separate them, give -separator blanks", t.separator))
			}
			return l, nil
		}
	}
	return tables[0].layout(c)
}

// layout finds the columns in t.
func (t table) layout(c Columns) (layout, error) {
	l := layout{columns: c, separator: t.separator}
	key := c.Key.split(func(h Column) bool {
		return slices.ContainsFunc(t.rows, func(r rows.Row) bool { return findHeading(r.Cells, string(h)) >= 0 })
	})
	headings := slices.DeleteFunc(append(key, c.Size, c.Time, c.TTL, c.Op), func(h Column) bool { return !h.isHeading() })
	if len(headings) == 0 || t.rows == nil {
		l.places, _ = c.locate(nil) // fails only for headings, and then no row has split
		l.skipPreamble(t)
		return l, nil
	}

	at, missing := t.findHeader(headings)
	if missing != "" {
		return l, fmt.Errorf("no header has a column %q%s", missing, t.describeStart())
	}
	header := t.rows[at]
	var err error
	if l.places, err = c.locate(t.uncomment(header)); err != nil {
		return l, atLine(header.Line, err)
	}
	l.setHeader(header, t)
	if at > 0 {
		l.notes = []string{fmt.Sprintf("line %d is the header; the text above it is skipped", header.Line)}
	}
	return l, nil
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

// isHeaderAgain reports whether r has no number and mostly the headings of the header,
// in any order, as where two files were joined.
func (l *layout) isHeaderAgain(r rows.Row) bool {
	if slices.Equal(r.Cells, l.header) {
		return true
	}
	if len(l.header) < 2 || hasNumber(r) {
		return false
	}
	shared := 0
	for _, heading := range l.header[:min(len(l.header), maxListed)] {
		if heading != "" && findHeading(r.Cells, heading) >= 0 {
			shared++
		}
	}
	return shared >= 2 && 2*shared > min(len(l.header), len(r.Cells), maxListed)
}

// follow makes r the header.
func (l *layout) follow(r rows.Row) (err error) {
	if slices.Equal(r.Cells, l.header) {
		return nil
	}
	l.places, err = l.columns.locate(table{separator: l.separator}.uncomment(r))
	l.header, l.headerWidth = slices.Clone(r.Cells), r.Width
	return atLine(r.Line, err)
}

// skipPreamble skips a title and a header where no heading is given to find them
// by. A bad row that has a number, or follows the header, is left to be reported.
func (l *layout) skipPreamble(t table) {
	// With only a key to read, a header passes for a request. It stands out by
	// having no number where the other rows do.
	needsNumber := t.isNumeric() && max(l.size, l.time, l.ttl, l.op) == noColumn
	for _, r := range t.rows {
		if hasNumber(r) {
			if r.Width == t.width || l.isRequest(r) && t.separator != rows.Blanks {
				return
			}
			continue // a title such as "March 2024", if a header follows
		}
		title := len(r.Cells) == 1 && t.width > 1
		headsKeys := slices.ContainsFunc(l.key, func(i int) bool {
			return i < len(r.Cells) && max(findHeading(r.Cells[i:i+1], keyHeadings...), findHeading(r.Cells[i:i+1], "id", "name")) >= 0
		})
		if !headsKeys && (len(l.header) >= t.width || !title && !needsNumber && l.isRequest(r)) {
			return
		}
		l.skipLines = r.Line
		l.notes = []string{fmt.Sprintf("line %d is read as a header or a title, and the requests begin below it", r.Line)}
		if !title {
			l.setHeader(r, t)
		}
		if headsKeys && r.Width >= t.width {
			return
		}
	}
}

func (l *layout) isRequest(r rows.Row) bool {
	_, err := newColumnReader(*l).parse(r)
	return err == nil
}
