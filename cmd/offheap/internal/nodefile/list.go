package nodefile

import (
	"io"
	"net"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/offheap/offheap/cmd/offheap/internal/rows"
)

// A column is the meaning of a cell.
type column uint8

const (
	ignored column = iota // has a heading that means nothing here
	untitled
	name
	port
	weight
	down
	status
	alias
)

var headings = map[string]column{
	"name": name, "node": name, "server": name, "host": name, "hostname": name, "address": name,
	"nodes": name, "servers": name, "hosts": name,
	"": untitled, "port": port, "weight": weight, "down": down, "status": status, "state": status, "alias": alias,
}

// The separators that a header can have, and those of a line without one, in which
// a tab is a blank.
const (
	headerSeparators = ",;\t|"
	bareSeparators   = ",;|"
)

// readList reads rows under a header, or else rows of name, weight and down.
func (f *File) readList(text string) error {
	var cells rows.Reader
	at, header := findHeader(&cells, text)
	if at == 0 {
		for n, line := range contentLines(text) {
			if err := f.addBare(&cells, n, line); err != nil {
				return err
			}
		}
		return nil
	}

	readsAsNode := func(line string) bool {
		var f File
		return f.addBare(&cells, 1, line) == nil && len(f.Nodes) > 0
	}
	ambiguous, titled := readsAsNode(header), false
	for n, line := range contentLines(text) {
		if n == at {
			break
		}
		if ambiguous && readsAsNode(line) {
			return errorAt(at, "%q could be a node or a header: start the file with a header such as name,weight,down, or put # before its title",
				strings.TrimSpace(header))
		}
		titled = titled || strings.Trim(line, " \t,;") != ""
	}
	if titled {
		f.note(at, "this is the header; the text above it is skipped")
	}
	sep := separator(header, headerSeparators)
	cells.Reset(strings.NewReader(tableFrom(text, at, sep)), sep, at)
	return f.readTable(&cells)
}

// tableFrom returns text from the line numbered first, with its comments emptied.
func tableFrom(text string, first int, sep rune) string {
	var table strings.Builder
	table.Grow(len(text))
	written := first
	for n, line := range contentLines(text) {
		if n < first {
			continue
		}
		if sep == rows.Blanks {
			line = withoutComment(line)
		}
		table.WriteString(strings.Repeat("\n", n-written))
		table.WriteString(line)
		written = n
	}
	return table.String()
}

// readTable reads a header and the rows under it.
func (f *File) readTable(table *rows.Reader) error {
	header, err := table.Next()
	if err != nil {
		return err
	}
	header.Cells = slices.Clone(header.Cells)
	columns, err := f.readHeader(header)
	for err == nil {
		var r rows.Row
		switch r, err = table.Next(); {
		case err == io.EOF:
			return nil
		case err != nil:
		case slices.Equal(r.Cells, header.Cells):
			f.note(r.Line, "this is the header again, and is skipped") // as where two lists were joined
		default:
			err = f.add(r, columns)
		}
	}
	return err
}

// addBare reads one line of a list that has no header.
func (f *File) addBare(cells *rows.Reader, n int, line string) error {
	line = withoutComment(line)
	r, err := cells.Split(line, separator(line, bareSeparators), n)
	switch {
	case err != nil || r.Cells == nil:
		return err
	case strings.ContainsFunc(r.Cells[0], unicode.IsSpace):
		return errorAt(n, "%q holds a blank: use one separator, or add a header such as name,weight,down", r.Cells[0])
	case len(r.Cells) == 2 && isState(r.Cells[1]):
		return f.add(r, []column{name, down})
	}
	return f.add(r, []column{name, weight, down})
}

// findHeader returns the header and its number, or 0. It is the first line that
// heads a column of names and another known column or, failing that, the first
// that heads a column of names and could not be a node or a title.
func findHeader(cells *rows.Reader, text string) (at int, header string) {
	for n, line := range contentLines(text) {
		sep, content := separator(line, headerSeparators), line
		if sep == rows.Blanks {
			content = withoutComment(line)
		}
		r, _ := cells.Split(content, sep, n) // a line that does not split is no header
		var names, others, digits bool
		for _, cell := range r.Cells {
			c := headings[strings.ToLower(cell)]
			names = names || c == name
			others = others || c > name
			digits = digits || isDigits(cell)
		}
		switch {
		case !names || digits:
		case others:
			return n, line
		case at == 0 && (sep != rows.Blanks || len(r.Cells) == 1):
			at, header = n, line
		}
	}
	return at, header
}

// separator returns the first of the candidates to occur in line, or blanks.
func separator(line, candidates string) rune {
	if i := strings.IndexAny(line, candidates); i >= 0 {
		return rune(line[i])
	}
	return rows.Blanks
}

func (f *File) readHeader(header rows.Row) ([]column, error) {
	columns := make([]column, len(header.Cells))
	seen := make(map[column]string)
	for i, cell := range header.Cells {
		c := headings[strings.ToLower(cell)]
		if other, ok := seen[c]; ok && c >= name {
			return nil, errorAt(header.Line, "columns %q and %q mean the same: rename the one that is not to be read", other, cell)
		}
		if c == ignored {
			f.note(header.Line, "column %q is skipped; those read are name, port, weight, down, status and alias", cell)
		}
		columns[i], seen[c] = c, cell
	}
	return columns, nil
}

// add appends the node in r.
func (f *File) add(r rows.Row, columns []column) error {
	n := Node{Weight: 1, Line: r.Line}
	if i := slices.Index(columns, name); i < len(r.Cells) {
		n.Name = r.Cells[i]
	}
	switch {
	case n.Name == "":
		return errorAt(r.Line, "the node has no name")
	case strings.EqualFold(n.Name, "total"):
		return errorAt(r.Line, "%q looks like a sum and not a node: remove the row", n.Name)
	}
	for i, cell := range r.Cells {
		c := untitled
		if i < len(columns) {
			c = columns[i]
		}
		if cell != "" {
			if err := n.set(c, cell); err != nil {
				return err
			}
		}
	}
	f.Nodes = append(f.Nodes, n)
	return nil
}

// set records a cell that is not empty.
func (n *Node) set(c column, cell string) error {
	switch c {
	case untitled:
		return errorAt(n.Line, "%q is in no known column: a row is name, weight and down, unless a header says otherwise", cell)
	case port:
		if _, err := strconv.ParseUint(cell, 10, 16); err != nil {
			return errorAt(n.Line, "port %q of %q is not a number up to 65535", cell, n.Name)
		}
		n.Name = net.JoinHostPort(strings.Trim(n.Name, "[]"), cell)
	case weight:
		return n.setWeight(rows.WholeNumber(cell))
	case alias:
		n.Alias = cell
	case down, status:
		// "Yes" under Status could mean either.
		switch word := strings.ToLower(cell); {
		case word == "down", c == down && slices.Contains([]string{"true", "yes", "y", "x", "1"}, word):
			n.Down = true
		case word == "up", c == down && slices.Contains([]string{"false", "no", "n", "0"}, word):
		default:
			return errorAt(n.Line, "%q does not say whether %q is down: write down or up", cell, n.Name)
		}
	}
	return nil
}
