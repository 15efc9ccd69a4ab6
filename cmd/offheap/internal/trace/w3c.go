package trace

import (
	"bufio"
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/offheap/offheap/cmd/offheap/internal/rows"
)

// A w3cReader reads the W3C's extended log format, as IIS and CloudFront write it.
// A line that begins with # is a directive, and one of those heads the rows below it:
//
//	#Fields: date time cs-method cs-uri-stem
//
// Zeek's logs differ only in having no colon.
type w3cReader struct {
	lines    lineReader
	table    w3cTable
	places   places
	date     int // the cell that goes before the time of day, or noColumn
	parser   recordParser
	untitled tally
}

var fieldsDirective = regexp.MustCompile(`(?i)^#\s*fields(:|\s)[\s,;|]*`)

// isW3C wants a row that fits its header, since any comment can begin with "Fields".
func isW3C(lines []string) bool { return len(surveyW3C(lines).rows) > 0 }

func openW3C(in *bufio.Reader, c Columns, note func(string)) Source {
	return &w3cReader{
		lines:    newWideLineReader(in),
		table:    w3cTable{given: c.Separator},
		parser:   recordParser{columns: c},
		untitled: tally{note: note, what: "lines above the first #Fields"},
	}
}

func (r *w3cReader) Next() (Request, error) {
	for {
		text, err := r.lines.next()
		if err != nil {
			return Request{}, r.untitled.finish(err)
		}
		switch line := string(text); {
		case line[0] == '#':
			if r.table.readHeader(line) {
				err = r.locate()
			}
		case r.table.header == nil:
			r.untitled.count++
		default:
			req, err := r.parse(line)
			return req, atLine(r.lines.line, err)
		}
		if err != nil {
			return Request{}, atLine(r.lines.line, err)
		}
	}
}

// locate finds the columns under a new header.
func (r *w3cReader) locate() (err error) {
	header := r.table.header
	if r.places, err = r.parser.columns.locate(header); err != nil {
		return err
	}
	p := &r.places
	if last := max(slices.Max(p.key), p.size, p.time, p.ttl, p.op); last >= len(header) {
		return errNoColumn(Column(strconv.Itoa(last+1)), header)
	}
	// Either of the fields date and time stands for both.
	r.date = noColumn
	if date, time := findHeading(header, "date"), findHeading(header, "time"); date >= 0 && time >= 0 && (p.time == date || p.time == time) {
		r.date, p.time = date, time
	}
	return nil
}

func (r *w3cReader) parse(line string) (Request, error) {
	cells, err := r.table.split(line)
	if err != nil {
		return Request{}, err
	}
	record := &r.parser.record
	if record.fill(cells, r.places); r.date != noColumn {
		record.time = cells[r.date] + " " + record.time
	}
	return r.parser.request()
}

// A w3cTable splits rows by the latest header.
type w3cTable struct {
	given, separator rune // the user's or 0, and the one in force
	header           []string
	quoted           rows.Reader
}

// readHeader reports whether a directive is a header.
func (t *w3cTable) readHeader(line string) bool {
	start := fieldsDirective.FindString(line)
	if start == "" {
		return false
	}
	t.separator = rows.Blanks
	if i := strings.IndexAny(line[len(start):], ",;|"); i >= 0 {
		t.separator = rune(line[len(start)+i])
	}
	t.separator = cmp.Or(t.given, t.separator)
	t.header = strings.FieldsFunc(line[len(start):], func(c rune) bool { return c == t.separator || c == ' ' || c == '\t' })
	return true
}

// split returns one cell for each heading. CloudFront has tabs under a header with
// spaces. IIS leaves a quote in a URI as it is, so quotes join words only in a row
// that has too many.
func (t *w3cTable) split(line string) ([]string, error) {
	var cells []string
	switch {
	case t.separator != rows.Blanks:
		cells = strings.Split(line, string(t.separator))
	case strings.Count(line, "\t") == len(t.header)-1:
		cells = strings.Split(line, "\t")
	default:
		cells = strings.FieldsFunc(line, func(c rune) bool { return c == ' ' || c == '\t' })
	}
	if len(cells) > len(t.header) {
		if row, err := t.quoted.Split(line, t.separator, 1); err == nil && row.Width == len(t.header) {
			return append(row.Cells, make([]string, row.Width-len(row.Cells))...), nil
		}
	}
	if len(cells) != len(t.header) {
		return nil, fmt.Errorf("the row has %d cells and its header %d", len(cells), len(t.header))
	}
	for i, cell := range cells {
		if cell = strings.TrimSpace(cell); len(cell) > 1 && cell[0] == '"' && cell[len(cell)-1] == '"' {
			cell = strings.ReplaceAll(cell[1:len(cell)-1], `""`, `"`)
		}
		cells[i] = cell
	}
	return cells, nil
}

// surveyW3C returns the first header among lines that has rows, and those rows.
func surveyW3C(lines []string) (s survey) {
	var t w3cTable
	for _, line := range lines {
		switch {
		case strings.HasPrefix(line, "#"):
			if t.readHeader(line) && s.rows == nil {
				s.names = t.header
			}
		case s.names != nil && slices.Equal(t.header, s.names):
			if cells, err := t.split(line); err == nil {
				s.rows = append(s.rows, slices.Clone(cells))
			}
		}
	}
	return s
}
