package trace

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/offheap/offheap/cmd/offheap/internal/rows"
)

// A Column is a number from 1, a heading in any letter case, or "" for none.
type Column string

// Set refuses a column that no trace could have.
func (c *Column) Set(text string) error {
	if n, err := strconv.Atoi(text); text == "" || err == nil && n < 1 {
		return errors.New("want a heading, or a number from 1")
	}
	*c = Column(text)
	return nil
}

// Columns says where a row has each part of its request.
type Columns struct {
	Key, Size, Time, TTL, Op Column

	TimeUnit  time.Duration // of a time that is a number; 0 means seconds
	Separator rune          // 0 means whichever suits the first lines
}

// A columnReader reads a request from each row.
type columnReader struct {
	rows   rows.Reader
	layout layout
	clock  clock
	key    []byte
}

func openColumns(in *bufio.Reader, c Columns, note func(string)) (Source, error) {
	lines := sample(in)
	for i, line := range lines {
		if err := checkText([]byte(line)); err != nil {
			return nil, atLine(i+1, err)
		}
	}
	l, err := findLayout(lines, c)
	if err != nil {
		return nil, err
	}
	for _, n := range l.notes {
		note(n)
	}
	if c.TTL != "" && c.Time == "" {
		note("without -time the clock stands still, so nothing expires")
	}
	for range l.skipLines {
		in.ReadSlice('\n') // the sample had these, so they are in the buffer
	}
	r := &columnReader{layout: l}
	r.rows.Reset(in, l.separator, l.skipLines+1)
	return r, nil
}

func (r *columnReader) Next() (Request, error) {
	for {
		row, err := r.rows.Next()
		if err != nil {
			return Request{}, err
		}
		if slices.Equal(row.Cells, r.layout.header) {
			continue // as where two files were joined
		}
		req, err := r.parse(row)
		return req, atLine(row.Line, err)
	}
}

func (r *columnReader) parse(row rows.Row) (req Request, err error) {
	l := &r.layout
	cell := func(index int) string {
		if index == noColumn || index >= len(row.Cells) {
			return ""
		}
		return row.Cells[index]
	}
	if l.header != nil && l.separator != rows.Blanks && len(row.Cells) > l.headerWidth {
		return req, fmt.Errorf("the row has %d cells and the header %d: quote a cell that holds %q", len(row.Cells), l.headerWidth, l.separator)
	}
	if l.op != noColumn && l.op < row.Width {
		if req.Op, err = parseOp(cell(l.op)); err != nil {
			return req, err
		}
	}
	// A row may stop short of its TTL, and a delete of its size too.
	last := max(l.key, l.time, l.op)
	if req.Op != Delete {
		last = max(last, l.size)
	}
	if last >= row.Width {
		return req, fmt.Errorf("the row has no column %d, only %d", last+1, row.Width)
	}

	r.key = append(r.key[:0], cell(l.key)...)
	req.Key, req.Size = r.key, NoSize
	if err := cmp.Or(checkKey(req.Key), checkText(req.Key)); err != nil {
		return req, err
	}
	if !isAbsent(cell(l.size)) {
		if req.Size, err = parseSize(rows.WholeNumber(cell(l.size))); err != nil {
			return req, err
		}
	}
	if l.time != noColumn {
		seconds, err := parseTime(cell(l.time), cmp.Or(l.timeUnit, time.Second))
		if err != nil {
			return req, err
		}
		if seconds > maxSeconds && l.ttl != noColumn {
			return req, fmt.Errorf("time %.40s is thousands of years: give its unit, as in -time-unit ms", cell(l.time))
		}
		req.Time = r.clock.advance(seconds)
	}
	req.TTL, err = parseTTL(cell(l.ttl))
	return req, err
}
