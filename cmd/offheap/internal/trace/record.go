package trace

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/offheap/offheap/cmd/offheap/internal/rows"
)

// This file has what the readers of rows, W3C logs and JSON lines share.

// A Column is a number from 1, a heading or a JSON field in any letter case, or ""
// for none. A key's may be several, with commas between them.
type Column string

// Set refuses a column that no trace could have.
func (c *Column) Set(text string) error {
	if n, err := strconv.Atoi(text); text == "" || err == nil && n < 1 {
		return errors.New("want a heading, a field, or a number from 1")
	}
	*c = Column(text)
	return nil
}

// index returns the index of a column that is given by its number. It reports
// false for a heading.
func (c Column) index() (int, bool) {
	n, err := strconv.Atoi(string(c))
	return n - 1, c == "" || err == nil && n > 0
}

func (c Column) isHeading() bool {
	_, numbered := c.index()
	return !numbered
}

// split returns the columns of a key. A heading can hold a comma too, so c stays
// whole if the trace has it.
func (c Column) split(has func(Column) bool) (parts []Column) {
	for part := range strings.SplitSeq(string(c), ",") {
		parts = append(parts, Column(strings.TrimSpace(part)))
	}
	if len(parts) == 1 || slices.Contains(parts, "") || slices.ContainsFunc(parts, Column.isHeading) && has(c) {
		return []Column{c}
	}
	return parts
}

// Columns says where a row has each part of its request.
type Columns struct {
	Key, Size, Time, TTL, Op Column

	TimeUnit  time.Duration // of a time that is a number; 0 means seconds
	Separator rune          // 0 means whichever suits the first lines
}

const noColumn = -1

// places are the indexes of the cells that make a request, or noColumn.
type places struct {
	key                 []int
	size, time, ttl, op int
}

// locate finds the columns under a header, which may be nil if all have numbers.
func (c Columns) locate(header []string) (p places, err error) {
	find := func(column Column) int {
		if i, numbered := column.index(); numbered {
			return i
		}
		i := findHeading(header, string(column))
		switch {
		case i < 0:
			err = cmp.Or(err, errNoColumn(column, header))
		case findHeading(header[i+1:], string(column)) >= 0:
			err = cmp.Or(err, fmt.Errorf("two columns are headed %q: give the number of one", column))
		}
		return i
	}
	for _, part := range c.Key.split(func(h Column) bool { return findHeading(header, string(h)) >= 0 }) {
		p.key = append(p.key, find(part))
	}
	p.size, p.time, p.ttl, p.op = find(c.Size), find(c.Time), find(c.TTL), find(c.Op)
	return p, err
}

func errNoColumn(c Column, header []string) error {
	return fmt.Errorf("the header has no column %q, only %s", c, quoteNames(header))
}

// quoteNames lists headings or fields for a message.
func quoteNames(names []string) string {
	return fmt.Sprintf("%.40q", names[:min(len(names), maxListed)])
}

// A record is the text that one row has for each part of a request.
type record struct {
	key                 []string
	size, time, ttl, op string
}

// fill takes r's text from the cells of a row. Those past its end are empty.
func (r *record) fill(cells []string, p places) {
	cell := func(index int) string {
		if index == noColumn || index >= len(cells) {
			return ""
		}
		return cells[index]
	}
	r.key = r.key[:0]
	for _, index := range p.key {
		r.key = append(r.key, cell(index))
	}
	r.size, r.time, r.ttl, r.op = cell(p.size), cell(p.time), cell(p.ttl), cell(p.op)
}

// A recordParser makes a request of its record, which a reader fills for each row.
type recordParser struct {
	columns Columns
	record  record
	clock   clock
	key     []byte
}

func (p *recordParser) request() (req Request, err error) {
	c, r := &p.columns, &p.record
	if c.Op != "" {
		if req.Op, err = parseOp(r.op); err != nil || req.Op == uncached {
			return req, err
		}
	}
	if req.Key, err = p.joinKey(); err != nil {
		return req, err
	}
	if req.Size = NoSize; !isAbsent(r.size) {
		if req.Size, err = parseSize(rows.WholeNumber(r.size)); err != nil {
			return req, err
		}
	}
	if c.Time != "" {
		seconds, err := parseTime(r.time, cmp.Or(c.TimeUnit, time.Second))
		if err != nil {
			return req, err
		}
		if seconds > maxSeconds && c.TTL != "" {
			return req, fmt.Errorf("time %.40s is thousands of years: give its unit, as in -time-unit ms", r.time)
		}
		req.Time = p.clock.advance(seconds)
	}
	req.TTL, err = parseTTL(r.ttl)
	return req, err
}

// joinKey sets the parts of a key apart by zero bytes, which none of them has.
func (p *recordParser) joinKey() ([]byte, error) {
	p.key = p.key[:0]
	for i, part := range p.record.key {
		if i > 0 {
			p.key = append(p.key, 0)
		}
		p.key = append(p.key, part...)
		if err := checkText(p.key[len(p.key)-len(part):]); err != nil {
			return nil, err
		}
	}
	if p.record.keyless() {
		return nil, checkKey(nil)
	}
	return p.key, checkKey(p.key)
}

func (r *record) keyless() bool {
	return !slices.ContainsFunc(r.key, func(part string) bool { return part != "" })
}
