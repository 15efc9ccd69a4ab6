// Package rows splits text into cells, as people type it or a spreadsheet saves
// it. Lists of nodes and traces in columns are both read through it.
package rows

import (
	"bufio"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"strings"
)

const (
	// Blanks is the separator of cells that are set apart by spaces or tabs.
	Blanks = ' '

	// MaxBytes keeps a quote that is never closed from taking in a whole file.
	MaxBytes = 1 << 20
)

var errTooLong = fmt.Errorf("a row is over the limit of %d MiB: is a quote never closed?", MaxBytes>>20)

// A LineError is a fault in one line of a text, numbered from 1.
type LineError struct {
	Line int
	Err  error
}

func (e *LineError) Error() string { return fmt.Sprintf("line %d: %v", e.Line, e.Err) }
func (e *LineError) Unwrap() error { return e.Err }

// A Row is the cells of one record, trimmed, without the empty ones at its end.
type Row struct {
	Line  int
	Cells []string
	Width int // the number of cells that were written, empty ones too
}

// A Reader streams the rows of a text.
type Reader struct {
	in        source
	buffer    *bufio.Reader
	records   *csv.Reader
	firstLine int
	nextLine  int // the line after the start of the latest row
}

// Reset makes r read in, whose first line has the number firstLine. It must be
// called before Next, and is cheap enough to call for each line of a file.
func (r *Reader) Reset(in io.Reader, separator rune, firstLine int) {
	r.in = source{r: in, tabsAreBlanks: separator == Blanks}
	if r.buffer == nil {
		r.buffer = bufio.NewReader(nil)
	}
	r.buffer.Reset(&r.in)
	r.records = csv.NewReader(r.buffer)
	r.records.Comma = separator
	r.records.FieldsPerRecord = -1
	r.records.TrimLeadingSpace = separator != '\t'
	r.records.ReuseRecord = true
	r.firstLine, r.nextLine = firstLine, firstLine
}

// Next returns the next row that is not empty, or io.EOF. The slice of cells is
// valid until the next call.
func (r *Reader) Next() (Row, error) {
	for {
		r.in.rowBytes = 0
		cells, err := r.records.Read()
		if err != nil {
			return Row{}, r.locate(err)
		}
		line, _ := r.records.FieldPos(0)
		row := Row{Line: r.firstLine + line - 1, Width: len(cells)}
		r.nextLine = row.Line + 1
		for i := range cells {
			if cells[i] = strings.TrimSpace(cells[i]); cells[i] != "" {
				row.Cells = cells[:i+1]
			}
		}
		if r.in.tabsAreBlanks {
			row.Width = len(row.Cells)
		}
		if row.Cells != nil {
			return row, nil
		}
	}
}

// Split reads one line by itself. The row has no cells if the line is empty.
func (r *Reader) Split(text string, separator rune, line int) (Row, error) {
	r.Reset(strings.NewReader(text), separator, line)
	row, err := r.Next()
	if err == io.EOF {
		err = nil
	}
	return row, err
}

func (r *Reader) locate(err error) error {
	if err == io.EOF {
		return err
	}
	line := r.nextLine
	if bad := (*csv.ParseError)(nil); errors.As(err, &bad) {
		line, err = r.firstLine+bad.StartLine-1, bad.Err
	}
	return &LineError{line, err}
}

// A source is the text as encoding/csv is to see it.
type source struct {
	r             io.Reader
	tabsAreBlanks bool
	rowBytes      int // read for this row. Line ends do not count, or empty lines would.
}

func (s *source) Read(p []byte) (int, error) {
	if s.rowBytes > MaxBytes {
		return 0, errTooLong
	}
	n, err := s.r.Read(p)
	for i, c := range p[:n] {
		if c == '\t' && s.tabsAreBlanks {
			p[i] = ' '
		}
		if c != '\n' && c != '\r' {
			s.rowBytes++
		}
	}
	return n, err
}

// WholeNumber returns cell without the ".0" or ",00" with which a spreadsheet may
// end a whole number. Three zeros could as well be a thousand, so they stay.
func WholeNumber(cell string) string {
	if i := strings.IndexAny(cell, ".,"); i >= 0 && (cell[i+1:] == "0" || cell[i+1:] == "00") {
		return cell[:i]
	}
	return cell
}
