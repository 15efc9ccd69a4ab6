package trace

import (
	"fmt"
	"slices"
	"strings"

	"github.com/offheap/offheap/cmd/offheap/internal/rows"
)

// advise says which flags would read a trace that begins with these lines, or
// returns "" if they look like keys and sizes. It only ever changes a message.
func advise(lines []string) string {
	filled := slices.DeleteFunc(slices.Clone(lines), func(s string) bool { return strings.TrimSpace(s) == "" })
	if slices.ContainsFunc(filled, func(s string) bool { return checkText([]byte(s)) != nil }) {
		return ""
	}
	switch objects := objectsIn(lines); {
	case len(objects) > 0:
		return "this looks like JSON with fields: " + surveyJSON(objects).advice()
	case isJSON(lines):
		return "this looks like JSON: " + giveJSONLines + ", and -key names a field"
	case isW3C(lines):
		return "this looks like a W3C log with fields: " + surveyW3C(lines).advice()
	case most(filled, func(s string) bool { _, _, err := parseAccessLog([]byte(s)); return err == nil }):
		return "this looks like a web server's log: give -format access-log"
	case most(filled, func(s string) bool { _, err := parseTwitter([]byte(s), new(clock)); return err == nil }):
		return "this looks like one of Twitter's cache traces: give -format twitter"
	case most(filled, looksLikeARC):
		return "this looks like ARC's runs of blocks: give -format arc, or name a column with -key"
	}
	for _, t := range splitSample(lines, 0) {
		if t.hasColumns() {
			return fmt.Sprintf("this looks like %d columns: %s", t.width, t.survey().advice())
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

// survey returns the rows that have every column. The first is their header if it
// stands out by having no number, or has the heading of a key.
func (t table) survey() (s survey) {
	headsKey := func(cells []string) bool { return findHeading(cells, keyHeadings...) >= 0 }
	for _, r := range t.rows {
		if r.Width < t.width {
			continue
		}
		cells := append(slices.Clone(t.uncomment(r)), make([]string, r.Width)...)[:t.width]
		switch {
		case s.rows == nil && !headsKey(s.names) && !hasNumber(r) && (t.isNumeric() || headsKey(cells)):
			s.names = cells // and any before it was a title
		case r.Width == t.width:
			s.rows = append(s.rows, cells)
		}
	}
	return s
}
