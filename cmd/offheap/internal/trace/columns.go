package trace

import (
	"bufio"
	"fmt"
	"slices"

	"github.com/offheap/offheap/cmd/offheap/internal/rows"
)

// openColumns reads JSON lines, a W3C log or plain rows, as the first lines show.
func openColumns(in *bufio.Reader, c Columns, note func(string)) (Source, error) {
	lines := sample(in)
	for i, line := range lines {
		if err := checkText([]byte(line)); err != nil {
			return nil, atLine(i+1, err)
		}
	}
	if c.TTL != "" && c.Time == "" {
		note("without -time the clock stands still, so nothing expires")
	}
	switch {
	case c.Separator == 0 && isJSON(lines):
		return openJSON(in, lines, c, note)
	case isW3C(lines):
		return openW3C(in, c, note), nil
	}

	l, err := findLayout(lines, c)
	if err != nil {
		return nil, err
	}
	for _, n := range l.notes {
		note(n)
	}
	for range l.skipLines {
		in.ReadSlice('\n') // the sample had these, so they are in the buffer
	}
	r := newColumnReader(l)
	r.rows.Reset(&unmarkedReader{in: in}, l.separator, l.skipLines+1)
	return r, nil
}

// A columnReader reads a request from each row.
type columnReader struct {
	rows   rows.Reader
	layout layout
	parser recordParser
}

func newColumnReader(l layout) *columnReader {
	return &columnReader{layout: l, parser: recordParser{columns: l.columns}}
}

func (r *columnReader) Next() (Request, error) {
	for {
		row, err := r.rows.Next()
		if err != nil {
			return Request{}, err
		}
		if !r.layout.isHeaderAgain(row) {
			req, err := r.parse(row)
			return req, atLine(row.Line, err)
		}
		if err := r.layout.follow(row); err != nil {
			return Request{}, err
		}
	}
}

func (r *columnReader) parse(row rows.Row) (Request, error) {
	l := &r.layout
	if l.header != nil && l.separator != rows.Blanks && len(row.Cells) > l.headerWidth {
		return Request{}, fmt.Errorf("the row has %d cells and the header %d: quote a cell that holds %q", len(row.Cells), l.headerWidth, l.separator)
	}
	r.parser.record.fill(row.Cells, l.places)
	// A row may stop short of its TTL, and a delete of its size too.
	last := max(slices.Max(l.key), l.time, l.op)
	if l.size >= row.Width {
		if op, _ := parseOp(r.parser.record.op); op != Delete {
			last = max(last, l.size)
		}
	}
	if last >= row.Width {
		return Request{}, fmt.Errorf("the row has no column %d, only %d", last+1, row.Width)
	}
	return r.parser.request()
}
