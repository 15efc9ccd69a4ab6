package trace

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/offheap/offheap/cmd/offheap/internal/rows"
)

// The headings that traces commonly give their keys and sizes.
var (
	keyHeadings  = []string{"key", "cache_key", "url", "uri", "path", "object", "obj_id", "object_id", "block", "lbn", "lba", "id", "name"}
	sizeHeadings = []string{"size", "bytes", "obj_size", "object_size", "value_size", "length"}
)

// advise says which flags would read a trace that begins with these lines, or
// returns "" if they look like keys and sizes. It only ever changes a message.
func advise(lines []string) string {
	filled := slices.DeleteFunc(slices.Clone(lines), func(s string) bool { return strings.TrimSpace(s) == "" })
	if slices.ContainsFunc(filled, func(s string) bool { return checkText([]byte(s)) != nil }) {
		return ""
	}
	switch {
	case most(filled, func(s string) bool { _, _, err := parseAccessLog([]byte(s)); return err == nil }):
		return "this looks like a web server's log: give -format access-log"
	case most(filled, func(s string) bool { _, err := parseTwitter([]byte(s), new(clock)); return err == nil }):
		return "this looks like one of Twitter's cache traces: give -format twitter"
	case most(filled, looksLikeARC):
		return "this looks like ARC's runs of blocks: give -format arc, or name a column with -key"
	}
	for _, t := range splitSample(lines, 0) {
		if t.hasColumns() {
			return fmt.Sprintf("this looks like %d columns: name them with -key, -size, -time, -ttl and -op, as in %s", t.width, t.guessFlags())
		}
	}
	return ""
}

func looksLikeARC(line string) bool {
	_, count, err := parseARC([]byte(line))
	return err == nil && count > 0 && strings.Fields(line)[2] == "0"
}

// hasColumns reports whether the rows are more than a key and a size.
func (t table) hasColumns() bool {
	if t.width < 2 || 2*t.regular <= len(t.rows) {
		return false
	}
	if t.width > 2 || t.separator != rows.Blanks && t.separator != '\t' {
		return true
	}
	// Of two cells, the first is a time if it is a number that keeps rising.
	var times []float64
	for _, r := range t.rows {
		if v, ok := parseNumber(r.Cells[0]); ok {
			times = append(times, v)
		}
	}
	return len(times) > 2 && len(times) >= len(t.rows)-1 && slices.IsSorted(times) && times[0] < times[len(times)-1]
}

// guessFlags returns the flags that most likely name the key and the size.
func (t table) guessFlags() string {
	for _, r := range t.rows {
		if key := findHeading(r.Cells, keyHeadings...); key >= 0 && len(r.Cells) == t.width && !hasNumber(r) {
			flags := "-key " + headingOf(r.Cells[key])
			if size := findHeading(r.Cells, sizeHeadings...); size >= 0 {
				flags += " -size " + headingOf(r.Cells[size])
			}
			return flags
		}
	}
	cells := t.rows[len(t.rows)-1].Cells
	key := slices.IndexFunc(cells, func(cell string) bool {
		_, notOp := parseOp(cell)
		_, notDate := parseDate(cell)
		return !isNumber(cell) && notOp != nil && notDate != nil
	})
	if key < 0 {
		return "-key 2"
	}
	flags := "-key " + strconv.Itoa(key+1)
	if key+1 < len(cells) && isNumber(cells[key+1]) {
		flags += " -size " + strconv.Itoa(key+2)
	}
	return flags
}
